//! How much [work](crate::engine::cost) a fit may do.

use serde::{Deserialize, Serialize};

use super::{layout::Layout, settings::Settings, validate::Folds};
use crate::{Notice, engine::cost::Cost};

/// The most work in the passes of a default fit, although one pass is always made.
const PASSES: f64 = 2e10;
/// Passes beyond this many gain little, and are made only while all take less work than this.
const USUAL_PASSES: usize = 24;
const BRIEF_PASSES: f64 = 4e9;
/// Beyond this much work in one exact pass, a default fit tries a budget.
const EXACT_PASS: f64 = 1.2e11;
const FORCED_BUDGET: usize = 4096;
const BUDGET_TRIAL: f64 = 4e9;
/// The most work while the error still falls fast, or where a budget would cost accuracy.
const LIMIT: f64 = 2.4e11;
/// The work of a trial on each rung, and its fewest and most passes.
const COARSE_TRIAL: (f64, usize, usize) = (6e7, 6, 16);
const FINE_TRIAL: (f64, usize, usize) = (5e8, 8, 64);
/// A trial takes no more work than this many passes over all rows, down to this share of its own.
const TRIAL_PASSES: f64 = 1.5;
const LEAST_SHARE: f64 = 0.25;
/// With no more rows than this to a landmark, a budget hardly changes which kernel is best.
const ROWS_PER_LANDMARK: usize = 4;
/// With this many inputs it needs all of its work, to see enough rows.
const WIDE: f64 = 100.0;
/// What lifting the cap multiplies the work of a trial by.
const UNCAPPED_TRIALS: f64 = 8.0;
const MAX_PASSES: usize = 256;
const MAX_UNCAPPED_PASSES: usize = 4096;
/// Work that takes two cores about an hour.
const LONG_RUN: f64 = 1e13;
/// The most work in finding what the columns are worth, or this share of the first pass if that is more.
const APPRAISAL: (f64, f64) = (2e8, 0.1);
/// A fast GPU multiplies every cap by this.
const GPU_SPEED: f64 = 100.0;

/// The size of a job.
#[derive(Clone, Copy)]
pub(crate) struct Work {
    rows: usize,
    width: usize,
    whitened: bool,
    /// The lanes of one fold.
    lanes: usize,
    /// The most support points; 0 for a slope.
    support: usize,
    epochs: Option<usize>,
    capped: bool,
    /// The engine's speed, in units of two cores.
    speed: f64,
    /// The budget that the cap forces on the fit.
    pub forced_budget: Option<usize>,
    ignores_budget: bool,
}

impl Work {
    pub fn new(layout: &Layout, settings: &Settings, rows: usize, has_fast_gpu: bool) -> Self {
        let bound = if settings.learns_slope(layout) { Some(0) } else { settings.bound(layout) };
        let whitened = layout.grid().is_some() && !settings.raw;
        let work = Self {
            rows,
            width: if whitened { layout.width().min(64) } else { layout.likely_inputs() },
            whitened,
            lanes: layout.targets().saturating_mul(settings.lanes()),
            support: bound.unwrap_or(usize::MAX),
            epochs: settings.epochs.or(settings.raw.then_some(1)),
            capped: !settings.raw && !settings.uncapped,
            speed: if has_fast_gpu { GPU_SPEED } else { 1.0 },
            forced_budget: None,
            ignores_budget: settings.learns_slope(layout) && settings.bound(layout).is_some(),
        };
        work.bounded_for(rows)
    }

    /// The same job, with a budget if this many rows in all are too many for an exact pass.
    pub fn bounded_for(self, rows: usize) -> Self {
        let is_too_long =
            self.first_pass(rows) > self.speed * EXACT_PASS && rows > 8 * FORCED_BUDGET;
        if self.capped && self.is_exact() && is_too_long {
            return Self { forced_budget: Some(FORCED_BUDGET), support: FORCED_BUDGET, ..self };
        }
        self
    }

    /// The same job without a forced budget, on as many of its rows as the limit allows.
    pub fn exact(self) -> Self {
        let exact = Self { forced_budget: None, support: usize::MAX, ..self };
        Self { rows: self.rows.min(exact.most_rows()), ..exact }
    }

    /// The rows in a pass.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The most rows that it may ever learn.
    pub fn most_rows(&self) -> usize {
        let is_limited = self.capped && self.is_exact();
        if is_limited { self.cost().rows_for(self.speed * LIMIT) } else { usize::MAX }
    }

    pub fn rows_to_try_a_budget(&self) -> usize {
        Cost { support: usize::MAX, ..self.cost() }.rows_for(self.speed * BUDGET_TRIAL)
    }

    /// The same job, now that it is known how many inputs a row is encoded as.
    pub fn with_inputs(self, inputs: usize) -> Self {
        Self { width: if self.whitened { self.width } else { inputs }, ..self }
    }

    /// The held-out rows that each of so many columns may be tried on.
    pub fn rows_to_appraise(&self, columns: usize) -> usize {
        let work = APPRAISAL.0.max(APPRAISAL.1 * self.first_pass(self.rows));
        (work / self.sample(self.rows) / columns.max(1) as f64) as usize
    }

