//! Which kernel, length scale, whitening and step to try next.
//!
//! The search climbs in two rungs: coarse strides for every kernel on a small sample, then fine ones
//! for the best on a larger sample. Its only state is the list of trials so far.

use serde::{Deserialize, Serialize};

use crate::{
    Kernel,
    tune::{layout::Layout, settings::Settings, work::Rung},
};

const POINT_KERNELS: &[&str] = &["matern32", "laplace", "gaussian", "linear"];
const SLOPE_KERNELS: &[&str] = &["matern32", "laplace", "gaussian"];
/// The steps to choose from, as multiples of the largest stable one.
const STEPS: [f64; 9] = [1.5, 1.0, 0.5, 0.25, 0.12, 0.06, 0.03, 0.01, 0.003];
/// Those that run side by side on the first rung.
const COARSE_STEPS: [usize; 4] = [1, 3, 5, 7];
/// A kernel goes on to the second rung if its error is within this share of the least.
const CONTENDER: f64 = 0.03;
/// A move must gain this share of the error, so that the search does not wander on a plateau.
const GAIN: f64 = 0.001;
/// Among few rows chance gains more, so a move must also gain this share over their number.
const CHANCE_GAIN: f64 = 1.0;

const LENGTH: SearchAxis = SearchAxis { start: -1, least: -20, most: 10, scan: &[-9, -5, 3] };
const WHITENING: SearchAxis = SearchAxis { start: -6, least: -20, most: 4, scan: &[-14, -10, -2] };

struct SearchAxis {
    start: i32,
    least: i32,
    most: i32,
    /// Far-flung places that are tried first, in case the start lies on a plateau.
    scan: &'static [i32],
}

/// A place in the search.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SearchPoint {
    kernel: usize,
    /// In half octaves from the typical distance.
    length: i32,
    /// In half decades from 1.
    whitening: i32,
}

impl SearchPoint {
    pub fn length_factor(self) -> f64 {
        2f64.powf(f64::from(self.length) / 2.0)
    }

    pub fn whitening(self) -> f64 {
        10f64.powf(f64::from(self.whitening) / 2.0)
    }
}

/// A point's held-out error under the best of its steps.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct TrialResult {
    pub rung: Rung,
    pub point: SearchPoint,
    pub step: f64,
    pub error: f64,
    /// On the held-out rows that had no say in the distance.
    pub beats_the_mean: bool,
    /// The median size of a residual, which sets the width of a loss.
    #[serde(default)]
    pub typical: f64,
}

#[derive(Clone)]
pub(crate) struct KernelSearch {
    kernels: Vec<Kernel>,
    length_is_free: bool,
    whitening_is_free: bool,
    step_is_free: bool,
    gain: f64,
    pub trials: Vec<TrialResult>,
}

impl KernelSearch {
    pub fn new(layout: &Layout, settings: &Settings, rows: usize) -> Self {
        let defaults = if settings.learns_slope(layout) { SLOPE_KERNELS } else { POINT_KERNELS };
        // A Gram matrix leaves as little to choose as a kernel without a length scale.
        let given = settings.kernel.as_deref().or(settings.gram.is_some().then_some("linear"));
        let names = given.map_or(defaults.to_vec(), |name| vec![name]);
        Self {
            // A given length scale rules out the kernels that have none.
            kernels: names
                .iter()
                .filter_map(|name| Kernel::named(name, settings.length_scale).ok())
                .collect(),
            length_is_free: settings.length_scale.is_none(),
            whitening_is_free: layout.grid().is_some() && settings.whitening.is_none(),
            step_is_free: !settings.has_schedule(),
            gain: GAIN.max(CHANCE_GAIN / rows as f64),
            trials: Vec::new(),
        }
    }

    pub fn kernel(&self, point: SearchPoint) -> &Kernel {
        &self.kernels[point.kernel]
    }

    /// The place of the linear kernel, if that is among the choices.
    pub fn linear_point(&self) -> Option<SearchPoint> {
        let kernel = self.kernels.iter().position(|kernel| kernel.name() == "linear")?;
        Some(SearchPoint { kernel, ..self.start() })
    }

    /// The trial to run next, if any is left.
    pub fn next(&self) -> Option<(Rung, SearchPoint)> {
        let start = self.start();
        if self.kernels.len() == 1 && self.neighbours(start, 1).is_empty() && !self.step_is_free {
            return None;
        }
        let coarse = || {
            let from = self.best(Rung::Coarse, None).map_or(start, |trial| trial.point);
            (0..self.kernels.len())
                .find_map(|kernel| self.climb(Rung::Coarse, SearchPoint { kernel, ..from }))
        };
        let fine = || {
            let mut contenders = self.contenders().into_iter().filter(|it| !self.trails(it.kernel));
            contenders.find_map(|point| self.climb(Rung::Fine, point))
        };
        let scan = self.scan().into_iter().find(|&point| !self.has_tried(Rung::Coarse, point));
        scan.or_else(coarse)
            .map(|point| (Rung::Coarse, point))
            .or_else(|| Some((Rung::Fine, fine()?)))
    }

    /// The steps that a trial runs as lanes, unless a schedule is given.
    pub fn steps(&self, rung: Rung, point: SearchPoint) -> Vec<f64> {
        let latest = self
            .best(Rung::Fine, Some(point.kernel))
            .or(self.best(Rung::Coarse, Some(point.kernel)));
        match latest.and_then(|trial| STEPS.iter().position(|&step| step == trial.step)) {
            Some(best) if rung == Rung::Fine => {
                STEPS[best.clamp(1, STEPS.len() - 2) - 1..][..3].to_vec()
            }
            _ => COARSE_STEPS.map(|index| STEPS[index]).to_vec(),
        }
    }

