//! A quick additive model: a shrunken effect for each level of a category, and a line with steps
//! for each number. It is far cruder than the kernel's, and serves where a first guess is needed.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Scaler, add, coarsen};

/// The rounds of backfitting.
const ROUNDS: usize = 6;
/// A number has at most this many steps, and about this many rows or more on each.
const STEPS: usize = 16;
const ROWS_A_STEP: usize = 40;
/// A line is flat beyond this share of the values at either end.
const TAIL: f64 = 0.005;

/// One number's part in the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Shape {
    ends: [f64; 2],
    centre: f64,
    slope: f64,
    /// Where each step but the first begins, and the height of each.
    edges: Vec<f64>,
    steps: Vec<f64>,
}

/// A column of the rows that are fitted, as the cell that each falls in.
pub(crate) struct Factor {
    cells: Vec<usize>,
    count: usize,
    /// For a number: its shape before any fit, and each row's distance from the centre.
    line: Option<(Shape, Vec<f64>)>,
}

/// A one-way analysis of variance.
#[derive(Clone, Copy)]
pub(crate) struct Variances {
    /// Of the cells' true means, and of a row around its cell's.
    pub between: f64,
    pub within: f64,
    /// By how many standard errors the cells differ more than chance would have them.
    pub evidence: f64,
}

/// A fitted model.
pub(crate) struct Additive {
    /// For each factor: its shape if it is a number, and the variances of what it was left to explain.
    pub shapes: Vec<Option<Shape>>,
    pub variances: Vec<Variances>,
    pub residuals: Vec<f64>,
}

impl Shape {
    /// A missing value has no effect.
    pub fn at(&self, x: f64) -> f64 {
        if x.is_nan() {
            return 0.0;
        }
        self.slope * self.along(x) + self.steps.get(self.cell(x)).unwrap_or(&0.0)
    }

    fn along(&self, x: f64) -> f64 {
        x.max(self.ends[0]).min(self.ends[1]) - self.centre
    }

    fn cell(&self, x: f64) -> usize {
        self.edges.partition_point(|&edge| edge <= x)
    }
}

impl Factor {
    /// Missing values have a cell of their own, which only serves the fit.
    pub fn number(values: &[f64]) -> Self {
        let mut sorted: Vec<f64> = values.iter().copied().filter(|x| !x.is_nan()).collect();
        sorted.sort_by(f64::total_cmp);
        let last = sorted.len().saturating_sub(1) as f64;
        let at = |share: f64| sorted.get((share * last).round() as usize).copied().unwrap_or(0.0);
        let steps = (sorted.len() / ROWS_A_STEP).clamp(1, STEPS);
        let mut edges: Vec<f64> = (1..steps).map(|it| at(it as f64 / steps as f64)).collect();
        edges.dedup();
        let ends = [at(TAIL), at(1.0 - TAIL)];
        let centre = Scaler::of(sorted.iter().map(|x| x.clamp(ends[0], ends[1]))).mean;
        let shape = Shape { ends, centre, slope: 0.0, edges, steps: Vec::new() };
        let gap = shape.edges.len() + 1;
        let place =
            |&x: &f64| if x.is_nan() { (gap, 0.0) } else { (shape.cell(x), shape.along(x)) };
        let (cells, along) = values.iter().map(place).unzip();
        Self { cells, count: gap + 1, line: Some((shape, along)) }
    }

    pub fn category(codes: &[f64]) -> Self {
        let mut known = HashMap::new();
        let cell = |code: &f64| {
            let next = known.len();
            *known.entry(if code.is_nan() { u64::MAX } else { code.to_bits() }).or_insert(next)
        };
        Self { cells: codes.iter().map(cell).collect(), count: known.len(), line: None }
    }

