//! Turns rows into an engine's entries. Every decision rests on the sample's index and on the inputs,
//! so it needs no result, and is the same however the rows are split.

use std::ops::Range;

use crate::{
    Kernel, Result,
    engine::{
        Channels, Feed, Frame, Precision, State, Step,
        blocked::{
            compaction::{Compaction, Compactor},
            plan::{Clock, StepPlan},
        },
        state::{
            encoding::{Formula, is_too_wide},
            keep,
        },
    },
};

/// The origin is the first point until this many samples have given a better one.
const RECENTRE_AT: u64 = 256;

/// One piece of a feed's work, which the host repeats on its own state once it is confirmed.
pub(crate) enum Entry {
    /// Learns these rows of the feed, which leaves the frame this wide.
    Learn {
        rows: Range<usize>,
        plan: StepPlan,
        radius_sq: f64,
    },
    Compact(Compaction),
    /// Moves the origin, or changes the formula.
    Reframe(Frame),
}

/// The state as far as it is known for the rows that have been submitted.
pub(crate) struct Planner {
    channels: Channels,
    clock: Clock,
    amplitude: f64,
    /// The precision and the unit in which an engine holds the offsets of sums.
    sums: (Precision, f64),
    framing: Option<Framing>,
    compactor: Option<Compactor>,
}

struct Framing {
    kernel: Kernel,
    dim: usize,
    precision: Precision,
    frame: Frame,
    /// The sample before which the origin was last chosen by this planner.
    centred_before: Option<u64>,
}

impl Planner {
    pub fn new(state: &State, precision: Precision) -> Self {
        let framing = state.support().map(|support| Framing {
            kernel: support.kernel.clone(),
            dim: support.dim,
            precision,
            frame: support.frame.clone(),
            centred_before: None,
        });
        let sum_precision = if state.projects_sums() { precision } else { Precision::F64 };
        Self {
            channels: state.channels,
            clock: Clock::of(state),
            amplitude: state.pending_amplitude(),
            sums: (sum_precision, sum_unit(state)),
            framing,
            compactor: state.support().and_then(Compactor::of),
        }
    }

    pub fn samples(&self) -> u64 {
        self.clock.samples
    }

    /// The next entry on the way to learning the rows of `feed` from `first` on. `support` gives each
    /// replicate's points after all earlier entries.
    pub fn next(
        &mut self,
        feed: &Feed<'_>,
        first: usize,
        steps: &[Step],
        support: impl FnOnce() -> Vec<Vec<f64>>,
    ) -> Result<Entry> {
        let room = self.compactor.as_ref().map_or(usize::MAX, Compactor::room);
        if room == 0
            && let Some(compaction) = self.compact()?
        {
            return Ok(Entry::Compact(compaction));
        }
        let mut count = room.min(feed.len() - first);
        if let Some(framing) = &mut self.framing {
            let samples = self.clock.samples;
            // The first point may have been a wild one, so until there are enough, each has a say.
            let is_in_doubt = samples < RECENTRE_AT && framing.frame.is_too_wide(framing.precision);
            if (samples == RECENTRE_AT || is_in_doubt) && framing.centred_before != Some(samples) {
                let mut points = support();
                feed.slice(first..first + usize::from(is_in_doubt)).append_inputs_to(&mut points);
                framing.frame = Frame::around(&framing.kernel, framing.dim, &points);
                framing.centred_before = Some(samples);
                return Ok(Entry::Reframe(framing.frame.clone()));
            } else if samples < RECENTRE_AT {
                count = count.min(if is_in_doubt { 1 } else { (RECENTRE_AT - samples) as usize });
            }
            count = framing.admit(&feed.slice(first..first + count));
            if count == 0 {
                return Ok(Entry::Reframe(framing.frame.clone()));
            }
        }
        let rows = first..first + count;
        let schedules = self.channels.schedules;
        if let Some(compactor) = &mut self.compactor {
            compactor.follow(&feed.slice(rows.clone()).inputs);
        }
        let steps = &steps[rows.start * schedules..rows.end * schedules];
        let plan = StepPlan::new(&self.clock, self.channels, steps, self.amplitude, self.sums);
        self.clock.clone_from(&plan.end);
        let radius_sq = self.framing.as_ref().map_or(0.0, |framing| framing.frame.radius_sq);
        Ok(Entry::Learn { rows, plan, radius_sq })
    }

    /// Compacts every recent term, if this support has compactions.
    pub fn compact(&mut self) -> Result<Option<Compaction>> {
        let (Some(compactor), (precision, unit)) = (&mut self.compactor, &mut self.sums) else {
            return Ok(None);
        };
        let multipliers = self.clock.multipliers.iter().map(|&it| precision.round(it) / *unit);
        let compaction = compactor.compact(&self.clock, multipliers.collect(), *unit)?;
        self.clock.multipliers.fill(0.0);
        *unit = self.clock.sum_unit(compactor.compaction_interval());
        Ok(Some(compaction))
    }

    /// Follows a change to fewer channels, of which these are the schedules.
    pub fn keep(&mut self, channels: Channels, schedules: &[usize]) {
        self.channels = channels;
        keep(&mut self.clock.scales, schedules);
        keep(&mut self.clock.multipliers, schedules);
    }
}

/// The unit of the offsets in an engine that starts from this state.
pub(crate) fn sum_unit(state: &State) -> f64 {
    state
        .compacting()
        .map_or(1.0, |compacting| Clock::of(state).sum_unit(compacting.compaction_interval()))
}

impl Framing {
    /// Widens the frame over the first rows, and counts those that its encoding serves. With none,
    /// the frame has changed to serve the first.
    fn admit(&mut self, rows: &Feed<'_>) -> usize {
        let Self { kernel, dim, precision, frame, .. } = self;
        if frame.origin.is_empty() {
            frame.origin = rows.input(0, 0).to_vec();
            return 0;
        }
        let Some(length) = kernel.length_scale() else { return rows.len() };
        let formula = |radius_sq| {
            (
                Formula::choose(kernel, *precision, *dim, radius_sq),
                is_too_wide(radius_sq, *precision),
            )
        };
        let radius_sq = frame.radius_sq.max(frame.max_distance_sq(&rows.inputs, length));
        if formula(radius_sq) == formula(frame.radius_sq) {
            frame.radius_sq = radius_sq;
            return rows.len();
        }
        for (index, row) in rows.inputs.chunks_exact(*dim * rows.channels.replicates).enumerate() {
            let radius_sq = frame.max_distance_sq(row, length);
            if radius_sq > frame.radius_sq {
                let is_served = formula(radius_sq) == formula(frame.radius_sq);
                if is_served || index == 0 {
                    frame.radius_sq = radius_sq;
                }
                if !is_served {
                    return index;
                }
            }
        }
        rows.len()
    }
}
