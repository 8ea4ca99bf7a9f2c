//! Chooses the settings that were not given: first the distance, then the kernel and the step.

use super::{
    Settings,
    encoding::Encoding,
    live::Adaptation,
    metric::{Descent, Form, Pool},
    numbers::{Standard, positive_quantile, squared_distance, tidy},
    plan::FitPlan,
    recipe::{Recipe, grid_length},
    rows::Table,
    search::{Point, Rung, Search, Trial},
    study::Study,
    training::TrainingSet,
    transform::Transform,
    validation::Stopping,
    whitening::Whitening,
    work::Work,
};
use crate::{Compute, Error, Kernel, Loss, Result, Schedule, space::Gram};

/// The rows that typical distances and energies are measured on.
const PROBE_ROWS: usize = 2000;
/// κ² is this quantile of the rows' energies, so that a few outliers do not slow all the rest.
const ORDINARY: f64 = 0.98;
/// Trials learn at most this many of the targets, evenly spread.
const TRIAL_TARGETS: usize = 4;
/// So many wild targets, with no gap before them, suggest that milder ones have gone unnoticed.
const CONTAMINATED: usize = 3;
/// The width of each loss in median residuals, and that residual before any trial.
const HUBER_WIDTH: f64 = 4.0;
const QUANTILE_WIDTH: f64 = 0.5;
const FIRST_RESIDUAL: f64 = 0.3;

/// What inputs are transformed by.
pub(super) enum Basis {
    AsGiven,
    Distance(Box<(Pool, Descent)>),
    Curves(Whitening),
}

impl Basis {
    fn distance(settings: &Settings, study: &Study<'_>) -> Self {
        let (mut rows, width) = (study.sample.seen(), study.rows().width);
        rows.truncate(Pool::capacity(width));
        let pool = Pool::new(study, &rows, Form::new(settings, width));
        let descent = Descent::new(&pool);
        Self::Distance(Box::new((pool, descent)))
    }
}

pub(super) struct Tuning {
    pub basis: Basis,
    pub search: Search,
    /// Whether the learned distance was given up, and the inputs are merely standardised.
    pub is_plain: bool,
    /// What every recipe has in common.
    template: Recipe,
    /// The rows that the fit will learn, if that is known.
    horizon: Option<u64>,
    can_hold_out: bool,
    /// The held-out rows that are withheld from the distance, if any are.
    unseen_rows: Option<usize>,
}

impl Tuning {
    pub fn new(plan: &FitPlan, study: &Study<'_>) -> Result<Self> {
        let (layout, settings, horizon) = (plan.layout(), plan.settings(), plan.horizon());
        settings.schedules(1.0, horizon)?;
        let data = study.rows();
        if study.sample.rows.is_empty() {
            return Err(Error::Input("there is no row with a weight above 0 to learn from".into()));
        }
        let basis = match layout.grid() {
            Some(_) => Basis::Curves(Whitening::new(layout, data, &study.sample)?),
            None if settings.needs_inputs_as_given() => Basis::AsGiven,
            None => Basis::distance(settings, study),
        };
        let column = |k| (0..data.len()).map(move |row| (data.target(row)[k], data.weight(row)));
        let mut template = Recipe {
            targets: (0..data.outputs).map(|k| Standard::weighted(column(k))).collect(),
            weight_unit: (0..data.len()).map(|row| data.weight(row)).fold(0.0, f64::max),
            adaptation: Adaptation::of(plan, study),
            guard: plan.guard(study.given),
            ..Recipe::plain(plan, study, None)
        };
        let blurred = study.wild.iter().filter(|wild| !wild.is_beyond_a_gap).count();
        // A stream goes on to learn its wild rows, unless it is live: then its guard holds them in.
        let is_exposed = template.adaptation.is_none() && !study.wild.is_empty();
        let needs_huber = if plan.is_streamed() { is_exposed } else { blurred >= CONTAMINATED };
        if needs_huber {
            template.chosen.loss.get_or_insert_with(|| "huber".into());
        }
        let can_hold_out = study.sample.can_hold_out(data.width);
        let unseen_rows = study.sample.withholds().then(|| study.sample.unseen());
        let search = Search::new(layout, settings);
        Ok(Self { basis, search, is_plain: false, template, horizon, can_hold_out, unseen_rows })
    }

