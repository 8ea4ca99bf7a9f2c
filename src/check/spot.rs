//! Cross-checking at full size, where the reference could not follow every step.

use std::fmt;

use serde::Serialize;

use super::Gap;
use crate::{Compute, Learner, Result, engine::Feed, space::dot};

/// The samples before a step that the reference follows. They reach over two blocks of any engine,
/// so the step is one that overlapped a walk.
const LEAD: u64 = 2500;

/// Runs an engine over a stream of any length, and recomputes steps from all over it in `f64`.
///
/// A prediction follows from the residuals before it. So for each step the reference takes the
/// coefficients from some way back, makes the updates and projections since then from the engine's
/// residuals, and predicts. That costs one pass over the support. It proves each step, while
/// [`cross_check`](crate::cross_check) also shows how their errors add up; the tolerance is the same.
///
/// ```
/// use kernstream::{Compute, Kernel, Learner, Schedule, Space, SpotCheck};
///
/// let space = Space::points(Kernel::laplace(0.5)?, 1)?;
/// let learner = Learner::builder(space).schedule(Schedule::constant(0.5)).budget(100).build()?;
/// let inputs: Vec<f64> = (0..100_000).map(|t| (t as f64).sin()).collect();
/// let mut check = SpotCheck::new(&learner, &Compute::cpu(), 10, Some(100_000))?;
/// for part in inputs.chunks(30_000) {
///     check.learn(part, part, None)?;
/// }
/// assert!(check.spots().passes() && check.spots().steps == 10);
/// # Ok::<(), kernstream::Error>(())
/// ```
pub struct SpotCheck {
    learner: Learner,
    /// The reference, while it follows the way to the next step.
    literal: Option<Learner>,
    wanted: u64,
    length: Option<u64>,
    /// The rows learned, and the row that is the next step, counted from 0.
    learned: u64,
    next: u64,
    /// For each target value of a row: the sum of its squares.
    target_squares: Vec<f64>,
    /// For each channel: κ²‖c‖₂/10 at its largest, for points.
    coefficient_sizes: Vec<f64>,
    spots: Spots,
}

/// How closely the recomputed steps agreed.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Spots {
    /// How many there were.
    pub steps: usize,
    /// The predictions made at those steps.
    pub predictions: Gap,
    /// The sample, counted from 1, at which they were furthest apart.
    pub worst_sample: u64,
}

impl Spots {
    /// Whether the gap is within its tolerance.
    pub fn passes(&self) -> bool {
        self.predictions.share() <= 1.0
    }
}

impl SpotCheck {
    /// Checks a copy of `learner` on this engine, at `steps` even intervals of a stream of this
    /// `length`. If that is unknown, there are about so many steps each time the stream doubles.
    pub fn new(
        learner: &Learner,
        compute: &Compute,
        steps: usize,
        length: Option<u64>,
    ) -> Result<Self> {
        let mut learner = learner.clone();
        let channels = learner.channels();
        learner.set_compute(compute.pinned())?;
        let mut check = Self {
            learner,
            literal: None,
            wanted: steps.max(1) as u64,
            length,
            learned: 0,
            next: 0,
            target_squares: vec![0.0; channels.replicates * channels.targets],
            coefficient_sizes: vec![0.0; channels.count()],
            spots: Spots::default(),
        };
        check.next = check.next_step();
        Ok(check)
    }

    /// Learns the next rows as [`Learner::learn_weighted`] does, and returns the engine's predictions.
    pub fn learn(
        &mut self,
        inputs: &[f64],
        targets: &[f64],
        weights: Option<&[f64]>,
    ) -> Result<Vec<f64>> {
        let feed = self.learner.check(inputs.into(), targets.into(), weights.map(Into::into))?;
        let mut predictions = Vec::new();
        let mut first = 0;
        while first < feed.len() {
            let until_step = self.next - self.learned;
            if self.literal.is_none() && until_step <= LEAD {
                self.literal = Some(self.learner.literal_copy());
            }
            let count = if self.literal.is_some() { until_step + 1 } else { until_step - LEAD };
            let rows = feed.slice(first..first + count.min((feed.len() - first) as u64) as usize);
            predictions.extend(self.learn_rows(&rows)?);
            first += rows.len();
        }
        Ok(predictions)
    }

    /// The result so far.
    pub fn spots(&self) -> Spots {
        self.spots
    }

    /// Learns rows of which at most the last is a step.
    /// The engine as it now stands, with its precision and its path.
    pub fn compute(&self) -> Compute {
        self.learner.compute()
    }

    fn learn_rows(&mut self, rows: &Feed<'_>) -> Result<Vec<f64>> {
        let predictions = self.learner.learn_whole(rows)?;
        self.learned += rows.len() as u64;
        for targets in rows.targets.chunks(self.target_squares.len()) {
            self.target_squares.iter_mut().zip(targets).for_each(|(sum, y)| *sum += y * y);
        }
        let Some(mut literal) = self.literal.take() else { return Ok(predictions) };
        let before_step = rows.len() - usize::from(self.learned > self.next);
        literal.follow(&rows.slice(0..before_step), &predictions)?;
        if before_step == rows.len() {
            self.literal = Some(literal);
        } else {
            let step = rows.slice(before_step..rows.len());
            self.compare(literal, &step, &predictions[before_step * rows.channels.count()..])?;
            self.next = self.next_step();
        }
        Ok(predictions)
    }

    fn compare(
        &mut self,
        mut literal: Learner,
        step: &Feed<'_>,
        predictions: &[f64],
    ) -> Result<()> {
        let expected = literal.learn_whole(step)?;
        let space = self.learner.space();
        let kappa_sq =
            if space.grid().is_none() { 1.0 / space.stable_step(&step.inputs)? } else { 0.0 };
        let epsilon = self.learner.compute().tolerance();
        for (channel, coefficients) in literal.coefficients().enumerate() {
            if self.learner.diverged(step.channels.schedule_of(channel)).is_some() {
                continue;
            }
            let size = &mut self.coefficient_sizes[channel];
            *size = size.max(kappa_sq * dot(&coefficients, &coefficients).sqrt() / 10.0);
            let targets = (self.target_squares[step.channels.target_of(channel)]
                / self.learned as f64)
                .sqrt();
            if self.spots.predictions.widen(
                predictions[channel],
                expected[channel],
                epsilon * size.max(targets),
            ) {
                self.spots.worst_sample = self.learned;
            }
        }
        self.spots.steps += 1;
        Ok(())
    }

    fn next_step(&self) -> u64 {
        let number = self.spots.steps as u128 + 1;
        let place = match self.length {
            Some(length) => {
                (u128::from(length) * number / u128::from(self.wanted)).saturating_sub(1) as u64
            }
            None => self.learned + 2 * self.learned / self.wanted / 3,
        };
        place.max(self.learned)
    }
}

impl fmt::Debug for SpotCheck {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SpotCheck").field("spots", &self.spots).finish_non_exhaustive()
    }
}
