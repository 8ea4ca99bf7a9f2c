//! The step sizes and the regularization, for a stream of any length.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Preset, Schedule, lab::numerics::Sequence};

/// The schedule to use for a stream of any length. It converts from a preset or a schedule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Plan {
    /// A preset, which is given each length as its horizon. For curves its step defaults to ½.
    Preset(Preset),
    /// The same schedule for every length.
    Fixed(Schedule),
    /// Any steps and regularization.
    #[non_exhaustive]
    Sequences {
        /// γ_t. A formula that also uses `j` or `sigma` gives each mode a step of its own.
        steps: Sequence,
        /// λ_t.
        regs: Sequence,
    },
}

impl Plan {
    /// The plan with these γ_t and λ_t.
    pub fn sequences(steps: impl Into<Sequence>, regs: impl Into<Sequence>) -> Self {
        Self::Sequences { steps: steps.into(), regs: regs.into() }
    }
}

impl From<Preset> for Plan {
    fn from(preset: Preset) -> Self {
        Self::Preset(preset)
    }
}

impl From<Schedule> for Plan {
    fn from(schedule: Schedule) -> Self {
        Self::Fixed(schedule)
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Preset(preset) => preset.fmt(f),
            Self::Sequences { steps, regs } => write!(f, "γ = {steps}, λ = {regs}"),
            Self::Fixed(Schedule { step, step_decay, reg, reg_decay, t0 }) => {
                let t = if *t0 == 0.0 { "t".into() } else { format!("(t+{t0})") };
                let power_law = |scale: f64, decay: f64| {
                    if scale == 0.0 || decay == 0.0 {
                        scale.to_string()
                    } else {
                        format!("{scale}/{t}^{decay}")
                    }
                };
                write!(
                    f,
                    "γ = {}, λ = {}",
                    power_law(*step, *step_decay),
                    power_law(*reg, *reg_decay)
                )
            }
        }
    }
}
