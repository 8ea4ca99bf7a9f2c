//! Simulates a study in short increments, between which it can be saved.
//!
//! The work is a list of [`Task`]s. A task runs [in the problem's eigenbasis](eigenbasis) if it
//! can, and otherwise [through a learner](learner).

mod checkpoint;
mod eigenbasis;
mod learner;
mod runs;
mod streams;
mod task;

use std::{ops::Range, sync::Arc};

use self::{
    eigenbasis::EigenbasisRunner,
    learner::LearnerRunner,
    task::{PreparedCase, Task, TaskRunner},
};
use crate::{
    Compute, Engine, Error, Precision, Result,
    lab::{
        numerics::Generator,
        studies::{Study, check_replicates},
    },
};

pub use runs::Runs;
pub(super) use runs::{DIVERGED, Trajectory};
pub(super) use streams::{ReplicateStreams, SampleOrigin};

impl Study {
    /// Simulates some replicates, as one worker's share of a larger job. `job::simulate` adds
    /// checkpoints and progress.
    pub fn simulate(&self, replicates: Range<u64>, compute: &Compute) -> Result<Runs> {
        Simulation::new(self, replicates, compute)?.finish()
    }
}

/// A study under way.
pub(crate) struct Simulation {
    study: Study,
    replicates: Range<u64>,
    compute: Compute,
    tasks: Vec<Task>,
    /// The tasks that are over, and the steps that the next has taken.
    finished: usize,
    time: u64,
    runner: Option<Box<dyn TaskRunner>>,
    /// By task, stop and replicate: two distances.
    readings: Vec<f64>,
    /// For each case: a step by which it had diverged.
    diverged: Vec<Option<u64>>,
    /// Every engine that has had a part.
    engines: Vec<String>,
    notices: Vec<String>,
}

impl Simulation {
    pub fn new(study: &Study, replicates: Range<u64>, compute: &Compute) -> Result<Self> {
        study.validate()?;
        check_replicates(&replicates)?;
        if study.generator == Generator::Counter && replicates.end > u32::MAX.into() {
            return Err(Error::setting(
                "replicates",
                "the counter generator numbers them in 32 bits",
            ));
        }
        let mut tasks = Vec::new();
        for (index, case) in
            study.effective_cases()?.iter().enumerate().filter(|_| !replicates.is_empty())
        {
            let prepared = Arc::new(PreparedCase::new(study, case, compute)?);
            let group = replicates_per_task(&prepared)?;
            let all = replicates.clone();
            for first in all.clone().step_by(group) {
                let replicates = first..all.end.min(first + group as u64);
                tasks.extend(prepared.lane_groups().into_iter().map(|lanes| Task {
                    case: index,
                    prepared: prepared.clone(),
                    replicates: replicates.clone(),
                    lanes,
                }));
            }
        }
        Ok(Self {
            study: study.clone(),
            replicates,
            compute: compute.clone(),
            tasks,
            finished: 0,
            time: 0,
            runner: None,
            readings: Vec::new(),
            diverged: vec![None; study.cases.len()],
            engines: Vec::new(),
            notices: Vec::new(),
        })
    }

    pub fn is_done(&self) -> bool {
        self.finished == self.tasks.len()
    }

    /// The steps taken, over all replicates, and their share of the whole.
    #[cfg(feature = "data")]
    pub fn progress(&self) -> (u64, f64) {
        let steps = |task: &Task, time: u64| time.saturating_mul(task.replicate_count() as u64);
        let whole = |tasks: &[Task]| {
            tasks.iter().map(|task| steps(task, task.end())).fold(0, u64::saturating_add)
        };
        let current = self.tasks.get(self.finished).map_or(0, |task| steps(task, self.time));
        let done = whole(&self.tasks[..self.finished]).saturating_add(current);
        (done, done as f64 / whole(&self.tasks).max(1) as f64)
    }

