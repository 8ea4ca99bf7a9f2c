//! Apache Parquet files.

use std::{
    fs::File,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
};

use jiff::Timestamp;
use parquet::{
    basic::{LogicalType, TimeUnit},
    file::reader::{FileReader, SerializedFileReader},
    record::{Field, reader::RowIter},
    schema::types::TypePtr,
};

use super::{Cell, Format, Opened, Record, Step, too_many_columns, unreadable};
use crate::{
    Result,
    data::{MAX_COLUMNS, invalid},
};

struct Parquet {
    rows: RowIter<'static>,
    /// The columns of timestamps that the row reader hands over as plain integers.
    in_nanoseconds: Vec<bool>,
    promised: Option<u64>,
    done: u64,
}

pub fn open(file: Option<&Path>) -> Result<Opened> {
    let path = file.ok_or_else(|| invalid("Parquet is read from a plain file, not a stream"))?;
    let file = File::open(path).map_err(unreadable)?;
    let reader = guarded(|| SerializedFileReader::new(file))?;
    let columns = guarded(|| Ok(reader.metadata().file_metadata().schema().get_fields().to_vec()))?;
    if columns.len() > MAX_COLUMNS {
        return Err(too_many_columns());
    }
    let header = Some(columns.iter().map(|column| column.name().trim().to_owned()).collect());
    let rows = Box::new(Parquet {
        promised: reader.metadata().file_metadata().num_rows().try_into().ok(),
        rows: guarded(|| Ok(RowIter::from_file_into(Box::new(reader))))?,
        in_nanoseconds: columns.iter().map(is_in_nanoseconds).collect(),
        done: 0,
    });
    Ok(Opened { rows, width: columns.len(), header, semicolons: false })
}

fn is_in_nanoseconds(column: &TypePtr) -> bool {
    let logical = column.get_basic_info().logical_type_ref();
    matches!(logical, Some(LogicalType::Timestamp(stamp)) if stamp.unit == TimeUnit::NANOS)
}

/// Runs a call into the decoder, which panics on some damaged files.
fn guarded<T>(call: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(result) => result.map_err(|error| invalid(error.to_string().replace('\n', " "))),
        Err(_) => Err(invalid("the Parquet file is damaged, or holds a type that is not read")),
    }
}

impl Format for Parquet {
    fn step(&mut self, record: &mut Record) -> Result<Step> {
        let Some(row) = guarded(|| self.rows.next().transpose())? else { return Ok(Step::End) };
        self.done += 1;
        record.start(self.done);
        guarded(|| {
            for ((_, field), &nanoseconds) in row.get_column_iter().zip(&self.in_nanoseconds) {
                match number(field).filter(|_| !nanoseconds) {
                    Some(number) => record.push(Cell::Number(number)),
                    None => record.push(Cell::Text(&text(field))),
                }
            }
            Ok(Step::Row)
        })
    }

    fn is_ready(&mut self) -> bool {
        true
    }

    fn rows_hint(&self) -> Option<u64> {
        self.promised
    }
}

fn number(field: &Field) -> Option<f64> {
    Some(match *field {
        Field::Double(value) => value,
        Field::Float(value) => value.into(),
        Field::Float16(value) => value.into(),
        Field::Byte(value) => value.into(),
        Field::Short(value) => value.into(),
        Field::Int(value) => value.into(),
        Field::Long(value) => value as f64,
        Field::UByte(value) => value.into(),
        Field::UShort(value) => value.into(),
        Field::UInt(value) => value.into(),
        Field::ULong(value) => value as f64,
        _ => return None,
    })
}

/// A field as a text file would spell it.
fn text(field: &Field) -> String {
    let time = |count: i64, nanoseconds: i128| {
        let instant = Timestamp::from_nanosecond(i128::from(count) * nanoseconds);
        instant.map_or_else(|_| "a time out of range".into(), |instant| instant.to_string())
    };
    match field {
        Field::Null => String::new(),
        Field::Str(text) => text.clone(),
        Field::Date(days) => time((*days).into(), 86_400_000_000_000),
        Field::TimestampMillis(count) => time(*count, 1_000_000),
        Field::TimestampMicros(count) => time(*count, 1000),
        Field::Long(count) => time(*count, 1),
        other => other.to_string(),
    }
}