    pub fn is_done(&self) -> bool {
        !matches!(&self.basis, Basis::Distance(distance) if !distance.1.is_done())
            && self.next_trial().is_none()
    }

    /// Does one round of the descent, or one trial.
    pub fn advance(&mut self, study: &Study<'_>) -> Result<()> {
        if let Basis::Distance(distance) = &mut self.basis
            && let (pool, descent) = &mut **distance
            && !descent.is_done()
        {
            descent.advance(pool, self.template.chosen.seed);
        } else if let Some((rung, point)) = self.next_trial() {
            let trial = self.try_out(study, rung, point)?;
            self.search.trials.push(trial);
            if self.has_learned_noise() {
                self.make_plain(study);
            }
        }
        Ok(())
    }

    /// Gives up the learned distance, and starts the search again.
    pub fn make_plain(&mut self, study: &Study<'_>) {
        let chosen = &mut self.template.chosen;
        (chosen.warp, chosen.mix) = (Some(false), Some(false));
        chosen.input_scales = Some(vec![1.0; study.rows().width]);
        (self.basis, self.is_plain) = (Basis::distance(chosen, study), true);
        self.search.trials.clear();
    }

    pub fn finish(mut self, study: &Study<'_>) -> Result<Recipe> {
        while !self.is_done() {
            self.advance(study)?;
        }
        self.choice(study)
    }

    /// A recipe that has had no trial.
    pub fn sketch(mut self, study: &Study<'_>) -> Result<Recipe> {
        if matches!(self.basis, Basis::Distance(_)) && self.template.chosen.input_scales.is_none() {
            self.make_plain(study);
        }
        self.choice(study)
    }

    /// The best recipe so far.
    pub fn choice(&self, study: &Study<'_>) -> Result<Recipe> {
        let (point, step) = self.search.choice();
        self.recipe(study, point, &[step])
    }

    /// How many of the held-out rows, from the first, had no say in the distance either.
    pub fn unseen_rows(&self) -> usize {
        match (&self.basis, self.unseen_rows) {
            (Basis::Distance(distance), Some(withheld)) if distance.1.learns() => withheld,
            _ => usize::MAX,
        }
    }

