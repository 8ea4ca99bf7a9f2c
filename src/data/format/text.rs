//! Delimited text.

use std::collections::VecDeque;

use super::{
    Expected, Format, Opened, Record, Step,
    lines::{Lines, Splitter},
    sniff,
    split::{is_comment, ragged},
};
use crate::{
    Result,
    data::{Notice, invalid, spelling::Spelling},
};

struct Text {
    /// Lines that were read to find the table, and are data.
    sampled: VecDeque<(u64, String)>,
    lines: Lines,
    splitter: Splitter,
    delimiter: u8,
    width: usize,
    spelling: Spelling,
    totals: Totals,
    comments: u64,
    /// Empty lines in a table of one column, where they may stand for missing values.
    empty_since_row: u64,
    empty_between_rows: u64,
    notices: Vec<Notice>,
}

/// A row labelled "Total" is a sample like any other, unless it is the only one and comes last.
enum Totals {
    Unseen,
    Held(Record),
    /// The row that came after the held one, which has been handed over.
    Following(Record),
    Ordinary,
}

pub fn open(mut lines: Lines, expected: Expected<'_>, live: bool) -> Result<Opened> {
    let (sample, layout) = sniff::find_table(&mut lines, expected, live)?;
    let text = Text {
        sampled: sample.into_iter().filter(|(number, _)| *number >= layout.first_line).collect(),
        lines,
        splitter: Splitter::new(layout.delimiter),
        delimiter: layout.delimiter,
        width: layout.width,
        spelling: Spelling::new(expected.options),
        // Looking ahead would keep a live row waiting.
        totals: if live { Totals::Ordinary } else { Totals::Unseen },
        comments: 0,
        empty_since_row: 0,
        empty_between_rows: 0,
        notices: layout.notices,
    };
    let semicolons = layout.delimiter == b';';
    Ok(Opened { rows: Box::new(text), width: layout.width, header: layout.header, semicolons })
}

impl Text {
    fn read_line(&mut self, record: &mut Record) -> Result<Step> {
        let sampled = self.sampled.pop_front();
        let next = match &sampled {
            Some((number, line)) => Some((*number, line.as_str())),
            None => self.lines.next()?,
        };
        let Some((number, line)) = next else {
            return match self.splitter.open_quote() {
                Some(line) => Err(invalid(format!("line {line} opens a quote that never closes"))),
                None => Ok(Step::End),
            };
        };
        if self.splitter.open_quote().is_none()
            && is_comment(line, self.delimiter, Some(self.width), &self.spelling)
        {
            self.comments += 1;
            return Ok(Step::Nothing);
        }
        if !self.splitter.split(number, line, record)? {
            self.empty_since_row +=
                u64::from(self.width == 1 && self.splitter.open_quote().is_none());
            return Ok(Step::Nothing);
        }
        self.empty_between_rows += std::mem::take(&mut self.empty_since_row);
        match record.fits(self.width) {
            true => Ok(Step::Row),
            false if record.is_blank() => Ok(Step::Nothing),
            false => Err(ragged(record, self.width, self.delimiter)),
        }
    }
}

impl Format for Text {
    fn step(&mut self, record: &mut Record) -> Result<Step> {
        if let Totals::Following(next) = &mut self.totals {
            std::mem::swap(record, next);
            self.totals = Totals::Ordinary;
            return Ok(Step::Row);
        }
        let step = self.read_line(record)?;
        match (&mut self.totals, step) {
            (Totals::Unseen, Step::Row) if is_totals(record) => {
                self.totals = Totals::Held(record.clone());
                Ok(Step::Nothing)
            }
            (Totals::Held(_), Step::Row) if record.is_blank() => Ok(Step::Nothing),
            (Totals::Held(held), Step::Row) => {
                self.totals = Totals::Following(std::mem::replace(record, held.clone()));
                Ok(Step::Row)
            }
            (Totals::Held(held), Step::End) => {
                self.notices.push(Notice::Assumed(format!("skipped the totals on {}", held.place)));
                self.totals = Totals::Ordinary;
                Ok(Step::End)
            }
            _ => Ok(step),
        }
    }

    fn is_ready(&mut self) -> bool {
        !self.sampled.is_empty() || self.lines.is_ready()
    }

    fn take_notices(&mut self) -> Vec<Notice> {
        if let count @ 1.. = std::mem::take(&mut self.comments) {
            let text = format!("skipped the lines among the rows that start with #: {count}");
            self.notices.push(Notice::Assumed(text));
        }
        if let count @ 1.. = std::mem::take(&mut self.empty_between_rows) {
            let text =
                format!("skipped the empty lines among the rows: {count}; NA is a missing value");
            self.notices.push(Notice::Assumed(text));
        }
        std::mem::take(&mut self.notices)
    }
}

fn is_totals(record: &Record) -> bool {
    let label = record.texts().find(|text| !text.is_empty()).unwrap_or("").trim_end_matches(':');
    ["total", "totals", "grand total"].iter().any(|word| word.eq_ignore_ascii_case(label))
}
