//! Makes a model live, and tunes it again when its data have drifted.

use super::{forward_search::late_error, tuning::TuningEffort};
use crate::{
    Compute, Result,
    tune::{
        model::{DriftDetector, ModelSpec, Regressor, Retention},
        plan::{FitPlan, RowAccess},
        rows::Rows,
        settings::Settings,
    },
};

impl Regressor {
    /// What it must first become, if anything, to learn each row `delay` rows after answering it.
    pub(crate) fn to_live(&self, delay: usize) -> Result<Option<Self>> {
        let mut live_model = match &self.live {
            Some(live) if live.delay != delay => self.clone(),
            None if self.spec.can_be_live() => {
                let spec = ModelSpec {
                    memory: Retention::Weighed { age: self.learner.samples() },
                    ..self.spec.clone()
                };
                let learner = spec.learner_from(self.model()?, &self.compute())?;
                let mut live_model =
                    Self::new(spec, learner, self.history.clone(), self.errors.clone());
                live_model.start_drift_detection(
                    self.errors.mean_square() * self.layout().targets() as f64,
                );
                live_model
            }
            _ => return Ok(None),
        };
        live_model.expect_delay(delay);
        Ok(Some(live_model))
    }

    pub(crate) fn expect_delay(&mut self, delay: usize) {
        if let Some(live) = &mut self.live {
            live.delay = delay;
            self.errors.adapt(self.spec.targets.len(), delay);
        }
    }

    /// From now on, squared errors well above this `usual` one bring a new tuning.
    pub(crate) fn start_drift_detection(&mut self, usual: f64) {
        if let Some(live) = &mut self.live {
            live.drift = Some(DriftDetector::new(&self.spec, usual));
        }
    }
}

/// Tunes on the detector's rows, and returns the new model if the detector accepts it. Rows that
/// cannot be tuned on only leave things as they are.
pub(super) fn retune(
    drift: &mut DriftDetector,
    spec: &ModelSpec,
    delay: usize,
) -> Option<Regressor> {
    let recent = drift.recent_rows(spec);
    let challenger = challenger(spec, recent.rows(), delay).ok().flatten();
    let entry = challenger.as_ref().map(|(model, error)| (&model.spec, *error));
    let is_accepted = drift.accepts(spec, recent.rows(), entry);
    let (mut successor, _) = challenger.filter(|_| is_accepted)?;
    successor.live.as_mut()?.drift = Some(drift.clone());
    Some(successor)
}

/// A live model that is tuned on these rows and has learned them, with its late squared error.
/// It runs on the CPU, so that the verdict owes as little as it can to the engine.
fn challenger(spec: &ModelSpec, rows: Rows<'_>, delay: usize) -> Result<Option<(Regressor, f64)>> {
    let Some(adaptation) = &spec.adaptation else { return Ok(None) };
    let request = Settings { budget: spec.chosen.budget, ..adaptation.request.clone() };
    let plan = FitPlan::resolve(spec.layout.clone(), &request, RowAccess::Streamed(None))?;
    let mut tuned = plan.choose(rows, delay, TuningEffort::Full)?;
    if let Some(it) = &mut tuned.adaptation {
        it.request = adaptation.request.clone();
    }
    let mut challenger = Regressor::fresh(tuned, &Compute::cpu())?;
    let answers = challenger.replay(rows, delay)?;
    Ok(challenger.live.is_some().then(|| (challenger, late_error(rows, &answers))))
}
