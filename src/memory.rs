//! Allocations that a machine may be unable to meet, as errors in place of aborts.

use crate::{Error, Result};

/// The error for `values` numbers of 8 bytes that could not be had.
pub(crate) fn exhausted(purpose: &str, values: usize) -> Error {
    Error::Memory { purpose: purpose.into(), bytes: (values as u64).saturating_mul(8) }
}

/// Asks for room for this many numbers and gives it back untouched, ahead of work that will claim
/// as much in many pieces.
pub(crate) fn require(purpose: &str, values: usize) -> Result<()> {
    let mut room = Vec::<f64>::new();
    let granted = room.try_reserve_exact(values);
    // An allocation that is never used may be optimised away.
    std::hint::black_box(&room);
    granted.map_err(|_| exhausted(purpose, values))
}
