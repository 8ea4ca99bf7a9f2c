//! Delimited text.
//!
//! [`lines`] splits it into lines and cells. [`sniff`] samples its first lines, from which
//! [`delimiter`] finds the separator and [`header`] the column names and the first row of data.

mod delimiter;
mod header;
mod lines;
mod sniff;

use std::collections::VecDeque;

use self::{
    delimiter::{has_cells, is_comment, ragged},
    lines::{Lines, Splitter},
    sniff::Line,
};
use super::{
    interface::{Bytes, Expectations, Format, Opened, ReadStep},
    record::{Medium, Record},
};
use crate::{
    Error, Result,
    data::{Notice, invalid, spelling::Spelling},
    schema::{ColumnKind, fold},
};

/// Where bad rows are skipped, a quote that stays open for more lines than this is a stray one.
const MAX_QUOTED_LINES: usize = 1000;

struct Text {
    /// Lines that have been read from `lines`, and are still to be split.
    waiting: VecDeque<Line>,
    /// Where bad rows are skipped, the lines that an open quote has run on into. If its row turns
    /// out bad, they get another chance as rows of their own.
    quoted: Option<Vec<Line>>,
    lines: Lines,
    splitter: Splitter,
    delimiter: u8,
    width: usize,
    spelling: Spelling,
    totals: Totals,
    comments: u64,
    /// Whether every row must be answered, and whether one may then start with a label such as `# 5`.
    answers_every_row: bool,
    starts_with_label: bool,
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

/// Reads `bytes`, which start with `magic`. A `live` stream is never read further than it must be.
pub fn open(bytes: Bytes, magic: &[u8], expected: Expectations<'_>, live: bool) -> Result<Opened> {
    let mut lines = Lines::new(bytes, magic, expected.options.encoding.as_deref())?;
    let (waiting, heading) = sniff::find_table(&mut lines, expected, live)?;
    let answers_every_row = expected.options.answers_every_row;
    let first_name = heading.header.as_ref().and_then(|names| names.first());
    let is_value = |name: &String| {
        let columns = expected.schema.iter().flat_map(|schema| schema.columns());
        columns
            .filter(|it| it.kind() != ColumnKind::Category)
            .any(|it| fold(it.name()) == fold(name))
    };
    let text = Text {
        answers_every_row,
        starts_with_label: answers_every_row && first_name.is_some_and(|name| !is_value(name)),
        waiting: waiting.into(),
        quoted: expected.options.skips_bad_rows().then(Vec::new),
        lines,
        splitter: Splitter::new(heading.delimiter),
        delimiter: heading.delimiter,
        width: heading.width,
        spelling: Spelling::new(expected.options),
        // Looking ahead would keep a live row waiting.
        totals: if live || answers_every_row { Totals::Ordinary } else { Totals::Unseen },
        comments: 0,
        empty_since_row: 0,
        empty_between_rows: 0,
        notices: heading.notices,
    };
    let semicolons = heading.delimiter == b';';
    let opened = Opened::new(Box::new(text), heading.width, Medium::Text);
    Ok(Opened { header: heading.header, semicolons, has_units: heading.has_units, ..opened })
}

impl Text {
    fn read_line(&mut self, record: &mut Record) -> Result<ReadStep> {
        match self.split_line(record) {
            Err(Error::Input(problem)) => {
                self.splitter.reset();
                if let Some(quoted) = &mut self.quoted {
                    for line in quoted.drain(..).rev() {
                        self.waiting.push_front(line);
                    }
                }
                Ok(ReadStep::Bad(problem))
            }
            step => step,
        }
    }

    fn split_line(&mut self, record: &mut Record) -> Result<ReadStep> {
        let waiting = self.waiting.pop_front();
        let next = match &waiting {
            Some((number, line)) => Some((*number, line.as_deref().map_err(invalid)?)),
            None => self.lines.next()?,
        };
        let Some((number, line)) = next else {
            if self.answers_every_row {
                self.empty_between_rows += std::mem::take(&mut self.empty_since_row);
            }
            return self
                .splitter
                .open_quote()
                .map_or(Ok(ReadStep::End), |line| Err(unclosed(line)));
        };
        if let (Some(quoted), Some(opening)) = (&mut self.quoted, self.splitter.open_quote()) {
            quoted.push((number, Ok(line.into())));
            if quoted.len() > MAX_QUOTED_LINES {
                return Err(unclosed(opening));
            }
        }
        // Alone on its line, #DIV/0! is a spreadsheet's cell.
        let is_lone_cell = self.answers_every_row && self.width == 1 && !line.starts_with("# ");
        if self.splitter.open_quote().is_none()
            && !is_lone_cell
            && is_comment(line, self.delimiter, Some(self.width), &self.spelling)
            && !(self.starts_with_label
                && has_cells(line, self.delimiter, Some(self.width), &self.spelling))
        {
            self.comments += 1;
            return Ok(ReadStep::Nothing);
        }
        // A table that was copied from Markdown ends with its fence.
        if line == "```" && self.splitter.open_quote().is_none() {
            return Ok(ReadStep::Nothing);
        }
        if !self.splitter.split(number, line, record)? {
            self.empty_since_row +=
                u64::from(self.width == 1 && self.splitter.open_quote().is_none());
            return Ok(ReadStep::Nothing);
        }
        record.is_unterminated = self.lines.unterminated == Some(number);
        if self.answers_every_row && self.empty_since_row > 0 {
            let remedy = "write NA for a missing value, or remove the line";
            return Err(invalid(format!(
                "an empty line above {} may be a row: {remedy}",
                record.place
            )));
        }
        self.empty_between_rows += std::mem::take(&mut self.empty_since_row);
        if !record.fits(self.width) && !record.is_blank() {
            return Err(ragged(record, self.width, self.delimiter));
        }
        if let Some(quoted) = &mut self.quoted {
            quoted.clear();
        }
        Ok(if record.fits(self.width) { ReadStep::Row } else { ReadStep::Nothing })
    }
}

impl Format for Text {
    fn step(&mut self, record: &mut Record) -> Result<ReadStep> {
        if let Totals::Following(next) = &mut self.totals {
            std::mem::swap(record, next);
            self.totals = Totals::Ordinary;
            return Ok(ReadStep::Row);
        }
        let step = self.read_line(record)?;
        match (&mut self.totals, &step) {
            (Totals::Unseen, ReadStep::Row) if is_totals(record) => {
                self.totals = Totals::Held(record.clone());
                Ok(ReadStep::Nothing)
            }
            (Totals::Held(_), ReadStep::Row) if record.is_blank() => Ok(ReadStep::Nothing),
            (Totals::Held(held), ReadStep::Row) => {
                self.totals = Totals::Following(std::mem::replace(record, held.clone()));
                Ok(ReadStep::Row)
            }
            (Totals::Held(held), ReadStep::End) => {
                self.notices.push(Notice::Assumed(format!("skipped the totals on {}", held.place)));
                self.totals = Totals::Ordinary;
                Ok(ReadStep::End)
            }
            _ => Ok(step),
        }
    }

    fn is_ready(&mut self) -> bool {
        !self.waiting.is_empty() || self.lines.is_ready()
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

fn unclosed(line: u64) -> Error {
    invalid(format!("line {line} opens a quote that never closes"))
}

fn is_totals(record: &Record) -> bool {
    let label = record.texts().find(|text| !text.is_empty()).unwrap_or("").trim_end_matches(':');
    ["total", "totals", "grand total"].iter().any(|word| word.eq_ignore_ascii_case(label))
}
