//! Several passes over the same samples.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    engine::modal::Visits,
    lab::numerics::{ResolvedSequence, Scope, Sequence},
};

const MAX_STEPS: f64 = 1e12;

/// Several passes over each size's samples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Passes {
    /// How many, which may be a fraction and a function of `n`. A run draws `count` · n samples.
    pub count: Sequence,
    /// Which sample each step takes.
    pub order: Order,
}

/// The order of samples in several passes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Order {
    /// Without replacement, in a new order each pass.
    #[default]
    Shuffled,
    /// In the same order each pass.
    Cyclic,
    /// With replacement.
    Replacement,
}

impl Passes {
    /// So many passes, in this order.
    pub fn new(count: impl Into<Sequence>, order: Order) -> Self {
        Self { count: count.into(), order }
    }

    /// How many samples a run draws, and which.
    pub(crate) fn over(&self, scope: Scope<'_>) -> Result<(u64, Visits)> {
        let samples = scope.horizon;
        let refuse = |problem: String| Error::setting("passes", problem);
        let ResolvedSequence::Constant(count) = self.count.in_time("passes", scope)? else {
            return Err(refuse("must be a number, or a formula in n".into()));
        };
        let steps = (count * samples as f64).round();
        let pool = u32::try_from(samples).ok().filter(|&pool| pool <= 1 << 30);
        let Some(pool) = pool.filter(|_| (1.0..=MAX_STEPS).contains(&steps)) else {
            return Err(refuse(format!(
                "must make 1 to {MAX_STEPS:e} steps on up to 2^30 samples, not {steps} on {samples}"
            )));
        };
        let visits = match self.order {
            Order::Shuffled => Visits::Shuffled(pool),
            Order::Cyclic => Visits::Cyclic(pool),
            Order::Replacement => Visits::Replaced(pool),
        };
        Ok((steps as u64, visits))
    }
}

impl fmt::Display for Passes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let order = ["shuffled", "cyclic", "with replacement"][self.order as usize];
        write!(f, "{} passes, {order}", self.count)
    }
}

impl FromStr for Order {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_ascii_lowercase().as_str() {
            "shuffled" => Ok(Self::Shuffled),
            "cyclic" => Ok(Self::Cyclic),
            "replacement" => Ok(Self::Replacement),
            _ => Err(Error::setting(
                "order",
                format!("must be shuffled, cyclic or replacement, not {text:?}"),
            )),
        }
    }
}
