//! Which columns a model reads, and how they become numbers.

mod codes;
mod column;

use std::{borrow::Cow, collections::BTreeMap};

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

#[cfg(feature = "data")]
pub(crate) use column::LevelCounts;
pub(crate) use column::one_hot;
pub use column::{Column, ColumnKind};

use crate::{Error, Grid, Result};

/// The columns that a model was learned from.
///
/// A model carries its schema, so that new data is matched to it by name and encoded as the
/// training data was: a number or a time gives one input, and a category one input a level.
///
/// The schema of a tuned [job](crate::job)'s model is *coded* instead. Each column gives one value,
/// which is NaN if it is missing and for a category a number that stands for the level. The model
/// makes its own inputs from those.
///
/// ```
/// let schema = kernstream::Schema::numeric(&["area", "rooms"], &["price"])?;
/// assert_eq!(schema.input_names(), ["area", "rooms"]);
/// # Ok::<(), kernstream::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub(crate) columns: Vec<Column>,
    pub(crate) targets: Vec<String>,
    pub(crate) weight: Option<String>,
    #[serde(rename = "sampling")]
    pub(crate) grid: Option<Grid>,
    /// The grids of any further curves, whose columns follow the first one's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) further_grids: Vec<Grid>,
    pub(crate) origin: FileShape,
}

/// The shape of the training file, for reading other files of the same shape.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FileShape {
    /// Every column of the file in order, used or not: a file with no header is matched to these.
    pub names: Vec<String>,
    /// Whether the names were made up, for want of a header.
    pub unnamed: bool,
    /// Whether the columns' names are the grid's positions.
    pub positions_in_header: bool,
    /// How curves were read, if they came a point a row.
    pub long: Option<LongShape>,
    /// The user's own spellings of missing values and of dates.
    #[serde(default)]
    pub missing: Vec<String>,
    pub date_format: Option<String>,
    /// For each column of dates such as 01/02/2024, the orders that fitted all of its values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub date_orders: BTreeMap<String, Vec<DateOrder>>,
    /// Whether a row of units stood under the header. `None` if the fit was begun in format 1 or 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub has_units: Option<bool>,
    /// Whether the decimal mark was given or found to be a comma, or given as a point.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decimal_comma: Option<bool>,
    /// Whether durations and times of day are seconds. Models of format 1 took them as they
    /// were stored, and go on doing so.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_seconds: bool,
    /// Whether it was read with the option of this name, as the rows of its checkpoint must be.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_gaps: bool,
}

/// The order of a date's day, month and year.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

/// The shape of a file that holds a point of a curve in each row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LongShape {
    /// The id, position and value columns.
    pub columns: [String; 3],
    /// The least and greatest position of the training curves and the grid.
    pub span: [f64; 2],
}

impl Schema {
    /// A schema that reads `columns` in this order and predicts `targets`.
    ///
    /// # Errors
    /// If there is no column or no target, or a name stands twice.
    pub fn new(columns: Vec<Column>, targets: &[impl AsRef<str>]) -> Result<Self> {
        if columns.is_empty() || targets.is_empty() {
            return Err(Error::Input("at least one input and one target are needed".into()));
        }
        let targets: Vec<String> = targets.iter().map(|name| name.as_ref().into()).collect();
        let inputs = columns.iter().map(|column| column.name().to_owned());
        let names: Vec<String> = inputs.chain(targets.iter().cloned()).collect();
        let mut seen = std::collections::HashSet::new();
        if let Some(name) = names.iter().find(|name| !seen.insert(*name)) {
            return Err(Error::Input(format!("the column {name:?} is used twice")));
        }
        let origin = FileShape { names, in_seconds: true, ..FileShape::default() };
        Ok(Self { columns, targets, weight: None, grid: None, further_grids: Vec::new(), origin })
    }

    /// A schema of numeric inputs, in which a missing value counts as 0.
    ///
    /// # Errors
    /// As for [`Schema::new`].
    pub fn numeric(inputs: &[impl AsRef<str>], targets: &[impl AsRef<str>]) -> Result<Self> {
        Self::new(inputs.iter().map(|name| Column::number(name.as_ref(), 0.0)).collect(), targets)
    }

    /// Declares the inputs to be a curve's values on this grid.
    ///
    /// # Errors
    /// Unless every column is numeric and has one point of the grid.
    #[doc(hidden)]
    pub fn with_grid(mut self, grid: Grid) -> Result<Self> {
        self.origin.positions_in_header = grid.dim() == 1 && !self.origin.unnamed;
        self.grid = Some(grid);
        self.check()?;
        Ok(self)
    }

