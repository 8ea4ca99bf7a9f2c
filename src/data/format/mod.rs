//! File formats. Each turns bytes into records of cells, and knows nothing of regression.

mod block;
mod frame;
mod heading;
mod lines;
#[cfg(feature = "npy")]
mod npy;
#[cfg(feature = "parquet")]
mod parquet;
mod record;
mod sniff;
mod source;
mod split;
mod text;

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read},
};

pub(super) use block::Block;
pub use frame::Series;
pub(super) use record::{Cell, Medium, Place, Record, Value};
use source::Content;
pub use source::Source;

use super::{Notice, Options, invalid};
use crate::{Error, Result, Schema};

type Bytes = Box<dyn Read + Send>;

/// What one step of reading gave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Row,
    /// A row that cannot be read, and why. The rows after it still can.
    Bad(String),
    /// A blank line, a comment, or the start of a longer row.
    Nothing,
    End,
}

/// The rows of a file.
pub(super) trait Format: Send {
    /// Reads at most one line, so that a caller who asks `is_ready` first never waits.
    fn step(&mut self, record: &mut Record) -> Result<Step>;

    /// Whether `step` would return without waiting for input.
    fn is_ready(&mut self) -> bool;

    /// Says, before the first row, which columns will be looked at.
    fn use_only(&mut self, _is_used: &[bool]) {}

    /// The rows that the file says it has.
    fn rows_hint(&self) -> Option<u64> {
        None
    }

    /// Up to `most` of the next rows of an array or a frame, if any have arrived. They stay unread.
    fn block(&self, _most: usize) -> Option<Block<'_>> {
        None
    }

    /// Passes over the rows of a block.
    fn pass(&mut self, _rows: usize) {}

    fn take_notices(&mut self) -> Vec<Notice> {
        Vec::new()
    }
}

/// A file whose header has been read.
pub(super) struct Opened {
    pub rows: Box<dyn Format>,
    pub width: usize,
    pub header: Option<Vec<String>>,
    /// Whether the separator suggests a country that writes 1.234 for a thousand and more.
    pub semicolons: bool,
    pub medium: Medium,
    /// What is said of each column.
    pub declared: Vec<Declared>,
}

impl Opened {
    fn new(rows: Box<dyn Format>, width: usize, medium: Medium) -> Self {
        let declared = vec![Declared::Plain; width];
        Self { rows, width, header: None, semicolons: false, medium, declared }
    }
}

/// What a typed table says of a column, beyond the types of its cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "parquet"), allow(dead_code))]
pub(super) enum Declared {
    Plain,
    Category,
    RowNames,
    /// One place in a column of lists.
    ListItem,
    /// Why its type is not read, such as "holds maps".
    Unreadable(&'static str),
}

/// The name of one place in a column of lists.
pub(super) fn list_item(list: &str, index: usize) -> String {
    format!("{list}[{index}]")
}

/// The column of lists that `name` would be a place in.
pub(super) fn list_of(name: &str) -> Option<&str> {
    let (list, index) = name.strip_suffix(']')?.rsplit_once('[')?;
    index.parse::<usize>().is_ok().then_some(list)
}

/// What is known of a file before it is opened, to tell its header from its data.
#[derive(Clone, Copy)]
pub(super) struct Expected<'a> {
    pub options: &'a Options,
    pub schema: Option<&'a Schema>,
}

pub(super) fn open(source: Source, expected: Expected<'_>) -> Result<Opened> {
    let file = (!source.is_stream()).then_some(source.name.as_path());
    let bytes = match source.content {
        Content::Frame(frame) => return frame::open(frame),
        Content::Stream(stream) => stream,
        #[cfg(feature = "parquet")]
        Content::Named if source.name.is_dir() => {
            return parquet::open_folder(&source.name, expected.schema);
        }
        Content::Named => Box::new(File::open(&source.name).map_err(unreadable)?),
    };
    let (mut magic, mut bytes) = peek(bytes)?;
    let zipped = magic.starts_with(b"\x1f\x8b");
    if zipped {
        (magic, bytes) = peek(Box::new(flate2::read::MultiGzDecoder::new(bytes)))?;
    }
    match &magic[..] {
        #[cfg(feature = "parquet")]
        b"PAR1\x15" => parquet::open_file(file.filter(|_| !zipped), expected.schema),
        #[cfg(feature = "npy")]
        b"\x93NUMP" => npy::open(bytes, file.filter(|_| !zipped)),
        #[cfg(not(feature = "parquet"))]
        b"PAR1\x15" => Err(invalid("reading Parquet needs the crate's `parquet` feature")),
        #[cfg(not(feature = "npy"))]
        b"\x93NUMP" => Err(invalid("reading NumPy arrays needs the crate's `npy` feature")),
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            Err(invalid("this is a spreadsheet or a zip archive: save the table as CSV"))
        }
        _ => {
            let lines = lines::Lines::new(bytes, &magic, expected.options.encoding.as_deref())?;
            text::open(lines, expected, file.is_none())
        }
    }
}

/// The first few bytes, and the whole again. A short first line is not kept waiting for more.
fn peek(bytes: Bytes) -> Result<(Vec<u8>, Bytes)> {
    let (mut bytes, mut magic) = (BufReader::new(bytes), Vec::new());
    bytes.by_ref().take(5).read_until(b'\n', &mut magic).map_err(unreadable)?;
    Ok((magic.clone(), Box::new(Cursor::new(magic).chain(bytes))))
}

/// The reader fills in the path.
fn unreadable(error: io::Error) -> Error {
    Error::io("", error)
}

fn too_many_columns() -> Error {
    invalid(format!("there are more than {} columns, which is the limit", super::MAX_COLUMNS))
}
