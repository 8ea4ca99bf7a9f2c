//! Apache Parquet: a file, or a folder of parts, read through `parquet::arrow`. Only the columns in
//! use are decoded.

mod columns;
mod decoder;
mod file;
mod folder;
mod types;

use std::{ops::Range, path::Path};

use self::{
    decoder::ColumnDecoder,
    file::{FileOptions, ParquetFile},
    folder::DataSetPart,
};
use super::{
    interface::{Declared, Format, Opened, ReadStep, list_item, too_many_columns},
    record::{Medium, Place, Record, Value},
};
use crate::{
    Result, Schema,
    data::{MAX_COLUMNS, Notice, invalid, quote},
};

/// About the values that are decoded at a time.
const BATCH_VALUES: usize = 1 << 20;
/// The first lists of a column, which settle how many numbers each must have.
const PROBED_LISTS: usize = 256;

struct Parquet {
    /// The parts that have not been started.
    parts: std::vec::IntoIter<DataSetPart>,
    part: ParquetFile,
    /// The partition keys that are no column of the parts, and their values in the part under way.
    key_names: Vec<String>,
    key_values: Vec<Value>,
    next_group: usize,
    rows_left_in_group: u64,
    columns: Vec<RecordColumn>,
    width: usize,
    /// The rows that the parts' footers add up to.
    stated_rows: Option<u64>,
    done: u64,
    notices: Vec<Notice>,
}

/// One of the file's columns. If it holds lists, it fills several of a record's cells.
struct RecordColumn {
    name: String,
    cells: Range<usize>,
    is_used: bool,
    /// Its values in the row group under way, if it is used.
    decoder: Option<ColumnDecoder>,
}

pub fn open_file(file: Option<&Path>, schema: Option<&Schema>) -> Result<Opened> {
    let path = file.ok_or_else(|| invalid("Parquet is read from a plain file, not a stream"))?;
    open(ParquetFile::open(path, FileOptions::new(false, schema))?, Vec::new(), Vec::new())
}

pub fn open_folder(folder: &Path, schema: Option<&Schema>) -> Result<Opened> {
    let mut parts = folder::parts(folder)?;
    if parts.is_empty() {
        return Err(invalid("the folder holds no Parquet files"));
    }
    let first = parts.remove(0);
    open(ParquetFile::open(&first.path, FileOptions::new(true, schema))?, first.keys, parts)
}

fn open(
    mut part: ParquetFile,
    keys: Vec<(String, Option<String>)>,
    later: Vec<DataSetPart>,
) -> Result<Opened> {
    // The keys come first, so that the default target is the same as in any one part.
    let is_new = |name: &String| part.columns.iter().all(|column| column.name != *name);
    let key_names: Vec<_> = keys.iter().map(|(name, _)| name.clone()).filter(is_new).collect();
    let mut header = key_names.clone();
    let mut declared = vec![Declared::Plain; header.len()];
    let mut columns = Vec::new();
    for (index, field) in part.columns.iter().enumerate() {
        let name = field.name.clone();
        let start = header.len();
        let length = match field.declared {
            Declared::ListItem => list_length(&part, &later, index).map(Some),
            _ => Ok(None),
        };
        match length {
            Ok(Some(length)) => header.extend((0..length).map(|item| list_item(&name, item))),
            _ => header.push(name.clone()),
        }
        declared.resize(header.len(), length.map_or_else(Declared::Unreadable, |_| field.declared));
        columns.push(RecordColumn {
            name,
            cells: start..header.len(),
            is_used: false,
            decoder: None,
        });
        if header.len() > MAX_COLUMNS {
            return Err(too_many_columns());
        }
    }
    let mut stated_rows = part.rows();
    for DataSetPart { path, .. } in &later {
        stated_rows =
            stated_rows.zip(part.sibling(path)?.rows()).and_then(|(a, b)| a.checked_add(b));
    }
    let parts = later.into_iter();
    let width = header.len();
    let rows = Box::new(Parquet {
        parts,
        key_values: key_values(&key_names, keys),
        key_names,
        notices: Vec::from_iter(part.notice.take()),
        part,
        next_group: 0,
        rows_left_in_group: 0,
        columns,
        width,
        stated_rows,
        done: 0,
    });
    Ok(Opened { declared, header: Some(header), ..Opened::new(rows, width, Medium::Typed) })
}

