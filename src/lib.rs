//! Exact online kernel regression on points and curves.

#![warn(missing_docs)]

mod error;

pub use error::{Error, Result};
