//! Second thoughts: notices that the tuning no longer fits, and tries another on the rows since.

use serde::{Deserialize, Serialize};

use super::TuningEffort;
use crate::{
    Compute, Result,
    schema::ColumnKind,
    tune::{
        Regressor, Settings,
        guard::ValueRange,
        plan::{FitPlan, RowAccess},
        rows::{RowBuffer, View},
        spec::ModelSpec,
    },
};

/// Two of Page's cumulative sums raise the alarm when they reach this, and stop at twice as much.
const ALARM: f64 = 100.0;
/// The first adds each squared error, as a multiple of the usual one up to a limit, less an allowance.
const LIMIT: f64 = 8.0;
const ALLOWANCE: f64 = 1.6;
/// The second counts the rows with an input this many widths outside its range, less an allowance.
const STRAY: f64 = 0.25;
const STRAY_ALLOWANCE: f64 = 0.1;
/// The rows that the usual error is taken over, and those that it takes to rise by a factor of e.
const USUAL_ROWS: f64 = 1024.0;
const RISE_ROWS: f64 = 10_000.0;
/// The rows of the first attempt. Each further one has this many times as many, up to the most.
const FIRST_ROWS: usize = 256;
const GROWTH: usize = 4;
const MOST_ROWS: usize = 4096;
/// A new model must save this share of the squared error, over the root of its rows.
const MARGIN: f64 = 4.0;
/// Tuning is paid for in rows. Each row that is learned earns this much, up to a most, and an
/// attempt that succeeds pays only this part of its rows.
const EARNING: f64 = 1.0 / 16.0;
const MOST_CREDIT: f64 = 3.0 * MOST_ROWS as f64;
const PRICE_OF_SUCCESS: f64 = 0.25;

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::tune) struct DriftDetector {
    /// The mean squared error of late, and the least that it has been.
    recent: f64,
    usual: f64,
    /// For each value of a row that is a number and not the time: its range when it was last tuned.
    ranges: Vec<Option<ValueRange>>,
    sums: [f64; 2],
    /// The rows since a change may have begun, each followed by its targets, weight and squared
    /// error. They are saved apart, as an array.
    #[serde(skip)]
    pub rows: Vec<f64>,
    /// How many of them came before the sums were last 0.
    calm: usize,
    /// The rows that the next attempt waits for, and whether it is to improve on one that succeeded.
    wanted: usize,
    refines: bool,
    credit: f64,
}

impl DriftDetector {
    pub(super) fn new(spec: &ModelSpec, usual: f64) -> Self {
        Self {
            recent: usual,
            usual,
            ranges: watched_ranges(spec),
            sums: [0.0; 2],
            rows: Vec::new(),
            calm: 0,
            wanted: FIRST_ROWS,
            refines: false,
            credit: MOST_CREDIT,
        }
    }

    /// Takes a row and its squared error, and says whether it is time to [reconsider](Self::retune).
    #[inline]
    pub(super) fn observe(&mut self, row: View<'_>, error: f64) -> bool {
        let is_stray = |(range, &value): (&Option<ValueRange>, _)| {
            range.is_some_and(|it| it.excludes(value, STRAY))
        };
        let strays = f64::from(self.ranges.iter().zip(row.inputs).any(is_stray)) - STRAY_ALLOWANCE;
        let excess = (error / self.usual.max(f64::MIN_POSITIVE)).min(LIMIT) - ALLOWANCE;
        self.sums =
            [self.sums[0] + excess, self.sums[1] + strays].map(|it| it.clamp(0.0, 2.0 * ALARM));
        self.recent += (error - self.recent) / USUAL_ROWS;
        self.usual = self.recent.min(self.usual * (1.0 + 1.0 / RISE_ROWS));
        self.credit = MOST_CREDIT.min(self.credit + EARNING);

        let (stride, is_calm) = (row.width + row.outputs + 2, self.sums == [0.0; 2]);
        if is_calm && !self.refines {
            self.start_afresh();
            return false;
        }
        [row.inputs, row.targets, &[row.weight(0), error]]
            .iter()
            .for_each(|it| self.rows.extend_from_slice(it));
        let is_alarmed = self.sums.iter().any(|&sum| sum >= ALARM);
        if is_calm {
            self.calm = self.rows.len() / stride;
        } else if is_alarmed && self.refines {
            self.forget(self.calm, stride);
            (self.wanted, self.refines) = (FIRST_ROWS, false);
        }
        if self.rows.len() > MOST_ROWS * stride {
            self.forget(MOST_ROWS / 2, stride);
        }
        (is_alarmed || self.refines) && self.rows.len() >= self.wanted * stride && self.credit > 0.0
    }

