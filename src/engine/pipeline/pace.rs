//! How rows are cut into feeds, and when a long run is worth a GPU. All of it is counted, never timed.

use crate::{
    engine::{
        Basis, CompactionState, Compute, Engine, Slopes, State,
        cost::{Cost, WORTH_A_GPU},
    },
    space::Gram,
};

/// About the most numbers in a feed. The host reads it several times, so it should stay in the cache.
const FEED_VALUES: usize = 1 << 19;
/// A GPU's feed has at least two blocks, so that they overlap, as long as it has at most this many.
const MOST_GPU_VALUES: usize = 1 << 22;
/// About the most operations in a feed of the CPU, which does nothing else in the meantime.
const CPU_FEED_WORK: u64 = 1 << 35;
/// A multiple of every engine's block, and of every engine's panel.
const BLOCK: usize = 1024;
const PANEL: usize = 64;

/// While the host confirms one feed and prepares another, a GPU has a third to work on.
pub(crate) fn queue_len(compute: &Compute) -> usize {
    if compute.engine() == Engine::Gpu { 3 } else { 1 }
}

/// The best length for a feed that follows `waiting` rows. It ends on a block boundary.
pub(crate) fn feed_len(state: &State, compute: &Compute, waiting: usize) -> usize {
    let (width, position) = match &state.basis {
        Basis::Points(support) => (support.dim, state.terms() - state.compacted()),
        Basis::Curves(slopes) => (slopes.curves.grid.len(), slopes.open_len()),
    };
    let row_values = state.channels.replicates * width + 4 * state.channels.count();
    // Curves are long, so a feed needs more numbers to be worth its fixed costs.
    let wanted = FEED_VALUES * if state.support().is_some() { 1 } else { 2 } / row_values;
    let wanted = match (compute.engine(), state.support()) {
        (Engine::Gpu, _) => wanted.max(2 * BLOCK).min(MOST_GPU_VALUES / row_values),
        (_, Some(_)) => {
            let affordable =
                CPU_FEED_WORK / ((state.terms() + 16 * BLOCK) * (row_values + 8)) as u64;
            wanted.min((affordable as usize).max(BLOCK))
        }
        (_, None) => wanted,
    };
    let interval =
        state.compacting().filter(|it| it.budget.is_some()).map(|it| it.compaction_interval());
    let period = interval.into_iter().chain([BLOCK]).find(|&period| period <= wanted);
    let wanted = wanted.max(PANEL);
    let period = period.unwrap_or(PANEL);
    let len = wanted - (position + waiting + wanted) % period;
    match rows_until_gpu(state).saturating_sub(waiting) {
        until @ 1.. if compute.has_standby() => len.min(until),
        _ => len,
    }
}

/// The rows until the run has done the work that is worth a GPU. It follows from the state alone,
/// so a resumed run changes its engine at the same sample as an unbroken one.
pub(crate) fn rows_until_gpu(state: &State) -> usize {
    let rows_for = |width, support| {
        Cost { width, lanes: state.channels.lanes(), support }.rows_for(WORTH_A_GPU)
    };
    let samples_until = |needed: usize| (needed as u64).saturating_sub(state.samples) as usize;
    let support = match &state.basis {
        Basis::Points(support) => support,
        // With the identity kernel, sending a curve costs more than learning it.
        Basis::Curves(Slopes { curves, .. }) if curves.gram == Gram::Identity => return usize::MAX,
        Basis::Curves(Slopes { curves, .. }) => {
            return samples_until(rows_for(curves.grid.len(), 0));
        }
    };
    let exact = rows_for(support.dim, usize::MAX);
    match &support.compacting {
        None => exact.saturating_sub(state.terms()),
        Some(CompactionState { budget: Some(budget), .. }) => {
            samples_until(rows_for(support.dim, *budget))
        }
        Some(compacting) if compacting.compacted >= exact => 0,
        // Repeats do not count, so this is the earliest that enough points can have been compacted.
        Some(compacting) => {
            exact
                .max(compacting.compacted + compacting.compaction_interval())
                .saturating_sub(state.terms())
                + 1
        }
    }
}
