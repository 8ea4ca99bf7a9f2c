//! Looks at a table's first rows, to settle what each column holds.

mod date_readings;
mod profile;

use std::ops::ControlFlow;

use self::profile::Profile;
use super::{
    DecimalMark,
    field::Field,
    format::Record,
    quote,
    roles::{Labels, Roles},
    table::Table,
};
use crate::{
    Error, Result,
    schema::{Column, ColumnKind},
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
    /// Why the first row that was passed over is bad.
    pub first_fault: Option<Error>,
}

impl Survey {
    /// Surveys the columns that have a role. A stream is held up no longer than until each has
    /// shown a clear value.
    pub fn take(table: &mut Table, roles: &Roles, aim: Aim<'_>) -> Result<Self> {
        let columns = roles.columns();
        table.use_only(&columns)?;
        let mut survey = Self::of_rows(table, roles, aim, |_| Ok(()))?;
        if table.options.skips_bad_rows() {
            // The kinds tell which rows are bad, and nothing that is settled may depend on those.
            let screen = survey.screen(table, roles, aim)?;
            survey = Self::of_rows(table, roles, aim, screen)?;
        }
        let ambiguous = columns.iter().find(|&&column| survey.profiles[column].ambiguous[0]);
        if let (Some(&column), None, true) =
            (ambiguous, survey.mark.or(table.options.decimal), table.semicolons)
        {
            let name = quote(&table.names[column]);
            table.assume(format!(
                "read the points in {name} as decimal points; if they mark thousands, give `decimal=comma`"
            ));
        }
        Ok(survey)
    }

    /// Surveys the rows that pass `check`.
    fn of_rows(
        table: &mut Table,
        roles: &Roles,
        aim: Aim<'_>,
        mut check: impl FnMut(&Record) -> Result<()>,
    ) -> Result<Self> {
        let columns = roles.columns();
        let profile = |column| Profile::new(table, column, aim);
        let mut profiles: Vec<_> = (0..table.names.len()).map(profile).collect();
        let spelling = table.spelling();
        let is_stream = table.is_stream();
        let file_rows = (FILE_CELLS / columns.len().max(1)).clamp(100, FILE_ROWS);
        let limit = table.options.survey.unwrap_or(if is_stream { STREAM_ROWS } else { file_rows });
        let is_hasty = is_stream && table.options.survey.is_none();
        // A service must answer at once, and a coded column takes new levels as they come.
        let needs_no_levels = table.options.keeps_unlabelled && table.options.coded;
        let mark_is_given = table.options.decimal.or(table.remembered_mark).is_some();
        let mut rows = 0;
        let awaits_columns = needs_no_levels && table.awaits_columns();
        // Past the limit, the columns of a file that further rows may still tell of.
        let mut open = Vec::new();
        let mut first_fault = None;
        table.preview(|record| {
            if let Err(fault) = check(record) {
                first_fault.get_or_insert(fault);
                return Ok(ControlFlow::Continue(()));
            }
            rows += 1;
            if rows <= limit.max(1) {
                columns.iter().for_each(|&c| profiles[c].add(record, c, &spelling));
            } else {
                open.retain(|&c: &usize| profiles[c].add_late(record, c, &spelling, aim, limit));
            }
            if rows == limit && !is_stream {
                let is_open = |c: &usize| match profiles[*c].is_category() {
                    true => profiles[*c].has_room(),
                    false => roles.inputs.contains(c) && !profiles[*c].is_clear(aim),
                };
                open = columns.iter().copied().filter(is_open).collect();
            }
            let all = || columns.iter().map(|&column| &profiles[column]);
            let is_clear = |it: &Profile| {
                it.is_clear(aim)
                    || (needs_no_levels && (it.is_category() || it.has_only_periods()))
                    || (awaits_columns && it.kind().is_none())
            };
            let is_settled = is_hasty
                && all().all(is_clear)
                && (mark_is_given
                    || all().all(|profile| !profile.ambiguous[1])
                    || all().any(|profile| profile.mark().is_some()));
            let is_done = is_settled || (rows >= limit && open.is_empty());
            Ok(if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        let mut marks = profiles
            .iter()
            .filter(|p| p.kind() == Some(ColumnKind::Number))
            .filter_map(Profile::mark);
        let mark = marks.next().filter(|&first| marks.all(|mark| mark == first));
        table.found.has_decimal_comma = mark == Some(DecimalMark::Comma);
        for &column in &columns {
            let orders = profiles[column].date_readings.orders();
            if !orders.is_empty() {
                table.found.date_orders.insert(table.names[column].clone(), orders);
            }
        }
        Ok(Self { profiles, mark: mark.or(table.remembered_mark), rows, first_fault })
    }

    /// Tells whether a row can be read, with the columns' kinds as this survey found them.
    fn screen(
        &self,
        table: &Table,
        roles: &Roles,
        aim: Aim<'_>,
    ) -> Result<impl FnMut(&Record) -> Result<()> + use<>> {
        let settles_kinds = matches!(aim, Aim::Kinds(_));
        let checked = |&column: &usize| match self.kind(column)? {
            ColumnKind::Category if self.profiles[column].names_rows() => None,
            ColumnKind::Time if !settles_kinds => None,
            ColumnKind::Time if self.profiles[column].date_readings.doubt().is_some() => None,
            kind => Some((self.field(table, column), kind)),
        };
        let mut inputs: Vec<_> = roles.inputs.iter().filter_map(checked).collect();
        let mut labels = self.labels(table, roles)?;
        let mut outcome = Vec::new();
        Ok(move |record: &Record| {
            labels.read(record, &mut outcome)?;
            inputs.iter_mut().try_for_each(|(field, kind)| match kind {
                ColumnKind::Number => field.number(record).map(drop),
                ColumnKind::Time => field.time(record).map(drop),
                ColumnKind::Category => field.label(record).map(drop),
            })
        })
    }

    /// A reader of one column.
    pub fn field(&self, table: &Table, column: usize) -> Field {
        let mut field = table.field(column);
        field.mark = field.mark.or(self.profiles[column].mark()).or(self.mark);
        field
    }

    /// A reader of the targets, weights, ids and groups.
    pub fn labels(&self, table: &Table, roles: &Roles) -> Result<Labels> {
        Labels::new(table, roles, |column| self.field(table, column))
    }

    /// What a column holds, or `None` if it has no values.
    pub fn kind(&self, column: usize) -> Option<ColumnKind> {
        self.profiles[column].kind()
    }

    /// Whether a column's dates are numbers such as 20240131.
    pub fn has_compact_dates(&self, column: usize) -> bool {
        self.kind(column) == Some(ColumnKind::Time) && self.profiles[column].has_compact_dates()
    }

    /// A column as an input, or why it is none.
    pub fn describe(&mut self, field: &Field) -> Result<Result<Column, &'static str>> {
        std::mem::take(&mut self.profiles[field.index]).describe(field)
    }
}
