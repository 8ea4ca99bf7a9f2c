//! Reads one column of a row group as Arrow arrays, and gives their values as cells.

use std::{
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
};

use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, PrimitiveArray,
    cast::AsArray,
    downcast_integer_array, downcast_temporal_array,
    types::{Decimal128Type, Decimal256Type, Float16Type, Float32Type, Float64Type},
};
use arrow_schema::{ArrowError, DataType};
use parquet::{arrow::arrow_reader::ParquetRecordBatchReader, data_type::Decimal, record::Field};

use super::types::CellType;
use crate::{
    Result,
    data::{format::record::Value, invalid},
};

/// Fills cells with an array's values, from some index on.
type CopyValues = Box<dyn Fn(usize, &mut [Value]) + Send>;

pub struct ColumnDecoder {
    batches: Box<ParquetRecordBatchReader>,
    cell_type: CellType,
    /// The current batch: its values, the bounds of its lists if it has any, and the rows that are left.
    copy: CopyValues,
    list_offsets: Vec<usize>,
    rows: Range<usize>,
}

impl ColumnDecoder {
    /// `batches` has one column.
    pub fn new(batches: ParquetRecordBatchReader, cell_type: CellType) -> Self {
        Self {
            batches: Box::new(batches),
            cell_type,
            copy: Box::new(|_, _| {}),
            list_offsets: Vec::new(),
            rows: 0..0,
        }
    }

    /// Moves to the next row, and gives the indices of its value or of its list's values.
    #[inline]
    pub fn next_row(&mut self) -> Result<Range<usize>> {
        if self.rows.is_empty() {
            guarded(|| self.decode())?;
        }
        let row = self.rows.next().ok_or_else(|| invalid("it ends before the last row"))?;
        Ok(match self.list_offsets.get(row..row + 2) {
            Some(&[start, end]) => start..end,
            _ => row..row + 1,
        })
    }

    /// Fills `cells` with the current row's values, which start at `first`.
    #[inline]
    pub fn copy(&self, first: usize, cells: &mut [Value]) {
        (self.copy)(first, cells);
    }

    /// Whether the current row's list is null, is empty, or holds one null.
    pub fn is_missing(&self, row: Range<usize>) -> bool {
        let mut cell = [Value::Missing];
        if row.len() == 1 {
            self.copy(row.start, &mut cell);
        }
        row.len() <= 1 && matches!(cell, [Value::Missing])
    }

    fn decode(&mut self) -> Result<(), String> {
        let batch = self.batches.next().transpose().map_err(|error| match error {
            ArrowError::ParquetError(message) => message,
            other => other.to_string(),
        })?;
        let Some(batch) = batch else { return Ok(()) };
        let column = batch.column(0);
        let mut values = column;
        if let Some(lists) = column.as_list_opt::<i32>() {
            values = lists.values();
            self.list_offsets = lists.offsets().iter().map(|&offset| offset as usize).collect();
        }
        if self.list_offsets.iter().any(|&offset| offset > values.len()) {
            return Err(DAMAGED.into());
        }
        self.copy = copy_values(values, self.cell_type).ok_or(DAMAGED)?;
        self.rows = 0..column.len();
        Ok(())
    }
}

const DAMAGED: &str = "the Parquet file is damaged";

/// Runs a call into the `parquet` crate, which panics on some damaged files.
pub fn guarded<T, E: ToString>(call: impl FnOnce() -> Result<T, E>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(result) => result.map_err(|error| invalid(error.to_string().replace('\n', " "))),
        Err(_) => Err(invalid(DAMAGED)),
    }
}

