//! A fit of rows in memory, which its caller advances.
//!
//! It tunes, makes [`passes`] over the rows until held-out error stalls, and ends with an
//! [`assessment`] and a slope's [standard errors](jackknife). Few rows also get [`nested`] folds.

mod assessment;
mod jackknife;
mod nested;
mod passes;

use std::fmt;

use self::nested::NestedFolds;
pub(crate) use self::passes::{PassPosition, PassRunner};
use super::{
    layout::Layout,
    model::{ModelSpec, Regressor},
    plan::{FitPlan, RowAccess},
    report::{Progress, Stage, Trace},
    rows::Rows,
    search::{TrainingSet, Tuner, TuningData, raw_spec},
    settings::Settings,
    work::Work,
};
use crate::{Compute, Error, Notice, Result, engine::Stopwatch};

/// Tunes and learns rows in memory, in steps of about a second or less. Between steps, the caller
/// may show progress, save the fit or give up; the model does not depend on where that happens.
///
/// ```
/// use kernstream::Compute;
/// use kernstream::tune::{Fit, Layout, Rows, Settings};
///
/// let (inputs, targets) = ([1.0, 2.0, 3.0, 4.0, 5.0], [2.0, 4.0, 6.0, 8.0, 10.0]);
/// let rows = Rows::new(&inputs, &targets);
/// let mut fit = Fit::new(Layout::points(1), rows, &Settings::default(), &Compute::cpu())?;
/// while !fit.is_done() {
///     fit.advance()?;
///     eprintln!("{}: {:.0}%", fit.progress().stage, 100.0 * fit.progress().fraction);
/// }
/// assert_eq!(fit.finish()?.samples(), 5);
/// # Ok::<(), kernstream::Error>(())
/// ```
pub struct Fit<'a> {
    pub(crate) tuning_data: TuningData<'a>,
    pub(crate) plan: FitPlan,
    /// `None` for a raw fit, and for one like another model.
    pub(crate) tuner: Option<Tuner>,
    /// The choices of the model that this fit is like.
    borrowed: Option<ModelSpec>,
    pub(crate) nested: NestedFolds,
    /// `None` until the tuning is over.
    pub(crate) passes: Option<PassRunner>,
    pub(crate) compute: Compute,
    step_limit: usize,
    /// The notices that have been taken.
    told: usize,
    seconds: f64,
}

impl<'a> Fit<'a> {
    /// Checks the rows and the settings, and gets ready for the first step.
    pub fn new(
        layout: Layout,
        rows: Rows<'a>,
        settings: &Settings,
        compute: &Compute,
    ) -> Result<Self> {
        Self::start(layout, rows, settings, None, 0, compute)
    }

    /// A fit from zero with a model's transform, kernel and schedule, so that the two can be
    /// [merged](Regressor::merge). Unless the model is raw, the rows are shuffled, and the number of
    /// passes is chosen afresh.
    pub fn like(model: &Regressor, rows: Rows<'a>, compute: &Compute) -> Result<Self> {
        Self::start_like(model, rows, 0, compute)
    }

    pub(crate) fn start_like(
        model: &Regressor,
        rows: Rows<'a>,
        later_rows: u64,
        compute: &Compute,
    ) -> Result<Self> {
        let mut spec = model.choices()?;
        if !spec.chosen.raw {
            spec.chosen.epochs = None;
            spec.chosen.shuffle = None;
        }
        Self::start(
            spec.layout.clone(),
            rows,
            &spec.chosen.clone(),
            Some(spec),
            later_rows,
            compute,
        )
    }

