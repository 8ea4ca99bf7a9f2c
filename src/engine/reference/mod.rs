//! The papers' formulas, literally, in `f64`. The other engines share none of this arithmetic.

mod budget;

use budget::LiteralProjector;

use super::{Basis, Feed, Iterate, State, Step, Support};
use crate::{
    Kernel, Loss, Result,
    space::{Curves, dot},
};

struct Sample<'a> {
    x: &'a [f64],
    y: f64,
    step: Step,
    /// With the squared loss, its pull is the residual itself, as in the papers.
    loss: Loss,
}

/// f(x) = Σ c_j K(x_j, x).
fn evaluate(kernel: &Kernel, support: &[f64], coefficients: &[f64], x: &[f64]) -> f64 {
    support.chunks(x.len()).zip(coefficients).map(|(x_j, c_j)| c_j * kernel.evaluate(x_j, x)).sum()
}

/// Tarrès and Yao: f ← (1 − γλ) f − γ (f(x) − y) K(x, ·). `support` already holds x.
fn learn_point(kernel: &Kernel, support: &[f64], f: &mut Iterate, sample: Sample<'_>) -> f64 {
    let Sample { x, y, step, loss } = sample;
    let prediction = evaluate(kernel, support, &f.coefficients, x);
    for coefficient in &mut f.coefficients {
        *coefficient *= step.shrink;
    }
    f.coefficients.push(step.size * loss.pull(y - prediction));
    prediction
}

/// Mao and Guo: β ← (1 − γλ) β − γ (⟨β, X⟩ − Y) L_K X, where L_K X = Σ w_i X_i K(s_i, ·).
fn learn_curve(curves: &Curves, slope: &mut [f64], beta: &mut Iterate, sample: Sample<'_>) -> f64 {
    let Sample { x, y, step, loss } = sample;
    let weighted = curves.weighted(x);
    let direction = curves.combine(&weighted);
    let prediction = dot(slope, &weighted);
    let gradient = -step.size * loss.pull(y - prediction);
    for i in 0..x.len() {
        slope[i] = step.shrink * slope[i] - gradient * direction[i];
        beta.coefficients[i] = step.shrink * beta.coefficients[i] - gradient * weighted[i];
    }
    prediction
}

/// sum ← sum + weight · f.
fn add_to_sum(f: &mut Iterate, weight: f64) {
    f.sum_offsets.resize(f.coefficients.len(), 0.0);
    for (sum, coefficient) in f.sum_offsets.iter_mut().zip(&f.coefficients) {
        *sum += weight * coefficient;
    }
}

#[derive(Clone, Default)]
pub(super) struct Reference {
    projector: LiteralProjector,
}

impl Reference {
    /// Learns the rows, and returns the predictions by sample, then channel.
    pub fn learn(&self, state: &mut State, feed: &Feed<'_>, steps: &[Step]) -> Result<Vec<f64>> {
        let mut predictions = Vec::new();
        self.by_intervals(state, feed, |state, first, rows| {
            predictions.extend(learn_rows(state, rows, &steps[first * state.channels.schedules..]));
        })?;
        // It has no use for a frame, but the next engine may.
        if let Basis::Points(support) = &mut state.basis {
            support.recentre();
        }
        Ok(predictions)
    }

    /// Makes the updates that follow from these predictions, which takes no kernel values but those
    /// of a projection. It drops any average.
    pub fn follow(
        &self,
        state: &mut State,
        feed: &Feed<'_>,
        steps: &[Step],
        predictions: &[f64],
    ) -> Result<()> {
        state.average = None;
        state.iterates.iter_mut().for_each(|f| f.sum_offsets.clear());
        self.by_intervals(state, feed, |state, first, rows| {
            let channels = state.channels;
            follow_rows(
                state,
                rows,
                &steps[first * channels.schedules..],
                &predictions[first * channels.count()..],
            );
        })
    }

