//! Tells a table's titles, header and units from its data.

use std::{cmp::Reverse, collections::HashSet};

use super::{
    delimiter::{SampledLines, Split, is_value, ragged},
    lines::Splitter,
};
use crate::{
    Result,
    data::{
        Notice,
        format::{interface::Expectations, record::Record},
        invalid,
        spelling::{Sense, Spelling},
    },
    schema::{Names, fold},
};

/// Where a table's data starts, and what its columns are called.
pub struct Heading {
    pub delimiter: u8,
    pub width: usize,
    pub header: Option<Vec<String>>,
    pub first_line: u64,
    pub has_units: bool,
    /// Whether further lines are unlikely to change any of this.
    pub is_certain: bool,
    pub notices: Vec<Notice>,
}

/// A sample's rows, with what each cell holds.
struct SampledRows<'a> {
    rows: &'a [Record],
    senses: Vec<Vec<Sense>>,
    width: usize,
    /// Whether each column mostly holds numbers or dates.
    numeric: Vec<bool>,
    expected: Expectations<'a>,
}

pub fn find(
    sample: &SampledLines,
    split: &Split,
    expected: Expectations<'_>,
    spelling: &Spelling,
) -> Result<Heading> {
    let top = SampledRows::new(split, expected, spelling);
    let rows = top.rows;
    let width = top.width;
    let delimiter = split.delimiter;
    let Some(first) = rows.iter().position(|row| row.fits(width)) else {
        return Err(invalid("there is no data"));
    };
    let mut notices = Vec::new();
    let mut assume = |text: String| notices.push(Notice::Assumed(text));
    let mut header = None;
    let mut start = first;
    let mut body = first;
    if expected.options.header != Some(false) {
        if let Some(row) = top.header_row(first)? {
            if top.numbers(row).next().is_some() && !top.may_hold_numbers(row) {
                let place = rows[row].place;
                assume(format!("took {place} as the header; if it is data, give `header=false`"));
            }
            header = Some(top.names(row, 0));
            start = row;
            body = row + 1;
        } else if first > 0 && top.lacks_row_names(first - 1, sample, delimiter) {
            assume(
                "took each row's first cell as its name, as the header has one cell fewer".into(),
            );
            header = Some(top.names(first - 1, 1));
            start = first - 1;
        } else {
            header = commented_header(sample, &rows[first], split, spelling)?;
            if header.is_none() && top.may_be_codes(first) {
                assume(format!(
                    "took {} as data; if it is the header, give `header=true`",
                    rows[first].place
                ));
            }
        }
    }
    // What may be a damaged row or header is never passed over as a title.
    let suspect = |&row: &usize| {
        let all_values = top.senses[row].iter().all(|&sense| is_value(sense));
        rows[row].reach() > 1 && (all_values || (header.is_none() && row + 1 == start))
    };
    if let Some(row) = (0..start).filter(|&row| !rows[row].fits(width)).find(suspect) {
        let is_data = header.is_none() && top.senses[row].iter().any(|&sense| is_value(sense));
        if !(is_data && expected.options.skips_bad_rows()) {
            return Err(ragged(&rows[row], width, delimiter));
        }
        start = row;
        body = row;
    }
    if start > 0 {
        assume(format!("skipped the text above {} as a title", rows[start].place));
    }
    // A damaged first row looks like units, and would go unanswered.
    let may_have_units = !expected.options.answers_every_row
        || expected.schema.is_none_or(|schema| schema.origin.has_units != Some(false));
    let has_units = may_have_units && body > start && body < rows.len() && top.is_units(body);
    if has_units {
        assume(format!("skipped {} as the columns' units", rows[body].place));
        body += 1;
    }
    let is_certain = body < rows.len() && top.confirms_heading(body, header.is_some());
    let first_line = match body.checked_sub(1) {
        Some(above) if body > start => rows[above].place.number + 1 + line_breaks(&rows[above]),
        _ => rows[body].place.number,
    };
    Ok(Heading { delimiter, width, header, first_line, has_units, is_certain, notices })
}

fn line_breaks(record: &Record) -> u64 {
    record.text.matches('\n').count() as u64
}

