//! What the reader did that a user should know.

use std::fmt;

use super::list;

/// Something that the reader assumed, left out or filled in. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// How a doubtful part of the file was understood.
    Assumed(String),
    /// Columns that give no input.
    #[non_exhaustive]
    LeftOut {
        /// Their names.
        columns: Vec<String>,
        /// What is true of each, such as "has no values".
        reason: &'static str,
    },
    /// A column that was read as categories.
    #[non_exhaustive]
    Categories {
        /// Its name.
        column: String,
        /// Its distinct values.
        levels: Vec<String>,
    },
    /// Samples were skipped for want of a target or a weight.
    #[non_exhaustive]
    Skipped {
        /// How many.
        count: u64,
    },
    /// Rows that could not be used were skipped, as [`BadRows::Skip`](super::BadRows::Skip) asks.
    #[non_exhaustive]
    BadRows {
        /// How many.
        count: u64,
        /// Where the first one is, and what is wrong with it.
        first: String,
    },
    /// So were whole curves that come a point a row.
    #[non_exhaustive]
    BadCurves {
        /// How many.
        count: u64,
        /// Where the first one is, and what is wrong with it.
        first: String,
    },
    /// Missing inputs were replaced by their column's mean.
    #[non_exhaustive]
    Imputed {
        /// How many values.
        count: u64,
        /// The columns that they were missing from.
        columns: Vec<String>,
    },
    /// Categories that the schema lacks were treated as missing.
    #[non_exhaustive]
    Unseen {
        /// How many values.
        count: u64,
        /// The columns that held them.
        columns: Vec<String>,
    },
    /// Gaps in curves were filled from the neighbouring points.
    #[non_exhaustive]
    Interpolated {
        /// How many values.
        count: u64,
    },
    /// Curves that stop short of the grid's ends were continued at their last value.
    #[non_exhaustive]
    Extended {
        /// How many curves.
        count: u64,
    },
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counted = |count: &u64, noun| match count {
            1 => format!("1 {noun}"),
            _ => format!("{count} {noun}s"),
        };
        match self {
            Self::Assumed(text) => f.write_str(text),
            Self::LeftOut { columns, reason } => {
                let subject = if columns.len() == 1 { "it" } else { "each" };
                write!(f, "left out {}: {subject} {reason}", list(columns))
            }
            Self::Categories { column, levels } => {
                write!(f, "read {} as categories: {}", super::quote(column), list(levels))
            }
            Self::Skipped { count } => {
                write!(f, "skipped {} whose target or weight is missing", counted(count, "sample"))
            }
            Self::BadRows { count, first } => {
                write!(f, "skipped {}; the first: {first}", counted(count, "bad row"))
            }
            Self::BadCurves { count, first } => {
                write!(f, "skipped {}; the first: {first}", counted(count, "bad curve"))
            }
            Self::Imputed { count, columns } => {
                write!(f, "imputed {} in {}", counted(count, "missing value"), list(columns))
            }
            Self::Unseen { count, columns } => {
                let values = counted(count, "value");
                write!(f, "imputed {values} of an unseen category in {}", list(columns))
            }
            Self::Interpolated { count } => {
                write!(f, "interpolated {} in the curves", counted(count, "missing value"))
            }
            Self::Extended { count } => {
                let curves = counted(count, "curve");
                write!(f, "extended {curves} to the ends of the grid, at the nearest value")
            }
        }
    }
}
