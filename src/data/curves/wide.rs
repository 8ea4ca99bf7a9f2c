//! Tables in which each row is a curve.

use super::{ascending, check_size, even_positions, positions, resample};
use crate::{
    Grid, Result, Schema,
    data::{
        Batch, Notice,
        batch::Encoder,
        field::Field,
        format::{Place, Record},
        invalid, quote,
        roles::{self, Labels, Outcome, Roles},
        survey::{Aim, Survey},
        table::Table,
        verbatim::Verbatim,
    },
    schema::{Column, ColumnKind},
};

pub struct Wide {
    schema: Schema,
    grid: Grid,
    fields: Vec<Field>,
    /// The fields' positions, if they are not the schema's.
    own_positions: Option<Vec<f64>>,
    labels: Labels,
    verbatim: Option<Verbatim>,
    outcome: Outcome,
    values: Vec<Option<f64>>,
    gaps: u64,
}

impl Wide {
    pub fn new(table: &mut Table) -> Result<Self> {
        let mut roles = Roles::choose(table, &[])?;
        let from_header =
            if table.options.grid.is_none() { grid_in_header(table, &roles)? } else { None };
        let positions_in_header = from_header.is_some();
        let (grid, survey) = match from_header {
            Some((grid, columns)) => {
                let others: Vec<_> =
                    roles.inputs.iter().copied().filter(|c| !columns.contains(c)).collect();
                table.leave_out(&others, "is not named for a position on the grid");
                roles.inputs = columns;
                (grid, Survey::take(table, &roles, Aim::Marks)?)
            }
            None => {
                let survey = keep_numeric(table, &mut roles)?;
                (grid_beside(table, roles.inputs.len())?, survey)
            }
        };
        let (grid, order) = ascending(&grid)?;
        roles.inputs = order.into_iter().map(|index| roles.inputs[index]).collect();
        let columns = roles.inputs.iter().map(|&column| Column::number(&table.names[column], 0.0));
        let mut schema = roles.schema(table, columns.collect())?;
        schema.origin.positions_in_header = positions_in_header;
        schema.grid = Some(grid.clone());
        Self::with(table, schema, grid, &roles, &survey)
    }

    pub fn matching(
        table: &mut Table,
        schema: &Schema,
        model: &Grid,
        with_targets: bool,
    ) -> Result<Self> {
        let by_name = |table: &Table| {
            roles::find_all(table, schema.columns().iter().map(Column::name), "grid point")
        };
        let given = table.options.grid.as_ref().map(ascending).transpose()?;
        let given = given.filter(|(grid, _)| grid.points() != model.points());
        let has_positions = schema.origin.positions_in_header || schema.origin.long.is_some();
        let is_elsewhere = has_positions && table.header.is_some() && by_name(table).is_err();
        if given.is_none() && !is_elsewhere {
            roles::name_by_position(table, schema)?;
            let roles =
                Roles { inputs: by_name(table)?, ..Roles::matching(table, schema, with_targets)? };
            let survey = Survey::take(table, &roles, Aim::Marks)?;
            return Self::with(table, schema.clone(), model.clone(), &roles, &survey);
        }
        let (grid, inputs) = other_grid(table, schema, given)?;
        check_range(&grid, model)?;
        if grid.points() != model.points() {
            let (from, onto) = (grid.len(), model.len());
            table.assume(format!(
                "interpolated the curves from {from} points onto the model's {onto}"
            ));
        }
        let roles = Roles { inputs, ..Roles::matching(table, schema, with_targets)? };
        let survey = Survey::take(table, &roles, Aim::Marks)?;
        let wide = Self::with(table, schema.clone(), model.clone(), &roles, &survey)?;
        Ok(Self { own_positions: Some(grid.points().to_vec()), ..wide })
    }

    fn with(
        table: &Table,
        schema: Schema,
        grid: Grid,
        roles: &Roles,
        survey: &Survey,
    ) -> Result<Self> {
        let fields: Vec<_> =
            roles.inputs.iter().map(|&column| survey.field(table, column)).collect();
        let labels = Labels::new(table, roles, survey)?;
        Ok(Self {
            schema,
            grid,
            verbatim: labels.verbatim(&fields),
            fields,
            own_positions: None,
            labels,
            outcome: Vec::new(),
            values: Vec::new(),
            gaps: 0,
        })
    }
}

