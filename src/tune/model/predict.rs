//! A model's predictions and intervals.

use super::{
    novelty::NewLevels,
    regressor::{Regressor, cached},
};
use crate::{
    Result,
    tune::{
        report::Interval,
        stats::{Scaler, add},
    },
};

/// Rows are transformed and predicted about this many values at a time, which bounds memory.
const PREDICTED_VALUES: usize = 1 << 22;

impl Regressor {
    /// The predictions, by row, then target.
    pub fn predict(&self, inputs: &[f64]) -> Result<Vec<f64>> {
        let spec = &self.spec;
        let layout = self.layout();
        let mut predictions = Vec::with_capacity(layout.count_inputs(inputs)? * layout.targets());
        for rows in inputs.chunks(PREDICTED_VALUES.next_multiple_of(layout.width())) {
            let inputs = spec.encode(rows);
            let first = predictions.len();
            predictions.extend(self.predict_encoded(&inputs)?);
            self.extrapolate(&inputs, &mut predictions[first..])?;
        }
        add(&mut predictions, &self.addends_predict(inputs)?);
        Ok(predictions)
    }

    /// The predictions, each with an interval that holds a new row's target with probability `level`.
    ///
    /// The intervals are conformal: their half-width is a quantile of errors on rows that the model
    /// had not learned. It follows the input, and grows as that leaves the data. A level of 0.9 needs
    /// nine such rows, and 0.99 needs 99.
    pub fn predict_interval(&self, inputs: &[f64], level: f64) -> Result<Vec<Interval>> {
        let predictions = self.predict(inputs)?;
        let outputs = self.layout().targets();
        let quantiles = self.errors.quantiles(level, outputs)?;
        let mut half_widths = Vec::with_capacity(predictions.len());
        for (row, predictions) in
            inputs.chunks(self.layout().width()).zip(predictions.chunks(outputs))
        {
            let (encoded, variances) = self.added_variances(row, predictions);
            for (target, (&prediction, variance)) in predictions.iter().zip(variances).enumerate() {
                let answer = self.errors.answer(target, &encoded, prediction);
                half_widths.push(quantiles.half_width(target, &answer, variance));
            }
        }
        Ok(Interval::all(&predictions, &half_widths))
    }

    /// A row's inputs, and what its novelty and its date add to the variance of each prediction.
    pub(crate) fn added_variances(&self, row: &[f64], predictions: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let spec = &self.spec;
        let mut inputs = spec.encode(row).into_owned();
        let mut variances = vec![0.0; predictions.len()];
        if let Some(extrapolation) = &spec.extrapolation {
            extrapolation.look_back(spec, self.slack(), &mut inputs, &mut variances);
        } else if let Some(live) = &self.live {
            live.look_ahead(spec, &inputs, &mut variances);
        }
        let features = spec.transform.apply(&inputs);
        add(&mut variances, &self.novel_variances(row, &features, predictions, &NewLevels::new()));
        (inputs, variances)
    }

    /// Corrects the predictions of encoded rows that lie after its last date.
    pub(crate) fn extrapolate(&self, inputs: &[f64], predictions: &mut [f64]) -> Result<()> {
        let Some(extrapolation) = &self.spec.extrapolation else { return Ok(()) };
        let predict = |inputs: &[f64], _: &[usize]| self.predict_encoded(inputs);
        extrapolation.correct(&self.spec, inputs, self.slack(), predictions, &predict)
    }

    /// How far past its last date a live model needs no extrapolation.
    fn slack(&self) -> f64 {
        self.live.as_ref().map_or(0.0, |live| live.reach())
    }

    /// Without its addends, and with no regard to the last date.
    pub(crate) fn predict_encoded(&self, inputs: &[f64]) -> Result<Vec<f64>> {
        let features = self.spec.transform.apply(inputs);
        let predictor = || cached(&self.predictor, || self.model()?.predictor(&self.compute()));
        Ok(self.spec.restore(match &self.live {
            Some(live) => {
                live.predict(inputs, self.spec.inputs(), &self.learner.predict(&features)?)
            }
            None => predictor()?.predict(&features)?,
        }))
    }

    /// The sum of the addends' predictions.
    pub(crate) fn addends_predict(&self, inputs: &[f64]) -> Result<Vec<f64>> {
        let mut sums = vec![0.0; inputs.len() / self.layout().width() * self.layout().targets()];
        for addend in &self.addends {
            add(&mut sums, &addend.predict(inputs)?);
        }
        Ok(sums)
    }

    /// A target's mean and spread, of which each addend has its share.
    pub(crate) fn target_scaler(&self, target: usize) -> Scaler {
        let parts = self.parts().map(|part| part.spec.targets[target]);
        Scaler {
            mean: parts.clone().map(|it| it.mean).sum(),
            spread: parts.map(|it| it.spread).sum(),
        }
    }
}
