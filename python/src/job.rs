//! Fits and cross-checks, as the library's jobs.

use kernstream::{
    Adapter, Error,
    job::{Data, Fitted, Job, Start},
    tune::{Declaration, Form, Rows, Settings, Trace},
};
use pyo3::{
    prelude::*,
    types::{IntoPyDict, PyDict},
};
use pythonize::{depythonize, pythonize};

use crate::{arrays::Arrays, compute::Compute, error::Result, layout::Layout, relay::follow};

/// Runs a fit, and also returns its answers.
pub fn run(py: Python<'_>, compute: &Compute, mut job: Job<'_>) -> Result<(Fitted, Vec<Trace>)> {
    follow(py, compute, None, move |mut relay| {
        job.compute = compute.open()?;
        Ok((job.run(&mut relay)?.finished()?, relay.traces))
    })
}

/// The record that `kernstream check --json` prints.
#[pyfunction]
pub fn check<'py>(
    layout: &Layout,
    arrays: Arrays<'py>,
    settings: &Bound<'py, PyDict>,
    compute: Compute,
    samples: Option<usize>,
    spot: Option<usize>,
) -> Result<Bound<'py, PyAny>> {
    let py = settings.py();
    let layout = layout.0.clone();
    let settings = read_settings(settings)?;
    // Copies, since Ctrl-C leaves the check to finish unheard.
    let (inputs, targets, weights) = arrays.to_vectors()?;
    let engine = compute.run(py, || compute.open())?;
    let check = compute.run_apart(py, move || {
        let rows = Rows::new(&inputs, &targets);
        let mut job =
            Job::new(Data::rows(layout, weights.as_ref().map_or(rows, |it| rows.with_weights(it))));
        job.start = Start::Fresh(settings.into());
        job.compute = engine;
        job.check(samples, spot, &mut ())
    })?;
    Ok(pythonize(py, &check)?)
}

/// Every GPU adapter on this machine, as a dictionary. Its `index` is what `adapter` takes.
#[pyfunction]
pub fn devices(py: Python<'_>) -> Result<Bound<'_, PyAny>> {
    Ok(pythonize(py, &py.detach(Adapter::all))?)
}

/// The crate's declaration of each setting.
#[pyfunction]
pub fn settings(py: Python<'_>) -> Result<Bound<'_, PyAny>> {
    Ok(pythonize(py, Settings::DECLARED)?)
}

/// Whether a fit with these settings makes its own inputs of categories, dates and gaps.
#[pyfunction]
pub fn takes_codes(settings: &Bound<'_, PyDict>) -> Result<bool> {
    Ok(read_settings(settings)?.takes_codes())
}

/// Tries each parameter alone first, so that an error can name it.
pub fn read_settings(parameters: &Bound<'_, PyDict>) -> Result<Settings> {
    for (name, value) in parameters {
        let is_named = |it: &&Declaration| name.extract().is_ok_and(|name: &str| name == it.name);
        let Some(&Declaration { name: setting, form, .. }) =
            Settings::DECLARED.iter().find(is_named)
        else {
            continue;
        };
        // Anything at all would pass for a truth value below.
        if matches!(form, Form::Switch | Form::YesOrNo | Form::Average)
            && value.extract::<bool>().is_err()
        {
            Err(Error::setting(setting, format!("must be True or False, not {value:?}")))?;
        }
        if let Err(error) =
            depythonize::<Settings>(&[(&name, &value)].into_py_dict(name.py())?.into_any())
        {
            Err(Error::setting(setting, format!("cannot be {value:?} ({error})")))?;
        }
    }
    Ok(depythonize(parameters)?)
}