impl<'a> SampledRows<'a> {
    fn new(split: &'a Split, expected: Expectations<'a>, spelling: &Spelling) -> Self {
        let rows = &split.rows[..];
        let width = split.width;
        let senses =
            |row: &Record| row.texts().map(|text| spelling.sense_in_heading(text)).collect();
        let senses: Vec<Vec<Sense>> = rows.iter().map(senses).collect();
        // The later half is data, whatever stands above the table.
        let fitting: Vec<_> = (0..rows.len()).filter(|&row| rows[row].fits(width)).collect();
        let numeric = |column: usize| {
            let cells = || fitting[fitting.len() / 2..].iter().map(|&row| senses[row][column]);
            let words = cells().filter(|&sense| sense == Sense::Word).count();
            cells().filter(|&sense| is_value(sense)).count() >= words
        };
        let numeric = (0..width).map(numeric).collect();
        Self { rows, senses, width, numeric, expected }
    }

    /// The row that names the columns. No row above `first` has the table's width.
    fn header_row(&self, first: usize) -> Result<Option<usize>> {
        let fitting = || (first..self.rows.len()).filter(|&row| self.rows[row].fits(self.width));
        let data = fitting().find(|&row| self.is_data(row));
        let leading = || fitting().take_while(|&row| data.is_none_or(|data| row <= data));
        if let Some(row) = leading().find(|&row| self.names_inputs(row)) {
            return Ok(Some(row));
        }
        // A title fills fewer cells than the header, and an empty row often follows it.
        let rank = |&row: &usize| {
            let filled = self.rows[row].texts().filter(|text| !text.is_empty());
            let empty_lines_above = self.rows[row].place.number - row as u64;
            (filled.collect::<HashSet<_>>().len(), empty_lines_above, self.words(row), Reverse(row))
        };
        let worded = leading().filter(|&row| self.misplaced_words(row) > 0).max_by_key(rank);
        let has_no_value = !self.senses[first].iter().any(|&sense| is_value(sense));
        let is_header = || {
            Ok(self.expected.options.header == Some(true)
                || (has_no_value && self.words(first) == self.width)
                || self.is_numeric_header(first)?)
        };
        match worded {
            Some(row) => Ok(Some(row)),
            None => is_header().map(|is_header| is_header.then_some(first)),
        }
    }

    fn is_data(&self, row: usize) -> bool {
        let filled = self.rows[row].texts().filter(|text| !text.is_empty()).count();
        self.misplaced_words(row) == 0
            && 2 * filled > self.width
            && self.senses[row].iter().any(|&sense| is_value(sense))
    }

    fn is_units(&self, row: usize) -> bool {
        let more_rows = row + 1 < self.rows.len();
        // One word alone may be a damaged cell, unless it is a sign or stands among dashes.
        let is_sign = |text: &str| !text.is_empty() && !text.contains(char::is_alphanumeric);
        let words = self.misplaced_words(row);
        let has_lone_unit =
            words == 1 && self.words(row) == 1 && self.rows[row].texts().any(is_sign);
        more_rows && (words > 1 || has_lone_unit) && self.numbers(row).next().is_none()
    }

    /// Whether a row has the name of every input of the model that will read it.
    fn names_inputs(&self, row: usize) -> bool {
        let names = Names::new(self.rows[row].texts());
        let schema = self.expected.schema;
        schema.is_some_and(|s| s.columns().iter().all(|column| names.find(column.name()).is_some()))
    }

    /// Whether numbers in a header are no surprise.
    fn may_hold_numbers(&self, row: usize) -> bool {
        let curves =
            self.expected.schema.map_or(self.expected.options.curves, |s| s.grid.is_some());
        curves || self.expected.options.header.is_some() || self.names_inputs(row)
    }

    /// Whether a row without telling words is a header all the same: pandas' 0, 1, 2, or a grid.
    fn is_numeric_header(&self, row: usize) -> Result<bool> {
        let Expectations { options, schema } = self.expected;
        let numbers: Vec<f64> = self.numbers(row).collect();
        let unnamed_index = self.rows[row].written(0).is_empty();
        let counts = numbers.iter().zip(0..).all(|(&number, count)| number == f64::from(count))
            && numbers.len() + usize::from(unnamed_index) == self.width
            && self.rows[row].texts().all(|text| text.bytes().all(|byte| byte.is_ascii_digit()));
        if self.width < 3 || counts {
            return Ok(self.width >= 3);
        }
        if let Some(schema) = schema {
            let monotone = numbers.is_sorted_by(|a, b| a < b) || numbers.is_sorted_by(|a, b| a > b);
            let has_grid = schema.origin.positions_in_header || schema.origin.long.is_some();
            return Ok(has_grid && monotone && numbers.len() > 2 && options.long.is_none());
        }
        let steps: Vec<f64> =
            numbers.windows(2).rev().skip(1).map(|pair| pair[1] - pair[0]).collect();
        let even = steps.len() > 2 && steps.iter().all(|step| (step / steps[0] - 1.0).abs() < 0.01);
        if options.curves && options.grid.is_none() && even {
            let place = self.rows[row].place;
            let problem =
                "may be the grid's positions or a curve: give `header=true` or `header=false`";
            return Err(invalid(format!("{place} {problem}")));
        }
        Ok(false)
    }

