//! Cuts work on many rows into steps, between which Ctrl-C is heard.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use pyo3::prelude::*;

use crate::{compute::Compute, error::Result};

/// The rows of the first step.
const FIRST_ROWS: usize = 2048;
/// Steps double until one takes this long. How rows are cut changes no result.
const LONG_ENOUGH: Duration = Duration::from_millis(100);

/// Joins what `step` gives for each stretch of `0..rows`.
pub fn over_rows<T: Send>(
    py: Python<'_>,
    compute: &Compute,
    rows: usize,
    mut step: impl FnMut(Range<usize>) -> kernstream::Result<Vec<T>> + Send,
) -> Result<Vec<T>> {
    let mut joined = Vec::new();
    let mut start = 0;
    let mut len = FIRST_ROWS;
    while start < rows {
        py.check_signals()?;
        let end = rows.min(start + len);
        let started = Instant::now();
        joined.extend(
            compute.run(py, || step(start..end).map_err(|it| it.after_rows(start as u64)))?,
        );
        if started.elapsed() < LONG_ENOUGH {
            len *= 2;
        } else if started.elapsed() > 4 * LONG_ENOUGH {
            len = FIRST_ROWS.max(len / 2);
        }
        start = end;
    }
    Ok(joined)
}
