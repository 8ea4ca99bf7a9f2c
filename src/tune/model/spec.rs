//! Every choice of a fit, frozen: how rows are transformed, and how they are learned.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{
    adaptation::{Adaptation, LANE_STEPS, MEAN_HORIZONS, Retention, TOP_STEP},
    extrapolation::Extrapolation,
};
use crate::{
    Compute, Kernel, Learner, LearnerBuilder, Loss, Model, Result, Schedule, Space,
    engine::Feed,
    engine::Means,
    space::dot,
    tune::{
        features::{FeatureEncoding, Transform},
        layout::Layout,
        rows::{RowBuffer, Rows},
        settings::Settings,
        stats::Scaler,
        validate::RangeGuard,
    },
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ModelSpec {
    pub layout: Layout,
    /// The settings, with the choices filled in as they are made.
    pub chosen: Settings,
    /// What makes inputs of coded rows, before the transform.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoding: Option<FeatureEncoding>,
    pub transform: Transform,
    pub targets: Vec<Scaler>,
    /// The kernel that the engine sees; `None` for whitened curves, and for a Gram matrix.
    pub kernel: Option<Kernel>,
    pub schedules: Vec<Schedule>,
    /// A typical large ⟨sample, direction⟩, and the weight that counts as 1.
    pub kappa_sq: f64,
    pub weight_unit: f64,
    /// For each value of a row.
    pub relevance: Option<Vec<f64>>,
    /// Whether the scales in `chosen` come from the rows.
    #[serde(default)]
    pub has_learned_scales: bool,
    /// The samples before a tail average begins.
    #[serde(default)]
    pub unaveraged: u64,
    #[serde(default)]
    pub memory: Retention,
    /// `None` where no choice may change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adaptation: Option<Adaptation>,
    /// `None` where rows are taken as they are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guard: Option<RangeGuard>,
    /// `None` unless it was fitted to a file with dates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extrapolation: Option<Extrapolation>,
}

impl ModelSpec {
    pub fn space(&self) -> Result<Space> {
        let gram = self.chosen.gram.as_ref().filter(|_| self.chosen.raw);
        if let Some((gram, grid)) = gram.zip(self.layout.grid()) {
            return Space::known_to_be_definite(gram, grid.clone());
        }
        match (self.kernel.clone(), self.layout.grid()) {
            (None, _) => Space::euclidean(self.transform.features()),
            (Some(kernel), Some(grid)) if self.chosen.raw => Space::curves(kernel, grid.clone()),
            (Some(kernel), _) => Space::points(kernel, self.transform.features()),
        }
    }

    /// Whether its lanes could be weighed. None of them may be able to diverge.
    pub fn can_be_live(&self) -> bool {
        let is_safe = |it: &Schedule| it.step * self.kappa_sq < 1.9;
        self.adaptation.is_some()
            && self.loss().is_ok_and(|loss| loss.is_squared())
            && matches!(&self.schedules[..], [only] if is_safe(only))
    }

    pub fn is_live(&self) -> bool {
        matches!(self.memory, Retention::Weighed { .. })
    }

    /// The schedules of its learner, of which any means come last.
    pub fn lanes(&self) -> Vec<Schedule> {
        let mut lanes = self.schedules.clone();
        let (Retention::Weighed { .. }, Some(adaptation), &[tuned]) =
            (self.memory, &self.adaptation, &lanes[..])
        else {
            return lanes;
        };
        if adaptation.request.step.is_empty() {
            let mut steps = LANE_STEPS.map(|step| step / self.kappa_sq);
            let distance = |step: &f64| (step / tuned.step).max(tuned.step / step);
            steps.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
            lanes.extend(steps[1..].iter().map(|&step| Schedule::constant(step)));
        }
        lanes.extend(MEAN_HORIZONS.map(|_| tuned));
        lanes
    }

    /// The means among those.
    pub fn means(&self) -> Option<Means> {
        let Retention::Weighed { age } = self.memory else { return None };
        Some(Means { horizons: MEAN_HORIZONS.into(), age })
    }

    /// A fresh learner that takes this many copies of the targets.
    pub fn learner(&self, copies: usize, compute: &Compute) -> Result<Learner> {
        let builder = Learner::builder(self.space()?).targets(copies * self.layout.targets());
        self.configure(builder, compute)?.build()
    }

    /// A learner that starts from this model.
    pub fn learner_from(&self, model: &Model, compute: &Compute) -> Result<Learner> {
        self.configure(Learner::builder_from(model), compute)?.build()
    }

    /// What a learner has to show for its work: of a live one, the longest mean.
    pub fn model(&self, learner: &Learner) -> Result<Model> {
        match self.memory {
            Retention::Weighed { .. } => {
                Ok(self.lane(&learner.model()?, learner.schedules().len() - 1))
            }
            _ if self.chosen.averages() => learner.averaged_model(),
            _ => learner.model(),
        }
    }

    /// One schedule's outputs, of a model that has those of all.
    pub fn lane(&self, all: &Model, schedule: usize) -> Model {
        let columns = &all.columns()[schedule * self.targets.len()..][..self.targets.len()];
        Model::from_columns(
            all.space().clone(),
            all.support().to_vec(),
            columns,
            all.is_approximate(),
        )
    }

    /// The same choices, which nothing will change: for shards, whose models must add up.
    pub fn frozen(&self) -> Self {
        Self { memory: Retention::Fixed, adaptation: None, extrapolation: None, ..self.clone() }
    }

    /// The first input that a value of a row is encoded as.
    pub fn first_input(&self, column: usize) -> usize {
        self.encoding.as_ref().map_or(column, |encoding| encoding.first_input(column))
    }

    /// The loss, in standardised units.
    pub fn loss(&self) -> Result<Loss> {
        Ok(self.chosen.given_loss()?.unwrap_or_default())
    }

    /// The inputs that a row is encoded as.
    pub fn inputs(&self) -> usize {
        self.encoding.as_ref().map_or(self.layout.width(), FeatureEncoding::width)
    }

    /// The inputs of rows to predict.
    pub fn encode<'a>(&self, rows: &'a [f64]) -> Cow<'a, [f64]> {
        self.encoding.as_ref().map_or(rows.into(), |encoding| encoding.apply(rows))
    }

    /// Forgets what the encoding has learned of the levels.
    pub fn unlearn(&mut self) {
        if let Some(encoding) = &mut self.encoding {
            encoding.unlearn();
        }
    }

    /// Encoded rows as the engine sees them.
    pub fn prepare(&self, rows: Rows<'_>) -> RowBuffer {
        let mut table = RowBuffer::new(self.transform.features(), rows.outputs);
        self.prepare_onto(rows, &mut table);
        table
    }

    /// Adds encoded rows, as the engine sees them, to a table.
    pub fn prepare_onto(&self, rows: Rows<'_>, table: &mut RowBuffer) {
        let first = table.inputs.len();
        self.transform.apply_onto(rows.inputs, &mut table.inputs);
        if self.chosen.raw {
            table.targets.extend_from_slice(rows.targets);
            table.weights.extend((0..rows.len()).map(|row| rows.weight(row)));
            return;
        }
        let targets = rows.targets.iter().zip(self.targets.iter().cycle());
        table.targets.extend(targets.map(|(&value, scaler)| scaler.apply(value)));
        let inputs = table.inputs[first..].chunks(table.width).enumerate();
        table.weights.extend(inputs.map(|(row, input)| self.weight(rows.weight(row), input)));
    }

    /// Prepared rows as a feed. A raw fit's are the user's own, and were checked when they were admitted.
    pub fn feed(&self, table: RowBuffer, learner: &Learner) -> Result<Feed<'static>> {
        let is_checked =
            self.chosen.raw && !self.layout.is_coded() && !self.chosen.needs_inputs_as_given();
        if is_checked { Ok(table.into_checked_feed(learner)) } else { table.into_feed(learner) }
    }

    /// Turns an engine's predictions, for any number of rows and lanes, into the user's units.
    pub fn restore(&self, mut predictions: Vec<f64>) -> Vec<f64> {
        if let [scaler] = &self.targets[..] {
            predictions.iter_mut().for_each(|prediction| *prediction = scaler.undo(*prediction));
            return predictions;
        }
        for (prediction, scaler) in predictions.iter_mut().zip(self.targets.iter().cycle()) {
            *prediction = scaler.undo(*prediction);
        }
        predictions
    }

    /// ⟨sample, direction⟩ for a transformed input.
    pub fn energy(&self, input: &[f64]) -> f64 {
        match &self.kernel {
            Some(kernel) if kernel.has_unit_diagonal() => 1.0,
            Some(kernel) => kernel.evaluate(input, input),
            None => dot(input, input),
        }
    }

    /// Whether the two specs' models can be added term by term.
    pub fn agrees_with(&self, other: &Self) -> bool {
        (&self.transform, &self.targets, &self.kernel)
            == (&other.transform, &other.targets, &other.kernel)
            && match (&self.encoding, &other.encoding) {
                (Some(ours), Some(theirs)) => ours.agrees_with(theirs),
                (ours, theirs) => ours.is_none() && theirs.is_none(),
            }
            && self.chosen.gram == other.chosen.gram
    }

    /// Settles on one of the schedules.
    pub fn keep_schedule(&mut self, schedule: usize) {
        self.schedules = vec![self.schedules[schedule]];
        self.chosen.fix_schedule(self.schedules[0]);
    }

    /// An outlying input or weight is held to a step that no ordinary row would exceed, or that
    /// just fits the row. Otherwise one row could throw the whole model off.
    fn weight(&self, weight: f64, input: &[f64]) -> f64 {
        let step = self.schedules.iter().map(|schedule| schedule.step).fold(0.0, f64::max);
        let step = if self.is_live() { step.max(TOP_STEP / self.kappa_sq) } else { step };
        (weight / self.weight_unit).min(self.kappa_sq.max(1.0 / step) / self.energy(input))
    }

    fn configure(&self, builder: LearnerBuilder, compute: &Compute) -> Result<LearnerBuilder> {
        let Settings { raw, epochs, budget, landmarks, .. } = &self.chosen;
        let repeats = !raw || epochs.is_some_and(|epochs| epochs > 1);
        let mut builder = builder
            .schedules(self.lanes())
            .merge_repeats(repeats)
            .loss(self.loss()?)
            .compute(compute.clone());
        if self.memory != Retention::Fixed {
            builder = builder.following(self.means());
        }
        if let (Some(power), None) = (self.chosen.averaging().power(), self.means()) {
            builder = builder.average_after(self.unaveraged, power);
        }
        Ok(match (budget, landmarks) {
            (Some(budget), _) => builder.budget(*budget),
            (_, Some(rows)) => {
                let inputs = self.encoding.as_ref().map(|it| it.apply_to_landmarks(rows));
                builder.landmarks(&self.transform.apply(inputs.as_deref().unwrap_or(rows)))
            }
            _ => builder,
        })
    }
}
