//! Rows in memory, made ready to choose settings on: sampled, rid of outlying targets, and encoded.

use std::borrow::Cow;

use crate::{
    Error, Loss, Notice, Result,
    space::MAX_WIDTH,
    tune::{
        features::FeatureEncoding,
        model::ModelSpec,
        plan::FitPlan,
        rows::Rows,
        validate::{Outlier, TuningSample, find_outliers},
    },
};

pub(crate) struct TuningData<'a> {
    /// The rows as they were given.
    pub given: Rows<'a>,
    inputs: Cow<'a, [f64]>,
    targets: Cow<'a, [f64]>,
    weights: Option<Cow<'a, [f64]>>,
    /// It has learned every row. `None` where the rows hold their inputs already.
    pub encoding: Option<FeatureEncoding>,
    pub sample: TuningSample,
    pub outliers: Vec<Outlier>,
    /// The input that rises with the rows of a stream.
    pub clock: Option<usize>,
}

impl<'a> TuningData<'a> {
    /// A fit that is `like` another keeps that one's encoding.
    pub fn new(plan: &FitPlan, given: Rows<'a>, like: Option<&ModelSpec>) -> Result<Self> {
        let layout = plan.layout();
        let settings = plan.settings();
        let loss = settings.given_loss()?;
        let screens = !settings.raw && loss != Some(Loss::Squared);
        let outliers = if screens { find_outliers(layout, given) } else { Vec::new() };
        let mut targets = Cow::Borrowed(given.targets);
        let mut weights = given.weights.map(Cow::from);
        // A quantile asks only on which side a target lies. Otherwise a row is best left out, unless
        // it has other targets to give.
        let keeps_sides = matches!(loss, Some(Loss::Quantile { .. }));
        for &Outlier { index, typical, nearest, .. } in &outliers {
            targets.to_mut()[index] = if keeps_sides { nearest } else { typical };
            if !keeps_sides && given.outputs == 1 {
                weights.get_or_insert_with(|| vec![1.0; given.len()].into()).to_mut()[index] = 0.0;
            }
        }
        let cleaned = Rows { targets: &targets, weights: weights.as_deref(), ..given };
        let sample = if settings.raw {
            TuningSample::default()
        } else {
            TuningSample::new(layout, cleaned, settings.seed)?
        };
        let mut encoding = match like {
            Some(spec) => spec.encoding.clone(),
            None => layout.is_coded().then(|| design(plan, cleaned, &sample)),
        };
        let inputs = match &mut encoding {
            Some(encoding) if encoding.width() > MAX_WIDTH => {
                let problem =
                    format!("the columns give more than {MAX_WIDTH} inputs, which is the limit");
                return Err(Error::Input(problem));
            }
            Some(encoding) => {
                match encoding.learn_families(cleaned, || sample.families(given.len())) {
                    Cow::Owned(inputs) => inputs.into(),
                    Cow::Borrowed(_) => given.inputs.into(),
                }
            }
            None => given.inputs.into(),
        };
        let tuning_data =
            Self { given, inputs, targets, weights, encoding, sample, outliers, clock: None };
        settings.check_inputs(tuning_data.rows().width)?;
        Ok(tuning_data)
    }

    /// The rows as they are learned.
    pub fn rows(&self) -> Rows<'_> {
        let width = self.encoding.as_ref().map_or(self.given.width, FeatureEncoding::width);
        let weights = self.weights.as_deref();
        Rows { inputs: &self.inputs, targets: &self.targets, weights, width, ..self.given }
    }

    /// The first input that a value of a row is encoded as.
    pub fn first_input(&self, column: usize) -> usize {
        self.encoding.as_ref().map_or(column, |encoding| encoding.first_input(column))
    }

    /// Makes that input constant, so that no choice rests on it.
    pub fn withhold(&mut self, column: usize) {
        let input = self.first_input(column);
        let width = self.rows().width;
        self.inputs.to_mut().iter_mut().skip(input).step_by(width).for_each(|value| *value = 0.0);
    }

    /// What the user should know of them.
    pub fn notices(&self) -> impl Iterator<Item = Notice> {
        let set_aside =
            self.outliers.first().map(|&Outlier { index: first, .. }| Notice::OutlierTargets {
                count: self.outliers.len(),
                row: first / self.given.outputs + 1,
                value: self.given.targets[first],
            });
        let overflow = self.encoding.as_ref().filter(|it| it.levels.have_overflowed());
        [self.sample.notice(), set_aside, overflow.map(|_| Notice::TooManyLevels)]
            .into_iter()
            .flatten()
    }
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
