//! Rows of training data, and what each one holds.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{
    Error, Grid, Learner, Result,
    engine::{Channels, Feed},
    hash::hash,
    learner::check_channels,
    schema::Schema,
    space::{MAX_WIDTH, check_values, check_width},
};

/// What a row holds: a point or a curve, and its targets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    width: usize,
    targets: usize,
    grid: Option<Grid>,
    schema: Option<Schema>,
}

impl Layout {
    /// Points of `dim` inputs, with one target.
    pub fn points(dim: usize) -> Self {
        Self { width: dim, targets: 1, grid: None, schema: None }
    }

    /// Curves on a grid, with one target.
    pub fn curves(grid: Grid) -> Self {
        Self { width: grid.len(), targets: 1, grid: Some(grid), schema: None }
    }

    /// The same inputs, with this many targets.
    pub fn with_targets(self, targets: usize) -> Self {
        Self { targets, ..self }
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

    /// The grid, for curves.
    pub fn grid(&self) -> Option<&Grid> {
        self.grid.as_ref()
    }

    /// The source columns, if they were recorded.
    pub fn schema(&self) -> Option<&Schema> {
        self.schema.as_ref()
    }

    /// The layout of the samples that a schema encodes.
    pub fn of_schema(schema: &Schema) -> Self {
        let inputs = schema.grid().cloned().map_or(Self::points(schema.width()), Self::curves);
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
        let schema = Schema::numeric(&numbered("x", self.width), &targets)?.positional();
        self.grid.iter().try_fold(schema, |schema, grid| schema.with_grid(grid.clone()))
    }

    /// Whether the other layout's rows mean the same.
    pub(super) fn takes_rows_of(&self, other: &Self) -> bool {
        let names = |layout: &Self| layout.schema().map(Schema::input_names);
        (self.width, self.targets, &self.grid) == (other.width, other.targets, &other.grid)
            && names(self) == names(other)
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.width == 0 || self.targets == 0 {
            return Err(Error::Input("at least one input and one target are needed".into()));
        }
        check_width(self.width, MAX_WIDTH)?;
        check_channels(Channels { targets: self.targets, ..Channels::ONE }, &[])?;
        self.schema.as_ref().map_or(Ok(()), Schema::check)?;
        let shape = (self.width, self.targets);
        let grid_fits = self.grid().is_none_or(|grid| grid.len() == self.width);
        if grid_fits && self.schema().is_none_or(|s| (s.width(), s.targets().len()) == shape) {
            return Ok(());
        }
        let (width, targets) = shape;
        Err(Error::Input(format!("the columns do not give {width} inputs and {targets} targets")))
    }

    /// Checks rows of inputs, and counts them.
    pub(super) fn count_inputs(&self, inputs: &[f64]) -> Result<usize> {
        let (values, width) = (inputs.len(), self.width);
        if values % width != 0 {
            return Err(Error::Input(format!("{values} input values do not make rows of {width}")));
        }
        check_values(inputs, width, 0, false)?;
        Ok(values / width)
    }

    /// Checks rows, and counts them.
    pub(crate) fn count(&self, rows: Rows<'_>) -> Result<usize> {
        let count = self.count_inputs(rows.inputs)?;
        let require = |what: &str, found: usize, each: usize| {
            let needed = count.saturating_mul(each);
            let problem = || format!("{count} rows need {needed} {what}, not {found}");
            (found == needed).then_some(()).ok_or_else(|| Error::Input(problem()))
        };
        require("target values", rows.targets.len(), self.targets)?;
        check_values(rows.targets, self.targets, self.width, false)?;
        if let Some(weights) = rows.weights {
            require("weights", weights.len(), 1)?;
            check_values(weights, 1, self.width + self.targets, true)?;
        }
        Ok(count)
    }
}

/// Borrowed rows in the user's units, as flat row-major arrays.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    inputs: &'a [f64],
    targets: &'a [f64],
    weights: Option<&'a [f64]>,
}

