//! The critical step, beyond which the expected error of a constant step grows without bound.
//!
//! In the terms of [`super::moments`], each unit of variance in a mode's gradient leaves it, at rest,
//!
//! ```text
//! G = [γ (1 + q) / 2h + kγ + k²] / [(1 − q) (1 + q − hγ/2)]
//! ```
//!
//! of S. That feeds back through P, so the steps are stable while Σ N σ² G / (B − η σ² G) < 1.

use super::{modes::ExactModes, moments::Coefficients};
use crate::{Result, engine::modal::Move, lab::algorithms::Recursion};

const BISECTIONS: usize = 64;

impl ExactModes {
    /// The γ that a constant recursion must stay below; `None` for any other. It is 0 if Σ γσ has no end,
    /// although the error may then take longer than any run to grow.
    pub fn critical_step(&self, recursion: &Recursion) -> Result<Option<f64>> {
        if !recursion.is_constant() {
            return Ok(None);
        }
        let next = recursion.move_at(1)?;
        let factors = recursion.factors(1, &self.modes)?;
        if !self.tail.has_finite_sum(&factors[self.len() - self.tail.bins.len()..], 1) {
            return Ok(Some(0.0));
        }
        let [mut stable, mut unstable] = [1e-100_f64, 1e100];
        for _ in 0..BISECTIONS {
            let step = (stable * unstable).sqrt();
            let step = Coefficients::new(self, &factors, Move { step, ..next }, recursion.update);
            *(if self.is_stable(&step) { &mut stable } else { &mut unstable }) = step.next.step;
        }
        Ok(Some(unstable))
    }

    /// Whether a recursion is constant, with a step that is not below the critical one.
    pub fn is_unstable(&self, recursion: &Recursion) -> Result<bool> {
        if !recursion.is_constant() {
            return Ok(false);
        }
        let factors = recursion.factors(1, &self.modes)?;
        Ok(!self.is_stable(&Coefficients::new(
            self,
            &factors,
            recursion.move_at(1)?,
            recursion.update,
        )))
    }

    fn is_stable(&self, step: &Coefficients<'_>) -> bool {
        let mut feedback = 0.0;
        for ((&sigma, &factor), mass) in self.eigenvalues.iter().zip(step.factors).zip(&self.masses)
        {
            let [gamma, h, k, q] = step.of(sigma, factor);
            let margin = 1.0 + q - h * gamma / 2.0;
            let gain = (gamma * (1.0 + q) / (2.0 * h) + k * (gamma + k)) / ((1.0 - q) * margin);
            let room = step.next.batch as f64 - self.eta * sigma * sigma * gain;
            if margin <= 0.0 || room <= 0.0 {
                return false;
            }
            feedback += mass * sigma * gain / room;
        }
        feedback < 1.0
    }
}
