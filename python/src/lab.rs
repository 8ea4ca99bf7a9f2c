//! The rate experiments. Their records cross to Python as dicts and lists.

use std::path::PathBuf;

use kernstream::{
    Averaging, Error,
    job::{self, Checkpoints},
    lab::{Case, Momentum, Paper, Passes, Plan, Report, Runs, Sequence, Source, Spectrum, Study},
};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pythonize::{depythonize, pythonize};
use serde::Deserialize;

use crate::{compute::Compute, error::Result, relay::follow, sampler::PySampler, steps::over_rows};

type PyRecord<'py> = Bound<'py, PyAny>;
type PyVector<'py> = Bound<'py, PyArray1<f64>>;

/// A ready-made set of cases.
#[pyfunction]
pub fn catalog<'py>(py: Python<'py>, name: &str) -> Result<PyRecord<'py>> {
    let cases = match name {
        "saturation" => Case::saturation(),
        "decaying_reg" => Case::decaying_reg(),
        _ => Case::theorems(),
    };
    Ok(pythonize(py, &cases?)?)
}

#[pyfunction]
pub fn theorem<'py>(py: Python<'py>, theorem: &str, problem: &str) -> Result<PyRecord<'py>> {
    Ok(pythonize(py, &Case::theorem(theorem.parse()?, problem.parse()?)?)?)
}

/// What `lab.case` may change, beside the problem, the schedule and the norm.
#[derive(Deserialize)]
struct Changes {
    spectrum: Spectrum,
    batch: Option<Sequence>,
    momentum: Option<Momentum>,
    passes: Option<Passes>,
}

#[pyfunction]
pub fn case<'py>(
    problem: &str,
    schedule: &PyRecord<'py>,
    norm: &str,
    average: &str,
    vary: Vec<String>,
    changes: &PyRecord<'py>,
) -> Result<PyRecord<'py>> {
    let plan = match schedule.extract::<&str>() {
        Ok(preset) => Plan::Preset(preset.parse()?),
        Err(_) => depythonize(schedule)?,
    };
    let Changes { spectrum, batch, momentum, passes } = depythonize(changes)?;
    let average = Some(average.parse()?).filter(|&it| it != Averaging::Last);
    let mut case = Case::new(problem.parse()?, plan, norm.parse()?).with_spectrum(spectrum)?;
    case = batch.into_iter().fold(case, Case::with_batch);
    case = momentum.into_iter().fold(case, Case::with_momentum);
    case = passes.into_iter().fold(case, Case::with_passes);
    case = average.into_iter().fold(case, Case::with_average);
    for variation in vary {
        case = case.varying(variation.parse()?);
    }
    Ok(pythonize(schedule.py(), &case)?)
}

#[pyfunction]
pub fn momentum<'py>(py: Python<'py>, text: &str) -> Result<PyRecord<'py>> {
    Ok(pythonize(py, &text.parse::<Momentum>()?)?)
}

/// The study of these cases, with the defaults wherever `settings` are silent.
#[pyfunction]
pub fn study<'py>(samples: u64, settings: &PyRecord<'py>) -> Result<PyRecord<'py>> {
    let record = pythonize(settings.py(), &Study::new([]).up_to(samples))?;
    record.call_method1("update", (settings,))?;
    let study: Study = depythonize(&record)?;
    study.validate()?;
    Ok(pythonize(settings.py(), &study)?)
}

/// The sizes of a study's exact curves.
#[pyfunction]
pub fn horizons(study: &PyRecord<'_>) -> Result<Vec<u64>> {
    Ok(depythonize::<Study>(study)?.exact_sizes())
}

