//! Allocations that a machine may be unable to meet, as errors in place of aborts.

use crate::{Error, Result};

/// The error for `values` numbers of 8 bytes that could not be had.
pub(crate) fn exhausted(purpose: impl Into<String>, values: usize) -> Error {
    Error::Memory { purpose: purpose.into(), bytes: values as u64 * 8 }
}

/// Makes room for `more` items at the end of a list.
pub(crate) fn reserve<T>(list: &mut Vec<T>, more: usize, purpose: &str) -> Result<()> {
    list.try_reserve(more).map_err(|_| Error::Memory {
        purpose: purpose.into(),
        bytes: (list.len() as u64)
            .saturating_add(more as u64)
            .saturating_mul(size_of::<T>() as u64),
    })
}
