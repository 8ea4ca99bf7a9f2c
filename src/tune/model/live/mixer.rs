//! Least squares that forgets at the pace that has lately predicted best.

use serde::{Deserialize, Serialize};

use crate::space::dot;

/// The weights are fitted again after this many rows.
const BLOCK: usize = 32;
/// The rows that each memory spans, though none spans more than this part of all so far.
const HORIZONS: [f64; 3] = [512.0, 4096.0, f64::MAX];
const LONGEST: f64 = 0.4;
/// The rows that the memories are compared on.
const JUDGED: f64 = 1536.0;
/// The precision of each weight's prior, which is normal around 0.
const PRECISION: f64 = 25.0;
/// A mean squared error above this is more likely a change than noise, and does not stiffen them.
const MOST_NOISE: f64 = 0.5;

/// Weighs terms to predict a target.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Mixer {
    /// The rows since the last fit, each times the root of its weight: by term, and then the targets.
    block: Vec<f64>,
    block_weight: f64,
    rows: u64,
    memories: [Window; 3],
    leader: usize,
}

#[derive(Clone, Serialize, Deserialize)]
struct Window {
    /// The fading sums of products: the lower triangle, by row.
    moments: Vec<f64>,
    weight: f64,
    /// The weight of imagined rows like those, whose target was 0.
    inertia: f64,
    weights: Vec<f64>,
    /// The fading sum of the squared errors of rows before they were fitted.
    error: f64,
}

impl Mixer {
    /// It predicts 0 at first, and trusts that as if so many rows had borne it out.
    pub fn new(terms: usize, inertia: f64) -> Self {
        let memory = |horizon: f64| Window {
            moments: vec![0.0; triangle(terms + 1)],
            weight: 0.0,
            inertia: inertia.min(horizon).min(JUDGED),
            weights: vec![0.0; terms],
            error: 0.0,
        };
        let block = vec![0.0; (terms + 1) * BLOCK];
        let memories = HORIZONS.map(memory);
        Self { block, block_weight: 0.0, rows: 0, memories, leader: 0 }
    }

    /// Further terms than its own are ignored.
    #[inline]
    pub fn predict(&self, terms: &[f64]) -> f64 {
        self.memories[self.leader]
            .weights
            .iter()
            .zip(terms)
            .map(|(weight, term)| weight * term)
            .sum()
    }

    #[inline]
    pub fn learn(&mut self, terms: &[f64], target: f64, weight: f64) {
        let place = self.rows as usize % BLOCK;
        let root = weight.sqrt();
        if let [columns @ .., targets] = self.block.as_chunks_mut::<BLOCK>().0 {
            columns.iter_mut().zip(terms).for_each(|(column, term)| column[place] = root * term);
            targets[place] = root * target;
        }
        self.rows += 1;
        self.block_weight += weight;
        if place + 1 == BLOCK {
            self.fit();
        }
    }

    /// Whether a deserialised mixer weighs this many terms.
    pub fn fits(&self, terms: usize) -> bool {
        let fits =
            |it: &Window| (it.weights.len(), it.moments.len()) == (terms, triangle(terms + 1));
        self.block.len() == (terms + 1) * BLOCK
            && self.leader < HORIZONS.len()
            && self.rows < 1 << 56
            && self.memories.iter().all(fits)
    }

