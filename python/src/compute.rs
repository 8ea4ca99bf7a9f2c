//! Where work runs: the engine, its precision, and threads that do not hold the GIL.

use std::{
    cell::RefCell,
    num::NonZeroU16,
    process,
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use kernstream::{Engine, Error, Precision};
use pyo3::{exceptions::PyRuntimeError, prelude::*};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::Result;

/// How long a wait lasts before it looks for Ctrl-C.
pub const PATIENCE: Duration = Duration::from_millis(50);

/// The parameters `engine`, `precision`, `threads` and `adapter`.
#[pyclass(module = "kernstream._core", frozen, eq, from_py_object)]
#[derive(Clone, PartialEq)]
pub struct Compute {
    /// In both, `None` is `auto`.
    engine: Option<Engine>,
    precision: Option<Precision>,
    threads: Option<NonZeroU16>,
    adapter: Option<String>,
}

#[pymethods]
impl Compute {
    #[new]
    #[pyo3(signature = (engine, precision, threads, adapter = None))]
    fn new(
        engine: &Bound<'_, PyAny>,
        precision: &Bound<'_, PyAny>,
        threads: Option<&Bound<'_, PyAny>>,
        adapter: Option<&Bound<'_, PyAny>>,
    ) -> Result<Self> {
        let refuse = |name, legal: &str, value: &Bound<'_, PyAny>| {
            Error::setting(name, format!("must be {legal}, not {value:?}"))
        };
        let engine = match engine.extract() {
            Ok("auto") => None,
            Ok("gpu") => Some(Engine::Gpu),
            Ok("cpu") => Some(Engine::Cpu),
            Ok("reference") => Some(Engine::Reference),
            _ => Err(refuse("engine", "'auto', 'gpu', 'cpu' or 'reference'", engine))?,
        };
        let precision = match precision.extract() {
            Ok("auto") => None,
            Ok("f32") => Some(Precision::F32),
            Ok("f64") => Some(Precision::F64),
            _ => Err(refuse("precision", "'auto', 'f32' or 'f64'", precision))?,
        };
        let count = |threads: &Bound<'_, PyAny>| {
            threads.extract().map_err(|_| refuse("threads", "None or from 1 to 65535", threads))
        };
        let adapter = adapter.map(ToString::to_string);
        Ok(Self { engine, precision, threads: threads.map(count).transpose()?, adapter })
    }

    /// A GPU is pickled as `auto`, so that a model can be unpickled where there is none.
    fn __getnewargs__(&self) -> (String, String, Option<NonZeroU16>) {
        let engine = self.engine.filter(|&engine| engine != Engine::Gpu);
        (
            engine.map_or("auto".into(), |it| it.to_string()),
            self.precision.map_or("auto".into(), |it| it.to_string()),
            self.threads,
        )
    }
}

impl Compute {
    pub fn open(&self) -> kernstream::Result<kernstream::Compute> {
        let compute = kernstream::Compute::select(self.engine, self.adapter.as_deref())?;
        Ok(match self.precision {
            Some(precision) => compute.with_precision(precision),
            None => compute,
        })
    }

    /// Runs a brief job without the GIL.
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        job: impl FnOnce() -> kernstream::Result<T> + Send,
    ) -> Result<T> {
        let pool = self.pool()?;
        Ok(py.detach(|| pool.install(job))?)
    }

    /// Runs a long job that has no steps. Ctrl-C returns at once, and leaves the job to finish
    /// unheard on threads of its own.
    pub fn run_apart<T: Send + 'static>(
        &self,
        py: Python<'_>,
        job: impl FnOnce() -> kernstream::Result<T> + Send + 'static,
    ) -> Result<T> {
        let pool = self.new_pool()?;
        let (sender, mut receiver) = mpsc::channel();
        thread::Builder::new()
            .spawn(move || sender.send(pool.install(job)))
            .map_err(PyErr::from)?;
        loop {
            let receiver = &mut receiver;
            match py.detach(move || receiver.recv_timeout(PATIENCE)) {
                Ok(outcome) => return Ok(outcome?),
                Err(RecvTimeoutError::Timeout) => py.check_signals()?,
                Err(error) => Err(PyRuntimeError::new_err(error.to_string()))?,
            }
        }
    }

    /// Each Python thread keeps a pool. Rayon's global one would hang in a forked process, which
    /// inherits it without its threads.
    pub fn pool(&self) -> PyResult<Arc<ThreadPool>> {
        thread_local!(static KEPT: RefCell<Option<KeptPool>> = const { RefCell::new(None) });
        KEPT.with_borrow_mut(|kept| {
            let process = process::id();
            let threads = self.threads;
            // Dropping an inherited pool would signal threads that are not there.
            std::mem::forget(kept.take_if(|kept| kept.process != process));
            let pool = match kept.take().filter(|kept| kept.threads == threads) {
                Some(kept) => kept.pool,
                None => Arc::new(self.new_pool()?),
            };
            *kept = Some(KeptPool { process, threads, pool: pool.clone() });
            Ok(pool)
        })
    }

    fn new_pool(&self) -> PyResult<ThreadPool> {
        let threads = self.threads.map_or(0, |threads| threads.get().into());
        let pool = ThreadPoolBuilder::new().num_threads(threads).build();
        pool.map_err(|error| PyRuntimeError::new_err(format!("cannot start threads: {error}")))
    }
}

struct KeptPool {
    process: u32,
    threads: Option<NonZeroU16>,
    pool: Arc<ThreadPool>,
}