    #[cfg(feature = "data")]
    pub fn take_notices(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notices)
    }

    /// Does one short increment of the work.
    pub fn advance(&mut self) -> Result<()> {
        let Some(task) = self.tasks.get(self.finished).cloned() else { return Ok(()) };
        if self.diverged[task.case].is_none() {
            let stepped = self.step(&task);
            self.recover(stepped)?;
        }
        if self.time == task.end() || self.diverged[task.case].is_some() {
            self.end_task();
        }
        Ok(())
    }

    fn end_task(&mut self) {
        self.finished += 1;
        self.time = 0;
        self.runner = None;
        self.readings.resize(self.readings_before(self.finished), DIVERGED);
    }

    /// Takes whatever steps are left. It is an error if every case diverges.
    pub fn finish(mut self) -> Result<Runs> {
        while !self.is_done() {
            self.advance()?;
        }
        if let Some(Some(sample)) = self.diverged.iter().min() {
            return Err(Error::Diverged { sample: *sample });
        }
        let blank = |&diverged| Trajectory { diverged, ..Trajectory::default() };
        let mut runs =
            vec![Vec::from_iter(self.diverged.iter().map(blank)); self.replicates.clone().count()];
        let mut readings = &self.readings[..];
        for task in &self.tasks {
            let mut read: Vec<_> = task
                .stops()
                .into_iter()
                .map(|it| (it, readings.split_off(..2 * task.replicate_count())))
                .collect();
            read.sort_by_key(|&((lane, _), _)| lane);
            for ((_, stop), distances) in read {
                for (replicate, distances) in
                    task.replicates.clone().zip(distances.unwrap_or_default().chunks(2))
                {
                    runs[(replicate - self.replicates.start) as usize][task.case]
                        .add(stop, distances);
                }
            }
        }
        Ok(Runs::new(self.study, self.engines, self.replicates.zip(runs)))
    }

    fn step(&mut self, task: &Task) -> Result<()> {
        let runner = match &mut self.runner {
            Some(runner) => runner,
            none => none.insert(start(task, &self.compute)?),
        };
        let time = self.time;
        let stops = task.stops();
        let stride = runner.stride(time);
        let next_stop = stops.iter().map(|(_, stop)| stop.time).find(|&stop| stop > time);
        let until = next_stop.unwrap_or(time).min((time / stride + 1) * stride);
        runner.advance(time..until, task.lanes().partition_point(|lane| lane.end() <= time))?;
        for &(lane, stop) in stops.iter().filter(|(_, stop)| stop.time == until) {
            runner.measure(lane, stop)?;
        }
        self.time = until;
        // A GPU is not waited for until it must be.
        if until == task.end() || self.compute.engine() != Engine::Gpu {
            self.collect(task)?;
        }
        Ok(())
    }

    fn collect(&mut self, task: &Task) -> Result<()> {
        let Some(runner) = &mut self.runner else { return Ok(()) };
        let mut readings = runner.readings()?;
        let is_widened = task.prepared.is_modal && self.compute.engine() == Engine::Cpu;
        let engine = match is_widened {
            true => self.compute.clone().with_precision(Precision::F64).to_string(),
            false => self.compute.to_string(),
        };
        if !self.engines.contains(&engine) {
            self.engines.push(engine);
        }
        let known = self.readings.len() - self.readings_before(self.finished);
        let limit = task.prepared.limit();
        let is_bad = |distance: &f64| !(..=limit).contains(distance);
        if task.prepared.is_swept {
            readings.iter_mut().filter(|it| is_bad(it)).for_each(|it| *it = DIVERGED);
        } else if let Some(first_bad) = readings.iter().position(is_bad) {
            let (_, stop) = task.stops()[(known + first_bad) / (2 * task.replicate_count())];
            return Err(Error::Diverged { sample: stop.time });
        }
        self.readings.extend(readings);
        Ok(())
    }

    /// Divergence ends only its own case, or in a sweep its own task. A GPU that may fall back leaves its task to the CPU.
    fn recover(&mut self, outcome: Result<()>) -> Result<()> {
        let may_fall_back = self.compute.falls_back && self.compute.engine() == Engine::Gpu;
        match outcome {
            Err(Error::Diverged { .. }) if self.tasks[self.finished].prepared.is_swept => {
                self.readings.truncate(self.readings_before(self.finished));
                self.end_task();
            }
            Err(Error::Diverged { sample }) => {
                self.diverged[self.tasks[self.finished].case] = Some(sample)
            }
            Err(
                error @ (Error::Device(_) | Error::Setting { name: "engine" | "precision", .. }),
            ) if may_fall_back => {
                self.notices.push(format!("{error}; carrying on with the cpu engine"));
                self.compute = self.compute.on_cpu();
            }
            other => return other,
        }
        self.time = 0;
        self.runner = None;
        self.readings.truncate(self.readings_before(self.finished));
        Ok(())
    }

    fn readings_before(&self, task: usize) -> usize {
        let stops = |task: &Task| task.lanes().iter().map(|lane| lane.stops.len()).sum::<usize>();
        self.tasks[..task].iter().map(|task| 2 * task.replicate_count() * stops(task)).sum()
    }
}

/// How many replicates of a case run together.
fn replicates_per_task(prepared: &PreparedCase) -> Result<usize> {
    match &prepared.origin {
        SampleOrigin::BuiltIn(population) if prepared.is_modal => {
            Ok(eigenbasis::replicates_per_task(population, prepared.widest_group()))
        }
        origin => Ok(learner::replicates_per_task(origin.space()?.width(), &prepared.lanes)),
    }
}

fn start(task: &Task, compute: &Compute) -> Result<Box<dyn TaskRunner>> {
    Ok(match &task.prepared.origin {
        SampleOrigin::BuiltIn(population) if task.prepared.is_modal => {
            Box::new(EigenbasisRunner::new(task.clone(), population.clone(), compute)?)
        }
        _ => Box::new(LearnerRunner::new(task.clone(), &compute.pinned())?),
    })
}
