//! How people spell dates.

use std::borrow::Cow;

use jiff::{
    Timestamp,
    civil::{Date, DateTime, Time, date},
    fmt::strtime::{self, BrokenDownTime},
    tz::Offset,
};

use crate::schema::DateOrder;

/// The formats that nobody could read in two ways.
const UNAMBIGUOUS: [&str; 22] = [
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y-%m-%d",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%d %b %y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
    "%B %d %Y",
    "%Y-%b-%d",
    "%d/%b/%Y",
    "%d/%b/%y",
    "%d %B, %Y",
    "%d-%B-%Y",
    "%d%b%Y",
    "%d%b%y",
    "%Y%m%d",
    "%Y年%m月%d日",
    "%Y년 %m월 %d일",
];
/// As `date` and C's `ctime` print the time, after the weekday.
const YEAR_LAST: [&str; 2] = ["%b %d %H:%M:%S %Y", "%b %d %H:%M:%S UTC %Y"];
const TIMES_OF_DAY: [&str; 7] = [
    "%H:%M:%S%.f",
    "%H:%M",
    "%I:%M:%S %p",
    "%I:%M %p",
    "%H:%M:%S%.f %z",
    "%H:%M:%S%.f%:z",
    "%H%M%S",
];
const MONTH_NAMES: &str =
    "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
/// The years that tell a date from a code.
const LIKELY_YEARS: std::ops::Range<i16> = 1600..2400;
/// `%Y` would read 06/02/22 as the year 22.
const FIRST_YEAR: i16 = 100;

impl DateOrder {
    pub(super) const ALL: [Self; 3] = [Self::Dmy, Self::Mdy, Self::Ymd];

    /// The format of this order that fits `text`, and the seconds since 1970 that it gives.
    pub(super) fn read(self, text: &str) -> Option<(&'static str, f64)> {
        let formats: &[&str] = match self {
            Self::Dmy => &["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d/%m/%y", "%d.%m.%y", "%d-%m-%y"],
            Self::Mdy => &["%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y", "%m/%d/%y", "%m.%d.%y", "%m-%d-%y"],
            Self::Ymd => &["%y/%m/%d", "%y-%m-%d"],
        };
        let text = without_weekday(text);
        formats.iter().find_map(|&format| Some((format, with_time_of_day(format, text)?)))
    }
}

/// Reads ISO 8601 as seconds since 1970. A time without an offset is taken as UTC.
pub fn iso(text: &str) -> Option<f64> {
    // Without its hyphens, 20240131 is a number.
    matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', ..]).then_some(())?;
    let text = text.strip_suffix(" UTC").unwrap_or(text);
    let instant = text.parse::<Timestamp>().ok().map(|it| it.as_duration().as_secs_f64());
    instant.or_else(|| Some(seconds(text.parse().ok()?, None)))
}

/// Reads a date in the user's own format, which may leave out a time of day that follows.
pub fn in_format(format: &str, text: &str) -> Option<f64> {
    let Ok(parts) = strtime::parse(format, text) else { return with_time_of_day(format, text) };
    parts.year().is_none_or(|year| year >= FIRST_YEAR).then_some(())?;
    let instant = parts.to_timestamp().ok().map(|it| it.as_duration().as_secs_f64());
    instant.or_else(|| Some(seconds(parts.to_datetime().ok()?, None)))
}

/// Reads a date whose year comes first, or whose month is named.
pub fn unambiguous(text: &str) -> Option<f64> {
    let text = without_weekday(text);
    // Most words are told by their shape, which costs far less than trying every format.
    let has_shape = matches!(
        shape(text),
        ['Y', '1' | '2' | 'M' | '?', '1' | '2']
            | ['1' | '2', 'M', '2' | 'Y']
            | ['M', '1' | '2', '2' | 'Y' | '?']
            | ['1' | '2', '?', 'M']
            | ['8', ..]
    );
    let text = has_shape.then(|| plain(text))?;
    let year_last = |format: &&str| Some(seconds(DateTime::strptime(format, &*text).ok()?, None));
    let day = UNAMBIGUOUS.iter().find_map(|format| with_time_of_day(format, &text));
    day.or_else(|| YEAR_LAST.iter().find_map(year_last))
}

/// Reads a month or a quarter as its first day.
pub fn period(text: &str) -> Option<f64> {
    let in_formats = |formats: &[&str]| {
        let parts = formats.iter().find_map(|it| strtime::parse(it, &*plain(text)).ok())?;
        parts.year().zip(parts.month())
    };
    let quarter = || match parts(text).collect::<Vec<_>>()[..] {
        [year, "Q" | "q", quarter] | ["Q" | "q", quarter, year] => {
            let quarter = quarter.parse().ok().filter(|it: &i8| (1..=4).contains(it))?;
            Some((year.parse().ok()?, 3 * quarter - 2))
        }
        _ => None,
    };
    let (year, month) = match shape(text) {
        ['Y', '2', ' '] | ['2', 'Y', ' '] => in_formats(&["%Y-%m", "%Y/%m", "%m/%Y"]),
        ['M', 'Y', ' '] => in_formats(&["%b %Y", "%B %Y", "%b-%Y"]),
        ['Y', 'M', ' '] => in_formats(&["%Y %b", "%Y %B", "%Y-%b"]),
        ['Y', '?', '1' | '2'] | ['?', '1', 'Y'] => {
            quarter().or_else(|| in_formats(&["%YM%m", "%Ym%m", "%Y年%m月"]))
        }
        _ => None,
    }?;
    Some(seconds(Date::new(year, month, 1).ok()?.into(), None))
}

