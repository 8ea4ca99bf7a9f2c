//! A report's figures.

use std::sync::Arc;

use rayon::prelude::*;

use super::figure::{Curve, Evidence, Figure};
use crate::{
    Error, Result,
    lab::{
        algorithms::tikhonov,
        numerics::Generator,
        problems::Population,
        report::{CaseReport, Checkpoint, Report},
        simulate::{ReplicateStreams, SampleOrigin},
    },
};

/// A batch solve is cubic in the number of points, so the baseline stops early and has few replicates.
const BASELINE_POINTS: u64 = 2000;
const BASELINE_CURVE_VALUES: u64 = 1 << 24;
const BASELINE_REPLICATES: u64 = 16;

impl Report {
    /// The simulated and exact errors with the theory's slope, in one figure for each title. After
    /// those come the figures of any [sweeps](crate::lab::Sweep), and of the error [during runs](crate::lab::RunReport).
    pub fn rate_figures(&self) -> Vec<Figure> {
        let groups =
            self.cases.chunk_by(|a, b| a.case.title == b.case.title && a.case.norm == b.case.norm);
        let figure = |group: &[CaseReport]| {
            let first = &group[0];
            let measured =
                group.iter().flat_map(|case| [case.simulated_curve(), case.exact_curve()]);
            let is_new = |&(index, it): &(usize, &CaseReport)| {
                group[..index]
                    .iter()
                    .all(|other| other.case.theory_exponent != it.case.theory_exponent)
            };
            let guide = group.iter().enumerate().filter(is_new).filter_map(|(_, it)| {
                let guided =
                    if it.exact.is_empty() { it.simulated_curve() } else { it.exact_curve() };
                Some(Curve { label: String::new(), ..guided.slope_guide(it.case.theory_exponent?) })
            });
            Figure::new(&first.case.title, first.case.quantity(), measured.chain(guide))
        };
        let sweeps = self.cases.iter().flat_map(CaseReport::sweep_figures);
        let runs = self.cases.iter().flat_map(CaseReport::along_figures);
        groups.map(figure).chain(sweeps).chain(runs).collect()
    }

    /// Two figures for each case: single trajectories, which almost-sure convergence is about, and
    /// the quantiles of the error over its rate, which the high-probability statements keep bounded.
    ///
    /// The rate has the theory's exponent, or else the exact one, or else the simulated one.
    pub fn quantile_figures(&self) -> Vec<Figure> {
        self.cases
            .iter()
            .flat_map(|case| [case.trajectory_figure(), case.quantile_figure()])
            .collect()
    }

    /// For each case: the iterate's error, its distance from the regularization path, the path's own
    /// error, and that of the batch [`tikhonov`] estimator with the same λ and samples.
    ///
    /// This solves the batch problems, for up to 16 replicates and, with points, 2,000 samples.
    pub fn path_figures(&self) -> Result<Vec<Figure>> {
        let generator = self.study.as_ref().map_or(Generator::ChaCha, |study| study.generator);
        let figure = |case: &CaseReport| {
            let curves = [
                Curve { label: "online".into(), ..case.simulated_curve() },
                case.baseline((generator, self.seed), self.replicates.min(BASELINE_REPLICATES))?,
                case.curve("online to path", Evidence::Simulated, |at| at.path_distance),
                case.curve("path", Evidence::Exact, |at| at.approximation_error),
            ];
            Ok(Figure::new(&case.case.name(), case.case.quantity(), curves))
        };
        self.cases.iter().map(figure).collect()
    }
}

impl CaseReport {
    fn curve(&self, label: &str, evidence: Evidence, value: impl Fn(&Checkpoint) -> f64) -> Curve {
        let points = self.simulated.iter().map(|at| (at.samples, value(at)));
        let curve = Curve::new(label, evidence, self.schedule.t0, points);
        // Whatever spoils the error's exponent spoils these.
        Curve { exponent: self.simulated_exponent.and(curve.exponent), ..curve }
    }

    fn simulated_curve(&self) -> Curve {
        let standard_errors = self.simulated.iter().map(|at| at.standard_error);
        self.curve(&self.case.label, Evidence::Simulated, |at| at.error)
            .with_errors(standard_errors)
    }

