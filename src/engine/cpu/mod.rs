//! The blocked algorithm in SIMD, with the instruction set chosen at run time.
//!
//! Threads divide queries, and slices of the support whose sums are added in order, so no result
//! depends on how many threads there are. Each step has the name of the shader that it mirrors.

mod ceiling;
mod curves;
mod gaussian;
mod panels;
mod points;
mod terms;
mod tile;

pub(super) use ceiling::ceiling;
pub(super) use curves::Curves;
pub(super) use points::Points;

use super::blocked::Found;
use crate::simd::Real;

/// Work below this many multiply-adds is not worth waking another thread for.
const WORTH_A_THREAD: usize = 1 << 19;

/// Runs `work` on a worker thread if it is large, from where each fork and join is far cheaper.
fn inside_pool<R: Send>(operations: usize, work: impl FnOnce() -> R + Send) -> R {
    if operations < WORTH_A_THREAD { work() } else { rayon::scope(|_| work()) }
}

/// How many of `len` queries, costing `operations` each, make one task.
fn queries_per_task(len: usize, operations: usize) -> usize {
    let share = len.div_ceil(4 * rayon::current_num_threads()).min(128);
    share.max(WORTH_A_THREAD / 4 / operations.max(1)).max(1).next_multiple_of(tile::QUERIES)
}

/// Joins lists of what was found for each sample, a list for each channel, sample by sample.
fn interleave(mut by_channel: Vec<Vec<Found>>) -> Vec<Found> {
    if by_channel.len() == 1 {
        return by_channel.swap_remove(0);
    }
    let samples = 0..by_channel[0].len();
    samples.flat_map(|sample| by_channel.iter().map(move |found| found[sample])).collect()
}

/// A dot product in `f64`, spread over enough accumulators for the compiler to vectorise it.
#[derive(Default)]
pub(super) struct Sum([f64; 16]);

impl Sum {
    #[inline(always)]
    pub fn add_products<A: Real, B: Real>(&mut self, a: &[A], b: &[B]) {
        let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
        for (a, b) in a.iter().zip(b) {
            for ((sum, &a), &b) in self.0.iter_mut().zip(a).zip(b) {
                *sum += a.into() * b.into();
            }
        }
        for (&a, &b) in a_rest.iter().zip(b_rest) {
            self.0[0] += a.into() * b.into();
        }
    }

    #[inline(always)]
    pub fn total(mut self) -> f64 {
        for half in [8, 4, 2, 1] {
            for i in 0..half {
                self.0[i] += self.0[i + half];
            }
        }
        self.0[0]
    }
}