    /// The rows may be a random sample, whose model goes on to learn `later_rows` more.
    pub(crate) fn start(
        layout: Layout,
        rows: Rows<'a>,
        settings: &Settings,
        borrowed: Option<ModelSpec>,
        later_rows: u64,
        compute: &Compute,
    ) -> Result<Self> {
        let access = RowAccess::Held(layout.shape(rows).len());
        let plan = FitPlan::resolve(layout, settings, access)?.followed_by(later_rows);
        let compute = &compute.clone().expecting(plan.work().total());
        let plan = plan.with_fast_gpu(compute.has_fast_gpu());
        let data = plan.admit(rows)?;
        if data.len() == 0 {
            return Err(Error::Input("there are no rows to learn from".into()));
        }
        let has_value =
            |target: usize| (0..data.len()).any(|row| !data.target(row)[target].is_nan());
        if let Some(target) = (0..data.outputs).find(|&target| !has_value(target)) {
            let name = &plan.layout().columns()?.targets()[target].clone();
            return Err(Error::Input(format!("no row has a value of the target {name:?}")));
        }
        plan.unaveraged()?;
        plan.require_memory()?;
        let stopwatch = Stopwatch::start(compute);
        let tuning_data = TuningData::new(&plan, data, borrowed.as_ref())?;
        let tunes = !settings.raw && borrowed.is_none();
        let mut fit = Self {
            tuner: tunes.then(|| Tuner::new(&plan, &tuning_data)).transpose()?,
            nested: if tunes { NestedFolds::of(&tuning_data) } else { NestedFolds::default() },
            borrowed,
            tuning_data,
            plan,
            passes: None,
            compute: compute.clone(),
            step_limit: usize::MAX,
            told: 0,
            seconds: stopwatch.seconds(),
        };
        if fit.tuner.is_none() {
            fit.begin_passes()?;
        }
        Ok(fit)
    }

    /// Takes one step, and returns the samples of the first pass that it settled, which are often
    /// none. Where lists give several schedules, they all come once the best is known.
    ///
    /// After an error the fit is unchanged, so it may go on with [another engine](Self::set_compute).
    pub fn advance(&mut self) -> Result<Trace> {
        let stopwatch = Stopwatch::start(&self.compute);
        let mut trace = Trace::default();
        match (&mut self.passes, &mut self.tuner) {
            (Some(passes), _) if passes.position.is_done => return Ok(trace),
            (Some(passes), _) => {
                trace = passes.advance(&self.tuning_data, &self.nested, self.step_limit)?
            }
            (None, Some(tuner)) if !tuner.is_done() => {
                tuner.advance(&self.tuning_data, &self.compute)?
            }
            (None, _) if !self.nested.is_done(self.plan.layout().targets()) => {
                self.nested.advance(&self.plan, self.tuning_data.given)
            }
            (None, _) => self.begin_passes()?,
        }
        self.seconds += stopwatch.seconds();
        Ok(trace)
    }

    /// Takes whatever steps are left.
    pub fn finish(mut self) -> Result<Regressor> {
        loop {
            self.advance()?;
            let notices = self.notices();
            if let Some(passes) = self.passes.take_if(|passes| passes.position.is_done) {
                return Ok(passes.finish(&self.tuning_data, notices));
            }
        }
    }

    /// The model as far as it has been confirmed, on the CPU, or `None` if no row has been learned.
    /// It is what a fit whose GPU has failed still has to show.
    pub fn salvage(mut self) -> Result<Option<Regressor>> {
        let notices = self.notices();
        let Some(mut passes) = self.passes.take().filter(|passes| passes.samples() > 0) else {
            return Ok(None);
        };
        passes.cut_short(self.tuning_data.given)?;
        Ok(Some(passes.finish(&self.tuning_data, notices)))
    }

    /// Whether no step is left.
    pub fn is_done(&self) -> bool {
        self.passes.as_ref().is_some_and(|passes| passes.position.is_done)
    }

    /// How far it has come.
    pub fn progress(&self) -> Progress {
        let work = self.work();
        let tuning = if self.tuner.is_none() { 0.0 } else { work.tuning() };
        let total = tuning + work.total();
        let (stage, done) = match self.passes.as_ref().map(|passes| &passes.position) {
            None => (Stage::Tuning, tuning * self.tuner.as_ref().map_or(0.0, Tuner::fraction)),
            Some(at) if at.is_done => (Stage::Done, total),
            Some(at) => (
                Stage::Learning { pass: at.passes + 1 },
                tuning + work.until(at.passes, at.samples),
            ),
        };
        Progress {
            stage,
            fraction: (done / total).min(1.0),
            samples: self.passes.as_ref().map_or(0, PassRunner::samples),
        }
    }

