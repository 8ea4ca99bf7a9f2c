//! Finds the curves that a header names.

use super::{check_size, positions};
use crate::{
    Grid, Result,
    data::{invalid, quote, roles::Roles, table::Table},
};

/// The fewest points of a second curve, so that `x1`, `x2` and `x3` stay columns of their own; and
/// the fewest that make a curve however many other columns there are.
const FEWEST_BESIDE: usize = 5;
const SURELY_A_CURVE: usize = 10;

/// A grid, and the column of each of its points.
pub type CurveColumns = (Grid, Vec<usize>);

/// The curve among `candidates`, if most are named for its positions.
pub fn one_curve(table: &mut Table, candidates: &[usize]) -> Result<Option<CurveColumns>> {
    let found = largest_family(table, candidates);
    let is_most = found.len() >= 2 && 2 * found.len() > candidates.len();
    is_most.then(|| curve_of(table, found)).transpose()
}

/// The curves among the inputs, in the order of their first columns. Only a coded schema can hold
/// more than one.
pub fn curves(table: &mut Table, roles: &Roles) -> Result<Vec<CurveColumns>> {
    let mut families = Vec::new();
    let mut rest = roles.inputs.clone();
    loop {
        let family = largest_family(table, &rest);
        if family.len() < if families.is_empty() { 2 } else { FEWEST_BESIDE } {
            break;
        }
        rest.retain(|column| family.iter().all(|(_, own)| own != column));
        families.push(family);
    }
    let is_sure = families.first().is_some_and(|family| family.len() >= SURELY_A_CURVE);
    let curves: Vec<CurveColumns> =
        if table.options.coded && (is_sure || 2 * rest.len() < roles.inputs.len()) {
            families.sort_by_key(|family| family[0].1);
            families.into_iter().map(|family| curve_of(table, family)).collect::<Result<_>>()?
        } else {
            if families.len() > 1 {
                table.assume(
                "the header names several curves, which only a fit that is not `raw` keeps apart",
            );
            }
            one_curve(table, &roles.inputs)?.into_iter().collect()
        };
    for (_, columns) in curves.iter().filter(|_| table.options.target.is_empty()) {
        let names = [columns[0], roles.targets[0]].map(|column| table.names[column].as_str());
        if positions::from_names(&names, &table.options).iter().all(Option::is_some) {
            let name = quote(names[1]);
            let problem = "looks like a point of the curves: name the target with `target`";
            return Err(invalid(format!("the last column, {name}, {problem}")));
        }
    }
    Ok(curves)
}

/// The most `candidates` that are named alike, each with its position.
fn largest_family(table: &Table, candidates: &[usize]) -> Vec<(f64, usize)> {
    let Some(header) = &table.header else { return Vec::new() };
    let names: Vec<_> = candidates.iter().map(|&column| header[column].as_str()).collect();
    let positions = positions::from_names(&names, &table.options).into_iter().zip(candidates);
    positions.filter_map(|(at, &column)| Some((at?, column))).collect()
}

/// Puts the columns in ascending order.
fn curve_of(table: &mut Table, mut found: Vec<(f64, usize)>) -> Result<CurveColumns> {
    check_size(found.len())?;
    let header = table.header.as_ref().unwrap_or(&table.names);
    let placed: Vec<_> = found.iter().map(|&(at, column)| (at, header[column].as_str())).collect();
    table.notices.extend(positions::check_r_signs(&placed)?);
    found.sort_by(|a, b| a.0.total_cmp(&b.0));
    if let Some(pair) = found.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        let first = pair[0].1 + 1;
        let second = pair[1].1 + 1;
        let position = pair[0].0;
        return Err(invalid(format!(
            "columns {first} and {second} are both at position {position}"
        )));
    }
    let (positions, columns): (Vec<_>, _) = found.into_iter().unzip();
    Ok((Grid::trapezoid(&positions)?, columns))
}
