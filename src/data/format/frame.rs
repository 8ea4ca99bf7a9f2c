//! Typed columns in memory, as a data frame hands them over.

use std::{ops::Range, sync::Arc};

use super::{
    block::{Numeric, NumericBlock, every},
    interface::{Declared, Format, Opened, ReadStep, too_many_columns},
    record::{Medium, Place, Record, Value},
};
use crate::{
    Result,
    data::{MAX_COLUMNS, invalid, quote},
    space::MAX_MAGNITUDE,
};

/// The values of one column of a frame. `None` and NaN are missing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Series {
    /// Numbers, and durations and times of day in seconds.
    Numbers(Vec<f64>),
    /// Seconds since 1970 began in UTC.
    Times(Vec<f64>),
    /// Booleans, as 0 and 1.
    Flags(Vec<f64>),
    /// Text, which may turn out to spell numbers or dates.
    Text(Vec<Option<String>>),
    /// Labels, whatever they look like.
    Categories(Vec<Option<String>>),
    /// Values of any other type.
    Other,
}

pub type NamedColumns = Arc<[(String, Series)]>;

struct FrameRows {
    frame: NamedColumns,
    rows: usize,
    done: usize,
}

pub fn open(frame: NamedColumns) -> Result<Opened> {
    if frame.len() > MAX_COLUMNS {
        return Err(too_many_columns());
    }
    let lengths = || frame.iter().filter_map(|(name, series)| Some((name, series.len()?)));
    let rows = lengths().next().map_or(0, |(_, rows)| rows);
    if let Some((name, found)) = lengths().find(|&(_, found)| found != rows) {
        return Err(invalid(format!("{} has {found} values, not {rows}", quote(name))));
    }
    let header = Some(frame.iter().map(|(name, _)| name.clone()).collect());
    let declared = frame.iter().map(|(_, series)| series.declared()).collect();
    let width = frame.len();
    let rows = Box::new(FrameRows { frame, rows, done: 0 });
    Ok(Opened { header, declared, ..Opened::new(rows, width, Medium::Frame) })
}

impl Series {
    fn len(&self) -> Option<usize> {
        match self {
            Self::Numbers(values) | Self::Times(values) | Self::Flags(values) => Some(values.len()),
            Self::Text(labels) | Self::Categories(labels) => Some(labels.len()),
            Self::Other => None,
        }
    }

    fn declared(&self) -> Declared {
        match self {
            Self::Categories(_) => Declared::Category,
            Self::Other => Declared::Unreadable("holds neither numbers, dates nor text"),
            _ => Declared::Plain,
        }
    }

    #[inline]
    fn value(&self, row: usize) -> Value {
        match self {
            Self::Numbers(values) => Value::Number(values[row]),
            Self::Times(values) if !values[row].is_nan() => Value::Time(values[row]),
            Self::Flags(values) if !values[row].is_nan() => Value::Flag(values[row] != 0.0),
            Self::Text(labels) | Self::Categories(labels) => {
                labels[row].clone().map_or(Value::Missing, Value::Text)
            }
            _ => Value::Missing,
        }
    }
}

impl Format for FrameRows {
    fn step(&mut self, record: &mut Record) -> Result<ReadStep> {
        if self.done == self.rows {
            return Ok(ReadStep::End);
        }
        record.place = Place { number: self.done as u64 + 1, medium: Medium::Frame };
        record.values.clear();
        record.values.extend(self.frame.iter().map(|(_, series)| series.value(self.done)));
        self.done += 1;
        Ok(ReadStep::Row)
    }

    fn is_ready(&mut self) -> bool {
        true
    }

    fn rows_hint(&self) -> Option<u64> {
        Some(self.rows as u64)
    }

    fn block(&self, most: usize) -> Option<NumericBlock<'_>> {
        let rows = (self.rows - self.done).min(most);
        (rows > 0).then_some(NumericBlock { rows, table: self })
    }

    fn pass(&mut self, rows: usize) {
        self.done += rows;
    }
}

impl FrameRows {
    /// The next `rows` of a column, if it holds numbers.
    fn numbers(&self, column: usize, rows: usize) -> Option<&[f64]> {
        let Series::Numbers(numbers) = &self.frame[column].1 else { return None };
        Some(&numbers[self.done..][..rows])
    }
}

impl Numeric for FrameRows {
    fn are_ordinary(&self, rows: usize, missing: &[f64]) -> bool {
        (0..self.frame.len()).all(|column| {
            self.numbers(column, rows).is_some_and(|numbers| {
                every(numbers, |number| number.abs() <= MAX_MAGNITUDE)
                    && missing.iter().all(|mark| !numbers.contains(mark))
            })
        })
    }

    fn gather(&self, rows: usize, columns: &[Range<usize>], values: &mut Vec<f64>) {
        let columns = columns.iter().cloned().flatten();
        let columns: Vec<_> = columns.filter_map(|column| self.numbers(column, rows)).collect();
        (0..rows).for_each(|row| values.extend(columns.iter().map(|column| column[row])));
    }
}
