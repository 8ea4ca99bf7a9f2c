//! The theorems of Tarrès and Yao and of Mao and Guo: their rates, conditions and bounds.

mod bounds;
mod conditions;
mod constants;
mod theorem;

pub use bounds::{Bound, bounds};
pub(super) use bounds::{best_gain, check_delta, evaluate_bounds};
pub(super) use conditions::check_conditions;
pub use conditions::{Condition, conditions};
pub use theorem::Theorem;
pub(super) use theorem::{balanced_decay, preset_and_exponent};
