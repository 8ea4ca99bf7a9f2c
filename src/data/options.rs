//! What a user may say about a file.

use crate::{Grid, Schema};

/// How to read a file. Each field is the command's flag of the same name.
///
/// A column is chosen by its name, by its position from 1, by its position from the end as `-1`,
/// or as a range `first..last` of any of those.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The columns to predict; the last one if empty.
    pub target: Vec<String>,
    /// The input columns; all the others if empty.
    pub inputs: Vec<String>,
    /// Columns to leave out.
    pub ignore: Vec<String>,
    /// Columns to read as categories even if they hold numbers.
    pub categorical: Vec<String>,
    /// The column of sample weights.
    pub weight: Option<String>,
    /// A column that is no input, and whose text comes back in [`Batch::ids`](super::Batch::ids).
    pub id: Option<String>,
    /// A column that is no input, whose labels tell which rows belong together.
    pub group: Option<String>,

    /// Whether each row is a curve.
    pub curves: bool,
    /// Where the curves are sampled, if not where the header says. See [`read_grid`](super::read_grid).
    pub grid: Option<Grid>,
    /// The id, position and value columns of curves that come a point a row.
    pub long: Option<[String; 3]>,

    /// The separator; a space stands for any run of spaces and tabs.
    pub delimiter: Option<u8>,
    /// The mark between a number's whole part and its fraction.
    pub decimal: Option<DecimalMark>,
    /// Whether the table's first row names its columns.
    pub header: Option<bool>,
    /// Lines to pass over at the top of a text file.
    pub skip: u64,
    /// The text's encoding, such as `windows-1252`, if it is not UTF-8 and has no byte-order mark.
    pub encoding: Option<String>,
    /// How dates are spelled if not as in ISO 8601, such as `%d/%m/%Y`.
    pub date_format: Option<String>,
    /// Further spellings of a missing value, such as `-999`.
    pub missing: Vec<String>,
    /// Refuse missing values and unseen categories, instead of skipping or imputing them.
    pub strict: bool,
    /// How many first rows settle the kinds of the columns.
    pub survey: Option<usize>,
    /// What to do with a row that cannot be used. Inputs to predict from are never skipped.
    pub bad_rows: BadRows,

    /// Whether the [schema](crate::Schema) is to be coded. It has no flag: a tuned job sets it.
    #[doc(hidden)]
    pub coded: bool,
    /// Whether a row that has only some of its targets is kept, with NaN for the others, and a stream's
    /// column that has no value yet. A tuned job sets it.
    #[doc(hidden)]
    pub keeps_gaps: bool,
    /// Whether these are only the first rows, as a stream's always are.
    #[doc(hidden)]
    pub continues: bool,
    /// Whether a row that lacks its targets or its weight is kept, with NaN for all its targets.
    #[doc(hidden)]
    pub keeps_unlabelled: bool,
    /// Whether the rows are to be predicted, so that none may be taken for a total or a comment.
    pub(crate) answers_every_row: bool,
    /// The columns of a checkpoint that was begun in format 1 or 2. Its reader knew fewer dates and
    /// codes, and its rows must come as they did.
    pub(crate) earlier_columns: Option<Schema>,
}

impl Options {
    pub(super) fn skips_bad_rows(&self) -> bool {
        self.bad_rows == BadRows::Skip
    }
}

/// What to do with a row that is malformed, or holds a value that cannot be used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum BadRows {
    /// End with an error that names it.
    #[default]
    Stop,
    /// Leave it out, and count it in a [`Notice`](super::Notice).
    Skip,
}

/// The mark between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}
