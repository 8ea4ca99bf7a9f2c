//! Learning rows once, in the order that they come.
//!
//! A [`Stream`] holds its first rows for [`tuning`], and [`partial_fit`] teaches a fitted model
//! further ones. Both pass rows to the engine through a [`backlog`], and a live model may
//! [`retune`] on the way.

mod backlog;
mod forward_search;
mod partial_fit;
mod retune;
mod stream;
mod tuning;

pub use self::stream::Stream;
pub(crate) use self::{
    stream::{DelayedRows, StreamRecord},
    tuning::TuningEffort,
};
