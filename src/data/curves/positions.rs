//! Reads grid positions from the names of columns.

use std::{
    collections::{BTreeMap, HashSet},
    ops::Range,
};

use jiff::civil::Date;

use crate::{
    Result,
    data::{
        DecimalMark, Notice, Options, invalid, quote,
        spelling::{Sense, Spelling, number},
    },
    schema::fold,
};

/// The position in each name of the largest family that are dates, or that differ only in a number
/// as `nm850` and `nm852` do; `None` for the other names.
pub fn from_names(names: &[&str], options: &Options) -> Vec<Option<f64>> {
    let mut spelling = Spelling::new(options);
    let dates: Vec<_> =
        names.iter().filter(|name| spelling.sense(name) == Sense::OtherDate).collect();
    spelling.date_orders.retain(|order| dates.iter().all(|date| order.read(date).is_some()));
    let times: Vec<_> = names.iter().map(|name| spelling.time(name)).collect();
    let has_one_reading = dates.iter().all(|date| spelling.time(date).is_some());
    if has_one_reading && 2 * times.iter().flatten().count() > names.len() {
        return times;
    }
    let days = days_of_the_year(names);
    if 2 * days.iter().flatten().count() > names.len() {
        return days;
    }
    let restored: Vec<_> = with_r_signs(names).into_iter().map(with_leading_minus).collect();
    let names = &restored.iter().map(String::as_str).collect::<Vec<_>>()[..];
    // The number is last in "x1_850", and first in "4000cm-1".
    let readings = [true, false].map(|last| family(names, last));
    let distinct = |positions: &Vec<Option<f64>>| {
        let values = positions.iter().flatten().map(|position| position.to_bits());
        values.collect::<HashSet<_>>().len()
    };
    let positions = readings.into_iter().max_by_key(distinct).unwrap_or_default();
    // "2000w52" and "2001w01" differ in two numbers, and neither alone places the whole curve.
    let shapes_of = |is_placed: bool| -> HashSet<String> {
        let named = names.iter().zip(&positions).filter(|(_, at)| at.is_some() == is_placed);
        named.map(|(name, _)| shape(name)).collect()
    };
    if shapes_of(true).is_disjoint(&shapes_of(false)) { positions } else { vec![None; names.len()] }
}

/// The day, counted from 1, that each name such as `jan01` or `1 Jan` stands for.
fn days_of_the_year(names: &[&str]) -> Vec<Option<f64>> {
    let in_year = |year: i16| -> Vec<Option<f64>> {
        let day = |name: &&str| {
            let text = format!("{} {year}", name.replace([' ', '-', '_', '.'], ""));
            let mut readings = ["%b%d %Y", "%d%b %Y", "%B%d %Y", "%d%B %Y"].into_iter();
            let date = readings.find_map(|format| Date::strptime(format, &text).ok())?;
            Some(f64::from(date.day_of_year()))
        };
        names.iter().map(day).collect()
    };
    // A leap year is the better only if there is a 29 February.
    let years = [in_year(2000), in_year(2001)].into_iter();
    years.max_by_key(|days| days.iter().flatten().count()).unwrap_or_default()
}

/// Respells the negative numbers of accounts, `(2)` and `2-`.
fn with_leading_minus(name: String) -> String {
    let inner = name.strip_suffix('-').or_else(|| name.strip_prefix('(')?.strip_suffix(')'));
    let magnitude = inner.filter(|inner| inner.starts_with(|c: char| c.is_ascii_digit()));
    magnitude.map(|magnitude| format!("-{magnitude}")).unwrap_or(name)
}

