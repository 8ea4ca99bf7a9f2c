//! A task that runs through a learner, on samples that the host draws.
//!
//! Each lane is one of the learner's schedules, and is dropped once it has ended.

use std::ops::Range;

use rayon::prelude::*;

use super::{
    streams::{ReplicateStreams, SampleOrigin},
    task::{Task, TaskRunner},
};
use crate::{
    Compute, Engine, Error, Learner, Model, Result, Schedule,
    archive::{Archive, ensure},
    engine::Step,
    lab::{
        algorithms::StepRule,
        studies::{CaseLane, Stop},
    },
};

/// How many values go to the learner at once: enough to fill a GPU, or few enough to stay in cache.
const GPU_BATCH_VALUES: usize = 1 << 22;
const CPU_BATCH_VALUES: usize = 1 << 18;
/// The most rows in a batch, which with a closed-form kernel each cost as much as the run is long.
const BATCH_ROWS: usize = 4096;
/// Replicates share a learner while one row of all their inputs is no longer than this...
const ROW_VALUES: usize = 1 << 14;
/// ...their pools are no larger than this, and they are no more than this many.
const POOL_VALUES: usize = 1 << 24;
const MAX_REPLICATES: usize = 256;

pub(super) struct LearnerRunner {
    task: Task,
    learner: Learner,
    streams: ReplicateStreams,
    readings: Vec<f64>,
}

pub(super) fn replicates_per_task(width: usize, lanes: &[CaseLane]) -> usize {
    let pool = lanes.iter().filter_map(|lane| lane.recursion.visits.pool()).max().unwrap_or(1);
    (ROW_VALUES.min(POOL_VALUES / pool as usize) / width).clamp(1, MAX_REPLICATES)
}

impl LearnerRunner {
    pub fn new(task: Task, compute: &Compute) -> Result<Self> {
        let origin = &task.prepared.origin;
        let recursion = &task.lanes()[0].recursion;
        let space = origin.space()?;
        let streams = ReplicateStreams::new(
            origin,
            space.width(),
            task.prepared.draws,
            task.replicates.clone(),
        );
        let start = if let SampleOrigin::BuiltIn(population) = origin {
            population.first_model(&space)?
        } else {
            None
        };
        let schedule = |lane: &CaseLane| match lane.recursion.steps {
            StepRule::Schedule(schedule) => schedule,
            StepRule::Sequences(..) => Schedule::constant(1.0),
        };
        let mut builder = start
            .map_or_else(|| Learner::builder(space), |model| Learner::builder_from(&model))
            .schedules(task.lanes().iter().map(schedule))
            .replicates(task.replicate_count())
            .compute(compute.clone());
        if let Some(power) = recursion.averaging.power() {
            builder = builder.average_after(recursion.skipped, power);
        }
        let streams = streams.visiting(recursion.visits);
        Ok(Self { learner: builder.build()?, streams, readings: Vec::new(), task })
    }

    fn dropped_lanes(&self) -> usize {
        self.task.lanes.len() - self.learner.schedules().len()
    }

    fn distances(
        &self,
        model: &Model,
        replicate: u64,
        lane: &CaseLane,
        time: u64,
    ) -> Result<[f64; 2]> {
        let population = match &self.task.prepared.origin {
            SampleOrigin::BuiltIn(population) => population,
            SampleOrigin::Sampled(sampler) => {
                return Ok([sampler.error(model, replicate, time)?, 0.0]);
            }
        };
        let iterate = population.project(model, self.task.prepared.norm)?;
        let now = lane.recursion.move_at(time)?;
        let [target, path] =
            [0.0, now.reg].map(|reg| iterate.distance_sq(population.moved_path(reg, now.course)));
        let of_tail = population.tail_distances(self.task.prepared.norm, now.reg);
        Ok([target + of_tail[0], path + of_tail[1]])
    }

    fn training_error(&self, model: &Model, member: usize) -> Result<f64> {
        let pool = self.streams.pool_of(member);
        let residuals = model.predict(&pool.inputs)?.into_iter().zip(&pool.targets);
        Ok(residuals.map(|(f, y)| (f - y).powi(2)).sum::<f64>() / pool.targets.len() as f64)
    }
}

impl TaskRunner for LearnerRunner {
    fn stride(&self, _: u64) -> u64 {
        let on_gpu = self.learner.compute().engine() == Engine::Gpu;
        let row =
            self.task.replicate_count() * (self.learner.space().width() + self.task.lanes.len());
        if on_gpu { GPU_BATCH_VALUES } else { CPU_BATCH_VALUES }.div_ceil(row).min(BATCH_ROWS)
            as u64
    }

    fn advance(&mut self, times: Range<u64>, first_lane: usize) -> Result<()> {
        if let ended @ 1.. = first_lane - self.dropped_lanes() {
            self.learner.keep_lanes(ended..self.learner.schedules().len(), 0..1)?;
        }
        let recursion = &self.task.lanes()[first_lane].recursion;
        let mut moves = Vec::new();
        recursion.add_moves(times.clone(), &mut 0.0, &mut moves)?;
        self.streams.draw(times.start, &Vec::from_iter(moves.iter().map(|it| it.course)))?;
        let inputs = &self.streams.rows.inputs;
        let targets = &self.streams.rows.targets;
        if let StepRule::Schedule(_) = recursion.steps {
            return self.learner.learn(inputs, targets).map(drop);
        }
        let steps = moves.iter().map(|it| Step { size: it.step, shrink: 1.0 - it.step * it.reg });
        self.learner.learn_under(inputs, targets, &steps.collect::<Vec<_>>())
    }

    fn measure(&mut self, lane: usize, stop: Stop) -> Result<()> {
        let schedule = lane - self.dropped_lanes();
        let lane = &self.task.lanes()[lane];
        if let Some(sample) = self.learner.diverged(schedule) {
            return Err(Error::Diverged { sample });
        }
        let averages = lane.recursion.averaging.power().is_some();
        let read = |member: usize| {
            let model = self.learner.extract(member, averages)?.output(schedule)?;
            let replicate = self.task.replicates.start + member as u64;
            let [error, from_path] = self.distances(&model, replicate, lane, stop.time)?;
            let training_error =
                lane.wants_training_error(stop).map(|_| self.training_error(&model, member));
            Ok([error, training_error.unwrap_or(Ok(from_path))?])
        };
        let distances: Vec<Result<[f64; 2]>> =
            (0..self.task.replicate_count()).into_par_iter().map(read).collect();
        distances.into_iter().try_for_each(|found| found.map(|found| self.readings.extend(found)))
    }

    fn readings(&mut self) -> Result<Vec<f64>> {
        Ok(std::mem::take(&mut self.readings))
    }

    fn write(&mut self, archive: &mut Archive) -> Result<()> {
        archive.nest("learner", self.learner.to_archive()?);
        archive.put("places", &self.streams.positions())
    }

    fn read(&mut self, archive: &Archive, time: u64) -> Result<()> {
        let saved = Learner::from_archive(archive.child("learner")?, &self.learner.compute())?;
        let channels = saved.channels();
        let lanes = self.task.lanes();
        let alive = lanes.iter().filter(|lane| lane.end() > time).count();
        let shape = (saved.space(), saved.samples(), channels.replicates, channels.targets);
        let fits = shape == (self.learner.space(), time, self.task.replicate_count(), 1);
        ensure(fits && (alive..=lanes.len()).contains(&channels.schedules), "learner")?;
        self.streams.seek(&archive.get::<Vec<u64>>("places")?);
        self.learner = saved;
        Ok(())
    }
}