    /// Declares the names to be made up, so that a file's columns are matched by position.
    #[must_use]
    pub(crate) fn positional(mut self) -> Self {
        self.origin.unnamed = true;
        self.origin.positions_in_header = false;
        self
    }

    /// The source columns, in the order of the inputs that they give.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The names of the targets.
    pub fn targets(&self) -> &[String] {
        &self.targets
    }

    /// The name of the column of sample weights, if there was one.
    pub fn weight(&self) -> Option<&str> {
        self.weight.as_deref()
    }

    /// The grid, if the inputs are curves.
    pub fn grid(&self) -> Option<&Grid> {
        self.grid.as_ref()
    }

    /// The grid of each curve. Their columns come first, in this order.
    pub(crate) fn grids(&self) -> impl Iterator<Item = &Grid> {
        self.grid.iter().chain(&self.further_grids)
    }

    pub(crate) fn curve_points(&self) -> usize {
        self.grids().map(Grid::len).sum()
    }

    /// Whether any column is coded.
    pub(crate) fn is_coded(&self) -> bool {
        self.columns.iter().any(|column| column.coding.is_some())
    }

    /// Declares that a model of these columns goes on to learn levels that they do not list.
    #[doc(hidden)]
    pub fn open_categories(&mut self) {
        let categories = self.columns.iter_mut().filter(|it| it.kind() == ColumnKind::Category);
        categories.flat_map(|it| &mut it.coding).for_each(|coding| coding.is_open = true);
    }

    /// Whether any column has yet to show what it holds.
    #[doc(hidden)]
    pub fn is_unsettled(&self) -> bool {
        self.columns.iter().any(Column::is_unsettled)
    }

    /// The number of inputs in an encoded row.
    pub fn width(&self) -> usize {
        self.columns.iter().map(Column::width).sum()
    }

    /// The name of each encoded input: the column's own, or `column=level` for a category.
    pub fn input_names(&self) -> Vec<String> {
        self.columns.iter().flat_map(Column::input_names).collect()
    }

    /// For each encoded input, the index in [`columns`](Self::columns) of the column it came from.
    pub fn input_sources(&self) -> Vec<usize> {
        let columns = self.columns.iter().enumerate();
        columns.flat_map(|(index, column)| std::iter::repeat_n(index, column.width())).collect()
    }

    /// Refuses a schema whose parts disagree, as a deserialised one may.
    pub(crate) fn check(&self) -> Result<()> {
        let count = self.columns.len();
        if count == 0 || self.targets.is_empty() || !self.columns.iter().all(Column::is_sound) {
            return Err(Error::Input("the description of the columns is incomplete".into()));
        }
        // The covariates beside a curve must be coded.
        let points = self.curve_points();
        let fits = |(curves, covariates): (&[Column], &[Column])| {
            curves.iter().all(|it| it.kind() == ColumnKind::Number && it.coding.is_none())
                && covariates.iter().all(|it| it.coding.is_some())
        };
        let is_coded_alike = self.columns.iter().all(|it| it.coding.is_some() == self.is_coded());
        let is_sound = match self.grid {
            Some(_) => self.columns.split_at_checked(points).is_some_and(fits),
            None => points == 0 && is_coded_alike,
        };
        if !is_sound {
            let problem = format!("needs a point and a weight for each of {count} numeric columns");
            return Err(Error::setting("grid", problem));
        }
        Ok(())
    }
}

/// Finds a name as it is spelled or, where that leaves no doubt, in another case or spacing.
#[derive(Debug)]
pub(crate) struct Names {
    exact: std::collections::HashMap<String, usize>,
    /// `None` where several names fold to the same.
    folded: std::collections::HashMap<String, Option<usize>>,
}

impl Names {
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut this = Self { exact: Default::default(), folded: Default::default() };
        for (index, name) in names.into_iter().enumerate() {
            this.exact.entry(name.to_owned()).or_insert(index);
            this.folded.entry(fold(name)).and_modify(|found| *found = None).or_insert(Some(index));
        }
        this
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.exact.get(name).copied().or_else(|| *self.folded.get(&fold(name))?)
    }
}

/// Lower case and composed, with each run of spaces and underscores as one space.
pub(crate) fn fold(name: &str) -> String {
    let words = name.split(|c: char| c.is_whitespace() || c == '_').filter(|word| !word.is_empty());
    composed(&words.collect::<Vec<_>>().join(" ")).to_lowercase()
}

/// The one spelling of text whose accents may be letters of their own, as macOS writes them.
fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfc().collect() }
}