impl<'a> Rows<'a> {
    /// Rows of equal weight.
    pub fn new(inputs: &'a [f64], targets: &'a [f64]) -> Self {
        Self { inputs, targets, weights: None }
    }

    /// Gives each row a weight of at least 0, which multiplies its step.
    pub fn with_weights(self, weights: &'a [f64]) -> Self {
        Self { weights: Some(weights), ..self }
    }

    /// How many whole rows of this layout the inputs make.
    pub(crate) fn len(&self, layout: &Layout) -> usize {
        self.inputs.len() / layout.width.max(1)
    }

    /// Some of these rows, which must fit the layout.
    #[doc(hidden)]
    pub fn part(&self, layout: &Layout, Range { start, end }: Range<usize>) -> Self {
        Self {
            inputs: &self.inputs[start * layout.width..end * layout.width],
            targets: &self.targets[start * layout.targets..end * layout.targets],
            weights: self.weights.map(|weights| &weights[start..end]),
        }
    }
}

/// Borrowed rows that are known to fit their shape.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub inputs: &'a [f64],
    pub targets: &'a [f64],
    pub weights: Option<&'a [f64]>,
    pub width: usize,
    pub outputs: usize,
}

impl<'a> View<'a> {
    pub fn new(layout: &Layout, rows: Rows<'a>) -> Result<Self> {
        layout.count(rows)?;
        let Rows { inputs, targets, weights } = rows;
        Ok(Self { inputs, targets, weights, width: layout.width, outputs: layout.targets })
    }

    pub fn len(&self) -> usize {
        self.targets.len() / self.outputs
    }

    pub fn input(&self, row: usize) -> &'a [f64] {
        &self.inputs[row * self.width..][..self.width]
    }

    pub fn target(&self, row: usize) -> &'a [f64] {
        &self.targets[row * self.outputs..][..self.outputs]
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    pub fn slice(&self, Range { start, end }: Range<usize>) -> Self {
        Self {
            inputs: &self.inputs[start * self.width..end * self.width],
            targets: &self.targets[start * self.outputs..end * self.outputs],
            weights: self.weights.map(|weights| &weights[start..end]),
            ..*self
        }
    }

    /// Copies of these rows, in this order.
    pub fn gather(&self, rows: &[usize]) -> Table {
        let mut table = Table::new(self.width, self.outputs);
        table.inputs.reserve_exact(rows.len() * self.width);
        rows.iter().for_each(|&row| table.extend(self.slice(row..row + 1)));
        table
    }

    /// Continues a hash over these rows; the result does not depend on how rows are chunked.
    pub fn fingerprint(&self, start: u64) -> u64 {
        (0..self.len()).fold(start, |state, row| {
            hash(hash(hash(state, self.input(row)), self.target(row)), &[self.weight(row)])
        })
    }
}

/// Owned rows.
#[derive(Clone)]
pub(super) struct Table {
    pub inputs: Vec<f64>,
    pub targets: Vec<f64>,
    pub weights: Vec<f64>,
    pub width: usize,
    pub outputs: usize,
}

impl Table {
    pub fn new(width: usize, outputs: usize) -> Self {
        Self { inputs: Vec::new(), targets: Vec::new(), weights: Vec::new(), width, outputs }
    }

    pub fn len(&self) -> usize {
        self.weights.len()
    }

    pub fn extend(&mut self, rows: View<'_>) {
        self.inputs.extend_from_slice(rows.inputs);
        self.targets.extend_from_slice(rows.targets);
        self.weights.extend((0..rows.len()).map(|row| rows.weight(row)));
    }

    /// Leaves out weights that are all 1, which an engine is quicker without.
    pub fn into_feed(self, learner: &Learner) -> Result<Feed<'static>> {
        let weights = Some(self.weights).filter(|weights| weights.iter().any(|&it| it != 1.0));
        learner.check(self.inputs.into(), self.targets.into(), weights.map(Into::into))
    }

    pub fn view(&self) -> View<'_> {
        let Self { inputs, targets, weights, width, outputs } = self;
        View { inputs, targets, weights: Some(weights), width: *width, outputs: *outputs }
    }
}
