//! A table that was sorted by its target, and then piped.
//!
//! Its order is no drift, and a model that followed it would know only the last rows. So while a
//! target has only risen or only fallen, a stream keeps a reservoir, which it learns at its end.

use serde::{Deserialize, Serialize};

use super::{Phase, Stream};
use crate::{
    Notice, Result,
    hash::mix,
    schema::ColumnKind,
    tune::{
        model::Regressor,
        rows::{RowBuffer, Rows},
        stats::RandomUse,
        validate::PrequentialScorer,
    },
};

/// The most values in the reservoir.
const MAX_VALUES: usize = 1 << 22;
/// Fewer rows may be in order by chance.
const MIN_ROWS: u64 = 32;

#[derive(Clone)]
pub(crate) struct SortedRows {
    /// For each value of a row, and then each target.
    pub directions: Vec<Direction>,
    /// A uniform sample of the rows.
    pub reservoir: RowBuffer,
    /// The model that the stream continues, as it was.
    pub base: Option<Box<Regressor>>,
}

/// How a column has gone from row to row.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Direction {
    last: Option<f64>,
    has_risen: bool,
    has_fallen: bool,
    has_stayed: bool,
}

impl Direction {
    fn observe(&mut self, value: f64) {
        if !value.is_nan()
            && let Some(last) = self.last.replace(value)
        {
            self.has_risen |= value > last;
            self.has_fallen |= value < last;
            self.has_stayed |= value == last;
        }
    }

    fn is_monotone(&self) -> bool {
        self.has_risen != self.has_fallen
    }
}

impl SortedRows {
    /// Takes rows that follow this many, and tells whether a target may still be sorted.
    pub(super) fn observe(&mut self, rows: Rows<'_>, before: u64) -> bool {
        let RowBuffer { width, outputs, .. } = self.reservoir;
        for (row, seen) in (0..rows.len()).zip(before + 1..) {
            let values = rows.input(row).iter().chain(rows.target(row));
            self.directions.iter_mut().zip(values).for_each(|(it, &value)| it.observe(value));
            if self.directions[width..].iter().all(|it| it.has_risen && it.has_fallen) {
                return false;
            }
            let reservoir = &mut self.reservoir;
            let place = (mix(0, seen) >> 11) % seen;
            if reservoir.len() < MAX_VALUES / (width + outputs) {
                reservoir.extend(rows.slice(row..row + 1));
            } else if let Some(weight) = reservoir.weights.get_mut(place as usize) {
                *weight = rows.weight(row);
                reservoir.inputs[place as usize * width..][..width]
                    .copy_from_slice(rows.input(row));
                reservoir.targets[place as usize * outputs..][..outputs]
                    .copy_from_slice(rows.target(row));
            }
        }
        true
    }

    /// Whether a target is in order, and no input tells the time.
    fn is_sorted(&self, kinds: &[ColumnKind]) -> bool {
        let (inputs, targets) = self.directions.split_at(kinds.len());
        let is_time = |(direction, kind): (&Direction, &ColumnKind)| match kind {
            ColumnKind::Time => direction.is_monotone(),
            ColumnKind::Number => direction.is_monotone() && !direction.has_stayed,
            ColumnKind::Category => false,
        };
        targets.iter().any(Direction::is_monotone) && !inputs.iter().zip(kinds).any(is_time)
    }
}

impl Stream {
    /// Says, before the first row, that only the model matters, so that the rows may prove sorted.
    pub(crate) fn allow_sorted_rows(&mut self) {
        let base = self.regressor().cloned().map(Box::new);
        let settings = base.as_ref().map(|it| it.chosen()).or(self.log.settings.as_ref());
        // A stream records `shuffle=false` among its choices, so only a request counts.
        let keeps_order = self.log.settings.as_ref().is_some_and(|it| it.shuffle == Some(false));
        if self.samples() == 0 && !keeps_order && !settings.is_some_and(|it| it.raw) {
            let reservoir = RowBuffer::new(self.layout().width(), self.layout().targets());
            let directions = vec![Direction::default(); reservoir.width + reservoir.outputs];
            self.sorted = Some(SortedRows { directions, reservoir, base });
        }
    }

    /// Whether the rows so far look like those of a sorted table.
    pub(super) fn is_sorted(&self) -> bool {
        let kinds = || self.layout().kinds();
        self.samples() >= MIN_ROWS && self.sorted.as_ref().is_some_and(|it| it.is_sorted(&kinds()))
    }

    /// Replaces the model by one that has learned the reservoir in a random order.
    pub(super) fn learn_reservoir(&mut self) -> Result<()> {
        let Some(SortedRows { reservoir, base, .. }) = &self.sorted else { return Ok(()) };
        let rows = reservoir.rows();
        let regressor = match base {
            Some(base) => {
                let mut regressor = Regressor::clone(base);
                regressor.set_compute(self.compute.clone())?;
                let order = RandomUse::Block(0).permutation(regressor.chosen().seed, rows.len());
                let trace = regressor.partial_fit(rows.gather(&order).rows())?;
                self.log.scorer = PrequentialScorer::new(1, rows.outputs);
                self.log.scorer.record(&trace.targets, &trace.predictions);
                regressor
            }
            None => {
                let settings = self.log.settings.clone().unwrap_or_default();
                let regressor =
                    Regressor::fit(self.layout().clone(), rows, &settings, &self.compute)?;
                self.notices.extend_from_slice(regressor.notices());
                regressor
            }
        };
        self.notices.push(Notice::SortedTarget { rows: rows.len() as u64 });
        self.phase = Phase::Learning(regressor.into());
        self.log.metrics = Default::default();
        self.sorted = None;
        Ok(())
    }
}