    /// A guess at the share of the tuning that is done.
    pub fn fraction(&self) -> f64 {
        match &self.basis {
            // It stays ahead of the search that was given up.
            _ if self.is_plain => 0.95 + 0.05 * self.search.fraction(),
            Basis::Distance(distance) => {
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

    fn next_trial(&self) -> Option<(Rung, Point)> {
        self.search.next().filter(|_| self.can_hold_out)
    }

    /// Trials always run on the CPU engine: they are too small to gain from a GPU, and the choices
    /// are then the same whichever engine makes the real passes.
    fn try_out(&self, study: &Study<'_>, rung: Rung, point: Point) -> Result<Trial> {
        let (data, chosen, steps) =
            (study.rows(), &self.template.chosen, self.search.steps(rung, point));
        let mut recipe = self.recipe(study, point, &steps)?;
        let targets: Vec<usize> =
            (0..data.outputs).step_by(data.outputs.div_ceil(TRIAL_TARGETS)).collect();
        recipe.layout = recipe.layout.with_targets(targets.len());
        recipe.targets = targets.iter().map(|&target| recipe.targets[target]).collect();
        let work = Work::new(&recipe.layout, chosen, data.len()).with_inputs(data.width);
        let ((count, passes), loss) = (work.trial(rung), recipe.loss()?);
        let rows: Table = data.gather(study.sample.first(count)).with_only_targets(&targets);
        let training = TrainingSet::trial(recipe, rows.view(), study.sample.folds_of_first(count));
        let mut learner = training.learner(&Compute::cpu())?;
        let mut trial = Trial {
            rung,
            point,
            step: steps[0],
            error: f64::MAX,
            beats_the_mean: false,
            typical: 0.0,
        };
        let mut stopping = Stopping::new();
        for pass in 1..=passes {
            match training.learn_pass(&mut learner, rows.view(), pass - 1) {
                Err(Error::Diverged { .. }) => break,
                other => other?,
            };
            if pass == passes || (chosen.epochs.is_none() && Stopping::is_due(pass)) {
                let mut validations = training.validate(&learner, rows.view())?;
                validations.iter_mut().for_each(|validation| drop(validation.shift(loss)));
                let errors = validations.iter().map(|validation| validation.error(loss));
                let (error, lane) =
                    errors.zip(0..).fold((f64::MAX, 0), |a, b| if b.0 < a.0 { b } else { a });
                if stopping.observe(error) {
                    (trial.error, trial.step) =
                        (error, steps.get(lane).copied().unwrap_or(trial.step));
                    trial.beats_the_mean =
                        validations[lane].beats_the_mean(self.unseen_rows(), loss);
                    trial.typical = validations[lane].typical();
                }
                if stopping.has_stalled() {
                    break;
                }
            }
        }
        Ok(trial)
    }

    /// The recipe at a point of the search. Unless a schedule is given, it has these multiples of
    /// the stable step.
    fn recipe(&self, study: &Study<'_>, point: Point, steps: &[f64]) -> Result<Recipe> {
        let mut recipe = self.template.clone();
        recipe.chosen.loss_width = recipe.chosen.loss_width.or(self.loss_width(recipe.loss()?));
        let learns_slope = recipe.chosen.learns_slope(&recipe.layout);
        let slope_kernel = match recipe.layout.grid().map(grid_length) {
            Some(typical) if learns_slope => Some(match recipe.chosen.gram.clone() {
                Some(table) => Gram::Table(table),
                None => Gram::Kernel(self.kernel(&mut recipe.chosen, point, typical)?),
            }),
            _ => None,
        };
        self.transform(&mut recipe, point, slope_kernel.as_ref())?;

        let probe = study.rows().gather(study.sample.first(PROBE_ROWS));
        let probe = recipe.transform.apply(&probe.inputs);
        let probe: Vec<&[f64]> = probe.chunks(recipe.transform.features()).collect();
        if !learns_slope {
            let squares = probe.windows(2).map(|pair| squared_distance(pair[0], pair[1]));
            let typical = positive_quantile(squares, 0.5).sqrt();
            recipe.kernel = Some(self.kernel(&mut recipe.chosen, point, typical)?);
        }
        recipe.kappa_sq =
            positive_quantile(probe.iter().map(|input| recipe.energy(input)), ORDINARY);
        if learns_slope {
            // Whitened features have no unit of their own; this one makes a step of 1 the stable one.
            recipe.transform.matrix.iter_mut().for_each(|entry| *entry /= recipe.kappa_sq.sqrt());
            recipe.kappa_sq = 1.0;
        }
        recipe.schedules = if recipe.chosen.has_schedule() {
            recipe.chosen.schedules(recipe.kappa_sq, self.horizon)?
        } else {
            steps.iter().map(|step| Schedule::constant(tidy(step / recipe.kappa_sq))).collect()
        };
        Ok(recipe)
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
        recipe: &mut Recipe,
        point: Point,
        slope_kernel: Option<&Gram>,
    ) -> Result<()> {
        match &self.basis {
            Basis::Distance(distance) => {
                let (pool, descent) = &**distance;
                let (form, mut metric) =
                    (Form::new(&recipe.chosen, recipe.inputs()), descent.metric(pool));
                metric.scales = recipe.chosen.input_scales.get_or_insert(metric.scales).clone();
                (recipe.chosen.warp, recipe.chosen.mix) = (Some(form.warp), Some(form.mix));
                let shares = metric.relevance();
                let by_column = |it: &Encoding| {
                    it.spans().map(|span| shares[span].iter().fold(0.0, |a, b| a + b)).collect()
                };
                recipe.relevance = Some(recipe.encoding.as_ref().map_or(shares.clone(), by_column));
                recipe.transform = Transform::of_metric(&metric);
            }
            Basis::Curves(whitening) => {
                let share = *recipe.chosen.whitening.get_or_insert(tidy(point.whitening()));
                recipe.transform = whitening.transform(slope_kernel, share)?;
            }
            Basis::AsGiven => {}
        }
        Ok(())
    }

    /// The kernel at a point of the search, which is also recorded as chosen.
    fn kernel(&self, chosen: &mut Settings, point: Point, typical_distance: f64) -> Result<Kernel> {
        let family = self.search.kernel(point);
        let searched =
            family.length_scale().map(|_| tidy(typical_distance * point.length_factor()));
        (chosen.kernel, chosen.length_scale) =
            (Some(family.name().into()), chosen.length_scale.or(searched));
        Kernel::named(family.name(), chosen.length_scale)
    }
}
