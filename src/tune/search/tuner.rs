//! Chooses the settings that were not given: first the distance, then the kernel and the step.

use super::{
    data::TuningData,
    defaults::{adaptation, plain_spec},
    kernel::{KernelSearch, SearchPoint, TrialResult},
    training::TrainingSet,
    weights::unit_of,
};
use crate::{
    Compute, Error, Kernel, Loss, Result, Schedule,
    space::Gram,
    tune::{
        features::{
            Descent, FeatureEncoding, MetricParts, Pool, Transform, Whitening, grid_length,
        },
        model::ModelSpec,
        plan::FitPlan,
        rows::RowBuffer,
        settings::Settings,
        stats::{Scaler, positive_quantile, squared_distance, tidy},
        validate::EarlyStopping,
        work::{Rung, Work},
    },
};

/// The rows that typical distances and energies are measured on.
const PROBE_ROWS: usize = 2000;
/// κ² is this quantile of the rows' energies, so that a few outliers do not slow all the rest.
const ORDINARY: f64 = 0.98;
/// Trials learn at most this many of the targets, evenly spread.
const TRIAL_TARGETS: usize = 4;
/// A budget is kept if its error is at most this many times the exact model's.
const BUDGET_TOLERANCE: f64 = 1.01;
/// A linear model displaces the distance at this share of its error, since more rows favour a kernel.
const LINEAR_LEAD: f64 = 0.9;
/// The width of each loss in median residuals, and that residual before any trial.
const HUBER_WIDTH: f64 = 4.0;
const QUANTILE_WIDTH: f64 = 0.5;
const FIRST_RESIDUAL: f64 = 0.3;

/// What inputs are transformed by.
pub(crate) enum InputMap {
    AsGiven,
    Distance(Box<(Pool, Descent)>),
    Curves(Whitening),
}

impl InputMap {
    fn distance(settings: &Settings, tuning_data: &TuningData<'_>) -> Self {
        let mut rows = tuning_data.sample.seen();
        let width = tuning_data.rows().width;
        rows.truncate(Pool::capacity(width));
        let scatterings =
            tuning_data.encoding.as_ref().map(FeatureEncoding::scatterings).unwrap_or_default();
        let groups = tuning_data.sample.groups();
        let pool = Pool::new(
            tuning_data.rows(),
            &rows,
            &scatterings,
            groups,
            MetricParts::new(settings, width),
        );
        let descent = Descent::new(&pool);
        Self::Distance(Box::new((pool, descent)))
    }
}

pub(crate) struct Tuner {
    pub input_map: InputMap,
    pub search: KernelSearch,
    /// Whether the learned distance was given up, and the inputs are merely standardised.
    pub is_plain: bool,
    /// Whether a budget that the cap on work forces costs no accuracy; `None` until it is tried.
    pub keeps_budget: Option<bool>,
    /// What every spec has in common.
    template: ModelSpec,
    /// The rows that the fit will learn, if that is known.
    horizon: Option<u64>,
    can_hold_out: bool,
    has_fast_gpu: bool,
    /// The held-out rows that are withheld from the distance, if any are.
    unseen_rows: Option<usize>,
}

impl Tuner {
    pub fn new(plan: &FitPlan, tuning_data: &TuningData<'_>) -> Result<Self> {
        let layout = plan.layout();
        let settings = plan.settings();
        let horizon = plan.horizon();
        settings.schedules(1.0, horizon)?;
        let data = tuning_data.rows();
        if tuning_data.sample.rows.is_empty() {
            return Err(Error::Input("there is no row with a weight above 0 to learn from".into()));
        }
        let input_map = match layout.grid() {
            Some(_) => InputMap::Curves(Whitening::new(layout, data, &tuning_data.sample.rows)?),
            None if settings.needs_inputs_as_given() => InputMap::AsGiven,
            None => InputMap::distance(settings, tuning_data),
        };
        let column = |k| (0..data.len()).map(move |row| (data.target(row)[k], data.weight(row)));
        let template = ModelSpec {
            targets: (0..data.outputs).map(|k| Scaler::weighted(column(k))).collect(),
            weight_unit: unit_of(data, plan.work().passes() > 1),
            adaptation: adaptation(plan, tuning_data),
            guard: tuning_data.guard.clone(),
            ..plain_spec(plan, tuning_data, None)
        };
        let can_hold_out = tuning_data.sample.can_hold_out(data.width);
        let unseen_rows = tuning_data.sample.withholds().then(|| tuning_data.sample.unseen());
        let search = KernelSearch::new(layout, settings, tuning_data.sample.rows.len());
        Ok(Self {
            input_map,
            search,
            is_plain: false,
            keeps_budget: (!plan.may_drop_budget() || !can_hold_out).then_some(true),
            has_fast_gpu: plan.has_fast_gpu(),
            template,
            horizon,
            can_hold_out,
            unseen_rows,
        })
    }

