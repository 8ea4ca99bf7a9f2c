//! What has been learned of each level of each category.

use std::{collections::HashMap, sync::Arc};

/// The most levels of a category that a model keeps. Any others share one statistic.
pub(super) const MAX_LEVELS: usize = 1_000_000;
/// The most summaries of the targets that have statistics.
pub(super) const SUMMARIES: usize = 3;
/// The key of the levels beyond the limit. No code has these bits, which are those of a NaN.
const OTHERS: u64 = u64::MAX - 1;

/// Evidence about a quantity whose prior is normal around 0. Evidence from separate rows adds up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Posterior {
    /// The sum of the observations' precisions, and that of each observation times its precision.
    precision: f64,
    sum: f64,
}

impl Posterior {
    pub fn observe(&mut self, value: f64, precision: f64) {
        self.precision += precision;
        self.sum += precision * value;
    }

    /// The posterior mean, under a prior of this variance.
    pub fn estimate(&self, prior: f64) -> f64 {
        self.sum * self.variance(prior)
    }

    /// The posterior variance.
    pub fn variance(&self, prior: f64) -> f64 {
        prior / (1.0 + prior * self.precision)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct LevelStats {
    pub means: [Posterior; SUMMARIES],
    pub effects: [Posterior; SUMMARIES],
}

impl LevelStats {
    /// The numbers that count when there are this many summaries.
    fn numbers(&mut self, summaries: usize) -> impl Iterator<Item = &mut f64> {
        let pairs = self.means.iter_mut().zip(&mut self.effects).take(summaries);
        pairs.flat_map(|(a, b)| [&mut a.precision, &mut a.sum, &mut b.precision, &mut b.sum])
    }
}

/// Levels by column and key. A copy costs nothing until one of the two changes.
#[derive(Clone, Debug, Default)]
pub(crate) struct LevelTable {
    known: Arc<HashMap<(usize, u64), LevelStats>>,
    /// By column, how many of them are new: all, unless these are changes to other levels.
    added: Vec<usize>,
}

impl LevelTable {
    pub fn total(&self) -> usize {
        self.known.len()
    }

    pub(super) fn knows(&self, column: usize, key: u64) -> bool {
        self.known.contains_key(&(column, key))
    }

    pub(super) fn count(&self, column: usize) -> usize {
        self.added.get(column).copied().unwrap_or(0)
    }

    /// Whether any category has had more levels than are kept.
    pub fn have_overflowed(&self) -> bool {
        self.added.iter().any(|&count| count > MAX_LEVELS)
    }

    /// Takes on the changes that a [`Draft`] made.
    pub fn commit(&mut self, changes: Self) {
        if !changes.known.is_empty() {
            Arc::make_mut(&mut self.known).extend(changes.known.iter());
            changes.added.iter().enumerate().for_each(|(column, &it)| self.add(column, it));
        }
    }

    /// Adds the evidence of other rows.
    pub(super) fn pool(&mut self, other: &Self) {
        let mut changes = Self::default();
        let mut draft = Draft { earlier: vec![self], changes: &mut changes };
        for ((column, key), mut theirs) in other.sorted() {
            let pairs = draft.admit(column, key).numbers(SUMMARIES).zip(theirs.numbers(SUMMARIES));
            pairs.for_each(|(ours, theirs)| *ours += *theirs);
        }
        self.commit(changes);
    }

    /// A row for each level: its column, the halves of its key, and its evidence.
    pub(super) fn to_array(&self, summaries: usize) -> Vec<f64> {
        let mut array = Vec::new();
        for ((column, key), mut level) in self.sorted() {
            array.extend([column as f64, (key >> 32) as f64, f64::from(key as u32)]);
            array.extend(level.numbers(summaries).map(|number| *number));
        }
        array
    }

    /// `None` unless the array is one of [`LevelTable::to_array`] for this many columns.
    pub(super) fn from_array(array: &[f64], columns: usize, summaries: usize) -> Option<Self> {
        let mut levels = Self::default();
        let rows = array.chunks_exact(3 + 4 * summaries);
        (rows.remainder().is_empty() && array.iter().all(|it| it.is_finite())).then_some(())?;
        let mut draft = Draft { earlier: Vec::new(), changes: &mut levels };
        for row in rows {
            let column = Some(row[0] as usize).filter(|&column| column < columns)?;
            let level = draft.entry(column, (row[1] as u64) << 32 | row[2] as u64);
            level.numbers(summaries).zip(&row[3..]).for_each(|(number, saved)| *number = *saved);
        }
        Some(levels)
    }

    fn add(&mut self, column: usize, count: usize) {
        self.added.resize(self.added.len().max(column + 1), 0);
        self.added[column] += count;
    }

    fn sorted(&self) -> Vec<((usize, u64), LevelStats)> {
        let mut levels: Vec<_> = self.known.iter().map(|(&key, &level)| (key, level)).collect();
        levels.sort_unstable_by_key(|&(key, _)| key);
        levels
    }
}

/// Levels with changes that are not yet committed, since their rows may still fail.
pub(crate) struct Draft<'a> {
    /// The committed levels, then earlier changes, the oldest first.
    pub earlier: Vec<&'a LevelTable>,
    pub changes: &'a mut LevelTable,
}

impl Draft<'_> {
    /// The level with this key or, in a full category, the one that all others share.
    pub(super) fn find(&self, column: usize, key: u64) -> Option<&LevelStats> {
        self.own(column, key).or_else(|| self.own(column, OTHERS))
    }

    /// Like [`Draft::find`], but a new level is taken in.
    pub(super) fn admit(&mut self, column: usize, key: u64) -> &mut LevelStats {
        let count: usize = self.layers().map(|levels| levels.count(column)).sum();
        let has_room = count < MAX_LEVELS || self.own(column, key).is_some();
        self.entry(column, if has_room { key } else { OTHERS })
    }

    fn entry(&mut self, column: usize, key: u64) -> &mut LevelStats {
        let before = self.own(column, key).copied();
        self.changes.add(column, usize::from(before.is_none()));
        let known = Arc::make_mut(&mut self.changes.known);
        known.entry((column, key)).or_insert(before.unwrap_or_default())
    }

    fn own(&self, column: usize, key: u64) -> Option<&LevelStats> {
        self.layers().find_map(|levels| levels.known.get(&(column, key)))
    }

    /// The newest first.
    fn layers(&self) -> impl Iterator<Item = &LevelTable> {
        std::iter::once(&*self.changes).chain(self.earlier.iter().rev().copied())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_past_the_limit_share_one_statistic() {
        let mut levels = LevelTable::default();
        let mut changes = LevelTable::default();
        levels.add(0, MAX_LEVELS - 1);
        let mut draft = Draft { earlier: vec![&levels], changes: &mut changes };
        for (key, value) in [(1, 5.0), (2, 1.0), (3, 2.0), (1, 5.0)] {
            draft.admit(0, key).means[0].observe(value, 1.0);
        }
        let sum = |key| draft.find(0, key).unwrap().means[0].sum;
        assert_eq!([sum(1), sum(2), sum(3), sum(4)], [10.0, 3.0, 3.0, 3.0]);
        assert!(!levels.have_overflowed());
        levels.commit(changes);
        assert!(levels.have_overflowed() && levels.known.len() == 2);
    }
}
