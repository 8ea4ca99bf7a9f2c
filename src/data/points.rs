//! Tables in which each row is a point.

use super::{
    Batch, MAX_COLUMNS, Notice,
    batch::Encoder,
    field::Field,
    format::{Place, Record},
    invalid, quote,
    roles::{self, Labels, Outcome, Roles},
    survey::{Aim, Survey},
    table::Table,
    verbatim::Verbatim,
};
use crate::{
    Result, Schema,
    schema::{Column, ColumnKind, fold},
};

/// A stream's survey may be one row, so its imputed values follow the mean of this many.
const RUNNING_MEAN_ROWS: u32 = 10_000;

pub struct Points {
    schema: Schema,
    inputs: Vec<Input>,
    labels: Labels,
    verbatim: Option<Verbatim>,
    outcome: Outcome,
    /// The further rows that will move the imputed values.
    averaging: u32,
    /// Whether a row of bare separators is a sample, as it is when every row must be answered.
    keeps_blank_rows: bool,
}

struct Input {
    field: Field,
    /// Its cell of the row under way, which counts only once the whole row has been read.
    reading: Reading,
    averaged: u32,
    imputed: u64,
    unseen: u64,
}

#[derive(Clone, Copy)]
enum Reading {
    Value(f64),
    Level(usize),
    Missing,
    Unseen,
}

impl Points {
    /// Settles a schema on the table's first rows.
    pub fn new(table: &mut Table) -> Result<Self> {
        let roles = Roles::choose(table, &[])?;
        let categorical = table.select("categorical", &table.options.categorical)?;
        let mut survey = Survey::take(table, &roles, Aim::Kinds(&categorical))?;
        if survey.rows == 0 {
            let no_rows = || invalid("there are no rows below the header");
            return Err(survey.first_fault.unwrap_or_else(no_rows));
        }
        let (mut columns, mut fields) = (Vec::new(), Vec::new());
        let mut left_out = std::collections::BTreeMap::<_, Vec<_>>::new();
        for &index in &roles.inputs {
            let field = Field {
                remedy: "correct it, or see `missing`, `categorical` and `ignore`",
                ..survey.field(table, index)
            };
            match survey.describe(&field)? {
                Ok(column) => {
                    announce_levels(table, &column);
                    columns.push(column);
                    fields.push(field);
                }
                Err(reason) => left_out.entry(reason).or_default().push(index),
            }
        }
        left_out.iter().for_each(|(reason, columns)| table.leave_out(columns, reason));
        let roles = Roles { inputs: fields.iter().map(|field| field.index).collect(), ..roles };
        table.use_only(&roles.columns())?;
        let schema = roles.schema(table, columns)?;
        if schema.width() > MAX_COLUMNS {
            let problem = format!("give more than {MAX_COLUMNS} inputs, which is the limit");
            return Err(invalid(format!("the categories {problem}")));
        }
        let averaging = if table.is_stream() { RUNNING_MEAN_ROWS } else { 0 };
        Ok(Self { averaging, ..Self::with(schema, fields, Labels::new(table, &roles, &survey)?) })
    }

    /// Finds the columns of `schema` in the table.
    pub fn matching(table: &mut Table, schema: &Schema, with_targets: bool) -> Result<Self> {
        roles::name_by_position(table, schema)?;
        let inputs = roles::find_all(table, schema.columns().iter().map(Column::name), "input")?;
        let roles = Roles { inputs, ..Roles::matching(table, schema, with_targets)? };
        let survey = Survey::take(table, &roles, Aim::Marks)?;
        let fields = roles.inputs.iter().map(|&column| survey.field(table, column)).collect();
        let labels = Labels::new(table, &roles, &survey)?;
        Ok(Self { keeps_blank_rows: !with_targets, ..Self::with(schema.clone(), fields, labels) })
    }

    fn with(schema: Schema, fields: Vec<Field>, labels: Labels) -> Self {
        let is_numeric = schema.columns.iter().all(|column| column.kind() == ColumnKind::Number);
        let verbatim = labels.verbatim(&fields).filter(|_| is_numeric);
        let input =
            |field| Input { field, reading: Reading::Missing, averaged: 0, imputed: 0, unseen: 0 };
        let inputs = fields.into_iter().map(input).collect();
        Self {
            schema,
            inputs,
            labels,
            verbatim,
            outcome: Vec::new(),
            averaging: 0,
            keeps_blank_rows: false,
        }
    }

