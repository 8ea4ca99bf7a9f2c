//! What the crate tells a user short of an error.

use std::{fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

/// Something that the user should know: what a reader assumed, what a fit cut short, or where a job
/// stands. It displays as one line, which names any remedy.
// A model file holds the notices of its fit, so a variant's stored name must never change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Notice {
    // From reading.
    /// How a doubtful part of the file was understood.
    Assumed(String),
    /// Columns that give no input.
    #[non_exhaustive]
    LeftOut {
        /// Their names.
        columns: Vec<String>,
        /// What is true of each, such as "has no values".
        #[serde(skip_deserializing)]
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
    /// Rows that could not be used were skipped, as `bad_rows` asks.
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
    /// Inputs were missing, which a tuned model takes as such.
    #[non_exhaustive]
    Missing {
        /// How many values.
        count: u64,
        /// The columns that they were missing from.
        columns: Vec<String>,
    },
    /// Categories had levels that the model has not learned.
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

    // From tuning and learning.
    /// The cap on work ended the passes while held-out error may still have been falling.
    #[non_exhaustive]
    PassesCapped {
        /// The passes that were made.
        passes: usize,
    },
    /// The cap on work bounded the support, so the model is approximate.
    #[non_exhaustive]
    BudgetForced {
        /// The number of landmarks.
        budget: usize,
    },
    /// A budget or landmarks were given for a slope, whose size is constant anyway.
    BudgetUnneeded,
    /// Without a budget, the run will take hours.
    LongRun,
    /// A stream without a budget has grown long enough to be slow.
    #[non_exhaustive]
    Growing {
        /// The rows learned so far.
        rows: u64,
    },
    /// The cap on work left some rows unlearned, since a budget would have cost more accuracy.
    #[non_exhaustive]
    RowsCapped {
        /// The rows that were learned, which are a random sample.
        learned: u64,
        /// All rows.
        rows: u64,
    },
    /// A stream's rows were sorted, so the model was fitted to them as to a file.
    #[non_exhaustive]
    LearnedAnew {
        /// The rows that it learned: all, or a random sample.
        rows: u64,
    },
    /// A raw stream's step depends on its first rows, so their predictions come together.
    #[non_exhaustive]
    AwaitingStep {
        /// The rows that set the step.
        rows: usize,
    },
    /// Only in models of format 2: targets that were taken for errors.
    #[non_exhaustive]
    #[serde(rename = "WildTargets")]
    OutlierTargets {
        /// How many there are.
        count: usize,
        /// The first one's sample, counted from 1.
        row: usize,
        /// Its value.
        value: f64,
    },
    /// Most rows have near-duplicates, which were held out together with them.
    #[non_exhaustive]
    #[serde(rename = "NearCopies")]
    NearDuplicates {
        /// The rows that repeat another.
        count: usize,
    },
    /// A category has more levels than a model keeps.
    TooManyLevels,
    /// A row was not learned, since one of its values is alone and far beyond all others.
    #[non_exhaustive]
    #[serde(rename = "HeldIn")]
    OutlierRows {
        /// How many there have been.
        count: u64,
        /// Its sample, counted from 1.
        sample: u64,
        /// Its value.
        value: f64,
    },
    /// A live model's choices no longer fitted, and were made again.
    #[non_exhaustive]
    Retuned {
        /// The last sample that the old ones answered.
        sample: u64,
        /// The latest rows, which the new model was tuned on and has learned.
        rows: u64,
    },

    // From a job.
    /// The checkpoint to resume from is not there, so the job starts afresh.
    #[non_exhaustive]
    NoCheckpoint {
        /// Where it was looked for.
        path: PathBuf,
    },
    /// The job carries on from a checkpoint.
    #[non_exhaustive]
    Resuming {
        /// The checkpoint.
        path: PathBuf,
    },
    /// A file is learned a block at a time, since it is too large to hold.
    #[non_exhaustive]
    TooLargeToHold {
        /// Its samples.
        count: u64,
        /// Whether a setting could have it loaded all the same.
        can_load: bool,
    },
    /// Groups were given for rows that are learned as they come, of which none are held out.
    GroupUnused,
    /// A raw fit has learned a target so large as to leave no digit of those before it.
    #[non_exhaustive]
    HugeTarget {
        /// Where it is, and its size.
        problem: String,
    },

    // From an engine.
    /// The GPU failed, and the CPU engine carries on from the last confirmed state.
    #[non_exhaustive]
    GpuFailed {
        /// The error that the GPU gave.
        cause: String,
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
                write!(f, "read {} as categories: {}", quote(column), list(levels))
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
                write!(f, "took {values} of an unseen category in {} as unknown", list(columns))
            }
            Self::Missing { count, columns } => {
                write!(f, "kept the rows of {} in {}", counted(count, "missing value"), list(columns))
            }
            Self::Interpolated { count } => {
                write!(f, "interpolated {} in the curves", counted(count, "missing value"))
            }
            Self::Extended { count } => {
                let curves = counted(count, "curve");
                write!(f, "extended {curves} to the ends of the grid, at the nearest value")
            }

            Self::PassesCapped { passes } => write!(
                f,
                "the cap on work stopped the fit after pass {passes}; more may help, and `uncapped` lifts the cap"
            ),
            Self::BudgetForced { budget } => write!(
                f,
                "the cap on work limits the model to {budget} landmarks, so it is approximate; `uncapped` lifts the cap"
            ),
            Self::BudgetUnneeded => f.write_str("`budget` and `landmarks` have no effect here: a slope is exact in constant memory"),
            Self::LongRun => f.write_str("this run will take hours, as each row costs more than the last; `budget=1024` bounds its time and memory"),
            Self::Growing { rows } => write!(
                f,
                "after {rows} rows, time and memory keep growing with each one; `budget=1024` bounds both"
            ),
            Self::RowsCapped { learned, rows } => write!(
                f,
                "the cap on work limits the fit to {learned} of the {rows} rows, drawn at random; `uncapped` lifts the cap"
            ),
            Self::LearnedAnew { rows } => write!(
                f,
                "the rows came sorted, so {rows} of them were learned anew, as a file's are"
            ),
            Self::AwaitingStep { rows } => write!(
                f,
                "the first {rows} rows set the step, so their predictions wait for the last of them; `step` has each answered at once"
            ),
            Self::OutlierTargets { count, row, value } => write!(
                f,
                "set aside {count} of the targets as outliers, first {value} in sample {row}; `loss=squared` takes them as they are"
            ),
            Self::NearDuplicates { count } => write!(
                f,
                "{count} rows are near-duplicates of others, and are held out together with them; `group` says which rows belong together"
            ),
            Self::OutlierRows { sample, value, .. } => write!(
                f,
                "left out sample {sample} as an outlier: its {value:?} lies far beyond all other values of its column; values that recur are learned"
            ),
            Self::Retuned { sample, rows } => write!(
                f,
                "tuned again after sample {sample}, on the last {rows} rows, which now predicts better"
            ),
            Self::TooManyLevels => f.write_str("a category has more levels than a model keeps, so the rest share one statistic"),

            Self::NoCheckpoint { path } => {
                write!(f, "{} does not exist yet, so the run starts afresh", path.display())
            }
            Self::Resuming { path } => write!(f, "resuming from {}", path.display()),
            Self::TooLargeToHold { count, can_load } => {
                let remedy = if *can_load { "; `shuffle=true` or `epochs=2` loads them" } else { "" };
                write!(f, "{count} samples are too many to hold, so they are learned a block at a time{remedy}")
            }
            Self::GroupUnused => f.write_str("`group` has no effect on rows that are learned as they come"),
            Self::HugeTarget { problem } => f.write_str(problem),
            Self::GpuFailed { cause } => write!(f, "{cause}; carrying on with the cpu engine"),
        }
    }
}

/// A user's text as a message shows it: quoted, on one line, and cut short if long.
pub(crate) fn quote(text: &str) -> String {
    match text.char_indices().nth(40) {
        Some((cut, _)) => format!("{:?}…", &text[..cut]),
        None => format!("{text:?}"),
    }
}

/// The first few of `names`, quoted.
pub(crate) fn list(names: &[String]) -> String {
    const SHOWN: usize = 8;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|name| quote(name)).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}
