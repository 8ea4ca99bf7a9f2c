//! How people spell numbers and missing values, and what a cell holds.

use std::borrow::Cow;

use super::{
    DecimalMark, Options, dates,
    format::record::{Cell, Medium, Record},
};
use crate::schema::DateOrder;

/// What a cell holds, judged on its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sense {
    Missing,
    /// Its value under each decimal mark that can read it; at least one can.
    Number {
        point: Option<f64>,
        comma: Option<f64>,
    },
    /// Seconds since 1970.
    Time(f64),
    /// The start of a month or a quarter, such as 2011-12, which may as well be a label.
    Period(f64),
    /// A date whose order of day and month only the rest of its column can tell.
    OtherDate,
    Word,
}

/// The spellings that the user added to the usual ones.
#[derive(Clone, Debug)]
pub struct Spelling {
    missing: Vec<String>,
    missing_numbers: Vec<f64>,
    date_format: Option<String>,
    /// The orders that a date such as 01/02/2024 may be in.
    pub date_orders: Vec<DateOrder>,
    /// A typed table has nulls, so none of its text is missing unless the user says so.
    has_nulls: bool,
}

impl Spelling {
    pub fn new(options: &Options) -> Self {
        Self {
            missing: options.missing.clone(),
            missing_numbers: options.missing.iter().filter_map(|text| text.parse().ok()).collect(),
            date_format: options.date_format.clone(),
            date_orders: DateOrder::ALL
                .into_iter()
                .filter(|_| options.date_format.is_none())
                .collect(),
            has_nulls: false,
        }
    }

    pub fn of(options: &Options, medium: Medium) -> Self {
        let mut spelling = Self { has_nulls: medium != Medium::Text, ..Self::new(options) };
        // A column of `f32` holds the nearest that it can to -999.9, and prints that as -999.9.
        let stored = |&number: &f64| {
            let single = number as f32;
            (f64::from(single) != number && single.to_string().parse() == Ok(number))
                .then_some(f64::from(single))
        };
        let singles: Vec<_> = spelling.missing_numbers.iter().filter_map(stored).collect();
        spelling.missing_numbers.extend(singles);
        spelling
    }

    /// The same as [`Self::sense`] where a cell may be a column's name, as `Jan 2020` often is.
    pub fn sense_in_heading(&self, text: &str) -> Sense {
        match self.sense(text) {
            Sense::Period(_) => Sense::Word,
            sense => sense,
        }
    }

    pub fn sense(&self, text: &str) -> Sense {
        if self.is_missing_value(text) {
            return Sense::Missing;
        }
        if let Some(seconds) = self.standard_time(text) {
            return Sense::Time(seconds);
        }
        match (number(text, DecimalMark::Point), number(text, DecimalMark::Comma)) {
            (None, None) => (dates::period(text).map(Sense::Period))
                .or_else(|| dates::unambiguous(text).map(Sense::Time))
                .unwrap_or_else(|| {
                    if dates::resembles_date(text) { Sense::OtherDate } else { Sense::Word }
                }),
            (Some(value), _) if value.is_nan() && self.has_nulls => Sense::Word,
            (point, comma) => Sense::Number { point, comma },
        }
    }

    /// Whether `text` is missing in a column of any kind.
    fn is_missing_label(&self, text: &str) -> bool {
        const MARKERS: [&str; 9] = ["", "NA", "N/A", "NaN", "?", "null", "#N/A", "<NA>", "\\N"];
        self.is_among(&MARKERS, text) || self.missing.iter().any(|marker| marker == text)
    }

    /// Whether `text` is missing among numbers or dates, though it could be a category's level.
    pub fn is_missing_value(&self, text: &str) -> bool {
        const MARKERS: [&str; 6] = ["None", "NaT", "-nan", "-", "--", "."];
        self.is_missing_label(text) || self.is_among(&MARKERS, text)
    }

    fn is_among(&self, markers: &[&str], text: &str) -> bool {
        !self.has_nulls && markers.iter().any(|marker| marker.eq_ignore_ascii_case(text))
    }

