//! The integration tests, in one binary to save link time.

#[cfg(feature = "plot")]
mod plot;
mod sources;
