//! The present size of a stream's errors, which its intervals follow.

/// The rows that the recent and the usual size are taken over.
const RECENT_ROWS: f64 = 48.0;
const USUAL_ROWS: f64 = 512.0;
/// An error counts up to this multiple of the recent size.
const LIMIT: f64 = 10.0;
/// The factor by which chance alone moves the recent size: two standard errors.
const CHANCE: f64 = 1.15;

#[derive(Clone, Copy)]
pub(crate) struct ErrorSize {
    pub recent: f64,
    pub usual: f64,
    /// The mean weight of the recent rows.
    pub weight: f64,
    /// All that it has learned. Until they are many, the usual size forgets its start as fast as the recent one.
    pub rows: f64,
}

impl ErrorSize {
    pub fn of(size: f64) -> Self {
        Self { recent: size, usual: size, weight: 0.0, rows: 0.0 }
    }

    /// The usual size, unless the recent one differs by more than chance.
    #[inline]
    pub fn get(&self) -> f64 {
        self.usual.min(self.recent * CHANCE).max(self.recent / CHANCE).max(f64::MIN_POSITIVE)
    }

    /// The weight must be positive.
    #[inline]
    pub fn learn(&mut self, size: f64, weight: f64) {
        if self.recent <= f64::MIN_POSITIVE {
            *self = Self::of(size);
        }
        self.rows += 1.0;
        self.weight += (weight - self.weight) / self.rows.min(RECENT_ROWS);
        let share = (weight / self.weight).min(LIMIT);
        let size = size.min(LIMIT * self.recent);
        self.recent += (size - self.recent) * share / RECENT_ROWS;
        self.usual += (size - self.usual) * share / self.rows.clamp(RECENT_ROWS, USUAL_ROWS);
    }
}
