//! The rate experiments. Their records cross to Python as dicts and lists.

use kernstream::{
    Error,
    lab::{Case, Plan, Report, Runs, Source, Study},
};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pythonize::{depythonize, pythonize};
use rayon::prelude::*;

use crate::{compute::Compute, error::Result, steps::over_rows};

type Record<'py> = Bound<'py, PyAny>;
type Vector<'py> = Bound<'py, PyArray1<f64>>;

/// A ready-made set of cases.
#[pyfunction]
pub fn catalog<'py>(py: Python<'py>, name: &str) -> Result<Record<'py>> {
    let cases = match name {
        "saturation" => Case::saturation(),
        "decaying_reg" => Case::decaying_reg(),
        _ => Case::theorems(),
    };
    Ok(pythonize(py, &cases?)?)
}

#[pyfunction]
pub fn theorem<'py>(py: Python<'py>, theorem: &str, problem: &str) -> Result<Record<'py>> {
    Ok(pythonize(py, &Case::theorem(theorem.parse()?, problem.parse()?)?)?)
}

#[pyfunction]
pub fn case<'py>(problem: &str, schedule: &Record<'py>, norm: &str) -> Result<Record<'py>> {
    let plan = match schedule.extract::<&str>() {
        Ok(preset) => Plan::Preset(preset.parse()?),
        Err(_) => Plan::Fixed(depythonize(schedule)?),
    };
    Ok(pythonize(schedule.py(), &Case::new(problem.parse()?, plan, norm.parse()?))?)
}

/// The study of these cases, with the defaults wherever `settings` are silent.
#[pyfunction]
pub fn study<'py>(samples: u64, settings: &Record<'py>) -> Result<Record<'py>> {
    let record = pythonize(settings.py(), &Study::new([]).up_to(samples))?;
    record.call_method1("update", (settings,))?;
    let study: Study = depythonize(&record)?;
    study.validate()?;
    Ok(pythonize(settings.py(), &study)?)
}

/// The runs of each case. Taking one case at a time leaves little behind after Ctrl-C.
#[pyfunction]
pub fn simulate<'py>(
    study: &Record<'py>,
    start: u64,
    stop: u64,
    compute: Compute,
) -> Result<Record<'py>> {
    let (py, study): (_, Study) = (study.py(), depythonize(study)?);
    let engine = compute.run(py, || Ok(compute.open()?.expecting(study.kernel_pairs())))?;
    let runs = study.cases.chunks(1).map(|cases| {
        let (mut part, engine) = (study.clone(), engine.clone());
        part.cases = cases.to_vec();
        compute.run_apart(py, move || part.simulate(start..stop, &engine))
    });
    Ok(pythonize(py, &runs.collect::<Result<Vec<_>>>()?)?)
}

/// Takes runs by case, then share.
#[pyfunction]
pub fn report<'py>(runs: &Record<'py>, compute: Compute) -> Result<Record<'py>> {
    let (py, runs): (_, Vec<Vec<Runs>>) = (runs.py(), depythonize(runs)?);
    let nothing = || Error::Input("there is no case to report on".into());
    let of_case = move |shares: Vec<Runs>| {
        let mut shares = shares.into_iter();
        let first = shares.next().ok_or_else(nothing)?;
        shares.try_fold(first, Runs::merge)?.report()
    };
    let reports: Vec<_> =
        compute.run_apart(py, move || runs.into_par_iter().map(of_case).collect())?;
    let joined = reports.into_iter().reduce(|mut whole: Report, part| {
        whole.cases.extend(part.cases);
        whole
    });
    Ok(pythonize(py, &joined.ok_or_else(nothing)?)?)
}

#[pyfunction]
pub fn figures<'py>(report: &Record<'py>, topic: &str, compute: Compute) -> Result<Record<'py>> {
    let (py, report): (_, Report) = (report.py(), depythonize(report)?);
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
pub fn decompose<'py>(study: &Record<'py>, compute: Compute) -> Result<Record<'py>> {
    let (py, study): (_, Study) = (study.py(), depythonize(study)?);
    Ok(pythonize(py, &compute.run_apart(py, move || study.decompose())?)?)
}

#[pyfunction]
pub fn phase_transition<'py>(study: &Record<'py>, compute: Compute) -> Result<Record<'py>> {
    let (py, study): (_, Study) = (study.py(), depythonize(study)?);
    Ok(pythonize(py, &compute.run_apart(py, move || study.phase_transition())?)?)
}

/// A built-in problem's flat inputs, its targets, and its grid if it has curves.
#[pyfunction]
pub fn read_source<'py>(
    py: Python<'py>,
    problem: &str,
    compute: Compute,
) -> Result<(Vector<'py>, Vector<'py>, Option<Vec<f64>>)> {
    let (mut source, mut inputs): (Source, Vec<f64>) = (problem.parse()?, Vec::new());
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
