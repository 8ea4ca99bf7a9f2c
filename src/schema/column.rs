//! One source column: its kind, and what stands in for a missing value.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{codes::Coding, composed, fold};
use crate::{Error, Result};

/// A column that gives a model one or more inputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    name: String,
    kind: ColumnKind,
    levels: Vec<String>,
    /// The mean, or each level's frequency.
    pub(crate) imputed: Vec<f64>,
    /// Set if the column gives one value, which is NaN if missing and for a category a code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) coding: Option<Coding>,
}

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ColumnKind {
    /// Numbers, used as they are.
    Number,
    /// Dates or times, as seconds since 1970 began in UTC.
    Time,
    /// Labels. Unless they are coded, each level gives an input of 1 for itself and 0 for the others.
    Category,
}

/// The values of a column in memory.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Values<'a> {
    /// Numbers; NaN is missing.
    Numbers(&'a [f64]),
    /// Seconds since 1970 began in UTC; NaN is missing.
    Times(&'a [f64]),
    /// Labels; `None` is missing.
    Text(&'a [Option<&'a str>]),
}

impl Values<'_> {
    pub(super) fn len(self) -> usize {
        match self {
            Self::Numbers(values) | Self::Times(values) => values.len(),
            Self::Text(labels) => labels.len(),
        }
    }
}

impl Column {
    /// The most levels that a column lists. Only a coded one may have more.
    pub const MAX_LEVELS: usize = 256;

    /// A numeric column in which a missing value counts as `imputed`.
    pub fn number(name: &str, imputed: f64) -> Self {
        Self::scalar(name, ColumnKind::Number, imputed)
    }

    /// Describes a column from its training values. A missing value will count as their mean.
    ///
    /// # Errors
    /// If the column cannot be an input: it has no finite value, or it is text with more than
    /// [`MAX_LEVELS`](Self::MAX_LEVELS) levels or so many that it names rows instead of groups.
    pub fn describe(name: &str, values: Values<'_>) -> Result<Self> {
        let unusable = |why| Error::Input(format!("the column {name:?} {why}"));
        let scalar = |kind, values: &[f64]| {
            let known = || values.iter().filter(|value| value.is_finite());
            match known().count() {
                0 => Err(unusable("has no values")),
                n => Ok(Self::scalar(name, kind, known().map(|value| value / n as f64).sum())),
            }
        };
        match values {
            Values::Numbers(values) => scalar(ColumnKind::Number, values),
            Values::Times(values) => scalar(ColumnKind::Time, values),
            Values::Text(labels) => {
                let mut levels = LevelCounts::default();
                labels.iter().flatten().for_each(|label| levels.add(label));
                match levels.total {
                    0 => Err(unusable("has no values")),
                    _ if levels.overflowed() || levels.name_rows() => {
                        Err(unusable(LevelCounts::TOO_VARIED))
                    }
                    _ => Ok(levels.into_column(name)),
                }
            }
        }
    }

    pub(crate) fn scalar(name: &str, kind: ColumnKind, imputed: f64) -> Self {
        Self { name: name.into(), kind, levels: Vec::new(), imputed: vec![imputed], coding: None }
    }

    /// The codes of the listed levels; none unless it is coded.
    pub(crate) fn codes(&self) -> impl Iterator<Item = f64> {
        self.coding.iter().flat_map(|coding| self.levels.iter().map(|level| coding.code(level)))
    }

    /// The column's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the column holds.
    pub fn kind(&self) -> ColumnKind {
        self.kind
    }

    /// A category's levels, in the order of its inputs; empty for other kinds. A coded column lists
    /// the commonest of those in its first rows.
    pub fn levels(&self) -> &[String] {
        &self.levels
    }

    /// The inputs that stand in for a missing value or an unseen level.
    pub fn imputed(&self) -> &[f64] {
        &self.imputed
    }

    /// The number of inputs that the column gives.
    pub fn width(&self) -> usize {
        if self.coding.is_some() { 1 } else { self.imputed.len() }
    }

    pub(super) fn input_names(&self) -> Vec<String> {
        match self.kind {
            ColumnKind::Category if self.coding.is_none() => {
                self.levels.iter().map(|level| format!("{}={level}", self.name)).collect()
            }
            _ => vec![self.name.clone()],
        }
    }

    pub(super) fn is_sound(&self) -> bool {
        let width = if self.kind == ColumnKind::Category { self.levels.len() } else { 1 };
        width > 0 && self.imputed.len() == width
    }