    pub fn is_done(&self) -> bool {
        !matches!(&self.input_map, InputMap::Distance(distance) if !distance.1.is_done())
            && self.next_trial().is_none()
            && self.keeps_budget.is_some()
    }

    /// Does one round of the descent, or one trial.
    pub fn advance(&mut self, tuning_data: &TuningData<'_>, compute: &Compute) -> Result<()> {
        if let InputMap::Distance(distance) = &mut self.input_map
            && let (pool, descent) = &mut **distance
            && !descent.is_done()
        {
            descent.advance(pool, self.template.chosen.seed);
        } else if let Some((rung, point)) = self.next_trial() {
            let trial = self.try_out(tuning_data, rung, point, compute)?;
            self.search.trials.push(trial);
            if self.has_learned_noise() || self.trails_a_linear_model(tuning_data, compute)? {
                self.make_plain(tuning_data);
            }
        } else {
            self.keeps_budget = Some(self.try_budget(tuning_data, compute)?);
        }
        Ok(())
    }

    /// Gives up the learned distance, and starts the search again.
    pub fn make_plain(&mut self, tuning_data: &TuningData<'_>) {
        let chosen = &mut self.template.chosen;
        chosen.warp = Some(false);
        chosen.mix = Some(false);
        chosen.input_scales = Some(vec![1.0; tuning_data.rows().width]);
        self.input_map = InputMap::distance(chosen, tuning_data);
        self.is_plain = true;
        self.search.trials.clear();
    }

    pub fn finish(mut self, tuning_data: &TuningData<'_>) -> Result<ModelSpec> {
        while !self.is_done() {
            self.advance(tuning_data, &Compute::cpu())?;
        }
        self.choice(tuning_data)
    }

    /// A spec that has had no trial.
    pub fn untuned(mut self, tuning_data: &TuningData<'_>) -> Result<ModelSpec> {
        if matches!(self.input_map, InputMap::Distance(_))
            && self.template.chosen.input_scales.is_none()
        {
            self.make_plain(tuning_data);
        }
        self.choice(tuning_data)
    }

    /// The best spec so far.
    pub fn choice(&self, tuning_data: &TuningData<'_>) -> Result<ModelSpec> {
        let (point, step) = self.search.choice();
        let mut spec = self.spec(tuning_data, point, &[step])?;
        spec.chosen.budget.take_if(|_| self.keeps_budget == Some(false));
        Ok(spec)
    }

    /// How many of the held-out rows, from the first, had no say in the distance either.
    pub fn unseen_rows(&self) -> usize {
        match (&self.input_map, self.unseen_rows) {
            (InputMap::Distance(distance), Some(withheld)) if distance.1.learns() => withheld,
            _ => usize::MAX,
        }
    }

    /// A guess at the share of the tuning that is done.
    pub fn fraction(&self) -> f64 {
        match &self.input_map {
            // It stays ahead of the search that was given up.
            _ if self.is_plain => 0.95 + 0.05 * self.search.fraction(),
            InputMap::Distance(distance) => {
                0.25 * distance.1.fraction() + 0.7 * self.search.fraction()
            }
            _ => self.search.fraction(),
        }
    }

    /// A distance that is fitted to noise flatters every trial, except on the rows that were
    /// withheld from it. One that the user asked for is kept whatever they show.
    fn has_learned_noise(&self) -> bool {
        let asked_for = [self.template.chosen.warp, self.template.chosen.mix].contains(&Some(true));
        !asked_for
            && self.unseen_rows() < usize::MAX
            && self.search.coarse_winner().is_some_and(|trial| !trial.beats_the_mean)
    }

    /// A warp tames an input's heavy tails, which bends a target that is linear in it. So the first
    /// rung's winner also meets a linear model of inputs that are merely standardised.
    fn trails_a_linear_model(
        &self,
        tuning_data: &TuningData<'_>,
        compute: &Compute,
    ) -> Result<bool> {
        let Settings { warp, mix, input_scales, .. } = &self.template.chosen;
        let is_free = matches!(self.input_map, InputMap::Distance(_))
            && warp.is_none()
            && *mix != Some(true)
            && input_scales.is_none();
        let winner = self.search.coarse_winner().filter(|_| is_free);
        let Some((winner, linear)) = winner.zip(self.search.linear_point()) else {
            return Ok(false);
        };
        let mut plain = Self {
            input_map: InputMap::AsGiven,
            search: self.search.clone(),
            template: self.template.clone(),
            ..*self
        };
        plain.make_plain(tuning_data);
        let trial = plain.try_out(tuning_data, Rung::Coarse, linear, compute)?;
        Ok(trial.error < LINEAR_LEAD * winner.error)
    }

