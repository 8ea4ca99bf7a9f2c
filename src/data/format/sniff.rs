//! Finds the table in a text: its separator and its width.

use std::collections::BTreeMap;

use super::{
    Expected, Record,
    heading::{self, Layout},
    lines::{BLANKS, Lines, Splitter},
};
use crate::{
    Result,
    data::{
        invalid,
        spelling::{Sense, Spelling},
    },
    schema::fold,
};

/// The most lines, comments aside, and bytes that are looked at.
const SAMPLE_LINES: usize = 200;
const SAMPLE_BYTES: usize = 2 << 20;
/// A stream whose table has not shown itself within this many lines is sampled like a file.
const LIVE_LINES: usize = 16;

/// Numbered lines from the top of a text.
pub type Sample = Vec<(u64, String)>;

/// A sample as one separator splits it.
pub struct Split {
    pub delimiter: u8,
    pub rows: Vec<Record>,
    /// The number of cells that most rows have, less any that are empty throughout.
    pub width: usize,
}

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

/// Whether a line is a comment, and not a row that starts with a label such as `#12` or `#N/A`.
#[inline]
pub fn is_comment(line: &str, delimiter: u8, width: Option<usize>, spelling: &Spelling) -> bool {
    let Some(rest) = line.strip_prefix('#') else { return false };
    let cells = || rest.split(delimiter as char).map(|cell| cell.trim().trim_matches('"'));
    let is_row = !rest.starts_with([' ', '\t', '#'])
        && width.is_none_or(|width| cells().count() >= width)
        && cells().skip(1).any(|cell| matches!(spelling.sense(cell), Sense::Number { .. }));
    !is_row && !rest.starts_with("N/A")
}

/// The split that finds the most values. Blanks are the last resort: text is full of them.
fn best_split(sample: &Sample, given: Option<u8>, spelling: &Spelling) -> Result<Split> {
    if let Some(delimiter) = given {
        return Split::new(sample, delimiter, spelling);
    }
    let mut best = Split::new(sample, b',', spelling)?;
    let mut best_merit = best.merit(spelling);
    for delimiter in [b'|', b';', b'\t', BLANKS] {
        let occurs = |(_, line): &(u64, String)| {
            line.contains(delimiter as char) || (delimiter == BLANKS && line.contains('\t'))
        };
        if !sample.iter().any(occurs) || (delimiter == BLANKS && best_merit.0 > 0 && best.width > 1)
        {
            continue;
        }
        let split = Split::new(sample, delimiter, spelling)?;
        let merit = split.merit(spelling);
        if if delimiter == BLANKS { merit.0 > 0 } else { merit >= best_merit } {
            (best, best_merit) = (split, merit);
        }
    }
    Ok(best)
}

impl Split {
    fn new(sample: &Sample, delimiter: u8, spelling: &Spelling) -> Result<Self> {
        let (mut splitter, mut record, mut rows) =
            (Splitter::new(delimiter), Record::default(), Vec::new());
        for (number, line) in sample {
            let skip =
                splitter.open_quote().is_none() && is_comment(line, delimiter, None, spelling);
            if !skip && splitter.split(*number, line, &mut record)? && !record.is_blank() {
                rows.push(record.clone());
            }
        }
        let mut cells = BTreeMap::new();
        for row in &rows {
            // A row with a value is better evidence than a line of prose.
            let weight = if row.texts().any(|text| is_value(spelling.sense(text))) { 4 } else { 1 };
            *cells.entry(row.len()).or_insert(0) += weight * row.len();
        }
        let usual = cells.into_iter().max_by_key(|&(_, cells)| cells).map_or(0, |(len, _)| len);
        let width = rows.iter().filter(|row| row.len() == usual).map(Record::reach).max();
        Ok(Self { delimiter, rows, width: width.unwrap_or(0) })
    }

    /// The values found, less the cells that are several values run together; then the width.
    fn merit(&self, spelling: &Spelling) -> (i64, usize) {
        let merit = |text: &str| match spelling.sense(text) {
            Sense::Word => {
                let pieces = text.split([' ', '\t', ';', '|']).filter(|piece| !piece.is_empty());
                let mut senses = pieces.map(|piece| spelling.sense(piece));
                -2 * i64::from(senses.all(|sense| sense != Sense::Word))
            }
            sense => i64::from(is_value(sense)),
        };
        let rows = self.rows.iter().filter(|row| row.fits(self.width));
        (rows.flat_map(Record::texts).map(merit).sum(), self.width)
    }
}

pub fn is_value(sense: Sense) -> bool {
    !matches!(sense, Sense::Missing | Sense::Word)
}
