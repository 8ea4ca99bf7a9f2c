//! Adam on the parameters of a distance, in rounds between which a fit can be saved.

use std::{collections::HashSet, ops::Range};

use faer::{Mat, MatRef};
use rand::RngExt;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Metric, leave_one_out::Neighbourhood, pool::Pool};
use crate::{
    space::dot,
    tune::stats::{RandomUse, Scaler, tidy},
};

/// The points in a neighbourhood, and the neighbourhoods in a step.
const NEIGHBOURS: usize = 64;
const BATCH: usize = 8;
/// Neighbours are found by the distance as it was at the start of a round of this many steps.
const ROUND: usize = 20;
/// With fewer rows than this the first guess stands.
const MIN_ROWS: usize = 50;
const MAX_STEPS: usize = 500;
/// The most multiply-adds in a descent, which limits the steps on wide data.
const MAX_WORK: usize = 20_000_000_000;
const RATE: f64 = 0.06;
const FIRST_RIDGE: f64 = 0.1;
/// An error counts as an outlier beyond this many root mean squares, or under Huber's loss this many.
const OUTLIER: f64 = 5.0;
const ROBUST_OUTLIER: f64 = 1.5;

/// A group of parameters that start at 0, and Adam's running moments for them.
#[derive(Clone, Serialize, Deserialize)]
struct ParameterGroup {
    values: Vec<f64>,
    moments: Vec<[f64; 2]>,
}

impl ParameterGroup {
    fn zeros(len: usize) -> Self {
        Self { values: vec![0.0; len], moments: vec![[0.0; 2]; len] }
    }

    /// Takes step number `step`, from 1, with a penalty of `prior` · value² / 2 on each value.
    fn descend(&mut self, gradient: impl Fn(usize) -> f64, prior: f64, rate: f64, step: usize) {
        let settled = 1.0 - 0.9f64.powi(step as i32);
        let settled_square = 1.0 - 0.99f64.powi(step as i32);
        for (index, (value, [mean, square])) in
            self.values.iter_mut().zip(&mut self.moments).enumerate()
        {
            let gradient = gradient(index) + prior * *value;
            *mean += 0.1 * (gradient - *mean);
            *square += 0.01 * (gradient * gradient - *square);
            *value -= rate * (*mean / settled) / ((*square / settled_square).sqrt() + 1e-8);
        }
    }
}

/// The state of the descent. All but `mixing` are logarithms of factors on the first guess.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Descent {
    steps_taken: usize,
    steps: usize,
    /// The running mean of the squared error, which is the unit of the gradient.
    loss: f64,
    /// One factor on all inputs, and one on the ridge.
    zoom: ParameterGroup,
    ridge: ParameterGroup,
    /// A factor for each input, and for each of its rises.
    scales: ParameterGroup,
    bends: ParameterGroup,
    /// What is added to the identity matrix, by rows.
    mixing: ParameterGroup,
}

/// One neighbourhood's squared error, and its gradient.
struct Gradient {
    loss: f64,
    by_log_rise: Vec<f64>,
    by_log_ridge: f64,
    by_mixing: Mat<f64>,
}

impl Descent {
    pub fn new(pool: &Pool) -> Self {
        let rows = pool.len();
        let width = pool.inputs.len();
        let form = pool.form;
        let mixed = if form.mix { width } else { 0 };
        let step_work = BATCH * width * (rows + 2 * NEIGHBOURS * (NEIGHBOURS + 2 * mixed));
        let steps = (rows / 4).clamp(5 * ROUND, MAX_STEPS).min(MAX_WORK / step_work);
        Self {
            steps_taken: 0,
            steps: if form.is_learned() && rows >= MIN_ROWS { steps } else { 0 },
            loss: 1.0,
            zoom: ParameterGroup::zeros(1),
            ridge: ParameterGroup::zeros(1),
            scales: ParameterGroup::zeros(width),
            bends: ParameterGroup::zeros(if form.warp { pool.rises.len() } else { 0 }),
            mixing: ParameterGroup::zeros(mixed * mixed),
        }
    }

    /// Whether the targets have any say in the distance.
    pub fn learns(&self) -> bool {
        self.steps > 0
    }

    pub fn is_done(&self) -> bool {
        self.steps_taken >= self.steps
    }

    pub fn fraction(&self) -> f64 {
        if self.is_done() { 1.0 } else { self.steps_taken as f64 / self.steps as f64 }
    }