    /// The passes that were asked for, or else the most that early stopping usually takes.
    pub fn passes(&self) -> usize {
        let affordable = (self.speed * PASSES / self.pass(self.rows)) as usize;
        let worthwhile =
            ((self.speed * BRIEF_PASSES / self.pass(self.rows)) as usize).max(USUAL_PASSES);
        self.epochs.unwrap_or(if self.capped {
            affordable.min(worthwhile).clamp(1, MAX_PASSES)
        } else {
            MAX_UNCAPPED_PASSES
        })
    }

    /// The most passes while the error falls fast. Fewer rows would get more passes, so these must
    /// get as many steps, or more rows would give a worse model.
    pub fn most_passes(&self) -> usize {
        if !self.caps_passes() {
            return self.passes();
        }
        let at_peak = self.cost().rows_for(self.speed * PASSES / (2 * USUAL_PASSES) as f64);
        let wanted = (USUAL_PASSES * at_peak).div_ceil(self.rows.max(1)).min(USUAL_PASSES);
        let later = (self.speed * LIMIT - self.first_pass(self.rows)) / self.pass(self.rows);
        self.passes().max(wanted.min(1 + later as usize))
    }

    /// Whether the cap on work is what limits the passes.
    pub fn caps_passes(&self) -> bool {
        self.capped && self.epochs.is_none()
    }

    pub fn total(&self) -> f64 {
        self.until(self.passes(), 0)
    }

    /// About the work of a whole search.
    pub fn tuning(&self) -> f64 {
        let trial = |rung| {
            let (rows, passes) = self.trial(rung);
            self.pass(rows) * passes as f64
        };
        40.0 * trial(Rung::Coarse) + 10.0 * trial(Rung::Fine)
    }

    /// The work of this many whole passes and this many samples of the next.
    pub fn until(&self, passes: usize, samples: usize) -> f64 {
        match passes {
            0 => self.first_pass(samples),
            _ => {
                let later = (passes - 1) as f64 * self.rows as f64 + samples as f64;
                self.first_pass(self.rows) + later * self.sample(self.rows)
            }
        }
    }

    /// The job that the trials of a rung stand for. Coarse ones go without a budget that would keep a
    /// good share of their rows, since its factorisation would take longer than their passes.
    pub fn of_trials(self, rung: Rung) -> Self {
        let exact = Self { support: usize::MAX, ..self };
        let is_ample = exact.trial(rung).0.div_ceil(ROWS_PER_LANDMARK) <= self.support;
        if rung == Rung::Coarse && is_ample { exact } else { self }
    }

    /// Whether every row becomes a support point.
    pub fn is_exact(&self) -> bool {
        self.support == usize::MAX
    }

    /// The rows and passes of one trial. Rows give way until it can afford its fewest passes.
    pub fn trial(&self, rung: Rung) -> (usize, usize) {
        let (work, fewest, most) = if rung == Rung::Coarse { COARSE_TRIAL } else { FINE_TRIAL };
        let least = LEAST_SHARE.max(self.width as f64 / WIDE).min(1.0) * work;
        let work = self.speed * work;
        let in_proportion = (TRIAL_PASSES * self.pass(self.rows)).clamp(least, work);
        let work = if self.capped { in_proportion } else { work * UNCAPPED_TRIALS };
        let fewest = fewest.min(self.passes());
        let most = most.min(self.passes());
        let mut rows = self.rows;
        while rows > 1000 && self.pass(rows) * fewest as f64 > work {
            rows -= rows / 16;
        }
        (rows, ((work / self.pass(rows)) as usize).clamp(fewest, most))
    }

    /// What the user should know before the fit starts.
    pub fn notice(&self) -> Option<Notice> {
        let long = self.is_exact() && self.total() > self.speed * LONG_RUN;
        let forced = self.forced_budget.map(|budget| Notice::BudgetForced { budget });
        forced
            .or(long.then_some(Notice::LongRun))
            .or(self.ignores_budget.then_some(Notice::BudgetUnneeded))
    }

    fn first_pass(&self, rows: usize) -> f64 {
        self.cost().first_pass(rows)
    }

    pub fn pass(&self, rows: usize) -> f64 {
        rows.max(1) as f64 * self.sample(rows)
    }

    pub fn sample(&self, rows: usize) -> f64 {
        self.cost().sample(rows)
    }

    fn cost(&self) -> Cost {
        let lanes = self.lanes.saturating_mul(1 + Folds::count(self.rows));
        Cost { width: self.width, lanes, support: self.support }
    }
}

/// The two stages of the search for a kernel: on a small sample, and then on a larger one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Rung {
    Coarse,
    Fine,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fast_gpu_learns_a_million_rows_exactly_and_tunes_on_more_of_them() {
        let work = |has_fast_gpu| {
            Work::new(&Layout::points(8), &Settings::default(), 1_000_000, has_fast_gpu)
        };
        assert_eq!(work(false).forced_budget, Some(FORCED_BUDGET));
        assert_eq!((work(true).forced_budget, work(true).notice()), (None, None));
        assert!(work(true).trial(Rung::Fine).0 > 5 * work(false).trial(Rung::Fine).0);
    }
}
