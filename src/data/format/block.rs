//! Rows of plain numbers, taken many at a time.

use std::ops::Range;

/// The next rows of a table of numbers.
#[derive(Clone, Copy)]
pub struct NumericBlock<'a> {
    pub rows: usize,
    pub(super) table: &'a dyn Numeric,
}

/// A table that can show its next `rows` in loops that are vectorised.
pub(super) trait Numeric {
    fn are_ordinary(&self, rows: usize, missing: &[f64]) -> bool;

    fn gather(&self, rows: usize, columns: &[Range<usize>], values: &mut Vec<f64>);
}

impl NumericBlock<'_> {
    /// Whether every cell is a number within the limit on magnitudes, and none is among `missing`.
    pub fn is_ordinary(&self, missing: &[f64]) -> bool {
        self.table.are_ordinary(self.rows, missing)
    }

    /// Appends the `columns` of each row.
    pub fn gather(&self, columns: &[Range<usize>], values: &mut Vec<f64>) {
        if !columns.is_empty() {
            self.table.gather(self.rows, columns, values);
        }
    }
}

/// Unlike `Iterator::all` it never stops early, and so can test many numbers at a time.
#[inline(always)]
pub(super) fn every<T: Copy>(numbers: &[T], holds: impl Fn(T) -> bool) -> bool {
    numbers.iter().fold(true, |all, &number| all & holds(number))
}
