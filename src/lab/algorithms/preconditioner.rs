//! A step for each mode.

use crate::{
    Error, Result,
    expression::Expression,
    lab::numerics::{Mode, ResolvedSequence, Scope, Sequence},
};

const VARIABLES: [&str; 3] = ["t", "j", "sigma"];

/// What multiplies γ_t in each mode.
#[derive(Clone, PartialEq)]
pub(crate) struct Preconditioner(Expression);

impl Preconditioner {
    /// γ_t, and whatever else the steps have. That seldom depends on t, and is then worked out once.
    pub fn split(steps: &Sequence, scope: Scope<'_>) -> Result<(ResolvedSequence, Option<Self>)> {
        let Sequence::Formula(text) = steps.at_horizon("steps", scope.horizon)? else {
            return Ok((steps.in_time("steps", scope)?, None));
        };
        let formula = scope.parse("steps", text, &VARIABLES)?;
        if !formula.uses(1) && !formula.uses(2) {
            return Ok((ResolvedSequence::of(formula), None));
        }
        let is_positive = |[in_time, _]: &[Expression; 2]| in_time.evaluate(&[1.0]) >= 0.0;
        Ok(match formula.factors(&[1, 2]).filter(is_positive) {
            Some([in_time, by_mode]) => (ResolvedSequence::of(in_time), Some(Self(by_mode))),
            None => (ResolvedSequence::Constant(1.0), Some(Self(formula))),
        })
    }

    pub fn changes(&self) -> bool {
        self.0.uses(0)
    }

    /// The factor of each mode at step `t`.
    pub fn factors(&self, t: u64, modes: &[Mode]) -> Result<Vec<f64>> {
        const WIDE: usize = 16;
        let mut factors = Vec::with_capacity(modes.len());
        for modes in modes.chunks(WIDE) {
            let values = self.0.evaluate_each::<WIDE>(|variable| {
                let of = |mode: Mode| [t as f64, mode.index, mode.eigenvalue][variable];
                std::array::from_fn(|at| of(modes[at.min(modes.len() - 1)]))
            });
            for (mode, value) in modes.iter().zip(values) {
                if !(0.0..=f64::MAX).contains(&value) {
                    let problem = format!(
                        "must be a finite number of at least 0, but is {value} at t = {t}, j = {}",
                        mode.index
                    );
                    return Err(Error::setting("steps", problem));
                }
                factors.push(value);
            }
        }
        Ok(factors)
    }
}
