//! Fits and cross-checks, as the library's jobs.

use std::{
    fmt::Display,
    sync::{
        atomic::{AtomicBool, Ordering},
        mpsc::{self, RecvTimeoutError, Sender},
    },
    thread,
};

use kernstream::{
    Adapter, Error,
    job::{Data, Fitted, Job, Observer, Start},
    tune::{Form, Rows, Settings, Trace},
};
use pyo3::{
    exceptions::PyRuntimeError,
    prelude::*,
    types::{IntoPyDict, PyDict},
};
use pythonize::{depythonize, pythonize};

use crate::{
    compute::{Compute, PATIENCE},
    error::{Result, warn},
    layout::Layout,
    regressor::Arrays,
};

/// Passes a job's notices to the Python thread that waits for it.
struct Relay<'a> {
    notices: Sender<String>,
    is_unwanted: &'a AtomicBool,
    traces: Vec<Trace>,
}

impl Observer for Relay<'_> {
    fn notice(&mut self, notice: &dyn Display) {
        let _ = self.notices.send(notice.to_string());
    }

    fn answers(&mut self, trace: &Trace) -> kernstream::Result<()> {
        self.traces.push(trace.clone());
        Ok(())
    }

    fn wants_to_stop(&mut self) -> bool {
        self.is_unwanted.load(Ordering::Relaxed)
    }
}

/// Runs a job on other threads, while this one gives its notices and listens for Ctrl-C. An
/// exception here lets the job save its checkpoint first.
pub fn run(py: Python<'_>, compute: &Compute, mut job: Job<'_>) -> Result<(Fitted, Vec<Trace>)> {
    let (pool, is_unwanted, (notices, mut inbox)) =
        (compute.pool()?, &AtomicBool::new(false), mpsc::channel());
    let work = move || {
        let mut relay = Relay { notices, is_unwanted, traces: Vec::new() };
        job.compute = compute.open()?;
        Ok::<_, Error>((job.run(&mut relay)?.finished()?, relay.traces))
    };
    thread::scope(|scope| {
        let worker = thread::Builder::new()
            .spawn_scoped(scope, || pool.install(work))
            .map_err(PyErr::from)?;
        let heard = loop {
            let inbox = &mut inbox;
            let heard = match py.detach(move || inbox.recv_timeout(PATIENCE)) {
                Ok(notice) => warn(py, &notice),
                Err(RecvTimeoutError::Timeout) => py.check_signals(),
                Err(RecvTimeoutError::Disconnected) => break Ok(()),
            };
            if heard.is_err() {
                is_unwanted.store(true, Ordering::Relaxed);
                break heard;
            }
        };
        let outcome = py.detach(|| worker.join());
        heard?;
        Ok(outcome.map_err(|_| PyRuntimeError::new_err("the fit stopped unexpectedly"))??)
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
    let (py, layout, settings) = (settings.py(), layout.0.clone(), read_settings(settings)?);
    // Copies, since Ctrl-C leaves the check to finish unheard.
    let (inputs, targets, weights) = arrays.to_vectors()?;
    let engine = compute.run(py, || compute.open())?;
    let check = compute.run_apart(py, move || {
        let rows = Rows::new(&inputs, &targets);
        let mut job =
            Job::new(Data::rows(layout, weights.as_ref().map_or(rows, |it| rows.with_weights(it))));
        (job.start, job.compute) = (Start::Fresh(settings.into()), engine);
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

/// Tries each parameter alone first, so that an error can name it.
pub fn read_settings(parameters: &Bound<'_, PyDict>) -> Result<Settings> {
    for (name, value) in parameters {
        let is_named = |it: &&kernstream::tune::Declaration| {
            name.extract().is_ok_and(|name: &str| name == it.name)
        };
        let form = Settings::DECLARED.iter().find(is_named).map(|it| it.form);
        // Anything at all would pass for a truth value below.
        if matches!(form, Some(Form::Switch | Form::YesOrNo | Form::Average))
            && value.extract::<bool>().is_err()
        {
            Err(Error::Input(format!("{name}: must be True or False, not {value:?}")))?;
        }
        if let Err(error) =
            depythonize::<Settings>(&[(&name, &value)].into_py_dict(name.py())?.into_any())
        {
            Err(Error::Input(format!("{name}: cannot be {value:?} ({error})")))?;
        }
    }
    Ok(depythonize(parameters)?)
}
