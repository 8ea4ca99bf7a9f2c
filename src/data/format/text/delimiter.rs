//! Finds a text's separator and its table's width.

use std::collections::BTreeMap;

use super::lines::{BLANKS, Splitter};
use crate::{
    Error, Result,
    data::{
        format::record::Record,
        invalid,
        spelling::{Sense, Spelling},
    },
};

/// Numbered lines from the top of a text.
pub type SampledLines = Vec<(u64, String)>;

/// A sample as one separator splits it.
pub struct Split {
    pub delimiter: u8,
    pub rows: Vec<Record>,
    /// The number of cells that most rows have, less any that are empty throughout.
    pub width: usize,
}

/// Whether a line is a comment, and not a row that starts with a label such as `#12` or `#N/A`.
#[inline]
pub fn is_comment(line: &str, delimiter: u8, width: Option<usize>, spelling: &Spelling) -> bool {
    let Some(rest) = line.strip_prefix('#') else { return false };
    let is_row = !rest.starts_with([' ', '\t', '#']) && has_cells(rest, delimiter, width, spelling);
    !is_row && !rest.starts_with("N/A")
}

/// Whether a line has a row's cells, with a number after the first.
pub fn has_cells(line: &str, delimiter: u8, width: Option<usize>, spelling: &Spelling) -> bool {
    let cells = || line.split(delimiter as char).map(|cell| cell.trim().trim_matches('"'));
    width.is_none_or(|width| cells().count() >= width)
        && cells().skip(1).any(|cell| matches!(spelling.sense(cell), Sense::Number { .. }))
}

/// The split that finds the most values. Blanks are the last resort: text is full of them.
pub fn best_split(sample: &SampledLines, given: Option<u8>, spelling: &Spelling) -> Result<Split> {
    if let Some(delimiter) = given {
        return Split::new(sample, delimiter, spelling);
    }
    let mut best = Split::new(sample, b',', spelling)?;
    let mut best_score = best.score(spelling);
    for delimiter in [b'|', b';', b'\t', BLANKS] {
        let occurs = |(_, line): &(u64, String)| {
            line.contains(delimiter as char) || (delimiter == BLANKS && line.contains('\t'))
        };
        if !sample.iter().any(occurs) || (delimiter == BLANKS && best_score.0 > 0 && best.width > 1)
        {
            continue;
        }
        let split = Split::new(sample, delimiter, spelling)?;
        let score = split.score(spelling);
        if if delimiter == BLANKS { score.0 > 0 } else { score >= best_score } {
            best = split;
            best_score = score;
        }
    }
    Ok(best)
}

impl Split {
    fn new(sample: &SampledLines, delimiter: u8, spelling: &Spelling) -> Result<Self> {
        let mut splitter = Splitter::new(delimiter);
        let mut record = Record::default();
        let mut rows = Vec::new();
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
            let weight = if row.texts().any(|text| is_value(spelling.sense_in_heading(text))) {
                4
            } else {
                1
            };
            *cells.entry(row.len()).or_insert(0) += weight * row.len();
        }
        let usual = cells.into_iter().max_by_key(|&(_, cells)| cells).map_or(0, |(len, _)| len);
        let width = rows.iter().filter(|row| row.len() == usual).map(Record::reach).max();
        Ok(Self { delimiter, rows, width: width.unwrap_or(0) })
    }

    /// The values found, less the cells that are several values run together; then the width.
    fn score(&self, spelling: &Spelling) -> (i64, usize) {
        let score = |text: &str| match spelling.sense_in_heading(text) {
            Sense::Word => {
                let pieces = text.split([' ', '\t', ';', '|']).filter(|piece| !piece.is_empty());
                let mut senses = pieces.map(|piece| spelling.sense_in_heading(piece));
                -2 * i64::from(senses.all(|sense| sense != Sense::Word))
            }
            sense => i64::from(is_value(sense)),
        };
        let rows = self.rows.iter().filter(|row| row.fits(self.width));
        (rows.flat_map(Record::texts).map(score).sum(), self.width)
    }
}

pub fn is_value(sense: Sense) -> bool {
    !matches!(sense, Sense::Missing | Sense::Word)
}

pub fn ragged(record: &Record, width: usize, delimiter: u8) -> Error {
    let separator =
        if delimiter == BLANKS { "blanks".into() } else { format!("{:?}", delimiter as char) };
    let place = record.place;
    let cells = record.len();
    let noun = if cells == 1 { "cell" } else { "cells" };
    invalid(format!(
        "{place} has {cells} {noun} where the table, split at {separator}, has {width}: \
         correct the line, or see `delimiter` and `skip`"
    ))
}
