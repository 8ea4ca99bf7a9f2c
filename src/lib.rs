//! Exact online kernel regression on points and curves.

#![warn(missing_docs)]

mod error;
pub mod lab;
#[cfg(feature = "plot")]
pub mod plot;

pub use error::{Error, Result};
