//! Tables in which each row is a curve, or several, and perhaps has other columns beside them.

use super::{ascending, check_size, even_positions, header, resample};
use crate::{
    Grid, Result, Schema,
    data::{
        Batch, Notice,
        batch::Encoder,
        columns::{self, Columns},
        field::Field,
        format::{Place, Record},
        invalid, list,
        roles::{self, LabelValues, Labels, Roles},
        survey::{Aim, Survey},
        table::Table,
        verbatim::Verbatim,
    },
    schema::{Column, ColumnKind},
};

const NO_POSITION: &str = "is not named for a position on the grid";
const NO_NUMBERS: &str = "does not hold numbers";

pub struct Wide {
    schema: Schema,
    /// The points of the curves, and the columns beside them.
    fields: Vec<Field>,
    covariates: Columns,
    /// The fields' positions, if they are not the schema's.
    own_positions: Option<Vec<f64>>,
    labels: Labels,
    verbatim: Option<Verbatim>,
    outcome: LabelValues,
    values: Vec<Option<f64>>,
    gaps: u64,
}

impl Wide {
    pub fn new(table: &mut Table) -> Result<Self> {
        let mut roles = Roles::choose(table, &[])?;
        let mut curves =
            if table.options.grid.is_none() { header::curves(table, &roles)? } else { Vec::new() };
        let positions_in_header = !curves.is_empty();
        let candidates = roles.inputs.clone();
        if !positions_in_header {
            let numeric = numeric(table, &roles)?;
            let (grid, order) = ascending(&grid_beside(table, numeric.len())?)?;
            curves.push((grid, order.into_iter().map(|index| numeric[index]).collect()));
        }
        let (mut grids, points): (Vec<_>, Vec<_>) = curves.into_iter().unzip();
        let points = points.concat();
        let mut others: Vec<_> = candidates.into_iter().filter(|it| !points.contains(it)).collect();
        if !table.options.coded {
            let reason = if positions_in_header { NO_POSITION } else { NO_NUMBERS };
            table.leave_out(&std::mem::take(&mut others), reason);
        }

        let categorical = table.select("categorical", &table.options.categorical)?;
        let aim = if others.is_empty() { Aim::Marks } else { Aim::Kinds(&categorical) };
        roles.inputs = [&points[..], &others].concat();
        let mut survey = Survey::take(table, &roles, aim)?;
        let (covariates, fields) = columns::describe(table, &mut survey, &others)?;
        roles.inputs = points.iter().copied().chain(fields.iter().map(|it| it.index)).collect();
        table.use_only(&roles.columns())?;
        announce(table, &grids, &covariates);

        let columns = points.iter().map(|&column| Column::number(&table.names[column], 0.0));
        let mut schema = roles.schema(table, columns.chain(covariates).collect())?;
        schema.origin.positions_in_header = positions_in_header;
        schema.further_grids = grids.split_off(1);
        schema.grid = grids.pop();
        Self::with(table, schema, &roles, &survey)
    }

    /// Finds each of the schema's columns in the table.
    pub fn by_name(table: &mut Table, schema: &Schema, with_targets: bool) -> Result<Self> {
        roles::name_by_position(table, schema)?;
        let role = if schema.is_coded() { "input" } else { "grid point" };
        let inputs = roles::find_all(table, schema.columns().iter().map(Column::name), role)?;
        let roles = Roles { inputs, ..Roles::matching(table, schema, with_targets)? };
        let survey = Survey::take(table, &roles, Aim::Marks)?;
        Self::with(table, schema.clone(), &roles, &survey)
    }

    pub fn matching(
        table: &mut Table,
        schema: &Schema,
        model: &Grid,
        with_targets: bool,
    ) -> Result<Self> {
        let lookup = table.lookup();
        let is_named = schema.columns().iter().all(|column| lookup.find(column.name()).is_some());
        let given = table.options.grid.as_ref().map(ascending).transpose()?;
        let given = given.filter(|(grid, _)| grid.points() != model.points());
        let has_positions = schema.origin.positions_in_header || schema.origin.long.is_some();
        let is_elsewhere = has_positions && table.header.is_some() && !is_named;
        if given.is_none() && !is_elsewhere {
            return Self::by_name(table, schema, with_targets);
        }
        let (grid, inputs) = other_grid(table, schema, given)?;
        check_range(&grid, model)?;
        if grid.points() != model.points() {
            let from = grid.len();
            let onto = model.len();
            table.assume(format!(
                "interpolated the curves from {from} points onto the model's {onto}"
            ));
        }
        let roles = Roles { inputs, ..Roles::matching(table, schema, with_targets)? };
        let survey = Survey::take(table, &roles, Aim::Marks)?;
        let wide = Self::with(table, schema.clone(), &roles, &survey)?;
        Ok(Self { own_positions: Some(grid.points().to_vec()), ..wide })
    }

