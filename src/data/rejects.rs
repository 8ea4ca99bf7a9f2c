//! What becomes of rows that cannot be used.

use super::{BadRows, Options};
use crate::{Error, Result};

/// Counts what is skipped, and remembers the first cause.
pub struct Rejects {
    policy: BadRows,
    skipped: Option<(u64, String)>,
}

impl Rejects {
    pub fn new(options: &Options) -> Self {
        Self { policy: options.bad_rows, skipped: None }
    }

    /// Counts one more or, unless they are to be skipped, fails with its `cause`.
    pub fn add(&mut self, cause: Error) -> Result<()> {
        match self.policy {
            BadRows::Stop => return Err(cause),
            BadRows::Skip => self.skipped.get_or_insert_with(|| (0, cause.to_string())).0 += 1,
        }
        Ok(())
    }

    /// The count since the last call, and the first one's cause.
    pub fn take(&mut self) -> Option<(u64, String)> {
        self.skipped.take()
    }
}
