//! Turns the cells of one column into values.

use std::{borrow::Cow, fmt::Display};

use super::{
    DecimalMark, dates,
    format::{Cell, Medium, Place, Record},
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
    /// The row that showed the mark, if the survey did not.
    pub mark_shown_at: Option<Place>,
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
            Cell::Flag(flag) => flag.into(),
            Cell::Missing => return self.missing(record),
            Cell::Text(text) => match self.read(text, record.place) {
                Some(value) if !value.is_nan() || record.place.medium == Medium::Text => value,
                _ if self.spelling.is_missing_value(text) => f64::NAN,
                _ => return Err(self.not_a_number(record)),
            },
            Cell::Time(_) => return Err(self.not_a_number(record)),
        };
        if self.spelling.is_missing_number(value) {
            self.missing(record)
        } else if value.abs() <= MAX_MAGNITUDE {
            Ok(Some(value))
        } else {
            Err(self.too_large(record))
        }
    }

    /// The cell's time in seconds since 1970, or `None` if it is missing.
    pub fn time(&self, record: &Record) -> Result<Option<f64>> {
        match record.cell(self.index) {
            Cell::Time(seconds) if seconds.abs() <= MAX_MAGNITUDE => return Ok(Some(seconds)),
            Cell::Missing => return self.missing(record),
            _ => {}
        }
        let text = record.text(self.index);
        let number = text.parse().ok();
        match self.spelling.time(&text).or_else(|| dates::compact(number?)) {
            Some(seconds) => Ok(Some(seconds)),
            None if self.spelling.is_missing_value(&text) => self.missing(record),
            None if number.is_some_and(|it| self.spelling.is_missing_number(it)) => {
                self.missing(record)
            }
            None => Err(self.not_a_date(record.place, &text)),
        }
    }

    /// The cell as a category's level, or `None` if it is missing.
    pub fn label<'a>(&self, record: &'a Record) -> Result<Option<Cow<'a, str>>> {
        let label = self.spelling.label(record, self.index);
        label.map_or_else(|| self.missing(record), |label| Ok(Some(label)))
    }

    /// Forgets the mark, if it was the bad row at `place` that showed it.
    pub fn retract(&mut self, place: Place) {
        if self.mark_shown_at.take_if(|shown_at| *shown_at == place).is_some() {
            self.mark = None;
        }
    }

    /// What a missing cell reads as: `None`, or an error in strict mode.
    fn missing<T>(&self, record: &Record) -> Result<Option<T>> {
        if self.strict {
            return Err(self.error(record, "the value is missing, which `strict` refuses"));
        }
        Ok(None)
    }

    pub fn error(&self, record: &Record, problem: impl Display) -> Error {
        self.error_at(record.place, problem)
    }

    fn error_at(&self, place: Place, problem: impl Display) -> Error {
        let column = self.index + 1;
        let name = quote(&self.name);
        invalid(match place.medium {
            Medium::Frame => format!("{place} of {name}: {problem}"),
            _ => format!("{place}, column {column} ({name}): {problem}"),
        })
    }

    #[inline]
    fn read(&mut self, text: &str, place: Place) -> Option<f64> {
        if let Some(mark) = self.mark {
            return number(text, mark);
        }
        self.mark_shown_at = Some(place);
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
    fn too_large(&self, record: &Record) -> Error {
        let problem = format!("is infinite or beyond ±{MAX_MAGNITUDE:e}");
        match record.place.medium {
            Medium::Frame => {
                invalid(format!("{} of {} {problem}", record.place, quote(&self.name)))
            }
            _ => self.error(record, format!("{} {problem}", quote(&record.text(self.index)))),
        }
    }

    #[cold]
    fn not_a_number(&self, record: &Record) -> Error {
        let text = &*record.text(self.index);
        if record.place.medium == Medium::Frame {
            return self.mistyped(record.place, text, "numbers");
        }
        let shown = quote(text);
        let problem = match (self.spelling.sense(text), self.mark) {
            (Sense::Number { point: Some(point), comma: Some(comma) }, _) => {
                format!(
                    "{shown} may be {point} or {comma}: give `decimal=point` or `decimal=comma`"
                )
            }
            (Sense::Number { .. }, Some(DecimalMark::Comma)) => {
                format!("{shown} does not go with decimal commas: correct it, or see `decimal`")
            }
            (Sense::Number { .. }, _) => {
                format!("{shown} does not go with decimal points: correct it, or see `decimal`")
            }
            _ => format!("{shown} is not a number: {}", self.remedy),
        };
        self.error(record, problem)
    }

    #[cold]
    pub fn not_a_date(&self, place: Place, text: &str) -> Error {
        let formats: Vec<_> =
            self.spelling.date_readings(text).map(|(it, _)| format!("'{it}'")).collect();
        let either = formats.join(" or ");
        let problem = match (formats.len(), place.medium) {
            (2.., Medium::Frame) => format!("may be {either}: convert the column to dates"),
            (2.., _) => format!("may be {either}: say which with `date_format`"),
            (_, Medium::Frame) => {
                return self.mistyped(place, text, "times, or text such as 2024-01-31");
            }
            _ => "is not a date like the column's others: correct it, describe it with `date_format` \
                  as in '%d/%m/%Y' or '%d/%m/%y', or see `categorical` and `ignore`".into(),
        };
        self.error_at(place, format!("{} {problem}", quote(text)))
    }

    /// A frame is read with no settings: the remedy is to give the column its type.
    fn mistyped(&self, place: Place, text: &str, expected: &str) -> Error {
        let name = quote(&self.name);
        let text = quote(text);
        invalid(format!("the column {name} must hold {expected}, but {place} has {text}"))
    }
}
