//! The model inside an estimator.

mod state;

use std::{ops::Range, path::PathBuf};

use kernstream::{
    Error,
    job::{Data, Job, Start},
    tune::{self, Interval, Stream, Trace},
};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray2};
use pyo3::{
    prelude::*,
    types::{PyBytes, PyDict},
};
use pythonize::pythonize;

use self::state::State;
use crate::{
    arrays::{Arrays, Matrix},
    compute::Compute,
    error::{Result, warn},
    job::{self, read_settings},
    layout::{Column, Layout},
    steps::over_rows,
};

/// Up to this many rows fail as a whole, so only Ctrl-C needs a copy of the model to return to.
const UNDIVIDED_ROWS: u64 = 256;
/// That is worth its cost if they are more than one for so many that the model has learned.
const LEARNED_PER_ROW: u64 = 1000;

type Vector<'py> = Bound<'py, PyArray1<f64>>;
/// Targets in learning order, and the prediction that was made before each.
type Answers<'py> = (Vector<'py>, Vector<'py>);

/// A fitted regressor, or a stream and the regressor that it would finish as.
#[pyclass(module = "kernstream._core")]
pub struct Regressor {
    state: State,
    /// What it was before the last `partial_fit`, until that has been kept or undone.
    previous: Option<State>,
    #[pyo3(get)]
    compute: Compute,
    /// How many of the engine's notices the user has had.
    told: usize,
}

#[pymethods]
impl Regressor {
    /// Unpickles.
    #[new]
    fn from_bytes(py: Python<'_>, bytes: &[u8], is_stream: bool, compute: Compute) -> Result<Self> {
        let state = compute.run(py, || State::from_bytes(bytes, is_stream, &compute.open()?))?;
        Ok(Self::new(state, compute))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> Result<(Bound<'py, PyBytes>, bool, Compute)> {
        let bytes = self.compute.run(py, || self.state.to_bytes())?;
        Ok((
            PyBytes::new(py, &bytes),
            matches!(self.state, State::Streaming(..)),
            self.compute.clone(),
        ))
    }

    /// The model, and the first pass's answers. A model that it is `like` brings the settings.
    #[staticmethod]
    fn fit<'py>(
        layout: &Layout,
        arrays: Arrays<'py>,
        settings: &Bound<'py, PyDict>,
        compute: Compute,
        like: Option<PyRef<'_, Self>>,
        checkpoint: Option<PathBuf>,
        groups: Option<Vec<u64>>,
    ) -> Result<(Self, Answers<'py>)> {
        let py = settings.py();
        let rows = arrays.matrices()?;
        let rows = rows.rows(0..rows.len());
        let rows = groups.as_ref().map_or(rows, |groups| rows.with_groups(groups));
        let mut job = Job::new(Data::rows(layout.0.clone(), rows));
        job.start = match like {
            Some(like) => Start::Like(like.read(py, tune::Regressor::unlearned)?.into()),
            None => Start::Fresh(read_settings(settings)?.into()),
        };
        job.checkpoints.resume = checkpoint;
        let (fitted, traces) = job::run(py, &compute, job)?;
        let told = fitted.regressor.engine_notices().len();
        Ok((Self { told, ..Self::new(fitted.regressor.into(), compute) }, answers(py, &traces)))
    }

    /// A stream that has learned nothing. `rows` is its least length or, if it `is_for_shards`,
    /// the length of each of those.
    #[staticmethod]
    fn stream(
        layout: &Layout,
        settings: &Bound<'_, PyDict>,
        compute: Compute,
        rows: u64,
        is_for_shards: bool,
    ) -> Result<Self> {
        let py = settings.py();
        let settings = read_settings(settings)?;
        let mut stream = compute.run(py, || {
            Stream::new(
                layout.0.clone(),
                &settings,
                &compute.open()?.expecting(settings.kernel_pairs(&layout.0, rows)),
            )
        })?;
        if is_for_shards {
            stream.tune_for_shards();
            stream.expect_rows(rows);
        }
        Ok(Self::new(stream.into(), compute))
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf, compute: Compute) -> Result<Self> {
        let loaded = compute.run(py, || tune::Regressor::load(path, &compute.open()?))?;
        Ok(Self::new(loaded.into(), compute))
    }

