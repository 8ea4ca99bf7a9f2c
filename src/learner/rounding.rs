//! A running estimate of what `f32` costs a run, from its residuals alone.
//!
//! Each sum is rounded in proportion to the size of the coefficients, which the tolerance allows
//! for. The recursion then treats that error as noise in a target. It amplifies noise as the step
//! nears 2/κ², and all the more if each sample overcorrects the next, which shows as residuals that
//! alternate in sign. The constants are the envelope of runs in both precisions.

use super::Learner;
use crate::{Precision, engine::Feed, space::dot};

/// The largest error of a run that amplifies nothing, in roundings of κ²‖c‖₂.
const ROUNDINGS: f64 = 4.5;
/// What stands for κ²‖c‖₂ in a slope, which has no terms that gather, as a share of a residual.
const SLOPE_SHARE: f64 = 0.2;
/// Fewer residuals may alternate by chance.
const ENOUGH_SAMPLES: u64 = 500;

/// By channel, since the learner was built or loaded.
#[derive(Clone, Default)]
pub(super) struct Rounding {
    samples: u64,
    channels: Vec<Sums>,
}

#[derive(Clone, Copy, Default)]
struct Sums {
    target_squares: f64,
    residual_squares: f64,
    /// Of each residual times the one before it.
    residual_products: f64,
    last_residual: f64,
}

impl Rounding {
    pub fn observe(&mut self, feed: &Feed<'_>, predictions: &[f64]) {
        let count = feed.channels.count();
        self.samples += feed.len() as u64;
        self.channels.resize(count, Sums::default());
        for (channel, sums) in self.channels.iter_mut().enumerate() {
            let (mut next, own) = (*sums, predictions.iter().skip(channel).step_by(count));
            for ((target, _), prediction) in feed.targets_of(channel, 0).zip(own) {
                let residual = target - prediction;
                next.target_squares += target * target;
                next.residual_squares += residual * residual;
                next.residual_products += residual * next.last_residual;
                next.last_residual = residual;
            }
            *sums = next;
        }
    }

    pub fn keep(&mut self, stays: impl Fn(usize) -> bool) {
        let mut channel = 0..;
        self.channels.retain(|_| channel.next().is_some_and(&stays));
    }

    /// Whether the estimate is past the tolerance under every schedule that is still running.
    pub fn exceeds_tolerance(&self, learner: &Learner) -> bool {
        let (state, channels) = (learner.runner.state(), learner.channels());
        let exceeds = |channel: usize| {
            let (sums, f) = (self.channels[channel], &state.iterates[channel]);
            let (tolerance, samples) = (Precision::F32.tolerance(), self.samples as f64);
            let damping = 1.0 + sums.residual_products / sums.residual_squares;
            let kappa_sq = state.support().map(|support| {
                let last = &support.points[0][support.points[0].len() - support.dim..];
                support.kernel.evaluate(last, last)
            });
            let step = learner.schedules[channels.schedule_of(channel)].step_at(state.samples);
            let margin =
                kappa_sq.map_or(2.0 * damping, |it| (2.0 - step * it).max(damping / 100.0));
            let relative = ROUNDINGS * f64::from(f32::EPSILON) / 2.0 / (margin * damping).sqrt();
            let size = || match kappa_sq {
                Some(it) => it * f.scale.abs() * dot(&f.coefficients, &f.coefficients).sqrt(),
                None => SLOPE_SHARE * (sums.residual_squares / samples).sqrt(),
            };
            relative > tolerance / 10.0
                && relative * size() > tolerance * (sums.target_squares / samples).sqrt()
        };
        let is_at_risk = |schedule: usize| {
            (0..channels.count()).filter(|&it| channels.schedule_of(it) == schedule).any(exceeds)
        };
        self.samples >= ENOUGH_SAMPLES
            && (0..channels.schedules).filter(|&it| learner.diverged(it).is_none()).all(is_at_risk)
    }
}
