//! Tunes on a stream's rows, for rows that come after them.
//!
//! Folds would reward a time column for letting a row be read off its neighbours, which no forecast
//! can do. So the usual tuning never sees the time, and [trials in order](super::forward_search)
//! add it.

use super::forward_search::refine_in_order;
use crate::{
    Result,
    schema::ColumnKind,
    tune::{
        model::{ModelSpec, Retention},
        plan::FitPlan,
        rows::Rows,
        search::{Tuner, TuningData},
        stats::quantile,
    },
};

/// A column tells the time if, of so many runs of rows, this share lie between the medians of the
/// runs on either side of their own, and those medians rise so many times.
const RUNS: usize = 16;
const ORDERLY: f64 = 0.9;
const RISES: usize = 3;

impl FitPlan {
    /// Makes every choice that is open, on the first rows of a stream. It has learned none of them.
    pub(crate) fn choose(&self, rows: Rows<'_>, delay: usize) -> Result<ModelSpec> {
        let mut tuning_data = TuningData::new(self, rows, None)?;
        let clocks =
            if self.is_adaptable() { clocks(&self.layout().kinds(), rows) } else { Vec::new() };
        tuning_data.clock = clocks.first().map(|&column| tuning_data.first_input(column));
        let is_free = self.request().input_scales.is_none();
        clocks.iter().filter(|_| is_free).for_each(|&column| tuning_data.withhold(column));

        let tuned = self.for_stream(self.choose_on(&tuning_data)?);
        match clocks.first().filter(|_| is_free && tuned.can_be_live()) {
            Some(&column) => {
                let plain = Tuner::new(self, &tuning_data)?.untuned(&tuning_data)?;
                refine_in_order(tuned, self.for_stream(plain), rows, column, delay)
            }
            None => Ok(tuned),
        }
    }

    /// The spec as a stream starts out with it.
    fn for_stream(&self, mut spec: ModelSpec) -> ModelSpec {
        spec.unlearn();
        if spec.can_be_live() {
            spec.keep_schedule(0);
            spec.memory = Retention::Weighed { age: 0 };
        } else {
            let follows =
                self.may_adapt && !self.settings().raw && self.settings().landmarks.is_none();
            spec.memory = if follows { Retention::Following } else { Retention::Fixed };
            spec.adaptation = None;
        }
        spec
    }
}

/// The columns that rise with the rows, dates first.
fn clocks(kinds: &[ColumnKind], rows: Rows<'_>) -> Vec<usize> {
    let rises = |&column: &usize| {
        let values: Vec<f64> = rows.values(column).collect();
        let runs: Vec<&[f64]> = values.chunks(values.len().div_ceil(RUNS).max(1)).collect();
        let medians = runs.iter().map(|run| quantile(run.iter().copied(), 0.5));
        let bounds: Vec<f64> = [f64::MIN].into_iter().chain(medians).chain([f64::MAX]).collect();
        let between = |(run, bounds): (&&[f64], &[f64])| {
            run.iter().filter(|it| (bounds[0]..=bounds[2]).contains(it)).count()
        };
        runs.len() > RUNS / 2
            && bounds.is_sorted()
            && bounds.windows(2).filter(|pair| pair[0] < pair[1]).count() >= RISES + 2
            && runs.iter().zip(bounds.windows(3)).map(between).sum::<usize>() as f64
                >= ORDERLY * values.len() as f64
    };
    let mut clocks: Vec<usize> =
        (0..kinds.len()).filter(|&it| kinds[it] != ColumnKind::Category).filter(rises).collect();
    clocks.sort_by_key(|&column| kinds[column] != ColumnKind::Time);
    clocks
}