    #[staticmethod]
    fn merge(
        py: Python<'_>,
        shards: Vec<PyRef<'_, Self>>,
        budget: Option<i64>,
        compute: Compute,
    ) -> Result<Self> {
        let negative =
            |budget| Error::setting("budget", format!("must be at least 1, not {budget}"));
        let budget = budget.map(|it| usize::try_from(it).map_err(|_| negative(it))).transpose()?;
        let shards = shards.iter().map(|shard| shard.read(py, |model| Ok(model.clone())));
        let shards = shards.collect::<Result<Vec<_>>>()?;
        let merged = compute.run_apart(py, move || tune::Regressor::merge(&shards, budget))?;
        Ok(Self::new(merged.into(), compute))
    }

    fn unlearned(&self, py: Python<'_>) -> Result<Self> {
        Ok(Self::new(self.read(py, tune::Regressor::unlearned)?.into(), self.compute.clone()))
    }

    /// An error changes nothing. Ctrl-C may be heard after it, so the caller must `settle` it.
    fn partial_fit<'py>(
        &mut self,
        py: Python<'py>,
        arrays: Arrays<'py>,
        ids: Option<Vec<String>>,
        delay: usize,
    ) -> Result<Answers<'py>> {
        let batch = arrays.matrices()?;
        let too_few = (self.state.samples() / LEARNED_PER_ROW).clamp(1, UNDIVIDED_ROWS);
        self.previous = (batch.len() as u64 > too_few).then(|| self.state.clone());
        let learn = |rows: Range<usize>| {
            let ids = ids.as_ref().map(|ids| ids.get(rows.clone()).unwrap_or_default());
            Ok(vec![self.state.learn(batch.rows(rows), ids, delay)?])
        };
        let traces =
            over_rows(py, &self.compute, batch.len(), learn).inspect_err(|_| self.settle(false))?;
        Ok(answers(py, &traces))
    }

    /// Keeps the last `partial_fit`, or undoes it.
    fn settle(&mut self, keeps: bool) {
        if let Some(previous) = self.previous.take().filter(|_| !keeps) {
            self.state = previous;
        }
    }

    /// Warns of whatever has come up since the last call.
    fn give_notices(&mut self, py: Python<'_>) -> PyResult<()> {
        let notices = self.state.take_notices().into_iter();
        let from_engine = self.state.engine_notices();
        let told = std::mem::replace(&mut self.told, from_engine.len());
        let mut all = notices.chain(from_engine.into_iter().skip(told));
        all.try_for_each(|notice| warn(py, &notice.to_string()))
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        inputs: PyReadonlyArray2<'py, f64>,
    ) -> Result<Vector<'py>> {
        let inputs = Matrix::new(&inputs)?;
        let predict = |rows| self.state.regressor()?.predict(inputs.rows(rows));
        Ok(over_rows(py, &self.compute, inputs.len, predict)?.into_pyarray(py))
    }

    /// What a stream expects of the row that comes next.
    fn predict_next(&self, py: Python<'_>, row: PyReadonlyArray2<'_, f64>) -> Result<Vec<f64>> {
        let row = Matrix::new(&row)?;
        self.compute.run(py, || self.state.predict_next(row.rows(0..row.len)))
    }

    /// By row, target, and then prediction, lower bound and upper bound.
    fn predict_interval<'py>(
        &self,
        py: Python<'py>,
        inputs: PyReadonlyArray2<'py, f64>,
        level: f64,
    ) -> Result<Vector<'py>> {
        let inputs = Matrix::new(&inputs)?;
        let predict = |rows| {
            let intervals = self.state.regressor()?.predict_interval(inputs.rows(rows), level)?;
            Ok(numbers(&intervals))
        };
        Ok(over_rows(py, &self.compute, inputs.len, predict)?.into_pyarray(py))
    }

    /// The same for rows whose targets will come under these ids. With no level the bounds are NaN.
    fn ask<'py>(
        &mut self,
        inputs: PyReadonlyArray2<'py, f64>,
        ids: Vec<String>,
        level: Option<f64>,
    ) -> Result<Vector<'py>> {
        let py = inputs.py();
        let inputs = Matrix::new(&inputs)?;
        let intervals =
            self.compute.run(py, || self.state.ask(inputs.rows(0..inputs.len), &ids, level))?;
        Ok(numbers(&intervals).into_pyarray(py))
    }

    /// Lets columns that have had no value take their kinds from this table.
    fn settle_columns(&mut self, py: Python<'_>, table: Vec<Column<'_>>) -> Result<()> {
        Ok(self.state.set_schema(self.layout().settled_by(py, table)?)?)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> Result<()> {
        self.read(py, |model| model.save(path))
    }

    fn set_compute(&mut self, py: Python<'_>, compute: Compute) -> Result<()> {
        compute.run(py, || self.state.set_compute(compute.open()?))?;
        self.compute = compute;
        Ok(())
    }

    #[getter]
    fn layout(&self) -> Layout {
        Layout(self.state.layout().clone())
    }

    #[getter]
    fn samples(&self) -> u64 {
        self.state.samples()
    }

    #[getter]
    fn progressive_rmse(&self) -> f64 {
        self.state.score().progressive_rmse
    }

    #[getter]
    fn lanes<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.state.score().lanes)?)
    }

    #[getter]
    fn chosen<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.read(py, |model| Ok(model.chosen().clone()))?)?)
    }

    #[getter]
    fn learning_curve<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.read(py, |model| Ok(model.learning_curve()))?)?)
    }

    #[getter]
    fn relevance(&self, py: Python<'_>) -> Result<Option<Vec<f64>>> {
        self.read(py, |model| Ok(model.relevance().map(<[f64]>::to_vec)))
    }

    #[getter]
    fn held_out_rmse(&self, py: Python<'_>) -> Result<Option<f64>> {
        self.read(py, |model| Ok(model.held_out_rmse()))
    }

    #[getter]
    fn dated_rmse<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.read(py, |model| Ok(model.dated_rmse()))?)?)
    }

    /// The support points as the engine sees them, and their coefficients by point, then target.
    fn expansion<'py>(&self, py: Python<'py>) -> Result<(Vector<'py>, Vector<'py>)> {
        let (support, coefficients) = self.read(py, |regressor| {
            let model = regressor.model()?;
            Ok((model.support().to_vec(), model.coefficients().to_vec()))
        })?;
        Ok((support.into_pyarray(py), coefficients.into_pyarray(py)))
    }

    /// For each value of a row.
    #[getter]
    fn worth(&self, py: Python<'_>) -> Result<Vec<Option<f64>>> {
        self.read(py, |model| Ok((0..model.layout().width()).map(|it| model.worth(it)).collect()))
    }

    #[getter]
    fn support_size(&self, py: Python<'_>) -> Result<usize> {
        self.read(py, |model| Ok(model.support_size()))
    }

    #[getter]
    fn is_approximate(&self, py: Python<'_>) -> Result<bool> {
        self.read(py, |model| Ok(model.is_approximate()))
    }

    /// For example `cpu, f32`.
    #[getter]
    fn engine(&self, py: Python<'_>) -> Result<String> {
        self.read(py, |model| Ok(model.compute().to_string()))
    }

    /// Each target's intercept and slope.
    fn slope(&self, py: Python<'_>) -> Result<Vec<(f64, Vec<f64>)>> {
        let slopes = self.read(py, tune::Regressor::slope)?;
        Ok(slopes.into_iter().map(|slope| (slope.intercept, slope.values)).collect())
    }

    fn norm(&self, py: Python<'_>) -> Result<Vec<f64>> {
        let model = self.read(py, |model| Ok(model.clone()))?;
        self.compute.run_apart(py, move || model.norm())
    }
}

impl Regressor {
    fn new(state: State, compute: Compute) -> Self {
        Self { state, previous: None, compute, told: 0 }
    }

    /// Without the GIL, since a stream in its warm-up is tuned when its model is asked for.
    fn read<T: Send>(
        &self,
        py: Python<'_>,
        read: impl FnOnce(&tune::Regressor) -> kernstream::Result<T> + Send,
    ) -> Result<T> {
        self.compute.run(py, || read(self.state.regressor()?))
    }
}

fn numbers(intervals: &[Interval]) -> Vec<f64> {
    intervals.iter().flat_map(|it| [it.prediction, it.lower, it.upper]).collect()
}

fn answers<'py>(py: Python<'py>, traces: &[Trace]) -> Answers<'py> {
    let joined = |part: fn(&Trace) -> &[f64]| {
        traces.iter().flat_map(part).copied().collect::<Vec<_>>().into_pyarray(py)
    };
    (joined(|trace| &trace.targets), joined(|trace| &trace.predictions))
}