    fn with(table: &Table, schema: Schema, roles: &Roles, survey: &Survey) -> Result<Self> {
        let mut fields: Vec<_> =
            roles.inputs.iter().map(|&column| survey.field(table, column)).collect();
        let covariates = &schema.columns[schema.curve_points()..];
        let labels = survey.labels(table, roles)?;
        Ok(Self {
            verbatim: labels.verbatim(&fields).filter(|_| covariates.is_empty()),
            covariates: Columns::new(fields.split_off(fields.len() - covariates.len()), covariates),
            schema,
            fields,
            own_positions: None,
            labels,
            outcome: Vec::new(),
            values: Vec::new(),
            gaps: 0,
        })
    }
}

/// The inputs that hold neither text nor dates, nor are categories by request.
fn numeric(table: &mut Table, roles: &Roles) -> Result<Vec<usize>> {
    let survey = Survey::take(table, roles, Aim::Numbers)?;
    let categorical = table.select("categorical", &table.options.categorical)?;
    let is_numeric = |&column: &usize| {
        survey.kind(column).is_none_or(|kind| kind == ColumnKind::Number)
            && !(table.options.coded && categorical.contains(&column))
    };
    Ok(roles.inputs.iter().copied().filter(is_numeric).collect())
}

fn announce(table: &mut Table, grids: &[Grid], covariates: &[Column]) {
    if grids.len() > 1 {
        let lengths: Vec<_> = grids.iter().map(|grid| grid.len().to_string()).collect();
        table.assume(format!(
            "read {} curves a row, of {} points",
            grids.len(),
            lengths.join(" and ")
        ));
    }
    if !covariates.is_empty() {
        let names: Vec<_> = covariates.iter().map(|column| column.name().to_owned()).collect();
        table.assume(format!(
            "took {} as inputs beside the curves; `ignore` leaves one out",
            list(&names)
        ));
    }
}

/// The user's grid, or else an even one, for curves of `count` values.
fn grid_beside(table: &mut Table, count: usize) -> Result<Grid> {
    check_size(count)?;
    match table.options.grid.clone() {
        Some(grid) if grid.len() == count => Ok(grid),
        Some(grid) => Err(misfit(&grid, count)),
        None if count < 2 => Err(invalid(format!("a curve needs at least 2 points, not {count}"))),
        None => {
            table.assume(format!(
                "no header gives the grid, so the {count} points are spaced evenly from 0 to 1; \
                 `grid` gives others"
            ));
            Grid::trapezoid(&even_positions(0.0, 1.0, count))
        }
    }
}

fn misfit(grid: &Grid, count: usize) -> crate::Error {
    let points = grid.len();
    invalid(format!(
        "the grid has {points} points, but the curves have {count} columns: see `ignore`"
    ))
}

/// The grid and columns of curves that are not sampled where the model's were.
fn other_grid(
    table: &mut Table,
    schema: &Schema,
    given: Option<(Grid, Vec<usize>)>,
) -> Result<(Grid, Vec<usize>)> {
    let lookup = table.lookup();
    let width = table.names.len();
    let mut others = roles::row_names(table);
    // What training ignored need not be here.
    let choices = table.options.ignore.iter().chain(&table.options.id).map(std::slice::from_ref);
    others.extend(choices.filter_map(|choice| table.select("ignore", choice).ok()).flatten());
    if table.header.is_some() {
        let labels = schema.targets().iter().map(String::as_str).chain(schema.weight());
        others.extend(labels.filter_map(|name| lookup.find(name)));
    }
    let inputs = (0..width).filter(|column| !others.contains(column)).collect();
    let mut roles = Roles::of_inputs(inputs);
    let Some((grid, order)) = given else {
        let problem =
            "the header gives neither the model's grid nor another: see `grid` and `long`";
        return header::one_curve(table, &roles.inputs)?.ok_or_else(|| invalid(problem));
    };
    roles::leave_out_unreadable(table, &mut roles.inputs);
    let numeric = numeric(table, &roles)?;
    roles.inputs.retain(|column| !numeric.contains(column));
    table.leave_out(&std::mem::replace(&mut roles.inputs, numeric), NO_NUMBERS);
    if table.header.is_none() {
        table.names = (1..=width).map(|number| format!("value{number}")).collect();
        if roles.inputs.len() == grid.len() + schema.targets().len() {
            let targets = roles.inputs.split_off(grid.len()).into_iter().zip(schema.targets());
            targets.for_each(|(column, name)| table.names[column].clone_from(name));
        }
    }
    if roles.inputs.len() != grid.len() {
        return Err(misfit(&grid, roles.inputs.len()));
    }
    Ok((grid, order.into_iter().map(|index| roles.inputs[index]).collect()))
}

