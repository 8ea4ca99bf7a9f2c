//! The test problems, as plain descriptions.

use std::{f64::consts::PI, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{
    lattice::Cube,
    settings::{ProblemSettings, refuse},
    sketch::Sketch,
};
use crate::{Error, Result, engine::modal::Waves, space::MAX_GRID};

pub(crate) const MAX_MODES: usize = 32_768;
const MAX_SKETCH: usize = 4096;

/// A regression problem of set regularity and capacity, whose errors can be computed exactly.
///
/// It is written as a name and any settings, such as `spline,regularity=0.75`. Its operator has
/// eigenvalues σ_j with σ_1 = 1, and its target has the coefficients σ_j^regularity / √j in L².
///
/// | name | inputs | kernel | settings of its own |
/// |---|---|---|---|
/// | `spline` | uniform on \[0, 1\] | periodic spline, σ_j = j^(−2·order) | `order=1`, `truncated=false`, `dim=1` |
/// | `min` | uniform on \[0, 1\] | π²/4 · min(x, z), σ_j = (2j − 1)^−2 | `truncated=false` |
/// | `curves` | Gaussian curves | shares the covariance's eigenfunctions | `grid=128`, `kernel_decay=2`, `covariance_decay=2`, `dim=1` |
/// | `unaligned` | a Brownian bridge's first cosines | has other eigenfunctions | `grid=128`, `kernel_decay=2` |
/// | `linear` | Gaussian vectors | linear, σ_j = j^−2 | `sketch`, `sketch_seed=0` |
///
/// `linear` has Gaussian noise, a regularity of 0.5, and no last mode unless `modes` is given. With
/// `sketch=M`, the model sees only M Gaussian combinations of the inputs, which `sketch_seed` fixes.
///
/// Every problem also takes:
///
/// - `regularity`: the r of Tarrès and Yao (default 1), or the θ of Mao and Guo (default 0.5).
/// - `modes`: how many eigenfunctions the target has; 1024 for points and 64 for curves.
/// - `noise`: the half-width of uniform noise for points, and the standard deviation of Gaussian
///   noise for curves; 0.5 for both. `noise_law=uniform` or `gaussian` chooses the other.
///
/// With `dim` up to 6, the domain is a cube, whose Fourier modes take the eigenvalues in order of frequency.
/// A spline is then truncated, and `grid` counts the points along each axis.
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
    pub(crate) family: ProblemFamily,
    pub(crate) regularity: f64,
    /// Of an endless problem: those that have coordinates.
    pub(crate) modes: usize,
    has_given_modes: Remark,
    pub(crate) noise: f64,
    pub(crate) is_noise_gaussian: bool,
    pub(crate) dim: usize,
    /// The points along each axis at which curves are seen, if they are not the grid's own.
    seen_at: Option<usize>,
    /// Whether it only stands in for a [`Sampler`](crate::lab::Sampler).
    pub(crate) is_sampled: bool,
}

/// Something about how a problem was written, which makes it no other problem.
#[derive(Clone, Copy, Debug)]
struct Remark(bool);

