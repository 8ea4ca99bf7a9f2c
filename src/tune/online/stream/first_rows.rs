//! A stream's first rows, which it holds until it can make a model of them.

use super::{Phase, Stream};
use crate::{
    Result,
    tune::{report::Trace, rows::Rows},
};

impl Stream {
    /// Takes rows while it has no model, and makes one as soon as they are enough.
    pub(super) fn collect(&mut self, rows: Rows<'_>) -> Result<Trace> {
        let is_raw = self.is_raw();
        let Phase::Collecting(plan, held) = &mut self.phase else { return Ok(Trace::default()) };
        let missing = plan.first_rows().saturating_sub(held.len());
        if rows.len() >= missing {
            return self.make_first_model(rows.slice(0..missing), rows.slice(missing..rows.len()));
        }
        held.extend(rows);
        // A raw stream has no answer for them yet.
        let targets = if is_raw { &[] } else { rows.targets };
        let first = self.log.scorer.samples + 1;
        let means = self.log.scorer.record_means(targets);
        Ok(self.without_intervals(Trace::of(first, targets.to_vec(), means)))
    }

    /// Makes its choices on the held rows and the `last` that it needs, then learns those and the `rest`.
    pub(super) fn make_first_model(&mut self, last: Rows<'_>, rest: Rows<'_>) -> Result<Trace> {
        let Phase::Collecting(plan, held) = &self.phase else { return Ok(Trace::default()) };
        plan.require_memory()?;
        let mut rows = held.clone();
        rows.extend(last);
        let tuned = plan.first_model(rows.rows(), self.lateness(), &self.compute)?;
        let mut regressor = tuned.regressor;
        let mut scorer = self.log.scorer.clone();
        let first = scorer.samples + 1;
        let trace = if self.is_raw() {
            let answers = scorer.record(&rows.targets, &tuned.answers);
            Trace::of(first, rows.targets, answers)
        } else {
            let means = scorer.record_means(last.targets);
            regressor.history.scorer.answered_by(&scorer);
            regressor.history.tuned_at = regressor.samples();
            Trace::of(first, last.targets.to_vec(), means)
        };
        let mut trace = self.without_intervals(trace);
        if let Some(level) = self.log.level {
            regressor.errors.give_intervals(level, rest.outputs);
        }
        if rest.len() > 0 {
            trace.append(regressor.learn(rest, None)?);
        }
        // From here on the regressor scores its own answers.
        scorer.samples += rest.len() as u64;
        self.log.scorer = scorer;
        self.phase = Phase::Learning(regressor.into());
        Ok(trace)
    }

    fn without_intervals(&self, trace: Trace) -> Trace {
        let bounds = self.log.level.map_or(0, |_| trace.predictions.len());
        Trace { half_widths: vec![f64::NAN; bounds], ..trace }
    }
}
