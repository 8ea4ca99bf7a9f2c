//! A Python object as the laboratory's sampler.

use kernstream::{Grid, Kernel, Model, Space, lab};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::error::Result;

/// A `kernstream._sampler.Sampler`, whose methods take and give flat arrays.
pub struct PySampler {
    object: Py<PyAny>,
    space: Space,
}

/// The model that an error measure is given.
#[pyclass(name = "Iterate", module = "kernstream._core", frozen)]
struct PyIterate(Model);

#[pymethods]
impl PyIterate {
    fn predict<'py>(
        &self,
        inputs: PyReadonlyArray1<'py, f64>,
    ) -> Result<Bound<'py, PyArray1<f64>>> {
        let py = inputs.py();
        let inputs = inputs.as_array().to_vec();
        // The threads that help may be waiting for the GIL, in another replicate's measure.
        Ok(py.detach(|| self.0.predict(&inputs))?.into_pyarray(py))
    }
}

impl PySampler {
    pub fn new(object: Bound<'_, PyAny>) -> Result<Self> {
        type SpaceArgs = (String, Option<f64>, usize, Option<Vec<f64>>, Option<Vec<f64>>);
        let (kernel, length_scale, dim, grid, gram): SpaceArgs =
            object.call_method0("space")?.extract()?;
        let kernel = Kernel::named(&kernel, length_scale)?;
        let space = match (grid.as_deref().map(Grid::trapezoid).transpose()?, gram) {
            (None, _) => Space::points(kernel, dim),
            (Some(grid), None) => Space::curves(kernel, grid),
            (Some(grid), Some(gram)) => Space::tabulated(&gram, grid),
        };
        Ok(Self { object: object.unbind(), space: space? })
    }
}

impl lab::Sampler for PySampler {
    fn space(&self) -> kernstream::Result<Space> {
        Ok(self.space.clone())
    }

    fn draw(
        &self,
        seed: u64,
        before: u64,
        rows: usize,
    ) -> std::result::Result<(Vec<f64>, Vec<f64>), String> {
        attached(|py| {
            let drawn = self.object.bind(py).call_method1("draw", (seed, before, rows))?;
            let (inputs, targets): (PyReadonlyArray1<'_, f64>, PyReadonlyArray1<'_, f64>) =
                drawn.extract()?;
            Ok((inputs.as_array().to_vec(), targets.as_array().to_vec()))
        })
    }

    fn error(&self, model: &Model, steps: u64) -> std::result::Result<f64, String> {
        attached(|py| {
            self.object
                .bind(py)
                .call_method1("measure", (PyIterate(model.clone()), steps))?
                .extract()
        })
    }
}

fn attached<T>(call: impl FnOnce(Python<'_>) -> PyResult<T>) -> std::result::Result<T, String> {
    Python::attach(|py| call(py).map_err(|error| error.to_string()))
}
