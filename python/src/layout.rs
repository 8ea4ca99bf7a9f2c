//! What a row holds, and how a table's columns become rows.

use kernstream::{
    Error, Grid, Schema,
    data::{Notice, Options, Reader, Series, Source},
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

    /// The same points, in which NaN is missing.
    fn with_gaps(&self) -> Self {
        Self(self.0.clone().with_gaps())
    }

    /// The layout of a table that holds several curves, or a curve and other inputs, with the
    /// reader's notices; `None` for any other table.
    #[staticmethod]
    fn with_covariates(
        py: Python<'_>,
        table: Vec<Column<'_>>,
        targets: Vec<String>,
        continues: bool,
    ) -> Option<(Self, Vec<String>)> {
        let mut options = Options::default();
        options.curves = true;
        options.coded = true;
        options.continues = continues;
        survey(py, table, targets, options).ok().filter(|(layout, _)| !layout.0.is_simple())
    }

    /// With no weights, the points lie on a line and take the trapezoid rule's.
    #[staticmethod]
    fn curves(
        points: PyReadonlyArray2<'_, f64>,
        weights: Option<Vec<f64>>,
        targets: usize,
    ) -> Result<Self> {
        let dim = points.shape()[1];
        let points = points.as_slice().map_err(PyErr::from)?;
        let grid = match weights {
            Some(weights) => Grid::new(dim, points, &weights)?,
            None if dim == 1 => Grid::trapezoid(points)?,
            None => Err(Error::setting("grid_weights", "are needed for points off a line"))?,
        };
        Ok(Self(tune::Layout::curves(grid).with_targets(targets)))
    }

    /// The layout of this table's columns, which for curves are the grid's points, and the
    /// reader's notices.
    fn describe(
        &self,
        py: Python<'_>,
        table: Vec<Column<'_>>,
        targets: Vec<String>,
        coded: bool,
        continues: bool,
    ) -> Result<(Self, Vec<String>)> {
        if let Some(grid) = self.0.grid() {
            let names: Vec<_> = table.iter().map(|column| &column.0).collect();
            let schema = Schema::numeric(&names, &targets)?.with_grid(grid.clone())?;
            return Ok((Self(self.0.clone().with_schema(schema)), Vec::new()));
        }
        let mut options = Options::default();
        options.coded = coded;
        options.continues = continues;
        survey(py, table, targets, options)
    }

    /// The table as flat rows of inputs, and the reader's notices. No level of rows that are to be
    /// learned counts as unseen.
    fn encode<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        table: Vec<Column<'py>>,
        is_learned: bool,
    ) -> Result<(Bound<'py, PyArray1<f64>>, Vec<String>)> {
        let mut schema = self.0.columns()?;
        if is_learned {
            schema.open_categories();
        }
        read(py, Source::frame(name, series(table)), &schema)
    }

    /// Curves with each NaN filled in as the reader fills a gap, and its notices.
    fn fill_gaps<'py>(
        &self,
        curves: PyReadonlyArray2<'py, f64>,
    ) -> Result<(Bound<'py, PyArray1<f64>>, Vec<String>)> {
        let grid = self.0.grid().ok_or_else(|| Error::Input("only curves have gaps".into()))?;
        let schema = tune::Layout::curves(grid.clone()).columns()?;
        let array = curves.as_array();
        let points = array.columns().into_iter().map(|it| Series::Numbers(it.to_vec()));
        read(
            curves.py(),
            Source::frame("X", schema.input_names().into_iter().zip(points).collect()),
            &schema,
        )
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

    #[getter]
    fn grids<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.0.grids().collect::<Vec<_>>())?)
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

    /// Whether any column has yet to show what it holds.
    #[getter]
    fn is_unsettled(&self) -> bool {
        self.0.schema().is_some_and(Schema::is_unsettled)
    }

    /// The names of the targets, if they were recorded.
    #[getter]
    fn target_names(&self) -> Option<&[String]> {
        self.0.schema().map(Schema::targets)
    }

    /// For each encoded input, the source column that it came from.
    #[getter]
    fn input_sources(&self) -> Vec<usize> {
        self.0.schema().map_or_else(|| (0..self.0.width()).collect(), Schema::input_sources)
    }
}

impl Layout {
    /// Its schema, once a reader has seen this table.
    pub fn settled_by(&self, py: Python<'_>, table: Vec<Column<'_>>) -> Result<Schema> {
        let source = Source::frame("X", series(table));
        let mut reader = Reader::inputs(source, &Options::default(), &self.0.columns()?)?;
        py.detach(|| reader.read_all())?;
        Ok(reader.schema().clone())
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

/// A column's name, type and values.
#[derive(FromPyObject)]
pub struct Column<'py>(String, PyBackedStr, Cells<'py>);

#[derive(FromPyObject)]
enum Cells<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Text(Vec<Option<String>>),
}

impl Column<'_> {
    fn len(&self) -> usize {
        match &self.2 {
            Cells::Numbers(numbers) => numbers.len(),
            Cells::Text(labels) => labels.len(),
        }
    }
}

fn series(table: Vec<Column<'_>>) -> Vec<(String, Series)> {
    let series = |stored: &str, cells| match (stored, cells) {
        ("numbers", Cells::Numbers(values)) => Series::Numbers(values.as_array().to_vec()),
        ("times", Cells::Numbers(values)) => Series::Times(values.as_array().to_vec()),
        ("flags", Cells::Numbers(values)) => Series::Flags(values.as_array().to_vec()),
        ("text", Cells::Text(labels)) => Series::Text(labels),
        ("categories", Cells::Text(labels)) => Series::Categories(labels),
        _ => Series::Other,
    };
    table.into_iter().map(|Column(name, stored, cells)| (name, series(&stored, cells))).collect()
}

fn survey(
    py: Python<'_>,
    table: Vec<Column<'_>>,
    targets: Vec<String>,
    mut options: Options,
) -> Result<(Layout, Vec<String>)> {
    // The reader needs only the targets' names: their values come as an array of their own.
    let unknown = Series::Numbers(vec![f64::NAN; table.first().map_or(0, Column::len)]);
    let mut columns = series(table);
    columns.extend(targets.iter().map(|name| (name.clone(), unknown.clone())));
    options.target = targets;
    options.keeps_gaps = true;
    let mut reader = py.detach(|| Reader::new(Source::frame("X", columns), &options))?;
    Ok((Layout(tune::Layout::of_schema(reader.schema())), notices(&mut reader)))
}

fn read<'py>(
    py: Python<'py>,
    source: Source,
    schema: &Schema,
) -> Result<(Bound<'py, PyArray1<f64>>, Vec<String>)> {
    let mut reader = py.detach(|| Reader::inputs(source, &Options::default(), schema))?;
    let inputs = py.detach(|| reader.read_all())?.inputs;
    Ok((inputs.into_pyarray(py), notices(&mut reader)))
}

fn notices(reader: &mut Reader) -> Vec<String> {
    reader.take_notices().iter().map(Notice::to_string).collect()
}
