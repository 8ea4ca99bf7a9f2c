//! Decides what becomes of each recent term: a repeated point is folded into its twin, and what
//! exceeds a budget is projected. That depends on the inputs alone, so it is known before any result.

use std::{
    collections::HashMap,
    hash::{BuildHasherDefault, Hasher},
    sync::Arc,
};

use super::plan::Clock;
use crate::{
    Kernel, Result,
    engine::{
        CompactionState, Support,
        state::{
            exchange::{self, Swaps},
            landmarks::InverseFactor,
        },
    },
    hash::mix,
};

/// One compaction, which leaves no recent term. Its parts are done in the order of the fields.
pub(crate) struct Compaction {
    /// For each schedule that holds a [mean](super::Means): the share of this interval's iterates.
    pub shares: Vec<f64>,
    /// The scale of the schedule whose iterates those are.
    pub leading_scale: f64,
    /// Landmarks, each with the recent term that takes its place. If there are any, `moved_points`
    /// has the compacted and then the recent points as they then stand.
    pub swaps: Swaps,
    pub moved_points: Vec<f64>,
    /// Each recent term that has a compacted point, as that point's place and its own, in order.
    pub folds: Vec<(usize, usize)>,
    /// How many coordinates the compacted points have so far, and the points that join them.
    pub lasting_values: usize,
    pub new_points: Vec<f64>,
    /// The landmarks' factor, if any term has no compacted point and is projected.
    pub projection: Option<Arc<InverseFactor>>,
    /// For each schedule: the iterates' `sum_multiplier`, in the sums' unit.
    pub multipliers: Vec<f64>,
    pub sum_unit: f64,
}

/// Follows the points that are submitted. The first distinct ones, up to the budget, are compacted.
pub(crate) struct Compactor {
    kernel: Kernel,
    dim: usize,
    compacting: CompactionState,
    /// The compacted points and those that will be, and their places by their hashes.
    distinct: Vec<f64>,
    places: HashMap<u64, usize, BuildHasherDefault<Hashed>>,
    /// A Bloom filter of them. Under a budget nearly every point is new, and it soon says so.
    filter: Filter,
    recent: usize,
    /// The recent points, if landmarks may make way for them.
    candidates: Vec<f64>,
    folds: Vec<(usize, usize)>,
    factor: Option<Arc<InverseFactor>>,
}

impl Compactor {
    pub fn of(support: &Support) -> Option<Self> {
        Some(Self::over(
            support.kernel.clone(),
            support.dim,
            support.compacting.clone()?,
            &support.points[0],
        ))
    }

    fn over(kernel: Kernel, dim: usize, compacting: CompactionState, points: &[f64]) -> Self {
        let (compacted, recent) = points.split_at(compacting.compacted * dim);
        let mut compactor = Self {
            kernel,
            dim,
            compacting,
            distinct: compacted.to_vec(),
            places: compacted.chunks(dim).map(hash).zip(0..).collect(),
            filter: Filter::of(compacted.chunks(dim)),
            recent: 0,
            candidates: Vec::new(),
            folds: Vec::new(),
            factor: None,
        };
        compactor.follow(recent);
        compactor
    }

    /// How many more terms may gather before a compaction.
    pub fn room(&self) -> usize {
        self.compaction_interval().saturating_sub(self.recent)
    }

    pub fn compaction_interval(&self) -> usize {
        self.compacting.compaction_interval()
    }

    /// Takes these points as the next recent terms.
    pub fn follow(&mut self, points: &[f64]) {
        let dim = self.dim;
        let budget = self.compacting.budget.unwrap_or(usize::MAX);
        if self.compacting.follows {
            self.candidates.extend_from_slice(points);
        }
        for point in points.chunks_exact(dim) {
            let is_full = self.distinct.len() >= budget.saturating_mul(dim);
            if is_full && !self.filter.may_hold(point) {
                self.recent += 1;
                continue;
            }
            let key = hash(point);
            let twin =
                self.places.get(&key).filter(|&&at| self.distinct[at * dim..][..dim] == *point);
            if let Some(&place) = twin {
                self.folds.push((place, self.recent));
            } else if !is_full {
                let place = self.distinct.len() / dim;
                self.distinct.extend_from_slice(point);
                self.places.insert(key, place);
                self.filter.insert(point);
                self.folds.push((place, self.recent));
            }
            self.recent += 1;
        }
    }