fn key_values(names: &[String], keys: Vec<(String, Option<String>)>) -> Vec<Value> {
    let used = keys.into_iter().filter(|(name, _)| names.contains(name));
    used.map(|(_, value)| value.map_or(Value::Missing, Value::Text)).collect()
}

/// The one length of a column's first lists, or why they have none.
fn list_length(
    first: &ParquetFile,
    later: &[DataSetPart],
    index: usize,
) -> Result<usize, &'static str> {
    let name = &first.columns[index].name;
    let mut later = later.iter();
    let mut lengths = first.list_lengths(index, name, PROBED_LISTS);
    while let (Ok([]), Some(DataSetPart { path, .. })) = (lengths.as_deref(), later.next()) {
        lengths = first.sibling(path).and_then(|it| it.list_lengths(index, name, PROBED_LISTS));
    }
    match lengths.as_deref() {
        // Damage is reported when the column is read, and so only if it is used.
        Err(_) => Ok(1),
        Ok([]) => Err("has no values"),
        Ok([length, ..]) if *length > MAX_COLUMNS / 2 => Err("holds lists that are too long"),
        Ok([length, others @ ..]) if others.iter().all(|other| other == length) => Ok(*length),
        Ok(_) => Err("holds lists of differing lengths"),
    }
}

impl Parquet {
    /// Moves on to a row group that has rows, and says whether there is one.
    fn reach_row(&mut self) -> Result<bool> {
        while self.rows_left_in_group == 0 {
            let Some(rows) = self.part.rows_in_group(self.next_group) else {
                let Some(DataSetPart { path, keys }) = self.parts.next() else { return Ok(false) };
                self.part = self.part.sibling(&path)?;
                self.key_values = key_values(&self.key_names, keys);
                self.next_group = 0;
                self.notices.extend(self.part.notice.take());
                continue;
            };
            let batch_rows = (BATCH_VALUES / self.width.max(1)).clamp(1, 1024);
            for (index, column) in self.columns.iter_mut().enumerate() {
                let open = || self.part.decoder(index, &column.name, self.next_group, batch_rows);
                column.decoder = (column.is_used && rows > 0).then(open).transpose()?;
            }
            self.rows_left_in_group = rows;
            self.next_group += 1;
        }
        Ok(true)
    }
}

impl Format for Parquet {
    fn step(&mut self, record: &mut Record) -> Result<ReadStep> {
        if !self.reach_row()? {
            return Ok(ReadStep::End);
        }
        self.done += 1;
        self.rows_left_in_group -= 1;
        record.place = Place { number: self.done, medium: Medium::Typed };
        record.values.resize(self.width, Value::Missing);
        record.values[..self.key_values.len()].clone_from_slice(&self.key_values);
        let mut step = ReadStep::Row;
        for RecordColumn { name, cells, decoder, .. } in &mut self.columns {
            let Some(decoder) = decoder else { continue };
            let row = decoder.next_row().map_err(|error| self.part.about(name, error))?;
            // The other columns must still move on, as the next row may be wanted.
            if let Err(problem) = fill(&mut record.values[cells.clone()], decoder, row) {
                step =
                    ReadStep::Bad(format!("{}, column {}: {problem}", record.place, quote(name)));
            }
        }
        Ok(step)
    }

    fn is_ready(&mut self) -> bool {
        true
    }

    fn rows_hint(&self) -> Option<u64> {
        self.stated_rows
    }

    fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }

    fn use_only(&mut self, is_used: &[bool]) {
        for column in &mut self.columns {
            column.is_used = is_used[column.cells.clone()].contains(&true);
        }
    }
}

/// Moves one row of a column into its cells. A list that is null or empty leaves them all missing.
#[inline]
fn fill(cells: &mut [Value], decoder: &ColumnDecoder, row: Range<usize>) -> Result<(), String> {
    let length = row.len();
    if length == cells.len() {
        decoder.copy(row.start, cells);
    } else if decoder.is_missing(row) {
        cells.fill(Value::Missing);
    } else {
        return Err(format!("the list has {length} values, not {}", cells.len()));
    }
    match cells {
        [Value::Invalid] => Err("the text is not UTF-8".into()),
        _ => Ok(()),
    }
}
