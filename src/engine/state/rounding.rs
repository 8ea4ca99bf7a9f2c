//! Finds the sample from which `f32` would miss its tolerance, from the inputs and the steps alone.
//!
//! The recursion treats a sum's rounding as noise in a target, and amplifies it as the *gain*
//! g = γ · weight · ⟨sample, direction⟩ nears 2. Where gains vary, it is Σg² / Σg that must stay below
//! 2. That is measured over a short window of samples now and then, at places that depend on the
//! sample's index alone.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::{
    Space,
    engine::{Feed, Step},
};

/// If each sample repeats the last, a run errs by about 4e-7 / (2 − g) of κ²‖c‖₂, and may by 2e-6.
const MAX_GAIN: f64 = 1.8;
const WINDOW: u64 = 16;
const LEAST_PERIOD: u64 = 256;
/// The sizes of a step, or of ⟨sample, direction⟩, that leave `f32` room to work with them.
const SAFE_SIZES: RangeInclusive<f64> = 1e-15..=1e15;

/// What is known of a run's need for `f64`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rounding {
    /// Once it is set, it stays.
    pub needs_f64: bool,
    /// Σg and Σg² over the window that is open.
    gains: f64,
    gain_squares: f64,
}

impl Rounding {
    /// Follows rows whose first is sample `first`. It returns the first row that needs `f64`, if any
    /// does. `steps` gives those of one sample.
    pub fn follow(
        &mut self,
        space: &Space,
        rows: &Feed<'_>,
        first: u64,
        steps: impl Fn(u64) -> Vec<Step>,
    ) -> Option<usize> {
        // A curve's gain costs as much as learning it, so its windows are further apart.
        let period = space.grid().map_or(0, |grid| 256 * grid.len() as u64).max(LEAST_PERIOD);
        let end = first + rows.len() as u64;
        let starts = ((first - 1) / period * period + 1..end).step_by(period as usize);
        for sample in starts.flat_map(|start| start.max(first)..end.min(start + WINDOW)) {
            let row = (sample - first) as usize;
            let step = steps(sample).iter().fold(0.0, |most, step| step.size.max(most));
            let energy = space.energy(rows.input(row, 0));
            if !is_safe(step) || !is_safe(energy) {
                return Some(row);
            }
            let weights = rows.slice(row..row + 1).weights;
            let gain = step * energy * weights.iter().copied().reduce(f64::max).unwrap_or(1.0);
            self.gains += gain;
            self.gain_squares += gain * gain;
            if (sample - 1) % period + 1 == WINDOW {
                let Self { gains, gain_squares, .. } = std::mem::take(self);
                if gain_squares > MAX_GAIN * gains {
                    return Some(row);
                }
            }
        }
        None
    }

    pub fn is_blank(&self) -> bool {
        *self == Self::default()
    }
}

pub(crate) fn is_safe(size: f64) -> bool {
    size == 0.0 || SAFE_SIZES.contains(&size.abs())
}