    fn exact_curve(&self) -> Curve {
        let points = self.exact.iter().map(|at| (at.samples, at.total()));
        Curve::new(&self.case.label, Evidence::Exact, self.schedule.t0, points)
            .with_exponent(self.exact_exponent)
    }

    fn trajectory_figure(&self) -> Figure {
        let single = self.trajectories.iter().map(|errors| {
            let points = self.simulated.iter().zip(errors).map(|(at, &error)| (at.samples, error));
            Curve::new("", Evidence::Trajectory, self.schedule.t0, points)
        });
        let mean = Curve { label: "mean".into(), ..self.simulated_curve() };
        let guide = self
            .case
            .theory_exponent
            .map(|e| Curve { label: String::new(), ..mean.slope_guide(e) });
        Figure::new(&self.case.name(), self.case.quantity(), single.chain([mean]).chain(guide))
    }

    fn quantile_figure(&self) -> Figure {
        let exponent = self
            .case
            .theory_exponent
            .or(self.exact_exponent)
            .or(self.simulated_exponent)
            .unwrap_or(0.0);
        let ratios = |at: &Checkpoint| {
            at.quantiles.map(|q| q * (at.samples as f64 + self.schedule.t0).powf(exponent))
        };
        let mut curves = [("5%", 0), ("50%", 1), ("95%", 2)]
            .map(|(label, level)| self.curve(label, Evidence::Simulated, |at| ratios(at)[level]));
        curves[1].band =
            self.simulated.iter().map(ratios).map(|[low, _, high]| [low, high]).collect();
        let time = if self.schedule.t0 > 0.0 { "(n + t₀)" } else { "n" };
        let quantity = format!("{} × {time}^{exponent:.3}", self.case.quantity());
        Figure::new(&self.case.name(), &quantity, curves)
    }

    fn baseline(&self, draws: (Generator, u64), replicates: u64) -> Result<Curve> {
        // The closed form keeps the system at n × n, where features would make it modes × modes.
        let has_rows = |it: &Population| it.drift.is_none() && !it.problem.is_endless();
        let population = match self
            .case
            .population()?
            .filter(|it| has_rows(it) && self.sweep.is_none())
        {
            Some(_) if self.case.spectrum.is_empty() && !self.case.problem.is_linear() => {
                Population::new(self.case.problem.with_truncation(false))
            }
            Some(population) => population,
            None => {
                return Err(Error::Input(format!(
                    "the batch estimator needs a fixed target, a last mode and one λ, unlike {}",
                    self.case.name()
                )));
            }
        };
        let population = Arc::new(population);
        let space = population.space()?;
        let width = population.width();
        let most = if width == 1 { BASELINE_POINTS } else { BASELINE_CURVE_VALUES / width as u64 };
        let mut solves = Vec::new();
        for size in self.simulated.iter().map(|at| at.samples).filter(|&size| size <= most) {
            let (recursion, steps) = self.case.recursion(size)?;
            solves.push((size, recursion.move_at(steps)?.reg));
        }
        solves.retain(|&(_, reg)| reg > 0.0);

        let run = |replicate: u64| -> Result<Vec<f64>> {
            let mut stream = ReplicateStreams::new(
                &SampleOrigin::BuiltIn(population.clone()),
                width,
                draws,
                replicate..replicate + 1,
            );
            stream.draw(0, &vec![0.0; solves.last().map_or(0, |&(size, _)| size as usize)])?;
            let error = |&(size, reg): &(u64, f64)| {
                let rows = size as usize;
                let model = tikhonov(
                    &space,
                    &stream.rows.inputs[..rows * width],
                    &stream.rows.targets[..rows],
                    reg,
                )?;
                Ok(population.project(&model, self.case.norm)?.error())
            };
            solves.iter().map(error).collect()
        };
        let errors: Vec<_> = (0..replicates).into_par_iter().map(run).collect::<Result<_>>()?;
        let sizes: Vec<_> = solves.iter().map(|&(size, _)| size).collect();
        let curve = Curve::mean("batch", self.schedule.t0, &sizes, &errors);
        Ok(Curve { exponent: self.simulated_exponent.and(curve.exponent), ..curve })
    }
}
