//! A table that was sorted, and then piped.
//!
//! Its order is no drift, and a model that followed it would know only the last rows. So while a
//! column other than the time may be sorted, a stream keeps a reservoir, which it learns anew at its
//! end. So it does a dated series that ends within the warm-up, whose trend only a file's fit finds.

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
/// A column is sorted if it takes this many steps one way for each that it takes back, as when two
/// sorted files were joined. It is watched until it has taken a few more back than that.
const STEPS_PER_RETURN: u64 = 20;
const SPARE_RETURNS: u64 = 8;
/// An input that stays the same for this many rows is watched no longer.
const LONGEST_RUN: u64 = 1 << 16;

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
    /// Its first value and its last.
    ends: Option<[f64; 2]>,
    rises: u64,
    falls: u64,
    ties: u64,
    has_fractions: bool,
    has_returned_to_its_first: bool,
}

/// What a column's order may mean. That of the rows is the last of these that any column has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Order {
    None,
    /// Its rows so far are too few, or too much alike, to tell.
    Open,
    Sorted,
    Time,
}

impl Direction {
    fn observe(&mut self, value: f64) {
        if value.is_nan() {
            return;
        }
        self.has_fractions |= value.fract() != 0.0;
        let Some([first, last]) = &mut self.ends else { return self.ends = Some([value; 2]) };
        self.rises += u64::from(value > *last);
        self.falls += u64::from(value < *last);
        self.ties += u64::from(value == *last);
        self.has_returned_to_its_first |= value == *first && value != *last;
        *last = value;
    }

    /// A target has no `kind`.
    fn order(&self, kind: Option<ColumnKind>, rows: u64) -> Order {
        let steps = self.rises.max(self.falls);
        let returns = self.rises.min(self.falls);
        let only_rises = self.falls * STEPS_PER_RETURN < self.rises;
        // Whole numbers that rise may be days or seconds, even with ties.
        let may_count_time = self.ties == 0 || !self.has_fractions;
        match kind {
            Some(_) if steps == 0 && rows > LONGEST_RUN => Order::None,
            _ if steps == 0 => Order::Open,
            Some(ColumnKind::Category) if self.has_returned_to_its_first => Order::None,
            Some(ColumnKind::Category) if self.ties >= STEPS_PER_RETURN * (steps + returns) => {
                Order::Sorted
            }
            Some(ColumnKind::Category) if steps > SPARE_RETURNS => Order::None,
            Some(ColumnKind::Category) => Order::Open,
            Some(ColumnKind::Time) if only_rises => Order::Time,
            Some(ColumnKind::Number) if only_rises && may_count_time => Order::Time,
            _ if returns * STEPS_PER_RETURN < steps => Order::Sorted,
            _ if returns <= SPARE_RETURNS + steps / STEPS_PER_RETURN => Order::Open,
            _ => Order::None,
        }
    }
}

impl SortedRows {
    /// Takes rows that follow this many, and tells whether they may still be learned anew.
    pub(super) fn observe(
        &mut self,
        rows: Rows<'_>,
        before: u64,
        kinds: &[ColumnKind],
        warm_up: u64,
    ) -> bool {
        let RowBuffer { width, outputs, .. } = self.reservoir;
        for (row, seen) in (0..rows.len()).zip(before + 1..) {
            let values = rows.input(row).iter().chain(rows.target(row));
            self.directions.iter_mut().zip(values).for_each(|(it, &value)| it.observe(value));
            let is_settled = match self.orders(kinds, seen).max() {
                Some(Order::Time) => seen > warm_up.max(MIN_ROWS),
                Some(Order::Sorted | Order::Open) => false,
                Some(Order::None) | None => true,
            };
            if is_settled {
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

    fn orders(&self, kinds: &[ColumnKind], rows: u64) -> impl Iterator<Item = Order> {
        let order =
            move |(column, it): (usize, &Direction)| it.order(kinds.get(column).copied(), rows);
        self.directions.iter().enumerate().map(order)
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

    /// Whether the rows so far look like those of a sorted table, and no input tells the time.
    pub(super) fn is_sorted(&self) -> bool {
        self.orders().into_iter().max() == Some(Order::Sorted)
    }

    /// Whether it is fresh, has dates, and is still in its warm-up.
    pub(super) fn is_a_short_series(&self) -> bool {
        let orders = self.orders();
        let is_in_order = |&column: &usize| orders.get(column) == Some(&Order::Time);
        self.log.settings.is_some() && self.layout().dates().iter().any(is_in_order)
    }

    fn orders(&self) -> Vec<Order> {
        let sorted = self.sorted.as_ref().filter(|_| self.samples() >= MIN_ROWS);
        sorted.map_or(Vec::new(), |it| it.orders(&self.layout().kinds(), self.samples()).collect())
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
        self.notices.push(Notice::LearnedAnew { rows: rows.len() as u64 });
        self.phase = Phase::Learning(regressor.into());
        self.log.metrics = Default::default();
        self.sorted = None;
        Ok(())
    }
}
