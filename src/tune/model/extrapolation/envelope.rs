//! The range that each numeric input had, from date to date.
//!
//! A price, a counter or a year moves on with the date. Beside an earlier date its later value would
//! make a row unlike any that was learned.

use serde::{Deserialize, Serialize};

/// The bins that a fit's dates are cut into, and the most that are kept as further rows come.
const BINS: f64 = 32.0;
const MAX_BINS: usize = 256;
/// The range at a date is that of this many bins up to it.
const WINDOW: usize = 4;
/// The least and the largest of no values.
const EMPTY: [f64; 2] = [f64::MAX, f64::MIN];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Envelope {
    /// The values of a row that it follows.
    pub columns: Vec<usize>,
    first: f64,
    step: f64,
    /// Those that have a row, in order.
    bins: Vec<Bin>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Bin {
    /// The date of its latest row.
    latest: f64,
    ranges: Vec<[f64; 2]>,
}

impl Envelope {
    pub fn new(columns: Vec<usize>, first: f64, span: f64) -> Self {
        Self { columns, first, step: span / BINS, bins: Vec::new() }
    }

    /// The start of the bin that a date falls in.
    pub fn bin_start(&self, time: f64) -> f64 {
        self.first + ((time - self.first) / self.step).floor() * self.step
    }

    /// Takes in a row of this date.
    pub fn cover(&mut self, time: f64, row: &[f64]) {
        let start = self.bin_start(time);
        let place = self.bins.partition_point(|bin| self.bin_start(bin.latest) < start);
        if self.bins.get(place).is_none_or(|bin| self.bin_start(bin.latest) > start) {
            self.bins.insert(place, Bin { latest: time, ranges: vec![EMPTY; self.columns.len()] });
        }
        let bin = &mut self.bins[place];
        bin.latest = bin.latest.max(time);
        for (range, &column) in bin.ranges.iter_mut().zip(&self.columns) {
            *range = union(*range, [row[column]; 2]);
        }
        self.bins.drain(..self.bins.len().saturating_sub(MAX_BINS));
    }

    /// The nearest value to this that the column at `index` had around that date.
    pub fn clamp(&self, index: usize, time: f64, value: f64) -> f64 {
        let Some(last) = self.bins.len().checked_sub(1) else { return value };
        let later = self.bins.partition_point(|bin| bin.latest < time).min(last);
        let earlier = later.saturating_sub(1);
        let [from, to] = [earlier, later].map(|bin| self.window(index, bin));
        if from == EMPTY || to == EMPTY {
            return value;
        }
        let [start, end] = [earlier, later].map(|bin| self.bins[bin].latest);
        let share =
            if start < end { ((time - start) / (end - start)).clamp(0.0, 1.0) } else { 0.0 };
        let [low, high] = [0, 1].map(|side| from[side] + share * (to[side] - from[side]));
        value.max(low).min(high)
    }

    /// How far the middle of that column's range has wandered.
    pub fn drift(&self, index: usize) -> f64 {
        let ranges = self.bins.iter().map(|bin| bin.ranges[index]).filter(|&it| it != EMPTY);
        let [low, high] = ranges.map(|[low, high]| [low.midpoint(high); 2]).fold(EMPTY, union);
        (high - low).max(0.0)
    }

    /// Whether a deserialised one suits rows of this width.
    pub fn fits(&self, width: usize) -> bool {
        self.step > 0.0
            && self.columns.iter().all(|&column| column < width)
            && self.bins.iter().all(|bin| bin.ranges.len() == self.columns.len())
    }

    fn window(&self, index: usize, last: usize) -> [f64; 2] {
        let bins = self.bins[..=last].iter().rev().take(WINDOW);
        bins.map(|bin| bin.ranges[index]).fold(EMPTY, union)
    }
}

/// A missing value adds nothing.
fn union(a: [f64; 2], b: [f64; 2]) -> [f64; 2] {
    [a[0].min(b[0]), a[1].max(b[1])]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_is_taken_back_to_its_date_and_a_steady_input_stays() {
        let mut envelope = Envelope::new(vec![0, 1, 2], 0.0, 640.0);
        for day in (0..640).rev().map(f64::from) {
            envelope.cover(day, &[day, day % 7.0, f64::NAN]);
        }
        assert_eq!(envelope.clamp(0, 309.0, 700.0), 309.0);
        assert_eq!(envelope.clamp(1, 309.0, 5.0), 5.0);
        assert_eq!(envelope.clamp(2, 309.0, 5.0), 5.0);
        assert_eq!([0, 1, 2].map(|index| envelope.drift(index)), [620.0, 0.0, 0.0]);
    }
}
