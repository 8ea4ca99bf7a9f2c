//! NumPy's `.npy` arrays.

mod element;
mod transposed;

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read},
    ops::Range,
    path::Path,
};

use npyz::{NpyHeader, Order};

use self::{element::Element, transposed::Transposed};
use super::{
    block::{Numeric, NumericBlock},
    interface::{Bytes, Format, Opened, ReadStep, too_many_columns, unreadable},
    record::{Medium, Place, Record},
};
use crate::{
    Result,
    data::{MAX_COLUMNS, invalid},
};

/// The bytes that are read at a time: few enough to be still in the cache when they are used.
const BUFFER: usize = 1 << 17;
/// A plain array's header takes about a hundred bytes.
const MAX_HEADER: u32 = 1024;

struct Npy {
    /// The values, row after row.
    bytes: BufReader<Bytes>,
    element: Box<dyn Element>,
    /// The bytes of one row.
    row: Vec<u8>,
    width: usize,
    rows: u64,
    done: u64,
    is_compressed: bool,
}

pub fn open(mut bytes: Bytes, file: Option<&Path>, is_compressed: bool) -> Result<Opened> {
    let (header, start) = read_header(&mut bytes)?;
    let Some((&rows, sides)) = header.shape().split_first() else {
        return Err(invalid("the array has no rows"));
    };
    let width =
        sides.iter().try_fold(1, |width: usize, &side| width.checked_mul(side.try_into().ok()?));
    let width = width.filter(|&width| width <= MAX_COLUMNS).ok_or_else(too_many_columns)?;
    let element = element::of(&header.dtype())?;
    let item_size = element.size();
    let bytes = match (header.order(), sides.len(), file.filter(|_| !is_compressed)) {
        _ if width == 0 => return Err(invalid("the array has no columns")),
        (Order::C, ..) | (_, 0, _) => bytes,
        (_, 1, Some(path)) => {
            let file = File::open(path).map_err(unreadable)?;
            let band = Cursor::default();
            Box::new(Transposed { file, start, rows, width, item_size, fetched: 0, band })
        }
        _ => return Err(invalid("an array in Fortran order must be a matrix in a plain file")),
    };
    let row = vec![0; width * item_size];
    let bytes = BufReader::with_capacity(BUFFER.max(2 * row.len()), bytes);
    let rows = Box::new(Npy { bytes, element, row, width, rows, done: 0, is_compressed });
    Ok(Opened::new(rows, width, Medium::Typed))
}

/// The header and its size, which is checked first because the parser allocates it unseen.
fn read_header(bytes: &mut impl Read) -> Result<(NpyHeader, u64)> {
    let mut preamble = [0; 12];
    bytes.read_exact(&mut preamble).map_err(cut_short)?;
    let size = match preamble {
        [.., 1, _, low, high, _, _] => u32::from(u16::from_le_bytes([low, high])) + 10,
        [.., a, b, c, d] => u32::from_le_bytes([a, b, c, d]).saturating_add(12),
    };
    let damaged = || invalid("the array's header is damaged, or describes no plain array");
    let mut text = preamble.to_vec();
    let rest = u64::from(size.min(MAX_HEADER)).saturating_sub(12);
    bytes.take(rest).read_to_end(&mut text).map_err(unreadable)?;
    if memchr::memmem::find(&text, b"'descr': [").is_some() {
        return Err(invalid("arrays of records are not read: save the table as Parquet or CSV"));
    }
    // Python 2 wrote a shape as (300L, 3L).
    for at in 12..text.len() {
        if text[at] == b'L' && text[at - 1].is_ascii_digit() {
            text[at] = b' ';
        }
    }
    // The parser's time grows exponentially with nesting, which a plain array has none of.
    if size > MAX_HEADER || text.iter().skip(10).filter(|byte| b"([{".contains(byte)).count() > 3 {
        return Err(damaged());
    }
    Ok((NpyHeader::from_reader(Cursor::new(text)).map_err(|_| damaged())?, size.into()))
}

impl Format for Npy {
    fn step(&mut self, record: &mut Record) -> Result<ReadStep> {
        if self.done == self.rows {
            // The checksum comes last.
            if self.is_compressed {
                io::copy(&mut self.bytes, &mut io::sink()).map_err(unreadable)?;
            }
            return Ok(ReadStep::End);
        }
        self.bytes.read_exact(&mut self.row).map_err(cut_short)?;
        self.done += 1;
        record.place = Place { number: self.done, medium: Medium::Typed };
        record.numbers.clear();
        let all = 0..self.width;
        self.element.gather(&self.row, self.width, &[all], &mut record.numbers);
        Ok(ReadStep::Row)
    }

    fn is_ready(&mut self) -> bool {
        self.bytes.buffer().len() >= self.row.len()
    }

    fn rows_hint(&self) -> Option<u64> {
        Some(self.rows)
    }

    fn block(&self, most: usize) -> Option<NumericBlock<'_>> {
        let arrived = (self.bytes.buffer().len() / self.row.len()).min(most);
        let rows = (self.rows - self.done).min(arrived as u64) as usize;
        (rows > 0).then_some(NumericBlock { rows, table: self })
    }

    fn pass(&mut self, rows: usize) {
        self.bytes.consume(rows * self.row.len());
        self.done += rows as u64;
    }
}

impl Numeric for Npy {
    fn are_ordinary(&self, rows: usize, missing: &[f64]) -> bool {
        self.element.are_ordinary(&self.bytes.buffer()[..rows * self.row.len()], missing)
    }

    fn gather(&self, rows: usize, columns: &[Range<usize>], values: &mut Vec<f64>) {
        let bytes = &self.bytes.buffer()[..rows * self.row.len()];
        self.element.gather(bytes, self.width, columns, values);
    }
}

fn cut_short(error: io::Error) -> crate::Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => invalid("the array ends before its last row"),
        _ => unreadable(error),
    }
}
