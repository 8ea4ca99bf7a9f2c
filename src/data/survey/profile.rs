//! What the surveyed cells of one column hold.

use super::{Aim, date_readings::DateReadings};
use crate::{
    Error, Result,
    data::{
        DecimalMark, dates,
        field::Field,
        format::{Cell, Declared, Medium, Place, Record},
        quote,
        spelling::{Sense, Spelling},
        table::Table,
    },
    schema::{Column, ColumnKind, LevelCounts},
};

#[derive(Default)]
pub struct Profile {
    numbers: u64,
    times: u64,
    /// The times that are months or quarters.
    periods: u64,
    other_dates: u64,
    words: u64,
    /// The numbers that only a decimal point can read, and those that only a comma can.
    evidence: [u64; 2],
    /// Whether a number such as 1.234, and one such as 1,234, could be read either way.
    pub ambiguous: [bool; 2],
    /// The sum of the numbers under each mark.
    sums: [f64; 2],
    time_sum: f64,
    pub date_readings: DateReadings,
    /// The numbers such as 20240131, until another comes, and the sum of their seconds.
    compact_dates: u64,
    compact_sum: f64,
    /// The numbers that are just digits, three or more and all as many, until another comes.
    fixed_width: u64,
    digits: usize,
    has_leading_zero: bool,
    /// Up to a few distinct words.
    vocabulary: Vec<String>,
    /// Counted only where they may be needed.
    levels: Option<LevelCounts>,
    /// Whether the user or the table says that it is a category, and whether the user does.
    is_categorical: bool,
    is_requested: bool,
    /// Whether text has been stored as text, and so is no misspelled number.
    is_typed: bool,
    /// Whether the column is to be coded, and whether unseen rows may add to its levels.
    is_coded: bool,
    may_grow: bool,
}

impl Profile {
    /// The distinct words that a column of numbers may hold as strays, however often.
    const STRAYS: usize = 3;

    pub fn new(table: &Table, column: usize, aim: Aim<'_>) -> Self {
        let Aim::Kinds(requested) = aim else { return Self::default() };
        let is_requested = requested.contains(&column);
        Self {
            levels: Some(LevelCounts::default()),
            is_categorical: is_requested || table.declared[column] == Declared::Category,
            is_requested,
            is_typed: table.medium != Medium::Text,
            is_coded: table.options.coded,
            may_grow: table.may_grow(),
            ..Self::default()
        }
    }

    #[inline(always)]
    pub fn add(&mut self, record: &Record, column: usize, spelling: &Spelling) {
        match record.cell(column) {
            Cell::Number(value) if self.is_categorical || spelling.is_missing_number(value) => {
                self.add_other(Cell::Number(value), record, column, spelling)
            }
            Cell::Number(value) => self.add_number([value; 2]),
            cell => self.add_other(cell, record, column, spelling),
        }
    }

    /// Takes a row past the `limit`, and tells whether further ones may still matter. A sorted file
    /// may keep a level for its last rows, and a column may start late, or show late which of its
    /// numbers is the month.
    pub fn add_late(
        &mut self,
        record: &Record,
        column: usize,
        spelling: &Spelling,
        aim: Aim<'_>,
        limit: usize,
    ) -> bool {
        if self.is_category() {
            self.add_label(record, column, spelling);
        } else {
            self.add(record, column, spelling);
        }
        if self.is_category() {
            self.has_room()
        } else {
            self.values() < limit as u64 || !self.is_clear(aim)
        }
    }

    #[inline(never)]
    fn add_other(&mut self, cell: Cell<'_>, record: &Record, column: usize, spelling: &Spelling) {
        match cell {
            Cell::Missing => {}
            Cell::Number(_) if !self.is_categorical => {}
            Cell::Time(seconds) if !self.is_categorical => self.add_time(seconds),
            Cell::Number(_) | Cell::Time(_) => self.add_label(record, column, spelling),
            Cell::Text(_) | Cell::Flag(_) => {
                self.add_label(record, column, spelling);
                self.add_text(&record.text(column), record.place, spelling);
            }
        }
    }