    fn next_trial(&self) -> Option<(Rung, SearchPoint)> {
        self.search.next().filter(|_| self.can_hold_out)
    }

    /// A trial runs on a fast GPU if it is large enough, and otherwise on the CPU.
    fn try_out(
        &self,
        tuning_data: &TuningData<'_>,
        rung: Rung,
        point: SearchPoint,
        compute: &Compute,
    ) -> Result<TrialResult> {
        let data = tuning_data.rows();
        let chosen = &self.template.chosen;
        let steps = self.search.steps(rung, point);
        let mut spec = self.spec(tuning_data, point, &steps)?;
        let targets: Vec<usize> =
            (0..data.outputs).step_by(data.outputs.div_ceil(TRIAL_TARGETS)).collect();
        spec.layout = spec.layout.with_targets(targets.len());
        spec.targets = targets.iter().map(|&target| spec.targets[target]).collect();
        let work =
            Work::new(&spec.layout, chosen, data.len(), self.has_fast_gpu).with_inputs(data.width);
        let work = work.of_trials(rung);
        spec.chosen.budget.take_if(|_| work.is_exact());
        let (count, passes) = work.trial(rung);
        let loss = spec.loss()?;
        let rows: RowBuffer =
            data.gather(tuning_data.sample.first(count)).with_only_targets(&targets);
        let scored = tuning_data.scored_rows().gather(tuning_data.sample.first(count));
        let folds = tuning_data.sample.folds_of_first(count);
        let training = TrainingSet::trial(spec, rows.rows(), scored.rows(), folds);
        let mut learner =
            training.learner(&compute.for_side_job(work.pass(count) * passes as f64))?;
        let mut trial = TrialResult {
            rung,
            point,
            step: steps[0],
            error: f64::MAX,
            beats_the_mean: false,
            typical: 0.0,
        };
        let mut stopping = EarlyStopping::new();
        for pass in 1..=passes {
            match training.learn_pass(&mut learner, rows.rows(), pass - 1) {
                Err(Error::Diverged { .. }) => break,
                other => other?,
            };
            // A check costs a trial as much as a pass does, so it has fewer than a fit.
            let is_due = pass.is_multiple_of(2) && EarlyStopping::is_due(pass);
            if pass == passes || (chosen.epochs.is_none() && is_due) {
                let mut validations = training.validate(&learner, rows.rows())?;
                validations.iter_mut().for_each(|validation| drop(validation.shift(loss)));
                let errors = validations.iter().map(|validation| validation.error(loss));
                let (error, lane) =
                    errors.zip(0..).fold((f64::MAX, 0), |a, b| if b.0 < a.0 { b } else { a });
                if stopping.observe(error) {
                    trial.error = error;
                    trial.step = steps.get(lane).copied().unwrap_or(trial.step);
                    trial.beats_the_mean =
                        validations[lane].beats_the_mean(self.unseen_rows(), loss);
                    trial.typical = validations[lane].typical();
                }
                if stopping.has_stalled(pass) {
                    break;
                }
            }
        }
        Ok(trial)
    }

    /// Whether one pass under the budget does as well as an exact one, on as many rows as is cheap.
    fn try_budget(&self, tuning_data: &TuningData<'_>, compute: &Compute) -> Result<bool> {
        let data = tuning_data.rows();
        let bounded = self.choice(tuning_data)?;
        let mut exact = bounded.clone();
        exact.chosen.budget = None;
        let work = Work::new(&exact.layout, &bounded.chosen, data.len(), self.has_fast_gpu);
        let work = work.with_inputs(data.width);
        let count = work.rows_to_try_a_budget();
        let rows = data.gather(tuning_data.sample.first(count));
        let error = |spec: ModelSpec| -> Result<f64> {
            let loss = spec.loss()?;
            let folds = tuning_data.sample.folds_of_first(count);
            let training = TrainingSet::trial(spec, rows.rows(), rows.rows(), folds);
            let mut learner = training.learner(&compute.for_side_job(work.pass(count)))?;
            training.learn_pass(&mut learner, rows.rows(), 0)?;
            let validations = training.validate(&learner, rows.rows())?;
            Ok(validations.iter().map(|it| it.error(loss)).fold(f64::MAX, f64::min))
        };
        Ok(error(bounded)? <= BUDGET_TOLERANCE * error(exact)?)
    }

