//! Whole rows of an array, as they lie in its file.

use std::ops::Range;

/// Rows in which every cell is a number of one type.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) width: usize,
    pub(super) element: &'a dyn Element,
}

/// A type of number in one byte order. Each call loops over many, so that it can be vectorised.
pub(super) trait Element: Send + Sync {
    /// The bytes that one number takes.
    fn size(&self) -> usize;

    /// Whether every number is within the limit on magnitudes, and none is among `missing`.
    fn are_ordinary(&self, bytes: &[u8], missing: &[f64]) -> bool;

    /// Appends the `columns` of each row of `width` numbers.
    fn gather(&self, bytes: &[u8], width: usize, columns: &[Range<usize>], values: &mut Vec<f64>);
}

impl Block<'_> {
    pub fn rows(&self) -> usize {
        self.bytes.len() / (self.width * self.element.size())
    }

    /// Whether every cell is within the limit on magnitudes, and none is among `missing`.
    pub fn is_ordinary(&self, missing: &[f64]) -> bool {
        self.element.are_ordinary(self.bytes, missing)
    }

    /// Appends the `columns` of each row.
    pub fn gather(&self, columns: &[Range<usize>], values: &mut Vec<f64>) {
        if !columns.is_empty() {
            self.element.gather(self.bytes, self.width, columns, values);
        }
    }
}
