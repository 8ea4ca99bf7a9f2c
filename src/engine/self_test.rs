//! A few milliseconds of learning beside the reference, before a GPU is trusted with anything.

use std::collections::VecDeque;

use super::{Channels, Compute, Feed, Gpu, State, Step, reference::Reference, worker::Worker};
use crate::{Kernel, Result, Space, error::device_failure};

/// One panel of samples, which shrink fast enough to be rescaled on the way.
const SAMPLES: usize = 64;
const DIM: usize = 3;
const STEP: Step = Step { size: 0.5, shrink: 0.75 };

pub(super) fn run(gpu: &Gpu) -> Result<()> {
    let compute = Compute::on(gpu.clone().with_shapes(Default::default()));
    compare(&compute, Kernel::gaussian(1.0)?)
}

fn compare(compute: &Compute, kernel: Kernel) -> Result<()> {
    let inputs: Vec<f64> = (0..SAMPLES * DIM).map(|i| (i as f64 * 0.618).fract()).collect();
    let targets: Vec<f64> = inputs.chunks(DIM).map(|x| x[0] - x[1] * x[2]).collect();
    let (channels, weights) = (Channels::ONE, Default::default());
    let feed = Feed {
        channels,
        width: DIM,
        loss: Default::default(),
        inputs: inputs[..].into(),
        targets: targets.into(),
        weights,
    };
    let mut state =
        State::new(&Space::points(kernel, DIM)?, channels, Vec::new(), vec![Vec::new()]);

    let mut literal = state.clone();
    let mut expected = Reference::default().learn(&mut literal, &feed, &[STEP; SAMPLES])?;
    expected
        .extend(literal.support().iter().flat_map(|it| Reference::predict(&literal, it, &inputs)));

    let (mut worker, queue) = (Worker::start(&state, compute)?, VecDeque::from([feed]));
    worker.submit(&state, &queue, 1, &|_, len| vec![STEP; len])?;
    let mut found = worker.collect()?.confirm(&queue[0], &mut state);
    found.extend(worker.evaluate(&inputs)?.iter().map(|sum| sum * state.iterates[0].scale));

    let is_close =
        |(ours, theirs): &(&f64, &f64)| (*ours - *theirs).abs() <= compute.precision().tolerance();
    match found.iter().zip(&expected).find(|pair| !is_close(pair)) {
        None => Ok(()),
        Some((ours, theirs)) => Err(device_failure(format_args!(
            "its self-test gave {ours:.6} for {theirs:.6}: update the driver, or use the cpu engine"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_that_computes_wrongly_is_refused() {
        let compute = Compute::gpu().unwrap();
        let kernel =
            |wgsl| Kernel::custom_radial("cauchy", 1.0, |s| 1.0 / (1.0 + s), wgsl).unwrap();
        compare(&compute, kernel("return 1.0 / (1.0 + s);")).unwrap();
        let error = compare(&compute, kernel("return 1.0 / (1.001 + s);")).unwrap_err();
        assert!(error.to_string().starts_with("the GPU failed: its self-test gave"), "{error}");
    }
}
