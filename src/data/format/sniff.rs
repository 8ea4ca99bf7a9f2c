//! Samples the top of a text until its table shows.

use super::{
    Expected,
    heading::{self, Layout},
    lines::Lines,
    split::{Sample, best_split},
};
use crate::{
    Result,
    data::{invalid, spelling::Spelling},
    schema::fold,
};

/// The most lines, comments aside, and bytes that are looked at.
const SAMPLE_LINES: usize = 200;
const SAMPLE_BYTES: usize = 2 << 20;
/// A stream whose table has not shown itself within this many lines is sampled like a file.
const LIVE_LINES: usize = 16;

/// Reads until the table's layout is clear. A live stream is read no further than its first row
/// of data if that settles it, so the outcome depends on the lines alone and never on timing.
pub fn find_table(
    lines: &mut Lines,
    expected: Expected<'_>,
    live: bool,
) -> Result<(Sample, Layout)> {
    let spelling = Spelling::new(expected.options);
    let mut delimiter = expected.options.delimiter;
    let (mut sample, mut counted, mut bytes) = (Sample::new(), 0, 0);
    while counted < SAMPLE_LINES && (bytes < SAMPLE_BYTES || sample.len() < 3) {
        let Some((number, line)) = lines.next()? else { break };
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
            if let Ok(layout @ Layout { is_certain: true, .. }) =
                heading::find(&sample, &split, expected, &spelling)
            {
                return Ok((sample, layout));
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
    let layout = heading::find(&sample, &split, expected, &spelling)?;
    Ok((sample, layout))
}
