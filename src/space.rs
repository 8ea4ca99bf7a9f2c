//! The function space that a learner works in, and which inputs belong to it.

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use faer::{Mat, Side, linalg::solvers::LltError};
use rayon::prelude::*;

use crate::{
    Error, Grid, Kernel, Result,
    kernel::Measure,
    simd::{DotProduct, vectorized},
};

/// The most inputs that a point, or values that a curve, may have.
pub(crate) const MAX_WIDTH: usize = 1 << 16;
/// The most points of a grid with a kernel, whose Gram matrix then takes 512 MiB.
pub(crate) const MAX_GRID: usize = 8192;
/// The largest magnitude of any input or target: its square must be finite with room to spare.
pub(crate) const MAX_MAGNITUDE: f64 = 1e100;

/// What is learned: a function of points, or a linear functional of curves. Cloning is cheap.
///
/// ```
/// use kernstream::{Grid, Kernel, Space};
///
/// let points = Space::points(Kernel::gaussian(1.0)?, 8)?;
/// let curves = Space::curves(Kernel::laplace(0.1)?, Grid::trapezoid(&[0.0, 0.5, 1.0])?)?;
/// assert_eq!((points.width(), curves.width()), (8, 3));
/// # Ok::<(), kernstream::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Space(pub(crate) Kind);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Points { kernel: Kernel, dim: usize },
    Curves(Arc<Curves>),
}

/// A grid, and a kernel on it.
pub(crate) struct Curves {
    pub grid: Grid,
    pub gram: Gram,
    tabulated_kernel: OnceLock<Vec<f64>>,
}

#[derive(PartialEq)]
pub(crate) enum Gram {
    Kernel(Kernel),
    Table(Vec<f64>),
    Identity,
}

impl Space {
    /// Functions of `dim` inputs, in the kernel's Hilbert space (Tarrès and Yao).
    pub fn points(kernel: Kernel, dim: usize) -> Result<Self> {
        check_width(dim, MAX_WIDTH)?;
        check_dimension(&kernel, dim)?;
        Ok(Self(Kind::Points { kernel, dim }))
    }

    /// Functionals X ↦ ∫ βX of curves on a grid, with β in the kernel's Hilbert space (Mao and Guo).
    pub fn curves(kernel: Kernel, grid: Grid) -> Result<Self> {
        check_width(grid.len(), MAX_GRID)?;
        Self::points(kernel.clone(), grid.dim())?
            .count_rows(grid.points(), 1)
            .map_err(|error| Error::setting("grid", error))?;
        Ok(Self::on_grid(grid, Gram::Kernel(kernel)))
    }

    /// Like [`Space::curves`], for a kernel that is known only on the grid: `gram` is its
    /// symmetric, positive semi-definite matrix. It may be singular.
    pub fn tabulated(gram: &[f64], grid: Grid) -> Result<Self> {
        let space = Self::known_to_be_definite(gram, grid)?;
        check_definite(gram, space.width()).map(|()| space)
    }

    /// [`Space::tabulated`], without the check that takes cubic time.
    pub(crate) fn known_to_be_definite(gram: &[f64], grid: Grid) -> Result<Self> {
        let len = grid.len();
        check_width(len, MAX_GRID)?;
        if gram.len() != len * len {
            let problem = format!("must hold {len} × {len} values, not {}", gram.len());
            return Err(Error::setting("gram", problem));
        }
        check_values(gram, len, 0, false).map_err(|error| Error::setting("gram", error))?;
        let slack = 1e-9 * gram.iter().fold(0.0, |largest, value| value.abs().max(largest));
        let differs =
            |&(i, j): &(usize, usize)| (gram[i * len + j] - gram[j * len + i]).abs() > slack;
        if let Some((i, j)) = (0..len).flat_map(|i| (0..i).map(move |j| (i, j))).find(differs) {
            let row = i + 1;
            let column = j + 1;
            let problem = format!("must be symmetric, and is not in row {row}, column {column}");
            return Err(Error::setting("gram", problem));
        }
        Ok(Self::on_grid(grid, Gram::Table(gram.to_vec())))
    }

    /// Linear functions of `dim` features: curves with the identity kernel and unit weights, at a
    /// cost of O(`dim`) a sample.
    pub fn euclidean(dim: usize) -> Result<Self> {
        check_width(dim, MAX_WIDTH)?;
        let positions: Vec<f64> = (0..dim).map(|i| i as f64).collect();
        Ok(Self::on_grid(Grid::new(1, &positions, &vec![1.0; dim])?, Gram::Identity))
    }

    fn on_grid(grid: Grid, gram: Gram) -> Self {
        Self(Kind::Curves(Arc::new(Curves { grid, gram, tabulated_kernel: OnceLock::new() })))
    }

    /// How many numbers make one input: a point's dimension, or the length of the grid.
    pub fn width(&self) -> usize {
        match &self.0 {
            Kind::Points { dim, .. } => *dim,
            Kind::Curves(curves) => curves.grid.len(),
        }
    }

    /// The kernel, unless it is tabulated or the identity.
    pub fn kernel(&self) -> Option<&Kernel> {
        match &self.0 {
            Kind::Points { kernel, .. } => Some(kernel),
            Kind::Curves(curves) => match &curves.gram {
                Gram::Kernel(kernel) => Some(kernel),
                Gram::Table(_) | Gram::Identity => None,
            },
        }
    }

    /// The grid, in a space of curves.
    pub fn grid(&self) -> Option<&Grid> {
        match &self.0 {
            Kind::Points { .. } => None,
            Kind::Curves(curves) => Some(&curves.grid),
        }
    }