    /// The cell as a category's level, unless it is missing.
    pub fn label<'a>(&self, record: &'a Record, column: usize) -> Option<Cow<'a, str>> {
        let is_null = matches!(record.cell(column), Cell::Missing);
        Some(record.text(column)).filter(|label| !is_null && !self.is_missing_label(label))
    }

    pub fn missing_numbers(&self) -> &[f64] {
        &self.missing_numbers
    }

    #[inline]
    pub fn is_missing_number(&self, value: f64) -> bool {
        value.is_nan()
            || (!self.missing_numbers.is_empty() && self.missing_numbers.contains(&value))
    }

    /// Seconds since 1970, if `text` is a date that has one reading.
    pub fn time(&self, text: &str) -> Option<f64> {
        self.standard_time(text).or_else(|| dates::period(text)).or_else(|| {
            let mut readings = self.date_readings(text).map(|(_, seconds)| seconds);
            match readings.next() {
                Some(first) => readings.all(|other| other == first).then_some(first),
                None => dates::unambiguous(text),
            }
        })
    }

    /// The format and the seconds of `text` in each order that fits it.
    pub fn date_readings(&self, text: &str) -> impl Iterator<Item = (&'static str, f64)> {
        self.date_orders.iter().filter_map(|order| order.read(text))
    }

    fn standard_time(&self, text: &str) -> Option<f64> {
        let custom = self.date_format.as_ref().and_then(|format| dates::in_format(format, text));
        custom.or_else(|| dates::iso(text))
    }
}

/// Reads a number, plain or as a spreadsheet displays it. Infinities and NaN are passed on.
#[inline]
pub fn number(text: &str, mark: DecimalMark) -> Option<f64> {
    let plain = mark == DecimalMark::Point || !text.contains('.');
    plain.then(|| text.parse().ok()).flatten().or_else(|| displayed(&half_width(text), mark))
}

/// Makes `12.5` of the `１２．５` that East Asian keyboards type. Unicode's own folding would also
/// make 102 of 10².
fn half_width(text: &str) -> Cow<'_, str> {
    let narrow = |letter: char| match letter {
        '！'..='～' => char::from((u32::from(letter) - u32::from('！')) as u8 + b'!'),
        _ => letter,
    };
    if text.is_ascii() { text.into() } else { text.chars().map(narrow).collect() }
}

/// Reads `−1 234,5`, `(1,234.50)`, `$12`, `12 €`, `12-`, `12.5%` and Fortran's `1.5D+02`.
fn displayed(text: &str, mark: DecimalMark) -> Option<f64> {
    let bare = |text| str::trim_matches(text, ['$', '€', '£', '¥', ' ', '\u{a0}', '\u{202f}']);
    let text = bare(text);
    let negated = (text.strip_prefix(['-', '−', '–']).or_else(|| text.strip_suffix('-')))
        .or_else(|| text.strip_prefix('(')?.strip_suffix(')'));
    let text = bare(negated.unwrap_or_else(|| text.strip_prefix('+').unwrap_or(text)));
    let (text, exponent) = match (text.strip_suffix('%'), text.find(['e', 'E', 'd', 'D'])) {
        (Some(percentage), _) => (bare(percentage), "-2"),
        // 1D2 is more often a label than a number.
        (_, Some(at)) if text[at..].starts_with(['e', 'E']) || text[at..].contains(['+', '-']) => {
            (&text[..at], &text[at + 1..])
        }
        _ => (text, "0"),
    };
    let (decimal, grouping) = match mark {
        DecimalMark::Point => ('.', ','),
        DecimalMark::Comma => (',', '.'),
    };
    let (whole, fraction) = text.split_once(decimal).unwrap_or((text, ""));
    let groups = whole.split([grouping, ' ', '\u{a0}', '\u{202f}', '\'', '’']);
    let mut plain = String::with_capacity(text.len() + 8);
    for (index, group) in groups.enumerate() {
        let may_follow = index > 1 || ((1..=3).contains(&plain.len()) && !plain.starts_with('0'));
        if index > 0 && !(group.len() == 3 && may_follow) {
            return None;
        }
        plain.push_str(group);
    }
    if !plain.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    plain.extend([".", fraction, "e", exponent]);
    let magnitude: f64 = plain.parse().ok()?;
    Some(if negated.is_some() { -magnitude } else { magnitude })
}