/// The columns among `candidates` that are named for positions, in ascending order, and their grid.
fn named_positions(table: &mut Table, candidates: &[usize]) -> Result<Option<(Grid, Vec<usize>)>> {
    let Some(header) = &table.header else { return Ok(None) };
    let names: Vec<_> = candidates.iter().map(|&column| header[column].as_str()).collect();
    let positions = positions::from_names(&names, &table.options).into_iter().zip(candidates);
    let mut found: Vec<_> = positions.filter_map(|(at, &column)| Some((at?, column))).collect();
    if found.len() < 2 || 2 * found.len() <= candidates.len() {
        return Ok(None);
    }
    check_size(found.len())?;
    let placed: Vec<_> = found.iter().map(|&(at, column)| (at, header[column].as_str())).collect();
    table.notices.extend(positions::check_r_signs(&placed)?);
    found.sort_by(|a, b| a.0.total_cmp(&b.0));
    if let Some(pair) = found.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        let (first, second, position) = (pair[0].1 + 1, pair[1].1 + 1, pair[0].0);
        return Err(invalid(format!(
            "columns {first} and {second} are both at position {position}"
        )));
    }
    let (positions, columns): (Vec<_>, _) = found.into_iter().unzip();
    Ok(Some((Grid::trapezoid(&positions)?, columns)))
}

fn grid_in_header(table: &mut Table, roles: &Roles) -> Result<Option<(Grid, Vec<usize>)>> {
    let found = named_positions(table, &roles.inputs)?;
    if let (Some((_, columns)), []) = (&found, &table.options.target[..]) {
        let names = [columns[0], roles.targets[0]].map(|column| table.names[column].as_str());
        if positions::from_names(&names, &table.options).iter().all(Option::is_some) {
            let name = quote(names[1]);
            let problem = "looks like a point of the curves: name the target with `target`";
            return Err(invalid(format!("the last column, {name}, {problem}")));
        }
    }
    Ok(found)
}

/// Leaves the columns of text and dates out of the inputs.
fn keep_numeric(table: &mut Table, roles: &mut Roles) -> Result<Survey> {
    let survey = Survey::take(table, roles, Aim::Numbers)?;
    let is_numeric = |&column: &usize| survey.kind(column).is_none_or(|k| k == ColumnKind::Number);
    let (numeric, others): (_, Vec<_>) = roles.inputs.iter().copied().partition(is_numeric);
    table.leave_out(&others, "does not hold numbers");
    roles.inputs = numeric;
    table.use_only(&roles.columns())?;
    Ok(survey)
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
    let (lookup, width) = (table.lookup(), table.names.len());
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
        return named_positions(table, &roles.inputs)?.ok_or_else(|| invalid(problem));
    };
    roles::leave_out_unreadable(table, &mut roles.inputs);
    keep_numeric(table, &mut roles)?;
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
    let (ours, theirs) = (resample::span(grid.points()), resample::span(model.points()));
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
        let known = self.values.iter().flatten().count();
        if known < self.values.len().min(2) {
            let (place, count) = (record.place, if known == 0 { "no" } else { "only one" });
            return Err(invalid(format!("the curve on {place} has {count} value, and needs two")));
        }
        let gaps = self.values.len() - known;
        let (dim, points) = (self.grid.dim(), self.grid.points());
        if gaps == 0 && self.own_positions.is_none() {
            batch.inputs.extend(self.values.iter().flatten());
        } else if dim > 1 {
            resample::fill_from_neighbours(&self.values, points, dim, &mut batch.inputs);
        } else {
            let cells = self.own_positions.as_deref().unwrap_or(points).iter().zip(&self.values);
            let mut known: Vec<_> = cells.filter_map(|(&at, &value)| Some((at, value?))).collect();
            // A schema that was not read from a file may hold its grid in any order.
            known.sort_by(|a, b| a.0.total_cmp(&b.0));
            resample::interpolate(&known, points, &mut batch.inputs);
        }
        self.gaps += gaps as u64;
        self.labels.finish(&self.outcome, self.labels.id(record), batch);
        Ok(())
    }

    fn retract(&mut self, place: Place) {
        self.fields.iter_mut().for_each(|field| field.retract(place));
        self.labels.retract(place);
    }

    fn verbatim(&self) -> Option<&Verbatim> {
        self.verbatim.as_ref().filter(|_| self.own_positions.is_none())
    }

    fn take_notices(&mut self) -> Vec<Notice> {
        let count = std::mem::take(&mut self.gaps);
        let gaps = (count > 0).then_some(Notice::Interpolated { count });
        self.labels.take_notice().into_iter().chain(gaps).collect()
    }
}
