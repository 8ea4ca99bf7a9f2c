//! Simulates a study in brief steps, between which it can be saved.
//!
//! The work is a list of *tasks*: some lanes of one case that see the same samples, in some replicates.
//! A task runs [in the problem's modes](modal) if it can, and otherwise [through a learner](learned).

mod learned;
mod modal;
#[cfg(feature = "model-file")]
mod saved;

use std::{ops::Range, sync::Arc};

use super::{
    case::{Case, Norm},
    draws::Generator,
    lanes::{Lane, Steps, Stop},
    runs::{Runs, Trajectory},
    streams::World,
    study::{Study, check_replicates},
};
use crate::{Compute, Engine, Error, Result, engine::modal::Visits};

/// A case, ready to run.
struct Experiment {
    world: World,
    lanes: Vec<Lane>,
    norm: Norm,
    draws: (Generator, u64),
    is_modal: bool,
}

#[derive(Clone)]
struct Task {
    case: usize,
    experiment: Arc<Experiment>,
    replicates: Range<u64>,
    lanes: Range<usize>,
}

/// A task at work. Lanes count from its first, and end in their order.
trait Cohort: Send {
    /// The steps that are worth taking at once. A run is only ever paused at a multiple, or at a stop.
    fn stride(&self) -> u64;

    fn advance(&mut self, times: Range<u64>, first_lane: usize) -> Result<()>;

    /// Queues a reading: each replicate's squared distance from the target, and from the path.
    fn measure(&mut self, lane: usize, time: u64) -> Result<()>;

    /// Waits for the readings that have not been taken.
    fn readings(&mut self) -> Result<Vec<f64>>;

    #[cfg(feature = "model-file")]
    fn write(&mut self, archive: &mut crate::archive::Archive) -> Result<()>;

    #[cfg(feature = "model-file")]
    fn read(&mut self, archive: &crate::archive::Archive, time: u64) -> Result<()>;
}