    fn fit(&mut self) {
        let columns = self.block.as_chunks::<BLOCK>().0;
        let rows = self.rows as f64;
        let mut moments = Vec::with_capacity(triangle(columns.len()));
        for (index, column) in columns.iter().enumerate() {
            moments.extend(columns[..=index].iter().map(|other| product(column, other)));
        }
        let kept = |horizon: f64| 1.0 / (1.0 + BLOCK as f64 / horizon);
        let weight = std::mem::take(&mut self.block_weight);
        let judged = kept((LONGEST * rows).min(JUDGED));
        for ((memory, horizon), index) in self.memories.iter_mut().zip(HORIZONS).zip(0..) {
            let kept = kept(horizon.min(HORIZONS[0].max(LONGEST * rows)));
            let squares = memory.squares(&moments);
            memory.error = judged * memory.error + squares;
            memory.moments.iter_mut().zip(&moments).for_each(|(sum, new)| *sum = kept * *sum + new);
            memory.weight = kept * memory.weight + weight;
            memory.inertia *= kept;
            // A long memory's weights move slowly, so they are solved for less often.
            if rows <= JUDGED || (self.rows / BLOCK as u64).is_multiple_of(1 << (2 * index)) {
                memory.solve();
            }
        }
        let error = |&index: &usize| self.memories[index].error;
        self.leader = (0..HORIZONS.len()).min_by(|a, b| error(a).total_cmp(&error(b))).unwrap_or(0);
    }
}

impl Window {
    /// The sum of the squared errors of its weights, on rows with these moments.
    fn squares(&self, moments: &[f64]) -> f64 {
        let row = |index: usize| moments[triangle(index)..][..=index].split_at(index);
        let of_term = |(index, weight): (usize, &f64)| {
            let (before, own) = row(index);
            weight * (2.0 * dot(before, &self.weights[..index]) + weight * own[0])
        };
        let (products, targets) = row(self.weights.len());
        let fitted: f64 = self.weights.iter().enumerate().map(of_term).sum();
        (targets[0] - 2.0 * dot(products, &self.weights) + fitted).max(0.0)
    }

    /// Factorises the moments in place, where the targets' row comes out half solved. The weights
    /// stay if rounding leaves no solution.
    fn solve(&mut self) {
        let terms = self.weights.len();
        let mut factor = self.moments.clone();
        let ridge = PRECISION * (self.squares(&self.moments) / self.weight).min(MOST_NOISE);
        let stiffening = 1.0 + 1e-12 + self.inertia / self.weight;
        for i in 0..=terms {
            let (above, row) = factor[..triangle(i + 1)].split_at_mut(triangle(i));
            for j in 0..i {
                let other = &above[triangle(j)..][..=j];
                row[j] = (row[j] - dot(&row[..j], &other[..j])) / other[j];
            }
            row[i] = (row[i] * stiffening + ridge - dot(&row[..i], &row[..i])).sqrt();
        }
        let (above, weights) = factor.split_at_mut(triangle(terms));
        for i in (0..terms).rev() {
            let row = &above[triangle(i)..][..=i];
            weights[i] /= row[i];
            (0..i).for_each(|j| weights[j] -= weights[i] * row[j]);
        }
        if weights[..terms].iter().all(|weight| weight.is_finite()) {
            self.weights.copy_from_slice(&weights[..terms]);
        }
    }
}

/// A dot product whose partial sums do not wait for each other.
fn product(a: &[f64; BLOCK], b: &[f64; BLOCK]) -> f64 {
    let sums: [f64; 8] = std::array::from_fn(|lane| {
        (0..BLOCK / 8).map(|it| a[8 * it + lane] * b[8 * it + lane]).sum()
    });
    ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))
}

fn triangle(side: usize) -> usize {
    side * (side + 1) / 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_are_found_and_then_follow_a_change() {
        let mut mixer = Mixer::new(2, 0.0);
        for (rows, truth) in [(0..20_000, [2.0, -1.0]), (20_000..24_000, [-3.0, 0.5])] {
            for t in rows.map(f64::from) {
                let terms = [(0.7 * t).sin(), (0.7 * t).sin() + (0.3 * t).cos()];
                mixer.learn(&terms, dot(&terms, &truth), 1.0);
            }
            assert!((mixer.predict(&[1.0, 0.0]) - truth[0]).abs() < 0.05);
            assert!((mixer.predict(&[0.0, 1.0]) - truth[1]).abs() < 0.05);
        }
    }
}