    /// Whether a deserialised descent belongs to this pool.
    pub fn fits(&self, pool: &Pool) -> bool {
        let shape = |this: &Self| {
            let groups = [&this.zoom, &this.ridge, &this.scales, &this.bends, &this.mixing];
            groups.map(|group| (group.values.len(), group.moments.len()))
        };
        shape(self) == shape(&Self::new(pool)) && self.steps <= MAX_STEPS
    }

    /// Runs one round.
    pub fn advance(&mut self, pool: &Pool, seed: u64) {
        let everyone: Vec<usize> = (0..pool.len()).collect();
        let points = self.mixed(&pool.warped(&everyone, &self.rises(pool)));
        let map = Mat::from_fn(points.nrows(), points.ncols(), |i, j| points[(i, j)] as f32);
        for step in self.steps_taken..self.steps.min(self.steps_taken + ROUND) {
            let mut generator = RandomUse::MetricStep(step).generator(seed);
            let centres: Vec<usize> =
                (0..BATCH).map(|_| generator.random_range(0..pool.len())).collect();
            let rises = self.rises(pool);
            let around = |&centre: &usize| {
                let targets = pool.targets_around(centre, step);
                self.gradient(pool, &nearest(&map, centre, pool, &targets), &targets, &rises)
            };
            let gradients: Vec<Gradient> = centres.par_iter().filter_map(around).collect();
            self.steps_taken += 1;
            self.descend(pool, &gradients);
        }
    }

    /// The distance as it stands.
    pub fn metric(&self, pool: &Pool) -> Metric {
        let rises = self.rises(pool);
        let width = pool.inputs.len();
        let everyone: Vec<usize> = (0..pool.len()).collect();
        let warped = pool.warped(&everyone, &rises);
        let mut warps = Vec::new();
        let mut scales = Vec::new();
        for (index, input) in pool.inputs.iter().enumerate() {
            let scaler = Scaler::of(warped.col_as_slice(index).iter().copied());
            warps.push(input.warp.with_rises(&rises[input.knots.clone()]).map(|v| scaler.apply(v)));
            scales.push(if input.warp.segments() == 0 { 0.0 } else { scaler.spread });
        }
        let mut mixing = self.mixing.values.clone();
        for (input, row) in mixing.chunks_mut(width).enumerate() {
            row[input] += 1.0;
            let length = dot(row, row).sqrt();
            row.iter_mut().for_each(|entry| *entry /= length);
            scales[input] *= length;
        }
        let unit = (dot(&scales, &scales) / width as f64).sqrt().max(f64::MIN_POSITIVE);
        Metric { warps, scales: scales.iter().map(|scale| tidy(scale / unit)).collect(), mixing }
    }

    fn rises(&self, pool: &Pool) -> Vec<f64> {
        // Standardised points lie about √(2 · inputs) apart, which is the first length scale.
        let inputs: f64 = pool.inputs.iter().map(|input| 1.0 / input.tied.len() as f64).sum();
        let zoom = self.zoom.values[0] - (2.0 * inputs).ln() / 2.0;
        let mut rises = pool.rises.clone();
        for (input, scale) in pool.inputs.iter().zip(&self.scales.values) {
            for knot in input.knots.clone() {
                rises[knot] *= (zoom + scale + self.bends.values.get(knot).unwrap_or(&0.0)).exp();
            }
        }
        rises
    }

