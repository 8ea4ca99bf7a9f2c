//! When a model of a stream is tuned again.
//!
//! It keeps the rows since it began, or since a change may have, and is tuned again whenever those
//! have doubled, up to a limit. In the warm-up the new model always takes over. Later it must do
//! clearly better, and only a live model tries: when two CUSUM tests show drift, or when an input
//! that had never varied does.

use serde::{Deserialize, Serialize};

use super::spec::ModelSpec;
use crate::{
    schema::ColumnKind,
    tune::{
        rows::{RowBuffer, Rows},
        settings::Settings,
        stats::Scaler,
        validate::ValueRange,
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
/// The rows of the first attempt after a change, and of the last.
const FIRST_ROWS: usize = 256;
const MOST_ROWS: usize = 4096;
/// A new model must save this share of the squared error, over the root of its rows.
const MARGIN: f64 = 4.0;
/// Tuning is paid for in rows. Each row that is learned earns this much, up to a most, and an
/// attempt that succeeds pays only this part of its rows.
const EARNING: f64 = 1.0 / 16.0;
const MOST_CREDIT: f64 = 3.0 * MOST_ROWS as f64;
const PRICE_OF_SUCCESS: f64 = 0.25;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Retuning {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warm_up: Option<WarmUp>,
    /// The mean squared error of late, and the least that it has been.
    recent: f64,
    usual: f64,
    /// For each value of a row that is a number and not the time: its range when it was last tuned.
    ranges: Vec<Option<ValueRange>>,
    /// The columns that had never varied by then, each with its first value since.
    #[serde(default)]
    dormant: Vec<(usize, Option<f64>)>,
    sums: [f64; 2],
    /// The rows that are kept, each followed by its targets, weight and squared error. They are
    /// saved apart, as an array.
    #[serde(skip)]
    pub rows: Vec<f64>,
    /// How many of them came before the sums were last 0.
    calm: usize,
    /// The rows that the next attempt waits for, and whether it needs no alarm.
    wanted: usize,
    refines: bool,
    credit: f64,
}

/// What the tunings of a stream's first rows start from, and the rows of the last.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WarmUp {
    pub request: Settings,
    pub horizon: Option<u64>,
    pub rows: usize,
}

impl Retuning {
    /// For a live model, whose squared errors have been about `usual`.
    pub fn watching(spec: &ModelSpec, usual: f64) -> Self {
        Self {
            warm_up: None,
            recent: usual,
            usual,
            ranges: watched_ranges(spec),
            dormant: dormant_columns(spec),
            sums: [0.0; 2],
            rows: Vec::new(),
            calm: 0,
            wanted: FIRST_ROWS,
            refines: false,
            credit: MOST_CREDIT,
        }
    }

    /// For a model that has just been tuned on all rows so far; `None` if it never will be again.
    pub fn after_warm_up_tuning(
        spec: &ModelSpec,
        warm_up: WarmUp,
        rows: Rows<'_>,
        errors: &[f64],
    ) -> Option<Self> {
        let mut this = Self::watching(spec, late_mean(errors));
        let len = rows.len();
        if len < warm_up.rows {
            this.wanted = warm_up.rows.min(2 * len);
            this.warm_up = Some(warm_up);
        } else if is_last(len) {
            return spec.is_live().then_some(this);
        } else if spec.is_live() {
            this.wanted = FIRST_ROWS.max(2 * len);
            this.refines = true;
            this.calm = len;
        } else {
            // With no errors to judge a challenger by, its warm-up goes on.
            this.wanted = 2 * len;
            this.warm_up = Some(warm_up);
        }
        (0..len).for_each(|row| this.keep(rows.slice(row..row + 1), errors[row]));
        Some(this)
    }

    /// The rows until a tuning that is certain to replace the model.
    pub fn rows_until_due(&self, spec: &ModelSpec) -> Option<usize> {
        self.warm_up
            .as_ref()
            .map(|_| self.wanted.saturating_sub(self.rows.len() / stride(spec)).max(1))
    }

    /// Takes a row and its squared error, or NaN if that tells nothing, and says whether it is time
    /// to tune again.
    #[inline]
    pub fn observe(&mut self, row: Rows<'_>, error: f64) -> bool {
        let stride = row.width + row.outputs + 2;
        if self.warm_up.is_some() {
            self.keep(row, error);
            if self.wakes(row.inputs) {
                self.wanted = self.wanted.min(self.rows.len() / stride + FIRST_ROWS);
            }
            return self.rows.len() >= self.wanted * stride;
        } else if !error.is_nan() {
            self.test(row.inputs, error);
        }
        let is_calm = self.sums == [0.0; 2];
        if is_calm && !self.refines {
            self.start_afresh();
            return false;
        }
        self.keep(row, error);
        let is_alarmed = self.sums.iter().any(|&sum| sum >= ALARM);
        if is_calm {
            self.calm = self.rows.len() / stride;
        } else if is_alarmed && self.refines {
            self.forget(self.calm, stride);
            self.wanted = FIRST_ROWS;
            self.refines = false;
        }
        if self.rows.len() > MOST_ROWS * stride {
            self.forget(MOST_ROWS / 2, stride);
        }
        (is_alarmed || self.refines) && self.rows.len() >= self.wanted * stride && self.credit > 0.0
    }

    /// The rows to tune again on.
    pub fn kept_rows(&self, spec: &ModelSpec) -> RowBuffer {
        let mut table = RowBuffer::new(spec.layout.width(), spec.targets.len());
        for row in self.rows.chunks_exact(stride(spec)) {
            let (inputs, rest) = row.split_at(table.width);
            table.inputs.extend(inputs);
            table.targets.extend(&rest[..table.outputs]);
            table.weights.push(rest[table.outputs]);
        }
        table
    }

    /// Ends an attempt to tune on those `rows`. It accepts the challenger, which comes with its
    /// squared error on each, if on the later half that is clearly below the present model's.
    pub fn accepts(
        &mut self,
        spec: &ModelSpec,
        rows: Rows<'_>,
        challenger: Option<(&ModelSpec, &[f64])>,
    ) -> bool {
        let stride = stride(spec);
        let errors: Vec<f64> = self.rows.chunks_exact(stride).map(|row| row[stride - 1]).collect();
        let len = errors.len();
        let error = late_mean(&errors);
        // The new one has seen these rows in its tuning, which flatters it the more the fewer they are.
        let margin = if self.refines { MARGIN / 2.0 } else { MARGIN } / (len as f64).sqrt();
        let challenger = challenger.map(|(spec, errors)| (spec, late_mean(errors)));
        let challenger = challenger.filter(|challenger| challenger.1 < (1.0 - margin) * error);

        self.credit -= len as f64 * if challenger.is_some() { PRICE_OF_SUCCESS } else { 1.0 };
        self.wanted = (2 * len).clamp(FIRST_ROWS, MOST_ROWS);
        if challenger.is_some() || is_last(len) {
            let (spec, usual) = challenger.unwrap_or((spec, error));
            self.recent = usual;
            self.usual = usual;
            self.sums = [0.0; 2];
            self.calm = len;
            self.refines = true;
            if challenger.is_some() {
                self.ranges = watched_ranges(spec);
                self.dormant = dormant_columns(spec);
            } else {
                self.excuse_strays(rows);
            }
        }
        if is_last(len) {
            self.start_afresh();
        }
        challenger.is_some()
    }

    /// Gives up a tuning of the warm-up that has failed, and all later ones.
    pub fn end_warm_up(&mut self) {
        self.warm_up = None;
        self.start_afresh();
    }

    /// Whether a deserialised one can go on.
    pub fn fits(&self, spec: &ModelSpec) -> bool {
        self.rows.len().is_multiple_of(stride(spec))
            && self.ranges.len() <= spec.layout.width()
            && self.dormant.iter().all(|it| it.0 < spec.layout.width())
            && (1..1 << 40).contains(&self.wanted)
    }

    #[inline]
    fn test(&mut self, inputs: &[f64], error: f64) {
        let is_stray = |(range, &value): (&Option<ValueRange>, _)| {
            range.is_some_and(|it| it.excludes(value, STRAY))
        };
        let strays = f64::from(self.ranges.iter().zip(inputs).any(is_stray)) - STRAY_ALLOWANCE;
        let excess = (error / self.usual.max(f64::MIN_POSITIVE)).min(LIMIT) - ALLOWANCE;
        self.sums =
            [self.sums[0] + excess, self.sums[1] + strays].map(|it| it.clamp(0.0, 2.0 * ALARM));
        self.recent += (error - self.recent) / USUAL_ROWS;
        self.usual = self.recent.min(self.usual * (1.0 + 1.0 / RISE_ROWS));
        self.credit = MOST_CREDIT.min(self.credit + EARNING);
        self.refines |= self.wakes(inputs);
    }

    /// Whether a column that had never varied now has.
    #[inline]
    fn wakes(&mut self, inputs: &[f64]) -> bool {
        let dormant = self.dormant.len();
        self.dormant.retain_mut(|(column, first)| {
            inputs[*column].is_nan() || *first.get_or_insert(inputs[*column]) == inputs[*column]
        });
        self.dormant.len() < dormant
    }

    /// Inputs that have strayed to no harm are watched no more, since they may go on doing so.
    fn excuse_strays(&mut self, rows: Rows<'_>) {
        for (column, range) in self.ranges.iter_mut().enumerate() {
            range.take_if(|it| {
                (0..rows.len()).any(|row| it.excludes(rows.input(row)[column], STRAY))
            });
        }
    }

    fn keep(&mut self, row: Rows<'_>, error: f64) {
        for values in [row.inputs, row.targets, &[row.weight(0), error]] {
            self.rows.extend_from_slice(values);
        }
    }

    fn start_afresh(&mut self) {
        self.rows.clear();
        self.calm = 0;
        self.wanted = FIRST_ROWS;
        self.refines = false;
    }

    fn forget(&mut self, rows: usize, stride: usize) {
        self.rows.drain(..rows.saturating_mul(stride).min(self.rows.len()));
        self.calm = self.calm.saturating_sub(rows);
    }
}

/// The values that are kept of a row.
fn stride(spec: &ModelSpec) -> usize {
    spec.layout.width() + spec.targets.len() + 2
}

/// Whether twice as many rows would be too many.
fn is_last(rows: usize) -> bool {
    2 * rows > MOST_ROWS
}

/// The mean of the later half, without those that are NaN.
pub(crate) fn late_mean(errors: &[f64]) -> f64 {
    Scaler::of(errors[errors.len() / 2..].iter().copied()).mean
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

fn dormant_columns(spec: &ModelSpec) -> Vec<(usize, Option<f64>)> {
    let is_dormant = |&column: &usize| {
        let input = spec.first_input(column);
        // The time is ignored as well, but has a range.
        let range = spec.guard.as_ref().and_then(|guard| guard.ranges[column]);
        input < spec.first_input(column + 1)
            && spec.transform.ignores(input)
            && range.is_none_or(ValueRange::is_point)
    };
    (0..spec.layout.width()).filter(is_dormant).map(|column| (column, None)).collect()
}
