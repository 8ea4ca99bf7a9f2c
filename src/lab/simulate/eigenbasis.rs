//! A task that runs in its problem's eigenbasis, on samples that the engine draws.

use std::{ops::Range, sync::Arc};

use super::task::{Task, TaskRunner};
use crate::{
    Compute, Result,
    archive::{Archive, ensure},
    engine::modal::{CHUNK, Ensemble, ModalEngine, RUN},
    lab::problems::{Norm, Population},
};

/// About the most coordinates in an ensemble, and the most that a stride updates.
const ENSEMBLE_VALUES: usize = 1 << 22;
const STRIDE_VALUES: usize = 1 << 28;

pub(super) struct EigenbasisRunner {
    task: Task,
    population: Arc<Population>,
    engine: Box<dyn ModalEngine>,
    /// Of each lane's average.
    total_weights: Vec<f64>,
    compute: Compute,
}

pub(super) fn replicates_per_task(population: &Population, lanes: usize) -> usize {
    (ENSEMBLE_VALUES / (population.dim().next_multiple_of(RUN) * lanes)).clamp(1, 1024)
}

impl EigenbasisRunner {
    pub fn new(task: Task, population: Arc<Population>, compute: &Compute) -> Result<Self> {
        let ensemble = ensemble(&task, &population);
        let state = population.padded(population.first_error()).repeat(2 * ensemble.channels());
        Ok(Self {
            engine: ensemble.start(state, compute)?,
            total_weights: vec![0.0; task.lanes.len()],
            task,
            population,
            compute: compute.clone(),
        })
    }
}

fn ensemble(task: &Task, population: &Population) -> Ensemble {
    let recursion = &task.lanes()[0].recursion;
    Ensemble {
        distribution: population.distribution().clone(),
        seed: task.prepared.draws.1,
        replicates: task.replicates.start as u32..task.replicates.end as u32,
        lanes: task.lanes.len(),
        visits: recursion.visits,
        averages: recursion.averaging.power().is_some(),
    }
}

impl TaskRunner for EigenbasisRunner {
    fn stride(&self) -> u64 {
        let affordable =
            STRIDE_VALUES / (self.population.dim().max(RUN) * self.task.replicate_count());
        CHUNK * (affordable as u64 / CHUNK).clamp(1, 16)
    }

    fn advance(&mut self, times: Range<u64>, first_lane: usize) -> Result<()> {
        let mut moves = Vec::new();
        for (lane, total_weight) in
            self.task.lanes().iter().zip(&mut self.total_weights).skip(first_lane)
        {
            lane.recursion.add_moves(times.clone(), total_weight, &mut moves)?;
        }
        self.engine.advance(times.start, first_lane, &moves)
    }

    fn measure(&mut self, lane: usize, time: u64) -> Result<()> {
        let population = &self.population;
        let now = self.task.lanes()[lane].recursion.move_at(time)?;
        let is_l2 = self.task.prepared.norm == Norm::L2;
        let weights = population
            .padded(population.eigenvalues.iter().map(|&it| if is_l2 { it } else { 1.0 }));
        let [target, path] = [0.0, now.reg].map(|reg| {
            let centre = population.moved_path(reg, now.course).zip(&population.target);
            population.padded(centre.map(|(centre, target)| centre - target))
        });
        self.engine.measure(lane, &weights, [&target, &path])
    }

    fn readings(&mut self) -> Result<Vec<f64>> {
        self.engine.readings()
    }

    fn write(&mut self, archive: &mut Archive) -> Result<()> {
        archive.put_array("total_weights", &self.total_weights);
        self.engine.state().map(|state| archive.put_array("state", &state))
    }

    fn read(&mut self, archive: &Archive, _: u64) -> Result<()> {
        let ensemble = ensemble(&self.task, &self.population);
        let state = archive.array("state")?;
        self.total_weights = archive.array("total_weights")?.to_vec();
        let shape = (2 * ensemble.channels() * ensemble.distribution.target.len(), ensemble.lanes);
        ensure((state.len(), self.total_weights.len()) == shape, "state")?;
        ensemble.start(state.to_vec(), &self.compute).map(|engine| self.engine = engine)
    }
}
