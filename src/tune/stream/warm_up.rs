//! A stream's first rows, which it holds until it can be tuned on them.

use super::{Stream, Trace};
use crate::{
    Compute, Error, Result,
    tune::{
        Notice, Regressor,
        live::{Care, late_error},
        recipe::Recipe,
        rows::{Table, View},
    },
};

/// A sketch is made of this many rows, or of this times a power of it.
const SKETCH_ROWS: usize = 4;

impl Stream {
    /// The rows whose targets must be known before learning starts. Those that a delay holds back
    /// count towards the warm-up, for up to half of it.
    pub(in crate::tune) fn warm_up(&self) -> usize {
        let rows = self.plan.as_ref().map_or(0, |plan| plan.warm_up());
        rows - self.log.delay.min(rows / 2)
    }

    /// Keeps rows of the warm-up for later. A raw stream has no answer for them yet.
    pub(super) fn hold(&mut self, rows: View<'_>) -> Trace {
        self.first_rows.extend(rows);
        let (first, targets) =
            (self.log.tally.samples + 1, if self.is_raw() { &[] } else { rows.targets });
        Trace::of(first, targets.to_vec(), self.log.tally.record_means(targets))
    }

    /// What so many rows are answered with until there is a model.
    pub(super) fn first_guess(&self, rows: usize) -> Vec<f64> {
        self.log.tally.means().repeat(rows)
    }

    /// Tunes on the held rows and the `last` of the warm-up, then learns those and the `rest`.
    pub(super) fn end_warm_up(&mut self, last: View<'_>, rest: View<'_>) -> Result<Trace> {
        let (mut first_rows, mut tally) = (self.first_rows.clone(), self.log.tally.clone());
        first_rows.extend(last);
        let mut regressor =
            Regressor::fresh(self.choose(first_rows.view(), Care::Full)?, &self.compute)?;
        let constant = regressor.recipe.constant_inputs();
        let held =
            regressor.recipe.guard.clone().and_then(|mut guard| guard.hold(first_rows.view(), 0));
        let learned = regressor.rehearse(first_rows.view(), self.log.delay)?;
        regressor.begin_to_doubt(late_error(held.as_ref().unwrap_or(&first_rows).view(), &learned));
        let first = tally.samples + 1;
        let (mut targets, mut predictions) = if self.is_raw() {
            let predictions = tally.record(&first_rows.targets, &learned);
            (first_rows.targets, predictions)
        } else {
            let means = tally.record_means(last.targets);
            regressor.history.tally.answered_by(&tally);
            (last.targets.to_vec(), means)
        };
        targets.extend(rest.targets);
        predictions.extend(tally.record(rest.targets, &regressor.learn(rest)?));

        self.notices.extend((constant > 0).then_some(Notice::ConstantInputs { count: constant }));
        (self.first_rows, self.sketch) = (Table::new(rest.width, rest.outputs), None);
        (self.regressor, self.log.tally) = (Some(regressor), tally);
        Ok(Trace::of(first, targets, predictions))
    }

    /// A quick model of the rows so far, if there are enough. It depends on those rows alone.
    pub(super) fn sketch(&mut self) -> Result<Option<&Regressor>> {
        let (rows, sketch) = (self.first_rows.view(), self.sketch.take());
        let tuned = rows.len().checked_ilog(SKETCH_ROWS).map_or(0, |power| SKETCH_ROWS.pow(power));
        if tuned < SKETCH_ROWS || (0..tuned).all(|row| rows.weight(row) == 0.0) {
            return Ok(None);
        }
        let mut sketch = match sketch.filter(|sketch| sketch.samples() >= tuned as u64) {
            Some(sketch) => sketch,
            None => {
                Regressor::fresh(self.choose(rows.slice(0..tuned), Care::Sketch)?, &Compute::cpu())?
                    .into()
            }
        };
        sketch.learn(rows.slice(sketch.samples() as usize..rows.len()))?;
        Ok(Some(self.sketch.insert(sketch)))
    }

    fn choose(&self, rows: View<'_>, care: Care) -> Result<Recipe> {
        let plan =
            self.plan.as_ref().ok_or_else(|| Error::ModelFile("it holds no learner".into()))?;
        plan.require_memory()?;
        // A reader may have refined the schema since the plan was made.
        Ok(Recipe { layout: self.layout().clone(), ..plan.choose(rows, self.log.delay, care)? })
    }

    fn is_raw(&self) -> bool {
        self.log.settings.as_ref().is_some_and(|settings| settings.raw)
    }
}
