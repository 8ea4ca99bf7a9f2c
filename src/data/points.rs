//! Tables in which each row is a point.

use super::{
    Batch, MAX_COLUMNS, Notice,
    batch::Encoder,
    columns::{self, Columns},
    field::Field,
    format::{Place, Record},
    invalid,
    roles::{self, LabelValues, Labels, Roles},
    survey::{Aim, Survey},
    table::Table,
    verbatim::Verbatim,
};
use crate::{
    Result, Schema,
    schema::{Column, ColumnKind},
};

/// A stream's survey may be one row, so its imputed values follow the mean of this many.
const RUNNING_MEAN_ROWS: u32 = 10_000;

pub struct PointEncoder {
    schema: Schema,
    inputs: Columns,
    labels: Labels,
    verbatim: Option<Verbatim>,
    outcome: LabelValues,
    /// The further rows that will move the imputed values.
    averaging: u32,
    /// Whether a row of bare separators is a sample, as it is when every row must be answered.
    keeps_blank_rows: bool,
}

impl PointEncoder {
    /// Settles a schema on the table's first rows.
    pub fn new(table: &mut Table) -> Result<Self> {
        let roles = Roles::choose(table, &[])?;
        let categorical = table.select("categorical", &table.options.categorical)?;
        let mut survey = Survey::take(table, &roles, Aim::Kinds(&categorical))?;
        if survey.rows == 0 {
            let no_rows = || invalid("there are no rows below the header");
            return Err(survey.first_fault.unwrap_or_else(no_rows));
        }
        let (columns, fields) = columns::describe(table, &mut survey, &roles.inputs)?;
        let roles = Roles { inputs: fields.iter().map(|field| field.index).collect(), ..roles };
        table.use_only(&roles.columns())?;
        let schema = roles.schema(table, columns)?;
        if schema.width() > MAX_COLUMNS {
            let problem = format!("give more than {MAX_COLUMNS} inputs, which is the limit");
            return Err(invalid(format!("the categories {problem}")));
        }
        let averaging = if table.is_stream() { RUNNING_MEAN_ROWS } else { 0 };
        Ok(Self { averaging, ..Self::with(schema, fields, survey.labels(table, &roles)?) })
    }

    /// Finds the columns of `schema` in the table.
    pub fn matching(table: &mut Table, schema: &Schema, with_targets: bool) -> Result<Self> {
        roles::name_by_position(table, schema)?;
        let inputs = roles::find_all(table, schema.columns().iter().map(Column::name), "input")?;
        let roles = Roles { inputs, ..Roles::matching(table, schema, with_targets)? };
        let survey = Survey::take(table, &roles, Aim::Marks)?;
        let fields = roles.inputs.iter().map(|&column| survey.field(table, column)).collect();
        let labels = survey.labels(table, &roles)?;
        Ok(Self { keeps_blank_rows: !with_targets, ..Self::with(schema.clone(), fields, labels) })
    }

    fn with(schema: Schema, fields: Vec<Field>, labels: Labels) -> Self {
        let is_numeric = schema.columns.iter().all(|column| column.kind() == ColumnKind::Number);
        let verbatim = labels.verbatim(&fields).filter(|_| is_numeric);
        let inputs = Columns::new(fields, &schema.columns);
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
}

impl Encoder for PointEncoder {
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
        self.inputs.read(record, &mut self.schema.columns)?;
        self.inputs.encode(&mut self.schema.columns, self.averaging > 0, &mut batch.inputs);
        self.averaging = self.averaging.saturating_sub(1);
        self.labels.finish(&self.outcome, self.labels.tags(record), batch);
        Ok(())
    }

    fn retract(&mut self, place: Place) {
        self.inputs.retract(place);
        self.labels.retract(place);
    }

    fn verbatim(&self) -> Option<&Verbatim> {
        self.verbatim.as_ref().filter(|_| self.averaging == 0)
    }

    fn take_notices(&mut self) -> Vec<Notice> {
        self.labels.take_notice().into_iter().chain(self.inputs.take_notices()).collect()
    }
}
