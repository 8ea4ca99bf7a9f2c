//! Everything that a new card needs, in under ten minutes: a check, a sweep, and the standard jobs.

use std::{
    collections::BTreeMap,
    fmt::Display,
    time::{Duration, Instant},
};

use serde::Serialize;

use super::{Bench, BenchCase, Measurement, StudyMeasurement, Workload};
use crate::{Agreement, Compute, Error, GpuPath, Precision, Result, cross_check};

/// No trial of the sweep begins later than this after the start.
const SWEEP_ENDS: Duration = Duration::from_secs(200);
/// A job is cut to the samples that one run learns in about this many seconds, and a trial to this many.
const JOB_SECONDS: f64 = 2.0;
const TRIAL_SECONDS: f64 = 0.3;
const CHECKED_SAMPLES: usize = 3000;

/// The contents of the file. Whatever fails is recorded, and the rest goes on.
#[derive(Serialize)]
pub struct CardReport {
    version: &'static str,
    system: String,
    engine: Bench,
    checks: Vec<CheckedCase>,
    sweep: Vec<SweepTrial>,
    best_shapes: Option<String>,
    /// As the device itself chooses, and then on each plainer path.
    jobs: Vec<Measurement>,
    study: Option<StudyMeasurement>,
    /// What the device has timed and chosen for itself.
    choices: BTreeMap<String, String>,
    problems: Vec<String>,
    seconds: f64,
}

#[derive(Serialize)]
struct CheckedCase {
    #[serde(flatten)]
    case: BenchCase,
    precision: Precision,
    gpu_path: Option<GpuPath>,
    passed: bool,
    #[serde(flatten)]
    agreement: Agreement,
}

#[derive(Serialize)]
struct SweepTrial {
    shapes: String,
    measurement: Measurement,
}

impl CardReport {
    /// Measures a GPU engine, and tells `progress` of each step.
    pub fn new(compute: &Compute, mut progress: impl FnMut(String)) -> Result<Self> {
        let start = Instant::now();
        let gpu = compute.device().ok_or(Error::NoAdapter)?;
        let bench = Bench::new(compute.clone())?;
        let mut report = Self {
            version: crate::VERSION,
            system: format!("{} on {}", std::env::consts::OS, std::env::consts::ARCH),
            engine: bench.clone(),
            checks: Vec::new(),
            sweep: Vec::new(),
            best_shapes: None,
            jobs: Vec::new(),
            study: None,
            choices: BTreeMap::new(),
            problems: Vec::new(),
            seconds: 0.0,
        };
        let paths = &gpu.adapter().paths;
        let mut engines = Vec::from_iter(paths.iter().map(|&path| (Precision::F32, path)));
        if gpu.adapter().has_f64 {
            engines.extend(paths.last().map(|&path| (Precision::F64, path)));
        }
        for (precision, path) in engines {
            for case in checked_cases() {
                progress(format!("checking {case} in {precision}, up to the {path} path"));
                let compute = compute.clone().with_precision(precision).with_path(path);
                report.attempt(&case, |it| it.check(&case, compute));
            }
        }

        let [exact, ..] = &jobs();
        report.attempt(exact, |report| {
            let case = affordable(&bench, exact, TRIAL_SECONDS)?;
            let best =
                bench.sweep(gpu, &case, Some(start + SWEEP_ENDS), |shapes, measurement| {
                    progress(format!("{:8.4} s  {shapes}", measurement.seconds));
                    let measurement = measurement.clone();
                    report.sweep.push(SweepTrial { shapes: shapes.to_string(), measurement });
                })?;
            report.best_shapes = Some(best.to_string());
            Ok(())
        });
        for job in jobs() {
            report.attempt(&job, |report| {
                let case = affordable(&bench, &job, JOB_SECONDS)?;
                let chosen = bench.measure(&case)?;
                let plainer = paths.iter().filter(|&&path| Some(path) < chosen.gpu_path);
                let others = plainer.map(|&path| bench.with_path(path).measure(&case));
                for measurement in [Ok(chosen.clone())].into_iter().chain(others) {
                    let measurement = measurement?;
                    let path = measurement.gpu_path.unwrap_or(GpuPath::Portable);
                    progress(format!("{:8.4} s  {case}, on the {path} path", measurement.seconds));
                    report.note_unless(measurement.share_of_tolerance <= 1.0, &case);
                    report.jobs.push(measurement);
                }
                Ok(())
            });
        }
        progress("timing a study".into());
        report.attempt(&"a study", |report| {
            let study = bench.measure_study()?;
            report.note_unless(study.share_of_tolerance <= 1.0, &"a study");
            report.study = Some(study);
            Ok(())
        });
        report.choices = gpu.timed_choices();
        report.seconds = start.elapsed().as_secs_f64();
        Ok(report)
    }

    /// What failed, a line each.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    fn attempt(&mut self, case: &dyn Display, work: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(error) = work(self) {
            self.problems.push(format!("{case}: {error}"));
        }
    }

    fn check(&mut self, case: &BenchCase, compute: Compute) -> Result<()> {
        let workload = Workload::new(case)?;
        let precision = compute.precision();
        let learner = workload.learner(&Compute::reference())?;
        for agreement in
            cross_check(&learner, &workload.inputs, &workload.targets, None, &[compute])?
        {
            self.note_unless(agreement.passes(), case);
            self.checks.push(CheckedCase {
                case: case.clone(),
                precision,
                gpu_path: agreement.compute.gpu_path(),
                passed: agreement.passes(),
                agreement,
            });
        }
        Ok(())
    }

    fn note_unless(&mut self, passed: bool, case: &dyn Display) {
        if !passed {
            self.problems.push(format!("{case} missed the tolerance"));
        }
    }
}

fn points(kernel: &str, width: usize, samples: usize) -> BenchCase {
    BenchCase {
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
fn checked_cases() -> [BenchCase; 8] {
    let case = |kernel, width| points(kernel, width, CHECKED_SAMPLES);
    [
        case("gaussian", 8),
        BenchCase { lanes: 20, ..case("matern52", 3) },
        BenchCase { length_scale: Some(0.01), ..case("laplace", 2) },
        case("gaussian", 100),
        BenchCase { budget: Some(300), lanes: 2, ..case("matern32", 8) },
        case("brownian", 1),
        case("spline1", 1),
        BenchCase { curves: true, ..case("laplace", 100) },
    ]
}

fn jobs() -> [BenchCase; 4] {
    let exact = points("gaussian", 8, 1_000_000);
    [
        exact.clone(),
        points("gaussian", 256, 200_000),
        BenchCase { budget: Some(1024), samples: 10_000_000, ..exact },
        BenchCase { curves: true, ..points("gaussian", 256, 200_000) },
    ]
}

/// The case, or as much of it as this engine learns in about so many seconds.
fn affordable(bench: &Bench, case: &BenchCase, seconds: f64) -> Result<BenchCase> {
    let mut part = BenchCase { samples: case.samples.min(2048), ..case.clone() };
    while part.samples < case.samples {
        let workload = Workload::new(&part)?;
        let mut learner = workload.learner(&bench.compute)?;
        let stopwatch = crate::engine::Stopwatch::start(&bench.compute);
        learner.learn(&workload.inputs, &workload.targets)?;
        let larger = BenchCase { samples: case.samples.min(2 * part.samples), ..case.clone() };
        if stopwatch.seconds() * larger.pairs() / part.pairs() > seconds {
            break;
        }
        part = larger;
    }
    Ok(part)
}