    fn add_text(&mut self, text: &str, place: Place, spelling: &Spelling) {
        match spelling.sense(text) {
            Sense::Missing => {}
            Sense::Number { point, comma } => {
                match (point, comma) {
                    (Some(_), None) => self.evidence[0] += 1,
                    (None, Some(_)) => self.evidence[1] += 1,
                    _ if point != comma => self.ambiguous[usize::from(text.contains(','))] = true,
                    _ => {}
                }
                self.add_digits(text);
                let values = [point.or(comma), comma.or(point)].map(|it| it.unwrap_or(f64::NAN));
                if !values.iter().any(|&value| spelling.is_missing_number(value)) {
                    self.add_number(values);
                }
            }
            Sense::Time(seconds) => self.add_time(seconds),
            Sense::Period(seconds) => {
                self.periods += 1;
                self.add_time(seconds);
            }
            Sense::OtherDate => {
                self.other_dates += 1;
                self.date_readings.add(text, place, &spelling.date_orders);
            }
            Sense::Word => {
                self.words += 1;
                if self.vocabulary.len() <= Self::STRAYS
                    && !self.vocabulary.iter().any(|w| w == text)
                {
                    self.vocabulary.push(text.into());
                }
            }
        }
    }

    #[inline(always)]
    fn add_number(&mut self, values: [f64; 2]) {
        if self.compact_dates == self.numbers {
            self.add_compact_date(values[0]);
        }
        self.numbers += 1;
        self.sums = [self.sums[0] + values[0], self.sums[1] + values[1]];
    }

    #[cold]
    fn add_compact_date(&mut self, number: f64) {
        if let Some(seconds) = dates::compact(number) {
            self.compact_dates += 1;
            self.compact_sum += seconds;
        }
    }

    fn add_digits(&mut self, text: &str) {
        let is_as_wide = text.len() >= 3 && (self.numbers == 0 || text.len() == self.digits);
        if self.fixed_width == self.numbers
            && is_as_wide
            && text.bytes().all(|it| it.is_ascii_digit())
        {
            self.fixed_width += 1;
            self.digits = text.len();
            self.has_leading_zero |= text.starts_with('0');
        }
    }

    /// Whether its numbers may be codes such as 01234, which are padded with zeros to one width.
    fn may_be_codes(&self) -> bool {
        self.numbers > 0 && self.fixed_width == self.numbers
    }

    /// Padded numbers that seldom repeat are more likely a counter or a time of day.
    fn has_codes(&self) -> bool {
        let repeat = |levels: &LevelCounts| self.may_grow || !levels.name_rows();
        self.may_be_codes() && self.has_leading_zero && self.levels.as_ref().is_some_and(repeat)
    }

    /// Whether its numbers are dates, where kinds are being settled.
    pub fn has_compact_dates(&self) -> bool {
        self.levels.is_some() && self.numbers > 0 && self.compact_dates == self.numbers
    }

    /// Whether its dates are all months or quarters, which any word beside them makes labels.
    pub fn has_only_periods(&self) -> bool {
        self.periods > 0 && self.periods == self.times + self.other_dates
    }

    pub fn values(&self) -> u64 {
        self.numbers + self.times + self.other_dates + self.words
    }

    fn add_time(&mut self, seconds: f64) {
        self.times += 1;
        self.time_sum += seconds;
    }

    pub fn add_label(&mut self, record: &Record, column: usize, spelling: &Spelling) {
        // Whether labels ever repeat shows only if all are counted, which numbers are spared.
        let counts_all = self.is_coded
            && (self.is_categorical
                || self.words + self.periods > self.numbers
                || self.may_be_codes());
        if let Some(levels) = self.levels.as_mut().filter(|it| counts_all || !it.overflowed())
            && let Some(label) = spelling.label(record, column)
        {
            levels.is_unbounded = counts_all;
            levels.add(&label);
        }
    }

