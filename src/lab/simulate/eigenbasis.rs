//! A task that runs in its problem's eigenbasis, on samples that the engine draws.

use std::{ops::Range, sync::Arc};

use super::task::{Task, TaskRunner};
use crate::{
    Compute, Result,
    archive::{Archive, ensure},
    engine::modal::{CHUNK, Ensemble, ModalEngine, RUN, Steps, Update},
    lab::{
        algorithms::Recursion,
        numerics::Mode,
        problems::{Norm, Population},
        studies::Stop,
    },
};

/// About the most coordinates in an ensemble, and the most that a stride updates.
const ENSEMBLE_VALUES: usize = 1 << 22;
const STRIDE_VALUES: usize = 1 << 28;

pub(super) struct EigenbasisRunner {
    task: Task,
    population: Arc<Population>,
    modes: Vec<Mode>,
    engine: Box<dyn ModalEngine>,
    /// Of each lane's average.
    total_weights: Vec<f64>,
    /// The samples that the steps so far have taken.
    drawn: u64,
    /// For each reading that has not been taken: what the tail adds to its two distances, and whether
    /// a training error follows it.
    untaken: Vec<([f64; 2], bool)>,
    compute: Compute,
}

pub(super) fn replicates_per_task(population: &Population, lanes: usize) -> usize {
    (ENSEMBLE_VALUES / (population.dim().next_multiple_of(RUN) * lanes)).clamp(1, 1024)
}

impl EigenbasisRunner {
    pub fn new(task: Task, population: Arc<Population>, compute: &Compute) -> Result<Self> {
        let ensemble = ensemble(&task, &population);
        let state = ensemble.state_at(&population.padded(population.first_error()));
        Ok(Self {
            engine: ensemble.start(state, compute)?,
            total_weights: vec![0.0; task.lanes.len()],
            drawn: 0,
            untaken: Vec::new(),
            task,
            modes: population.modes(),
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
        update: recursion.update,
        averages: recursion.averaging.power().is_some(),
    }
}

impl TaskRunner for EigenbasisRunner {
    fn stride(&self, time: u64) -> u64 {
        let recursion = &self.task.lanes()[0].recursion;
        let row = self.population.dim().max(RUN) * self.task.lanes.len();
        let samples = (STRIDE_VALUES / (row * self.task.replicate_count())) as u64;
        if recursion.update == Update::Plain {
            return CHUNK * (samples / CHUNK).clamp(1, 16);
        }
        let mut steps = samples / recursion.batches.at(time + 1).unwrap_or(1);
        if recursion.has_changing_factors() {
            steps = steps.min((ENSEMBLE_VALUES / row) as u64);
        }
        1 << steps.clamp(1, 16 * CHUNK).ilog2()
    }

    fn advance(&mut self, times: Range<u64>, first_lane: usize) -> Result<()> {
        let lanes = self.task.lanes();
        let any = |has: fn(&Recursion) -> bool| lanes.iter().any(|lane| has(&lane.recursion));
        let factor_rows = match any(Recursion::has_changing_factors) {
            true => times.end - times.start,
            false => any(|it| it.preconditioner.is_some()).into(),
        };
        let mut steps = Steps { drawn: self.drawn, first_lane, ..Steps::default() };
        for (lane, total_weight) in lanes.iter().zip(&mut self.total_weights).skip(first_lane) {
            lane.recursion.add_moves(times.clone(), total_weight, &mut steps.moves)?;
            for t in times.start + 1..=times.start + factor_rows {
                let factors = lane.recursion.factors(t, &self.modes)?;
                steps.factors.extend(self.population.padded(factors.into_iter()));
            }
        }
        self.drawn += lanes[first_lane].recursion.batches.samples(times)?;
        self.engine.advance(&steps)
    }

    fn measure(&mut self, lane: usize, stop: Stop) -> Result<()> {
        let population = &self.population;
        let norm = self.task.prepared.norm;
        let now = self.task.lanes()[lane].recursion.move_at(stop.time)?;
        let weight = |&eigenvalue: &f64| if norm == Norm::L2 { eigenvalue } else { 1.0 };
        let weights = population.padded(population.eigenvalues.iter().map(weight));
        let [target, path] = [0.0, now.reg].map(|reg| {
            let centre = population.moved_path(reg, now.course).zip(&population.target);
            population.padded(centre.map(|(centre, target)| centre - target))
        });
        let pool = self.task.lanes()[lane].wants_training_error(stop);
        self.untaken.push((population.tail_distances(norm, now.reg), pool.is_some()));
        self.engine.measure(lane, &weights, [&target, &path])?;
        pool.map_or(Ok(()), |pool| self.engine.measure_residuals(lane, pool))
    }

    fn readings(&mut self) -> Result<Vec<f64>> {
        let replicates = self.task.replicate_count();
        let taken = self.engine.readings()?;
        let mut rest = &taken[..];
        let mut readings = Vec::new();
        for (of_tail, has_training_error) in self.untaken.drain(..) {
            let mut next = |len: usize| rest.split_off(..len).unwrap_or_default();
            let distances = next(2 * replicates);
            let training_errors = next(if has_training_error { replicates } else { 0 });
            for (member, pair) in distances.chunks(2).enumerate() {
                let second = training_errors.get(member).copied().unwrap_or(pair[1] + of_tail[1]);
                readings.extend([pair[0] + of_tail[0], second]);
            }
        }
        Ok(readings)
    }

    fn write(&mut self, archive: &mut Archive) -> Result<()> {
        archive.put_array("total_weights", &self.total_weights);
        self.engine.state().map(|state| archive.put_array("state", &state))
    }

    fn read(&mut self, archive: &Archive, time: u64) -> Result<()> {
        let ensemble = ensemble(&self.task, &self.population);
        let state = archive.array("state")?;
        self.total_weights = archive.array("total_weights")?.to_vec();
        let shape = (ensemble.rows() * ensemble.channels() * ensemble.dim(), ensemble.lanes);
        self.drawn = self.task.lanes()[0].recursion.batches.samples(0..time)?;
        ensure((state.len(), self.total_weights.len()) == shape, "state")?;
        ensemble.start(state.to_vec(), &self.compute).map(|engine| self.engine = engine)
    }
}
