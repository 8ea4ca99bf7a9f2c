//! How people spell dates.

use jiff::{
    Timestamp,
    civil::{Date, DateTime, Time, date},
    fmt::strtime::{self, BrokenDownTime},
    tz::Offset,
};

use crate::schema::DateOrder;

/// The formats that nobody could read in two ways.
const UNAMBIGUOUS: [&str; 15] = [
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
];
const TIMES_OF_DAY: [&str; 6] =
    ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f %z", "%H:%M:%S%.f%:z"];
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
    UNAMBIGUOUS.iter().find_map(|format| with_time_of_day(format, text))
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
    let rest = rest.strip_prefix([' ', 'T', ','])?.trim().trim_end_matches(" UTC");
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
