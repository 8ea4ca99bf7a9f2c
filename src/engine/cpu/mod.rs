//! The blocked algorithm in SIMD, with the instruction set chosen at run time.
//!
//! Threads divide queries, and slices of the support whose sums are added in order, so no result
//! depends on how many threads there are. Each step has the name of the shader that it mirrors.

mod ceiling;
mod curves;
mod gaussian;
mod modal;
mod panels;
mod points;
mod terms;
mod tile;

pub(super) use ceiling::ceiling;
pub(super) use curves::CpuCurves;
pub(super) use modal::CpuModal;
pub(super) use points::CpuPoints;

use super::blocked::Found;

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
