//! File formats. Each turns bytes into records of cells, and knows nothing of regression.
//!
//! A new format is a module beside [`text`], `npy` and `parquet`. It implements [`Format`], and
//! [`open`] recognises it by its first bytes. One that needs a new dependency gets a feature in `Cargo.toml`.

mod block;
mod compression;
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

/// How the formats start that are known and not read, and what to do about each.
const NOT_READ: &[(&[u8], &str)] = &[
    (b"PK\x03\x04", "this is a spreadsheet or a zip archive: save the table as CSV"),
    (b"\xd0\xcf\x11\xe0", "this is a spreadsheet: save the table as CSV"),
    (b"\xfd7zXZ", "this is compressed with xz: decompress it, or use gzip"),
    (b"BZh91AY&", "this is compressed with bzip2: decompress it, or use gzip"),
    (b"\x04\x22\x4d\x18", "this is compressed with LZ4: decompress it, or use gzip"),
    (b"ARROW1\0", "this is a Feather (Arrow) file: save the table as Parquet"),
    (b"FEA1\0", "this is a Feather file: save the table as Parquet"),
    #[cfg(not(feature = "parquet"))]
    (b"PAR1\x15", "reading Parquet needs the crate's `parquet` feature"),
    #[cfg(not(feature = "npy"))]
    (b"\x93NUM", "reading NumPy arrays needs the crate's `npy` feature"),
];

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
    let is_compressed = compression::is_compressed(&magic);
    if is_compressed {
        (magic, bytes) = peek(compression::decompress(&magic, bytes)?)?;
    }
    if let Some((_, problem)) = NOT_READ.iter().find(|(start, _)| magic.starts_with(start)) {
        return Err(invalid(*problem));
    }
    match &magic[..] {
        #[cfg(feature = "parquet")]
        [b'P', b'A', b'R', b'1', 0x15, ..] => {
            parquet::open_file(file.filter(|_| !is_compressed), expected.schema)
        }
        #[cfg(feature = "npy")]
        [0x93, b'N', b'U', b'M', ..] => npy::open(bytes, file, is_compressed),
        _ => text::open(bytes, &magic, expected, file.is_none()),
    }
}

/// The first few bytes, and the whole again. A short first line is not kept waiting for more.
fn peek(bytes: Bytes) -> Result<(Vec<u8>, Bytes)> {
    let mut bytes = BufReader::new(bytes);
    let mut magic = Vec::new();
    bytes.by_ref().take(8).read_until(b'\n', &mut magic).map_err(unreadable)?;
    Ok((magic.clone(), Box::new(Cursor::new(magic).chain(bytes))))
}