    /// Hands `learn` the rows between compactions, with the place of the first.
    fn by_intervals(
        &self,
        state: &mut State,
        feed: &Feed<'_>,
        mut learn: impl FnMut(&mut State, usize, &Feed<'_>),
    ) -> Result<()> {
        spell_out(state);
        let mut first = 0;
        while first < feed.len() {
            let room = state.compacting().map_or(usize::MAX, |compacting| {
                (compacting.compacted + compacting.compaction_interval())
                    .saturating_sub(state.terms())
            });
            if room == 0 {
                self.compact(state)?;
                continue;
            }
            let rows = feed.slice(first..first + room.min(feed.len() - first));
            if let Basis::Points(support) = &mut state.basis {
                rows.append_inputs_to(&mut support.points);
            }
            learn(state, first, &rows);
            state.samples += rows.len() as u64;
            first += rows.len();
        }
        Ok(())
    }

    /// Compacts every recent term.
    pub fn compact(&self, state: &mut State) -> Result<()> {
        spell_out(state);
        budget::update_means(state);
        budget::renew_landmarks(state)?;
        let Basis::Points(support) = &mut state.basis else { return Ok(()) };
        let sums =
            state.iterates.iter_mut().flat_map(|f| [&mut f.coefficients, &mut f.sum_offsets]);
        self.projector.compact(support, sums.filter(|sum| !sum.is_empty()).collect())
    }

    /// Every channel's function at each query, by query, then channel.
    pub fn predict(state: &State, support: &Support, queries: &[f64]) -> Vec<f64> {
        let at = |x| {
            state.iterates.iter().enumerate().map(move |(channel, f)| {
                let points = &support.points[state.channels.replicate_of(channel)];
                f.scale * evaluate(&support.kernel, points, &f.coefficients, x)
            })
        };
        queries.chunks(support.dim).flat_map(at).collect()
    }
}

/// Runs the rows through each channel in turn.
fn learn_rows(state: &mut State, rows: &Feed<'_>, steps: &[Step]) -> Vec<f64> {
    let State { channels, samples, iterates, average, basis, .. } = state;
    let mut predictions = vec![0.0; rows.len() * channels.count()];
    let times = (*samples + 1..).take(rows.len());
    let weights: Vec<f64> = times.filter_map(|t| average.map(|it| it.weight_at(t))).collect();
    for (channel, f) in iterates.iter_mut().enumerate() {
        let replicate = channels.replicate_of(channel);
        let steps = steps[channels.schedule_of(channel)..].iter().step_by(channels.schedules);
        for (t, ((y, weight), &step)) in rows.targets_of(channel, 0).zip(steps).enumerate() {
            let step = Step { size: weight * step.size, ..step };
            let sample = Sample { x: rows.input(t, replicate), y, step, loss: rows.loss };
            predictions[t * channels.count() + channel] = match basis {
                Basis::Points(it) => learn_point(&it.kernel, &it.points[replicate], f, sample),
                Basis::Curves(it) => learn_curve(&it.curves, &mut it.values[channel], f, sample),
            };
            if let Some(&weight) = weights.get(t) {
                add_to_sum(f, weight);
            }
        }
    }
    if let Some(average) = average {
        average.total_weight = weights.iter().fold(average.total_weight, |sum, it| sum + it);
    }
    predictions
}

/// f ← s_1 ⋯ s_n f + Σ s_{t+1} ⋯ s_n γ_t pull_t direction_t, where s_t = 1 − γ_t λ_t.
fn follow_rows(state: &mut State, rows: &Feed<'_>, steps: &[Step], predictions: &[f64]) {
    let State { channels, iterates, basis, .. } = state;
    for (channel, f) in iterates.iter_mut().enumerate() {
        let targets: Vec<_> = rows.targets_of(channel, 0).collect();
        let mut terms = vec![0.0; rows.len()];
        let mut shrink = 1.0;
        for (t, (y, weight)) in targets.into_iter().enumerate().rev() {
            let step = steps[t * channels.schedules + channels.schedule_of(channel)];
            let pull = rows.loss.pull(y - predictions[t * channels.count() + channel]);
            terms[t] = shrink * weight * step.size * pull;
            shrink *= step.shrink;
        }
        f.coefficients.iter_mut().for_each(|coefficient| *coefficient *= shrink);
        let Basis::Curves(slopes) = basis else {
            f.coefficients.extend(terms);
            continue;
        };
        for (t, term) in terms.into_iter().enumerate() {
            let weighted = slopes.curves.weighted(rows.input(t, channels.replicate_of(channel)));
            f.coefficients.iter_mut().zip(weighted).for_each(|(sum, value)| *sum += term * value);
        }
        slopes.values[channel] = slopes.curves.combine(&f.coefficients);
    }
}

/// Multiplies out what a blocked engine has left as a pending factor.
fn spell_out(state: &mut State) {
    for (channel, f) in state.iterates.iter_mut().enumerate() {
        f.detach_sum();
        f.coefficients.iter_mut().for_each(|value| *value *= f.scale);
        if let Basis::Curves(slopes) = &mut state.basis {
            slopes.values[channel].iter_mut().for_each(|value| *value *= f.scale);
        }
        f.scale = 1.0;
    }
}
