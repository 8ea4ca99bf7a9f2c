//! One row of a file.

use std::{borrow::Cow, fmt};

/// The cells of a row, as text or, from a binary format, as numbers.
#[derive(Clone, Debug, Default)]
pub struct Record {
    pub place: Place,
    /// The cells' text, end to end.
    pub(super) text: String,
    /// Where each cell ends in `text`.
    pub(super) ends: Vec<usize>,
    /// Each cell's number, or NaN where its text counts. Empty for a text file.
    pub(super) numbers: Vec<f64>,
}

#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    Text(&'a str),
    Number(f64),
}

/// Where a record stands in its file, counted from 1.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub number: u64,
    pub(super) in_text: bool,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", if self.in_text { "line" } else { "row" }, self.number)
    }
}

impl Record {
    #[inline]
    pub fn cell(&self, index: usize) -> Cell<'_> {
        match self.numbers.get(index) {
            Some(&number) if !number.is_nan() => Cell::Number(number),
            _ => Cell::Text(self.written(index)),
        }
    }

    pub fn text(&self, index: usize) -> Cow<'_, str> {
        match self.cell(index) {
            Cell::Text(text) => text.into(),
            Cell::Number(number) => number.to_string().into(),
        }
    }

    /// Roughly the memory that the record takes.
    pub fn size(&self) -> usize {
        self.text.len() + 8 * (self.ends.len() + self.numbers.len())
    }

    /// Whether a row of text has nothing but separators.
    pub fn is_blank(&self) -> bool {
        self.place.in_text && self.texts().all(str::is_empty)
    }

    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    /// The number of cells up to the last one that holds something.
    pub(super) fn reach(&self) -> usize {
        (0..self.len()).rfind(|&index| !self.written(index).is_empty()).map_or(0, |last| last + 1)
    }

    /// Whether the record belongs in a table of `width` columns, give or take a last separator.
    pub(super) fn fits(&self, width: usize) -> bool {
        self.len() == width || (self.len() > width && self.reach() <= width)
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|index| self.written(index))
    }

    /// A cell's text without the space around it; empty beyond the last cell.
    #[inline]
    pub(super) fn written(&self, index: usize) -> &str {
        let Some(&end) = self.ends.get(index) else { return "" };
        let text = &self.text[if index == 0 { 0 } else { self.ends[index - 1] }..end];
        if let [b'#'..=b'~', .., b'#'..=b'~'] = text.as_bytes() {
            return text;
        }
        // After a space, a quote is no longer CSV's own, and is still here.
        let padding = |c: char| c.is_whitespace() || c == '\0';
        let bare = text.trim_matches(padding);
        let quoted = || bare.strip_prefix('"')?.strip_suffix('"');
        text.starts_with(' ').then(quoted).flatten().map_or(bare, str::trim)
    }

    /// Empties the record, to hold the next row of a binary format.
    #[cfg(any(feature = "npy", feature = "parquet"))]
    pub(super) fn start(&mut self, row: u64) {
        self.place = Place { number: row, in_text: false };
        self.text.clear();
        self.ends.clear();
        self.numbers.clear();
    }

    #[cfg(feature = "parquet")]
    pub(super) fn push(&mut self, cell: Cell<'_>) {
        let (text, number) = match cell {
            Cell::Text(text) => (text, f64::NAN),
            Cell::Number(number) => ("", number),
        };
        self.text.push_str(text);
        self.ends.push(self.text.len());
        self.numbers.push(number);
    }
}
