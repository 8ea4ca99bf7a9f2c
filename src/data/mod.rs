//! Reads tables and curves from the files that people really have.
//!
//! A [`Reader`] settles a [`Schema`](crate::Schema) on a counted number of first rows, then hands
//! over [`Batch`]es of flat numbers in constant memory. Rows that arrive slowly on a pipe are
//! handed over as they come, and no value depends on their timing. What the reader left out or
//! filled in comes back as [`Notice`]s; what is ambiguous is an error that names the setting which
//! settles it.
//!
//! ```
//! use kernstream::data::{Options, Reader, Source};
//!
//! let text = "area;rooms;price\n50,5;2;100\n;3;180\n70,5;4;NA\n";
//! let mut reader = Reader::new(Source::stream("flats", text.as_bytes()), &Options::default())?;
//! let rows = reader.read_all()?;
//! assert_eq!(reader.schema().input_names(), ["area", "rooms"]);
//! assert_eq!(rows.inputs, [50.5, 2.0, 50.5, 3.0]);
//! assert_eq!(rows.targets, [100.0, 180.0]);
//! assert_eq!(reader.take_notices().len(), 2); // one row skipped, one value imputed
//! # Ok::<(), kernstream::Error>(())
//! ```

mod batch;
mod columns;
mod curves;
mod dates;
mod field;
mod format;
mod options;
mod points;
mod reader;
mod rejects;
mod roles;
mod spelling;
mod survey;
mod table;
mod verbatim;
mod write;

pub use batch::Batch;
#[doc(hidden)]
pub use curves::grid_positions;
pub use curves::read_grid;
#[doc(hidden)]
pub use format::Series;
pub use format::Source;

pub use options::{BadRows, DecimalMark, Options};
pub use reader::Reader;
#[doc(hidden)]
pub use write::CsvWriter;

pub use crate::Notice;
use crate::{
    Error,
    notice::{list, quote},
    space::MAX_GRID,
};

/// The most bytes in a row of text.
const MAX_LINE: usize = 16 << 20;
/// The most columns in a file, and the most inputs once categories are encoded.
const MAX_COLUMNS: usize = 1 << 16;

/// An error about the data. The reader puts the file's name before it.
fn invalid(problem: impl Into<String>) -> Error {
    Error::Input(problem.into())
}
