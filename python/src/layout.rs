//! What a row holds, and how a table's columns become rows.

use kernstream::{
    Error, Grid, Schema,
    schema::{Column, Values},
    tune,
};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::{prelude::*, pybacked::PyBackedStr};
use pythonize::pythonize;

use crate::error::Result;

#[pyclass(module = "kernstream._core", frozen)]
pub struct Layout(pub tune::Layout);

#[pymethods]
impl Layout {
    #[staticmethod]
    fn points(dim: usize, targets: usize) -> Self {
        Self(tune::Layout::points(dim).with_targets(targets))
    }

    /// With no weights, the points lie on a line and take the trapezoid rule's.
    #[staticmethod]
    fn curves(
        points: PyReadonlyArray2<'_, f64>,
        weights: Option<Vec<f64>>,
        targets: usize,
    ) -> Result<Self> {
        let (dim, points) = (points.shape()[1], points.as_slice().map_err(PyErr::from)?);
        let grid = match weights {
            Some(weights) => Grid::new(dim, points, &weights)?,
            None if dim == 1 => Grid::trapezoid(points)?,
            None => Err(Error::setting("grid_weights", "are needed for points off a line"))?,
        };
        Ok(Self(tune::Layout::curves(grid).with_targets(targets)))
    }

    /// The layout of this table's columns, which for curves are the grid's points.
    fn describe(&self, table: Vec<Source<'_>>, targets: Vec<String>) -> Result<Self> {
        let columns = with_values(&table, |table| {
            table.iter().map(|&(name, values)| Column::describe(name, values)).collect()
        })?;
        let schema = Schema::new(columns, &targets)?;
        Ok(Self(match self.0.grid() {
            Some(grid) => {
                let schema = schema.with_grid(grid.clone())?;
                self.0.clone().with_schema(schema)
            }
            None => Self::points(schema.width(), targets.len()).0.with_schema(schema),
        }))
    }

    /// The table as flat rows of inputs.
    fn encode<'py>(
        &self,
        py: Python<'py>,
        table: Vec<Source<'py>>,
    ) -> Result<Bound<'py, PyArray1<f64>>> {
        let schema =
            self.0.schema().ok_or_else(|| Error::Input("the columns have no names".into()));
        Ok(with_values(&table, |table| py.detach(|| schema?.encode(table)))?.into_pyarray(py))
    }

    #[getter]
    fn width(&self) -> usize {
        self.0.width()
    }

    #[getter]
    fn targets(&self) -> usize {
        self.0.targets()
    }

    #[getter]
    fn grid<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.0.grid())?)
    }

    /// The name and kind of each source column, if they were recorded.
    #[getter]
    fn columns<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        let named = |schema: &Schema| -> Vec<_> {
            schema
                .columns()
                .iter()
                .map(|column| (column.name().to_owned(), column.kind()))
                .collect()
        };
        Ok(pythonize(py, &self.0.schema().map(named))?)
    }

    /// For each encoded input, the source column that it came from.
    #[getter]
    fn input_sources(&self) -> Vec<usize> {
        self.0.schema().map_or_else(|| (0..self.0.width()).collect(), Schema::input_sources)
    }
}

/// The position that each name stands for, as in `nm850`.
#[pyfunction]
pub fn grid_positions(names: Vec<PyBackedStr>) -> Vec<Option<f64>> {
    kernstream::data::grid_positions(
        &names.iter().map(|name| &**name).collect::<Vec<_>>(),
        &Default::default(),
    )
}

/// A column's name, kind and values.
#[derive(FromPyObject)]
struct Source<'py>(PyBackedStr, PyBackedStr, Cells<'py>);

#[derive(FromPyObject)]
enum Cells<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Text(Vec<Option<PyBackedStr>>),
}

impl Source<'_> {
    fn labels(&self) -> Vec<Option<&str>> {
        match &self.2 {
            Cells::Text(labels) => labels.iter().map(Option::as_deref).collect(),
            Cells::Numbers(_) => Vec::new(),
        }
    }

    fn values<'a>(&'a self, labels: &'a [Option<&'a str>]) -> PyResult<(&'a str, Values<'a>)> {
        let Self(name, kind, cells) = self;
        let values = match cells {
            Cells::Numbers(seconds) if kind == "time" => Values::Times(seconds.as_slice()?),
            Cells::Numbers(numbers) => Values::Numbers(numbers.as_slice()?),
            Cells::Text(_) => Values::Text(labels),
        };
        Ok((name, values))
    }
}

fn with_values<T>(
    table: &[Source<'_>],
    read: impl FnOnce(&[(&str, Values<'_>)]) -> kernstream::Result<T>,
) -> Result<T> {
    let labels: Vec<_> = table.iter().map(Source::labels).collect();
    let values = table.iter().zip(&labels).map(|(source, labels)| source.values(labels));
    Ok(read(&values.collect::<PyResult<Vec<_>>>()?)?)
}
