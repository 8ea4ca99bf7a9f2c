//! Brings the host's state to where a blocked engine has been seen to be. Nothing here can fail, so
//! a feed is confirmed whole or not at all.

use rayon::prelude::*;

use super::{planner::Entry, units::Units};
use crate::{
    engine::{
        Basis, Feed, Iterate, Precision, Slopes, State,
        blocked::{
            Found, Readback,
            compaction::Compaction,
            plan::{Factors, StepPlan},
        },
    },
    simd::vectorized,
};

/// Replaying fewer values than this is not worth waking another thread for.
const WORTH_A_THREAD: usize = 1 << 19;
/// A thread takes whole multiples of this many points of a grid. Memory is slow to read in shorter runs.
const GRID_PART: usize = 256;

/// How an engine holds its numbers, which the host must round as it does.
#[derive(Clone, Copy)]
pub(crate) struct Arithmetic<'a> {
    pub precision: Precision,
    pub units: &'a Units,
}

/// Adds the predictions by sample, then channel; NaN where the update overflowed.
pub(crate) fn add_predictions(plan: &StepPlan, found: &[Found], predictions: &mut Vec<f64>) {
    let prediction = |(found, factors): (&Found, &Factors)| {
        if found.increment.is_finite() { factors.scale * found.sum } else { f64::NAN }
    };
    let channels = found.len() / plan.len();
    if channels == 1 {
        return predictions.extend(found.iter().zip(plan.factors(0)).map(prediction));
    }
    let first = predictions.len();
    predictions.resize(first + found.len(), 0.0);
    for channel in 0..channels {
        let places = predictions[first + channel..].iter_mut().step_by(channels);
        let found = found[channel..].iter().step_by(channels);
        for (place, pair) in places.zip(found.zip(plan.factors(channel))) {
            *place = prediction(pair);
        }
    }
}

impl Entry {
    pub fn confirm(
        &self,
        feed: &Feed<'_>,
        readback: Readback,
        arithmetic: Arithmetic<'_>,
        state: &mut State,
    ) {
        if let Basis::Points(support) = &mut state.basis {
            self.move_points(feed, &mut support.points);
            match self {
                Self::Learn { radius_sq, .. } => support.frame.radius_sq = *radius_sq,
                Self::Reframe(frame) => support.frame.clone_from(frame),
                Self::Compact(_) => {}
            }
        }
        match self {
            Self::Learn { rows, plan, .. } => {
                replay(plan, &feed.slice(rows.clone()), readback, arithmetic, state);
            }
            Self::Compact(compaction) => compaction.confirm(readback, state),
            Self::Reframe(_) => {}
        }
    }

    /// The same for an entry that a compaction follows at once. Without an average that replaces all
    /// coefficients and recent points, so the increments need no replay.
    pub fn confirm_before_compaction(
        &self,
        feed: &Feed<'_>,
        readback: Readback,
        arithmetic: Arithmetic<'_>,
        state: &mut State,
    ) {
        match (self, &mut state.basis, state.average) {
            (Self::Learn { plan, radius_sq, .. }, Basis::Points(support), None) => {
                support.frame.radius_sq = *radius_sq;
                plan.end.set(state);
            }
            _ => self.confirm(feed, readback, arithmetic, state),
        }
    }

    /// Its effect on each replicate's points, which needs no readback.
    pub fn move_points(&self, feed: &Feed<'_>, points: &mut [Vec<f64>]) {
        match self {
            Self::Learn { rows, .. } => feed.slice(rows.clone()).append_inputs_to(points),
            Self::Compact(compaction) => compaction.move_points(&mut points[0]),
            Self::Reframe(_) => {}
        }
    }
}

impl Compaction {
    pub fn move_points(&self, points: &mut Vec<f64>) {
        if !self.swaps.is_empty() {
            points.clone_from(&self.moved_points);
        }
        points.truncate(self.lasting_values);
        points.extend_from_slice(&self.new_points);
    }

    /// The coefficients are the engine's. The sums of iterates are folded here, in `f64`.
    pub fn confirm(&self, readback: Readback, state: &mut State) {
        let before = state.compacted();
        let mut projected_sums = readback.projected_sums.into_iter();
        for (f, coefficients) in state.iterates.iter_mut().zip(readback.held) {
            if state.average.is_some() {
                f.detach_sum();
                let recent = f.sum_offsets.split_off(before);
                f.sum_offsets.resize(coefficients.len(), 0.0);
                self.folds.iter().for_each(|&(place, term)| f.sum_offsets[place] += recent[term]);
                for (sum, gain) in
                    f.sum_offsets.iter_mut().zip(projected_sums.next().iter().flatten())
                {
                    *sum += self.sum_unit * gain;
                }
            }
            f.coefficients = coefficients;
        }
        if let Basis::Points(support) = &mut state.basis
            && let Some(compacting) = &mut support.compacting
        {
            compacting.compacted = state.iterates[0].coefficients.len();
            compacting.has_projected |= self.projection.is_some();
            compacting.has_moved |= !self.swaps.is_empty();
        }
    }
}

