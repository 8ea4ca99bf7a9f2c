//! NumPy arrays as borrowed rows. The Python side makes them C-ordered `float64`.

use std::ops::Range;

use kernstream::{Error, tune::Rows};
use numpy::{PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::error::Result;

/// Inputs, targets and weights, with a row of each for every sample.
#[derive(FromPyObject)]
pub struct Arrays<'py>(
    PyReadonlyArray2<'py, f64>,
    PyReadonlyArray2<'py, f64>,
    Option<PyReadonlyArray2<'py, f64>>,
);

/// Copies of [`Arrays`].
type Vectors = (Vec<f64>, Vec<f64>, Option<Vec<f64>>);

impl Arrays<'_> {
    pub fn matrices(&self) -> Result<Matrices<'_>> {
        let inputs = Matrix::new(&self.0)?;
        let targets = Matrix::new(&self.1)?;
        let weights = self.2.as_ref().map(Matrix::new).transpose()?;
        for (name, matrix) in [("y", Some(targets)), ("sample_weight", weights)] {
            if let Some(Matrix { len, .. }) = matrix.filter(|matrix| matrix.len != inputs.len) {
                Err(Error::Input(format!("X has {} rows, but {name} has {len}", inputs.len)))?;
            }
        }
        Ok(Matrices { inputs, targets, weights })
    }

    pub fn to_vectors(&self) -> Result<Vectors> {
        let Matrices { inputs, targets, weights } = self.matrices()?;
        Ok((inputs.values.into(), targets.values.into(), weights.map(|it| it.values.into())))
    }
}

/// [`Arrays`] in a form that other threads may read.
pub struct Matrices<'a> {
    inputs: Matrix<'a>,
    targets: Matrix<'a>,
    weights: Option<Matrix<'a>>,
}

impl<'a> Matrices<'a> {
    pub fn len(&self) -> usize {
        self.inputs.len
    }

    pub fn rows(&self, range: Range<usize>) -> Rows<'a> {
        let rows = Rows::new(self.inputs.rows(range.clone()), self.targets.rows(range.clone()));
        self.weights.map_or(rows, |weights| rows.with_weights(weights.rows(range)))
    }
}

#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    values: &'a [f64],
    pub len: usize,
    width: usize,
}

impl<'a> Matrix<'a> {
    pub fn new(array: &'a PyReadonlyArray2<'_, f64>) -> PyResult<Self> {
        Ok(Self { values: array.as_slice()?, len: array.shape()[0], width: array.shape()[1] })
    }

    pub fn rows(&self, range: Range<usize>) -> &'a [f64] {
        &self.values[range.start * self.width..range.end * self.width]
    }
}
