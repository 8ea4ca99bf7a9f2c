//! The rows that a distance is learned on, in a form that is free of their units.

use std::{collections::HashSet, ops::Range};

use faer::Mat;

use super::{MetricParts, warp::Warp};
use crate::tune::{
    rows::Rows,
    stats::{Scaler, coarsen},
};

/// The most rows, and the most values, that a pool holds.
const MAX_ROWS: usize = 1 << 15;
const MAX_VALUES: usize = 1 << 20;
const MIN_ROWS: usize = 512;
/// With fewer groups than this, a neighbourhood cannot be made of one row from each.
const MIN_GROUPS: usize = 32;

/// Each input's knots are numbered in one sequence. A *rise* is the climb of the warp from a knot
/// to the next, and 0 at an input's last knot.
pub(crate) struct Pool {
    pub(super) form: MetricParts,
    pub(super) inputs: Vec<PoolInput>,
    /// The first guess at every rise.
    pub(super) rises: Vec<f64>,
    pub(super) targets: Mat<f64>,
    /// Whether any target is missing, and so NaN.
    pub(super) has_gaps: bool,
    /// Their mean is 1.
    pub(super) weights: Vec<f64>,
    /// Each row's group, if no two of one may be neighbours.
    pub(super) groups: Option<Vec<usize>>,
}

pub(super) struct PoolInput {
    pub warp: Warp,
    pub knots: Range<usize>,
    /// The inputs that share its scale. If there are others, none of them is bent or mixed.
    pub tied: Range<usize>,
    /// For each row: how many knots it lies past this input's first.
    places: Vec<f32>,
}

impl PoolInput {
    pub fn is_free(&self) -> bool {
        self.tied.len() == 1
    }

    /// The knot at or before a row's value, and how far the value is towards the next.
    pub fn place(&self, row: usize) -> (usize, f64) {
        let passed = self.places[row] as usize;
        (self.knots.start + passed, f64::from(self.places[row]) - passed as f64)
    }
}

impl Pool {
    /// The most rows that are worth pooling.
    pub fn capacity(width: usize) -> usize {
        (MAX_VALUES / width).clamp(MIN_ROWS, MAX_ROWS)
    }

    /// Pools these `rows` of the data. Each run of `scatterings` shares one scale, and `groups` has
    /// a number for every row of the data.
    pub fn new(
        data: Rows<'_>,
        rows: &[usize],
        scatterings: &[Range<usize>],
        groups: Option<&[usize]>,
        form: MetricParts,
    ) -> Self {
        let mut inputs = Vec::new();
        let mut rises = Vec::new();
        for input in 0..data.width {
            let column: Vec<f64> = rows.iter().map(|&row| data.input(row)[input]).collect();
            let tied = scatterings.iter().find(|it| it.contains(&input)).cloned();
            let bends = form.warp && tied.is_none();
            let tied = tied.unwrap_or(input..input + 1);
            let warp = if bends { Warp::taming(&column) } else { Warp::standardising(&column) };
            // Tied inputs together start out as large as one that is free.
            let first = rises.len();
            let share = (tied.len() as f64).sqrt().recip();
            rises.extend(
                warp.rises().map(|rise| coarsen((share * rise).ln(), 10).exp()).chain([0.0]),
            );
            inputs.push(PoolInput {
                places: warp.places(&column),
                warp,
                knots: first..rises.len(),
                tied,
            });
        }
        let groups = groups.map(|all| rows.iter().map(|&row| all[row]).collect());
        let groups =
            groups.filter(|it: &Vec<usize>| it.iter().collect::<HashSet<_>>().len() >= MIN_GROUPS);
        let column = |k| rows.iter().map(move |&row| data.target(row)[k]);
        let scalers: Vec<Scaler> = (0..data.outputs).map(|k| Scaler::of(column(k))).collect();
        let targets = Mat::from_fn(rows.len(), data.outputs, |i, k| {
            coarsen(scalers[k].apply(data.target(rows[i])[k]), 14)
        });
        let mean_weight = Scaler::of(rows.iter().map(|&row| data.weight(row))).mean;
        let weights = rows.iter().map(|&row| coarsen(data.weight(row) / mean_weight, 14)).collect();
        let has_gaps = !targets.is_all_finite();
        Self { form, inputs, rises, targets, has_gaps, weights, groups }
    }

    /// The targets that a neighbourhood is fitted to: all or, if there are gaps, each of its
    /// centre's in turn.
    pub(super) fn targets_around(&self, centre: usize, turn: usize) -> Range<usize> {
        let all = 0..self.targets.ncols();
        if !self.has_gaps {
            return all;
        }
        let known: Vec<usize> = all.filter(|&k| !self.targets[(centre, k)].is_nan()).collect();
        let target = known[turn % known.len()];
        target..target + 1
    }

    pub(super) fn len(&self) -> usize {
        self.weights.len()
    }

    /// These rows' inputs, through the warps that have these rises.
    pub(super) fn warped(&self, rows: &[usize], rises: &[f64]) -> Mat<f64> {
        let mut heights = vec![0.0; rises.len()];
        for knot in self.inputs.iter().flat_map(|input| input.knots.clone().skip(1)) {
            heights[knot] = heights[knot - 1] + rises[knot - 1];
        }
        Mat::from_fn(rows.len(), self.inputs.len(), |i, input| {
            let (knot, along) = self.inputs[input].place(rows[i]);
            heights[knot] + along * rises[knot]
        })
    }

    /// The transpose of [`Pool::warped`]: turns a gradient by warped input into one by rise.
    pub(super) fn by_rise(&self, rows: &[usize], by_warped: &Mat<f64>) -> Vec<f64> {
        let mut by_rise = vec![0.0; self.rises.len()];
        let mut by_height = vec![0.0; self.rises.len()];
        for (input, gradients) in self.inputs.iter().zip(by_warped.col_iter()) {
            for (&row, gradient) in rows.iter().zip(gradients.iter()) {
                let (knot, along) = input.place(row);
                by_height[knot] += gradient;
                by_rise[knot] += along * gradient;
            }
            let mut above = 0.0;
            for knot in input.knots.clone().rev() {
                by_rise[knot] += above;
                above += by_height[knot];
            }
        }
        by_rise
    }
}