    /// The total of one of the inputs' counters, which it resets, and the columns that add to it.
    fn drain(&mut self, counter: fn(&mut Input) -> &mut u64) -> Option<(u64, Vec<String>)> {
        let (mut total, mut columns) = (0, Vec::new());
        for input in &mut self.inputs {
            if let count @ 1.. = std::mem::take(counter(input)) {
                total += count;
                columns.push(input.field.name.clone());
            }
        }
        (total > 0).then_some((total, columns))
    }
}

fn announce_levels(table: &mut Table, column: &Column) {
    let (name, levels) = (column.name(), column.levels());
    if !levels.is_empty() {
        table.notices.push(Notice::Categories { column: name.into(), levels: levels.into() });
    }
    // The genotypes Aa and AA differ, but North and north seldom do.
    if let Some(pair) = levels.windows(2).find(|pair| fold(&pair[0]) == fold(&pair[1])) {
        let [first, second, name] = [&pair[0], &pair[1], name].map(quote);
        table.assume(format!("kept {first} and {second} apart in {name}, alike as they are"));
    }
}

impl Encoder for Points {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn push(&mut self, record: &Record, batch: &mut Batch) -> Result<()> {
        if !self.keeps_blank_rows && record.is_blank() {
            return Ok(());
        }
        self.labels.read(record, &mut self.outcome)?;
        if !self.labels.admits(&self.outcome) {
            return Ok(());
        }
        for (input, column) in self.inputs.iter_mut().zip(&self.schema.columns) {
            input.read(record, column)?;
        }
        for (input, column) in self.inputs.iter_mut().zip(&mut self.schema.columns) {
            input.encode(column, self.averaging > 0, &mut batch.inputs);
        }
        self.averaging = self.averaging.saturating_sub(1);
        self.labels.finish(&self.outcome, self.labels.id(record), batch);
        Ok(())
    }

    fn retract(&mut self, place: Place) {
        self.inputs.iter_mut().for_each(|input| input.field.retract(place));
        self.labels.retract(place);
    }

    fn verbatim(&self) -> Option<&Verbatim> {
        self.verbatim.as_ref().filter(|_| self.averaging == 0)
    }

    fn take_notices(&mut self) -> Vec<Notice> {
        let imputed = self.drain(|input| &mut input.imputed);
        let unseen = self.drain(|input| &mut input.unseen);
        let notices = [
            self.labels.take_notice(),
            imputed.map(|(count, columns)| Notice::Imputed { count, columns }),
            unseen.map(|(count, columns)| Notice::Unseen { count, columns }),
        ];
        notices.into_iter().flatten().collect()
    }
}

impl Input {
    #[inline]
    fn read(&mut self, record: &Record, column: &Column) -> Result<()> {
        self.reading = match column.kind() {
            ColumnKind::Number => {
                self.field.number(record)?.map_or(Reading::Missing, Reading::Value)
            }
            ColumnKind::Time => self.field.time(record)?.map_or(Reading::Missing, Reading::Value),
            ColumnKind::Category => self.level(record, column)?,
        };
        Ok(())
    }

    fn level(&self, record: &Record, column: &Column) -> Result<Reading> {
        let Some(label) = self.field.label(record)? else { return Ok(Reading::Missing) };
        match column.level(&label) {
            None if self.field.strict => {
                let problem = "is an unseen category, which `strict` refuses";
                Err(self.field.error(record, format!("{} {problem}", quote(&label))))
            }
            level => Ok(level.map_or(Reading::Unseen, Reading::Level)),
        }
    }

    #[inline]
    fn encode(&mut self, column: &mut Column, averaging: bool, inputs: &mut Vec<f64>) {
        match self.reading {
            Reading::Value(value) => {
                if averaging {
                    let mean = &mut column.imputed[0];
                    self.averaged += 1;
                    *mean += (value - *mean) / f64::from(self.averaged);
                }
                inputs.push(value);
            }
            Reading::Level(level) => {
                inputs.extend((0..column.width()).map(|index| f64::from(index == level)));
            }
            Reading::Missing => {
                self.imputed += 1;
                inputs.extend_from_slice(column.imputed());
            }
            Reading::Unseen => {
                self.unseen += 1;
                inputs.extend_from_slice(column.imputed());
            }
        }
    }
}
