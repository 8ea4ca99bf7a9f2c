//! The error that is due to the grid on which curves are seen.

use std::sync::Arc;

use super::figure::{Curve, Figure};
use crate::{
    Compute, Error, Learner, Result, Schedule,
    lab::{
        problems::{Norm, Population},
        simulate::{ReplicateStreams, SampleOrigin},
        studies::{Case, Study},
    },
};

/// The rows that are learned at a time.
const BATCH: u64 = 256;
const MAX_REPLICATES: u64 = 16;

impl Study {
    /// For each case of curves: the prediction error at the largest size against the points on each
    /// axis of the grid, and the distance from the model that learned the same curves on the problem's
    /// own grid, where the quadrature is exact. It uses up to 16 replicates.
    pub fn grid_figures(&self, compute: &Compute) -> Result<Vec<Figure>> {
        self.validate()?;
        if self.replicates == 0 {
            return Err(Error::setting("replicates", "the grid's error needs at least 1"));
        }
        self.cases.iter().map(|case| self.grid_figure(case, compute)).collect()
    }

    fn grid_figure(&self, case: &Case, compute: &Compute) -> Result<Figure> {
        let exact = case.standard_population("the grid's error")?;
        let samples = self.samples();
        let Some(finest) = case.problem.grid() else {
            return Err(Error::Input(format!(
                "the grid's error needs curves, unlike {}",
                case.name()
            )));
        };
        let schedule = case.schedule(samples)?;
        let ideals = self.coordinates(exact.clone(), schedule, compute)?;
        let coarser = std::iter::successors(Some(3), |points| Some(points + points / 2));
        let grids: Vec<usize> = coarser.take_while(|&points| points < finest - 1).collect();
        let mut errors = vec![Vec::new(); ideals.len()];
        let mut gaps = vec![Vec::new(); ideals.len()];
        for &points in &grids {
            let models =
                self.coordinates(Population::new(case.problem.on_grid(points)), schedule, compute)?;
            for (replicate, model) in models.iter().enumerate() {
                let from = |other: &[f64]| {
                    exact.norm_sq(Norm::L2, model.iter().zip(other).map(|(a, b)| a - b))
                };
                errors[replicate].push(from(&exact.target));
                gaps[replicate].push(from(&ideals[replicate]));
            }
        }
        let curves = [("whole error", errors), ("due to the grid", gaps)].map(|(label, values)| {
            let points: Vec<u64> = grids.iter().map(|&points| points as u64).collect();
            Curve::mean(label, 0.0, &points, &values).at_size(samples)
        });
        let title = format!("{}, n = {samples}", case.name());
        Ok(Figure::new(&title, "squared prediction error", curves).against("grid points"))
    }

    /// Each replicate's last iterate, as the functional that it is of the true curves.
    fn coordinates(
        &self,
        population: Population,
        schedule: Schedule,
        compute: &Compute,
    ) -> Result<Vec<Vec<f64>>> {
        let population = Arc::new(population);
        let replicates = self.replicates.min(MAX_REPLICATES);
        let origin = SampleOrigin::BuiltIn(population.clone());
        let draws = (self.generator, self.seed);
        let mut streams = ReplicateStreams::new(&origin, population.width(), draws, 0..replicates);
        let builder =
            Learner::builder(population.space()?).schedule(schedule).compute(compute.clone());
        let mut learner = builder.replicates(replicates as usize).build()?;
        while let (time, rows @ 1..) =
            (learner.samples(), BATCH.min(self.samples() - learner.samples()))
        {
            streams.draw(time, &vec![0.0; rows as usize])?;
            learner.learn(&streams.rows.inputs, &streams.rows.targets)?;
        }
        let project =
            |member| Ok(population.project(&learner.model_of(member)?, Norm::L2)?.coordinates);
        (0..replicates as usize).map(project).collect()
    }
}