    /// The spec at a point of the search. Unless a schedule is given, it has these multiples of
    /// the stable step.
    fn spec(
        &self,
        tuning_data: &TuningData<'_>,
        point: SearchPoint,
        steps: &[f64],
    ) -> Result<ModelSpec> {
        let mut spec = self.template.clone();
        spec.chosen.loss_width = spec.chosen.loss_width.or(self.loss_width(spec.loss()?));
        let learns_slope = spec.chosen.learns_slope(&spec.layout);
        let slope_kernel = match spec.layout.grid().map(grid_length) {
            Some(typical) if learns_slope => Some(match spec.chosen.gram.clone() {
                Some(table) => Gram::Table(table),
                None => Gram::Kernel(self.kernel(&mut spec.chosen, point, typical)?),
            }),
            _ => None,
        };
        self.transform(&mut spec, point, slope_kernel.as_ref())?;

        let probe = tuning_data.rows().gather(tuning_data.sample.first(PROBE_ROWS));
        let probe = spec.transform.apply(&probe.inputs);
        let probe: Vec<&[f64]> = probe.chunks(spec.transform.features()).collect();
        if !learns_slope {
            let squares = probe.windows(2).map(|pair| squared_distance(pair[0], pair[1]));
            let typical = positive_quantile(squares, 0.5).sqrt();
            spec.kernel = Some(self.kernel(&mut spec.chosen, point, typical)?);
        }
        spec.kappa_sq = positive_quantile(probe.iter().map(|input| spec.energy(input)), ORDINARY);
        if learns_slope {
            // Whitened features have no unit of their own; this one makes a step of 1 the stable one.
            spec.transform.matrix.iter_mut().for_each(|entry| *entry /= spec.kappa_sq.sqrt());
            spec.kappa_sq = 1.0;
        }
        spec.schedules = if spec.chosen.has_schedule() {
            spec.chosen.schedules(spec.kappa_sq, self.horizon)?
        } else {
            steps.iter().map(|step| Schedule::constant(tidy(step / spec.kappa_sq))).collect()
        };
        Ok(spec)
    }

    fn loss_width(&self, loss: Loss) -> Option<f64> {
        let factor = match loss {
            Loss::Squared => return None,
            Loss::Huber { .. } => HUBER_WIDTH,
            Loss::Quantile { .. } => QUANTILE_WIDTH,
        };
        Some(tidy(factor * self.search.typical_residual().unwrap_or(FIRST_RESIDUAL)))
    }

    /// Fills in the transform, and what was chosen about it.
    fn transform(
        &self,
        spec: &mut ModelSpec,
        point: SearchPoint,
        slope_kernel: Option<&Gram>,
    ) -> Result<()> {
        match &self.input_map {
            InputMap::Distance(distance) => {
                let (pool, descent) = &**distance;
                let form = MetricParts::new(&spec.chosen, spec.inputs());
                let mut metric = descent.metric(pool);
                spec.has_learned_scales = form.scale;
                let scales = spec.chosen.input_scales.get_or_insert(metric.scales);
                scales.resize(spec.transform.features(), scales[0]);
                metric.scales = scales.clone();
                spec.chosen.warp = Some(form.warp);
                spec.chosen.mix = Some(form.mix);
                let shares = metric.relevance();
                let by_column = |it: &FeatureEncoding| {
                    it.spans().map(|span| shares[span].iter().fold(0.0, |a, b| a + b)).collect()
                };
                spec.relevance = Some(spec.encoding.as_ref().map_or(shares.clone(), by_column));
                spec.transform = Transform::of_metric(&metric);
            }
            InputMap::Curves(whitening) => {
                let share = *spec.chosen.whitening.get_or_insert(tidy(point.whitening()));
                spec.transform = whitening.transform(slope_kernel, share)?;
            }
            InputMap::AsGiven => {}
        }
        Ok(())
    }

    /// The kernel at a point of the search, which is also recorded as chosen.
    fn kernel(
        &self,
        chosen: &mut Settings,
        point: SearchPoint,
        typical_distance: f64,
    ) -> Result<Kernel> {
        let family = self.search.kernel(point);
        let searched =
            family.length_scale().map(|_| tidy(typical_distance * point.length_factor()));
        chosen.kernel = Some(family.name().into());
        chosen.length_scale = chosen.length_scale.or(searched);
        Kernel::named(family.name(), chosen.length_scale)
    }
}
