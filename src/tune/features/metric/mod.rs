//! Learning the distance between points.
//!
//! A point x becomes `mixingᵀ (scales ⊙ warps(x))`. All three parts are fitted at once, by
//! stochastic descent on the leave-one-out error of kernel ridge regression within small
//! neighbourhoods. A neighbourhood is cheap to solve, and as dense as the data itself, so the
//! distance suits the detail that the whole data set can resolve.

mod descent;
mod leave_one_out;
mod pool;
mod warp;

pub(crate) use self::{descent::Descent, pool::Pool, warp::Warp};
use crate::tune::settings::Settings;

/// By default, more inputs than these are not mixed, or not warped.
const MAX_MIXED: usize = 64;
const MAX_WARPED: usize = 1024;

/// Which parts of the distance are learned, and how.
#[derive(Clone, Copy)]
pub(crate) struct MetricParts {
    pub warp: bool,
    pub mix: bool,
    pub scale: bool,
    /// Whether large errors are to count for little.
    pub is_robust: bool,
}

impl MetricParts {
    pub fn new(settings: &Settings, width: usize) -> Self {
        let scale = settings.input_scales.is_none();
        // Whoever asks for the linear kernel wants a model that is linear in the inputs.
        let free = scale && settings.measure() != Some(crate::kernel::Measure::Dot);
        Self {
            warp: settings.warp.unwrap_or(free && width <= MAX_WARPED),
            mix: settings.mix.unwrap_or(free && (2..=MAX_MIXED).contains(&width)),
            scale,
            is_robust: matches!(settings.given_loss(), Ok(Some(crate::Loss::Huber { .. }))),
        }
    }

    fn is_learned(self) -> bool {
        self.warp || self.mix || self.scale
    }
}

/// A learned distance.
pub(crate) struct Metric {
    /// Each gives its input mean 0 and variance 1.
    pub warps: Vec<Warp>,
    /// Their mean square is 1, as for inputs that are merely standardised.
    pub scales: Vec<f64>,
    /// A row of unit length for each input; empty where inputs are not mixed.
    pub mixing: Vec<f64>,
}

impl Metric {
    /// Each input's share of the squared distance.
    pub fn relevance(&self) -> Vec<f64> {
        let total: f64 = self.scales.iter().map(|scale| scale * scale).sum();
        let even = 1.0 / self.scales.len() as f64;
        self.scales
            .iter()
            .map(|scale| if total > 0.0 { scale * scale / total } else { even })
            .collect()
    }
}
