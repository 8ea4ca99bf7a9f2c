//! Everything that a new card needs, in under ten minutes: a check, a sweep, and the standard jobs.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::{Bench, Case, Measurement, Workload};
use crate::{Agreement, Compute, Error, Precision, Result, Shapes, cross_check};

/// No trial of the sweep begins later than this after the start.
const SWEEP_ENDS: Duration = Duration::from_secs(240);
/// A job is cut to the samples that one run learns in about this many seconds, and a trial to this many.
const JOB_SECONDS: f64 = 4.0;
const TRIAL_SECONDS: f64 = 0.3;
const CHECKED_SAMPLES: usize = 3000;

/// The contents of the file. Whatever fails is recorded, and the rest goes on.
#[derive(Serialize)]
pub struct Report {
    version: &'static str,
    system: String,
    engine: Bench,
    checks: Vec<Check>,
    sweep: Vec<Trial>,
    best_shapes: Option<String>,
    /// With the shapes that were given, and then with the best if they differ.
    jobs: Vec<Trial>,
    problems: Vec<String>,
    seconds: f64,
}

#[derive(Serialize)]
struct Check {
    #[serde(flatten)]
    case: Case,
    precision: Precision,
    passed: bool,
    #[serde(flatten)]
    agreement: Agreement,
}

#[derive(Serialize)]
struct Trial {
    shapes: String,
    measurement: Measurement,
}

impl Report {
    /// Measures a GPU engine, and tells `progress` of each step.
    pub fn new(compute: &Compute, mut progress: impl FnMut(String)) -> Result<Self> {
        let (start, gpu) = (Instant::now(), compute.device().ok_or(Error::NoAdapter)?);
        let bench = Bench::new(compute.clone())?;
        let mut report = Self {
            version: crate::VERSION,
            system: format!("{} on {}", std::env::consts::OS, std::env::consts::ARCH),
            engine: bench.clone(),
            checks: Vec::new(),
            sweep: Vec::new(),
            best_shapes: None,
            jobs: Vec::new(),
            problems: Vec::new(),
            seconds: 0.0,
        };
        let precisions = [Precision::F32, Precision::F64];
        for &precision in &precisions[..1 + usize::from(gpu.adapter().has_f64)] {
            for case in checked_cases() {
                progress(format!("checking {case} in {precision}"));
                report.attempt(&case, |it| {
                    it.check(&case, compute.clone().with_precision(precision))
                });
            }
        }

        let ([exact, budgeted, curves], mut best) = (jobs(), gpu.shapes);
        report.attempt(&exact, |report| {
            let case = affordable(&bench, &exact, TRIAL_SECONDS)?;
            best = bench.sweep(gpu, &case, Some(start + SWEEP_ENDS), |shapes, measurement| {
                progress(format!("{:8.4} s  {shapes}", measurement.seconds));
                report
                    .sweep
                    .push(Trial { shapes: shapes.to_string(), measurement: measurement.clone() });
            })?;
            report.best_shapes = Some(best.to_string());
            Ok(())
        });
        let all_shapes: Vec<Shapes> =
            [gpu.shapes].into_iter().chain(Some(best).filter(|it| *it != gpu.shapes)).collect();
        for job in [exact, budgeted, curves] {
            report.attempt(&job, |report| {
                let case = affordable(&bench, &job, JOB_SECONDS)?;
                for &shapes in &all_shapes {
                    let measurement = bench.with_shapes(gpu, shapes).measure(&case)?;
                    progress(format!("{:8.4} s  {case}, with {shapes}", measurement.seconds));
                    report.note_unless(measurement.share_of_tolerance <= 1.0, &case);
                    report.jobs.push(Trial { shapes: shapes.to_string(), measurement });
                }
                Ok(())
            });
        }
        report.seconds = start.elapsed().as_secs_f64();
        Ok(report)
    }

    /// What failed, a line each.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    fn attempt(&mut self, case: &Case, work: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(error) = work(self) {
            self.problems.push(format!("{case}: {error}"));
        }
    }

    fn check(&mut self, case: &Case, compute: Compute) -> Result<()> {
        let (workload, precision) = (Workload::new(case)?, compute.precision());
        let learner = workload.learner(&Compute::reference())?;
        for agreement in
            cross_check(&learner, &workload.inputs, &workload.targets, None, &[compute])?
        {
            self.note_unless(agreement.passes(), case);
            self.checks.push(Check {
                case: case.clone(),
                precision,
                passed: agreement.passes(),
                agreement,
            });
        }
        Ok(())
    }

    fn note_unless(&mut self, passed: bool, case: &Case) {
        self.problems.extend((!passed).then(|| format!("{case} missed the tolerance")));
    }
}

fn points(kernel: &str, width: usize, samples: usize) -> Case {
    Case {
        curves: false,
        kernel: kernel.into(),
        length_scale: None,
        width,
        samples,
        lanes: 1,
        budget: None,
    }
}

/// Between them they run every distance formula, both kinds of tile, and every step of learning.
fn checked_cases() -> [Case; 8] {
    let case = |kernel, width| points(kernel, width, CHECKED_SAMPLES);
    [
        case("gaussian", 8),
        Case { lanes: 20, ..case("matern52", 3) },
        Case { length_scale: Some(0.01), ..case("laplace", 2) },
        case("gaussian", 100),
        Case { budget: Some(300), lanes: 2, ..case("matern32", 8) },
        case("brownian", 1),
        case("spline1", 1),
        Case { curves: true, ..case("laplace", 100) },
    ]
}

fn jobs() -> [Case; 3] {
    let exact = points("gaussian", 8, 1_000_000);
    [
        exact.clone(),
        Case { budget: Some(1024), ..exact },
        Case { curves: true, ..points("gaussian", 256, 200_000) },
    ]
}

/// The case, or as much of it as this engine learns in about so many seconds.
fn affordable(bench: &Bench, case: &Case, seconds: f64) -> Result<Case> {
    let mut part = Case { samples: case.samples.min(2048), ..case.clone() };
    while part.samples < case.samples {
        let workload = Workload::new(&part)?;
        let (mut learner, stopwatch) =
            (workload.learner(&bench.compute)?, crate::engine::Stopwatch::start(&bench.compute));
        learner.learn(&workload.inputs, &workload.targets)?;
        let larger = Case { samples: case.samples.min(2 * part.samples), ..case.clone() };
        if stopwatch.seconds() * larger.pairs() / part.pairs() > seconds {
            break;
        }
        part = larger;
    }
    Ok(part)
}
