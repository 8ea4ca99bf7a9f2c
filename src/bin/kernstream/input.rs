//! The DATA argument, and the flags that say how to read it.

use std::{
    ffi::OsString,
    io,
    path::{Path, PathBuf},
};

use clap::ValueEnum;
use kernstream::{
    Error, Result,
    data::{BadRows, DecimalMark, Options, Source, read_grid},
    job::Data,
};

const READING: &str = "Reading (rarely needed: the format is detected)";

/// A file, `-` for standard input, or a built-in problem.
#[derive(Clone)]
pub struct DataArg(PathBuf);

impl From<OsString> for DataArg {
    fn from(argument: OsString) -> Self {
        Self(argument.into())
    }
}

impl DataArg {
    pub fn is_stdin(&self) -> bool {
        self.0.as_os_str() == "-"
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn data(&self, options: &Options) -> Data<'static> {
        match self.0.to_str().and_then(|text| text.strip_prefix("sim:")) {
            Some(problem) => Data::simulated(problem, options),
            None if self.is_stdin() => Data::new(Source::stream("stdin", io::stdin()), options),
            None => Data::new(Source::path(&self.0), options),
        }
    }
}

/// What a fresh model learns from.
#[derive(clap::Args)]
#[command(next_help_heading = "Columns (by name, position from 1, -1 for the last, or range a..b)")]
pub struct ColumnArgs {
    /// What to predict; several may be listed [default: the last column]
    #[arg(long, value_name = "COLUMNS", allow_hyphen_values = true)]
    target: Vec<String>,

    /// What to predict from [default: all other columns]
    #[arg(long, value_name = "COLUMNS", allow_hyphen_values = true)]
    inputs: Vec<String>,

    /// Numeric columns to read as categories
    #[arg(long, value_name = "COLUMNS", allow_hyphen_values = true)]
    categorical: Vec<String>,

    /// The sample weights
    #[arg(long, value_name = "COLUMN", allow_hyphen_values = true)]
    weight: Option<String>,

    /// Labels of rows that belong together, such as a patient's: they are held out together
    #[arg(long, value_name = "COLUMN", allow_hyphen_values = true)]
    group: Option<String>,

    /// Read each row as a curve, on the grid that the header gives
    #[arg(long)]
    curves: bool,

    /// What to do with a row that is malformed, or holds a value that cannot be used
    #[arg(long, value_enum, value_name = "ACTION", default_value = "stop", help_heading = READING)]
    bad_rows: BadRowAction,
}

/// How a file is written.
#[derive(clap::Args)]
#[command(next_help_heading = READING)]
pub struct FormatArgs {
    /// Columns to leave out
    #[arg(long, value_name = "COLUMNS", allow_hyphen_values = true)]
    ignore: Vec<String>,

    /// Where the curves are sampled: a row for each point, with an optional weight column
    #[arg(long, value_name = "FILE")]
    pub grid: Option<PathBuf>,

    /// Read curves that come a point a row, from these three columns
    #[arg(long, value_name = "ID,POSITION,VALUE", value_delimiter = ',')]
    long: Option<Vec<String>>,

    /// Refuse missing values and unseen categories, instead of skipping or imputing them
    #[arg(long)]
    strict: bool,

    /// Another spelling of a missing value, such as -999; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, hide_short_help = true)]
    missing: Vec<String>,

    /// The separator: a character, tab, or blank for runs of spaces and tabs
    #[arg(long, value_name = "CHAR", value_parser = delimiter, hide_short_help = true)]
    delimiter: Option<u8>,

    /// The decimal mark
    #[arg(long, value_enum, value_name = "MARK", hide_short_help = true)]
    decimal: Option<DecimalArg>,

    /// The table's first row names the columns
    #[arg(long, hide_short_help = true)]
    header: bool,

    /// The table's first row is data
    #[arg(long, conflicts_with = "header", hide_short_help = true)]
    no_header: bool,

    /// Lines to pass over at the top
    #[arg(long, value_name = "LINES", default_value_t = 0, hide_short_help = true)]
    skip: u64,

    /// The text's encoding if it is not UTF-8, such as windows-1252
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    encoding: Option<String>,

    /// How dates are spelled if not as 2024-01-31, such as '%d/%m/%Y'
    #[arg(long, value_name = "FORMAT", hide_short_help = true)]
    date_format: Option<String>,

    /// How many first rows settle the kinds of the columns
    #[arg(long, value_name = "ROWS", hide_short_help = true)]
    survey: Option<std::num::NonZeroUsize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum DecimalArg {
    Point,
    Comma,
}

#[derive(Clone, Copy, ValueEnum)]
enum BadRowAction {
    /// End with an error that names the row
    Stop,
    /// Leave it out, and report how many there were
    Skip,
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" | b"\t" => Ok(b'\t'),
        b"blank" | b"space" | b" " => Ok(b' '),
        &[byte] if byte.is_ascii_punctuation() && byte != b'"' => Ok(byte),
        _ => Err("give one punctuation mark, tab or blank"),
    }
}

impl FormatArgs {
    pub fn options(&self) -> Result<Options> {
        let three = |names: Vec<String>| {
            let problem = "needs three columns: id, position and value";
            names.try_into().map_err(|_| Error::setting("long", problem))
        };
        let mut options = Options::default();
        options.ignore.clone_from(&self.ignore);
        options.grid = self.grid.as_ref().map(|path| read_grid(Source::path(path))).transpose()?;
        options.long = self.long.clone().map(three).transpose()?;
        options.curves = self.grid.is_some() || self.long.is_some();
        options.strict = self.strict;
        options.missing.clone_from(&self.missing);
        options.delimiter = self.delimiter;
        options.decimal = self.decimal.map(|mark| match mark {
            DecimalArg::Point => DecimalMark::Point,
            DecimalArg::Comma => DecimalMark::Comma,
        });
        options.header = (self.header || self.no_header).then_some(self.header);
        options.skip = self.skip;
        options.encoding.clone_from(&self.encoding);
        options.date_format.clone_from(&self.date_format);
        options.survey = self.survey.map(usize::from);
        Ok(options)
    }
}

impl ColumnArgs {
    pub fn options(&self, format: &FormatArgs) -> Result<Options> {
        let mut options = format.options()?;
        options.target.clone_from(&self.target);
        options.inputs.clone_from(&self.inputs);
        options.categorical.clone_from(&self.categorical);
        options.weight.clone_from(&self.weight);
        options.group.clone_from(&self.group);
        options.curves |= self.curves;
        options.bad_rows = match self.bad_rows {
            BadRowAction::Stop => BadRows::Stop,
            BadRowAction::Skip => BadRows::Skip,
        };
        Ok(options)
    }
}
