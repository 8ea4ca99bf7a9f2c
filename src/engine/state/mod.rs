//! The host's copy of the last confirmed state: what an engine starts from, and what a file holds.

pub(super) mod budget;
pub(super) mod encoding;
pub(super) mod exchange;
pub(super) mod landmarks;
pub(super) mod rounding;

use std::sync::Arc;

use self::budget::CompactionState;
use super::{Channels, Frame, GpuPath, Rounding};
use crate::{
    Kernel, Space,
    space::{Curves, Kind},
};

/// Every channel's function, in `f64` and independent of any engine.
#[derive(Clone)]
pub(crate) struct State {
    pub channels: Channels,
    /// The last t.
    pub samples: u64,
    /// For each channel.
    pub iterates: Vec<Iterate>,
    pub average: Option<Average>,
    pub basis: Basis,
    /// The path that a GPU has learned it on, which carrying on to the same bits needs.
    pub gpu_path: Option<GpuPath>,
    pub rounding: Rounding,
}

/// What the coefficients multiply.
#[derive(Clone)]
pub(crate) enum Basis {
    Points(Support),
    Curves(Slopes),
}

/// A growing list of points for each replicate.
#[derive(Clone)]
pub(crate) struct Support {
    pub kernel: Kernel,
    pub dim: usize,
    pub points: Vec<Vec<f64>>,
    pub frame: Frame,
    /// `None` if every sample keeps a term of its own.
    pub compacting: Option<CompactionState>,
}

/// β on the grid as an engine holds it, which carrying on to the same bits needs.
#[derive(Clone)]
pub(crate) struct Slopes {
    pub curves: Arc<Curves>,
    /// For each channel: β in units of its scale, without the open block.
    pub values: Vec<Vec<f64>>,
    /// For each replicate: the curves since a GPU's last block boundary.
    pub open_curves: Vec<Vec<f64>>,
    /// For each channel: the coefficient of each of their directions.
    pub open_coefficients: Vec<Vec<f64>>,
}

/// An average of the iterates, in which the t-th after sample `since` weighs t^`power`.
#[derive(Clone, Copy)]
pub(crate) struct Average {
    pub power: f64,
    pub since: u64,
    pub total_weight: f64,
}

/// One channel's function, `scale` · Σ `coefficients`_j K(z_j, ·), where the z_j are the support or
/// the grid. Shrinking changes only `scale`, so that it costs nothing and rounds nothing.
#[derive(Clone, Default)]
pub(crate) struct Iterate {
    pub coefficients: Vec<f64>,
    pub scale: f64,
    /// The weighted sum of past iterates has the coefficients `sum_offsets + sum_multiplier ·
    /// coefficients`, which a sample updates in constant time. Without an average it is empty.
    pub sum_offsets: Vec<f64>,
    pub sum_multiplier: f64,
}

/// A state to return to, without the points that learning never changes.
pub(crate) struct Mark {
    state: State,
    lasting_values: usize,
}

impl State {
    /// These functions at time 0, with no average. All replicates start with the same `points`.
    pub fn new(
        space: &Space,
        channels: Channels,
        points: Vec<f64>,
        functions: Vec<Vec<f64>>,
    ) -> Self {
        let iterates: Vec<_> = functions.into_iter().map(Iterate::new).collect();
        let basis = match &space.0 {
            Kind::Points { kernel, dim } => {
                let points = vec![points; channels.replicates];
                let frame = Frame::around(kernel, *dim, &points);
                let kernel = kernel.clone();
                let dim = *dim;
                Basis::Points(Support { kernel, dim, points, frame, compacting: None })
            }
            Kind::Curves(curves) => Basis::Curves(Slopes::of(curves, channels, &iterates)),
        };
        Self {
            channels,
            samples: 0,
            iterates,
            average: None,
            basis,
            gpu_path: None,
            rounding: Rounding::default(),
        }
    }

    /// One channel, at the function 0.
    pub fn zero(space: &Space) -> Self {
        let function = vec![0.0; space.grid().map_or(0, |grid| grid.len())];
        Self::new(space, Channels::ONE, Vec::new(), vec![function])
    }

    pub fn support(&self) -> Option<&Support> {
        if let Basis::Points(support) = &self.basis { Some(support) } else { None }
    }

    pub fn compacting(&self) -> Option<&CompactionState> {
        self.support()?.compacting.as_ref()
    }

    pub fn terms(&self) -> usize {
        self.iterates[0].coefficients.len()
    }

    /// The terms that stand before the first block: none, unless the support is compacted.
    pub fn compacted(&self) -> usize {
        self.compacting().map_or(0, |compacting| compacting.compacted)
    }

    /// How many schedules take steps.
    pub fn stepping(&self) -> usize {
        let means = self.compacting().and_then(|it| it.means.as_ref());
        self.channels.schedules - means.map_or(0, |it| it.horizons.len())
    }

    /// Whether the sums of iterates must be projected too, so that an engine holds their offsets.
    pub fn projects_sums(&self) -> bool {
        self.average.is_some() && self.compacting().is_some_and(|it| it.budget.is_some())
    }

