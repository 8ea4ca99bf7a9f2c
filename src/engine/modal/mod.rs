//! The recursion in a problem's eigenbasis, on samples that the engine draws for itself.
//!
//! There a function is one short vector, and a sample is a pure function of its seed, replicate and
//! index. So nothing but the steps goes to a device, and nothing but a few distances comes back.
//! The state is the *error* e = f − f*, whose small values keep their digits:
//!
//! ```text
//! p        = e, or for Nesterov's momentum e − γβw
//! residual = z · (p − course · drift) − noise
//! w    ← βw + λ (p + f*) + the batch's mean of residual · z
//! e    ← e − γw
//! mean ← mean + share · (e − mean)
//! ```

mod counter;
mod distribution;
pub(super) mod reference;

use std::{ops::Range, sync::Arc};

pub(crate) use counter::{Counter, Visits};
pub(crate) use distribution::{Distribution, RUN, Waves};

use crate::Result;

/// Work is cut at multiples of this many steps, so a run that is stopped there keeps its bits.
pub(crate) const CHUNK: u64 = 256;

/// `array::from_fn`, but surely inlined, so that it takes on its caller's instruction set.
#[inline(always)]
pub(super) fn each<T: Copy + Default, const N: usize>(item: impl Fn(usize) -> T) -> [T; N] {
    let mut items = [T::default(); N];
    for (index, place) in items.iter_mut().enumerate() {
        *place = item(index);
    }
    items
}

/// One lane's numbers for one step.
#[derive(Clone, Copy)]
pub(crate) struct Move {
    pub step: f64,
    pub reg: f64,
    pub momentum: f64,
    /// The samples that it takes.
    pub batch: u64,
    /// The new iterate's part in the average.
    pub share: f64,
    /// How far along its drift the target is.
    pub course: f64,
}

/// Consecutive steps of the lanes that have not ended, whose batches are the same.
#[derive(Default)]
pub(crate) struct Steps {
    /// The samples that have been drawn before them.
    pub drawn: u64,
    pub first_lane: usize,
    /// By lane, then step.
    pub moves: Vec<Move>,
    /// What multiplies each coordinate's step. A lane has no row of them, one, or one for each step.
    pub factors: Vec<f64>,
}

/// One lane's part of some [`Steps`].
#[derive(Clone, Copy)]
pub(crate) struct LaneSteps<'a> {
    pub moves: &'a [Move],
    factors: &'a [f64],
    dim: usize,
}

/// How gradients become a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Update {
    /// One sample, one size for all coordinates, and so no need of a velocity.
    Plain,
    /// Its momentum may be 0.
    #[cfg_attr(not(feature = "lab"), allow(dead_code))]
    HeavyBall,
    Nesterov,
}

/// Lanes that see the same samples, in each of several replicates.
#[derive(Clone)]
pub(crate) struct Ensemble {
    pub distribution: Arc<Distribution>,
    pub seed: u64,
    pub replicates: Range<u32>,
    pub lanes: usize,
    pub visits: Visits,
    pub update: Update,
    /// Whether it is the mean that is measured, and not the iterate.
    pub averages: bool,
}

/// An ensemble at work. Its state is by replicate and lane: the error, its mean, and any velocity.
pub(crate) trait ModalEngine: Send {
    /// Queues some steps.
    fn advance(&mut self, steps: &Steps) -> Result<()>;

    /// Queues a reading of a lane: in each replicate, its weighted squared distance from each centre.
    fn measure(&mut self, lane: usize, weights: &[f64], centres: [&[f64]; 2]) -> Result<()>;

    /// Queues a reading of a lane: in each replicate, its mean squared residual on the first samples.
    #[cfg_attr(not(feature = "lab"), allow(dead_code))]
    fn measure_residuals(&mut self, lane: usize, samples: u32) -> Result<()>;

    /// Waits for the readings that have not been taken.
    fn readings(&mut self) -> Result<Vec<f64>>;

    /// Waits for the state. The readings must have been taken.
    fn state(&mut self) -> Result<Vec<f64>>;
}

impl Ensemble {
    pub fn channels(&self) -> usize {
        self.replicates.len() * self.lanes
    }

    /// The coordinates in a row.
    pub fn dim(&self) -> usize {
        self.distribution.target.len()
    }

    /// The rows of the state in a channel.
    pub fn rows(&self) -> usize {
        if self.update == Update::Plain { 2 } else { 3 }
    }

    /// The state in which every lane has this error, and is at rest.
    pub fn state_at(&self, error: &[f64]) -> Vec<f64> {
        let mut channel = error.repeat(2);
        channel.resize(self.rows() * self.dim(), 0.0);
        channel.repeat(self.channels())
    }

    pub fn by_lane<'a>(&self, steps: &'a Steps) -> Vec<LaneSteps<'a>> {
        let lanes = self.lanes - steps.first_lane;
        let moves = steps.moves.len() / lanes;
        let factors = steps.factors.len() / lanes;
        let of_lane = |lane: usize| LaneSteps {
            moves: &steps.moves[lane * moves..][..moves],
            factors: &steps.factors[lane * factors..][..factors],
            dim: self.dim(),
        };
        (0..lanes).map(of_lane).collect()
    }
}

impl<'a> LaneSteps<'a> {
    pub fn factor_rows(&self) -> usize {
        self.factors.len() / self.dim
    }

    /// Those of a step, if it has any.
    #[inline(always)]
    pub fn factors(&self, step: usize) -> Option<&'a [f64]> {
        let last = self.factor_rows().checked_sub(1)?;
        Some(&self.factors[step.min(last) * self.dim..][..self.dim])
    }
}
