//! NumPy's `.npy` arrays.

use std::{
    fs::File,
    io::{self, BufReader, Cursor, Read, Seek, SeekFrom},
    path::Path,
};

use npyz::{DType, Deserialize, NpyHeader, Order, TypeChar, TypeRead};

use super::{Bytes, Cell, Format, Opened, Record, Step, too_many_columns, unreadable};
use crate::{
    Result,
    data::{MAX_COLUMNS, invalid},
};

/// The values that are fetched at a time from an array stored column after column.
const BLOCK: usize = 1 << 20;
/// A plain array's header takes about a hundred bytes.
const MAX_HEADER: u32 = 1024;

/// Reads one value of the array's type.
type Decode = Box<dyn Fn(&mut dyn Read) -> io::Result<f64> + Send>;

struct Npy {
    storage: Storage,
    decode: Decode,
    item_size: usize,
    rows: u64,
    width: usize,
    done: u64,
}

enum Storage {
    Rows(BufReader<Bytes>),
    /// The file, where its values start, and a block of each column.
    Columns {
        file: File,
        start: u64,
        block: Vec<f64>,
    },
}

pub fn open(bytes: Bytes, file: Option<&Path>) -> Result<Opened> {
    let mut bytes = BufReader::with_capacity(1 << 20, bytes);
    let (header, start) = read_header(&mut bytes)?;
    let Some((&rows, sides)) = header.shape().split_first() else {
        return Err(invalid("the array has no rows"));
    };
    let width =
        sides.iter().try_fold(1, |width: usize, &side| width.checked_mul(side.try_into().ok()?));
    let width = width.filter(|&width| width <= MAX_COLUMNS).ok_or_else(too_many_columns)?;
    let storage = match (header.order(), sides.len(), file) {
        _ if width == 0 => return Err(invalid("the array has no columns")),
        (Order::C, ..) | (_, 0, _) => Storage::Rows(bytes),
        (_, 1, Some(path)) => Storage::Columns {
            file: File::open(path).map_err(unreadable)?,
            start,
            block: Vec::new(),
        },
        _ => return Err(invalid("an array in Fortran order must be a matrix in a plain file")),
    };
    let (decode, item_size) = decoder(&header.dtype())
        .ok_or_else(|| invalid(format!("arrays of {} are not read", header.dtype().descr())))?;
    let rows = Box::new(Npy { storage, decode, item_size, rows, width, done: 0 });
    Ok(Opened { rows, width, header: None, semicolons: false })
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
    // The parser's time grows exponentially with nesting, which a plain array has none of.
    if size > MAX_HEADER || text.iter().skip(10).filter(|byte| b"([{".contains(byte)).count() > 3 {
        return Err(damaged());
    }
    Ok((NpyHeader::from_reader(Cursor::new(text)).map_err(|_| damaged())?, size.into()))
}

fn decoder(dtype: &DType) -> Option<(Decode, usize)> {
    fn of<T>(dtype: &DType, widen: fn(T) -> f64) -> Option<Decode>
    where
        T: Deserialize<TypeReader: Send + 'static> + 'static,
    {
        let reader = T::reader(dtype).ok()?;
        Some(Box::new(move |bytes| reader.read_one(bytes).map(widen)))
    }
    let DType::Plain(kind) = dtype else { return None };
    let decode = match (kind.type_char(), kind.size_field()) {
        (TypeChar::Float, 8) => of::<f64>(dtype, f64::from),
        (TypeChar::Float, 4) => of::<f32>(dtype, f64::from),
        (TypeChar::Int, 8) => of::<i64>(dtype, |value| value as f64),
        (TypeChar::Int, 4) => of::<i32>(dtype, f64::from),
        (TypeChar::Int, 2) => of::<i16>(dtype, f64::from),
        (TypeChar::Uint, 2) => of::<u16>(dtype, f64::from),
        (TypeChar::Uint, 1) => of::<u8>(dtype, f64::from),
        _ => None,
    };
    decode.zip(kind.num_bytes())
}

impl Npy {
    fn read_row(&mut self, record: &mut Record) -> io::Result<()> {
        match &mut self.storage {
            Storage::Rows(bytes) => {
                for _ in 0..self.width {
                    record.push(Cell::Number((self.decode)(bytes)?));
                }
            }
            Storage::Columns { file, start, block } => {
                let height = (BLOCK / self.width) as u64;
                let row = (self.done % height) as usize;
                if row == 0 {
                    block.clear();
                    let height = height.min(self.rows - self.done) as usize;
                    let mut bytes = vec![0; height * self.item_size];
                    for column in 0..self.width as u64 {
                        let index = column.saturating_mul(self.rows).saturating_add(self.done);
                        let offset = index.saturating_mul(self.item_size as u64);
                        file.seek(SeekFrom::Start(offset.saturating_add(*start)))?;
                        file.read_exact(&mut bytes)?;
                        for mut item in bytes.chunks(self.item_size) {
                            block.push((self.decode)(&mut item)?);
                        }
                    }
                }
                let columns = block.chunks(block.len() / self.width);
                columns.for_each(|column| record.push(Cell::Number(column[row])));
            }
        }
        Ok(())
    }
}

impl Format for Npy {
    fn step(&mut self, record: &mut Record) -> Result<Step> {
        if self.done == self.rows {
            return Ok(Step::End);
        }
        record.start(self.done + 1);
        self.read_row(record).map_err(cut_short)?;
        self.done += 1;
        Ok(Step::Row)
    }

    fn is_ready(&mut self) -> bool {
        match &self.storage {
            Storage::Rows(bytes) => bytes.buffer().len() >= self.width * self.item_size,
            Storage::Columns { .. } => true,
        }
    }
}

fn cut_short(error: io::Error) -> crate::Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => invalid("the array ends before its last row"),
        _ => unreadable(error),
    }
}
