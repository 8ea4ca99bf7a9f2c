//! What every format is given, and what it gives back.

use std::io::{self, Read};

use super::{
    block::NumericBlock,
    record::{Medium, Record},
};
use crate::{
    Error, Result, Schema,
    data::{MAX_COLUMNS, Notice, Options, invalid},
};

pub type Bytes = Box<dyn Read + Send>;

/// What one step of reading gave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReadStep {
    Row,
    /// A row that cannot be read, and why. The rows after it still can.
    Bad(String),
    /// A blank line, a comment, or the start of a longer row.
    Nothing,
    End,
}

/// The rows of a file.
pub trait Format: Send {
    /// Reads at most one line, so that a caller who asks `is_ready` first never waits.
    fn step(&mut self, record: &mut Record) -> Result<ReadStep>;

    /// Whether `step` would return without waiting for input.
    fn is_ready(&mut self) -> bool;

    /// Says, before the first row, which columns will be looked at.
    fn use_only(&mut self, _is_used: &[bool]) {}

    /// The rows that the file says it has.
    fn rows_hint(&self) -> Option<u64> {
        None
    }

    /// Up to `most` of the next rows of an array or a frame, if any have arrived. They stay unread.
    fn block(&self, _most: usize) -> Option<NumericBlock<'_>> {
        None
    }

    /// Passes over the rows of a block.
    fn pass(&mut self, _rows: usize) {}

    fn take_notices(&mut self) -> Vec<Notice> {
        Vec::new()
    }
}

/// A file whose header has been read.
pub struct Opened {
    pub rows: Box<dyn Format>,
    pub width: usize,
    pub header: Option<Vec<String>>,
    /// Whether the separator suggests a country that writes 1.234 for a thousand and more.
    pub semicolons: bool,
    /// Whether a row of units was passed over.
    pub has_units: bool,
    pub medium: Medium,
    /// What is said of each column.
    pub declared: Vec<Declared>,
}

impl Opened {
    pub(super) fn new(rows: Box<dyn Format>, width: usize, medium: Medium) -> Self {
        let declared = vec![Declared::Plain; width];
        Self { rows, width, header: None, semicolons: false, has_units: false, medium, declared }
    }
}

/// What a typed table says of a column, beyond the types of its cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "parquet"), allow(dead_code))]
pub enum Declared {
    Plain,
    Category,
    RowNames,
    /// One place in a column of lists.
    ListItem,
    /// Why its type is not read, such as "holds maps".
    Unreadable(&'static str),
}

/// The name of one place in a column of lists.
pub fn list_item(list: &str, index: usize) -> String {
    format!("{list}[{index}]")
}

/// The column of lists that `name` would be a place in.
pub fn list_of(name: &str) -> Option<&str> {
    let (list, index) = name.strip_suffix(']')?.rsplit_once('[')?;
    index.parse::<usize>().is_ok().then_some(list)
}

/// What is known of a file before it is opened, to tell its header from its data.
#[derive(Clone, Copy)]
pub struct Expectations<'a> {
    pub options: &'a Options,
    pub schema: Option<&'a Schema>,
}

/// The reader fills in the path.
pub fn unreadable(error: io::Error) -> Error {
    Error::io("", error)
}

pub fn too_many_columns() -> Error {
    invalid(format!("there are more than {MAX_COLUMNS} columns, which is the limit"))
}
