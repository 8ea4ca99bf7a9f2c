//! Runs one of the library's jobs on other threads, while the Python thread follows it.

use std::{
    fmt::Display,
    sync::{
        atomic::{AtomicBool, AtomicU64, Ordering},
        mpsc::{self, RecvTimeoutError, Sender},
    },
    thread,
};

use kernstream::{job::Observer, tune::Trace};
use pyo3::{exceptions::PyRuntimeError, prelude::*};

use crate::{
    compute::{Compute, PATIENCE},
    error::{Result, warn},
};

/// Passes what a job says to the Python thread that waits for it.
pub struct Relay<'a> {
    pub traces: Vec<Trace>,
    notices: Sender<String>,
    /// The bits of the share that is done.
    fraction: &'a AtomicU64,
    is_unwanted: &'a AtomicBool,
}

impl Observer for Relay<'_> {
    fn notice(&mut self, notice: &dyn Display) {
        let _ = self.notices.send(notice.to_string());
    }

    fn progress(&mut self, _: &dyn Display, _: u64, fraction: Option<f64>) {
        self.fraction.store(fraction.unwrap_or(0.0).to_bits(), Ordering::Relaxed);
    }

    fn answers(&mut self, trace: &Trace) -> kernstream::Result<()> {
        self.traces.push(trace.clone());
        Ok(())
    }

    fn wants_to_stop(&mut self) -> bool {
        self.is_unwanted.load(Ordering::Relaxed)
    }
}

/// Gives the job's notices, tells `progress` the share that is done, and listens for Ctrl-C. An
/// exception here lets the job save its checkpoint first.
pub fn follow<T: Send>(
    py: Python<'_>,
    compute: &Compute,
    progress: Option<&Bound<'_, PyAny>>,
    job: impl FnOnce(Relay<'_>) -> kernstream::Result<T> + Send,
) -> Result<T> {
    let pool = compute.pool()?;
    let (notices, mut inbox) = mpsc::channel();
    let fraction = &AtomicU64::new(0);
    let is_unwanted = &AtomicBool::new(false);
    let work = move || job(Relay { traces: Vec::new(), notices, fraction, is_unwanted });
    let tell = || {
        let share = f64::from_bits(fraction.load(Ordering::Relaxed));
        progress.map_or(Ok(()), |progress| progress.call1((share,)).map(drop))
    };
    thread::scope(|scope| {
        let worker = thread::Builder::new()
            .spawn_scoped(scope, || pool.install(work))
            .map_err(PyErr::from)?;
        let heard = loop {
            let inbox = &mut inbox;
            let heard = match py.detach(move || inbox.recv_timeout(PATIENCE)) {
                Ok(notice) => warn(py, &notice),
                Err(RecvTimeoutError::Timeout) => py.check_signals().and_then(|()| tell()),
                Err(RecvTimeoutError::Disconnected) => break tell(),
            };
            if heard.is_err() {
                is_unwanted.store(true, Ordering::Relaxed);
                break heard;
            }
        };
        let outcome = py.detach(|| worker.join());
        heard?;
        Ok(outcome.map_err(|_| PyRuntimeError::new_err("the job stopped unexpectedly"))??)
    })
}
