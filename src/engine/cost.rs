//! The one estimate of work, by which a fit is capped and a job is given to a GPU.
//!
//! It is counted and never timed, so every machine reckons alike. The unit is a *kernel pair*: one kernel
//! value on eight inputs, of which a core does over a billion a second.

/// Below this work, the CPU is done before a GPU has been opened and set up.
pub(crate) const WORTH_A_GPU: f64 = 1e10;
/// The operations in the unit, and those of them that a kernel's profile takes.
const OPERATIONS: f64 = 19.0;
const PROFILE: f64 = 8.0;
/// What a sample costs whatever the support, in support points.
const OVERHEAD: f64 = 300.0;

/// What the work of a run depends on.
#[derive(Clone, Copy)]
pub(crate) struct Cost {
    /// The values in an input.
    pub width: usize,
    pub lanes: usize,
    /// The most support points; 0 for curves.
    pub support: usize,
}

impl Cost {
    /// One sample after this many. A budget costs about three times its size: a sample meets the
    /// landmarks, the terms since the last projection, and the landmarks again when it is projected.
    pub fn sample(self, earlier: usize) -> f64 {
        (earlier.min(self.support.saturating_mul(3)) as f64 + OVERHEAD) * self.pair()
    }

    /// A first pass over this many rows.
    pub fn first_pass(self, rows: usize) -> f64 {
        rows as f64 * self.sample(rows / 2)
    }

    /// The fewest rows whose first pass takes this much work.
    pub fn rows_for(self, work: f64) -> usize {
        let pairs = work / self.pair();
        let exact = (OVERHEAD.powi(2) + 2.0 * pairs).sqrt() - OVERHEAD;
        exact.max(work / self.sample(usize::MAX)).ceil() as usize
    }

    /// One sample of a study that draws its own, in which a coordinate costs about a kernel pair.
    pub fn of_drawn_sample(modes: usize) -> f64 {
        modes as f64
    }

    fn pair(self) -> f64 {
        (self.width as f64 + PROFILE + 1.5 * self.lanes as f64) / OPERATIONS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_for_some_work_undo_the_work_of_a_first_pass() {
        for support in [0, 1024, usize::MAX] {
            let cost = Cost { width: 8, lanes: 2, support };
            assert!(cost.rows_for(cost.first_pass(200_000)).abs_diff(200_000) <= 1, "{support}");
        }
    }
}
