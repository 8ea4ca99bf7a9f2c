//! Grids in files of their own.

use super::check_size;
use crate::{
    Grid, Result,
    data::{
        MAX_GRID, Options, Source,
        format::{ReadStep, Record},
        invalid,
        reader::about,
        roles::{Roles, row_names},
        survey::{Aim, Survey},
        table::Table,
    },
    schema::fold,
};

/// The most coordinates of a point.
const MAX_DIM: usize = 64;

/// Reads a grid from a table with a row for each point and a column for each coordinate, or from
/// one row of positions.
///
/// A column named `weight` gives the quadrature weights. Without it, positions on a line get the
/// trapezoid rule's, and points in more dimensions equal ones that add up to 1.
///
/// ```
/// use kernstream::data::{Source, read_grid};
///
/// let grid = read_grid(Source::stream("grid", &b"x,y,weight\n0,0,0.25\n0,1,0.75\n"[..]))?;
/// assert_eq!((grid.dim(), grid.weights()), (2, &[0.25, 0.75][..]));
/// # Ok::<(), kernstream::Error>(())
/// ```
///
/// # Errors
/// If a cell is not a number, a position on a line stands twice, or a weight is not positive.
pub fn read_grid(source: Source) -> Result<Grid> {
    let name = source.name().to_owned();
    read(source).map_err(|error| about(&name, error))
}

fn read(source: Source) -> Result<Grid> {
    let mut table = Table::open(source, &Options::default(), None)?;
    // A lone row 0, 1, 2 is positions here, not the header that pandas gives an array.
    let numeric_header: Option<Vec<f64>> = table
        .header
        .as_ref()
        .and_then(|names| names.iter().map(|name| name.parse().ok()).collect());
    let is_weight = |name: &String| ["weight", "weights", "w"].contains(&&*fold(name));
    let weight = table.names.iter().position(is_weight);
    let unused = row_names(&table);
    let columns: Vec<_> =
        (0..table.names.len()).filter(|column| !unused.contains(column)).collect();
    let survey = Survey::take(&mut table, &Roles::of_inputs(columns.clone()), Aim::Marks)?;
    let mut fields: Vec<_> = columns.iter().map(|&column| survey.field(&table, column)).collect();
    let mut record = Record::default();
    let mut rows = 0;
    let mut points = Vec::new();
    let mut weights = Vec::new();
    loop {
        match table.step(&mut record)? {
            ReadStep::Row if !record.is_blank() => rows += 1,
            ReadStep::Bad(problem) => return Err(invalid(problem)),
            ReadStep::End => break,
            _ => continue,
        }
        for field in &mut fields {
            let value = field
                .number(&record)?
                .ok_or_else(|| field.error(&record, "the value is missing"))?;
            if Some(field.index) == weight { weights.push(value) } else { points.push(value) }
        }
        check_size(rows)?;
        if points.len() > MAX_GRID * MAX_DIM {
            return Err(invalid(format!("a grid's points have at most {MAX_DIM} coordinates")));
        }
    }
    let dim = columns.len() - usize::from(weight.is_some());
    let grid = match (rows, numeric_header) {
        (0, Some(positions)) => Grid::trapezoid(&positions),
        _ if weight.is_some() => Grid::new(dim, &points, &weights),
        _ if dim == 1 || rows == 1 => Grid::trapezoid(&points),
        _ => Grid::new(dim, &points, &vec![1.0 / rows as f64; rows]),
    }?;
    check_size(grid.len())?;
    Ok(grid)
}
