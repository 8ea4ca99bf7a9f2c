//! Seeded orders of rows, and which rows are held out.

use std::collections::{HashMap, HashSet};

use rand::{SeedableRng, rngs::ChaCha8Rng, seq::SliceRandom};

use super::{Settings, rows::View};
use crate::hash::hash;

/// A fold is this part of the rows, up to [`MAX_FOLD`] of them.
const PARTS: usize = 6;
const MAX_FOLD: usize = 3000;
/// Further folds are used until about this many rows are held out.
const ENOUGH_HELD_OUT: usize = 1500;

/// What random numbers are drawn for. No draw depends on an earlier one, so a fit can resume
/// anywhere without saving a generator.
#[derive(Clone, Copy)]
pub(super) enum Draw {
    Sample,
    Pass(usize),
    MetricStep(usize),
}

impl Draw {
    pub fn generator(self, seed: u64) -> ChaCha8Rng {
        let mut generator = ChaCha8Rng::seed_from_u64(seed);
        generator.set_stream(match self {
            Self::Sample => 0,
            Self::Pass(pass) => 1 << 62 | pass as u64,
            Self::MetricStep(step) => 2 << 62 | step as u64,
        });
        generator
    }

    fn permutation(self, seed: u64, len: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..len).collect();
        order.shuffle(&mut self.generator(seed));
        order
    }
}

/// The order of a pass, counted from 0. One fixed order converges far more slowly than fresh ones.
pub(super) fn learning_order(settings: &Settings, pass: usize, len: usize) -> Vec<usize> {
    if settings.shuffles() {
        Draw::Pass(pass).permutation(settings.seed, len)
    } else {
        (0..len).collect()
    }
}

/// The rows that settings are chosen on, in a random order, so that any prefix is a fair sample.
///
/// In a file that repeats itself, a copy would give away the answer for a row that is held out, so
/// copies are left out.
pub(super) struct Sample {
    pub rows: Vec<usize>,
    /// Each copy, and the place in `rows` of its original.
    copies: Vec<(usize, usize)>,
}

impl Sample {
    pub fn new(data: View<'_>, seed: u64) -> Self {
        let mut order = Draw::Sample.permutation(seed, data.len());
        order.retain(|&row| data.weight(row) > 0.0);
        let mut sample = Self { rows: Vec::new(), copies: Vec::new() };
        let (mut inputs, mut places) = (HashSet::new(), HashMap::new());
        for &row in &order {
            let input = hash(0, data.input(row));
            inputs.insert(input);
            let place = *places.entry(hash(input, data.target(row))).or_insert(sample.rows.len());
            if place == sample.rows.len() {
                sample.rows.push(row);
            } else {
                sample.copies.push((row, place));
            }
        }
        // A few copies are a trait of the source, which new rows will share. So are any number where
        // one input often has several targets: equal rows are then fresh draws that happen to agree.
        let are_few = 3 * sample.copies.len() < order.len();
        let is_discrete = 4 * inputs.len() < 3 * places.len();
        if are_few || is_discrete { Self { rows: order, copies: Vec::new() } } else { sample }
    }

    /// The first `count` rows, or all of them.
    pub fn first(&self, count: usize) -> &[usize] {
        &self.rows[..count.min(self.rows.len())]
    }

    /// Whether held-out error means anything. A lone row that was centred with the others is minus
    /// their sum, so a line through all of them would predict it exactly.
    pub fn can_hold_out(&self, width: usize) -> bool {
        self.rows.len() > PARTS.min(width + 1)
    }

    /// Folds of the whole data set. A copy goes with its original.
    pub fn folds(&self, data: View<'_>) -> Folds {
        if !self.can_hold_out(data.width) {
            return Folds::none();
        }
        let by_place = Folds::leading(self.rows.len());
        let mut of_row = vec![None; data.len()];
        for (row, place) in self.rows.iter().copied().zip(0..).chain(self.copies.iter().copied()) {
            of_row[row] = by_place.of_row[place];
        }
        let rows_at = |places: &Vec<usize>| places.iter().map(|&place| self.rows[place]).collect();
        Folds { held_out: by_place.held_out.iter().map(rows_at).collect(), of_row }
    }
}

/// Disjoint sets of rows, each of which one lane never learns.
pub(super) struct Folds {
    /// The rows that each fold is scored on.
    pub held_out: Vec<Vec<usize>>,
    of_row: Vec<Option<u8>>,
}

impl Folds {
    pub fn none() -> Self {
        Self { held_out: Vec::new(), of_row: Vec::new() }
    }

    /// Folds at the start of `len` rows that are already in a random order.
    pub fn leading(len: usize) -> Self {
        let (size, count) = (Self::size(len), Self::count(len));
        let held_out = (0..count).map(|fold| (fold * size..len.min((fold + 1) * size)).collect());
        let of_row = (0..len).map(|row| (row / size < count).then_some((row / size) as u8));
        Self { held_out: held_out.collect(), of_row: of_row.collect() }
    }

    /// The rows in one fold of `len`.
    pub fn size(len: usize) -> usize {
        len.div_ceil(PARTS).clamp(1, MAX_FOLD)
    }

    /// The folds that `len` rows are given.
    pub fn count(len: usize) -> usize {
        if len < 2 { 0 } else { len.min(ENOUGH_HELD_OUT).div_ceil(Self::size(len)) }
    }

    pub fn holds_out(&self, fold: usize, row: usize) -> bool {
        self.of_row.get(row).is_some_and(|&own| own == Some(fold as u8))
    }
}