    pub fn kind(&self) -> Option<ColumnKind> {
        let dates = self.times + self.other_dates;
        let distinct = self.levels.as_ref().map_or(0, LevelCounts::distinct);
        let words_are_strays =
            self.vocabulary.len() <= Self::STRAYS && distinct > 2 * self.vocabulary.len() + 1;
        if self.is_categorical {
            (distinct > 0).then_some(ColumnKind::Category)
        } else if (self.words > self.numbers + dates && !words_are_strays)
            || self.has_codes()
            || (self.has_only_periods() && self.words > 0)
            || (self.is_typed && self.words > 0 && !self.is_too_varied())
        {
            Some(ColumnKind::Category)
        } else if dates > self.numbers || self.has_compact_dates() {
            Some(ColumnKind::Time)
        } else {
            (self.numbers > 0).then_some(ColumnKind::Number)
        }
    }

    pub fn is_category(&self) -> bool {
        self.kind() == Some(ColumnKind::Category)
    }

    /// Whether, as a category, it would give no input.
    pub fn names_rows(&self) -> bool {
        if self.is_coded {
            !self.may_grow && self.levels.as_ref().is_none_or(LevelCounts::are_all_distinct)
        } else {
            self.is_too_varied()
        }
    }

    fn is_too_varied(&self) -> bool {
        self.levels.as_ref().is_none_or(|levels| levels.overflowed() || levels.name_rows())
    }

    pub fn has_room(&self) -> bool {
        self.levels.as_ref().is_some_and(|levels| !levels.overflowed())
    }

    /// The column as an input, or why it is none.
    pub fn describe(self, field: &Field) -> Result<Result<Column, &'static str>> {
        let name = &field.name;
        let mean = |sum: f64, count: u64| if sum.is_finite() { sum / count as f64 } else { 0.0 };
        let coded = |mut column: Column| {
            column.coding = self.is_coded.then(Default::default);
            column
        };
        Ok(match self.kind() {
            None => Err("has no values"),
            Some(ColumnKind::Number) => {
                let sum = self.sums[usize::from(field.mark == Some(DecimalMark::Comma))];
                Ok(coded(Column::number(name, mean(sum, self.numbers))))
            }
            Some(ColumnKind::Time) => {
                if let Some((place, text)) = self.date_readings.doubt() {
                    return Err(field.not_a_date(place, text));
                }
                let sum = self.time_sum + self.date_readings.sum() + self.compact_sum;
                let count = self.times + self.other_dates + self.compact_dates;
                Ok(coded(Column::scalar(name, ColumnKind::Time, mean(sum, count))))
            }
            Some(ColumnKind::Category) if !self.is_requested && self.names_rows() => {
                Err(LevelCounts::TOO_VARIED)
            }
            Some(ColumnKind::Category) if self.is_coded => {
                Ok(self.levels.unwrap_or_default().into_coded_column(name, self.may_grow))
            }
            Some(ColumnKind::Category) if !self.has_room() => {
                let name = quote(name);
                let limit = Column::MAX_LEVELS;
                let problem =
                    format!("has more than {limit} levels, which is the limit of a `raw` fit");
                return Err(Error::setting("categorical", format!("{name} {problem}")));
            }
            Some(ColumnKind::Category) => Ok(self.levels.unwrap_or_default().into_column(name)),
        })
    }

    /// Whether further rows of a stream would tell little that is needed.
    pub fn is_clear(&self, aim: Aim<'_>) -> bool {
        match aim {
            _ if self.date_readings.doubt().is_some() => matches!(aim, Aim::Marks),
            Aim::Kinds(_) if self.is_category() || self.has_only_periods() => !self.has_room(),
            Aim::Kinds(_) | Aim::Numbers => self.kind().is_some(),
            Aim::Marks => true,
        }
    }

    pub fn mark(&self) -> Option<DecimalMark> {
        match self.evidence {
            [0, 0] => None,
            [point, comma] if point >= comma => Some(DecimalMark::Point),
            _ => Some(DecimalMark::Comma),
        }
    }
}
