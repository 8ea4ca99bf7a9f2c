//! The three engines behind one interface, [`Runner`].
//!
//! The [`reference`] engine is the papers' formulas, literally. The [`cpu`] and [`gpu`] engines are
//! *blocked*: they share the host's [`plan`] for shrinking and the [`encoding`] of inputs, and follow
//! the same trajectory a block at a time. All three start from, and report back to, one [`State`].

mod compute;
pub(crate) mod cpu;
mod encoding;
pub(crate) mod gpu;
mod plan;
mod probe;
mod reference;
mod runner;
mod state;
mod stopwatch;

pub use compute::{Compute, Engine, Precision};
pub(crate) use encoding::Frame;
pub use gpu::{Adapter, Gpu, Shapes};
pub(crate) use probe::Probe;
pub(crate) use runner::Runner;
pub(crate) use state::{Batch, Iterate, Layout, State, Step};
pub(crate) use stopwatch::Stopwatch;
