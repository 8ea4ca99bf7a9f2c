//! A learner's settings, checked once.

use super::{Learner, divergence::DivergenceMonitor};
use crate::{
    Averaging, Compute, Error, Loss, Model, Result, Schedule, Space,
    engine::{Channels, CompactionState, Means, Runner, State, check_budget},
};

/// The most recursions that can run side by side.
const MAX_CHANNELS: usize = 16_384;

/// Settings for a [`Learner`], from [`Learner::builder`]. Only the schedule has no default.
#[derive(Clone, Debug)]
#[must_use]
pub struct LearnerBuilder {
    space: Space,
    start: Option<Model>,
    schedules: Vec<Schedule>,
    loss: Loss,
    targets: usize,
    replicates: usize,
    /// The power, and the samples before the average begins.
    averaging: Option<(f64, u64)>,
    merges_repeats: bool,
    budget: Option<usize>,
    landmarks: Option<Vec<f64>>,
    follows: bool,
    means: Option<Means>,
    compute: Compute,
}

impl Learner {
    /// Starts from the function 0.
    pub fn builder(space: Space) -> LearnerBuilder {
        LearnerBuilder {
            space,
            start: None,
            schedules: Vec::new(),
            loss: Loss::Squared,
            targets: 1,
            replicates: 1,
            averaging: None,
            merges_repeats: false,
            budget: None,
            landmarks: None,
            follows: false,
            means: None,
            compute: Compute::default(),
        }
    }

    /// Starts from a given function, with a target for each of its outputs. Time starts at t = 1.
    pub fn builder_from(model: &Model) -> LearnerBuilder {
        let builder = Self::builder(model.space().clone()).targets(model.outputs());
        LearnerBuilder { start: Some(model.clone()), ..builder }
    }
}

impl LearnerBuilder {
    /// The step and regularization.
    pub fn schedule(self, schedule: Schedule) -> Self {
        self.schedules([schedule])
    }

    /// Several schedules, which run as lanes: they share every kernel value.
    pub fn schedules(self, schedules: impl IntoIterator<Item = Schedule>) -> Self {
        Self { schedules: schedules.into_iter().collect(), ..self }
    }

    /// What a residual costs; by default its square.
    pub fn loss(self, loss: Loss) -> Self {
        Self { loss, ..self }
    }

    /// How many targets a sample has. Each runs as a lane under each schedule, and the lane's index
    /// is `schedule * targets + target`.
    pub fn targets(self, targets: usize) -> Self {
        Self { targets, ..self }
    }

    /// Independent streams that advance together, in the same dispatches. A row then holds one
    /// input for each, and likewise the targets.
    pub fn replicates(self, replicates: usize) -> Self {
        Self { replicates, ..self }
    }

    /// Also keeps the average of the iterates, in which the t-th weighs t^`power`. Use 0 for the
    /// plain average; up to 8 forgets the start sooner.
    pub fn average(self, power: f64) -> Self {
        self.average_after(0, power)
    }

    /// The same, of the iterates after this many samples.
    pub(crate) fn average_after(self, samples: u64, power: f64) -> Self {
        Self { averaging: Some((power, samples)), ..self }
    }

    /// Whether a point that is already in the support adds to its coefficient. The trajectory is the
    /// same, but further passes over the same rows no longer grow the support.
    pub fn merge_repeats(self, merges_repeats: bool) -> Self {
        Self { merges_repeats, ..self }
    }

    /// Bounds the support, and so the memory and the time a sample. The first `budget` distinct
    /// points become landmarks, and other terms are projected onto their span: the result is then
    /// approximate. Curves need no budget, and ignore it.
    pub fn budget(self, budget: usize) -> Self {
        Self { budget: Some(budget), ..self }
    }

    /// Like a [budget](Self::budget), with landmarks of your own; a larger budget adds to them from
    /// the stream. Inputs that are all landmarks give the exact trajectory, in linear time.
    pub fn landmarks(self, points: &[f64]) -> Self {
        Self { landmarks: Some(points.to_vec()), ..self }
    }

    /// Lets a budget's landmarks make way for recent points, and has the last schedules hold any `means`.
    pub(crate) fn following(self, means: Option<Means>) -> Self {
        Self { follows: true, means, ..self }
    }

