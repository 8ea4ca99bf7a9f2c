//! Reads the columns that stand for themselves: a point's, and those beside a curve.

use std::collections::{BTreeMap, HashSet};

use super::{
    Notice,
    field::Field,
    format::{Cell, Place, Record},
    list, quote,
    spelling::Sense,
    survey::Survey,
    table::Table,
};
use crate::{
    Result, Schema,
    schema::{Column, ColumnKind, fold, one_hot},
};

/// A reader for each of some columns of a schema.
pub struct Columns(Vec<ColumnReader>);

struct ColumnReader {
    field: Field,
    /// The codes of a coded category's levels, if it has no others.
    known: Option<HashSet<u64>>,
    /// Whether its levels are true and false, for which 1 and 0 also stand.
    is_flag: bool,
    is_unsettled: bool,
    /// Its cell of the row under way, which counts only once the whole row has been read.
    cell: CellValue,
    averaged: u32,
    imputed: u64,
    missing: u64,
    unseen: u64,
}

#[derive(Clone, Copy)]
enum CellValue {
    Value(f64),
    Level(usize),
    Code(f64),
    Missing,
    /// With its code, if the column is coded.
    Unseen(f64),
}

/// Settles what these columns of the table hold, and leaves out those that can be no input.
pub fn describe(
    table: &mut Table,
    survey: &mut Survey,
    indices: &[usize],
) -> Result<(Vec<Column>, Vec<Field>)> {
    let mut columns = Vec::new();
    let mut fields = Vec::new();
    let mut left_out = BTreeMap::<_, Vec<_>>::new();
    for &index in indices {
        let field = Field {
            remedy: "correct it, or see `missing`, `categorical` and `ignore`",
            ..survey.field(table, index)
        };
        if survey.has_compact_dates(index) && table.options.earlier_columns.is_none() {
            table.assume(format!("read the numbers in {} as dates", quote(&field.name)));
        }
        let is_named = table.header.as_ref().is_some_and(|header| !header[index].is_empty());
        let starts_late = table.awaits_columns() && is_named && survey.kind(index).is_none();
        let found = survey.describe(&field)?;
        let column = match &table.options.earlier_columns {
            Some(earlier) => found.and_then(|found| as_read_earlier(found, earlier)),
            None => found,
        };
        match column {
            Ok(column) => {
                announce_levels(table, &column);
                columns.push(column);
                fields.push(field);
            }
            Err(_) if starts_late => {
                columns.push(Column::unsettled(&field.name));
                fields.push(field);
            }
            Err(reason) => left_out.entry(reason).or_default().push(index),
        }
    }
    left_out.iter().for_each(|(reason, columns)| table.leave_out(columns, reason));
    Ok((columns, fields))
}

/// Where the two agree the column stays as it was found, since a stream's means have moved since.
fn as_read_earlier(found: Column, earlier: &Schema) -> Result<Column, &'static str> {
    let saved = earlier.columns().iter().find(|column| column.name() == found.name());
    let saved = saved.ok_or("was left out when the checkpoint began")?;
    let agrees = (saved.kind(), saved.levels()) == (found.kind(), found.levels());
    Ok(if agrees { found } else { saved.clone() })
}

fn announce_levels(table: &mut Table, column: &Column) {
    let name = column.name();
    let levels = column.levels();
    let is_open = column.coding.as_ref().is_some_and(|it| it.is_open);
    if is_open && levels.len() == Column::MAX_LEVELS {
        table.assume(format!(
            "read {} as categories, of {} levels or more",
            quote(name),
            levels.len()
        ));
    } else if is_open {
        table.assume(format!("read {} as categories, such as {}", quote(name), list(levels)));
    } else if !levels.is_empty() {
        table.notices.push(Notice::Categories { column: name.into(), levels: levels.into() });
    }
    if let Some(pair) = levels.windows(2).find(|pair| fold(&pair[0]) == fold(&pair[1])) {
        let [first, second, name] = [&pair[0], &pair[1], name].map(quote);
        table.assume(format!("kept {first} and {second} apart in {name}, alike as they are"));
    }
}

impl Columns {
    pub fn new(fields: Vec<Field>, columns: &[Column]) -> Self {
        let input = |(field, column): (Field, &Column)| {
            let is_closed = column.coding.as_ref().is_some_and(|coding| !coding.is_open);
            let known = is_closed.then(|| column.codes().map(f64::to_bits).collect());
            let is_truth = |level: &String| ["true", "false"].contains(&&*fold(level));
            ColumnReader {
                field,
                known,
                is_flag: !column.levels().is_empty() && column.levels().iter().all(is_truth),
                is_unsettled: column.is_unsettled(),
                cell: CellValue::Missing,
                averaged: 0,
                imputed: 0,
                missing: 0,
                unseen: 0,
            }
        };
        Self(fields.into_iter().zip(columns).map(input).collect())
    }

    /// Reads a row's cells, which count for nothing until they are encoded.
    #[inline]
    pub fn read(&mut self, record: &Record, columns: &mut [Column]) -> Result<()> {
        self.0.iter_mut().zip(columns).try_for_each(|(input, column)| input.read(record, column))
    }

