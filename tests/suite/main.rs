//! The integration tests, in one binary to save link time.

mod common;
mod golden;
#[cfg(feature = "plot")]
mod plot;
#[cfg(feature = "cli")]
mod rates;
mod sources;
mod studies;
mod theory;
