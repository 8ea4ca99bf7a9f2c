//! Finds near-duplicates: rows that measure one thing again, such as several scans of a sample.
//!
//! A row's near-duplicates are its few nearest rows, if just those have its very targets, or if
//! they have nearly its targets and the next row is far away. Only a table in which most rows have
//! near-duplicates is treated as one of copies: a few are a trait of the source, which new rows
//! will share.

use rayon::prelude::*;

use crate::{
    hash::mix,
    schema::ColumnKind,
    tune::{layout::Layout, rows::Rows, stats::Scaler},
};

const MIN_ROWS: usize = 12;
const MOST_DUPLICATES: usize = 15;
/// The next row must be this many times as far as the last near-duplicate.
const GAP: f32 = 5.0;
/// Targets are nearly equal within this many standard deviations.
const NEARLY: f64 = 0.25;
/// The rows that tell whether the table is one of copies, and how many in 3 of them must have
/// near-duplicates.
const PROBES: usize = 96;
const THIRDS: usize = 2;
/// The most multiply-adds in comparing every row with every other; a larger table is not searched.
const MAX_WORK: f64 = 4e10;

/// For each of `rows`, which are in a random order, the place of the first of its family; `None`
/// unless most have near-duplicates.
pub(crate) fn near_duplicates(
    layout: &Layout,
    data: Rows<'_>,
    rows: &[usize],
) -> Option<Vec<usize>> {
    if rows.len() < MIN_ROWS || (rows.len() as f64).powi(2) * data.width as f64 > MAX_WORK {
        return None;
    }
    let map = StandardisedRows::new(layout, data, rows);
    let duplicates_of =
        |places| -> Vec<_> { (0..places).into_par_iter().map(|it| map.duplicates(it)).collect() };
    let probed = duplicates_of(PROBES.min(rows.len()));
    if 3 * probed.iter().filter(|duplicates| !duplicates.is_empty()).count() < THIRDS * probed.len()
    {
        return None;
    }
    let mut firsts: Vec<usize> = (0..rows.len()).collect();
    let root = |firsts: &[usize], mut place: usize| {
        while firsts[place] != place {
            place = firsts[place];
        }
        place
    };
    for (place, duplicates) in duplicates_of(rows.len()).into_iter().enumerate() {
        for duplicate in duplicates {
            let a = root(&firsts, place);
            let b = root(&firsts, duplicate);
            firsts[a.max(b)] = a.min(b);
        }
    }
    (0..rows.len()).for_each(|place| firsts[place] = firsts[firsts[place]]);
    Some(firsts)
}

/// Rows with standardised columns.
struct StandardisedRows<'a> {
    columns: Vec<Vec<f32>>,
    targets: Vec<&'a [f64]>,
    spreads: Vec<f64>,
}

impl<'a> StandardisedRows<'a> {
    fn new(layout: &Layout, data: Rows<'a>, rows: &[usize]) -> Self {
        let standardised = |(column, kind): (usize, ColumnKind)| {
            let values = rows.iter().map(|&row| match data.input(row)[column] {
                code if kind == ColumnKind::Category => mix(0, code.to_bits()) as f64,
                value => value,
            });
            let scaler = Scaler::of(values.clone().filter(|value| !value.is_nan()));
            values.map(|it| if it.is_nan() { 0.0 } else { scaler.apply(it) as f32 }).collect()
        };
        let targets: Vec<_> = rows.iter().map(|&row| data.target(row)).collect();
        let spread = |k: usize| Scaler::of(targets.iter().map(|row| row[k])).spread;
        Self {
            columns: layout.kinds().into_iter().enumerate().map(standardised).collect(),
            spreads: (0..data.outputs).map(spread).collect(),
            targets,
        }
    }

    fn duplicates(&self, place: usize) -> Vec<usize> {
        let mut squares = vec![0.0; self.targets.len()];
        for column in &self.columns {
            let origin = column[place];
            squares
                .iter_mut()
                .zip(column)
                .for_each(|(sum, it)| *sum += (it - origin) * (it - origin));
        }
        let mut near: Vec<usize> = (0..squares.len()).filter(|&other| other != place).collect();
        let count = (MOST_DUPLICATES + 1).min(squares.len() / 4);
        let by_distance = |a: &usize, b: &usize| squares[*a].total_cmp(&squares[*b]).then(a.cmp(b));
        near.select_nth_unstable_by(count, by_distance);
        near.truncate(count);
        near.sort_by(by_distance);

        let within = |tolerance: f64| {
            let agrees = |other: &&usize| {
                let pairs = self.targets[place].iter().zip(self.targets[**other]);
                pairs.zip(&self.spreads).all(|((a, b), it)| (a - b).abs() <= tolerance * it)
            };
            near.iter().take_while(agrees).count()
        };
        let is_rare = self.targets.iter().filter(|it| **it == self.targets[place]).count()
            <= (squares.len() / 20).max(count);
        let equal = Some(within(0.0)).filter(|&equal| is_rare && equal < count);
        let stands_apart = |&len: &usize| squares[near[len]] > GAP * GAP * squares[near[len - 1]];
        let apart = (1..=within(NEARLY).min(count - 1)).rfind(stands_apart);
        near.truncate(equal.max(apart).unwrap_or(0));
        near
    }
}
