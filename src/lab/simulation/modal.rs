//! A task that runs in its problem's modes, on samples that the engine draws.

use std::{ops::Range, sync::Arc};

use super::{Cohort, Task};
use crate::{
    Compute, Result,
    engine::modal::{Ensemble, Modal, RUN, STRETCH},
    lab::{case::Norm, population::Population},
};

/// About the most coordinates in an ensemble, and the most that a stride updates.
const ENSEMBLE_VALUES: usize = 1 << 22;
const STRIDE_VALUES: usize = 1 << 28;

pub(super) struct InModes {
    task: Task,
    population: Arc<Population>,
    engine: Box<dyn Modal>,
    /// Of each lane's average.
    total_weights: Vec<f64>,
    #[cfg(feature = "model-file")]
    compute: Compute,
}

pub(super) fn side_by_side(population: &Population, lanes: usize) -> usize {
    (ENSEMBLE_VALUES / (population.dim().next_multiple_of(RUN) * lanes)).clamp(1, 1024)
}

impl InModes {
    pub fn new(task: Task, population: Arc<Population>, compute: &Compute) -> Result<Self> {
        let ensemble = ensemble(&task, &population);
        let state = population.padded(population.first_error()).repeat(2 * ensemble.channels());
        Ok(Self {
            engine: ensemble.start(state, compute)?,
            total_weights: vec![0.0; task.lanes.len()],
            task,
            population,
            #[cfg(feature = "model-file")]
            compute: compute.clone(),
        })
    }
}

fn ensemble(task: &Task, population: &Population) -> Ensemble {
    let recursion = &task.lanes()[0].recursion;
    Ensemble {
        law: population.law().clone(),
        seed: task.experiment.draws.1,
        replicates: task.replicates.start as u32..task.replicates.end as u32,
        lanes: task.lanes.len(),
        visits: recursion.visits,
        averages: recursion.averaging.power().is_some(),
    }
}

impl Cohort for InModes {
    fn stride(&self) -> u64 {
        let affordable = STRIDE_VALUES / (self.population.dim().max(RUN) * self.task.members());
        STRETCH * (affordable as u64 / STRETCH).clamp(1, 16)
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
        let (population, now) =
            (&self.population, self.task.lanes()[lane].recursion.move_at(time)?);
        let is_l2 = self.task.experiment.norm == Norm::L2;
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

    #[cfg(feature = "model-file")]
    fn write(&mut self, archive: &mut crate::archive::Archive) -> Result<()> {
        archive.put_array("total_weights", &self.total_weights);
        self.engine.state().map(|state| archive.put_array("state", &state))
    }

    #[cfg(feature = "model-file")]
    fn read(&mut self, archive: &crate::archive::Archive, _: u64) -> Result<()> {
        let (ensemble, state) = (ensemble(&self.task, &self.population), archive.array("state")?);
        self.total_weights = archive.array("total_weights")?.to_vec();
        let shape = (2 * ensemble.channels() * ensemble.law.target.len(), ensemble.lanes);
        crate::archive::ensure((state.len(), self.total_weights.len()) == shape, "state")?;
        ensemble.start(state.to_vec(), &self.compute).map(|engine| self.engine = engine)
    }
}
