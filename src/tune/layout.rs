//! What a row holds.

use serde::{Deserialize, Serialize};

use super::rows::Rows;
use crate::{
    Error, Grid, Result, Schema,
    engine::Channels,
    learner::check_channels,
    schema::{Column, ColumnKind},
    space::{MAX_WIDTH, check_values, check_width},
};

/// What a row holds: a point or a curve, and its targets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    width: usize,
    targets: usize,
    grid: Option<Grid>,
    schema: Option<Schema>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_gaps: bool,
}

impl Layout {
    /// Points of `dim` inputs, with one target.
    pub fn points(dim: usize) -> Self {
        Self { width: dim, targets: 1, grid: None, schema: None, has_gaps: false }
    }

    /// Curves on a grid, with one target.
    pub fn curves(grid: Grid) -> Self {
        Self { grid: Some(grid.clone()), ..Self::points(grid.len()) }
    }

    /// The same inputs, with this many targets.
    pub fn with_targets(self, targets: usize) -> Self {
        Self { targets, ..self }
    }

    /// The same points, in which NaN is a missing value. It counts as its input's mean, and where the
    /// training rows have any, the model also learns what it means for one to be missing.
    pub fn with_gaps(self) -> Self {
        Self { has_gaps: true, ..self }
    }

    /// Records the columns that the rows were encoded from, for the model to carry.
    pub fn with_schema(self, schema: Schema) -> Self {
        Self { schema: Some(schema), ..self }
    }

    /// The number of inputs in a row.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of targets in a row.
    pub fn targets(&self) -> usize {
        self.targets
    }

    /// The grid, for curves; of the first curve, if a row has several.
    pub fn grid(&self) -> Option<&Grid> {
        self.grid.as_ref()
    }

    /// The grid of each curve. A row holds their values in this order, and then any other columns.
    pub fn grids(&self) -> impl Iterator<Item = &Grid> {
        self.grid.iter().chain(self.schema.iter().flat_map(|schema| &schema.further_grids))
    }

    /// The source columns, if they were recorded.
    pub fn schema(&self) -> Option<&Schema> {
        self.schema.as_ref()
    }

    /// The layout of the samples that a schema encodes.
    #[doc(hidden)]
    pub fn of_schema(schema: &Schema) -> Self {
        let inputs = Self { grid: schema.grid().cloned(), ..Self::points(schema.width()) };
        inputs.with_targets(schema.targets().len()).with_schema(schema.clone())
    }

    /// The source columns or, if none were recorded, columns that are read by position.
    #[doc(hidden)]
    pub fn columns(&self) -> Result<Schema> {
        if let Some(schema) = &self.schema {
            return Ok(schema.clone());
        }
        let numbered =
            |letter: &str, count| (1..=count).map(|it| format!("{letter}{it}")).collect::<Vec<_>>();
        let targets =
            if self.targets == 1 { vec!["y".into()] } else { numbered("y", self.targets) };
        let mut schema = Schema::numeric(&numbered("x", self.width), &targets)?.positional();
        schema.columns.iter_mut().for_each(|it| it.coding = self.has_gaps.then(Default::default));
        match &self.grid {
            Some(grid) => schema.with_grid(grid.clone()),
            None => Ok(schema),
        }
    }

    /// Whether rows may hold gaps and codes, and so must be encoded before they are learned.
    pub(crate) fn is_coded(&self) -> bool {
        self.has_gaps || self.schema().is_some_and(Schema::is_coded)
    }

    /// Whether a row is just numbers or one curve, with no coded column, as all are in format 1.
    #[doc(hidden)]
    pub fn is_simple(&self) -> bool {
        !self.is_coded() && self.grids().count() <= 1
    }

    /// The values at the start of a row that belong to curves.
    pub(crate) fn curve_points(&self) -> usize {
        self.grids().map(Grid::len).sum()
    }

    /// What each value of a row stands for.
    pub(crate) fn kinds(&self) -> Vec<ColumnKind> {
        match self.schema().filter(|schema| schema.is_coded()) {
            Some(schema) => schema.columns().iter().map(Column::kind).collect(),
            None => vec![ColumnKind::Number; self.width],
        }
    }

    /// The values of a row that are dates.
    pub(crate) fn dates(&self) -> Vec<usize> {
        let kinds = self.kinds().into_iter().enumerate();
        kinds.filter_map(|(column, kind)| (kind == ColumnKind::Time).then_some(column)).collect()
    }

