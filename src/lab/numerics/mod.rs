//! Numerical tools for the rest of the laboratory: portable linear algebra and random numbers,
//! sequences given as formulas, sample sizes, and statistics over replicates.

mod algebra;
mod random;
mod sequence;
pub(super) mod sizes;
mod statistics;

pub(super) use algebra::{add_scaled, combine_rows, dot, eigenpairs};
pub use random::Generator;
pub(super) use random::RandomStream;
pub use sequence::Sequence;
pub(super) use sequence::{Mode, ResolvedSequence, Scope};
pub(super) use statistics::{
    exponent, exponent_error, mean, normal_deviate, quantiles, standard_error,
};
