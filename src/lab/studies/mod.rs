//! What to measure. A [`Case`] joins a problem, an algorithm and a norm, and a [`Study`] is a set
//! of cases with their sizes, replicates and seed. Ready-made sets of cases go in [`catalog`].

mod case;
mod catalog;
mod changes;
mod lanes;
mod study;
mod variation;

pub use case::Case;
pub(super) use lanes::{CaseLane, Purpose, Stop};
pub use study::Study;
pub(super) use study::check_replicates;
pub use variation::Variation;
