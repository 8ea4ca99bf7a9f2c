//! Learning rows once, in the order that they come.
//!
//! A [`Stream`] makes its first model by [`tuning`], and [`partial_fit`] teaches any model further
//! rows. Both pass rows to the engine through a [`backlog`], calibrate the [`answers`], and may
//! [`retune`] on the way.

mod answers;
mod backlog;
mod forward_search;
mod partial_fit;
mod retune;
mod stream;
mod tuning;

pub use self::stream::Stream;
pub(crate) use self::{
    answers::EarlierAnswer,
    stream::{AfterFit, LateRow, Phase, SortedRows, StreamRecord},
};
