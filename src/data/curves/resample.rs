//! Fills gaps in curves, and moves them to another grid.

use crate::grid::polygon_at;

/// Appends the values at `positions` of the polygon through `known`.
pub fn interpolate(known: &[(f64, f64)], positions: &[f64], values: &mut Vec<f64>) {
    values.extend(positions.iter().map(|&position| polygon_at(known, position)));
}

/// Appends `sampled`, each gap filled with the mean of the nearest values. The `points` have `dim`
/// coordinates each.
pub fn fill_from_neighbours(
    sampled: &[Option<f64>],
    points: &[f64],
    dim: usize,
    values: &mut Vec<f64>,
) {
    let fill = |gap: &[f64]| {
        let distance =
            |point: &[f64]| point.iter().zip(gap).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
        let known =
            || points.chunks(dim).zip(sampled).filter_map(|(at, v)| Some((distance(at), (*v)?)));
        // The margin keeps a lattice's neighbours together, whatever its rounding.
        let reach = known().map(|(distance, _)| distance).fold(f64::INFINITY, f64::min) * 1.01;
        let nearest: Vec<_> = known().filter(|&(distance, _)| distance <= reach).collect();
        nearest.iter().map(|(_, value)| value).sum::<f64>() / nearest.len() as f64
    };
    let cells = points.chunks(dim).zip(sampled);
    values.extend(cells.map(|(point, value)| value.unwrap_or_else(|| fill(point))));
}

/// The least and the greatest of some positions.
pub fn span(positions: &[f64]) -> [f64; 2] {
    let empty = [f64::INFINITY, f64::NEG_INFINITY];
    positions.iter().fold(empty, |[low, high], &position| [low.min(position), high.max(position)])
}

/// Whether `inner` lies within `outer`, give or take a twentieth of the latter at each end: two
/// grids over the same range seldom end at the very same place.
pub fn lies_within(inner: [f64; 2], outer: [f64; 2]) -> bool {
    let slack = (outer[1] - outer[0]) / 20.0;
    inner[0] >= outer[0] - slack && inner[1] <= outer[1] + slack
}
