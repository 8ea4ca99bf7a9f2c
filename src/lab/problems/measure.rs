//! Connects a problem to the learners: its space, and the exact error of any model in that space.

use std::f64::consts::{PI, SQRT_2};

use super::{
    norm::Norm,
    population::Population,
    problem::{PointKernel, Problem, ProblemFamily},
    spectrum::Spectrum,
};
use crate::{
    Error, Grid, Kernel, Model, Result, Space,
    error::non_negative,
    lab::numerics::{add_scaled, combine_rows, dot},
    simd::vectorized,
};

impl Problem {
    /// The space in which to learn the problem's samples.
    pub fn space(&self) -> Result<Space> {
        self.finite_population()?.space()
    }

    /// The exact squared error of a model with one output, from the problem's [space](Self::space).
    ///
    /// ```
    /// use kernstream::{Learner, Schedule, lab};
    ///
    /// let problem: lab::Problem = "spline".parse()?;
    /// let (mut inputs, mut targets) = (Vec::new(), Vec::new());
    /// "spline,samples=5000".parse::<lab::Source>()?.read(5000, &mut inputs, &mut targets);
    /// let mut learner = Learner::builder(problem.space()?).schedule(Schedule::constant(0.03)).build()?;
    /// learner.learn(&inputs, &targets)?;
    /// assert!(problem.error(&learner.model()?, lab::Norm::L2)? < 0.05);
    /// # Ok::<(), kernstream::Error>(())
    /// ```
    pub fn error(&self, model: &Model, norm: Norm) -> Result<f64> {
        let population = self.finite_population()?;
        if model.outputs() != 1 || *model.space() != population.space()? {
            return Err(Error::Input(format!(
                "the model must have one output, in the space of {self}"
            )));
        }
        Ok(population.project(model, norm)?.error())
    }

    /// The regularization path f_λ = (L + λ)⁻¹ L f* at `positions` in \[0, 1\]. For curves it is the
    /// slope function. With `reg` = 0 it is the target itself.
    pub fn path(&self, reg: f64, positions: &[f64]) -> Result<Vec<f64>> {
        if let Some(outside) = positions.iter().find(|x| !(0.0..=1.0).contains(*x)) {
            return Err(Error::Input(format!("a position must lie in [0, 1], not at {outside}")));
        }
        if self.dim > 1 || self.is_linear() {
            return Err(Error::Input(format!("the path is drawn on a line, and {self} has none")));
        }
        let population = Population::new(*self);
        let coordinates: Vec<_> = population.path(non_negative("reg", reg)?).collect();
        Ok(population.evaluate(&coordinates, positions))
    }

    /// Its distribution, if a sample can be written as a row.
    pub(super) fn finite_population(&self) -> Result<Population> {
        if self.is_endless() && self.sketch().is_none() {
            return Err(Error::Input(
                "the rows of linear are endless: give it modes or a sketch".into(),
            ));
        }
        Spectrum::default().population(*self)
    }
}

/// A model in a population's coordinates, ready to be compared in one norm.
pub(crate) struct ProjectedModel<'a> {
    population: &'a Population,
    norm: Norm,
    pub coordinates: Vec<f64>,
    /// The squared norm of the part in modes that have no coordinate.
    tail_norm_sq: f64,
}

impl ProjectedModel<'_> {
    pub fn error(&self) -> f64 {
        self.distance_sq(self.population.target.iter().copied())
            + self.population.tail.norm_sq(self.norm)
    }

    pub fn distance_sq(&self, other: impl Iterator<Item = f64>) -> f64 {
        let gaps = self.coordinates.iter().zip(other).map(|(u, other)| u - other);
        self.population.norm_sq(self.norm, gaps) + self.tail_norm_sq
    }
}

impl Population {
    pub fn space(&self) -> Result<Space> {
        match self.problem.family {
            ProblemFamily::Points { truncated: true, .. } | ProblemFamily::Linear { .. } => {
                Space::euclidean(self.dim())
            }
            ProblemFamily::Points { kernel, .. } => Space::points(closed_form(kernel)?, 1),
            ProblemFamily::Curves { kernel_decay, .. } => {
                let roots = self.problem.cosines(-kernel_decay / 2.0);
                let cube = self.problem.cube();
                let grid = cube.len();
                let mut gram = vec![0.0; grid * grid];
                for root in roots.chunks_exact(grid) {
                    let rows = gram.chunks_exact_mut(grid).zip(root);
                    rows.for_each(|(row, &height)| add_scaled(row, height, root));
                }
                let points = match cube.dim {
                    1 => Grid::trapezoid(&cube.points()),
                    dim => Grid::new(dim, &cube.points(), &cube.weighted(&vec![1.0; grid])),
                };
                Space::known_to_be_definite(&gram, points?)
            }
        }
    }

    pub fn norm_sq(&self, norm: Norm, coordinates: impl Iterator<Item = f64>) -> f64 {
        match norm {
            Norm::L2 => coordinates.zip(&self.eigenvalues).map(|(u, sigma)| sigma * u * u).sum(),
            Norm::Rkhs => coordinates.map(|u| u * u).sum(),
        }
    }

    /// Refuses a norm in which every model's error is infinite.
    pub fn require_norm(&self, norm: Norm) -> Result<()> {
        if norm == Norm::Rkhs && self.problem.sketch().is_some() {
            return Err(Error::setting(
                "norm",
                "a sketch's model is not in the target's RKHS: use l2",
            ));
        } else if !self.tail.norm_sq(norm).is_finite() {
            return Err(Error::setting("norm", "the target lies outside the RKHS: use l2"));
        }
        Ok(())
    }