    /// Lets no step learn more than this many samples. It never changes the result.
    #[doc(hidden)]
    pub fn limit_step(&mut self, samples: usize) {
        self.step_limit = samples.max(1);
    }

    /// The notices that have not been taken yet.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        let mut notices = self.notices();
        let told = std::mem::replace(&mut self.told, notices.len());
        notices.split_off(told.min(notices.len()))
    }

    /// What the engine has to say, as for [`Learner::engine_notices`](crate::Learner::engine_notices).
    pub fn engine_notices(&self) -> Vec<Notice> {
        self.passes.as_ref().map(|passes| passes.learner.engine_notices()).unwrap_or_default()
    }

    /// The time spent tuning and learning since the fit was made or resumed, without compiling shaders.
    pub fn seconds(&self) -> f64 {
        self.seconds
    }

    /// Carries on with another engine or precision.
    pub fn set_compute(&mut self, compute: Compute) -> Result<()> {
        if let Some(PassRunner { learner, best, .. }) = &mut self.passes {
            best.iter_mut()
                .chain([learner])
                .try_for_each(|learner| learner.set_compute(compute.clone()))?;
        }
        self.compute = compute;
        Ok(())
    }

    pub(crate) fn begin_passes(&mut self) -> Result<()> {
        let tuning_data = &self.tuning_data;
        let (spec, unseen_rows) = match (&self.tuner, &self.borrowed) {
            (Some(tuner), _) => (tuner.choice(tuning_data)?, tuner.unseen_rows()),
            (None, Some(spec)) => {
                let chosen = self.plan.settings().clone();
                let encoding = tuning_data.encoding.clone();
                (ModelSpec { chosen, encoding, ..spec.clone() }, usize::MAX)
            }
            (None, None) => (raw_spec(&self.plan, tuning_data)?, 0),
        };
        let spec = ModelSpec { unaveraged: self.plan.unaveraged()?, ..spec };
        let rows = tuning_data.learned_rows();
        let mut training = TrainingSet::whole(
            spec,
            rows,
            tuning_data.scored_rows(),
            tuning_data.sample.folds(rows),
        );
        if self.tuner.as_ref().is_some_and(|tuner| tuner.keeps_budget == Some(false)) {
            self.plan.drop_budget();
        }
        if self.plan.work().rows() < rows.len() {
            training.restrict_to(tuning_data.sample.first(self.plan.work().rows()));
        }
        self.passes = Some(PassRunner::new(training, self.work(), unseen_rows, &self.compute)?);
        Ok(())
    }

    /// The most rows that the cap on work lets its model ever learn.
    pub(crate) fn most_rows(&self) -> u64 {
        self.plan.work().most_rows() as u64
    }

    fn work(&self) -> Work {
        self.plan.work().with_inputs(self.tuning_data.rows().width)
    }

    fn notices(&self) -> Vec<Notice> {
        let is_sized = self.passes.is_some() || !self.plan.may_drop_budget();
        self.tuning_data
            .notices()
            .chain(self.plan.notice().filter(|_| is_sized))
            .chain(self.passes.as_ref().and_then(PassRunner::notice))
            .collect()
    }
}

impl fmt::Debug for Fit<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Fit").field("progress", &self.progress()).finish_non_exhaustive()
    }
}

impl Regressor {
    /// Chooses whatever `settings` leave open, and learns the rows.
    pub fn fit(
        layout: Layout,
        rows: Rows<'_>,
        settings: &Settings,
        compute: &Compute,
    ) -> Result<Self> {
        Fit::new(layout, rows, settings, compute)?.finish()
    }
}
