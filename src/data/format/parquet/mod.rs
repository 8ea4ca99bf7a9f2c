//! Apache Parquet: a file, or a folder of parts. Only the columns in use are decoded.

mod cells;
mod hints;
mod meaning;
mod part;

use std::{
    fs, io,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
};

use self::{
    cells::Cells,
    part::{Part, Reading},
};
use super::{
    Declared, Format, Medium, Opened, Place, Record, Step, Value, list_item, too_many_columns,
    unreadable,
};
use crate::{
    Result, Schema,
    data::{MAX_COLUMNS, invalid, quote},
};

/// About the values that are decoded at a time.
const CHUNK_VALUES: usize = 1 << 16;
/// The first lists of a column, which settle how many numbers each must have.
const PROBED_LISTS: usize = 256;

struct Parquet {
    /// The parts that have not been started.
    parts: std::vec::IntoIter<PathBuf>,
    part: Part,
    next_group: usize,
    rows_left_in_group: u64,
    columns: Vec<Column>,
    width: usize,
    promised: Option<u64>,
    done: u64,
}

/// One of the file's columns. If it holds lists, it fills several of a record's cells.
struct Column {
    name: String,
    cells: Range<usize>,
    is_used: bool,
    /// Its values in the row group under way, if it is used.
    values: Option<Cells>,
}

pub fn open_file(file: Option<&Path>, schema: Option<&Schema>) -> Result<Opened> {
    let path = file.ok_or_else(|| invalid("Parquet is read from a plain file, not a stream"))?;
    open(Part::open(path, Reading::new(false, schema))?, Vec::new())
}

/// Reads the parts in the order of their names, and passes over `_SUCCESS` and hidden files.
pub fn open_folder(folder: &Path, schema: Option<&Schema>) -> Result<Opened> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let is_part =
        |entry: &&fs::DirEntry| !matches!(entry.file_name().as_encoded_bytes(), [b'_' | b'.', ..]);
    let mut paths: Vec<_> =
        entries.map_err(unreadable)?.iter().filter(is_part).map(fs::DirEntry::path).collect();
    paths.sort();
    if paths.is_empty() {
        return Err(invalid("the folder holds no Parquet files"));
    }
    open(Part::open(&paths.remove(0), Reading::new(true, schema))?, paths)
}

fn open(part: Part, later: Vec<PathBuf>) -> Result<Opened> {
    let (mut header, mut declared, mut columns) = (Vec::new(), Vec::new(), Vec::new());
    for (index, field) in part.fields.iter().enumerate() {
        let (name, start) = (field.name.clone(), header.len());
        let length = match field.declared {
            Declared::ListItem => list_length(&part, &later, index).map(Some),
            _ => Ok(None),
        };
        match length {
            Ok(Some(length)) => header.extend((0..length).map(|item| list_item(&name, item))),
            _ => header.push(name.clone()),
        }
        declared.resize(header.len(), length.map_or_else(Declared::Unreadable, |_| field.declared));
        columns.push(Column { name, cells: start..header.len(), is_used: false, values: None });
        if header.len() > MAX_COLUMNS {
            return Err(too_many_columns());
        }
    }
    let mut promised = part.rows();
    for path in &later {
        promised = promised.zip(part.sibling(path)?.rows()).and_then(|(a, b)| a.checked_add(b));
    }
    let (parts, width) = (later.into_iter(), header.len());
    let rows = Box::new(Parquet {
        parts,
        part,
        next_group: 0,
        rows_left_in_group: 0,
        columns,
        width,
        promised,
        done: 0,
    });
    Ok(Opened { declared, header: Some(header), ..Opened::new(rows, width, Medium::Typed) })
}

/// The one length of a column's first lists, or why they have none.
fn list_length(first: &Part, later: &[PathBuf], index: usize) -> Result<usize, &'static str> {
    let name = &first.fields[index].name;
    let mut later = later.iter();
    let mut lengths = first.list_lengths(index, name, PROBED_LISTS);
    while let (Ok([]), Some(path)) = (lengths.as_deref(), later.next()) {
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

/// Runs a call into the decoder, which panics on some damaged files.
fn guarded<T>(call: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(result) => result.map_err(|error| invalid(error.to_string().replace('\n', " "))),
        Err(_) => Err(invalid("the Parquet file is damaged")),
    }
}

impl Parquet {
    /// Moves on to a row group that has rows, and says whether there is one.
    fn reach_row(&mut self) -> Result<bool> {
        while self.rows_left_in_group == 0 {
            let Some(rows) = self.part.rows_in_group(self.next_group) else {
                let Some(path) = self.parts.next() else { return Ok(false) };
                (self.part, self.next_group) = (self.part.sibling(&path)?, 0);
                continue;
            };
            let chunk = (CHUNK_VALUES / self.width.max(1)).clamp(1, 1024);
            for (index, column) in self.columns.iter_mut().enumerate() {
                let values = || self.part.cells(index, &column.name, self.next_group, chunk);
                column.values = (column.is_used && rows > 0).then(values).transpose()?;
            }
            (self.rows_left_in_group, self.next_group) = (rows, self.next_group + 1);
        }
        Ok(true)
    }
}

impl Format for Parquet {
    fn step(&mut self, record: &mut Record) -> Result<Step> {
        if !self.reach_row()? {
            return Ok(Step::End);
        }
        (self.done, self.rows_left_in_group) = (self.done + 1, self.rows_left_in_group - 1);
        record.place = Place { number: self.done, medium: Medium::Typed };
        record.values.resize(self.width, Value::Missing);
        let mut step = Step::Row;
        for Column { name, cells, values, .. } in &mut self.columns {
            let Some(values) = values else { continue };
            let row = values.next_row().map_err(|error| self.part.about(name, error))?;
            // The other columns must still move on, as the next row may be wanted.
            if let Err(problem) = fill(&mut record.values[cells.clone()], row) {
                step = Step::Bad(format!("{}, column {}: {problem}", record.place, quote(name)));
            }
        }
        Ok(step)
    }

    fn is_ready(&mut self) -> bool {
        true
    }

    fn rows_hint(&self) -> Option<u64> {
        self.promised
    }

    fn use_only(&mut self, is_used: &[bool]) {
        for column in &mut self.columns {
            column.is_used = is_used[column.cells.clone()].contains(&true);
        }
    }
}

/// Moves one row of a column into its cells. A list that is null or empty leaves them all missing.
fn fill(cells: &mut [Value], row: &mut [Value]) -> Result<(), String> {
    match row {
        [Value::Missing] => cells.fill(Value::Missing),
        [Value::Garbled] => return Err("the text is not UTF-8".into()),
        _ if row.len() == cells.len() => cells.swap_with_slice(row),
        _ => return Err(format!("the list has {} values, not {}", row.len(), cells.len())),
    }
    Ok(())
}