    /// 1/κ², where κ² is the largest ⟨sample, direction⟩ among these inputs: K(x, x) for points and
    /// ⟨X, L_K X⟩ for curves. No step up to this one overshoots. It is 1 if κ² is 0.
    pub fn stable_step(&self, inputs: &[f64]) -> Result<f64> {
        self.count_rows(inputs, 1)?;
        let energies = inputs.par_chunks(self.width()).map(|input| self.energy(input));
        let largest = energies.reduce(|| 0.0, f64::max);
        Ok(if largest.is_normal() { 1.0 / largest } else { 1.0 })
    }

    /// ⟨sample, direction⟩: K(x, x), or ⟨X, L_K X⟩.
    pub(crate) fn energy(&self, input: &[f64]) -> f64 {
        match &self.0 {
            Kind::Points { kernel, .. } => kernel.evaluate(input, input),
            Kind::Curves(curves) => {
                let weighted = curves.weighted(input);
                dot(&weighted, &curves.combine(&weighted))
            }
        }
    }

    /// Checks a batch whose rows hold `replicates` inputs each, and counts those rows.
    pub(crate) fn count_rows(&self, inputs: &[f64], replicates: usize) -> Result<usize> {
        let values = inputs.len();
        let width = self.width() * replicates;
        if !values.is_multiple_of(width) {
            return Err(Error::Input(format!("{values} input values do not make rows of {width}")));
        }
        let from_zero =
            matches!(&self.0, Kind::Points { kernel, .. } if kernel.measure() == Measure::Minimum);
        check_values(inputs, width, 0, from_zero)?;
        Ok(values / width)
    }
}

impl Curves {
    /// The Gram matrix of the grid, or `None` for the identity.
    pub fn matrix(&self) -> Option<&[f64]> {
        match &self.gram {
            Gram::Kernel(kernel) => Some(self.tabulated_kernel.get_or_init(|| {
                let points = || self.grid.points().chunks(self.grid.dim());
                points().flat_map(|s| points().map(|t| kernel.evaluate(s, t))).collect()
            })),
            Gram::Table(table) => Some(table),
            Gram::Identity => None,
        }
    }

    /// Σ α_i K(s_i, ·) on the grid.
    pub fn combine(&self, coefficients: &[f64]) -> Vec<f64> {
        match self.matrix() {
            Some(gram) => {
                let product = |row| {
                    let mut sum = DotProduct::default();
                    sum.add_products(row, coefficients);
                    sum.total()
                };
                gram.chunks(self.grid.len()).map(product).collect()
            }
            None => coefficients.to_vec(),
        }
    }

    /// Each value times its quadrature weight.
    pub fn weighted(&self, values: &[f64]) -> Vec<f64> {
        values.iter().zip(self.grid.weights()).map(|(value, weight)| value * weight).collect()
    }
}

impl PartialEq for Curves {
    fn eq(&self, other: &Self) -> bool {
        self.grid == other.grid && self.gram == other.gram
    }
}

impl fmt::Debug for Curves {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let len = self.grid.len();
        match &self.gram {
            Gram::Kernel(kernel) => write!(formatter, "{kernel:?} on {len} points"),
            Gram::Table(_) => write!(formatter, "a tabulated kernel on {len} points"),
            Gram::Identity => write!(formatter, "the identity on {len} points"),
        }
    }
}

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Finds the first unusable number in rows of `width`, which follow `columns_before` other columns.
pub(crate) fn check_values(
    values: &[f64],
    width: usize,
    columns_before: usize,
    from_zero: bool,
) -> Result<()> {
    let usable = if from_zero { 0.0 } else { -MAX_MAGNITUDE }..=MAX_MAGNITUDE;
    // With no early exit the scan vectorises; only a faulty batch is searched.
    let clean = |run: &[f64]| {
        vectorized(
            #[inline(always)]
            || {
                run.iter().fold(true, |clean, &it| {
                    clean & (it >= *usable.start()) & (it <= MAX_MAGNITUDE)
                })
            },
        )
    };
    if values.par_chunks(1 << 18).all(clean) {
        return Ok(());
    }
    let index = values.iter().position(|value| !usable.contains(value)).unwrap_or_default();
    let problem = match values[index] {
        value if !value.is_finite() => format!("{value} is not a finite number"),
        value if value.abs() > MAX_MAGNITUDE => format!("{value:e} is beyond ±{MAX_MAGNITUDE:e}"),
        value => format!("must not be negative, but is {value}"),
    };
    Err(Error::Value {
        row: index / width + 1,
        column: columns_before + index % width + 1,
        problem,
    })
}

pub(crate) fn check_width(width: usize, limit: usize) -> Result<()> {
    if (1..=limit).contains(&width) {
        return Ok(());
    }
    Err(Error::Input(format!("an input must have from 1 to {limit} values, not {width}")))
}

/// The slack lets a singular matrix pass that was saved with six digits.
fn check_definite(gram: &[f64], len: usize) -> Result<()> {
    let slack = 1e-6 * gram.iter().step_by(len + 1).map(|it| it.abs()).sum::<f64>() + 1e-300;
    let lifted = Mat::from_fn(len, len, |i, j| gram[i * len + j] + f64::from(i == j) * slack);
    lifted.llt(Side::Lower).map(drop).map_err(|LltError::NonPositivePivot { index }| {
        let problem = format!(
            "must be positive semi-definite, but has a negative eigenvalue by row and column {}",
            index + 1
        );
        Error::setting("gram", problem)
    })
}

fn check_dimension(kernel: &Kernel, dim: usize) -> Result<()> {
    if dim > 1 && matches!(kernel.measure(), Measure::Minimum | Measure::Gap) {
        return Err(Error::setting(
            "kernel",
            format!("{} takes one input, not {dim}", kernel.name()),
        ));
    }
    Ok(())
}
