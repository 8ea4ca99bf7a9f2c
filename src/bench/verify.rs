//! Proves that a timed run was right. Each check returns its largest gap as a share of the tolerance.

use rayon::prelude::*;

use super::Workload;
use crate::{
    Compute, Precision, Result, cross_check,
    space::{Kind, dot},
};

/// The reference follows this many samples, which is past the first block of every engine.
const CHECKED_SAMPLES: usize = 2100;
const SAMPLED_STEPS: usize = 16;

/// The start of the stream, against the reference.
pub(super) fn start(workload: &Workload, compute: &Compute) -> Result<f64> {
    let inputs = workload.first_inputs(CHECKED_SAMPLES);
    let targets = &workload.targets[..inputs.len() / workload.space.width()];
    let learner = workload.learner(&Compute::reference())?;
    let agreements = cross_check(&learner, inputs, targets, None, std::slice::from_ref(compute))?;
    let gaps = agreements.iter().flat_map(|it| [it.predictions, it.final_values, it.norm]);
    Ok(gaps.map(|it| it.gap / it.tolerance).fold(0.0, f64::max))
}

/// Steps spread over the whole run. The residuals before a step determine the function there, so
/// its prediction can be recomputed literally, in `f64`, in linear time.
pub(super) fn sampled_steps(workload: &Workload, predictions: &[f64], precision: Precision) -> f64 {
    let Workload { schedules, targets, kappa_sq, .. } = workload;
    let (len, lanes) = (targets.len(), schedules.len());
    let target_size = (dot(targets, targets) / len as f64).sqrt();
    let share_at = |step: usize| {
        let similarities = similarities(workload, step);
        let share_in = |lane: usize| {
            let (mut prediction, mut norm_sq) = (0.0, 0.0);
            for (j, similarity) in similarities.iter().enumerate() {
                let size = schedules[lane].step_at(j as u64 + 1);
                let shrink = 1.0 - size * schedules[lane].reg_at(j as u64 + 1);
                let coefficient = size * (targets[j] - predictions[j * lanes + lane]);
                prediction = shrink * prediction + coefficient * similarity;
                norm_sq = shrink * shrink * norm_sq + coefficient * coefficient;
            }
            let coefficient_size = if workload.space.grid().is_none() {
                kappa_sq * norm_sq.sqrt() / 10.0
            } else {
                0.0
            };
            (prediction - predictions[step * lanes + lane]).abs()
                / (precision.tolerance() * target_size.max(coefficient_size))
        };
        (0..lanes).map(share_in).fold(0.0, f64::max)
    };
    (1..=SAMPLED_STEPS)
        .into_par_iter()
        .map(|k| share_at((len - 1) * k / SAMPLED_STEPS))
        .reduce(|| 0.0, f64::max)
}

/// ⟨sample, direction⟩ between one sample and each before it.
fn similarities(workload: &Workload, step: usize) -> Vec<f64> {
    let width = workload.space.width();
    let (earlier, x) =
        (workload.inputs[..step * width].chunks(width), &workload.inputs[step * width..][..width]);
    match &workload.space.0 {
        Kind::Points { kernel, .. } => earlier.map(|z| kernel.evaluate(z, x)).collect(),
        Kind::Curves(curves) => {
            let functional = curves.weighted(&curves.combine(&curves.weighted(x)));
            earlier.map(|z| dot(z, &functional)).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::Case;

    #[test]
    fn sampled_steps_pass_a_true_run_and_fail_a_wrong_one() {
        for curves in [false, true] {
            let kernel = "laplace".to_owned();
            let case =
                Case { curves, kernel, length_scale: None, width: 5, samples: 600, lanes: 2 };
            let workload = Workload::new(&case).unwrap();
            let mut learner = workload.learner(&Compute::reference()).unwrap();
            let mut predictions = learner.learn(&workload.inputs, &workload.targets).unwrap();
            assert!(sampled_steps(&workload, &predictions, Precision::F64) < 1.0);
            predictions[701] += 0.01;
            assert!(sampled_steps(&workload, &predictions, Precision::F32) > 1.0);
        }
    }
}
