//! What a stream can be asked between its rows.

use super::{Phase, Stream};
use crate::{
    Result,
    tune::{
        model::Regressor,
        online::answers::EarlierAnswer,
        report::{Forecasts, Interval, Score},
        validate::{Answer, check_level},
    },
};

impl Stream {
    /// Gives each answer from now on an interval that holds its target with this probability. The
    /// widths follow the recent errors, so that the coverage holds as the data change.
    pub fn set_interval(&mut self, level: f64) -> Result<()> {
        check_level(level)?;
        self.log.level = Some(level);
        if let Phase::Learning(regressor) = &mut self.phase {
            regressor.errors.give_intervals(level, self.log.layout.targets());
        }
        Ok(())
    }

    /// What each of these rows would be answered with if it came next, by row, then target. The
    /// bounds are NaN unless it [gives intervals](Self::set_interval), and knows enough errors.
    pub fn answer(&self, inputs: &[f64]) -> Result<Vec<Interval>> {
        self.layout().count_inputs(inputs)?;
        Ok(self.answer_rows(inputs)?.iter().flat_map(|it| &it.answers).map(Interval::of).collect())
    }

    /// The predictions of [`Stream::answer`].
    pub fn predict(&self, inputs: &[f64]) -> Result<Vec<f64>> {
        Ok(self.answer(inputs)?.iter().map(|answer| answer.prediction).collect())
    }

    /// Its model, if that is live and needs no [finishing](Self::finish).
    #[doc(hidden)]
    pub fn live_model(&self) -> Option<&Regressor> {
        self.regressor().filter(|it| it.is_live() && self.log.delay == 0)
    }

    /// The score of its model, which may have begun before it, with all rows that it has taken in.
    #[doc(hidden)]
    pub fn whole_score(&self) -> Score {
        let mut score = self.regressor().map_or_else(|| self.score(), Regressor::score);
        score.samples += self.samples() - self.log.scorer.samples;
        score
    }

    /// The rows by which its learning [lags](Self::set_delay).
    pub fn delay(&self) -> usize {
        self.log.delay
    }

    /// How well the rows after the warm-up were answered, if there are any.
    pub fn forecasts(&self) -> Option<Forecasts> {
        self.log.metrics.forecasts(self.layout().targets())
    }

    /// Until there is a model, the running mean answers.
    pub(super) fn answer_rows(&self, inputs: &[f64]) -> Result<Vec<EarlierAnswer>> {
        if let Some(regressor) = self.regressor() {
            return regressor.answer(inputs);
        }
        let answers = self.log.scorer.means().iter().copied().map(Answer::bare).collect();
        let mean = EarlierAnswer { samples: 0, answers, forecasts: Vec::new() };
        Ok(vec![mean; inputs.len() / self.layout().width()])
    }
}