    /// The best trial of the first rung, if that has just ended.
    pub fn coarse_winner(&self) -> Option<&TrialResult> {
        let has_ended = matches!(self.next(), Some((Rung::Fine, _)));
        self.best(Rung::Coarse, None).filter(|_| has_ended && self.best(Rung::Fine, None).is_none())
    }

    /// The best point and step; with no trials, a cautious guess.
    pub fn choice(&self) -> (SearchPoint, f64) {
        self.best(Rung::Fine, None).map_or((self.start(), 0.5), |trial| (trial.point, trial.step))
    }

    /// The median size of the best trial's residuals.
    pub fn typical_residual(&self) -> Option<f64> {
        let best = self.best(Rung::Fine, None).or(self.best(Rung::Coarse, None));
        best.map(|trial| trial.typical).filter(|&typical| typical > 0.0)
    }

    /// A guess at the share of the search that is done.
    pub fn fraction(&self) -> f64 {
        let weight = |trial: &TrialResult| if trial.rung == Rung::Fine { 0.25 } else { 0.05 };
        1.0 - (-self.trials.iter().map(weight).sum::<f64>()).exp()
    }

    /// Whether deserialised trials belong to this search.
    pub fn is_sound(&self) -> bool {
        self.trials
            .iter()
            .all(|trial| trial.point.kernel < self.kernels.len() && trial.point.is_within_bounds())
    }

    fn start(&self) -> SearchPoint {
        SearchPoint { kernel: 0, length: LENGTH.start, whitening: WHITENING.start }
    }

    fn scan(&self) -> Vec<SearchPoint> {
        let mut points = vec![self.start()];
        if self.whitening_is_free {
            points.extend(
                WHITENING.scan.iter().map(|&whitening| SearchPoint { whitening, ..self.start() }),
            );
        } else if self.has_free_length(self.start()) {
            points.extend(LENGTH.scan.iter().map(|&length| SearchPoint { length, ..self.start() }));
        }
        points
    }

    /// An untried neighbour of a kernel's best point, or `from` if it has none yet.
    fn climb(&self, rung: Rung, from: SearchPoint) -> Option<SearchPoint> {
        let Some(best) = self.best(rung, Some(from.kernel)) else { return Some(from) };
        let stride = if rung == Rung::Coarse { 2 } else { 1 };
        // If a neighbour does as well, the least error lies between the two, and not on the far side.
        let is_beyond_a_tie = |point: SearchPoint| {
            let ties = |trial: &&TrialResult| trial.error <= best.error * (1.0 + self.gain);
            let mut equals =
                self.trials.iter().filter(|trial| trial.rung == Rung::Fine).filter(ties);
            rung == Rung::Fine && equals.any(|trial| trial.point == best.point.opposite(point))
        };
        let mut neighbours = self.neighbours(best.point, stride).into_iter();
        neighbours.find(|&point| !self.has_tried(rung, point) && !is_beyond_a_tie(point))
    }

    fn neighbours(&self, point: SearchPoint, stride: i32) -> Vec<SearchPoint> {
        let mut points = Vec::new();
        if self.whitening_is_free {
            points.extend(
                [-stride, stride]
                    .map(|by| SearchPoint { whitening: point.whitening + by, ..point }),
            );
        }
        if self.has_free_length(point) {
            points.extend(
                [-stride, stride].map(|by| SearchPoint { length: point.length + by, ..point }),
            );
        }
        points.retain(|point| point.is_within_bounds());
        points
    }

    /// Whether a kernel is behind on the second rung, where fine strides seldom gain much.
    fn trails(&self, kernel: usize) -> bool {
        let errors = self.best(Rung::Fine, Some(kernel)).zip(self.best(Rung::Fine, None));
        errors.is_some_and(|(own, least)| own.error > least.error * (1.0 + self.gain))
    }

    /// The coarse optima of the two best kernels, or of the best alone if it is far ahead.
    fn contenders(&self) -> Vec<SearchPoint> {
        let kernels = 0..self.kernels.len();
        let mut optima: Vec<&TrialResult> =
            kernels.filter_map(|kernel| self.best(Rung::Coarse, Some(kernel))).collect();
        optima.sort_by(|a, b| a.error.total_cmp(&b.error));
        let close = optima
            .iter()
            .take(2)
            .filter(|trial| trial.error <= optima[0].error * (1.0 + CONTENDER));
        close.map(|trial| trial.point).collect()
    }

    fn best(&self, rung: Rung, kernel: Option<usize>) -> Option<&TrialResult> {
        let eligible = |trial: &&TrialResult| {
            trial.rung == rung && kernel.is_none_or(|kernel| kernel == trial.point.kernel)
        };
        self.trials.iter().filter(eligible).reduce(|best, trial| {
            if trial.error < best.error * (1.0 - self.gain) { trial } else { best }
        })
    }

    fn has_tried(&self, rung: Rung, point: SearchPoint) -> bool {
        self.trials.iter().any(|trial| (trial.rung, trial.point) == (rung, point))
    }

    fn has_free_length(&self, point: SearchPoint) -> bool {
        self.length_is_free && self.kernel(point).length_scale().is_some()
    }
}

impl SearchPoint {
    /// The point that lies as far from it as another, on the other side.
    fn opposite(self, other: Self) -> Self {
        let length = 2 * self.length - other.length;
        Self { length, whitening: 2 * self.whitening - other.whitening, ..self }
    }

    fn is_within_bounds(self) -> bool {
        (LENGTH.least..=LENGTH.most).contains(&self.length)
            && (WHITENING.least..=WHITENING.most).contains(&self.whitening)
    }
}