    /// Tunes on its rows, and returns the new model if that would have done clearly better on the
    /// later half of them. Rows that cannot be tuned on only leave things as they are.
    pub(super) fn retune(&mut self, spec: &ModelSpec, delay: usize) -> Option<Regressor> {
        let (mut table, mut errors) =
            (RowBuffer::new(spec.layout.width(), spec.targets.len()), Vec::new());
        for row in self.rows.chunks_exact(table.width + table.outputs + 2) {
            let (inputs, rest) = row.split_at(table.width);
            table.inputs.extend(inputs);
            table.targets.extend(&rest[..table.outputs]);
            table.weights.push(rest[table.outputs]);
            errors.push(rest[table.outputs + 1]);
        }
        let (len, later) = (errors.len(), &errors[errors.len() / 2..]);
        let error = later.iter().sum::<f64>() / later.len() as f64;
        // The new one has seen these rows in its tuning, which flatters it the more the fewer they are.
        let margin = if self.refines { MARGIN / 2.0 } else { MARGIN } / (len as f64).sqrt();
        let challenger = challenger(spec, table.view(), delay).ok().flatten();
        let challenger = challenger.filter(|challenger| challenger.1 < (1.0 - margin) * error);

        self.credit -= len as f64 * if challenger.is_some() { PRICE_OF_SUCCESS } else { 1.0 };
        self.wanted = (GROWTH * len).min(MOST_ROWS);
        let is_last = 2 * len > MOST_ROWS;
        if challenger.is_some() || is_last {
            let (spec, usual) = challenger.as_ref().map_or((spec, error), |it| (&it.0.spec, it.1));
            let ranges = watched_ranges(spec);
            (self.recent, self.usual, self.sums, self.calm, self.refines) =
                (usual, usual, [0.0; 2], len, true);
            // Inputs that have strayed to no harm are watched no more, since they may go on doing so.
            for (column, (range, new)) in self.ranges.iter_mut().zip(ranges).enumerate() {
                let has_strayed = |it: &ValueRange| {
                    (0..len).any(|row| it.excludes(table.view().input(row)[column], STRAY))
                };
                *range = new
                    .filter(|_| challenger.is_some() || range.is_some_and(|it| !has_strayed(&it)));
            }
        }
        if is_last {
            self.start_afresh();
        }
        let mut successor = challenger?.0;
        successor.live.as_mut()?.drift = Some(self.clone());
        Some(successor)
    }

    fn start_afresh(&mut self) {
        self.rows.clear();
        (self.calm, self.wanted, self.refines) = (0, FIRST_ROWS, false);
    }

    fn forget(&mut self, rows: usize, stride: usize) {
        self.rows.drain(..rows.saturating_mul(stride).min(self.rows.len()));
        self.calm = self.calm.saturating_sub(rows);
    }

    /// Whether a deserialised one can go on.
    #[cfg(feature = "model-file")]
    pub fn fits(&self, spec: &ModelSpec) -> bool {
        self.rows.len().is_multiple_of(spec.layout.width() + spec.targets.len() + 2)
            && self.ranges.len() <= spec.layout.width()
            && (FIRST_ROWS..=MOST_ROWS).contains(&self.wanted)
    }
}

/// A live model that is tuned on these rows and has learned them, with its late squared error.
/// It runs on the CPU, so that the verdict owes as little as it can to the engine.
fn challenger(spec: &ModelSpec, rows: View<'_>, delay: usize) -> Result<Option<(Regressor, f64)>> {
    let Some(adaptation) = &spec.adaptation else { return Ok(None) };
    let request = Settings { budget: spec.chosen.budget, ..adaptation.request.clone() };
    let plan = FitPlan::resolve(spec.layout.clone(), &request, RowAccess::Streamed(None))?;
    let mut tuned = plan.choose(rows, delay, TuningEffort::Full)?;
    tuned.adaptation.iter_mut().for_each(|it| it.request = adaptation.request.clone());
    let mut challenger = Regressor::fresh(tuned, &Compute::cpu())?;
    let answers = challenger.replay(rows, delay)?;
    Ok(challenger.live.is_some().then(|| (challenger, super::late_error(rows, &answers))))
}

fn watched_ranges(spec: &ModelSpec) -> Vec<Option<ValueRange>> {
    let ranges = spec.guard.iter().flat_map(|guard| &guard.ranges).zip(spec.layout.kinds());
    let clock = spec.adaptation.as_ref().and_then(|it| it.clock);
    let is_watched =
        |column, kind| kind != ColumnKind::Time && Some(spec.first_input(column)) != clock;
    ranges
        .enumerate()
        .map(|(column, (range, kind))| range.filter(|_| is_watched(column, kind)))
        .collect()
}