pub(crate) struct Simulation {
    study: Study,
    replicates: Range<u64>,
    compute: Compute,
    tasks: Vec<Task>,
    /// The tasks that are over, and the steps that the next has taken.
    finished: usize,
    time: u64,
    cohort: Option<Box<dyn Cohort>>,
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
        for (index, case) in study.effective_cases()?.iter().enumerate() {
            let experiment = Arc::new(Experiment::new(study, case, compute)?);
            let (group, all) = (experiment.side_by_side()?, replicates.clone());
            for first in all.clone().step_by(group) {
                let replicates = first..all.end.min(first + group as u64);
                tasks.extend(experiment.cohorts().into_iter().map(|lanes| Task {
                    case: index,
                    experiment: experiment.clone(),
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
            cohort: None,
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
    #[cfg(all(feature = "data", feature = "model-file"))]
    pub fn progress(&self) -> (u64, f64) {
        let steps = |task: &Task, time: u64| time.saturating_mul(task.members() as u64);
        let whole = |tasks: &[Task]| {
            tasks.iter().map(|task| steps(task, task.end())).fold(0, u64::saturating_add)
        };
        let current = self.tasks.get(self.finished).map_or(0, |task| steps(task, self.time));
        let done = whole(&self.tasks[..self.finished]).saturating_add(current);
        (done, done as f64 / whole(&self.tasks).max(1) as f64)
    }

    #[cfg(all(feature = "data", feature = "model-file"))]
    pub fn take_notices(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notices)
    }

    /// Takes one brief step.
    pub fn advance(&mut self) -> Result<()> {
        let Some(task) = self.tasks.get(self.finished).cloned() else { return Ok(()) };
        if self.diverged[task.case].is_none() {
            let stepped = self.step(&task);
            self.recover(stepped)?;
        }
        if self.time == task.end() || self.diverged[task.case].is_some() {
            (self.finished, self.time, self.cohort) = (self.finished + 1, 0, None);
            self.readings.resize(self.readings_before(self.finished), 0.0);
        }
        Ok(())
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
                .map(|it| (it, readings.split_off(..2 * task.members())))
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
        let cohort = match &mut self.cohort {
            Some(cohort) => cohort,
            none => none.insert(task.start(&self.compute)?),
        };
        let (time, stops, stride) = (self.time, task.stops(), cohort.stride());
        let next_stop = stops.iter().map(|(_, stop)| stop.time).find(|&stop| stop > time);
        let until = next_stop.unwrap_or(time).min((time / stride + 1) * stride);
        cohort.advance(time..until, task.lanes().partition_point(|lane| lane.end() <= time))?;
        for &(lane, _) in stops.iter().filter(|(_, stop)| stop.time == until) {
            cohort.measure(lane, until)?;
        }
        self.time = until;
        // A GPU is not waited for until it must be.
        if until == task.end() || self.compute.engine() != Engine::Gpu {
            self.collect(task)?;
        }
        Ok(())
    }

    fn collect(&mut self, task: &Task) -> Result<()> {
        let Some(cohort) = &mut self.cohort else { return Ok(()) };
        let (readings, engine) = (cohort.readings()?, self.compute.to_string());
        if !self.engines.contains(&engine) {
            self.engines.push(engine);
        }
        let (known, limit) =
            (self.readings.len() - self.readings_before(self.finished), task.experiment.limit());
        if let Some(wild) = readings.iter().position(|distance| !(..=limit).contains(distance)) {
            let (_, stop) = task.stops()[(known + wild) / (2 * task.members())];
            return Err(Error::Diverged { sample: stop.time });
        }
        self.readings.extend(readings);
        Ok(())
    }

    /// Divergence ends only its own case. A GPU that may fall back leaves its task to the CPU.
    fn recover(&mut self, outcome: Result<()>) -> Result<()> {
        let may_fall_back = self.compute.falls_back && self.compute.engine() == Engine::Gpu;
        match outcome {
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
        (self.time, self.cohort) = (0, None);
        self.readings.truncate(self.readings_before(self.finished));
        Ok(())
    }

    fn readings_before(&self, task: usize) -> usize {
        let stops = |task: &Task| task.lanes().iter().map(|lane| lane.stops.len()).sum::<usize>();
        self.tasks[..task].iter().map(|task| 2 * task.members() * stops(task)).sum()
    }
}

impl Experiment {
    fn new(study: &Study, case: &Case, compute: &Compute) -> Result<Self> {
        let world = case
            .population()?
            .map_or(World::Sampled(case.sampler.clone()), |it| World::Known(it.into()));
        let has_modes = matches!(world, World::Known(_)) && !case.problem.is_closed_form();
        Ok(Self {
            world,
            lanes: case.lanes(&study.sizes, study.keeps_all)?,
            norm: case.norm,
            draws: (study.generator, study.seed),
            is_modal: has_modes
                && study.generator == Generator::Counter
                && compute.engine() != Engine::Reference,
        })
    }

    /// The lanes that can run together. A learner's must differ in nothing but their schedules.
    fn cohorts(&self) -> Vec<Range<usize>> {
        let (first, count) = (&self.lanes[0].recursion, self.lanes.len());
        let is_alike = |Lane { recursion, .. }: &Lane| {
            let is_plain = matches!(recursion.steps, Steps::Schedule(_)) && recursion.skipped == 0;
            recursion.visits == Visits::Fresh
                && (self.is_modal || (is_plain && recursion.has_course_of(first)))
        };
        let together = if self.lanes.iter().all(is_alike) { count } else { 1 };
        (0..count).step_by(together).map(|lane| lane..lane + together).collect()
    }

    /// How many replicates run together.
    fn side_by_side(&self) -> Result<usize> {
        match &self.world {
            World::Known(population) if self.is_modal => {
                Ok(modal::side_by_side(population, self.lanes.len()))
            }
            world => Ok(learned::side_by_side(world.space()?.width(), &self.lanes)),
        }
    }

    /// A squared distance beyond this has diverged.
    fn limit(&self) -> f64 {
        let World::Known(population) = &self.world else { return f64::MAX };
        let course =
            |lane: &Lane| lane.recursion.move_at(lane.end()).map_or(0.0, |it| it.course.abs());
        1e8 * population.size_sq(self.lanes.iter().map(course).fold(1.0, f64::max))
    }
}

impl Task {
    fn start(&self, compute: &Compute) -> Result<Box<dyn Cohort>> {
        Ok(match &self.experiment.world {
            World::Known(population) if self.experiment.is_modal => {
                Box::new(modal::InModes::new(self.clone(), population.clone(), compute)?)
            }
            _ => Box::new(learned::Learned::new(self.clone(), &compute.pinned())?),
        })
    }

    fn lanes(&self) -> &[Lane] {
        &self.experiment.lanes[self.lanes.clone()]
    }

    fn members(&self) -> usize {
        (self.replicates.end - self.replicates.start) as usize
    }

    fn end(&self) -> u64 {
        self.lanes().last().map_or(0, Lane::end)
    }

    /// Every lane's stops, by time and then lane.
    fn stops(&self) -> Vec<(usize, Stop)> {
        let of = |(index, lane): (usize, &Lane)| {
            Vec::from_iter(lane.stops.iter().map(|&stop| (index, stop)))
        };
        let mut stops: Vec<_> = self.lanes().iter().enumerate().flat_map(of).collect();
        stops.sort_by_key(|(_, stop)| stop.time);
        stops
    }
}
