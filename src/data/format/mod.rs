//! File formats. Each turns bytes into records of cells, and knows nothing of regression.

mod block;
mod heading;
mod lines;
#[cfg(feature = "npy")]
mod npy;
#[cfg(feature = "parquet")]
mod parquet;
mod record;
mod sniff;
mod split;
mod text;

use std::{
    fmt,
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read},
    path::{Path, PathBuf},
};

pub(super) use block::Block;
pub(super) use record::{Cell, Place, Record};

use super::{Notice, Options, invalid};
use crate::{Error, Result, Schema};

type Bytes = Box<dyn Read + Send>;

/// Where data comes from. Its format is told by its first bytes, never by its name.
pub struct Source {
    name: PathBuf,
    stream: Option<Bytes>,
}

impl Source {
    /// A file. A named pipe or a device is read as a stream.
    pub fn path(path: impl Into<PathBuf>) -> Self {
        Self { name: path.into(), stream: None }
    }

    /// Bytes that can be read only once and may arrive slowly. Messages call them `name`.
    pub fn stream(name: &str, bytes: impl Read + Send + 'static) -> Self {
        Self { name: name.into(), stream: Some(Box::new(bytes)) }
    }

    /// Whether the data can be read only once.
    pub fn is_stream(&self) -> bool {
        self.stream.is_some() || self.name.metadata().is_ok_and(|found| !found.is_file())
    }

    pub(super) fn name(&self) -> &Path {
        &self.name
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("name", &self.name).finish_non_exhaustive()
    }
}

/// What one step of reading gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Row,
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

    /// The rows that the file says it has.
    fn rows_hint(&self) -> Option<u64> {
        None
    }

    /// Up to `most` of an array's next rows, if any have arrived. They are left unread.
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
}

/// What is known of a file before it is opened, to tell its header from its data.
#[derive(Clone, Copy)]
pub(super) struct Expected<'a> {
    pub options: &'a Options,
    pub schema: Option<&'a Schema>,
}

pub(super) fn open(source: Source, expected: Expected<'_>) -> Result<Opened> {
    let file = (!source.is_stream()).then_some(source.name.as_path());
    let bytes = match source.stream {
        Some(stream) => stream,
        None => Box::new(File::open(&source.name).map_err(unreadable)?),
    };
    let (mut magic, mut bytes) = peek(bytes)?;
    let zipped = magic.starts_with(b"\x1f\x8b");
    if zipped {
        (magic, bytes) = peek(Box::new(flate2::read::MultiGzDecoder::new(bytes)))?;
    }
    match &magic[..] {
        #[cfg(feature = "parquet")]
        b"PAR1\x15" => parquet::open(file.filter(|_| !zipped)),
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
