//! The online learner, for both regressions.

mod advance;
mod builder;
mod divergence;
#[cfg(feature = "model-file")]
mod saved;

use std::{fmt, ops::Range};

pub use builder::LearnerBuilder;
#[cfg(feature = "tune")]
pub(crate) use builder::check_channels;
use divergence::DivergenceMonitor;

use crate::{
    Compute, Error, Model, Notice, Result, Schedule, Space,
    engine::{Channels, Iterate, Runner},
};

/// Learns a function from a stream, one exact step a sample:
///
/// ```text
/// prediction = ⟨f, sample⟩
/// f ← (1 − γ_t λ_t) f + γ_t (y − prediction) · direction
/// ```
///
/// The direction is K(x, ·) for a point and L_K X for a curve. Inputs, targets and results are flat
/// slices, row after row. The same rows, settings and device give the same bits, however they are
/// split into calls and however many threads there are. A call that fails changes nothing.
///
/// ```
/// use kernstream::{Kernel, Learner, Schedule, Space};
///
/// let space = Space::points(Kernel::gaussian(0.1)?, 1)?;
/// let mut learner = Learner::builder(space).schedule(Schedule::constant(0.5)).build()?;
///
/// let inputs: Vec<f64> = (0..2000).map(|t| (t as f64 * 0.618).fract()).collect();
/// let targets: Vec<f64> = inputs.iter().map(|x| (6.0 * x).sin()).collect();
/// let predictions = learner.learn(&inputs, &targets)?;
///
/// assert_eq!(predictions[0], 0.0); // Made before anything was learned.
/// assert!((learner.predict(&[0.25])?[0] - 1.5_f64.sin()).abs() < 0.01);
/// # Ok::<(), kernstream::Error>(())
/// ```
#[derive(Clone)]
pub struct Learner {
    runner: Runner,
    loss: crate::Loss,
    schedules: Vec<Schedule>,
    monitor: DivergenceMonitor,
    starts_approximate: bool,
}

impl Learner {
    /// Every lane's current prediction, by row, then replicate and lane. A row is one input, which
    /// all replicates answer.
    pub fn predict(&self, inputs: &[f64]) -> Result<Vec<f64>> {
        let mut predictions = self.runner.predict(inputs)?;
        self.blank_diverged(&mut predictions, None);
        Ok(predictions)
    }

    /// Like [`Learner::predict`], for the average of the iterates.
    pub fn predict_averaged(&self, inputs: &[f64]) -> Result<Vec<f64>> {
        let mut averaged = self.runner.state().clone();
        let averages = self.averages(&averaged.iterates)?;
        averaged.iterates = averages.into_iter().map(Iterate::new).collect();
        averaged.average = None;
        let runner = Runner::new(self.space().clone(), averaged, self.compute());
        let mut predictions = runner.predict(inputs)?;
        self.blank_diverged(&mut predictions, None);
        Ok(predictions)
    }

    /// The current functions, an output for each lane; that of a diverged lane is 0. Under a budget,
    /// the newest terms are projected too.
    pub fn model(&self) -> Result<Model> {
        self.model_of(0)
    }

    /// Like [`Learner::model`], for the average of the iterates.
    pub fn averaged_model(&self) -> Result<Model> {
        self.extract(0, true)
    }

    /// Like [`Learner::model`], for one of several replicates.
    pub fn model_of(&self, replicate: usize) -> Result<Model> {
        self.extract(replicate, false)
    }

    /// The space that it learns in.
    pub fn space(&self) -> &Space {
        self.runner.space()
    }

    /// The schedules.
    pub fn schedules(&self) -> &[Schedule] {
        &self.schedules
    }

    /// How many samples it has learned: the last t.
    pub fn samples(&self) -> u64 {
        self.runner.state().samples
    }

    /// The engine in use, which after a fall-back is the CPU.
    pub fn compute(&self) -> Compute {
        self.runner.compute()
    }

    /// The sample at which this schedule diverged, if it has. Its lanes predict NaN from there on,
    /// while the others carry on; when none would be left, learning fails with [`Error::Diverged`].
    pub fn diverged(&self, schedule: usize) -> Option<u64> {
        self.monitor.diverged.get(schedule).copied().flatten()
    }

    /// What a user should be told: that the GPU was given up, if it was.
    pub fn engine_notices(&self) -> Vec<Notice> {
        self.runner.notices()
    }

    /// Carries on with another engine or precision.
    pub fn set_compute(&mut self, compute: Compute) -> Result<()> {
        let mut runner = Runner::new(self.space().clone(), self.runner.state().clone(), compute);
        runner.warm_up()?;
        self.runner = runner;
        Ok(())
    }

