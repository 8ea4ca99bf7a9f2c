//! Step sizes and regularization as functions of time.

use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    error::{non_negative, positive},
};

/// The most schedules that lists of numbers may multiply out to.
const MAX_COMBINATIONS: usize = 256;

/// The step γ_t = `step` · (t + `t0`)^−`step_decay` and the regularization
/// λ_t = `reg` · (t + `t0`)^−`reg_decay`, for t = 1, 2, …
///
/// These five numbers cover both papers. A [`Preset`](crate::Preset) computes them from a
/// theorem's parameters.
///
/// ```
/// use kernstream::Schedule;
///
/// let schedule = Schedule { step_decay: 0.5, reg: 0.01, ..Schedule::constant(2.0) };
/// assert_eq!(schedule.step_at(16), 0.5);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    /// The scale of the step; above 0.
    pub step: f64,
    /// How fast the step decays; at least 0.
    pub step_decay: f64,
    /// The scale of the regularization; at least 0.
    pub reg: f64,
    /// How fast the regularization decays; at least 0.
    pub reg_decay: f64,
    /// The offset of time; at least 0.
    pub t0: f64,
}

impl Schedule {
    /// A constant step, with no regularization.
    pub const fn constant(step: f64) -> Self {
        Self { step, step_decay: 0.0, reg: 0.0, reg_decay: 0.0, t0: 0.0 }
    }

    /// γ_t.
    pub fn step_at(&self, t: u64) -> f64 {
        self.decayed(self.step, self.step_decay, t)
    }

    /// λ_t.
    pub fn reg_at(&self, t: u64) -> f64 {
        self.decayed(self.reg, self.reg_decay, t)
    }

    /// Every combination of values for the five numbers, listed in the order of the fields. An
    /// empty list keeps this schedule's value. There may be at most 256.
    ///
    /// ```
    /// # use kernstream::Schedule;
    /// let lanes = Schedule::constant(1.0).combinations([&[], &[0.0, 0.5], &[0.1], &[], &[]])?;
    /// assert_eq!(lanes[1], Schedule { step_decay: 0.5, reg: 0.1, ..Schedule::constant(1.0) });
    /// # Ok::<(), kernstream::Error>(())
    /// ```
    #[doc(hidden)]
    pub fn combinations(self, lists: [&[f64]; 5]) -> Result<Vec<Self>> {
        let count = Self::count_combinations(lists);
        if count > MAX_COMBINATIONS {
            let problem = format!("the lists make {count} schedules, above {MAX_COMBINATIONS}");
            return Err(Error::setting("step", problem));
        }
        let mut all = vec![[self.step, self.step_decay, self.reg, self.reg_decay, self.t0]];
        for (field, list) in lists.into_iter().enumerate().filter(|(_, list)| !list.is_empty()) {
            let with = |mut numbers: [f64; 5], value| {
                numbers[field] = value;
                numbers
            };
            all = all.iter().flat_map(|&rest| list.iter().map(move |&it| with(rest, it))).collect();
        }
        let schedule = |[step, step_decay, reg, reg_decay, t0]: [f64; 5]| Self {
            step,
            step_decay,
            reg,
            reg_decay,
            t0,
        };
        Ok(all.into_iter().map(schedule).collect())
    }

    pub(crate) fn count_combinations(lists: [&[f64]; 5]) -> usize {
        lists.iter().fold(1, |count, list| count.saturating_mul(list.len().max(1)))
    }

    fn decayed(&self, scale: f64, decay: f64, t: u64) -> f64 {
        if decay == 0.0 || scale == 0.0 { scale } else { scale * (t as f64 + self.t0).powf(-decay) }
    }

    pub(crate) fn check(&self) -> Result<()> {
        positive("step", self.step)?;
        non_negative("step_decay", self.step_decay)?;
        non_negative("reg", self.reg)?;
        non_negative("reg_decay", self.reg_decay)?;
        non_negative("t0", self.t0)?;
        let product = self.step * self.reg;
        if product > 2.0 && self.step_decay + self.reg_decay == 0.0 {
            let problem = format!("step × reg is {product}; above 2, shrinking grows the model");
            return Err(Error::setting("reg", problem));
        }
        Ok(())
    }
}
