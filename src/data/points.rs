//! Tables in which each row is a point.

use super::{
    Batch, MAX_COLUMNS, Notice,
    batch::Encoder,
    field::Field,
    format::Record,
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
    averaged: u32,
    imputed: u64,
    unseen: u64,
}

impl Points {
    /// Settles a schema on the table's first rows.
    pub fn new(table: &mut Table) -> Result<Self> {
        let roles = Roles::choose(table, &[])?;
        let categorical = table.select("categorical", &table.options.categorical)?;
        let mut survey = Survey::take(table, &roles.columns(), Aim::Kinds(&categorical))?;
        if survey.rows == 0 {
            return Err(invalid("there are no rows below the header"));
        }
        let (mut columns, mut fields) = (Vec::new(), Vec::new());
        let mut left_out = std::collections::BTreeMap::<_, Vec<_>>::new();
        for &index in &roles.inputs {
            let field = Field {
                remedy: "correct it, or see --missing, --categorical and --ignore",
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
        let survey = Survey::take(table, &roles.columns(), Aim::Marks)?;
        let fields = roles.inputs.iter().map(|&column| survey.field(table, column)).collect();
        let labels = Labels::new(table, &roles, &survey)?;
        Ok(Self { keeps_blank_rows: !with_targets, ..Self::with(schema.clone(), fields, labels) })
    }

    fn with(schema: Schema, fields: Vec<Field>, labels: Labels) -> Self {
        let is_numeric = schema.columns.iter().all(|column| column.kind() == ColumnKind::Number);
        let verbatim = labels.verbatim(&fields).filter(|_| is_numeric);
        let input = |field| Input { field, averaged: 0, imputed: 0, unseen: 0 };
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
        for (input, column) in self.inputs.iter_mut().zip(&mut self.schema.columns) {
            input.encode(record, column, self.averaging > 0, &mut batch.inputs)?;
        }
        self.averaging = self.averaging.saturating_sub(1);
        self.labels.finish(&self.outcome, self.labels.id(record), batch);
        Ok(())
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
    fn encode(
        &mut self,
        record: &Record,
        column: &mut Column,
        averaging: bool,
        inputs: &mut Vec<f64>,
    ) -> Result<()> {
        let value = match column.kind() {
            ColumnKind::Number => self.field.number(record)?,
            ColumnKind::Time => self.field.time(record)?,
            ColumnKind::Category => {
                let start = inputs.len();
                inputs.resize(start + column.width(), 0.0);
                column.encode_level(self.level(record, column)?, &mut inputs[start..]);
                return Ok(());
            }
        };
        let mean = &mut column.imputed[0];
        match value {
            Some(value) if averaging => {
                self.averaged += 1;
                *mean += (value - *mean) / f64::from(self.averaged);
            }
            Some(_) => {}
            None => self.imputed += 1,
        }
        inputs.push(value.unwrap_or(*mean));
        Ok(())
    }

    fn level(&mut self, record: &Record, column: &Column) -> Result<Option<usize>> {
        let label = record.text(self.field.index);
        if self.field.spelling.is_missing_label(&label) {
            self.imputed += 1;
            return self.field.missing(record);
        }
        let level = column.level(&label);
        if level.is_none() && self.field.strict {
            let problem =
                format!("{} is an unseen category, which --strict refuses", quote(&label));
            return Err(self.field.error(record, problem));
        }
        self.unseen += u64::from(level.is_none());
        Ok(level)
    }
}