fn replay(
    plan: &StepPlan,
    rows: &Feed<'_>,
    readback: Readback,
    arithmetic: Arithmetic<'_>,
    state: &mut State,
) {
    let count = state.channels.count();
    // The offsets from here on are also an engine's, which rounds them.
    let shared_offsets = if state.projects_sums() { state.compacted() } else { usize::MAX };
    let basis = &state.basis;
    let averages = state.average.is_some();
    let replay_channel = |(channel, f): (usize, &mut Iterate)| {
        let found = readback.found[channel..].iter().step_by(count);
        let steps = plan.factors(channel).iter().zip(found.map(|it| it.increment));
        let Basis::Curves(Slopes { curves, .. }) = basis else {
            let unit = arithmetic.units.of_channel(channel);
            return append_terms(f, steps, averages, shared_offsets, arithmetic.precision, unit);
        };
        // Each point of the grid has a sum of its own, so threads may share the grid as they like.
        let replicate = rows.channels.replicate_of(channel);
        let part = rows.width.div_ceil(rayon::current_num_threads()).next_multiple_of(GRID_PART);
        let part = if rows.len() * rows.width < WORTH_A_THREAD / 2 { rows.width } else { part };
        let mut offsets = f.sum_offsets.chunks_mut(part);
        let with_offsets = |sums| (sums, offsets.next().unwrap_or_default());
        let parts: Vec<_> = f.coefficients.chunks_mut(part).map(with_offsets).collect();
        parts.into_par_iter().enumerate().for_each(|(index, (sums, offsets))| {
            let inputs =
                (0..rows.len()).map(|sample| &rows.input(sample, replicate)[index * part..]);
            let weights = &curves.grid.weights()[index * part..];
            vectorized(
                #[inline(always)]
                || add_directions(sums, offsets, steps.clone().zip(inputs), weights),
            );
        });
    };
    let values = rows.len() * if state.support().is_some() { 4 } else { rows.width };
    let channels = state.iterates.par_iter_mut().enumerate();
    channels.with_min_len(WORTH_A_THREAD / values + 1).for_each(replay_channel);
    plan.end.set(state);

    if let Basis::Curves(slopes) = &mut state.basis {
        let open = readback.open.first().map_or(0, Vec::len);
        if open <= rows.len() {
            slopes.open_curves.iter_mut().for_each(Vec::clear);
        }
        rows.slice(rows.len().saturating_sub(open)..rows.len())
            .append_inputs_to(&mut slopes.open_curves);
        slopes.values = readback.held;
        slopes.open_coefficients = readback.open;
        slopes.open_coefficients.resize(count, Vec::new());
    }
}

fn append_terms<'a>(
    f: &mut Iterate,
    steps: impl Iterator<Item = (&'a Factors, f64)>,
    averages: bool,
    shared_offsets: usize,
    precision: Precision,
    unit: f64,
) {
    for (factors, increment) in steps {
        if factors.rescale != 1.0 {
            for (term, (offset, &c)) in f.sum_offsets.iter_mut().zip(&f.coefficients).enumerate() {
                let rounding = if term < shared_offsets { Precision::F64 } else { precision };
                *offset = rounding.detached(*offset, factors.multiplier, c);
            }
            f.coefficients
                .iter_mut()
                .for_each(|c| *c = unit * precision.rescaled(*c / unit, factors.rescale));
        }
        f.coefficients.push(increment);
        if averages {
            f.sum_offsets.push(factors.offset_factor() * increment);
        }
    }
}

/// A direction L_K X has the coefficients w_i X_i. `offsets` are those of the sum of iterates, if any.
#[inline(always)]
fn add_directions<'a>(
    coefficients: &mut [f64],
    offsets: &mut [f64],
    steps: impl Iterator<Item = ((&'a Factors, f64), &'a [f64])>,
    weights: &[f64],
) {
    for ((factors, increment), curve) in steps {
        if factors.rescale != 1.0 {
            add_multiple(offsets, factors.multiplier, coefficients.iter().copied());
            coefficients.iter_mut().for_each(|c| *c = Precision::F64.rescaled(*c, factors.rescale));
        }
        let direction = || curve.iter().zip(weights).map(|(value, weight)| value * weight);
        add_multiple(coefficients, increment, direction());
        add_multiple(offsets, factors.offset_factor() * increment, direction());
    }
}

#[inline(always)]
fn add_multiple(sums: &mut [f64], factor: f64, values: impl Iterator<Item = f64>) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += factor * value;
    }
}
