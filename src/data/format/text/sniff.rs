//! Samples the top of a text until its table shows.

use super::{
    delimiter::{SampledLines, best_split},
    header::{self, Heading},
    lines::Lines,
};
use crate::{
    Error, Result,
    data::{format::interface::Expectations, invalid, spelling::Spelling},
    schema::fold,
};

/// The most lines, comments aside, and bytes that are looked at.
const SAMPLE_LINES: usize = 200;
const SAMPLE_BYTES: usize = 2 << 20;
/// A stream whose table has not shown itself within this many lines is sampled like a file.
const LIVE_LINES: usize = 16;

/// A line's number, and its text or why it has none.
pub type Line = (u64, Result<String, String>);

/// The table's heading, and the lines of its data that were read to find it.
pub fn find_table(
    lines: &mut Lines,
    expected: Expectations<'_>,
    live: bool,
) -> Result<(Vec<Line>, Heading)> {
    let mut bad_lines = Vec::new();
    let found = sample(lines, expected, live, &mut bad_lines);
    // A line that may be the header is never skipped.
    if let Some((number, problem)) = bad_lines.first()
        && !found.as_ref().is_ok_and(|(_, heading)| *number >= heading.first_line)
    {
        return Err(invalid(problem));
    }
    let (sample, heading) = found?;
    let good = sample.into_iter().map(|(number, line)| (number, Ok(line)));
    let bad = bad_lines.into_iter().map(|(number, problem)| (number, Err(problem)));
    let mut data: Vec<_> = bad.chain(good).filter(|line| line.0 >= heading.first_line).collect();
    data.sort_by_key(|line| line.0);
    Ok((data, heading))
}

/// Reads until the table's heading is clear. A live stream is read no further than its first row
/// of data if that settles it, so the outcome depends on the lines alone and never on timing.
fn sample(
    lines: &mut Lines,
    expected: Expectations<'_>,
    live: bool,
    bad_lines: &mut Vec<(u64, String)>,
) -> Result<(SampledLines, Heading)> {
    let spelling = Spelling::new(expected.options);
    let mut delimiter = expected.options.delimiter;
    let mut sample = SampledLines::new();
    let mut counted = 0;
    let mut bytes = 0;
    while counted < SAMPLE_LINES && (bytes < SAMPLE_BYTES || sample.len() < 3) {
        let (number, line) = match lines.next() {
            Ok(Some(line)) => line,
            Ok(None) => break,
            Err(Error::Input(problem)) if expected.options.skips_bad_rows() => {
                bad_lines.push((lines.number(), problem));
                counted += 1;
                continue;
            }
            Err(error) => return Err(error),
        };
        if number <= expected.options.skip || (sample.is_empty() && line.trim().is_empty()) {
            continue;
        }
        if sample.is_empty() {
            if let [b's', b'e', b'p', b'=', excel_hint] = line.trim_matches('"').as_bytes() {
                delimiter = delimiter.or(Some(*excel_hint));
                continue;
            }
            // Under the name of a model's only input, 1,5 is one number.
            let names_all = |schema: &crate::Schema| match schema.columns() {
                [only] => fold(only.name()) == fold(line.trim_matches('"')),
                _ => false,
            };
            delimiter = delimiter.or(expected.schema.is_some_and(names_all).then_some(b';'));
        }
        sample.push((number, line.to_owned()));
        bytes += line.len() + 32;
        if line.trim().is_empty() || line.starts_with("# ") {
            continue;
        }
        counted += 1;
        if live && counted <= LIVE_LINES {
            let split = best_split(&sample, delimiter, &spelling)?;
            if let Ok(heading @ Heading { is_certain: true, .. }) =
                header::find(&sample, &split, expected, &spelling)
            {
                return Ok((sample, heading));
            }
        }
    }
    let split = best_split(&sample, delimiter, &spelling)?;
    if split.rows.is_empty() {
        return Err(invalid(match sample.iter().find(|(_, line)| line.contains('"')) {
            Some((number, _)) => format!("line {number} opens a quote that never closes"),
            None => "there is no data".into(),
        }));
    }
    let heading = header::find(&sample, &split, expected, &spelling)?;
    Ok((sample, heading))
}
