//! Which models may adapt, and how one that was fitted to a file comes to.

use serde::{Deserialize, Serialize};

use super::{Live, drift::DriftDetector};
use crate::{
    Loss, Result, Schedule,
    engine::Means,
    schema::ColumnKind,
    space::dot,
    tune::{
        Regressor, Settings, numbers::Scaler, plan::FitPlan, spec::ModelSpec,
        tuning_data::TuningData,
    },
};

/// The steps that run beside the tuned one, as multiples of the stable step. The nearest is left out.
const STEPS: [f64; 4] = [TOP_STEP, 0.5, 0.12, 0.03];
pub(in crate::tune) const TOP_STEP: f64 = 1.5;
/// The iterates that the means of the tuned step's lane remember. The last forgets only the start.
const MEAN_HORIZONS: [f64; 2] = [4096.0, f64::MAX];
/// Each target has its own lanes, so more than these would cost more than the kernel values.
const MOST_TARGETS: usize = 8;
/// The linear part has the inputs that go most closely with a target, judged on so many rows.
const MOST_LINEAR: usize = 32;
const JUDGED_ROWS: usize = 4000;

/// What a recipe keeps in order to adapt, if its settings leave it free to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::tune) struct Adaptation {
    /// What the user fixed, which no second tuning overrides.
    pub request: Settings,
    pub(super) linear: Vec<(usize, Scaler)>,
    /// The input that tells the time.
    pub(super) clock: Option<usize>,
}

/// How a recipe's learner keeps its past.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::tune) enum Retention {
    /// As the settings say, on the first landmarks.
    #[default]
    Fixed,
    /// The same, on landmarks that follow the data.
    Following,
    /// In the lanes of a [`Live`] model, whose starting function stands for so many rows.
    Weighed { age: u64 },
}

impl Adaptation {
    /// Whether the user has left the memory and the loss to the fit.
    pub fn is_open(plan: &FitPlan) -> bool {
        let (layout, settings) = (plan.layout(), plan.request());
        let Settings { raw, landmarks, average, averaging, step, .. } = settings;
        let but_for_step = Settings { step: Vec::new(), ..settings.clone() };
        plan.may_adapt
            && !(*raw || landmarks.is_some() || average.is_some() || averaging.is_some())
            && !(step.len() > 1 || but_for_step.has_schedule() || settings.needs_inputs_as_given())
            && settings.given_loss().is_ok_and(|loss| loss.is_none_or(|it| it == Loss::Squared))
            && layout.grid().is_none()
            && layout.targets() <= MOST_TARGETS
    }

    pub fn of(plan: &FitPlan, tuning_data: &TuningData<'_>) -> Option<Self> {
        let (data, rows) = (tuning_data.rows(), tuning_data.sample.first(JUDGED_ROWS));
        let standardised = |value: &dyn Fn(usize) -> f64| {
            let scaler = Scaler::of(rows.iter().map(|&row| value(row)));
            (scaler, rows.iter().map(|&row| scaler.apply(value(row))).collect::<Vec<_>>())
        };
        Self::is_open(plan).then(|| {
            let targets: Vec<_> =
                (0..data.outputs).map(|k| standardised(&|row| data.target(row)[k]).1).collect();
            let mut linear: Vec<(f64, usize, Scaler)> = Vec::new();
            for input in 0..data.width {
                let (scaler, values) = standardised(&|row| data.input(row)[input]);
                let bond: f64 = targets.iter().map(|it| dot(it, &values).abs()).sum();
                linear.extend((bond > 0.0).then_some((bond, input, scaler)));
            }
            linear.sort_by(|a, b| b.0.total_cmp(&a.0));
            let date = plan.layout().kinds().iter().position(|&kind| kind == ColumnKind::Time);
            Self {
                request: Settings { epochs: None, shuffle: None, ..plan.request().clone() },
                linear: linear.iter().take(MOST_LINEAR).map(|it| (it.1, it.2)).collect(),
                clock: tuning_data.clock.or(date.map(|column| tuning_data.first_input(column))),
            }
        })
    }

    /// Whether a deserialised one suits rows that are encoded as this many inputs.
    #[cfg(feature = "model-file")]
    pub fn fits(&self, inputs: usize) -> bool {
        self.linear.iter().map(|it| it.0).chain(self.clock).all(|input| input < inputs)
    }
}

impl ModelSpec {
    /// Whether its lanes could be weighed. None of them may be able to diverge.
    pub(in crate::tune) fn can_be_live(&self) -> bool {
        let is_safe = |it: &Schedule| it.step * self.kappa_sq < 1.9;
        self.adaptation.is_some()
            && self.loss().is_ok_and(|loss| loss.is_squared())
            && matches!(&self.schedules[..], [only] if is_safe(only))
    }

    /// The schedules of its learner, of which any means come last.
    pub(in crate::tune) fn lanes(&self) -> Vec<Schedule> {
        let mut lanes = self.schedules.clone();
        let (Retention::Weighed { .. }, Some(adaptation), &[tuned]) =
            (self.memory, &self.adaptation, &lanes[..])
        else {
            return lanes;
        };
        if adaptation.request.step.is_empty() {
            let mut steps = STEPS.map(|step| step / self.kappa_sq);
            let distance = |step: &f64| (step / tuned.step).max(tuned.step / step);
            steps.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
            lanes.extend(steps[1..].iter().map(|&step| Schedule::constant(step)));
        }
        lanes.extend(MEAN_HORIZONS.map(|_| tuned));
        lanes
    }

    /// The means among those.
    pub(in crate::tune) fn means(&self) -> Option<Means> {
        let Retention::Weighed { age } = self.memory else { return None };
        Some(Means { horizons: MEAN_HORIZONS.into(), age })
    }

    pub(in crate::tune) fn live(&self) -> Option<Box<Live>> {
        let Retention::Weighed { age } = self.memory else { return None };
        Some(Live::new(self, self.adaptation.as_ref()?, age).into())
    }
}

impl Regressor {
    /// What it must first become, if anything, to learn each row `delay` rows after answering it.
    pub(in crate::tune) fn to_live(&self, delay: usize) -> Result<Option<Self>> {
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

    pub(in crate::tune) fn expect_delay(&mut self, delay: usize) {
        if let Some(live) = &mut self.live {
            live.delay = delay;
            self.errors.adapt(self.spec.targets.len(), delay);
        }
    }

    /// From now on, squared errors well above this `usual` one bring second thoughts.
    pub(in crate::tune) fn start_drift_detection(&mut self, usual: f64) {
        if let Some(live) = &mut self.live {
            live.drift = Some(DriftDetector::new(&self.spec, usual));
        }
    }
}
