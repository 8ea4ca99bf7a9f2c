//! The range that each drifting input had, from date to date.
//!
//! A price, a counter or a year moves on with the date. Beside an earlier date its later value would
//! make a row unlike any that was learned. Other inputs come back to where they were, and the model
//! knows their effect better than a linear trend does.

use serde::{Deserialize, Serialize};

use crate::tune::stats::Scaler;

/// The bins that a fit's dates are cut into, and the most that are kept as further rows come.
const BINS: f64 = 32.0;
const MAX_BINS: usize = 256;
/// The range at a date is that of this many bins up to it.
const WINDOW: usize = 4;
/// An input drifts if its range has clearly risen, or fallen, between this net share of all pairs of bins.
const DRIFTING: f64 = 2.0 / 3.0;
/// This share is enough if it is at its furthest yet, which a season that has turned is not.
const DRIFTING_STILL: f64 = 1.0 / 3.0;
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

    /// Drops all columns but the first so many that drift.
    pub fn keep_drifting(&mut self, most: usize) {
        let kept = (0..self.columns.len()).filter(|&index| self.drifts(index)).take(most);
        let kept: Vec<usize> = kept.collect();
        self.columns = kept.iter().map(|&index| self.columns[index]).collect();
        for bin in &mut self.bins {
            bin.ranges = kept.iter().map(|&index| bin.ranges[index]).collect();
        }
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

    /// That column's latest level by this date, carried on to it at its mean rate. `None` if it
    /// had no values around then.
    pub fn expected(&self, index: usize, time: f64) -> Option<f64> {
        let middle = |bin: &Bin| {
            let range @ [low, high] = bin.ranges[index];
            let date = self.bin_start(bin.latest).midpoint(bin.latest);
            (range != EMPTY).then(|| (date, low.midpoint(high)))
        };
        let first = self.bins.iter().find_map(middle)?;
        let last = self.bins.iter().rev().find_map(middle)?;
        let rate = (last.1 - first.1) / (last.0 - first.0).max(self.step);
        let earlier = &self.bins[..self.bins.partition_point(|bin| bin.latest < time)];
        let latest = earlier.iter().rev().take(WINDOW).filter_map(middle);
        let carried = latest.map(|(date, level)| level + rate * (time - date));
        carried.clone().next().map(|_| Scaler::of(carried).mean)
    }

    /// How far the middle of that column's range has wandered.
    pub fn drift(&self, index: usize) -> f64 {
        let [low, high] =
            self.ranges(index).map(|[low, high]| [low.midpoint(high); 2]).fold(EMPTY, union);
        (high - low).max(0.0)
    }

    /// Whether a deserialised one suits rows of this width.
    pub fn fits(&self, width: usize) -> bool {
        self.step > 0.0
            && self.columns.iter().all(|&column| column < width)
            && self.bins.iter().all(|bin| bin.ranges.len() == self.columns.len())
    }

    fn drifts(&self, index: usize) -> bool {
        let ranges: Vec<[f64; 2]> = self.ranges(index).collect();
        let mut net_rises = 0.0;
        for (bin, later) in ranges.iter().enumerate() {
            let rise = |earlier: &[f64; 2]| {
                f64::from(later[0] > earlier[1]) - f64::from(later[1] < earlier[0])
            };
            net_rises += ranges[..bin].iter().map(rise).sum::<f64>();
        }
        let pairs = ranges.len() * ranges.len().saturating_sub(1) / 2;
        let side = usize::from(net_rises > 0.0);
        let furthest = |bins| ranges.iter().rev().take(bins).copied().fold(EMPTY, union)[side];
        let is_furthest = furthest(WINDOW) == furthest(ranges.len());
        net_rises.abs() > pairs as f64 * if is_furthest { DRIFTING_STILL } else { DRIFTING }
    }

    fn ranges(&self, index: usize) -> impl Iterator<Item = [f64; 2]> {
        self.bins.iter().map(move |bin| bin.ranges[index]).filter(|&range| range != EMPTY)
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
    fn only_a_counter_drifts_and_is_taken_back_to_its_date() {
        let mut envelope = Envelope::new((0..5).collect(), 0.0, 640.0);
        for day in (0..640).rev().map(f64::from) {
            let season = (day / 250.0).sin();
            let late_flag = f64::from(day > 400.0 && day % 2.0 == 0.0);
            envelope.cover(day, &[day % 7.0, season, late_flag, -day, f64::NAN]);
        }
        envelope.keep_drifting(5);
        assert_eq!(envelope.columns, [3]);
        assert_eq!(envelope.clamp(0, 309.0, -700.0), -309.0);
        assert_eq!(envelope.drift(0), 620.0);
    }
}
