//! File formats. Each turns bytes into records of cells, and knows nothing of regression.
//!
//! A new format is a module beside [`text`], `npy` and `parquet`. It implements [`Format`], and
//! [`open`] recognises it by its first bytes. One that needs a new dependency gets a feature in `Cargo.toml`.

mod block;
mod frame;
mod interface;
#[cfg(feature = "npy")]
mod npy;
#[cfg(feature = "parquet")]
mod parquet;
pub(super) mod record;
mod source;
mod text;

use std::{
    fs::File,
    io::{BufRead, BufReader, Cursor, Read},
};

pub(super) use block::NumericBlock;
pub use frame::Series;
use interface::{Bytes, Opened, unreadable};
pub(super) use interface::{Declared, Expectations, Format, ReadStep, list_item, list_of};
pub(super) use record::{Cell, Medium, Place, Record};
use source::Content;
pub use source::Source;

use super::invalid;
use crate::Result;

/// Tells the format from the first bytes, and reads the header.
pub(super) fn open(source: Source, expected: Expectations<'_>) -> Result<Opened> {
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
        _ => text::open(bytes, &magic, expected, file.is_none()),
    }
}

/// The first few bytes, and the whole again. A short first line is not kept waiting for more.
fn peek(bytes: Bytes) -> Result<(Vec<u8>, Bytes)> {
    let mut bytes = BufReader::new(bytes);
    let mut magic = Vec::new();
    bytes.by_ref().take(5).read_until(b'\n', &mut magic).map_err(unreadable)?;
    Ok((magic.clone(), Box::new(Cursor::new(magic).chain(bytes))))
}
