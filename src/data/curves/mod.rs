//! Curves: a row each (wide), or a point a row (long).

mod grid_file;
mod header;
mod long;
mod positions;
mod resample;
mod wide;

pub use grid_file::read_grid;
pub use positions::from_names as grid_positions;

use super::{MAX_GRID, batch::Encoder, invalid, roles, table::Table};
use crate::{Error, Grid, Result, Schema};

/// Settles a schema and its grid on the table's first rows.
pub(super) fn encoder(table: &mut Table) -> Result<Box<dyn Encoder>> {
    Ok(match chosen_long_columns(table)? {
        Some(columns) => Box::new(long::Long::new(table, columns)?),
        None => Box::new(wide::Wide::new(table)?),
    })
}

/// Brings the table's curves, of either shape, onto the grid of `schema`.
pub(super) fn matching(
    table: &mut Table,
    schema: &Schema,
    grid: &Grid,
    with_targets: bool,
) -> Result<Box<dyn Encoder>> {
    let mut columns = chosen_long_columns(table)?;
    if schema.columns().len() > grid.len() {
        if columns.is_some()
            || table.options.grid.as_ref().is_some_and(|given| given.len() != grid.len())
        {
            let problem = "the model reads more than one curve a row, or other columns too, so it \
                           needs the columns that it was trained on: leave out `long` and `grid`";
            return Err(invalid(problem));
        }
        return Ok(Box::new(wide::Wide::by_name(table, schema, with_targets)?));
    }
    if let (None, Some(long)) = (columns, &schema.origin.long) {
        if table.header.is_none() && table.options.grid.is_none() {
            roles::name_by_position(table, schema)?;
        }
        let lookup = table.lookup();
        if let [Some(id), Some(position), Some(value)] =
            long.columns.each_ref().map(|n| lookup.find(n))
        {
            columns = Some([id, position, value]);
        }
    }
    Ok(match columns {
        Some(columns) => {
            Box::new(long::Long::matching(table, columns, schema, grid, with_targets)?)
        }
        None => Box::new(wide::Wide::matching(table, schema, grid, with_targets)?),
    })
}

fn chosen_long_columns(table: &Table) -> Result<Option<[usize; 3]>> {
    let Some(choices) = &table.options.long else { return Ok(None) };
    let columns = table.select("long", choices)?.try_into();
    columns
        .map(Some)
        .map_err(|_| Error::setting("long", "needs three columns: id, position and value"))
}

fn check_size(points: usize) -> Result<()> {
    if points > MAX_GRID {
        return Err(invalid(format!(
            "the grid has more than {MAX_GRID} points, which is the limit"
        )));
    }
    Ok(())
}

/// The grid with its points in ascending order if they lie on a line, and where each came from.
fn ascending(grid: &Grid) -> Result<(Grid, Vec<usize>)> {
    let mut order: Vec<usize> = (0..grid.len()).collect();
    if grid.dim() > 1 {
        return Ok((grid.clone(), order));
    }
    order.sort_by(|&a, &b| grid.points()[a].total_cmp(&grid.points()[b]));
    let sorted = |values: &[f64]| order.iter().map(|&index| values[index]).collect::<Vec<_>>();
    Ok((Grid::new(1, &sorted(grid.points()), &sorted(grid.weights()))?, order))
}

/// `count` evenly spaced positions from `first` to `last`.
fn even_positions(first: f64, last: f64, count: usize) -> Vec<f64> {
    let fraction = |index: usize| index as f64 / (count.max(2) - 1) as f64;
    (0..count).map(fraction).map(|part| first * (1.0 - part) + last * part).collect()
}
