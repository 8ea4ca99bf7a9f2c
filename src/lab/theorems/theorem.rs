//! The theorems that state a rate, each with the schedule that attains it.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    lab::problems::{Norm, Problem},
};

/// A theorem that states a rate. B and C are from Tarrès and Yao, and 1 to 5 from Mao and Guo.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Theorem {
    /// Points: the RKHS error.
    B,
    /// Points: the L² error.
    C,
    /// Curves: the prediction error with a decaying step.
    #[serde(rename = "1")]
    One,
    /// Curves: the prediction error with a decaying step, using the capacity.
    #[serde(rename = "2")]
    Two,
    /// Curves: the prediction error with a constant step.
    #[serde(rename = "3")]
    Three,
    /// Curves: the estimation error with a decaying step.
    #[serde(rename = "4")]
    Four,
    /// Curves: the estimation error with a constant step.
    #[serde(rename = "5")]
    Five,
    /// Theorem 2's second statement: past 2θ = 2 − s, the full rate less an ε. It is not in [`Self::ALL`].
    #[serde(rename = "2b")]
    TwoPastTheCap,
}

impl Theorem {
    /// Every theorem, in the papers' order.
    pub const ALL: &[Self] =
        &[Self::B, Self::C, Self::One, Self::Two, Self::Three, Self::Four, Self::Five];

    pub(crate) fn name(self) -> &'static str {
        ["B", "C", "1", "2", "3", "4", "5", "2b"][self as usize]
    }

    pub(crate) fn norm(self) -> Norm {
        if matches!(self, Self::B | Self::Four | Self::Five) { Norm::Rkhs } else { Norm::L2 }
    }

    /// Whether the theorem speaks of this kind of input, at this regularity.
    pub fn covers(self, problem: &Problem) -> bool {
        let smooth_enough = match self {
            Self::B | Self::Four | Self::Five => problem.regularity > 0.5,
            Self::C => problem.regularity >= 0.5,
            Self::TwoPastTheCap => 2.0 * problem.regularity.min(1.0) > 2.0 - problem.capacity(),
            _ => true,
        };
        smooth_enough
            && !problem.is_linear()
            && problem.has_curves() != matches!(self, Self::B | Self::C)
    }
}

impl fmt::Display for Theorem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Theorem {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut all = Self::ALL.iter().chain(&[Self::TwoPastTheCap]);
        let unknown =
            || Error::setting("theorem", format!("must be B, C, 1 to 5 or 2b, not {text:?}"));
        all.find(|theorem| theorem.name().eq_ignore_ascii_case(text)).copied().ok_or_else(unknown)
    }
}

/// The decay h/(h + 1) of the step that balances bias and variance at smoothness h.
pub(crate) fn balanced_decay(smoothness: f64) -> f64 {
    smoothness / (smoothness + 1.0)
}

/// The parameters of a theorem's preset, and the exponent that the theorem then states.
pub(crate) fn preset_and_exponent(theorem: Theorem, regularity: f64, s: f64) -> (String, f64) {
    let theta = regularity.min(1.0);
    let r = (regularity - 0.5).min(1.0);
    let prediction = balanced_decay(2.0 * theta);
    let estimation = 2.0 * r / (2.0 * r + s + 1.0);
    let epsilon =
        |needed: bool, exponent: f64| if needed { (exponent / 2.0).min(0.1) } else { 0.0 };
    match theorem {
        Theorem::B => (format!("r={}", regularity.min(1.5)), r / (r + 1.0)),
        Theorem::C => (format!("r={theta}"), prediction),
        Theorem::One => {
            let eps = epsilon(theta > 0.5, prediction);
            (format!("theta={theta},eps={eps}"), prediction - eps)
        }
        Theorem::Two => (format!("theta={theta},s={s}"), prediction.min(balanced_decay(2.0 - s))),
        Theorem::TwoPastTheCap => {
            let eps = (prediction - balanced_decay(2.0 - s)) / 2.0;
            (format!("theta={theta},s={s},eps={eps}"), prediction - eps)
        }
        Theorem::Three => (format!("theta={theta}"), prediction),
        Theorem::Four => {
            let eps = epsilon(2.0 * r + s >= 1.0, estimation);
            (format!("r={r},s={s},eps={eps}"), estimation - eps)
        }
        Theorem::Five => (format!("r={r},s={s}"), estimation),
    }
}
