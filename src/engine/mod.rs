//! The three engines, and the one pipeline that feeds them.
//!
//! Rows pass down this list, and each part imports only from those below it.
//!
//! | part | job |
//! |---|---|
//! | [`pipeline`] | queues feeds of rows, and keeps the confirmed state through any failure |
//! | [`autotune`] | tests a GPU, and chooses its path and shapes |
//! | [`worker`] | plans a feed for a blocked engine, and replays the results on the host |
//! | [`cpu`], [`gpu`] | the blocked algorithm |
//! | [`blocked`] | what those two have in common |
//! | [`mod@reference`] | the papers' formulas, literally |
//! | [`state`] | a function in `f64`, independent of any engine |
//!
//! A study that draws its own samples needs no rows: [`modal`] has its recursion.

mod autotune;
mod blocked;
mod compute;
pub(crate) mod cost;
mod cpu;
mod feed;
mod gpu;
pub(crate) mod modal;
mod path;
mod pipeline;
mod precision;
mod profiler;
mod reference;
mod setup;
mod state;
mod stopwatch;
mod worker;

pub use autotune::choices::Choices;
pub use compute::{Compute, Engine};
pub(crate) use feed::{Channels, Feed, Step};
pub use gpu::{Adapter, AdapterKind, Gpu, Shapes};
pub use path::GpuPath;
pub(crate) use pipeline::{Demand, Pipeline, runner::Runner};
pub use precision::Precision;
pub use profiler::Counts;
pub(crate) use profiler::Profiler;
pub use setup::Setup;
#[cfg(feature = "tune")]
pub(crate) use state::landmarks::factor_values;
pub(crate) use state::{
    Average, Basis, Iterate, Slopes, State, Support,
    budget::{CompactionState, Means, check_budget},
    encoding::Frame,
    rounding::Rounding,
};
pub(crate) use stopwatch::Stopwatch;