    /// The engine and precision.
    pub fn compute(self, compute: Compute) -> Self {
        Self { compute, ..self }
    }

    /// Checks the settings and starts the engine.
    pub fn build(self) -> Result<Learner> {
        let channels = Channels {
            replicates: self.replicates,
            schedules: self.schedules.len(),
            targets: self.targets,
        };
        check_channels(channels, &self.schedules)?;
        let loss = self.loss.check()?;
        if let Some((power, _)) = self.averaging {
            Averaging::Power(power).check()?;
        }

        let (mut support, mut functions) = self.starting_point(channels)?;
        let compacting = self.compacting(&mut support, &mut functions)?;
        let state = State::new(&self.space, channels, support, functions);
        let mut runner = Runner::new(self.space, state, self.compute);
        if let Some(compacting) = compacting {
            runner.start_compacting(compacting)?;
        }
        if let Some((power, since)) = self.averaging {
            runner.restart_average(power, since);
        }
        runner.warm_up()?;
        let state = runner.state();
        let mut monitor =
            DivergenceMonitor::new(channels.schedules, state.pending_amplitude(), &state.iterates);
        // A quantile lies this far from even a target of 0.
        monitor.largest_target = monitor.largest_target.max(loss.ramp().tilt.abs());
        let starts_approximate = self.start.is_some_and(|model| model.is_approximate());
        Ok(Learner { runner, loss, schedules: self.schedules, monitor, starts_approximate })
    }

    /// The support, and each channel's coefficients.
    fn starting_point(&self, channels: Channels) -> Result<(Vec<f64>, Vec<Vec<f64>>)> {
        let (support, functions) = match &self.start {
            Some(model) => (model.support().to_vec(), model.columns()),
            None => (Vec::new(), vec![vec![0.0; self.space.grid().map_or(0, |grid| grid.len())]]),
        };
        if ![1, channels.targets].contains(&functions.len()) {
            let problem = format!(
                "must be the model's {} outputs, not {}",
                functions.len(),
                channels.targets
            );
            return Err(Error::setting("targets", problem));
        }
        Ok((support, functions.into_iter().cycle().take(channels.count()).collect()))
    }

    /// How the support is kept small, if it is. Any landmarks are put first.
    fn compacting(
        &self,
        support: &mut Vec<f64>,
        functions: &mut [Vec<f64>],
    ) -> Result<Option<CompactionState>> {
        let mut budget = self.budget.map(check_budget).transpose()?;
        let is_wanted = self.merges_repeats || budget.is_some() || self.landmarks.is_some();
        if !is_wanted || self.space.grid().is_some() {
            return Ok(None);
        } else if self.replicates > 1 {
            return Err(Error::setting(
                "replicates",
                "cannot go with a budget or with merged repeats",
            ));
        }
        if let Some(landmarks) = &self.landmarks {
            let blame = |error| Error::setting("landmarks", error);
            let given = self.space.count_rows(landmarks, 1).map_err(blame)?;
            let zero =
                Model::new(self.space.clone(), landmarks, &vec![0.0; given])?.compacted(None)?;
            let count = check_budget(zero.coefficients().len()).map_err(blame)?;
            if *budget.get_or_insert(count) < count {
                return Err(Error::setting(
                    "budget",
                    format!("must be at least the {count} landmarks"),
                ));
            }
            support.splice(..0, zero.support().iter().copied());
            functions.iter_mut().for_each(|function| drop(function.splice(..0, vec![0.0; count])));
        }
        let follows = self.follows && budget.is_some();
        let means = self.means.clone();
        Ok(Some(CompactionState { follows, means, ..CompactionState::within(budget) }))
    }
}

pub(crate) fn check_channels(channels: Channels, schedules: &[Schedule]) -> Result<()> {
    let counts = [
        ("schedule", channels.schedules),
        ("targets", channels.targets),
        ("replicates", channels.replicates),
    ];
    let mut product: usize = 1;
    for (name, count) in counts {
        product = product.saturating_mul(count);
        if count == 0 {
            return Err(Error::setting(name, "there must be at least one"));
        } else if product > MAX_CHANNELS {
            let problem =
                format!("schedules × targets × replicates must be at most {MAX_CHANNELS}");
            return Err(Error::setting(name, problem));
        }
    }
    schedules.iter().try_for_each(Schedule::check)
}
