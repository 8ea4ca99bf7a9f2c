//! Runs replicates of one case through a learner, side by side.

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{case::Case, draws::Draws, population::Population};
use crate::{Compute, Engine, Error, Learner, Result};

/// How many values go to the learner at once: enough to fill a GPU, or few enough to stay in cache.
const GPU_BATCH_VALUES: usize = 1 << 22;
const CPU_BATCH_VALUES: usize = 1 << 18;
/// Replicates share a learner while one row of all their inputs is no longer than this...
const ROW_VALUES: usize = 1 << 14;
/// ...and they are no more than this many.
const SIDE_BY_SIDE: usize = 256;

/// One replicate's squared distances at each size.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Trajectory {
    pub from_target: Vec<f64>,
    pub from_path: Vec<f64>,
}

/// The trajectory of each of the `replicates`.
///
/// Where the schedule depends on the stream's length, each size's schedule is a lane of the same
/// learner, which is read and dropped when the stream reaches that size. So one pass is always enough.
pub(super) fn simulate(
    case: &Case,
    sizes: &[u64],
    seed: u64,
    replicates: Range<u64>,
    compute: &Compute,
) -> Result<Vec<Trajectory>> {
    let population = Population::new(case.problem);
    let (space, passes) = (population.space()?, case.passes(sizes)?);
    let indices: Vec<_> = replicates.collect();
    let mut trajectories = vec![Trajectory::default(); indices.len()];
    let group = (ROW_VALUES / population.width()).clamp(1, SIDE_BY_SIDE);
    for (indices, trajectories) in indices.chunks(group).zip(trajectories.chunks_mut(group)) {
        let mut streams = Streams::new(&population, seed, indices);
        let mut learner = Learner::builder(space.clone())
            .schedules(passes.iter().map(|(schedule, _)| *schedule))
            .replicates(indices.len())
            .compute(compute.clone())
            .build()?;
        for (index, (schedule, sizes)) in passes.iter().enumerate() {
            if index > 0 {
                learner.keep_lanes(1..learner.schedules().len(), 0..1)?;
            }
            for &size in sizes {
                streams.feed(&mut learner, size)?;
                if let Some(sample) = learner.diverged(0) {
                    return Err(Error::Diverged { sample });
                }
                let models = (0..indices.len()).map(|at| learner.model_of(at)?.output(0));
                let models = models.collect::<Result<Vec<_>>>()?;
                models.par_iter().zip(&mut *trajectories).try_for_each(|(model, trajectory)| {
                    let iterate = population.locate(model, case.norm)?;
                    trajectory.from_target.push(iterate.error());
                    trajectory
                        .from_path
                        .push(iterate.distance_sq(population.path(schedule.reg_at(size))));
                    Ok::<_, Error>(())
                })?;
            }
        }
    }
    Ok(trajectories)
}

/// Several replicates' samples, in the rows that a learner takes: each holds one of each.
pub(super) struct Streams<'a> {
    population: &'a Population,
    draws: Vec<Draws>,
    pub inputs: Vec<f64>,
    pub targets: Vec<f64>,
}

impl<'a> Streams<'a> {
    pub fn new(population: &'a Population, seed: u64, replicates: &[u64]) -> Self {
        let draws = replicates.iter().map(|&replicate| Draws::new(seed, replicate)).collect();
        Self { population, draws, inputs: Vec::new(), targets: Vec::new() }
    }

    /// Replaces the rows with the next ones.
    pub fn draw(&mut self, rows: usize) {
        let (population, count) = (self.population, self.draws.len());
        self.inputs.resize(rows * count * population.width(), 0.0);
        self.targets.resize(rows * count, 0.0);
        let mut slots: Vec<Vec<_>> = (0..count).map(|_| Vec::with_capacity(rows)).collect();
        let samples = self.inputs.chunks_exact_mut(population.width()).zip(&mut self.targets);
        for (replicate, slot) in (0..count).cycle().zip(samples) {
            slots[replicate].push(slot);
        }
        slots.into_par_iter().zip(&mut self.draws).for_each(|(slots, draws)| {
            let mut features = vec![0.0; population.dim()];
            for (input, target) in slots {
                *target = population.draw(draws, &mut features, input);
            }
        });
    }

    fn feed(&mut self, learner: &mut Learner, until: u64) -> Result<()> {
        let on_gpu = learner.compute().engine() == Engine::Gpu;
        let row = self.draws.len() * (self.population.width() + learner.schedules().len());
        let batch = if on_gpu { GPU_BATCH_VALUES } else { CPU_BATCH_VALUES }.div_ceil(row);
        while learner.samples() < until {
            self.draw((until - learner.samples()).min(batch as u64) as usize);
            learner.learn(&self.inputs, &self.targets)?;
        }
        Ok(())
    }
}
