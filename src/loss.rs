//! What a residual costs.

use serde::{Deserialize, Serialize};

use crate::{Error, Result, error::positive};

/// The loss that a learner descends. It changes only what the residual r = y − prediction becomes
/// in the update, so every engine follows the same recursion.
///
/// ```
/// use kernstream::{Kernel, Learner, Loss, Schedule, Space};
///
/// let mut learner = Learner::builder(Space::points(Kernel::gaussian(1.0)?, 1)?)
///     .schedule(Schedule::constant(1.0))
///     .loss(Loss::Huber { width: 2.0 })
///     .build()?;
/// learner.learn_one(&[0.0], 1e6)?;
/// assert_eq!(learner.predict(&[0.0])?, [2.0]);
/// # Ok::<(), kernstream::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Loss {
    /// r itself, which gives the mean.
    #[default]
    Squared,
    /// r held within ±`width`, so that no row pulls harder than that.
    Huber {
        /// In the targets' units.
        width: f64,
    },
    /// Huber's, plus (2 · `level` − 1) · `width`: the pinball loss with its corner rounded over
    /// ±`width`. At a sharp corner, rounding would decide the sign and engines would part ways.
    Quantile {
        /// The share of the targets that should lie below the prediction.
        level: f64,
        /// In the targets' units.
        width: f64,
    },
}

/// Any loss as the blocked engines take it: r + `tilt`, held from `least` to `most`.
#[derive(Clone, Copy)]
pub(crate) struct Ramp {
    pub tilt: f64,
    pub least: f64,
    pub most: f64,
}

impl Loss {
    /// The loss that `squared`, `huber` or `quantile=Q` names, by default with the width at which
    /// a large residual becomes ±1, or the pinball loss's own Q and Q − 1.
    pub(crate) fn named(name: &str, width: Option<f64>) -> Result<Self> {
        let name = name.trim().to_lowercase();
        let level = name.strip_prefix("quantile=").and_then(|level| level.trim().parse().ok());
        let loss = match (name.as_str(), level) {
            ("squared", _) => Self::Squared,
            ("huber", _) => Self::Huber { width: width.unwrap_or(1.0) },
            (_, Some(level)) => Self::Quantile { level, width: width.unwrap_or(0.5) },
            _ => {
                let problem =
                    format!("must be squared, huber or such as quantile=0.9, not {name:?}");
                return Err(Error::setting("loss", problem));
            }
        };
        loss.check()
    }

    pub(crate) fn check(self) -> Result<Self> {
        match self {
            Self::Squared => Ok(self),
            Self::Quantile { level, .. } if !(level > 0.0 && level < 1.0) => {
                let problem = format!("a quantile must be above 0 and below 1, not {level}");
                Err(Error::setting("loss", problem))
            }
            Self::Huber { width } | Self::Quantile { width, .. } => {
                positive("loss_width", width).map(|_| self)
            }
        }
    }

    pub(crate) fn is_squared(&self) -> bool {
        *self == Self::Squared
    }

    /// What a residual becomes, as the reference computes it.
    pub(crate) fn pull(self, residual: f64) -> f64 {
        match self {
            Self::Squared => residual,
            Self::Huber { width } => residual.clamp(-width, width),
            Self::Quantile { level, width } => {
                residual.clamp(-width, width) + (2.0 * level - 1.0) * width
            }
        }
    }

    /// About the hardest that a target of this size pulls on the function 0.
    pub(crate) fn largest_pull(self, size: f64) -> f64 {
        self.pull(size).abs().max(self.pull(-size).abs())
    }

    /// The same loss, for targets that have been divided by `unit`.
    pub(crate) fn in_units_of(mut self, unit: f64) -> Self {
        if let Self::Huber { width } | Self::Quantile { width, .. } = &mut self {
            *width /= unit;
        }
        self
    }

    pub(crate) fn ramp(self) -> Ramp {
        let (tilt, width) = match self {
            Self::Squared => (0.0, f64::INFINITY),
            Self::Huber { width } => (0.0, width),
            Self::Quantile { level, width } => ((2.0 * level - 1.0) * width, width),
        };
        Ramp { tilt, least: tilt - width, most: tilt + width }
    }
}