    /// Writes the inputs for one of `values`.
    pub(super) fn encode(&self, values: Values<'_>, row: usize, inputs: &mut [f64]) -> Result<()> {
        let name = &self.name;
        match (self.kind, values) {
            (ColumnKind::Number, Values::Numbers(values))
            | (ColumnKind::Time, Values::Times(values)) => {
                let value = values[row];
                if value.is_infinite() {
                    return Err(Error::Input(format!("row {} of {name:?} is infinite", row + 1)));
                }
                let is_imputed = value.is_nan() && self.coding.is_none();
                inputs[0] = if is_imputed { self.imputed[0] } else { value };
            }
            (ColumnKind::Category, Values::Text(labels)) => match &self.coding {
                Some(coding) => inputs[0] = labels[row].map_or(f64::NAN, |it| coding.code(it)),
                None => self.encode_level(labels[row].and_then(|label| self.level(label)), inputs),
            },
            (kind, _) => {
                let expected = match kind {
                    ColumnKind::Number => "numbers",
                    ColumnKind::Time => "times",
                    ColumnKind::Category => "text",
                };
                return Err(Error::Input(format!("the column {name:?} must hold {expected}")));
            }
        }
        Ok(())
    }

    /// The index of a label as it is spelled, or else in another case or spelling of a number.
    pub(crate) fn level(&self, label: &str) -> Option<usize> {
        let label = label.trim();
        let exactly = |label: &str| self.levels.iter().position(|level| level == label);
        exactly(label).or_else(|| exactly(&composed(label))).or_else(|| {
            let (folded, number) = (fold(label), label.parse::<f64>().ok());
            let alike = |level: &String| match number {
                Some(number) => level.parse() == Ok(number),
                None => fold(level) == folded,
            };
            let first = self.levels.iter().position(alike);
            first.filter(|_| first == self.levels.iter().rposition(alike))
        })
    }

    fn encode_level(&self, level: Option<usize>, inputs: &mut [f64]) {
        match level {
            Some(level) => {
                inputs.fill(0.0);
                inputs[level] = 1.0;
            }
            None => inputs.copy_from_slice(&self.imputed),
        }
    }
}

/// Counts a column's distinct labels.
#[derive(Debug, Default)]
pub(crate) struct LevelCounts {
    counts: BTreeMap<String, u64>,
    total: u64,
    /// Whether it goes on counting past the most that a column lists.
    pub is_unbounded: bool,
}

impl LevelCounts {
    /// Why a text column cannot be an input.
    pub const TOO_VARIED: &str = "has too many distinct values to be a category";

    pub fn add(&mut self, label: &str) {
        let label = &*composed(label.trim());
        self.total += 1;
        if let Some(count) = self.counts.get_mut(label) {
            *count += 1;
        } else if self.is_unbounded || !self.overflowed() {
            self.counts.insert(label.to_owned(), 1);
        }
    }

    pub fn distinct(&self) -> usize {
        self.counts.len()
    }

    pub fn overflowed(&self) -> bool {
        self.distinct() > Column::MAX_LEVELS
    }

    /// Whether labels repeat too seldom to learn from, as with names and identifiers.
    pub fn name_rows(&self) -> bool {
        let distinct = self.distinct() as u64;
        distinct == self.total || (distinct > 10 && 2 * distinct > self.total)
    }

    /// Whether hardly any label repeats, so that not even statistics could be learned.
    #[cfg(feature = "data")]
    pub fn are_all_distinct(&self) -> bool {
        100 * self.distinct() as u64 > 99 * self.total
    }

    /// A coded column, which lists the commonest levels.
    #[cfg(feature = "data")]
    pub fn into_coded_column(mut self, name: &str, may_grow: bool) -> Column {
        let coding = Coding::of(self.counts.keys(), may_grow || self.overflowed());
        let mut counts: Vec<_> = self.counts.into_iter().collect();
        counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        self.counts = counts.into_iter().take(Column::MAX_LEVELS).collect();
        Column { coding: Some(coding), ..self.into_column(name) }
    }

    /// The levels are sorted without regard to case, so that neither the order of the rows nor
    /// their capitals move an input.
    pub fn into_column(self, name: &str) -> Column {
        let mut counts: Vec<_> = self.counts.into_iter().collect();
        counts.sort_by_cached_key(|(level, _)| fold(level));
        let imputed = counts.iter().map(|(_, count)| *count as f64 / self.total as f64).collect();
        let levels = counts.into_iter().map(|(level, _)| level).collect();
        Column { name: name.into(), kind: ColumnKind::Category, levels, imputed, coding: None }
    }
}