/// What follows the point in a name such as `X.0.5`, which is what R makes of `-0.5`.
fn after_r_sign(name: &str) -> Option<&str> {
    name.strip_prefix("X.").filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// Puts back the signs that R turned into points, as in `X.0.5` and `X1e.04`.
fn with_r_signs(names: &[&str]) -> Vec<String> {
    let is_unsigned = |name: &str| matches!(name.as_bytes(), [b'X', b'0'..=b'9', ..]);
    let has_unsigned = names.iter().any(|name| is_unsigned(name));
    // Beside an X, R calls further columns that had no name X.1, X.2 and so on.
    let has_nameless = names.contains(&"X");
    let is_signed = |rest: &&str| has_unsigned && !(has_nameless && rest.parse::<u8>().is_ok());
    let restore = |name: &&str| match after_r_sign(name).filter(is_signed) {
        Some(rest) => format!("X-{}", rest.replace("e.", "e-")),
        None if is_unsigned(name) => name.replace("e.", "e-"),
        None => name.to_string(),
    };
    names.iter().map(restore).collect()
}

/// R writes both `-5` and `.5` as `X.5`, and both `1e-05` and `1e+05` as `X1e.05`. A reading of such
/// names is trusted only if it leaves the `placed` columns in order, and is then announced.
pub fn check_r_signs(placed: &[(f64, &str)]) -> Result<Option<Notice>> {
    let is_doubtful = |name: &str| {
        after_r_sign(name).is_some() || (name.starts_with('X') && name.contains("e.0"))
    };
    let Some(&(position, name)) = placed.iter().find(|(_, name)| is_doubtful(name)) else {
        return Ok(None);
    };
    let reading =
        format!("{} as the position {position}, though R drops signs from names", quote(name));
    if placed.is_sorted_by(|a, b| a.0 < b.0) || placed.is_sorted_by(|a, b| a.0 > b.0) {
        Ok(Some(Notice::Assumed(format!("took {reading}; `grid` gives other positions"))))
    } else {
        Err(invalid(format!("the grid is out of order with {reading}: give it with `grid`")))
    }
}

fn family(names: &[&str], last: bool) -> Vec<Option<f64>> {
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for (index, name) in names.iter().enumerate() {
        let mut spans = numerals(name);
        if let Some(span) = if last { spans.last() } else { spans.next() } {
            let before = &name[..span.start];
            let (prefix, is_signed) =
                before.strip_suffix(['-', '−']).map_or((before, false), |p| (p, true));
            let key = (fold(prefix), fold(&name[span.end..]));
            families.entry(key).or_default().push((index, is_signed, &name[span]));
        }
    }
    let mut positions = vec![None; names.len()];
    let Some(((prefix, _), members)) =
        families.into_iter().max_by_key(|(_, members)| members.len())
    else {
        return positions;
    };
    let is_hyphen = !prefix.is_empty() && members.iter().all(|&(_, is_signed, _)| is_signed);
    let has_commas = members.iter().any(|(.., text)| number(text, DecimalMark::Point).is_none());
    let marks = [DecimalMark::Point, DecimalMark::Comma];
    for (index, is_signed, text) in members {
        let position =
            marks.iter().cycle().skip(has_commas.into()).take(2).find_map(|&m| number(text, m));
        let sign = if is_signed && !is_hyphen { -1.0 } else { 1.0 };
        positions[index] =
            position.filter(|value| value.is_finite()).map(|value| sign * value + 0.0);
    }
    positions
}

/// A name with `#` for each of its numbers.
fn shape(name: &str) -> String {
    let mut shape = name.to_owned();
    for span in numerals(name).collect::<Vec<_>>().into_iter().rev() {
        shape.replace_range(span, "#");
    }
    shape
}

/// Where unsigned numbers stand in a name.
fn numerals(name: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = name.as_bytes();
    let mut end = 0;
    std::iter::from_fn(move || {
        let digit = end + bytes[end..].iter().position(u8::is_ascii_digit)?;
        // The point belongs to ".5", but not to "NIR.900".
        let start = digit - usize::from(matches!(bytes[..digit], [b'.'] | [b'-', b'.']));
        end = digit;
        loop {
            end += match bytes[end..] {
                [b'0'..=b'9', ..] | [b'.' | b',', b'0'..=b'9', ..] => 1,
                [b'e' | b'E', b'0'..=b'9', ..] => 2,
                [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => 3,
                _ => return Some(start..end),
            };
        }
    })
}
