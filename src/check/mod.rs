//! Holds an engine's trajectory against the reference's.

mod spot;
pub(crate) mod study;

use serde::Serialize;
pub use spot::{SpotCheck, Spots};
pub use study::check_studies;

use crate::{Compute, Learner, Result, engine::Feed, model::columns_of, space::dot};

/// The reference's coefficients are measured after each run of this many samples.
const RUN: usize = 256;
/// The final functions are compared at this many of the last inputs.
const PROBES: usize = 256;

/// How closely one engine followed the reference.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Agreement {
    /// The predictions made before each sample.
    pub predictions: Gap,
    /// The sample, counted from 1, at which they were furthest apart.
    pub worst_sample: u64,
    /// The final function at the last inputs or, for curves, β on the grid.
    pub final_values: Gap,
    /// The final norm in the RKHS.
    pub norm: Gap,
    /// The engine as the run left it, with its precision and its path.
    #[serde(skip)]
    pub compute: Compute,
}

impl Agreement {
    /// Whether every gap is within its tolerance.
    pub fn passes(&self) -> bool {
        [self.predictions, self.final_values, self.norm].iter().all(|it| it.gap <= it.tolerance)
    }
}

/// The largest difference from the reference, in the lane where it is nearest its tolerance.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Gap {
    /// The absolute difference.
    pub gap: f64,
    /// The most that it may be.
    pub tolerance: f64,
}

impl Gap {
    /// The gap as a share of its tolerance, which it keeps up to 1.
    pub(crate) fn share(&self) -> f64 {
        if self.gap == 0.0 { 0.0 } else { self.gap / self.tolerance }
    }

    /// Takes on this difference if it is the worst so far, and tells whether it was.
    fn widen(&mut self, ours: f64, theirs: f64, tolerance: f64) -> bool {
        let gap = if ours.is_nan() { f64::INFINITY } else { (ours - theirs).abs() };
        let is_first = self.gap == 0.0 && self.tolerance == 0.0;
        let is_worst = is_first || Self { gap, tolerance }.share() > self.share();
        if is_worst {
            *self = Self { gap, tolerance };
        }
        is_worst
    }
}

/// Has copies of `learner` learn the same rows on the reference and on each of `engines`, and
/// measures how far each strays. `learner` itself is not changed.
///
/// With ε the [tolerance](crate::Precision::tolerance) of an engine's precision, a prediction may
/// be off by ε · RMS(y). For points that gives way to ε · κ²‖c‖₂/10 where it is larger, c being the
/// reference's coefficients at their largest, since rounding grows with them however the sums are
/// done. The final values and the norm may be off by ε of their own size. Lanes in which the
/// reference diverges are left out.
///
/// ```
/// use kernstream::{Compute, Kernel, Learner, Schedule, Space, cross_check};
///
/// let space = Space::points(Kernel::laplace(0.5)?, 1)?;
/// let learner = Learner::builder(space).schedule(Schedule::constant(0.5)).build()?;
/// let inputs: Vec<f64> = (0..1000).map(|t| (t as f64).sin()).collect();
/// let agreements = cross_check(&learner, &inputs, &inputs, None, &[Compute::cpu()])?;
/// assert!(agreements[0].passes());
/// # Ok::<(), kernstream::Error>(())
/// ```
pub fn cross_check(
    learner: &Learner,
    inputs: &[f64],
    targets: &[f64],
    weights: Option<&[f64]>,
    engines: &[Compute],
) -> Result<Vec<Agreement>> {
    let rows = &learner.check(inputs.into(), targets.into(), weights.map(Into::into))?;
    let runs = engines.iter().map(|compute| Ok(Run::new(learner, compute, rows, usize::MAX)?.0));
    let runs: Vec<Run> = runs.collect::<Result<_>>()?;
    let (reference, sizes) = Run::new(learner, &Compute::reference(), rows, RUN)?;
    let compare =
        |(run, compute): (&Run, &Compute)| run.against(&reference, &sizes, compute.tolerance());
    Ok(runs.iter().zip(engines).map(compare).collect())
}