    /// About how many inputs a row will be encoded as.
    pub(crate) fn likely_inputs(&self) -> usize {
        let inputs = |column: &Column| match column.kind() {
            ColumnKind::Category => column.levels().len().min(12),
            ColumnKind::Time => 5,
            _ => 1,
        };
        let schema = self.schema().filter(|schema| schema.is_coded());
        schema.map_or(self.width, |schema| schema.columns().iter().map(inputs).sum())
    }

    /// Declares that the model learns levels which its columns do not list.
    pub(crate) fn open_categories(&mut self) {
        if let Some(schema) = &mut self.schema {
            schema.open_categories();
        }
    }

    /// Whether the other layout's rows mean the same.
    pub(crate) fn takes_rows_of(&self, other: &Self) -> bool {
        let names = |layout: &Self| layout.schema().map(Schema::input_names);
        (self.width, self.targets, &self.grid) == (other.width, other.targets, &other.grid)
            && names(self) == names(other)
            && self.kinds() == other.kinds()
            && self.grids().eq(other.grids())
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.width == 0 || self.targets == 0 {
            return Err(Error::Input("at least one input and one target are needed".into()));
        }
        check_width(self.width, MAX_WIDTH)?;
        check_channels(Channels { targets: self.targets, ..Channels::ONE }, &[])?;
        self.schema.as_ref().map_or(Ok(()), Schema::check)?;
        let shape = (self.width, self.targets);
        let has_covariates =
            self.schema().is_some_and(|it| it.grid.is_some() && it.grid == self.grid);
        let grid_fits = has_covariates || self.grid().is_none_or(|grid| grid.len() == self.width);
        if self.has_gaps && self.grid.is_some() {
            return Err(Error::Input(
                "only points may have gaps: a reader fills in a curve's".into(),
            ));
        }
        if grid_fits && self.schema().is_none_or(|s| (s.width(), s.targets().len()) == shape) {
            return Ok(());
        }
        let (width, targets) = shape;
        Err(Error::Input(format!("the columns do not give {width} inputs and {targets} targets")))
    }

    /// Checks rows of inputs, and counts them.
    pub(crate) fn count_inputs(&self, inputs: &[f64]) -> Result<usize> {
        let values = inputs.len();
        let width = self.width;
        if !values.is_multiple_of(width) {
            return Err(Error::Input(format!("{values} input values do not make rows of {width}")));
        }
        check_values(inputs, width, 0, false).or_else(|error| {
            let filled = inputs.iter().map(|&value| if value.is_nan() { 0.0 } else { value });
            if !self.is_coded() {
                return Err(error);
            }
            check_values(&filled.collect::<Vec<_>>(), width, 0, false)
        })?;
        Ok(values / width)
    }

    /// A row may lack some of its targets, but not all.
    pub(crate) fn check_targets(&self, targets: &[f64]) -> Result<()> {
        check_values(targets, self.targets, self.width, false).or_else(|_| {
            let mut filled = targets.to_vec();
            let rows = filled.chunks_mut(self.targets);
            let labelled = rows.filter(|row| row.iter().any(|target| !target.is_nan()));
            labelled.flatten().filter(|target| target.is_nan()).for_each(|target| *target = 0.0);
            check_values(&filled, self.targets, self.width, false)
        })
    }

    /// The rows with this layout's shape, which they have not been checked against.
    pub(crate) fn shape<'a>(&self, rows: Rows<'a>) -> Rows<'a> {
        Rows { width: self.width, outputs: self.targets, ..rows }
    }

    /// Checks rows, and gives them this layout's shape.
    pub(crate) fn admit<'a>(&self, rows: Rows<'a>) -> Result<Rows<'a>> {
        let count = self.count_inputs(rows.inputs)?;
        let require = |what: &str, found: usize, each: usize| {
            let needed = count.saturating_mul(each);
            let problem = || format!("{count} rows need {needed} {what}, not {found}");
            (found == needed).then_some(()).ok_or_else(|| Error::Input(problem()))
        };
        require("target values", rows.targets.len(), self.targets)?;
        self.check_targets(rows.targets)?;
        if let Some(weights) = rows.weights {
            require("weights", weights.len(), 1)?;
            check_values(weights, 1, self.width + self.targets, true)?;
        }
        rows.groups.map_or(Ok(()), |groups| require("groups", groups.len(), 1))?;
        Ok(self.shape(rows))
    }
}
