//! The recursion in a problem's eigenbasis, on samples that the engine draws for itself.
//!
//! There a function is one short vector, and a sample is a pure function of its seed, replicate and
//! index. So nothing but the steps goes to a device, and nothing but a few distances comes back.
//! The state is the *error* e = f − f*, whose small values keep their digits:
//!
//! ```text
//! residual = z · (e − course · drift) − noise
//! e    ← e − γλ (e + f*) − γ · residual · z
//! mean ← mean + share · (e − mean)
//! ```

mod counter;
mod distribution;
mod reference;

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
    /// The new iterate's part in the average.
    pub share: f64,
    /// How far along its drift the target is.
    pub course: f64,
}

/// Lanes that see the same samples, in each of several replicates.
#[derive(Clone)]
pub(crate) struct Ensemble {
    pub distribution: Arc<Distribution>,
    pub seed: u64,
    pub replicates: Range<u32>,
    pub lanes: usize,
    pub visits: Visits,
    /// Whether it is the mean that is measured, and not the iterate.
    pub averages: bool,
}

/// An ensemble at work. Its state is by replicate and lane: the error, and then its mean.
pub(crate) trait ModalEngine: Send {
    /// Queues the steps after `time` in the lanes from `first_lane` on. `moves` is by lane, then step.
    fn advance(&mut self, time: u64, first_lane: usize, moves: &[Move]) -> Result<()>;

    /// Queues a reading of a lane: in each replicate, its weighted squared distance from each centre.
    fn measure(&mut self, lane: usize, weights: &[f64], centres: [&[f64]; 2]) -> Result<()>;

    /// Waits for the readings that have not been taken.
    fn readings(&mut self) -> Result<Vec<f64>>;

    /// Waits for the state. The readings must have been taken.
    fn state(&mut self) -> Result<Vec<f64>>;
}

impl Ensemble {
    pub fn channels(&self) -> usize {
        self.replicates.len() * self.lanes
    }
}
