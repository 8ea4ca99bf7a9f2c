//! The three engines behind one interface, [`Runner`].
//!
//! The [`reference`] engine is the papers' formulas, literally. The [`cpu`] and [`gpu`] engines are
//! [`blocked`]: each keeps a working state of its own, and follows the same trajectory a block at a
//! time. The [`planner`] turns rows into an ordered list of entries for them, ahead of any result,
//! and [`confirm`] brings the host's [`State`] to where an engine has been seen to be.

mod autotune;
mod blocked;
mod choices;
mod compaction;
mod compute;
mod confirm;
pub(crate) mod cost;
pub(crate) mod cpu;
mod encoding;
mod feed;
pub(crate) mod gpu;
mod landmarks;
pub(crate) mod modal;
mod pace;
mod pipeline;
mod plan;
mod planner;
mod precision;
mod probe;
mod reference;
mod renewal;
mod rounding;
mod runner;
mod self_test;
mod setup;
mod state;
mod stopwatch;
mod units;
mod worker;

pub use choices::Choices;
pub use compute::{Compute, Engine};
pub(crate) use encoding::Frame;
pub(crate) use feed::{Channels, Feed, Step};
pub use gpu::{Adapter, AdapterKind, Gpu, GpuPath, Shapes};
pub(crate) use landmarks::factor_values;
pub(crate) use pipeline::{Demand, Pipeline};
pub use precision::Precision;
pub use probe::Counts;
pub(crate) use probe::Probe;
pub(crate) use rounding::Rounding;
pub(crate) use runner::Runner;
pub use setup::Setup;
pub(crate) use state::{
    Average, Basis, Iterate, Means, Settling, Slopes, State, Support, check_budget,
};
pub(crate) use stopwatch::Stopwatch;
