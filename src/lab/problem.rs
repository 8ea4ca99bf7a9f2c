//! The test problems, as plain descriptions.

use std::{f64::consts::PI, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::settings::{Settings, refuse};
use crate::{Error, Result};

/// A regression problem of set regularity and capacity, whose errors can be computed exactly.
///
/// It is written as a name and any settings, such as `spline,regularity=0.75`. Its operator has
/// eigenvalues σ_j with σ_1 = 1, and its target has the coefficients σ_j^regularity / √j in L².
///
/// | name | inputs | kernel | settings of its own |
/// |---|---|---|---|
/// | `spline` | uniform on \[0, 1\] | periodic spline, σ_j = j^(−2·order) | `order=1`, `truncated=false` |
/// | `min` | uniform on \[0, 1\] | π²/4 · min(x, z), σ_j = (2j − 1)^−2 | `truncated=false` |
/// | `curves` | Gaussian curves | shares the covariance's eigenfunctions | `grid=128`, `kernel_decay=2`, `covariance_decay=2` |
/// | `unaligned` | Brownian bridges | has other eigenfunctions | `grid=128`, `kernel_decay=2` |
///
/// Every problem also takes:
///
/// - `regularity`: the r of Tarrès and Yao (default 1), or the θ of Mao and Guo (default 0.5).
/// - `modes`: how many eigenfunctions the target has; 1024 for points and 64 for curves.
/// - `noise`: the half-width of uniform noise for points, and the standard deviation of Gaussian
///   noise for curves; 0.5 for both.
///
/// `truncated=true` cuts the kernel off after `modes` and presents each point as its features, so
/// that a sample's cost does not grow with the stream.
///
/// ```
/// let problem: kernstream::lab::Problem = "curves,kernel_decay=3".parse()?;
/// assert_eq!(problem.capacity(), 0.2);
/// # Ok::<(), kernstream::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Problem {
    pub(super) family: Family,
    pub(super) regularity: f64,
    pub(super) modes: usize,
    pub(super) noise: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Family {
    Points { kernel: PointKernel, truncated: bool },
    Curves { grid: usize, kernel_decay: f64, covariance: Covariance },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum PointKernel {
    Spline { order: usize },
    Min,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Covariance {
    Aligned { decay: f64 },
    Bridge,
}

impl Problem {
    pub(super) const NAMES: [&str; 4] = ["spline", "min", "curves", "unaligned"];

    /// The exponent of the source condition: r in Tarrès and Yao, θ in Mao and Guo.
    pub fn regularity(&self) -> f64 {
        self.regularity
    }

    /// The exponent s for which the eigenvalues decay as j^(−1/s).
    pub fn capacity(&self) -> f64 {
        1.0 / match self.family {
            Family::Points { kernel: PointKernel::Spline { order }, .. } => 2.0 * order as f64,
            Family::Points { kernel: PointKernel::Min, .. } => 2.0,
            Family::Curves { kernel_decay, covariance, .. } => match covariance {
                Covariance::Aligned { decay } => kernel_decay + decay,
                Covariance::Bridge => kernel_decay + 2.0,
            },
        }
    }

    pub(super) fn name(&self) -> &'static str {
        match self.family {
            Family::Points { kernel: PointKernel::Spline { .. }, .. } => "spline",
            Family::Points { kernel: PointKernel::Min, .. } => "min",
            Family::Curves { covariance: Covariance::Aligned { .. }, .. } => "curves",
            Family::Curves { covariance: Covariance::Bridge, .. } => "unaligned",
        }
    }

    /// The name and the unusual settings, less the regularity and the grid.
    pub(super) fn summary(&self) -> String {
        let usual = self.name().parse::<Self>().map(String::from).unwrap_or_default();
        let notable = |setting: &&str| {
            !usual.split(',').any(|default| default == *setting)
                && !["regularity=", "grid="].iter().any(|key| setting.starts_with(key))
        };
        let text = self.to_string();
        [self.name()]
            .into_iter()
            .chain(text.split(',').filter(notable))
            .collect::<Vec<_>>()
            .join(",")
    }

    pub(super) fn has_curves(&self) -> bool {
        matches!(self.family, Family::Curves { .. })
    }

    /// Whether the kernel has infinitely many modes.
    pub(super) fn is_closed_form(&self) -> bool {
        matches!(self.family, Family::Points { truncated: false, .. })
    }

    pub(super) fn with_truncation(mut self, truncate: bool) -> Self {
        if let Family::Points { truncated, .. } = &mut self.family {
            *truncated = truncate;
        }
        self
    }

    /// The largest K(x, x). For points it is that of the closed form, which bounds the truncated one.
    pub(super) fn kernel_peak(&self) -> f64 {
        match self.family {
            Family::Points { kernel: PointKernel::Spline { order: 1 }, .. } => PI * PI / 3.0,
            Family::Points { kernel: PointKernel::Spline { .. }, .. } => PI * PI * PI * PI / 45.0,
            Family::Points { kernel: PointKernel::Min, .. } => PI * PI / 4.0,
            Family::Curves { kernel_decay, .. } => {
                (1..=self.modes).map(|j| 2.0 * (j as f64).powf(-kernel_decay)).sum()
            }
        }
    }

    /// The largest ⟨sample, direction⟩. Gaussian curves have none.
    pub(super) fn kappa_sq(&self) -> Option<f64> {
        (!self.has_curves()).then(|| self.kernel_peak())
    }

    pub(super) fn noise_variance(&self) -> f64 {
        self.noise * self.noise / if self.has_curves() { 1.0 } else { 3.0 }
    }

    /// Takes the problem's own settings, and leaves any others.
    pub(super) fn read(settings: &mut Settings) -> Result<Self> {
        let (family, modes, regularity) = match settings.name {
            "spline" | "min" => {
                let modes = settings.size("modes", 1, 32_768)?.unwrap_or(1024);
                (read_points(settings)?, modes, 1.0)
            }
            "curves" | "unaligned" => {
                let (family, modes) = read_curves(settings)?;
                (family, modes, 0.5)
            }
            name => {
                let names = Self::NAMES.join(", ");
                return Err(refuse(format!(
                    "{name:?} is none of those with exact errors: {names}"
                )));
            }
        };
        Ok(Self {
            family,
            modes,
            regularity: settings.number("regularity", 0.01..=8.0)?.unwrap_or(regularity),
            noise: settings.number("noise", 0.0..=1e6)?.unwrap_or(0.5),
        })
    }
}

fn read_points(settings: &mut Settings) -> Result<Family> {
    let kernel = match settings.name {
        "spline" => PointKernel::Spline { order: settings.size("order", 1, 2)?.unwrap_or(1) },
        _ => PointKernel::Min,
    };
    Ok(Family::Points { kernel, truncated: settings.flag("truncated")?.unwrap_or(false) })
}

fn read_curves(settings: &mut Settings) -> Result<(Family, usize)> {
    const DECAYS: std::ops::RangeInclusive<f64> = 1.0..=6.0;
    let grid = settings.size("grid", 3, 8192)?.unwrap_or(128);
    let kernel_decay = settings.number("kernel_decay", DECAYS)?.unwrap_or(2.0);
    let (covariance, most_modes) = match settings.name {
        "curves" => {
            let decay = settings.number("covariance_decay", DECAYS)?.unwrap_or(2.0);
            (Covariance::Aligned { decay }, 1024)
        }
        _ => (Covariance::Bridge, 256),
    };
    // The trapezoid rule on m points keeps the first m − 2 cosines exactly orthonormal.
    let most_modes = (grid - 2).min(most_modes);
    let modes = settings.size("modes", 1, most_modes)?.unwrap_or(most_modes.min(64));
    Ok((Family::Curves { grid, kernel_decay, covariance }, modes))
}

impl FromStr for Problem {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut settings = Settings::parse(text)?;
        let problem = Self::read(&mut settings)?;
        settings.finish().map(|()| problem)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())?;
        match self.family {
            Family::Points { kernel, truncated } => {
                if let PointKernel::Spline { order } = kernel {
                    write!(f, ",order={order}")?;
                }
                write!(f, ",truncated={truncated}")?;
            }
            Family::Curves { grid, kernel_decay, covariance } => {
                write!(f, ",grid={grid},kernel_decay={kernel_decay}")?;
                if let Covariance::Aligned { decay } = covariance {
                    write!(f, ",covariance_decay={decay}")?;
                }
            }
        }
        write!(f, ",regularity={},modes={},noise={}", self.regularity, self.modes, self.noise)
    }
}

impl TryFrom<String> for Problem {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Problem> for String {
    fn from(problem: Problem) -> Self {
        problem.to_string()
    }
}
