//! Holds the engine of studies, which draws its own samples, against a literal loop.

use std::{ops::Range, sync::Arc};

use super::Gap;
use crate::{
    Compute, Result,
    engine::modal::{Distribution, Ensemble, ModalEngine, Move, RUN, Steps, Update, Visits, Waves},
    space::dot,
};

const STEPS: u64 = 600;
const REPLICATES: u32 = 3;

/// Runs three small studies on an engine: of normal scores, of waves, and with batches, momentum and a
/// step for each mode. It returns the largest gap of any iterate or average from the literal
/// recursion's. The tolerance is relative to the norm of the target.
///
/// ```
/// let found = kernstream::check_studies(&kernstream::Compute::cpu())?;
/// assert!(found.gap <= found.tolerance);
/// # Ok::<(), kernstream::Error>(())
/// ```
pub fn check_studies(compute: &Compute) -> Result<Gap> {
    let frequencies = (1..=RUN as i32).map(|k| [4 * k, 0, 0, 0, 0, 0]).collect();
    let waves = Waves { dim: 1, frequencies, has_cosines: true };
    let of_waves =
        Distribution { waves: Some(waves), is_noise_gaussian: false, ..power_law(2 * RUN) };
    let of_waves = Ensemble {
        distribution: Arc::new(of_waves),
        visits: Visits::Shuffled(250),
        ..standard_ensemble(2 * RUN, REPLICATES)
    };
    let plain = standard_ensemble(RUN, REPLICATES);
    let accelerated = Ensemble { update: Update::Nesterov, ..plain.clone() };
    let mut found = Gap::default();
    for (ensemble, steps) in [
        (plain, standard_steps(0..STEPS)),
        (of_waves, standard_steps(0..STEPS)),
        (accelerated, accelerated_steps()),
    ] {
        let target = &ensemble.distribution.target;
        let tolerance = compute.tolerance() * dot(target, target).sqrt();
        let state = |compute: &Compute| {
            let mut engine = start(&ensemble, compute)?;
            engine.advance(&steps).and_then(|()| engine.state())
        };
        for (ours, theirs) in state(compute)?.into_iter().zip(state(&Compute::reference())?) {
            found.widen(ours, theirs, tolerance);
        }
    }
    Ok(found)
}

/// One averaged lane on normal scores in this many modes, which are whole runs.
pub(crate) fn standard_ensemble(modes: usize, replicates: u32) -> Ensemble {
    Ensemble {
        distribution: Arc::new(power_law(modes)),
        seed: 0,
        replicates: 0..replicates,
        lanes: 1,
        visits: Visits::Fresh,
        update: Update::Plain,
        averages: true,
    }
}

/// A regularization path, at the steps that follow these times.
pub(crate) fn standard_steps(times: Range<u64>) -> Steps {
    let at = |time: u64| {
        let t = time as f64 + 1.0;
        let step = (t + 20.0).powf(-0.5);
        Move { step, reg: step / 4.0, momentum: 0.0, batch: 1, share: 1.0 / t, course: 0.0 }
    };
    Steps { drawn: times.start, moves: times.map(at).collect(), ..Steps::default() }
}

/// Batches that grow, and larger steps for the later modes.
fn accelerated_steps() -> Steps {
    let mut steps = standard_steps(0..STEPS / 20);
    for (next, batch) in steps.moves.iter_mut().zip(5..) {
        next.momentum = 0.5;
        next.batch = batch;
    }
    steps.factors.extend((1..=RUN).map(|j| (j as f64).sqrt()));
    steps
}

/// The ensemble at the function 0.
pub(crate) fn start(ensemble: &Ensemble, compute: &Compute) -> Result<Box<dyn ModalEngine>> {
    let error = Vec::from_iter(ensemble.distribution.target.iter().map(|target| -target));
    ensemble.clone().start(ensemble.state_at(&error), &compute.pinned())
}

fn power_law(modes: usize) -> Distribution {
    let reciprocals = Vec::from_iter((1..=modes).map(|j| 1.0 / j as f64));
    Distribution {
        amplitudes: reciprocals.clone(),
        waves: None,
        target: reciprocals,
        drift: None,
        noise: 0.5,
        is_noise_gaussian: true,
    }
}
