//! The eigenfunctions of a cube: their frequencies, lowest first, and a grid to see them on.

use std::f64::consts::{PI, SQRT_2};

use crate::engine::modal::Waves;

pub(crate) type Frequency = [i32; Waves::MAX_DIM];

/// The first `count` frequencies other than 0 that `is_wanted`, by length.
pub(crate) fn lowest_frequencies(
    dim: usize,
    count: usize,
    is_wanted: impl Fn(&Frequency) -> bool,
) -> Vec<Frequency> {
    let length_sq = |k: &Frequency| k.iter().map(|&k| i64::from(k).pow(2)).sum::<i64>();
    let mut reach: i32 = 1;
    loop {
        let mut found = vec![Frequency::default()];
        for axis in 0..dim {
            let along = |k: Frequency| {
                (-reach..=reach).map(move |step| {
                    std::array::from_fn(|it| if it == axis { step } else { k[it] })
                })
            };
            found = found
                .into_iter()
                .flat_map(along)
                .filter(|k| length_sq(k) <= i64::from(reach).pow(2))
                .collect();
        }
        found.retain(|k| length_sq(k) > 0 && is_wanted(k));
        if found.len() >= count {
            found.sort_by_key(length_sq);
            found.truncate(count);
            return found;
        }
        reach += reach / 2 + 1;
    }
}

/// The same even positions from 0 to 1 along each axis.
#[derive(Clone, Copy)]
pub(crate) struct Cube {
    pub side: usize,
    pub dim: usize,
}

impl Cube {
    pub fn len(self) -> usize {
        self.side.saturating_pow(self.dim as u32)
    }

    /// The coordinates, point after point.
    pub fn points(self) -> Vec<f64> {
        (0..self.len())
            .flat_map(|point| self.indices(point))
            .map(|i| i as f64 / (self.side - 1) as f64)
            .collect()
    }

    /// Values on the grid, times the trapezoid rule's weights.
    pub fn weighted(self, values: &[f64]) -> Vec<f64> {
        let last = self.side - 1;
        let weight = |i: usize| if i == 0 || i == last { 0.5 } else { 1.0 } / last as f64;
        values
            .iter()
            .enumerate()
            .map(|(point, value)| self.indices(point).map(weight).product::<f64>() * value)
            .collect()
    }

    /// Row j − 1 is j^power times the j-th product of cosines on the grid: on a line, √2 cos πjt.
    /// Only frequencies below `limit` are used, and there must be enough of them.
    pub fn cosines(self, modes: usize, power: f64, limit: usize) -> Vec<f64> {
        let points = self.points();
        let mut rows = Vec::new();
        let is_wanted = |k: &Frequency| k.iter().all(|&k| (0..limit as i32).contains(&k));
        for (j, k) in (1..).zip(lowest_frequencies(self.dim, modes, is_wanted)) {
            let waves = k.iter().filter(|&&k| k > 0);
            let height = waves.fold(libm::pow(f64::from(j), power), |height, _| SQRT_2 * height);
            rows.extend(points.chunks(self.dim).map(|point| {
                point
                    .iter()
                    .zip(k)
                    .fold(height, |value, (t, k)| value * libm::cos(PI * f64::from(k) * t))
            }));
        }
        rows
    }

    fn indices(self, point: usize) -> impl Iterator<Item = usize> {
        (0..self.dim as u32).map(move |axis| point / self.side.pow(axis) % self.side)
    }
}