    /// The same, for an engine that has been seen to work. It starts when it is first needed.
    pub(crate) fn move_to(&mut self, compute: Compute) {
        self.runner = Runner::new(self.space().clone(), self.runner.state().clone(), compute);
    }

    /// Forgets the average so far, and begins a new one with the next sample.
    pub fn restart_average(&mut self) {
        if let Some(average) = self.runner.state().average {
            self.runner.restart_average(average.power, self.samples());
        }
    }

    /// Drops the lanes of all other schedules.
    pub fn keep_schedule(&mut self, schedule: usize) -> Result<()> {
        if let Some(sample) = self.diverged(schedule) {
            return Err(Error::Diverged { sample });
        }
        self.keep_lanes(schedule..schedule.saturating_add(1), 0..self.channels().targets)
    }

    /// Drops the lanes of all other targets.
    pub fn keep_targets(&mut self, targets: Range<usize>) -> Result<()> {
        self.keep_lanes(0..self.schedules.len(), targets)
    }

    pub(crate) fn channels(&self) -> Channels {
        self.runner.state().channels
    }

    /// The largest size of any target so far, or of the starting function.
    pub(crate) fn largest_target(&self) -> f64 {
        self.monitor.largest_target
    }

    /// The support size of its model and whether that is approximate, if no compaction is needed to
    /// tell. Making the model would copy the whole support.
    pub(crate) fn outline(&self) -> Option<(usize, bool)> {
        let state = self.runner.state();
        let size = state.support().map_or(0, |_| state.terms());
        state.compacting().is_none().then_some((size, self.starts_approximate))
    }

    /// Each channel's coefficients as they stand, with nothing compacted.
    pub(crate) fn coefficients(&self) -> impl Iterator<Item = Vec<f64>> {
        self.runner.state().iterates.iter().map(Iterate::current)
    }

    pub(crate) fn keep_lanes(
        &mut self,
        schedules: Range<usize>,
        targets: Range<usize>,
    ) -> Result<()> {
        let all = self.channels();
        if self.runner.state().stepping() < all.schedules {
            return Err(Error::setting("schedule", "means are kept, so no lane can be dropped"));
        }
        for (name, kept, count) in
            [("schedule", &schedules, all.schedules), ("targets", &targets, all.targets)]
        {
            if kept.is_empty() || kept.end > count {
                return Err(Error::setting(name, format!("cannot keep {kept:?} of {count}")));
            }
        }
        self.runner.keep_lanes(schedules.clone(), targets);
        self.schedules = self.schedules[schedules.clone()].to_vec();
        self.monitor.diverged = self.monitor.diverged[schedules].to_vec();
        Ok(())
    }

    pub(crate) fn extract(&self, replicate: usize, is_averaged: bool) -> Result<Model> {
        let state = self.runner.fully_compacted()?;
        let channels = self.channels();
        let Some(iterates) = state.iterates.chunks(channels.lanes()).nth(replicate) else {
            let problem = format!("must be below {}, not {replicate}", channels.replicates);
            return Err(Error::setting("replicate", problem));
        };
        let columns = if is_averaged {
            self.averages(iterates)?
        } else {
            iterates.iter().map(Iterate::current).collect()
        };
        let support = state.support().map(|it| it.points[replicate].clone()).unwrap_or_default();
        let is_approximate =
            self.starts_approximate || state.compacting().is_some_and(|it| it.has_projected);
        Ok(Model::from_columns(self.space().clone(), support, &columns, is_approximate))
    }

    /// Before its first sample, an average is the current iterate.
    fn averages(&self, iterates: &[Iterate]) -> Result<Vec<Vec<f64>>> {
        let Some(total) = self.runner.state().average.map(|it| it.total_weight) else {
            return Err(Error::setting("averaging", "was not set when this learner was built"));
        };
        Ok(iterates
            .iter()
            .map(|f| if total > 0.0 { f.average(total) } else { f.current() })
            .collect())
    }

    /// Writes NaN for lanes that have diverged. `first` is the sample of the first row, if rows are samples.
    fn blank_diverged(&self, predictions: &mut [f64], first: Option<u64>) {
        let channels = self.channels();
        for channel in 0..channels.count() {
            let Some(sample) = self.diverged(channels.schedule_of(channel)) else { continue };
            let sound_rows = first.map_or(0, |first| sample.saturating_sub(first) as usize);
            for row in predictions.chunks_mut(channels.count()).skip(sound_rows) {
                row[channel] = f64::NAN;
            }
        }
    }
}

impl fmt::Debug for Learner {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Learner");
        fields
            .field("space", self.space())
            .field("schedules", &self.schedules)
            .field("samples", &self.samples());
        fields.finish_non_exhaustive()
    }
}