    /// Whether a row is a header as R writes it, with no cell above the row names.
    fn lacks_row_names(&self, row: usize, sample: &SampledLines, delimiter: u8) -> bool {
        let below = &self.rows[row + 1..];
        let labels: HashSet<_> = below.iter().map(|row| row.written(0)).collect();
        // Among commas, a decimal comma also adds a cell; R's numbers are quoted, or count the rows.
        let is_quoted = |(number, line): &(u64, String)| {
            *number == below[0].place.number && line.starts_with('"')
        };
        let counts =
            || below.iter().zip(1u64..).all(|(row, count)| row.written(0).parse() == Ok(count));
        let are_numbered = labels.iter().all(|label| label.parse::<u64>().is_ok())
            && (delimiter != b',' || sample.iter().any(is_quoted) || counts());
        let are_names = !self.numeric[0] || are_numbered;
        self.rows[row].len() + 1 == self.width
            && (self.width > 2 || self.expected.schema.is_some())
            && self.words(row) > 0
            && are_names
            && labels.len() == below.len()
    }

    /// Whether a row has only whole numbers, such as years, above columns that all hold fractions.
    fn may_be_codes(&self, row: usize) -> bool {
        let is_whole = |row: &Record, column| row.written(column).parse::<u64>().is_ok();
        let below = || self.rows[row + 1..].iter().filter(|row| row.fits(self.width));
        let stands_out = |column| {
            is_whole(&self.rows[row], column)
                && 2 * below().filter(|row| is_whole(row, column)).count() < below().count()
        };
        (0..self.width).all(stands_out)
    }

    /// Whether the first row of data leaves no doubt of the heading.
    fn confirms_heading(&self, row: usize, has_header: bool) -> bool {
        let least_width = self.expected.schema.map_or(2, |schema| schema.columns().len().min(2));
        let is_plain = self.senses[row].iter().all(|&sense| is_value(sense));
        let has_value = self.senses[row].iter().any(|&sense| is_value(sense));
        let is_named = row > 0 && self.names_inputs(row - 1) && self.misplaced_words(row) == 0;
        let is_confirmed =
            has_header || self.rows.get(row + 1).is_some_and(|it| it.fits(self.width));
        self.width >= least_width
            && self.rows[row].fits(self.width)
            && (is_plain || is_named || (has_value && is_confirmed))
    }

    fn names(&self, row: usize, unnamed: usize) -> Vec<String> {
        let names = std::iter::repeat_n("", unnamed).chain(self.rows[row].texts());
        names.take(self.width).map(String::from).collect()
    }

    fn numbers(&self, row: usize) -> impl Iterator<Item = f64> {
        self.senses[row].iter().filter_map(|sense| match sense {
            Sense::Number { point, comma } => point.or(*comma),
            _ => None,
        })
    }

    fn words(&self, row: usize) -> usize {
        self.senses[row].iter().filter(|&&sense| sense == Sense::Word).count()
    }

    /// The words that a row has in columns of numbers.
    fn misplaced_words(&self, row: usize) -> usize {
        let cells = self.senses[row].iter().zip(&self.numeric);
        cells.filter(|&(&sense, &numeric)| numeric && sense == Sense::Word).count()
    }
}

/// The names in a comment just above the data, where `numpy.savetxt` and gnuplot put them.
fn commented_header(
    sample: &SampledLines,
    first: &Record,
    split: &Split,
    spelling: &Spelling,
) -> Result<Option<Vec<String>>> {
    let above = sample.iter().find(|(number, _)| number + 1 == first.place.number);
    let Some(comment) = above.and_then(|(_, line)| line.strip_prefix('#')) else { return Ok(None) };
    let mut record = Record::default();
    let is_header = Splitter::new(split.delimiter).split(0, comment, &mut record)?
        && record.fits(split.width)
        && record.texts().any(|text| spelling.sense_in_heading(text) == Sense::Word)
        && record.texts().map(fold).collect::<HashSet<_>>().len() >= split.width;
    Ok(is_header.then(|| record.texts().take(split.width).map(String::from).collect()))
}
