//! Rows in memory, made ready to choose settings on: screened, sampled and encoded.

use std::borrow::Cow;

use super::weights::cap_on;
use crate::{
    Error, Notice, Result,
    space::MAX_WIDTH,
    tune::{
        features::FeatureEncoding,
        model::ModelSpec,
        plan::FitPlan,
        rows::Rows,
        stats::quantile,
        validate::{RangeGuard, TuningSample},
    },
};

/// Under a robust loss, a target is far if it lies this many times the range between these quantiles
/// beyond that range. Choices see it as the nearest target that is not.
const FENCE: f64 = 1.5;
const BULK: [f64; 2] = [0.1, 0.9];

pub(crate) struct TuningData<'a> {
    /// The rows as they were given.
    pub given: Rows<'a>,
    inputs: Cow<'a, [f64]>,
    /// The inputs with each fold encoded as new rows would be, if that changes any.
    scored_inputs: Option<Vec<f64>>,
    targets: Cow<'a, [f64]>,
    weights: Option<Cow<'a, [f64]>>,
    /// The targets that choices are made on, if they differ from those that are learned.
    winsorized: Option<Vec<f64>>,
    /// It has learned every row. `None` where the rows hold their inputs already.
    pub encoding: Option<FeatureEncoding>,
    pub sample: TuningSample,
    /// What screens further rows, and its notices on these.
    pub guard: Option<RangeGuard>,
    outliers: Vec<Notice>,
    /// The input that rises with the rows of a stream.
    pub clock: Option<usize>,
}

impl<'a> TuningData<'a> {
    /// A fit that is `like` another keeps that one's encoding.
    pub fn new(plan: &FitPlan, given: Rows<'a>, like: Option<&ModelSpec>) -> Result<Self> {
        let layout = plan.layout();
        let settings = plan.settings();
        let mut this = Self {
            given,
            inputs: given.inputs.into(),
            scored_inputs: None,
            targets: given.targets.into(),
            weights: given.weights.map(Cow::from),
            winsorized: None,
            encoding: None,
            sample: TuningSample::default(),
            guard: None,
            outliers: Vec::new(),
            clock: None,
        };
        if !settings.raw {
            this.screen(plan)?;
            this.sample = TuningSample::new(layout, this.rows(), settings.seed)?;
        }
        let encoding = match like {
            Some(spec) => spec.encoding.clone(),
            None => layout.is_coded().then(|| design(plan, this.rows(), &this.sample)),
        };
        if let Some(encoding) = encoding {
            this.encode(encoding)?;
        }
        settings.check_inputs(this.rows().width)?;
        Ok(this)
    }

