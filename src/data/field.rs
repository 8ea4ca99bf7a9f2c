//! Turns the cells of one column into values.

use super::{
    DecimalMark,
    format::{Cell, Record},
    invalid, quote,
    spelling::{Sense, Spelling, number},
};
use crate::{Error, Result, space::MAX_MAGNITUDE};

/// One column of a file, and how its numbers are written.
#[derive(Clone, Debug)]
pub struct Field {
    pub index: usize,
    pub name: String,
    /// `None` until a cell has shown it.
    pub mark: Option<DecimalMark>,
    pub spelling: Spelling,
    pub strict: bool,
    /// What to suggest when the column holds a word.
    pub remedy: &'static str,
}

impl Field {
    /// The cell's finite number, or `None` if it is missing.
    #[inline]
    pub fn number(&mut self, record: &Record) -> Result<Option<f64>> {
        let value = match record.cell(self.index) {
            Cell::Number(value) => value,
            Cell::Text(text) => match self.read(text) {
                Some(value) => value,
                None if self.spelling.is_missing_value(text) => f64::NAN,
                None => return Err(self.not_a_number(record, text)),
            },
        };
        if self.spelling.is_missing_number(value) {
            self.missing(record)
        } else if value.abs() <= MAX_MAGNITUDE {
            Ok(Some(value))
        } else {
            let text = quote(&record.text(self.index));
            Err(self.error(record, format!("{text} is infinite or beyond ±{MAX_MAGNITUDE:e}")))
        }
    }

    /// The cell's time in seconds since 1970, or `None` if it is missing.
    pub fn time(&self, record: &Record) -> Result<Option<f64>> {
        let text = record.text(self.index);
        match self.spelling.time(&text) {
            Some(seconds) => Ok(Some(seconds)),
            None if self.spelling.is_missing_value(&text) => self.missing(record),
            None => Err(self.error(record, not_a_date(&text))),
        }
    }

    /// What a missing cell reads as: `None`, or an error in strict mode.
    pub fn missing<T>(&self, record: &Record) -> Result<Option<T>> {
        if self.strict {
            return Err(self.error(record, "the value is missing, which --strict refuses"));
        }
        Ok(None)
    }

    pub fn error(&self, record: &Record, problem: impl std::fmt::Display) -> Error {
        let (place, column, name) = (record.place, self.index + 1, quote(&self.name));
        invalid(format!("{place}, column {column} ({name}): {problem}"))
    }

    #[inline]
    fn read(&mut self, text: &str) -> Option<f64> {
        if let Some(mark) = self.mark {
            return number(text, mark);
        }
        if let Ok(value) = text.parse() {
            self.mark = text.contains('.').then_some(DecimalMark::Point);
            return Some(value);
        }
        match (number(text, DecimalMark::Point), number(text, DecimalMark::Comma)) {
            (None, Some(value)) => {
                self.mark = Some(DecimalMark::Comma);
                Some(value)
            }
            (Some(point), Some(comma)) if point != comma && text.contains(',') => None,
            (point, _) => point,
        }
    }

    #[cold]
    fn not_a_number(&self, record: &Record, text: &str) -> Error {
        let shown = quote(text);
        let problem = match (self.spelling.sense(text), self.mark) {
            (Sense::Number { point: Some(point), comma: Some(comma) }, _) => {
                format!(
                    "{shown} may be {point} or {comma}: give --decimal point or --decimal comma"
                )
            }
            (Sense::Number { .. }, Some(DecimalMark::Comma)) => {
                format!("{shown} does not go with decimal commas: correct it, or see --decimal")
            }
            (Sense::Number { .. }, _) => {
                format!("{shown} does not go with decimal points: correct it, or see --decimal")
            }
            _ => format!("{shown} is not a number: {}", self.remedy),
        };
        self.error(record, problem)
    }
}

pub fn not_a_date(text: &str) -> String {
    format!(
        "{} is not a date such as 2024-01-31: describe it with --date-format, as in '%d/%m/%Y' \
         or '%d/%m/%y', or leave the column out with --ignore",
        quote(text)
    )
}