    fn mixing(&self) -> Option<MatRef<'_, f64>> {
        let entries = &self.mixing.values;
        let width = self.scales.values.len();
        (!entries.is_empty()).then(|| MatRef::from_row_major_slice(entries, width, width))
    }

    fn mixed(&self, warped: &Mat<f64>) -> Mat<f64> {
        self.mixing().map_or_else(|| warped.clone(), |mixing| warped + warped * mixing)
    }

    fn gradient(
        &self,
        pool: &Pool,
        rows: &[usize],
        targets: &Range<usize>,
        rises: &[f64],
    ) -> Option<Gradient> {
        let warped = pool.warped(rows, rises);
        let neighbourhood = Neighbourhood {
            points: self.mixed(&warped),
            targets: Mat::from_fn(rows.len(), targets.len(), |i, k| {
                pool.targets[(rows[i], targets.start + k)]
            }),
            weights: rows.iter().map(|&row| pool.weights[row]).collect(),
        };
        let ridge = FIRST_RIDGE * self.ridge.values[0].exp();
        let outlier = if pool.form.is_robust { ROBUST_OUTLIER } else { OUTLIER };
        let loss = neighbourhood.loss(ridge, outlier * self.loss.sqrt())?;
        let (by_mixing, by_warped) = match self.mixing() {
            Some(mixing) => (
                warped.transpose() * &loss.by_point,
                &loss.by_point + &loss.by_point * mixing.transpose(),
            ),
            None => (Mat::new(), loss.by_point),
        };
        let by_log_rise =
            pool.by_rise(rows, &by_warped).iter().zip(rises).map(|(by, rise)| by * rise).collect();
        Some(Gradient {
            loss: loss.value,
            by_log_rise,
            by_log_ridge: loss.by_ridge * ridge,
            by_mixing,
        })
    }

    fn descend(&mut self, pool: &Pool, gradients: &[Gradient]) {
        let step = self.steps_taken;
        let width = pool.inputs.len();
        let count = gradients.len().max(1) as f64;
        let loss = gradients.iter().map(|gradient| gradient.loss).sum::<f64>() / count;
        self.loss += (loss.max(1e-12) - self.loss) * (1.0 / step as f64).max(0.1);
        let unit = self.loss * count;
        let mean = |part: &dyn Fn(&Gradient) -> f64| gradients.iter().map(part).sum::<f64>() / unit;
        let by_knot: Vec<f64> =
            (0..pool.rises.len()).map(|knot| mean(&|g| g.by_log_rise[knot])).collect();

        // A normal prior of this spread, set against the evidence of every row in the pool.
        let prior = |spread: f64| 1.0 / (spread * spread * pool.len() as f64);
        let rate = RATE * (2.0 * (1.0 - (step - 1) as f64 / self.steps as f64)).min(1.0);
        let by_input = |input: usize| {
            let tied = &pool.inputs[pool.inputs[input].tied.clone()];
            tied.iter().flat_map(|input| &by_knot[input.knots.clone()]).sum()
        };
        let mut by_bend = by_knot.clone();
        for input in pool.inputs.iter().filter(|input| !input.is_free()) {
            by_bend[input.knots.clone()].fill(0.0);
        }
        self.zoom.descend(|_| by_knot.iter().sum(), prior(3.0), rate, step);
        self.ridge.descend(|_| mean(&|g| g.by_log_ridge), prior(3.0), rate, step);
        self.scales.descend(by_input, prior(0.8), rate, step);
        self.bends.descend(|knot| by_bend[knot], prior(0.3), rate, step);
        // An input gathers an entry from every other, so entries move less the more there are.
        let reach = 1.0 / (width as f64).sqrt();
        let by_entry = |entry: usize| {
            let from = entry / width;
            let to = entry % width;
            let is_free = pool.inputs[from].is_free() && pool.inputs[to].is_free();
            if is_free { mean(&|g| g.by_mixing[(from, to)]) } else { 0.0 }
        };
        self.mixing.descend(by_entry, prior(0.12 * reach), rate * reach.min(0.3), step);
    }
}

/// The rows of `map` nearest to one of them that have these targets, and of each group only the nearest.
fn nearest(map: &Mat<f32>, centre: usize, pool: &Pool, targets: &Range<usize>) -> Vec<usize> {
    let mut distances = vec![0.0; map.nrows()];
    for column in (0..map.ncols()).map(|j| map.col_as_slice(j)) {
        let origin = column[centre];
        for (distance, value) in distances.iter_mut().zip(column) {
            *distance += (value - origin) * (value - origin);
        }
    }
    // Bits order as the distances do. Ties go to the rows that follow the centre, so each gets its turn.
    let len = distances.len();
    distances.rotate_left(centre);
    let mut keys: Vec<u64> = distances
        .iter()
        .zip(0..)
        .map(|(d, after): (&f32, u64)| u64::from(d.to_bits()) << 32 | after)
        .collect();
    let row_of = |&key: &u64| (centre + key as u32 as usize) % len;
    if pool.has_gaps {
        keys.retain(|key| !pool.targets[(row_of(key), targets.start)].is_nan());
    }
    if let Some(groups) = &pool.groups {
        keys.sort_unstable();
        let mut met = HashSet::new();
        let firsts = keys.iter().map(row_of).filter(|&row| met.insert(groups[row]));
        return firsts.take(NEIGHBOURS).collect();
    }
    let count = NEIGHBOURS.min(keys.len());
    keys.select_nth_unstable(count - 1);
    keys[..count].iter().map(row_of).collect()
}