    /// The rows that choices are made on.
    pub fn rows(&self) -> Rows<'_> {
        Rows { targets: self.winsorized.as_deref().unwrap_or(&self.targets), ..self.learned_rows() }
    }

    /// The rows as they are learned.
    pub fn learned_rows(&self) -> Rows<'_> {
        let width = self.encoding.as_ref().map_or(self.given.width, FeatureEncoding::width);
        let weights = self.weights.as_deref();
        Rows { inputs: &self.inputs, targets: &self.targets, weights, width, ..self.given }
    }

    /// Those rows as they are scored when they are held out.
    pub fn scored_rows(&self) -> Rows<'_> {
        Rows {
            inputs: self.scored_inputs.as_deref().unwrap_or(&self.inputs),
            ..self.learned_rows()
        }
    }

    /// The first input that a value of a row is encoded as.
    pub fn first_input(&self, column: usize) -> usize {
        self.encoding.as_ref().map_or(column, |encoding| encoding.first_input(column))
    }

    /// Makes that input constant, so that no choice rests on it.
    pub fn withhold(&mut self, column: usize) {
        let input = self.first_input(column);
        let width = self.rows().width;
        for inputs in self.scored_inputs.iter_mut().chain([self.inputs.to_mut()]) {
            inputs.iter_mut().skip(input).step_by(width).for_each(|value| *value = 0.0);
        }
    }

    /// What the user should know of them.
    pub fn notices(&self) -> impl Iterator<Item = Notice> {
        let overflow = self.encoding.as_ref().filter(|it| it.levels.have_overflowed());
        let others = [self.sample.notice(), overflow.map(|_| Notice::TooManyLevels)];
        self.outliers.iter().cloned().chain(others.into_iter().flatten())
    }

    /// Sees to it that no one row decides the choices.
    fn screen(&mut self, plan: &FitPlan) -> Result<()> {
        let loss = plan.settings().given_loss()?;
        let fresh = RangeGuard::around(plan.layout(), self.given, loss.is_none());
        let mut guard = fresh.clone();
        if let Some(screened) = guard.screen(self.given, 0, &mut self.outliers) {
            self.inputs = screened.inputs.into();
            self.targets = screened.targets.into();
            self.weights = Some(screened.weights.into());
        }
        // A stream goes on to learn these very rows, and must not take that for a recurrence.
        self.guard = Some(if plan.is_streamed() { fresh } else { guard });
        if let Some(weights) = &mut self.weights
            && let Some(cap) = cap_on(weights)
        {
            weights.to_mut().iter_mut().for_each(|weight| *weight = weight.min(cap));
        }
        if loss.is_some_and(|loss| !loss.is_squared()) {
            self.winsorized = Some(winsorize(&self.targets, self.given.outputs));
        }
        Ok(())
    }

    fn encode(&mut self, mut encoding: FeatureEncoding) -> Result<()> {
        if encoding.width() > MAX_WIDTH {
            let problem =
                format!("the columns give more than {MAX_WIDTH} inputs, which is the limit");
            return Err(Error::Input(problem));
        }
        let families = || self.sample.families(self.given.len());
        let unlearned = encoding.clone();
        if let Cow::Owned(inputs) = encoding.learn_families(self.rows(), families) {
            self.scored_inputs = self.encode_folds(&unlearned, &inputs);
            self.inputs = inputs.into();
        }
        self.encoding = Some(encoding);
        Ok(())
    }

    /// An ordered encoding tells its first rows little of their levels, so they would err far more
    /// than a new row. A single fold comes last in that order, and needs no other encoding.
    fn encode_folds(&self, unlearned: &FeatureEncoding, ordered: &[f64]) -> Option<Vec<f64>> {
        let rows = self.rows();
        let folds = self.sample.folds(rows);
        if folds.held_out.len() < 2 || !unlearned.has_statistics() {
            return None;
        }
        let width = unlearned.width();
        let mut inputs = ordered.to_vec();
        for (fold, held_out) in folds.held_out.iter().enumerate() {
            let mut others = self.sample.families(rows.len());
            others.retain(|family| !folds.holds_out(fold, family[0]));
            let mut encoding = unlearned.clone();
            encoding.learn_families(rows, || others);
            for &row in held_out {
                inputs[row * width..][..width].copy_from_slice(&encoding.apply(rows.input(row)));
            }
        }
        Some(inputs)
    }
}

fn winsorize(targets: &[f64], outputs: usize) -> Vec<f64> {
    let mut winsorized = targets.to_vec();
    for target in 0..outputs {
        let values =
            targets.iter().copied().skip(target).step_by(outputs).filter(|it| !it.is_nan());
        let [low, high] = BULK.map(|share| quantile(values.clone(), share));
        let reach = FENCE * (high - low);
        let near = values.filter(|value| (low - reach..=high + reach).contains(value));
        let (least, most) = near.fold((low, high), |(a, b), value| (a.min(value), b.max(value)));
        let values = winsorized.iter_mut().skip(target).step_by(outputs).filter(|_| reach > 0.0);
        values.for_each(|value| *value = value.clamp(least, most));
    }
    winsorized
}

fn design(plan: &FitPlan, data: Rows<'_>, sample: &TuningSample) -> FeatureEncoding {
    let layout = plan.layout();
    let settings = plan.settings();
    let plain = FeatureEncoding::plain(layout);
    if settings.raw || settings.needs_inputs_as_given() {
        return plain;
    }
    let designed = FeatureEncoding::design(layout, data, &sample.seen(), plan.is_streamed());
    // Scales may also be given for an input a column and level, as a raw fit would have them.
    let scales = settings.input_scales.as_ref().map(Vec::len);
    if scales != Some(designed.width()) && scales == Some(plain.width()) { plain } else { designed }
}
