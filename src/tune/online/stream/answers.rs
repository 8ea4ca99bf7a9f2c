//! What a stream can be asked between its rows.

use super::{Stream, StreamRecord, metrics::AdaptiveInterval};
use crate::{
    Result,
    tune::{
        model::Regressor,
        report::{Forecasts, Interval},
        validate::check_level,
    },
};

impl Stream {
    /// Gives each answer from now on an interval that holds its target with this probability. The
    /// widths follow the recent errors, so that the coverage holds as the data change.
    pub fn set_interval(&mut self, level: f64) -> Result<()> {
        check_level(level)?;
        let earlier = self.regressor.as_ref().map(|it| &it.errors);
        let outputs = self.layout().targets();
        let StreamRecord { metrics, delay, .. } = &mut self.log;
        let interval = metrics.interval.take().filter(|interval| interval.level == level);
        metrics.interval = Some(
            interval.unwrap_or_else(|| AdaptiveInterval::new(level, earlier, outputs, *delay)),
        );
        Ok(())
    }

    /// What each of these rows would be answered with if it came next, by row, then target. The
    /// bounds are NaN unless it [gives intervals](Self::set_interval), and knows enough errors.
    pub fn answer(&self, inputs: &[f64]) -> Result<Vec<Interval>> {
        let rows = self.layout().count_inputs(inputs)?;
        let answers = match &self.regressor {
            Some(regressor) if regressor.spec.can_be_live() => regressor.predict(inputs)?,
            Some(regressor) => regressor.answer(inputs)?,
            None => self.first_guess(rows),
        };
        let interval = self.log.metrics.interval.as_ref();
        let outputs = self.layout().targets();
        let widths = interval.map(|interval| interval.half_widths(&answers, outputs));
        Ok(Interval::all(&answers, &widths.unwrap_or_default()))
    }

    /// The predictions of [`Stream::answer`], except that during the warm-up they come from a quick,
    /// untuned model of the rows so far. Asking never changes what the stream goes on to learn.
    pub fn predict(&self, inputs: &[f64]) -> Result<Vec<f64>> {
        match self.answer_provisionally(inputs)? {
            Some(answers) => Ok(answers),
            None => Ok(self.answer(inputs)?.iter().map(|answer| answer.prediction).collect()),
        }
    }

    /// Its model, if that is live and needs no [finishing](Self::finish).
    #[doc(hidden)]
    pub fn live_model(&self) -> Option<&Regressor> {
        self.regressor.as_ref().filter(|it| it.is_live() && self.waiting.is_none())
    }

    /// How well the rows after the warm-up were answered, if there are any.
    pub fn forecasts(&self) -> Option<Forecasts> {
        self.log.metrics.forecasts(self.layout().targets())
    }
}
