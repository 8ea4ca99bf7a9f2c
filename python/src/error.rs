//! The crate's errors as exceptions, and its notices as warnings.

use std::ffi::CString;

use kernstream::Error;
use pyo3::{
    exceptions::{
        PyFloatingPointError, PyMemoryError, PyRuntimeError, PyUserWarning, PyValueError,
    },
    prelude::*,
};
use pythonize::PythonizeError;

pub type Result<T> = std::result::Result<T, Failure>;

/// Either side's error, so that `?` serves both.
pub enum Failure {
    Crate(Error),
    Python(PyErr),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Crate(error)
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<PythonizeError> for Failure {
    fn from(error: PythonizeError) -> Self {
        Self::Python(PyValueError::new_err(error.to_string()))
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Python(error) => error,
            Failure::Crate(error) => exception(&error),
        }
    }
}

fn exception(error: &Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Setting { .. } | Error::Value { .. } | Error::Input(_) | Error::ModelFile(_) => {
            PyValueError::new_err(message)
        }
        Error::Diverged { .. } => PyFloatingPointError::new_err(message),
        Error::Memory { .. } => PyMemoryError::new_err(message),
        Error::Io { source, .. } => std::io::Error::new(source.kind(), message).into(),
        _ => PyRuntimeError::new_err(message),
    }
}

pyo3::create_exception!(
    kernstream,
    Notice,
    PyUserWarning,
    "Something that a fit cut short, left unused or did on another engine."
);

/// Raises a [`Notice`] at the line that called the estimator's method.
pub fn warn(py: Python<'_>, notice: &str) -> PyResult<()> {
    PyErr::warn(py, &py.get_type::<Notice>(), &CString::new(notice)?, 2)
}
