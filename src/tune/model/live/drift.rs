//! Notices that the tuning no longer fits, by two CUSUM tests, and judges the model that is to
//! replace it.

use serde::{Deserialize, Serialize};

use crate::{
    schema::ColumnKind,
    tune::{
        model::spec::ModelSpec,
        rows::{RowBuffer, Rows},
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
pub(crate) struct DriftDetector {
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
    pub(crate) fn new(spec: &ModelSpec, usual: f64) -> Self {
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

    /// Takes a row and its squared error, and says whether it is time to tune again.
    #[inline]
    pub(crate) fn observe(&mut self, row: Rows<'_>, error: f64) -> bool {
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

        let stride = row.width + row.outputs + 2;
        let is_calm = self.sums == [0.0; 2];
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
            self.wanted = FIRST_ROWS;
            self.refines = false;
        }
        if self.rows.len() > MOST_ROWS * stride {
            self.forget(MOST_ROWS / 2, stride);
        }
        (is_alarmed || self.refines) && self.rows.len() >= self.wanted * stride && self.credit > 0.0
    }

    /// The rows since a change may have begun, to tune again on.
    pub fn recent_rows(&self, spec: &ModelSpec) -> RowBuffer {
        let mut table = RowBuffer::new(spec.layout.width(), spec.targets.len());
        for row in self.rows.chunks_exact(table.width + table.outputs + 2) {
            let (inputs, rest) = row.split_at(table.width);
            table.inputs.extend(inputs);
            table.targets.extend(&rest[..table.outputs]);
            table.weights.push(rest[table.outputs]);
        }
        table
    }

    /// Ends an attempt to tune on those `rows`. It accepts the challenger, which comes with its
    /// mean squared error on the later half of them, if that is clearly below the present model's.
    pub fn accepts(
        &mut self,
        spec: &ModelSpec,
        rows: Rows<'_>,
        challenger: Option<(&ModelSpec, f64)>,
    ) -> bool {
        let stride = rows.width + rows.outputs + 2;
        let errors: Vec<f64> = self.rows.chunks_exact(stride).map(|row| row[stride - 1]).collect();
        let len = errors.len();
        let later = &errors[errors.len() / 2..];
        let error = later.iter().sum::<f64>() / later.len() as f64;
        // The new one has seen these rows in its tuning, which flatters it the more the fewer they are.
        let margin = if self.refines { MARGIN / 2.0 } else { MARGIN } / (len as f64).sqrt();

        let challenger = challenger.filter(|challenger| challenger.1 < (1.0 - margin) * error);

        self.credit -= len as f64 * if challenger.is_some() { PRICE_OF_SUCCESS } else { 1.0 };
        self.wanted = (GROWTH * len).min(MOST_ROWS);
        let is_last = 2 * len > MOST_ROWS;
        if challenger.is_some() || is_last {
            let (spec, usual) = challenger.unwrap_or((spec, error));
            let ranges = watched_ranges(spec);
            self.recent = usual;
            self.usual = usual;
            self.sums = [0.0; 2];
            self.calm = len;
            self.refines = true;
            // Inputs that have strayed to no harm are watched no more, since they may go on doing so.
            for (column, (range, new)) in self.ranges.iter_mut().zip(ranges).enumerate() {
                let has_strayed = |it: &ValueRange| {
                    (0..len).any(|row| it.excludes(rows.input(row)[column], STRAY))
                };
                *range = new
                    .filter(|_| challenger.is_some() || range.is_some_and(|it| !has_strayed(&it)));
            }
        }
        if is_last {
            self.start_afresh();
        }
        challenger.is_some()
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

    /// Whether a deserialised one can go on.
    pub fn fits(&self, spec: &ModelSpec) -> bool {
        self.rows.len().is_multiple_of(spec.layout.width() + spec.targets.len() + 2)
            && self.ranges.len() <= spec.layout.width()
            && (FIRST_ROWS..=MOST_ROWS).contains(&self.wanted)
    }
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