impl PartialEq for Remark {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ProblemFamily {
    Points { kernel: PointKernel, truncated: bool },
    Curves { grid: usize, kernel_decay: f64, covariance: Covariance },
    Linear { is_endless: bool, sketch: Option<Sketch> },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum PointKernel {
    Spline { order: usize },
    Min,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Covariance {
    Aligned { decay: f64 },
    Bridge,
}

impl Problem {
    pub(crate) const NAMES: [&str; 5] = ["spline", "min", "curves", "unaligned", "linear"];

    pub(crate) const SAMPLED: Self = Self {
        family: ProblemFamily::Points { kernel: PointKernel::Min, truncated: true },
        regularity: 1.0,
        modes: 1,
        has_given_modes: Remark(false),
        noise: 0.0,
        is_noise_gaussian: false,
        dim: 1,
        seen_at: None,
        is_sampled: true,
    };

    /// The exponent of the source condition: r in Tarrès and Yao, θ in Mao and Guo.
    pub fn regularity(&self) -> f64 {
        self.regularity
    }

    /// The exponent s for which the eigenvalues decay as j^(−1/s).
    pub fn capacity(&self) -> f64 {
        1.0 / match self.family {
            ProblemFamily::Points { kernel: PointKernel::Spline { order }, .. } => {
                2.0 * order as f64
            }
            ProblemFamily::Points { kernel: PointKernel::Min, .. }
            | ProblemFamily::Linear { .. } => 2.0,
            ProblemFamily::Curves { kernel_decay, covariance, .. } => match covariance {
                Covariance::Aligned { decay } => kernel_decay + decay,
                Covariance::Bridge => kernel_decay + 2.0,
            },
        }
    }

    /// That of its last mode or, for unaligned curves, a power law's there.
    pub(crate) fn last_eigenvalue(&self) -> f64 {
        let is_min = matches!(self.family, ProblemFamily::Points { kernel: PointKernel::Min, .. });
        let index = if is_min { 2 * self.modes - 1 } else { self.modes };
        libm::pow(index as f64, -1.0 / self.capacity())
    }

    pub(crate) fn name(&self) -> &'static str {
        match self.family {
            _ if self.is_sampled => "sampled",
            ProblemFamily::Points { kernel: PointKernel::Spline { .. }, .. } => "spline",
            ProblemFamily::Points { kernel: PointKernel::Min, .. } => "min",
            ProblemFamily::Curves { covariance: Covariance::Aligned { .. }, .. } => "curves",
            ProblemFamily::Curves { covariance: Covariance::Bridge, .. } => "unaligned",
            ProblemFamily::Linear { .. } => "linear",
        }
    }

    /// The name and the unusual settings, less the regularity, the grid and any sketch.
    pub(crate) fn summary(&self) -> String {
        let usual = self.name().parse::<Self>().map(String::from).unwrap_or_default();
        let notable = |setting: &&str| {
            !usual.split(',').any(|default| default == *setting)
                && !["regularity=", "grid=", "sketch"].iter().any(|key| setting.starts_with(key))
        };
        let text = self.to_string();
        [self.name()]
            .into_iter()
            .chain(text.split(',').filter(notable))
            .collect::<Vec<_>>()
            .join(",")
    }

    pub(crate) fn has_curves(&self) -> bool {
        matches!(self.family, ProblemFamily::Curves { .. })
    }

    pub(crate) fn is_linear(&self) -> bool {
        matches!(self.family, ProblemFamily::Linear { .. })
    }

    /// Whether its target and its samples have no last mode.
    pub(crate) fn is_endless(&self) -> bool {
        matches!(self.family, ProblemFamily::Linear { is_endless: true, .. })
    }

    pub(crate) fn sketch(&self) -> Option<Sketch> {
        if let ProblemFamily::Linear { sketch, .. } = self.family { sketch } else { None }
    }

    pub(crate) fn given_modes(&self) -> Option<usize> {
        self.has_given_modes.0.then_some(self.modes)
    }

    /// If it is endless, with coordinates for at least this many modes.
    pub(crate) fn resolving(mut self, modes: usize) -> Self {
        if self.is_endless() {
            self.modes = self.modes.max(modes).min(MAX_MODES);
        }
        self
    }

    /// Whether the kernel has infinitely many modes.
    pub(crate) fn is_closed_form(&self) -> bool {
        matches!(self.family, ProblemFamily::Points { truncated: false, .. })
    }

    pub(crate) fn with_truncation(mut self, truncate: bool) -> Self {
        if let ProblemFamily::Points { truncated, .. } = &mut self.family {
            *truncated = truncate || self.dim > 1;
        }
        self
    }

    /// With this many modes. A line's grid grows to hold them.
    pub(crate) fn with_modes(mut self, modes: usize) -> Result<Self> {
        if let (ProblemFamily::Curves { grid, .. }, 1) = (&mut self.family, self.dim) {
            *grid = (modes + 2).max(*grid);
        } else if let ProblemFamily::Linear { is_endless, .. } = &mut self.family {
            *is_endless = false;
        }
        let most = most_modes(self.family, self.dim);
        if (1..=most).contains(&modes) {
            return Ok(Self { modes, ..self });
        }
        Err(Error::setting("eigenvalues", format!("must be 1 to {most} numbers here, not {modes}")))
    }

    /// The points along each axis of the curves' own grid.
    pub(crate) fn grid(&self) -> Option<usize> {
        if let ProblemFamily::Curves { grid, .. } = self.family { Some(grid) } else { None }
    }

    /// The same curves, seen on a grid that may be too coarse for them.
    pub(crate) fn on_grid(self, side: usize) -> Self {
        Self { seen_at: Some(side), ..self }
    }

    /// The grid that curves are seen on.
    pub(crate) fn cube(&self) -> Cube {
        Cube { side: self.seen_at.or(self.grid()).unwrap_or(1), dim: self.dim }
    }

    /// Row j − 1 is j^power times the j-th eigenfunction of the curves' kernel, on that grid.
    pub(crate) fn cosines(&self, power: f64) -> Vec<f64> {
        self.cube().cosines(self.modes, power, self.grid().unwrap_or(1) - 1)
    }

    /// Whether the theorems' constants are known: they rest on bounded targets, or on a line.
    pub(crate) fn has_constants(&self) -> bool {
        !self.is_sampled && if self.has_curves() { self.dim == 1 } else { !self.is_noise_gaussian }
    }

    /// The κ² that presets are given. Gaussian inputs have none, but its mean is below 2 on every problem.
    pub(crate) fn nominal_kappa_sq(&self) -> f64 {
        self.kappa_sq().unwrap_or(2.0)
    }

    /// The largest K(x, x). For points it is that of the closed form, which bounds the truncated one.
    pub(crate) fn kernel_peak(&self) -> f64 {
        match self.family {
            ProblemFamily::Points { kernel: PointKernel::Spline { order: 1 }, .. } => PI * PI / 3.0,
            ProblemFamily::Points { kernel: PointKernel::Spline { .. }, .. } => {
                PI * PI * PI * PI / 45.0
            }
            ProblemFamily::Points { kernel: PointKernel::Min, .. } => PI * PI / 4.0,
            ProblemFamily::Curves { kernel_decay, .. } => {
                (1..=self.modes).map(|j| 2.0 * (j as f64).powf(-kernel_decay)).sum()
            }
            ProblemFamily::Linear { .. } => f64::INFINITY,
        }
    }

    /// The largest ⟨sample, direction⟩. Gaussian inputs have none.
    pub(crate) fn kappa_sq(&self) -> Option<f64> {
        matches!(self.family, ProblemFamily::Points { .. }).then(|| self.kernel_peak())
    }

    pub(crate) fn noise_variance(&self) -> f64 {
        self.noise * self.noise / if self.is_noise_gaussian { 1.0 } else { 3.0 }
    }

    /// Takes the problem's own settings, and leaves any others.
    pub(super) fn read(settings: &mut ProblemSettings) -> Result<Self> {
        let dim = match settings.name {
            "spline" | "curves" => settings.size("dim", 1, Waves::MAX_DIM)?.unwrap_or(1),
            _ => 1,
        };
        let (mut family, modes, regularity) = match settings.name {
            "spline" | "min" => (read_points(settings, dim)?, 1024, 1.0),
            "curves" | "unaligned" => (read_curves(settings, dim)?, 64, 0.5),
            "linear" => (read_linear(settings)?, 1, 0.5),
            name => {
                let names = Self::NAMES.join(", ");
                return Err(refuse(format!(
                    "{name:?} is none of those with exact errors: {names}"
                )));
            }
        };
        let most = most_modes(family, dim);
        let given_modes = settings.size("modes", 1, most)?;
        let is_noise_gaussian = match &mut family {
            ProblemFamily::Linear { is_endless, .. } => {
                *is_endless = given_modes.is_none();
                true
            }
            other => settings
                .choice("noise_law", ["uniform", "gaussian"])?
                .unwrap_or(matches!(other, ProblemFamily::Curves { .. })),
        };
        Ok(Self {
            family,
            modes: given_modes.unwrap_or(most.min(modes)),
            has_given_modes: Remark(given_modes.is_some()),
            regularity: settings.number("regularity", 0.01..=8.0)?.unwrap_or(regularity),
            noise: settings.number("noise", 0.0..=1e6)?.unwrap_or(0.5),
            is_noise_gaussian,
            dim,
            seen_at: None,
            is_sampled: false,
        })
    }
}

fn read_points(settings: &mut ProblemSettings, dim: usize) -> Result<ProblemFamily> {
    let kernel = match settings.name {
        "spline" => PointKernel::Spline { order: settings.size("order", 1, 2)?.unwrap_or(1) },
        _ => PointKernel::Min,
    };
    Ok(ProblemFamily::Points {
        kernel,
        truncated: settings.choice("truncated", ["false", "true"])?.unwrap_or(false) || dim > 1,
    })
}

fn read_curves(settings: &mut ProblemSettings, dim: usize) -> Result<ProblemFamily> {
    const DECAYS: std::ops::RangeInclusive<f64> = 1.0..=6.0;
    let side_within =
        |points| (3..).take_while(|&side| Cube { side, dim }.len() <= points).last().unwrap_or(3);
    let grid = settings.size("grid", 3, side_within(MAX_GRID))?.unwrap_or(side_within(128 * dim));
    let kernel_decay = settings.number("kernel_decay", DECAYS)?.unwrap_or(2.0);
    let covariance = match settings.name {
        "curves" => Covariance::Aligned {
            decay: settings.number("covariance_decay", DECAYS)?.unwrap_or(2.0),
        },
        _ => Covariance::Bridge,
    };
    Ok(ProblemFamily::Curves { grid, kernel_decay, covariance })
}

fn read_linear(settings: &mut ProblemSettings) -> Result<ProblemFamily> {
    let size = settings.size("sketch", 1, MAX_SKETCH)?;
    let seed = settings.count("sketch_seed", 0..=u64::MAX)?;
    if size.is_none() && seed.is_some() {
        return Err(refuse("sketch_seed needs a sketch"));
    }
    let sketch = size.map(|size| Sketch { size, seed: seed.unwrap_or(0) });
    Ok(ProblemFamily::Linear { is_endless: true, sketch })
}

fn most_modes(family: ProblemFamily, dim: usize) -> usize {
    let ProblemFamily::Curves { grid, covariance, .. } = family else { return MAX_MODES };
    // The trapezoid rule on m points keeps the frequencies below m − 1 exactly orthonormal.
    (Cube { side: grid - 1, dim }.len() - 1).min(if covariance == Covariance::Bridge {
        256
    } else {
        1024
    })
}

impl FromStr for Problem {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut settings = ProblemSettings::parse(text)?;
        let problem = Self::read(&mut settings)?;
        settings.finish().map(|()| problem)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())?;
        if self.is_sampled {
            return Ok(());
        } else if self.dim > 1 {
            write!(f, ",dim={}", self.dim)?;
        }
        match self.family {
            ProblemFamily::Points { kernel, truncated } => {
                if let PointKernel::Spline { order } = kernel {
                    write!(f, ",order={order}")?;
                }
                write!(f, ",truncated={truncated}")?;
            }
            ProblemFamily::Curves { grid, kernel_decay, covariance } => {
                write!(f, ",grid={grid},kernel_decay={kernel_decay}")?;
                if let Covariance::Aligned { decay } = covariance {
                    write!(f, ",covariance_decay={decay}")?;
                }
            }
            ProblemFamily::Linear { sketch: Some(Sketch { size, seed }), .. } => {
                write!(f, ",sketch={size},sketch_seed={seed}")?;
            }
            ProblemFamily::Linear { .. } => {}
        }
        write!(f, ",regularity={}", self.regularity)?;
        if !self.is_endless() {
            write!(f, ",modes={}", self.modes)?;
        }
        write!(f, ",noise={}", self.noise)?;
        match (self.is_noise_gaussian, self.kappa_sq().is_none()) {
            (true, false) => f.write_str(",noise_law=gaussian"),
            (false, true) => f.write_str(",noise_law=uniform"),
            _ => Ok(()),
        }
    }
}

impl TryFrom<String> for Problem {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        if text == Self::SAMPLED.name() { Ok(Self::SAMPLED) } else { text.parse() }
    }
}

impl From<Problem> for String {
    fn from(problem: Problem) -> Self {
        problem.to_string()
    }
}