    /// The amplitude that the blocked engines leave to the host. A grid's Gram matrix includes it.
    pub fn pending_amplitude(&self) -> f64 {
        self.support().map_or(1.0, |support| support.kernel.amplitude())
    }

    /// Begins a new average, of the iterates after sample `since`, which may be yet to come.
    pub fn begin_average(&mut self, power: f64, since: u64) {
        self.average = Some(Average { power, since, total_weight: 0.0 });
        for iterate in &mut self.iterates {
            iterate.sum_offsets = vec![0.0; iterate.coefficients.len()];
            iterate.sum_multiplier = 0.0;
        }
    }

    /// Makes a channel's function and its past 0.
    pub fn clear(&mut self, channel: usize) {
        let f = &mut self.iterates[channel];
        f.coefficients.fill(0.0);
        f.sum_offsets.fill(0.0);
        f.scale = 1.0;
        f.sum_multiplier = 0.0;
        if let Basis::Curves(slopes) = &mut self.basis {
            slopes.values[channel].fill(0.0);
            slopes.open_coefficients[channel].fill(0.0);
        }
    }

    /// Keeps the channels `kept`, which make up `channels`.
    pub fn keep(&mut self, channels: Channels, kept: &[usize]) {
        self.channels = channels;
        keep(&mut self.iterates, kept);
        if let Basis::Curves(slopes) = &mut self.basis {
            keep(&mut slopes.values, kept);
            keep(&mut slopes.open_coefficients, kept);
        }
    }

    pub fn mark(&mut self) -> Mark {
        let lasting =
            self.compacting().map_or(self.terms(), |it| if it.follows { 0 } else { it.compacted });
        let Basis::Points(support) = &mut self.basis else {
            return Mark { state: self.clone(), lasting_values: 0 };
        };
        let lasting_values = lasting * support.dim;
        let rest = support.points.iter().map(|points| points[lasting_values..].to_vec()).collect();
        let all = std::mem::replace(&mut support.points, rest);
        let state = self.clone();
        if let Basis::Points(support) = &mut self.basis {
            support.points = all;
        }
        Mark { state, lasting_values }
    }

    pub fn return_to(&mut self, Mark { state, lasting_values }: Mark) {
        let later = std::mem::replace(self, state);
        if let (Basis::Points(support), Basis::Points(later)) = (&mut self.basis, later.basis) {
            for (points, mut lasting) in support.points.iter_mut().zip(later.points) {
                lasting.truncate(lasting_values);
                lasting.append(points);
                *points = lasting;
            }
        }
    }
}

/// Leaves the items at these places, in their order.
pub(super) fn keep<T: Default>(items: &mut Vec<T>, kept: &[usize]) {
    *items = kept.iter().map(|&place| std::mem::take(&mut items[place])).collect();
}

impl Support {
    /// Puts the origin at the mean of the points.
    pub fn recentre(&mut self) {
        self.frame = Frame::around(&self.kernel, self.dim, &self.points);
    }
}

impl Slopes {
    /// Derives every slope from its coefficients, which leaves no block open.
    pub fn of(curves: &Arc<Curves>, channels: Channels, iterates: &[Iterate]) -> Self {
        Self {
            curves: curves.clone(),
            values: iterates.iter().map(|f| curves.combine(&f.coefficients)).collect(),
            open_curves: vec![Vec::new(); channels.replicates],
            open_coefficients: vec![Vec::new(); channels.count()],
        }
    }

    pub fn open_len(&self) -> usize {
        self.open_coefficients[0].len()
    }
}

impl Average {
    /// The weight of the iterate that follows sample `t`.
    pub fn weight_at(&self, t: u64) -> f64 {
        if t <= self.since {
            return 0.0;
        }
        let age = (t - self.since) as f64;
        // The default fit's power, for which `powf` would cost as much as the rest of a sample's plan.
        if self.power == 2.0 { age * age } else { age.powf(self.power) }
    }
}

impl Iterate {
    pub fn new(coefficients: Vec<f64>) -> Self {
        Self { coefficients, scale: 1.0, ..Self::default() }
    }

    /// The coefficients of the function itself.
    pub fn current(&self) -> Vec<f64> {
        self.coefficients.iter().map(|coefficient| coefficient * self.scale).collect()
    }

    /// The coefficients of the average of past iterates, whose weights add up to `total_weight`.
    pub fn average(&self, total_weight: f64) -> Vec<f64> {
        let sums = self.sum_offsets.iter().zip(&self.coefficients);
        sums.map(|(offset, c)| (offset + self.sum_multiplier * c) / total_weight).collect()
    }

    /// Makes `sum_offsets` the whole sum of past iterates, so that `coefficients` are free to change.
    pub fn detach_sum(&mut self) {
        for (offset, coefficient) in self.sum_offsets.iter_mut().zip(&self.coefficients) {
            *offset += self.sum_multiplier * coefficient;
        }
        self.sum_multiplier = 0.0;
    }
}
