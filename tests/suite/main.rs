//! The integration tests, in one binary to save link time.

mod common;
mod golden;
#[cfg(feature = "plot")]
mod plot;
mod sources;