    /// The variances of `values`, whose weights have a mean of 1, and each cell's shrunken mean.
    pub fn analyse(&self, values: &[f64], weights: &[f64]) -> (Variances, Vec<f64>) {
        let mut sums = vec![[0.0; 2]; self.count];
        let mut total = 0.0;
        let mut sum = 0.0;
        let mut squares = 0.0;
        for ((&cell, value), weight) in self.cells.iter().zip(values).zip(weights) {
            sums[cell] = [sums[cell][0] + weight, sums[cell][1] + weight * value];
            total += weight;
            sum += weight * value;
            squares += weight * value * value;
        }
        let filled = || sums.iter().filter(|[weight, _]| *weight > 0.0);
        let explained: f64 = filled().map(|[weight, sum]| sum * sum / weight).sum();
        let cells = filled().count() as f64;
        let across = cells - 1.0;
        let inside = weights.iter().filter(|&&it| it > 0.0).count() as f64 - cells;
        if across < 1.0 || inside < 1.0 {
            let within = (squares / total).max(f64::EPSILON);
            return (Variances { between: 0.0, within, evidence: 0.0 }, vec![0.0; self.count]);
        }
        let within = ((squares - explained) / inside).max(f64::EPSILON);
        let excess = (explained - sum * sum / total) / across - within;
        let crowding: f64 = filled().map(|[weight, _]| weight * weight / total).sum();
        let between = (excess * across / (total - crowding).max(f64::EPSILON)).max(0.0);
        let evidence = excess / within / (2.0 / across + 2.0 / inside).sqrt();
        let shrunken = |&[weight, sum]: &[f64; 2]| between * sum / (between * weight + within);
        (Variances { between, within, evidence }, sums.iter().map(shrunken).collect())
    }

    /// Fits itself to `residuals`, takes that out of them, and returns it for each row.
    fn explain(
        &self,
        residuals: &mut [f64],
        weights: &[f64],
    ) -> (Vec<f64>, Option<Shape>, Variances) {
        let mut part = vec![0.0; residuals.len()];
        let mut slope = 0.0;
        if let Some((_, along)) = &self.line {
            slope = shrunken_slope(along, residuals, weights);
            part = along.iter().map(|x| slope * x).collect();
            residuals.iter_mut().zip(&part).for_each(|(residual, part)| *residual -= part);
        }
        let (variances, steps) = self.analyse(residuals, weights);
        for ((residual, part), &cell) in residuals.iter_mut().zip(&mut part).zip(&self.cells) {
            *residual -= steps[cell];
            *part += steps[cell];
        }
        let shape = self.line.as_ref().map(|(shape, _)| Shape { slope, steps, ..shape.clone() });
        (part, shape, variances)
    }
}

impl Additive {
    /// The targets should have about unit variance, and the weights a mean of 1.
    pub fn fit(factors: &[Factor], targets: &[f64], weights: &[f64]) -> Self {
        let mean = Scaler::weighted(targets.iter().copied().zip(weights.iter().copied())).mean;
        let residuals = targets.iter().map(|target| target - mean).collect();
        let mut model = Self { shapes: Vec::new(), variances: Vec::new(), residuals };
        let mut parts = vec![Vec::new(); factors.len()];
        for _ in 0..ROUNDS {
            (model.shapes, model.variances) = Default::default();
            for (factor, part) in factors.iter().zip(&mut parts) {
                add(&mut model.residuals, part);
                let (fitted, shape, variances) = factor.explain(&mut model.residuals, weights);
                *part = fitted;
                model.shapes.push(shape);
                model.variances.push(variances);
            }
        }
        model
    }
}

/// The least-squares slope, drawn to 0 as far as chance could have given it.
fn shrunken_slope(along: &[f64], values: &[f64], weights: &[f64]) -> f64 {
    let mut xx = 0.0;
    let mut xy = 0.0;
    let mut yy = 0.0;
    for ((x, y), weight) in along.iter().zip(values).zip(weights) {
        xx += weight * x * x;
        xy += weight * x * y;
        yy += weight * y * y;
    }
    let t_squared = coarsen(xy / xx * xy / yy * values.len() as f64, 14);
    if t_squared > 2.0 { xy / xx * (1.0 - 2.0 / t_squared) } else { 0.0 }
}
