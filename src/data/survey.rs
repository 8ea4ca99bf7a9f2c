//! Looks at a table's first rows, to settle what each column holds.

use std::ops::ControlFlow;

use super::{
    DecimalMark,
    field::{Field, not_a_date},
    format::{Cell, Place, Record},
    invalid, quote,
    spelling::{Sense, Spelling},
    table::Table,
};
use crate::{
    Result,
    schema::{Column, ColumnKind, Levels},
};

/// The rows, and the cells, after which the survey of a file stops.
const FILE_ROWS: usize = 100_000;
const FILE_CELLS: usize = 1_000_000;
/// The rows after which the survey of a stream stops, if it is not settled sooner.
const STREAM_ROWS: usize = 1000;

/// How much a survey must find out.
#[derive(Clone, Copy)]
pub enum Aim<'a> {
    /// The kind, mean and levels of each column; the ones listed are categories by request.
    Kinds(&'a [usize]),
    /// Which columns hold numbers.
    Numbers,
    /// The decimal marks alone.
    Marks,
}

/// What a table's first rows hold.
pub struct Survey {
    profiles: Vec<Profile>,
    /// The mark of the table as a whole, if its columns agree.
    mark: Option<DecimalMark>,
    pub rows: usize,
}

#[derive(Default)]
struct Profile {
    numbers: u64,
    times: u64,
    other_dates: u64,
    words: u64,
    /// The numbers that only a decimal point can read, and those that only a comma can.
    evidence: [u64; 2],
    /// Whether a number such as 1.234, and one such as 1,234, could be read either way.
    doubts: [bool; 2],
    /// The sum of the numbers under each mark.
    sums: [f64; 2],
    time_sum: f64,
    first_other_date: Option<(Place, String)>,
    /// Up to a few distinct words.
    vocabulary: Vec<String>,
    /// Counted only where they may be needed.
    levels: Option<Levels>,
    is_categorical: bool,
}