/// `samplers` has one, or `None`, for each case.
#[pyfunction]
pub fn simulate<'py>(
    study: &PyRecord<'py>,
    samplers: Vec<Option<PyRecord<'py>>>,
    replicates: (u64, u64),
    compute: Compute,
    resume: Option<PathBuf>,
    progress: Option<PyRecord<'py>>,
) -> Result<PyRecord<'py>> {
    let py = study.py();
    let mut study: Study = depythonize(study)?;
    let mut checkpoints = Checkpoints::default();
    for (case, sampler) in study.cases.iter_mut().zip(samplers) {
        if let Some(sampler) = sampler {
            *case = case.clone().with_sampler(PySampler::new(sampler)?);
        }
    }
    checkpoints.resume = resume;
    let runs = follow(py, &compute, progress.as_ref(), |mut relay| {
        let engine = compute.open()?.expecting(study.kernel_pairs());
        job::simulate(&study, replicates.0..replicates.1, &engine, &checkpoints, &mut relay)
    })?;
    Ok(pythonize(py, &runs)?)
}

/// Takes the runs of each share.
#[pyfunction]
pub fn report<'py>(shares: &PyRecord<'py>, compute: Compute) -> Result<PyRecord<'py>> {
    let py = shares.py();
    let shares: Vec<Runs> = depythonize(shares)?;
    let mut shares = shares.into_iter();
    let nothing = || Error::Input("there is no case to report on".into());
    let first = shares.next().ok_or_else(nothing)?;
    let report = compute.run_apart(py, move || shares.try_fold(first, Runs::merge)?.report())?;
    Ok(pythonize(py, &Some(report).filter(|it| !it.cases.is_empty()).ok_or_else(nothing)?)?)
}

#[pyfunction]
pub fn figures<'py>(
    report: &PyRecord<'py>,
    topic: &str,
    compute: Compute,
) -> Result<PyRecord<'py>> {
    let py = report.py();
    let report: Report = depythonize(report)?;
    let figures = match topic {
        "errors" => report.rate_figures(),
        "quantiles" => report.quantile_figures(),
        "path" => compute.run_apart(py, move || report.path_figures())?,
        _ => {
            let problem = format!("must be 'errors', 'quantiles' or 'path', not {topic:?}");
            Err(Error::setting("topic", problem))?
        }
    };
    Ok(pythonize(py, &figures)?)
}

#[pyfunction]
pub fn decompose<'py>(study: &PyRecord<'py>, compute: Compute) -> Result<PyRecord<'py>> {
    let py = study.py();
    let study: Study = depythonize(study)?;
    Ok(pythonize(py, &compute.run_apart(py, move || study.decompose())?)?)
}

/// The figures of a topic that has no report.
#[pyfunction]
pub fn investigate<'py>(
    study: &PyRecord<'py>,
    topic: String,
    compute: Compute,
) -> Result<PyRecord<'py>> {
    let py = study.py();
    let study: Study = depythonize(study)?;
    let choice = compute.clone();
    let figures = compute.run_apart(py, move || match topic.as_str() {
        "gain" => study.gain_figures(),
        "drift" => study.drift_figures(),
        "grid" => study.grid_figures(&choice.open()?),
        _ => study.phase_transition(),
    })?;
    Ok(pythonize(py, &figures)?)
}

#[pyfunction]
pub fn published<'py>(py: Python<'py>, paper: &str, compute: Compute) -> Result<PyRecord<'py>> {
    let paper: Paper = paper.parse()?;
    let choice = compute.clone();
    let figures =
        compute.run_apart(py, move || paper.figures(&paper.study()?.run(&choice.open()?)?))?;
    Ok(pythonize(py, &figures)?)
}

/// A built-in problem's flat inputs, its targets, and its grid if it has curves.
#[pyfunction]
pub fn read_source<'py>(
    py: Python<'py>,
    problem: &str,
    compute: Compute,
) -> Result<(PyVector<'py>, PyVector<'py>, Option<Vec<f64>>)> {
    let mut source: Source = problem.parse()?;
    let mut inputs: Vec<f64> = Vec::new();
    let rows = source.samples() as usize;
    let too_many = |_| pyo3::exceptions::PyMemoryError::new_err(format!("no room for {rows} rows"));
    inputs.try_reserve_exact(rows.saturating_mul(source.width())).map_err(too_many)?;
    let targets = over_rows(py, &compute, rows, |rows| {
        let mut targets = Vec::new();
        source.read(rows.len(), &mut inputs, &mut targets);
        Ok(targets)
    })?;
    Ok((inputs.into_pyarray(py), targets.into_pyarray(py), source.positions()))
}