/// Reads the number 20240131 as that day, in the years 1900 to 2099, and 99991231 as the "never" that
/// it stands for.
#[inline]
pub fn compact(number: f64) -> Option<f64> {
    let is_in_range = (19e6..21e6).contains(&number) || number == 99_991_231.0;
    (is_in_range && number.fract() == 0.0).then_some(())?;
    let digits = number as i32;
    let day = Date::new((digits / 10_000) as i16, (digits / 100 % 100) as i8, (digits % 100) as i8);
    Some(seconds(day.ok()?.into(), None))
}

fn with_time_of_day(format: &str, text: &str) -> Option<f64> {
    let (parts, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
    let day = parts.to_date().ok().filter(|day| day.year() >= FIRST_YEAR)?;
    let rest = text.get(length..)?;
    if rest.is_empty() {
        return Some(seconds(day.to_datetime(Time::midnight()), None));
    }
    let rest = rest.strip_prefix([' ', 'T', ',', ':'])?.trim();
    let rest = [" UTC", " GMT", "Z"].iter().find_map(|it| rest.strip_suffix(it)).unwrap_or(rest);
    let clock = TIMES_OF_DAY.iter().find_map(|format| strtime::parse(format, rest).ok())?;
    Some(seconds(day.to_datetime(clock.to_time().ok()?), clock.offset()))
}

/// It takes no `Timestamp`, whose range ends a day short of the 9999-12-31 that stands for "never".
fn seconds(time: DateTime, offset: Option<Offset>) -> f64 {
    let since_1970 = time.duration_since(date(1970, 1, 1).into());
    since_1970.as_secs_f64() - f64::from(offset.map_or(0, Offset::seconds))
}

/// Whether `text` starts like 31/01/2024, 31.1.24, 31 Jan 2024 or January 31, 2024.
pub fn resembles_date(text: &str) -> bool {
    let text = without_weekday(text);
    let first_word = text.split(' ').next().unwrap_or(text);
    let in_digits = |separator| {
        matches!(
            shape_of(first_word.split(separator)),
            ['1' | '2', '1' | '2', '2' | 'Y'] | ['Y', '1' | '2', '1' | '2']
        )
    };
    ['/', '-', '.'].into_iter().any(in_digits)
        || matches!(
            shape_of(text.split(['/', '-', '.', ' ', ','])),
            ['1' | '2', 'M', '2' | 'Y'] | ['M', '1' | '2', '2' | 'Y'] | ['Y', 'M', '1' | '2']
        )
}

fn shape(text: &str) -> [char; 3] {
    shape_of(parts(text))
}

/// What the first parts are: so many digits, a year, a month's name, something else, or nothing.
fn shape_of<'a>(parts: impl Iterator<Item = &'a str>) -> [char; 3] {
    let kind = |part: &str| match (part.len(), part.bytes().all(|it| it.is_ascii_digit())) {
        (1, true) => '1',
        (2, true) => '2',
        (8, true) => '8',
        // The year of "never".
        (4, true) if part == "9999" => 'Y',
        (4, true) if part.parse().is_ok_and(|year| LIKELY_YEARS.contains(&year)) => 'Y',
        _ if abbreviates(part, MONTH_NAMES) => 'M',
        _ => '?',
    };
    let mut kinds = parts.filter(|part| !part.is_empty()).map(kind);
    std::array::from_fn(|_| kinds.next().unwrap_or(' '))
}

/// The runs of digits, and those of letters.
fn parts(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_start_matches(|it: char| !it.is_alphanumeric());
        let is_number = text.chars().next()?.is_ascii_digit();
        let ends = |it: char| !it.is_alphanumeric() || it.is_ascii_digit() != is_number;
        let part;
        (part, text) = text.split_at(text.find(ends).unwrap_or(text.len()));
        Some(part)
    })
}

fn abbreviates(word: &str, names: &str) -> bool {
    let starts =
        |name: &str| name.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word));
    word.len() >= 3 && names.split(' ').any(starts)
}

fn without_weekday(text: &str) -> &str {
    match text.split_once([' ', ',']) {
        Some((first, rest)) if abbreviates(first, WEEKDAYS) => rest.trim_start(),
        _ => text,
    }
}

/// Makes 1 Sep of 1st Sept.
fn plain(text: &str) -> Cow<'_, str> {
    let after_digits = text.match_indices(|it: char| it.is_ascii_digit()).map(|(at, _)| at + 1);
    let mut suffixes = after_digits.filter_map(|at| Some((at, text.get(at..at + 2)?)));
    let text: Cow<'_, str> = match suffixes.find(|it| ["st", "nd", "rd", "th"].contains(&it.1)) {
        Some((at, _)) => [&text[..at], &text[at + 2..]].concat().into(),
        None => text.into(),
    };
    if parts(&text).any(|part| part == "Sept") { text.replace("Sept", "Sep").into() } else { text }
}