impl Survey {
    /// Surveys `columns`. A stream is held up no longer than until each has shown a clear value.
    pub fn take(table: &mut Table, columns: &[usize], aim: Aim<'_>) -> Result<Self> {
        let mut profiles: Vec<_> = table.names.iter().map(|_| Profile::default()).collect();
        if let Aim::Kinds(categorical) = aim {
            columns.iter().for_each(|&column| profiles[column].levels = Some(Levels::default()));
            categorical.iter().for_each(|&column| profiles[column].is_categorical = true);
        }
        let (spelling, is_stream) = (Spelling::new(&table.options), table.is_stream());
        let file_rows = (FILE_CELLS / columns.len().max(1)).clamp(100, FILE_ROWS);
        let limit = table.options.survey.unwrap_or(if is_stream { STREAM_ROWS } else { file_rows });
        let is_hasty = is_stream && table.options.survey.is_none();
        let mark_is_given = table.options.decimal.is_some();
        let (mut rows, mut categories) = (0, Vec::new());
        table.preview(|record| {
            rows += 1;
            if rows <= limit.max(1) {
                columns.iter().for_each(|&c| profiles[c].add(record, c, &spelling));
            } else {
                // A sorted file may keep a level for its last rows.
                categories
                    .iter()
                    .for_each(|&c: &usize| profiles[c].add_label(record, c, &spelling));
            }
            if rows == limit && !is_stream {
                categories =
                    columns.iter().copied().filter(|&c| profiles[c].is_category()).collect();
            }
            categories.retain(|&column| profiles[column].has_room());
            let all = || columns.iter().map(|&column| &profiles[column]);
            let is_settled = is_hasty
                && all().all(|profile| profile.is_clear(aim))
                && (mark_is_given
                    || all().all(|profile| !profile.doubts[1])
                    || all().any(|profile| profile.mark().is_some()));
            let is_done = is_settled || (rows >= limit && categories.is_empty());
            Ok(if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        let mut marks = profiles
            .iter()
            .filter(|p| p.kind() == Some(ColumnKind::Number))
            .filter_map(Profile::mark);
        let mark = marks.next().filter(|&first| marks.all(|mark| mark == first));
        let doubtful = columns.iter().find(|&&column| profiles[column].doubts[0]);
        if let (Some(&column), None, false, true) =
            (doubtful, mark, mark_is_given, table.semicolons)
        {
            let name = quote(&table.names[column]);
            table.assume(format!(
                "read the points in {name} as decimal points; if they mark thousands, give --decimal comma"
            ));
        }
        Ok(Self { profiles, mark, rows })
    }

    /// A reader of one column.
    pub fn field(&self, table: &Table, column: usize) -> Field {
        let mut field = table.field(column);
        field.mark = field.mark.or(self.profiles[column].mark()).or(self.mark);
        field
    }

    /// What a column holds, or `None` if it has no values.
    pub fn kind(&self, column: usize) -> Option<ColumnKind> {
        self.profiles[column].kind()
    }

    /// A column as an input, or why it is none.
    pub fn describe(&mut self, field: &Field) -> Result<Result<Column, &'static str>> {
        let (profile, name) = (&mut self.profiles[field.index], &field.name);
        let mean = |sum: f64, count: u64| if sum.is_finite() { sum / count as f64 } else { 0.0 };
        Ok(match (profile.kind(), profile.levels.take()) {
            (Some(ColumnKind::Number), _) => {
                let sum = profile.sums[usize::from(field.mark == Some(DecimalMark::Comma))];
                Ok(Column::number(name, mean(sum, profile.numbers)))
            }
            (Some(ColumnKind::Time), _) => {
                if let Some((place, text)) = &profile.first_other_date {
                    let (column, name, problem) = (field.index + 1, quote(name), not_a_date(text));
                    return Err(invalid(format!("{place}, column {column} ({name}): {problem}")));
                }
                Ok(Column::scalar(name, ColumnKind::Time, mean(profile.time_sum, profile.times)))
            }
            (Some(ColumnKind::Category), Some(levels)) => match profile.is_categorical {
                true if levels.overflowed() => {
                    let (name, limit) = (quote(name), Column::MAX_LEVELS);
                    let problem = format!("has more than {limit} levels, which is the limit");
                    return Err(invalid(format!("--categorical: {name} {problem}")));
                }
                false if levels.overflowed() || levels.name_rows() => Err(Levels::TOO_VARIED),
                _ => Ok(levels.into_column(name)),
            },
            _ => Err("has no values"),
        })
    }
}

impl Profile {
    /// The distinct words that a column of numbers may hold as strays, however often.
    const STRAYS: usize = 3;

    #[inline]
    fn add(&mut self, record: &Record, column: usize, spelling: &Spelling) {
        match record.cell(column) {
            Cell::Number(_) if self.is_categorical => self.add_label(record, column, spelling),
            Cell::Number(value) => self.add_number([value; 2], spelling),
            Cell::Text(text) => {
                self.add_label(record, column, spelling);
                self.add_text(text, record.place, spelling);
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
                    _ if point != comma => self.doubts[usize::from(text.contains(','))] = true,
                    _ => {}
                }
                let values = [point.or(comma), comma.or(point)];
                self.add_number(values.map(|value| value.unwrap_or(f64::NAN)), spelling);
            }
            Sense::Time(seconds) => {
                self.times += 1;
                self.time_sum += seconds;
            }
            Sense::OtherDate => {
                self.other_dates += 1;
                self.first_other_date.get_or_insert_with(|| (place, text.into()));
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

    #[inline]
    fn add_number(&mut self, values: [f64; 2], spelling: &Spelling) {
        if !values.iter().any(|&value| spelling.is_missing_number(value)) {
            self.numbers += 1;
            self.sums = [self.sums[0] + values[0], self.sums[1] + values[1]];
        }
    }

    fn add_label(&mut self, record: &Record, column: usize, spelling: &Spelling) {
        if let Some(levels) = self.levels.as_mut().filter(|levels| !levels.overflowed()) {
            let label = record.text(column);
            if !spelling.is_missing_label(&label) {
                levels.add(&label);
            }
        }
    }

    fn kind(&self) -> Option<ColumnKind> {
        let dates = self.times + self.other_dates;
        let distinct = self.levels.as_ref().map_or(0, Levels::distinct);
        let words_are_strays =
            self.vocabulary.len() <= Self::STRAYS && distinct > 2 * self.vocabulary.len() + 1;
        if self.is_categorical {
            (distinct > 0).then_some(ColumnKind::Category)
        } else if self.words > self.numbers + dates && !words_are_strays {
            Some(ColumnKind::Category)
        } else if dates > self.numbers {
            Some(ColumnKind::Time)
        } else {
            (self.numbers > 0).then_some(ColumnKind::Number)
        }
    }

    fn is_category(&self) -> bool {
        self.kind() == Some(ColumnKind::Category)
    }

    fn has_room(&self) -> bool {
        self.levels.as_ref().is_some_and(|levels| !levels.overflowed())
    }

    /// Whether further rows of a stream would tell little that is needed.
    fn is_clear(&self, aim: Aim<'_>) -> bool {
        match aim {
            Aim::Kinds(_) if self.is_category() => !self.has_room(),
            Aim::Kinds(_) | Aim::Numbers => self.kind().is_some(),
            Aim::Marks => true,
        }
    }

    fn mark(&self) -> Option<DecimalMark> {
        match self.evidence {
            [0, 0] => None,
            [point, comma] if point >= comma => Some(DecimalMark::Point),
            _ => Some(DecimalMark::Comma),
        }
    }
}