    /// Adds the row that was read last to `inputs`. While `averaging`, it moves the columns' means.
    #[inline]
    pub fn encode(&mut self, columns: &mut [Column], averaging: bool, inputs: &mut Vec<f64>) {
        for (input, column) in self.0.iter_mut().zip(columns) {
            input.encode(column, averaging, inputs);
        }
    }

    pub fn retract(&mut self, place: Place) {
        self.0.iter_mut().for_each(|input| input.field.retract(place));
    }

    pub fn take_notices(&mut self) -> impl Iterator<Item = Notice> + use<> {
        let imputed = self.drain(|input| &mut input.imputed);
        let missing = self.drain(|input| &mut input.missing);
        let unseen = self.drain(|input| &mut input.unseen);
        let notices = [
            imputed.map(|(count, columns)| Notice::Imputed { count, columns }),
            missing.map(|(count, columns)| Notice::Missing { count, columns }),
            unseen.map(|(count, columns)| Notice::Unseen { count, columns }),
        ];
        notices.into_iter().flatten()
    }

    /// The total of one of the inputs' counters, which it resets, and the columns that add to it.
    fn drain(&mut self, counter: fn(&mut ColumnReader) -> &mut u64) -> Option<(u64, Vec<String>)> {
        let mut total = 0;
        let mut columns = Vec::new();
        for input in &mut self.0 {
            if let count @ 1.. = std::mem::take(counter(input)) {
                total += count;
                columns.push(input.field.name.clone());
            }
        }
        (total > 0).then_some((total, columns))
    }
}

impl ColumnReader {
    #[inline]
    fn read(&mut self, record: &Record, column: &mut Column) -> Result<()> {
        if self.is_unsettled {
            self.settle(record, column);
        }
        self.cell = match column.kind() {
            ColumnKind::Number => {
                self.field.number(record)?.map_or(CellValue::Missing, CellValue::Value)
            }
            ColumnKind::Time => {
                self.field.time(record)?.map_or(CellValue::Missing, CellValue::Value)
            }
            ColumnKind::Category => self.level(record, column)?,
        };
        Ok(())
    }

    #[cold]
    fn settle(&mut self, record: &Record, column: &mut Column) {
        let text = record.text(self.field.index);
        let kind = match (record.cell(self.field.index), self.field.spelling.sense(&text)) {
            (Cell::Missing, _) | (Cell::Text(_), Sense::Missing) => return,
            (Cell::Number(value), _) if self.field.spelling.is_missing_number(value) => return,
            (Cell::Time(_), _) | (_, Sense::Time(_) | Sense::Period(_) | Sense::OtherDate) => {
                ColumnKind::Time
            }
            (Cell::Text(_), Sense::Word) => ColumnKind::Category,
            _ => ColumnKind::Number,
        };
        column.settle(kind, &text);
        self.is_unsettled = false;
        self.known = None;
    }

    fn level(&self, record: &Record, column: &Column) -> Result<CellValue> {
        let Some(label) = self.field.label(record)? else { return Ok(CellValue::Missing) };
        let label = match self.is_flag.then(|| label.parse()) {
            Some(Ok(0.0)) => "false".into(),
            Some(Ok(1.0)) => "true".into(),
            _ => label,
        };
        let is_known =
            |code: f64| self.known.as_ref().is_none_or(|it| it.contains(&code.to_bits()));
        let cell = match column.coding.as_ref().map(|coding| coding.code(&label)) {
            Some(code) if is_known(code) => CellValue::Code(code),
            Some(code) => CellValue::Unseen(code),
            None => column.level(&label).map_or(CellValue::Unseen(f64::NAN), CellValue::Level),
        };
        if self.field.strict && matches!(cell, CellValue::Unseen(_)) {
            let problem = "is an unseen category, which `strict` refuses";
            return Err(self.field.error(record, format!("{} {problem}", quote(&label))));
        }
        Ok(cell)
    }

    #[inline]
    fn encode(&mut self, column: &mut Column, averaging: bool, inputs: &mut Vec<f64>) {
        let mut stand_in = |code: f64| match column.coding {
            Some(_) => inputs.push(code),
            None => one_hot(None, column.imputed().iter().copied(), inputs),
        };
        match self.cell {
            CellValue::Value(value) => {
                if averaging {
                    let mean = &mut column.imputed[0];
                    self.averaged += 1;
                    *mean += (value - *mean) / f64::from(self.averaged);
                }
                inputs.push(value);
            }
            CellValue::Level(level) => {
                one_hot(Some(level), column.imputed().iter().copied(), inputs)
            }
            CellValue::Code(code) => inputs.push(code),
            CellValue::Missing => {
                stand_in(f64::NAN);
                *if column.coding.is_some() { &mut self.missing } else { &mut self.imputed } += 1;
            }
            CellValue::Unseen(code) => {
                self.unseen += 1;
                stand_in(code);
            }
        }
    }
}
