//! How people spell numbers, dates and missing values.

use std::borrow::Cow;

use jiff::{Timestamp, civil::DateTime, fmt::strtime, tz::Offset};

use super::{
    DecimalMark, Options,
    format::record::{Cell, Medium, Record},
};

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
    /// A date whose order of day and month only the user knows.
    OtherDate,
    Word,
}

/// The spellings that the user added to the usual ones.
#[derive(Clone, Debug)]
pub struct Spelling {
    missing: Vec<String>,
    missing_numbers: Vec<f64>,
    date_format: Option<String>,
    /// A typed table has nulls, so none of its text is missing unless the user says so.
    has_nulls: bool,
}

impl Spelling {
    pub fn new(options: &Options) -> Self {
        Self {
            missing: options.missing.clone(),
            missing_numbers: options.missing.iter().filter_map(|text| text.parse().ok()).collect(),
            date_format: options.date_format.clone(),
            has_nulls: false,
        }
    }

    pub fn of(options: &Options, medium: Medium) -> Self {
        Self { has_nulls: medium != Medium::Text, ..Self::new(options) }
    }

    pub fn sense(&self, text: &str) -> Sense {
        if self.is_missing_value(text) {
            return Sense::Missing;
        }
        if let Some(seconds) = self.time(text) {
            return Sense::Time(seconds);
        }
        match (number(text, DecimalMark::Point), number(text, DecimalMark::Comma)) {
            (None, None) if resembles_date(text) => Sense::OtherDate,
            (None, None) => Sense::Word,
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

    /// Seconds since 1970. A time without an offset is taken as UTC.
    pub fn time(&self, text: &str) -> Option<f64> {
        let custom = self.date_format.as_ref().and_then(|format| {
            let parts = strtime::parse(format, text).ok()?;
            // %Y would read 06/02/22 as the year 22.
            parts.year().is_none_or(|year| year >= 100).then_some(())?;
            parts.to_timestamp().ok().or_else(|| in_utc(parts.to_datetime().ok()?))
        });
        let instant = custom.or_else(|| {
            // Without its hyphens, 20240131 is a number.
            matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', ..]).then_some(())?;
            let text = text.strip_suffix(" UTC").unwrap_or(text);
            text.parse().ok().or_else(|| in_utc(text.parse().ok()?))
        })?;
        Some(instant.as_duration().as_secs_f64())
    }
}

fn in_utc(time: DateTime) -> Option<Timestamp> {
    Offset::UTC.to_timestamp(time).ok()
}

/// Whether `text` starts like 31/01/2024, 31.1.24, 31 Jan 2024 or January 31, 2024.
fn resembles_date(text: &str) -> bool {
    const MONTHS: &str =
        "january february march april may june july august september october november december";
    let is_month = |part: &str| {
        part.len() >= 3 && MONTHS.split(' ').any(|month| month.starts_with(&part.to_lowercase()))
    };
    let shape = |part: &str| match part.len() {
        1 if part.parse::<u8>().is_ok() => '1',
        2 if part.parse::<u8>().is_ok() => '2',
        4 if part.parse().is_ok_and(|year: u16| (1600..2400).contains(&year)) => 'Y',
        _ if is_month(part) => 'M',
        _ => '?',
    };
    let shapes = |text: &str, separators: &[char]| -> Vec<char> {
        text.split(separators).filter(|part| !part.is_empty()).take(3).map(shape).collect()
    };
    let first_word = text.split(' ').next().unwrap_or(text);
    let in_digits = |separator| {
        let shapes = shapes(first_word, &[separator]);
        matches!(shapes[..], ['1' | '2', '1' | '2', '2' | 'Y'] | ['Y', '1' | '2', '1' | '2'])
    };
    ['/', '-', '.'].into_iter().any(in_digits)
        || matches!(
            shapes(text, &['/', '-', '.', ' ', ','])[..],
            ['1' | '2', 'M', '2' | 'Y'] | ['M', '1' | '2', '2' | 'Y'] | ['Y', 'M', '1' | '2']
        )
}

/// Reads a number, plain or as a spreadsheet displays it. Infinities and NaN are passed on.
#[inline]
pub fn number(text: &str, mark: DecimalMark) -> Option<f64> {
    let plain = mark == DecimalMark::Point || !text.contains('.');
    plain.then(|| text.parse().ok()).flatten().or_else(|| displayed(text, mark))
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