/// `None` if the array is of no type that [`CellType`] admits.
fn copy_values(array: &ArrayRef, cell_type: CellType) -> Option<CopyValues> {
    Some(match array.data_type() {
        DataType::Null => Box::new(|_, cells| cells.fill(Value::Missing)),
        DataType::Boolean => unless_null(array.as_boolean(), |it, at| Value::Flag(it.value(at))),
        DataType::Float16 => floats(array.as_primitive::<Float16Type>()),
        DataType::Float32 => floats(array.as_primitive::<Float32Type>()),
        DataType::Float64 => floats(array.as_primitive::<Float64Type>()),
        DataType::Decimal128(..) => {
            let array = array.as_primitive::<Decimal128Type>();
            unless_null(array, |it, at| decimal(&it.value_as_string(at)))
        }
        DataType::Decimal256(..) => {
            let array = array.as_primitive::<Decimal256Type>();
            unless_null(array, |it, at| decimal(&it.value_as_string(at)))
        }
        DataType::Binary => {
            unless_null(array.as_binary::<i32>(), move |it, at| from_bytes(it.value(at), cell_type))
        }
        DataType::FixedSizeBinary(_) => {
            let array = array.as_fixed_size_binary();
            unless_null(array, move |it, at| from_bytes(it.value(at), cell_type))
        }
        // Some old writers wrap each item of a list in a group.
        DataType::Struct(_) => copy_values(array.as_struct().columns().first()?, cell_type)?,
        _ => downcast_integer_array!(
            array => integers(array, cell_type),
            _ => downcast_temporal_array!(array => integers(array, cell_type), _ => return None)
        ),
    })
}

fn unless_null<A: Array + Clone + 'static>(
    array: &A,
    value: impl Fn(&A, usize) -> Value + Send + 'static,
) -> CopyValues {
    let array = array.clone();
    Box::new(move |first, cells| {
        for (cell, at) in cells.iter_mut().zip(first..) {
            *cell = if array.is_null(at) { Value::Missing } else { value(&array, at) };
        }
    })
}

fn floats<T: ArrowPrimitiveType<Native: Into<f64>>>(array: &PrimitiveArray<T>) -> CopyValues {
    if array.null_count() > 0 {
        return unless_null(array, |it, at| Value::Number(it.value(at).into()));
    }
    // Most of a large file takes this path.
    let numbers = array.values().clone();
    Box::new(move |first, cells| {
        for (cell, &number) in cells.iter_mut().zip(&numbers[first..]) {
            match cell {
                Value::Number(old) => *old = number.into(),
                _ => *cell = Value::Number(number.into()),
            }
        }
    })
}

fn integers<T: ArrowPrimitiveType<Native: Into<i128>>>(
    array: &PrimitiveArray<T>,
    cell_type: CellType,
) -> CopyValues {
    unless_null(array, move |it, at| from_integer(it.value(at).into(), cell_type))
}

fn from_integer(stored: i128, cell_type: CellType) -> Value {
    match cell_type {
        CellType::Instant(unit) => Value::Time(unit(stored as i64).as_secs_f64()),
        CellType::Duration(unit) => Value::Number(unit(stored as i64).as_secs_f64()),
        CellType::TimeLabel(field) => Value::Text(field(stored as i64).to_string()),
        _ => Value::Integer(stored),
    }
}

fn from_bytes(stored: &[u8], cell_type: CellType) -> Value {
    let text = match cell_type {
        CellType::LongDecimal { precision, scale } => {
            let number = Decimal::from_bytes(stored.to_vec().into(), precision, scale);
            return decimal(&Field::Decimal(number).to_string());
        }
        CellType::Uuid => uuid::Uuid::from_slice(stored).ok().map(|uuid| uuid.to_string()),
        _ => str::from_utf8(stored).ok().map(String::from),
    };
    text.map_or(Value::Invalid, Value::Text)
}

/// Goes by the digits, so that the number is rounded as it would be from a text file.
fn decimal(digits: &str) -> Value {
    let whole = digits.trim_end_matches('.').parse().map(Value::Integer);
    whole.or_else(|_| digits.parse().map(Value::Number)).unwrap_or(Value::Invalid)
}