    pub fn compact(
        &mut self,
        clock: &Clock,
        multipliers: Vec<f64>,
        sum_unit: f64,
    ) -> Result<Compaction> {
        let means = self.compacting.means.as_ref();
        let shares = means.map(|it| it.shares(clock.samples, self.recent)).unwrap_or_default();
        let (swaps, moved_points) = self.renew(clock.samples)?;
        let has_strays = self.folds.len() < self.recent;
        if has_strays && self.factor.is_none() {
            self.factor = Some(self.compacting.factor(&self.kernel, self.dim, &self.distinct)?);
        }
        let mut folds = std::mem::take(&mut self.folds);
        folds.sort_unstable();
        let lasting_values = self.compacting.compacted * self.dim;
        let new_points = self.distinct[lasting_values..].to_vec();
        self.compacting.compacted = self.distinct.len() / self.dim;
        self.recent = 0;
        let projection = self.factor.clone().filter(|_| has_strays);
        self.candidates.clear();
        let leading_scale = clock.scales[0];
        Ok(Compaction {
            shares,
            leading_scale,
            swaps,
            moved_points,
            folds,
            lasting_values,
            new_points,
            projection,
            multipliers,
            sum_unit,
        })
    }

    /// Makes any swaps, and follows the recent terms again as they then stand.
    fn renew(&mut self, samples: u64) -> Result<(Swaps, Vec<f64>)> {
        let Self { kernel, dim, compacting, distinct, candidates, .. } = &*self;
        let dim = *dim;
        let landmarks = &distinct[..compacting.compacted * dim];
        let swaps = exchange::Candidates {
            kernel,
            dim,
            compacting,
            landmarks,
            recent: candidates,
            samples,
        }
        .swaps()?;
        if swaps.is_empty() {
            return Ok(Default::default());
        }
        let mut points = [landmarks, candidates].concat();
        exchange::exchange(&mut points, compacting.compacted, dim, &swaps);
        *self = Self::over(
            kernel.clone(),
            dim,
            CompactionState { has_moved: true, ..compacting.clone() },
            &points,
        );
        Ok((swaps, points))
    }
}

/// A collision only leaves a repeated point unmerged, so the hash can be quick.
fn hash(point: &[f64]) -> u64 {
    // Adding zero makes −0 into 0, which it equals.
    point.iter().fold(0, |state, x| mix(state, (x + 0.0).to_bits()))
}

/// One bit for each of 2^16 classes of points.
struct Filter(Box<[u64; 1 << 10]>);

impl Filter {
    fn of<'a>(points: impl Iterator<Item = &'a [f64]>) -> Self {
        let mut filter = Self(Box::new([0; 1 << 10]));
        points.for_each(|point| filter.insert(point));
        filter
    }

    fn insert(&mut self, point: &[f64]) {
        let class = Self::class(point);
        self.0[class / 64] |= 1 << (class % 64);
    }

    fn may_hold(&self, point: &[f64]) -> bool {
        let class = Self::class(point);
        self.0[class / 64] >> (class % 64) & 1 == 1
    }

    fn class(point: &[f64]) -> usize {
        // Shifting out the sign makes −0 into 0.
        let sum = point.iter().map(|x| x.to_bits() << 1).fold(0, u64::wrapping_add);
        usize::from(mix(0, sum) as u16)
    }
}

/// Passes on a key that is a hash already.
#[derive(Default)]
struct Hashed(u64);

impl Hasher for Hashed {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytemuck::pod_read_unaligned(bytes);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
