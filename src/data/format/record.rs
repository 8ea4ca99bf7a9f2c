//! One row of a file.

use std::{borrow::Cow, fmt};

use jiff::Timestamp;

/// The cells of a row: a text's, an array's numbers, or a typed table's values.
#[derive(Clone, Debug, Default)]
pub struct Record {
    pub place: Place,
    /// Whether it ends where its text does, with no line end.
    pub is_unterminated: bool,
    /// The cells' text, end to end.
    pub(super) text: String,
    /// Where each cell ends in `text`.
    pub(super) ends: Vec<usize>,
    pub(super) numbers: Vec<f64>,
    pub(super) values: Vec<Value>,
}

/// A cell of a typed table.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "parquet"), allow(dead_code))]
pub enum Value {
    Missing,
    Number(f64),
    /// Kept whole, as an id or a level may have more digits than a float.
    Integer(i128),
    Flag(bool),
    /// Seconds since 1970.
    Time(f64),
    Text(String),
    /// Bytes that are not what their type says, which make their row a bad one.
    Invalid,
}

#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    /// A null or a NaN. Text that stands for a missing value is still `Text`.
    Missing,
    Number(f64),
    Flag(bool),
    /// Seconds since 1970.
    Time(f64),
    Text(&'a str),
}

/// What a table is read from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Medium {
    Text,
    /// A file whose cells have types.
    #[default]
    Typed,
    /// Typed columns in memory, which have names but no order that the user knows.
    Frame,
}

/// Where a record stands in its file, counted from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub number: u64,
    pub medium: Medium,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", if self.medium == Medium::Text { "line" } else { "row" }, self.number)
    }
}

impl Record {
    #[inline(always)]
    pub fn cell(&self, index: usize) -> Cell<'_> {
        match self.numbers.get(index) {
            Some(&number) if !number.is_nan() => Cell::Number(number),
            _ if self.place.medium == Medium::Text => Cell::Text(self.written(index)),
            _ => match self.values.get(index) {
                Some(&Value::Number(number)) if !number.is_nan() => Cell::Number(number),
                Some(&Value::Integer(integer)) => Cell::Number(integer as f64),
                Some(&Value::Flag(flag)) => Cell::Flag(flag),
                Some(&Value::Time(seconds)) => Cell::Time(seconds),
                Some(Value::Text(text)) => Cell::Text(text.trim()),
                _ => Cell::Missing,
            },
        }
    }

    /// The cell as a text file would spell it.
    pub fn text(&self, index: usize) -> Cow<'_, str> {
        match (self.cell(index), self.values.get(index)) {
            (Cell::Text(text), _) => text.into(),
            (Cell::Missing, _) => "".into(),
            (_, Some(Value::Integer(integer))) => integer.to_string().into(),
            (Cell::Number(number), _) => number.to_string().into(),
            (Cell::Flag(flag), _) => if flag { "true" } else { "false" }.into(),
            (Cell::Time(seconds), _) => Timestamp::from_microsecond((seconds * 1e6).round() as i64)
                .map_or_else(|_| seconds.to_string(), |instant| instant.to_string())
                .into(),
        }
    }

    /// Roughly the memory that a stream's record takes.
    pub fn size(&self) -> usize {
        self.text.len() + 8 * (self.ends.len() + self.numbers.len())
    }

    /// Whether a row of text has nothing but separators.
    pub fn is_blank(&self) -> bool {
        self.place.medium == Medium::Text && self.texts().all(str::is_empty)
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
}