    /// The coordinates of f_λ.
    pub fn path(&self, reg: f64) -> impl Iterator<Item = f64> {
        self.moved_path(reg, 0.0)
    }

    /// The coordinates of f_λ once the target has moved this far; with `reg` = 0, of that target.
    pub fn moved_path(&self, reg: f64, course: f64) -> impl Iterator<Item = f64> {
        self.eigenvalues.iter().zip(&self.target).enumerate().map(move |(j, (sigma, u))| {
            let u = u + self.drift.as_ref().map_or(0.0, |drift| course * drift[j]);
            if reg == 0.0 { u } else { u * sigma / (sigma + reg) }
        })
    }

    /// The first iterate as a model, unless it is 0.
    pub fn first_model(&self, space: &Space) -> Result<Option<Model>> {
        let coefficients = |start: &Vec<f64>| {
            if self.problem.has_curves() { self.kernel_coefficients(start) } else { start.clone() }
        };
        self.start
            .as_ref()
            .map(|start| Model::new(space.clone(), &[], &coefficients(start)))
            .transpose()
    }

    /// ‖f_λ − f*‖².
    pub fn approximation_error(&self, norm: Norm, reg: f64, course: f64) -> f64 {
        let modes = self.eigenvalues.iter().zip(self.moved_path(0.0, course));
        let [_, of_tail] = self.tail.split_by_path(norm, reg);
        self.norm_sq(norm, modes.map(|(sigma, u)| u * reg / (sigma + reg))) + of_tail
    }

    /// What the tail adds to a simulated model's squared distances from the target and from f_λ.
    pub fn tail_distances(&self, norm: Norm, reg: f64) -> [f64; 2] {
        [self.tail.norm_sq(norm), self.tail.split_by_path(norm, reg)[0]]
    }

    pub fn project(&self, model: &Model, norm: Norm) -> Result<ProjectedModel<'_>> {
        let coordinates = match self.problem.family {
            ProblemFamily::Points { truncated: true, .. } | ProblemFamily::Linear { .. } => {
                model.slope()?
            }
            ProblemFamily::Points { kernel, .. } => {
                self.expand(kernel, model.support(), model.coefficients())
            }
            ProblemFamily::Curves { .. } => {
                let slope = self.problem.cube().weighted(&model.slope()?);
                self.unit_curves.chunks_exact(slope.len()).map(|curve| dot(curve, &slope)).collect()
            }
        };
        // In L² the remaining modes weigh less than a millionth of what they do in the RKHS.
        let tail_norm_sq = if norm == Norm::Rkhs && self.problem.is_closed_form() {
            (model.norm()?[0].powi(2) - dot(&coordinates, &coordinates)).max(0.0)
        } else {
            0.0
        };
        Ok(ProjectedModel { population: self, norm, coordinates, tail_norm_sq })
    }

    /// The function, or for curves the slope, that has these coordinates.
    pub fn evaluate(&self, coordinates: &[f64], positions: &[f64]) -> Vec<f64> {
        match self.problem.family {
            ProblemFamily::Points { kernel, .. } => {
                let mut features = vec![0.0; self.dim()];
                let at = |&x: &f64| {
                    self.point_features(kernel, x, &mut features);
                    dot(&features, coordinates)
                };
                positions.iter().map(at).collect()
            }
            ProblemFamily::Curves { kernel_decay, .. } => {
                // L_K is diagonal on the cosines.
                let curve = self.kernel_coefficients(coordinates);
                let scaled = self.problem.cosines(-kernel_decay);
                let series: Vec<_> =
                    scaled.chunks_exact(curve.len()).map(|cosine| dot(cosine, &curve)).collect();
                let term =
                    |t: f64, j: u32, weight: f64| weight * SQRT_2 * (PI * f64::from(j) * t).cos();
                let at = |&t: &f64| (1..).zip(&series).map(|(j, &weight)| term(t, j, weight)).sum();
                positions.iter().map(at).collect()
            }
            ProblemFamily::Linear { .. } => Vec::new(),
        }
    }

    /// The coefficients on the grid of the slope with these coordinates, which is L_K Σ u_j X_j.
    fn kernel_coefficients(&self, coordinates: &[f64]) -> Vec<f64> {
        let mut curve = vec![0.0; self.width()];
        combine_rows(&self.unit_curves, coordinates, &mut curve);
        self.problem.cube().weighted(&curve)
    }

    /// The coordinates of Σ c_i K(x_i, ·).
    fn expand(&self, kernel: PointKernel, support: &[f64], coefficients: &[f64]) -> Vec<f64> {
        let mut sum = vec![0.0; self.dim()];
        let mut features = vec![0.0; self.dim()];
        vectorized(
            #[inline(always)]
            || {
                for (&x, &coefficient) in support.iter().zip(coefficients) {
                    self.point_features(kernel, x, &mut features);
                    add_scaled(&mut sum, coefficient, &features);
                }
            },
        );
        sum
    }
}

fn closed_form(kernel: PointKernel) -> Result<Kernel> {
    match kernel {
        PointKernel::Spline { order: 1 } => Ok(Kernel::spline1()),
        PointKernel::Spline { .. } => Ok(Kernel::spline2()),
        PointKernel::Min => Kernel::brownian().with_amplitude(PI * PI / 4.0),
    }
}