fn check_range(grid: &Grid, model: &Grid) -> Result<()> {
    if grid.dim() > 1 || model.dim() > 1 {
        return Err(invalid("only curves on a line can be moved to the model's grid"));
    }
    let ours = resample::span(grid.points());
    let theirs = resample::span(model.points());
    let problem = match (resample::lies_within(ours, theirs), resample::lies_within(theirs, ours)) {
        (true, true) => return Ok(()),
        (true, false) => "does not cover",
        (false, _) => "reaches outside",
    };
    Err(invalid(format!(
        "the grid from {} to {} {problem} the model's range of {} to {}: see `ignore`, `grid` and `header=false`",
        ours[0], ours[1], theirs[0], theirs[1]
    )))
}

/// Adds a curve's values on the grid to `inputs`. They are at its points unless `positions` are given.
fn place(
    values: &[Option<f64>],
    positions: Option<&[f64]>,
    grid: &Grid,
    record: &Record,
    inputs: &mut Vec<f64>,
) -> Result<()> {
    let known = values.iter().flatten().count();
    if known < values.len().min(2) {
        let place = record.place;
        let count = if known == 0 { "no" } else { "only one" };
        return Err(invalid(format!("the curve on {place} has {count} value, and needs two")));
    }
    if known == values.len() && positions.is_none() {
        inputs.extend(values.iter().flatten());
    } else if grid.dim() > 1 {
        resample::fill_from_neighbours(values, grid.points(), grid.dim(), inputs);
    } else {
        let cells = positions.unwrap_or(grid.points()).iter().zip(values);
        let mut known: Vec<_> = cells.filter_map(|(&at, &value)| Some((at, value?))).collect();
        // A schema that was not read from a file may hold its grid in any order.
        known.sort_by(|a, b| a.0.total_cmp(&b.0));
        resample::interpolate(&known, grid.points(), inputs);
    }
    Ok(())
}

impl Encoder for Wide {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn push(&mut self, record: &Record, batch: &mut Batch) -> Result<()> {
        if record.is_blank() {
            return Ok(());
        }
        self.labels.read(record, &mut self.outcome)?;
        if !self.labels.admits(&self.outcome) {
            return Ok(());
        }
        self.values.clear();
        for field in &mut self.fields {
            self.values.push(field.number(record)?);
        }
        let points = self.schema.curve_points();
        let first = batch.inputs.len();
        self.covariates.read(record, &mut self.schema.columns[points..])?;
        let mut rest = &self.values[..];
        for grid in self.schema.grids() {
            let positions = self.own_positions.as_deref();
            let values;
            (values, rest) = rest.split_at(positions.map_or(grid.len(), <[f64]>::len));
            place(values, positions, grid, record, &mut batch.inputs)
                .inspect_err(|_| batch.inputs.truncate(first))?;
        }
        self.covariates.encode(&mut self.schema.columns[points..], false, &mut batch.inputs);
        self.gaps += self.values.iter().filter(|value| value.is_none()).count() as u64;
        self.labels.finish(&self.outcome, self.labels.tags(record), batch);
        Ok(())
    }

    fn retract(&mut self, place: Place) {
        self.fields.iter_mut().for_each(|field| field.retract(place));
        self.covariates.retract(place);
        self.labels.retract(place);
    }

    fn verbatim(&self) -> Option<&Verbatim> {
        self.verbatim.as_ref().filter(|_| self.own_positions.is_none())
    }

    fn take_notices(&mut self) -> Vec<Notice> {
        let count = std::mem::take(&mut self.gaps);
        let gaps = (count > 0).then_some(Notice::Interpolated { count });
        self.labels
            .take_notice()
            .into_iter()
            .chain(gaps)
            .chain(self.covariates.take_notices())
            .collect()
    }
}
