//! The best values of a case's varied constants.

use serde::{Deserialize, Serialize};

use super::outcomes::{Outcome, Outcomes};
use crate::lab::numerics::exponent;

/// The results of a case that [varies](crate::lab::Case::vary) constants.
///
/// Values are judged by their exact error. Without one they are judged by the simulated error, whose
/// least is then a little too low.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sweep {
    /// The constants, in the order of every list of values.
    pub names: Vec<String>,
    /// The best at each size.
    pub best: Vec<Best>,
    /// For each constant: the e for which its best value falls as n^−e.
    pub value_exponents: Vec<Option<f64>>,
    /// That of the least error.
    pub error_exponent: Option<f64>,
    /// Every combination.
    pub points: Vec<SweepPoint>,
}

/// The best combination at one size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Best {
    /// The size.
    pub samples: u64,
    /// The value of each constant.
    pub values: Vec<f64>,
    /// Their error.
    pub error: f64,
}

/// One combination of values, and its errors at each size of [`Sweep::best`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SweepPoint {
    /// The value of each constant.
    pub values: Vec<f64>,
    /// `None` where there is no exact curve, or it diverged.
    pub exact: Vec<Option<f64>>,
    /// `None` where it was not simulated, or diverged.
    pub simulated: Vec<Option<f64>>,
    /// Whether its step is constant, and not below the critical one.
    pub unstable: Vec<bool>,
}

impl Outcomes<'_> {
    /// Its exponents are left out unless the case `has_exponent`.
    pub(super) fn sweep(&self, has_exponent: bool) -> Option<Sweep> {
        let names: Vec<String> = self.case.vary.iter().map(|it| it.name().into()).collect();
        let best_at = |(size, outcome): (usize, &Outcome)| {
            let values = self.values(self.best[size]);
            Some(Best { samples: self.sizes[size], values, error: self.error(outcome)? })
        };
        let best: Vec<Best> = self.best_outcomes().enumerate().map_while(best_at).collect();
        let exponent_of = |value: &dyn Fn(&Best) -> f64| {
            exponent(best.iter().map(|it| (it.samples, value(it))), 0.0).filter(|_| has_exponent)
        };
        let point = |variant: usize| {
            let outcomes = self.variants[variant].outcomes.iter().take(best.len());
            SweepPoint {
                values: self.values(variant),
                exact: outcomes.clone().map(|it| it.exact.map(|exact| exact.total())).collect(),
                simulated: outcomes.clone().map(Outcome::simulated_error).collect(),
                unstable: outcomes.map(|it| it.is_unstable).collect(),
            }
        };
        (!names.is_empty()).then(|| Sweep {
            value_exponents: (0..names.len()).map(|k| exponent_of(&|it| it.values[k])).collect(),
            error_exponent: exponent_of(&|it| it.error),
            points: (0..self.variants.len()).map(point).collect(),
            best: best.clone(),
            names,
        })
    }
}
