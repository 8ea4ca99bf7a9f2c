//! What the CPU and GPU engines offer: one ordered queue of work on a state that they keep.

pub(super) mod compaction;
pub(super) mod plan;

use self::{compaction::Compaction, plan::StepPlan};
use super::{
    Basis, Channels, CompactionState, Feed, Frame, Iterate, Precision, Profiler, State,
    state::encoding::Encoding,
};
use crate::Result;

/// An engine that works a block at a time. It may do its work at any time until it is collected,
/// and after an error it must be dropped.
pub(super) trait Blocked: Send {
    /// Queues the learning of the first `plan.len()` rows, which gives one readback. The other rows
    /// come next, so it may prepare them.
    fn submit(&mut self, plan: &StepPlan, rows: &Feed<'_>) -> Result<()>;

    /// Queues a change of the state. Only a compaction has a readback.
    fn apply(&mut self, edit: Edit<'_>) -> Result<()>;

    /// Lets all that is queued start.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// Waits for the oldest readback alone, while later work goes on.
    fn collect(&mut self) -> Result<Readback>;

    /// Points only: every channel's stored sum at each query, by query, then channel.
    fn evaluate(&mut self, _queries: &[f64]) -> Result<Vec<f64>> {
        Err(crate::Error::Input("curves are predicted from their slope".into()))
    }
}

/// A change of an engine's state, other than learning.
pub(super) enum Edit<'a> {
    /// Folds and projects the recent terms onto the compacted ones.
    Compact(&'a Compaction),
    /// Encodes the support anew, from each replicate's `points`.
    Reframe { encoding: Encoding, points: &'a [Vec<f64>] },
    /// Keeps the channels `kept`, which make up `channels`.
    KeepLanes { channels: Channels, kept: &'a [usize] },
}

/// What an engine found for one sample in one channel.
#[derive(Clone, Copy, Default)]
pub(super) struct Found {
    pub sum: f64,
    pub increment: f64,
}

/// What the host cannot work out for itself. Each list of lists is by channel.
#[derive(Default)]
pub(super) struct Readback {
    /// Of learning: by sample, then channel.
    pub found: Vec<Found>,
    /// Of learning curves: β. Of a compaction: the compacted coefficients.
    pub held: Vec<Vec<f64>>,
    /// Of learning curves: the coefficients of the open block, if the engine leaves one.
    pub open: Vec<Vec<f64>>,
    /// Of a projection with an average: what the sums of iterates gain, in the sums' unit.
    pub projected_sums: Vec<Vec<f64>>,
}

/// What an engine's buffers and shaders are built for.
#[derive(Clone)]
pub(super) struct EngineSpec {
    pub encoding: Encoding,
    pub channels: Channels,
    /// Whether each recent term has an offset for each channel, after its coefficients.
    pub holds_offsets: bool,
    pub is_curves: bool,
    pub budget: Option<usize>,
    pub precision: Precision,
    pub profiler: Profiler,
}

impl EngineSpec {
    pub fn of(state: &State, precision: Precision, profiler: Profiler) -> Self {
        let encoding = match &state.basis {
            Basis::Points(it) => Encoding::of_points(&it.kernel, precision, it.dim, &it.frame),
            Basis::Curves(slopes) => Encoding::weighted(slopes.curves.grid.weights()),
        };
        Self {
            encoding,
            channels: state.channels,
            holds_offsets: state.projects_sums(),
            is_curves: state.support().is_none(),
            budget: state.compacting().and_then(|compacting| compacting.budget),
            precision,
            profiler,
        }
    }

    /// The job as it is while its inputs lie close together, and so have the cheapest formula.
    pub fn of_nearby_inputs(state: &State, precision: Precision) -> Self {
        let mut job = Self::of(state, precision, Profiler::default());
        if let Some(it) = state.support() {
            job.encoding = Encoding::of_points(&it.kernel, precision, it.dim, &Frame::default());
        }
        job
    }

    /// The samples from one compaction to the next, where that is always the same.
    pub fn compaction_interval(&self) -> Option<usize> {
        self.budget.map(|budget| CompactionState::within(Some(budget)).compaction_interval())
    }

    /// How many numbers a recent term has, over all replicates.
    pub fn columns(&self) -> usize {
        self.channels.count() * (1 + usize::from(self.holds_offsets))
    }

    /// Those numbers for one term of these iterates.
    pub fn recent_term(
        &self,
        iterates: &[Iterate],
        term: usize,
        sum_unit: f64,
    ) -> impl Iterator<Item = f64> {
        let offsets = iterates.iter().filter(|_| self.holds_offsets);
        let coefficients = iterates.iter().map(move |f| f.coefficients[term]);
        coefficients.chain(offsets.map(move |f| f.sum_offsets[term] / sum_unit))
    }

    /// The columns that stay of one or two for each channel, when only the channels `kept` do.
    pub fn kept_columns(&self, kept: &[usize], columns: usize) -> Vec<usize> {
        let firsts = (0..columns).step_by(self.channels.count());
        firsts.flat_map(|first| kept.iter().map(move |channel| first + channel)).collect()
    }
}
