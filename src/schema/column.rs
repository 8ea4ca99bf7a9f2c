//! One source column: its kind, and what stands in for a missing value.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{codes::Coding, composed, fold};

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

impl Column {
    /// The most levels that a column lists. Only a coded one may have more.
    pub const MAX_LEVELS: usize = 256;

    /// A numeric column in which a missing value counts as `imputed`.
    pub fn number(name: &str, imputed: f64) -> Self {
        Self::scalar(name, ColumnKind::Number, imputed)
    }

    pub(crate) fn scalar(name: &str, kind: ColumnKind, imputed: f64) -> Self {
        Self { name: name.into(), kind, levels: Vec::new(), imputed: vec![imputed], coding: None }
    }

    /// A coded column of a stream that has had no value yet. It counts as one of numbers until it has.
    #[cfg(feature = "data")]
    pub(crate) fn unsettled(name: &str) -> Self {
        let mut coding = Coding::default();
        coding.is_unsettled = true;
        Self { coding: Some(coding), ..Self::number(name, 0.0) }
    }

    pub(crate) fn is_unsettled(&self) -> bool {
        self.coding.as_ref().is_some_and(|coding| coding.is_unsettled)
    }

    /// Takes the kind of its first value, which has this text.
    #[cfg(feature = "data")]
    pub(crate) fn settle(&mut self, kind: ColumnKind, text: &str) {
        self.kind = kind;
        self.coding = Some(Coding::of([].iter(), kind == ColumnKind::Category));
        if kind == ColumnKind::Category {
            self.levels = vec![text.trim().into()];
            self.imputed = vec![1.0];
        }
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

    /// The index of a label as it is spelled, or else in another case or spelling of a number.
    pub(crate) fn level(&self, label: &str) -> Option<usize> {
        let label = label.trim();
        let exactly = |label: &str| self.levels.iter().position(|level| level == label);
        exactly(label).or_else(|| exactly(&composed(label))).or_else(|| {
            let folded = fold(label);
            let number = label.parse::<f64>().ok();
            let alike = |level: &String| match number {
                Some(number) => level.parse() == Ok(number),
                None => fold(level) == folded,
            };
            let first = self.levels.iter().position(alike);
            first.filter(|_| first == self.levels.iter().rposition(alike))
        })
    }
}

/// Adds a category's one-hot inputs: 1 for its `level` and 0 for the others. With no level, they
/// are each level's share of the rows, which lies amid them all.
#[inline]
pub(crate) fn one_hot(
    level: Option<usize>,
    shares: impl Iterator<Item = f64>,
    inputs: &mut Vec<f64>,
) {
    inputs.extend(
        shares.enumerate().map(|(index, share)| level.map_or(share, |it| f64::from(it == index))),
    );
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
        let is_open = may_grow || self.overflowed();
        self.join_spellings();
        let coding = Coding::of(self.counts.keys(), is_open);
        let mut counts: Vec<_> = self.counts.into_iter().collect();
        counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        self.counts = counts.into_iter().take(Column::MAX_LEVELS).collect();
        Column { coding: Some(coding), ..self.into_column(name) }
    }

    /// Counts `LYON` as `Lyon`, under the commoner spelling. Short codes whose capitals may mean
    /// something, such as the genotypes `Aa` and `AaBb`, stay apart.
    fn join_spellings(&mut self) {
        let is_code = |label: &str| match label.chars().count() {
            ..=2 => true,
            3..=4 => label.trim_start_matches(char::is_uppercase).contains(char::is_uppercase),
            _ => false,
        };
        let mut words = BTreeMap::<_, Vec<_>>::new();
        for (label, count) in std::mem::take(&mut self.counts) {
            words.entry(fold(&label)).or_default().push((label, count));
        }
        for mut spellings in words.into_values() {
            if !spellings.iter().any(|(label, _)| is_code(label)) {
                spellings.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
                spellings[0].1 = spellings.iter().map(|(_, count)| count).sum();
                spellings.truncate(1);
            }
            self.counts.extend(spellings);
        }
    }

    /// The levels are sorted without regard to case, so that neither the order of the rows nor
    /// their capitals move an input.
    pub fn into_column(mut self, name: &str) -> Column {
        self.join_spellings();
        let mut counts: Vec<_> = self.counts.into_iter().collect();
        counts.sort_by_cached_key(|(level, _)| fold(level));
        let imputed = counts.iter().map(|(_, count)| *count as f64 / self.total as f64).collect();
        let levels = counts.into_iter().map(|(level, _)| level).collect();
        Column { name: name.into(), kind: ColumnKind::Category, levels, imputed, coding: None }
    }
}