/// What one engine did, for each channel.
struct Run {
    predictions: Vec<Vec<f64>>,
    final_values: Vec<Vec<f64>>,
    norms: Vec<f64>,
    compute: Compute,
}

/// What a channel's tolerances are relative to.
#[derive(Clone, Copy, Default)]
struct Sizes {
    targets: f64,
    /// κ²‖c‖₂/10 for points.
    coefficients: f64,
}

impl Run {
    fn new(
        start: &Learner,
        compute: &Compute,
        rows: &Feed<'_>,
        step: usize,
    ) -> Result<(Self, Vec<Sizes>)> {
        let mut learner = start.clone();
        // A GPU that fell back would pass on the CPU's results.
        learner.set_compute(compute.pinned())?;
        let space = start.space();
        let channels = start.channels();
        let len = rows.len();
        let kappa_sq =
            if space.grid().is_none() { 1.0 / space.stable_step(&rows.inputs)? } else { 0.0 };

        let mut predictions = Vec::new();
        let mut sizes = vec![Sizes::default(); channels.count()];
        for first in (0..len.max(1)).step_by(step) {
            predictions.extend(
                learner.learn_whole(&rows.slice(first..len.min(first.saturating_add(step))))?,
            );
            for (size, coefficients) in sizes.iter_mut().zip(learner.coefficients()) {
                size.coefficients = size
                    .coefficients
                    .max(kappa_sq * dot(&coefficients, &coefficients).sqrt() / 10.0);
            }
        }
        let targets = columns_of(&rows.targets, channels.replicates * channels.targets);
        for (channel, size) in sizes.iter_mut().enumerate() {
            let targets = &targets[channels.target_of(channel)];
            size.targets = (dot(targets, targets) / len.max(1) as f64).sqrt();
        }

        let mut run = Self {
            predictions: columns_of(&predictions, channels.count()),
            final_values: Vec::new(),
            norms: Vec::new(),
            compute: learner.compute(),
        };
        let probes = &rows.inputs[rows.inputs.len().saturating_sub(PROBES * space.width())..];
        if space.grid().is_none() {
            run.final_values = columns_of(&learner.predict(probes)?, channels.count());
        }
        for replicate in 0..channels.replicates {
            let model = learner.model_of(replicate)?;
            run.norms.extend(model.norm()?);
            if space.grid().is_some() {
                run.final_values.extend(columns_of(&model.slope()?, channels.lanes()));
            }
        }
        Ok((run, sizes))
    }

    fn against(&self, reference: &Self, sizes: &[Sizes], epsilon: f64) -> Agreement {
        let [predictions, final_values, norm] = [Gap::default(); 3];
        let mut found = Agreement {
            predictions,
            worst_sample: 0,
            final_values,
            norm,
            compute: self.compute.clone(),
        };
        for (channel, size) in sizes.iter().enumerate() {
            if reference.predictions[channel].iter().any(|prediction| prediction.is_nan()) {
                continue;
            }
            let tolerance = epsilon * size.targets.max(size.coefficients);
            let pairs = self.predictions[channel].iter().zip(&reference.predictions[channel]);
            for (sample, (&ours, &theirs)) in (1..).zip(pairs) {
                if found.predictions.widen(ours, theirs, tolerance) {
                    found.worst_sample = sample;
                }
            }
            let theirs = &reference.final_values[channel];
            let tolerance =
                epsilon * theirs.iter().fold(size.coefficients, |most, it| it.abs().max(most));
            for (&ours, &theirs) in self.final_values[channel].iter().zip(theirs) {
                found.final_values.widen(ours, theirs, tolerance);
            }
            let theirs = reference.norms[channel];
            found.norm.widen(self.norms[channel], theirs, epsilon * theirs);
        }
        found
    }
}
