//! An ensemble's recursion as the papers write it, on the function itself and a sample at a time.

use super::{Counter, Ensemble, LaneSteps, Move, Update};
use crate::space::dot;

/// Takes one channel's state through some steps, which follow so many samples.
pub(in crate::engine) fn walk(
    ensemble: &Ensemble,
    counter: Counter,
    mut drawn: u64,
    steps: LaneSteps<'_>,
    state: &mut [f64],
) {
    let target = &ensemble.distribution.target;
    let dim = ensemble.dim();
    let mut f: Vec<f64> = (0..dim).map(|j| state[j] + target[j]).collect();
    let mut mean: Vec<f64> = (0..dim).map(|j| state[dim + j] + target[j]).collect();
    let mut velocity = state[2 * dim..].to_vec();
    velocity.resize(dim, 0.0);

    for (index, &Move { step, reg, momentum, batch, share, course }) in
        steps.moves.iter().enumerate()
    {
        let step = |j: usize| step * steps.factors(index).map_or(1.0, |factors| factors[j]);
        let ahead = if ensemble.update == Update::Nesterov { momentum } else { 0.0 };
        let point: Vec<f64> = (0..dim).map(|j| f[j] - step(j) * ahead * velocity[j]).collect();

        let mut gradient: Vec<f64> = point.iter().map(|p| reg * p).collect();
        for time in drawn..drawn + batch {
            let (features, y) = sample(ensemble, counter, time, course);
            let residual = dot(&features, &point) - y;
            for j in 0..dim {
                gradient[j] += residual * features[j] / batch as f64;
            }
        }
        drawn += batch;

        for j in 0..dim {
            velocity[j] = momentum * velocity[j] + gradient[j];
            f[j] -= step(j) * velocity[j];
            if ensemble.averages {
                mean[j] += share * (f[j] - mean[j]);
            }
        }
    }

    let errors = f.iter().chain(&mean).zip(target.iter().cycle()).map(|(f, target)| f - target);
    state.iter_mut().zip(errors.chain(velocity)).for_each(|(place, value)| *place = value);
}

/// The features and the target of the sample that is drawn after `time` others.
fn sample(ensemble: &Ensemble, counter: Counter, time: u64, course: f64) -> (Vec<f64>, f64) {
    let distribution = &ensemble.distribution;
    let index = counter.visit(ensemble.visits, time);
    let words = counter.blocks([0], [index]);
    let mut features = vec![0.0; ensemble.dim()];
    distribution.features(counter, index, [words[2][0], words[3][0]], &mut features);
    let drift = distribution.drift.as_ref().map_or(0.0, |drift| course * dot(&features, drift));
    let y = dot(&features, &distribution.target) + drift + distribution.noises(&words)[0];
    (features, y)
}
