//! A few milliseconds of learning beside the reference, before a GPU is trusted with a kind of job.

use crate::{
    Grid, Kernel, Result, Space,
    engine::{
        Channels, Compute, Feed, Gpu, GpuPath, Precision, State, Step, reference::Reference,
        worker::Worker,
    },
};

/// Enough for the turns of the largest subgroups. They shrink fast enough to be rescaled on the way.
const SAMPLES: usize = 300;
const STEP: Step = Step { size: 0.5, shrink: 0.9375 };
const SHORT_INPUT: usize = 3;
const LONG_INPUT: usize = 70;
/// A test this short must leave most of the tolerance for the rounding of a long run.
const SHARE_OF_TOLERANCE: f64 = 0.25;

/// What is wrong with a device on a path, if anything, for points or for curves.
pub(crate) fn fault(
    gpu: &Gpu,
    path: GpuPath,
    precision: Precision,
    is_curves: bool,
) -> Result<Option<String>> {
    gpu.self_test(format!("{path} {precision} {is_curves}"), || {
        let mut gpu = gpu.clone().with_path(path);
        gpu.shapes = None;
        let compute = Compute::on(gpu).with_precision(precision);
        let width = if path == GpuPath::Matrix { LONG_INPUT } else { SHORT_INPUT };
        let space = if is_curves {
            let positions = Vec::from_iter((0..width).map(|it| it as f64 / width as f64));
            Space::curves(Kernel::laplace(0.5)?, Grid::trapezoid(&positions)?)?
        } else {
            Space::points(Kernel::gaussian((width as f64).sqrt())?, width)?
        };
        compare(&compute, &space)
    })
}

/// Rows that are spread evenly over a cube with this side, with smooth targets.
pub(crate) fn rows(len: usize, width: usize, channels: Channels, side: f64) -> Feed<'static> {
    let fraction = |index: usize| (index as f64 * 0.618_033_989).fract();
    let targets = 0..len * channels.replicates * channels.targets;
    Feed {
        channels,
        width,
        loss: Default::default(),
        inputs: (0..len * channels.replicates * width).map(|it| side * fraction(it)).collect(),
        targets: targets
            .map(|it| fraction(it * width) - fraction(it * width + 1).powi(2))
            .collect(),
        weights: Default::default(),
    }
}

fn compare(compute: &Compute, space: &Space) -> Result<Option<String>> {
    let rows = rows(SAMPLES, space.width(), Channels::ONE, 1.0);
    let mut state = State::zero(space);

    let mut literal = state.clone();
    let mut expected = Reference::default().learn(&mut literal, &rows, &[STEP; SAMPLES])?;
    let mut worker = Worker::start(&state, compute, None)?;
    let mut found = worker.learn(&mut state, &rows, STEP)?;
    if let Some(support) = literal.support() {
        expected.extend(Reference::predict(&literal, support, &rows.inputs));
        found
            .extend(worker.evaluate(&rows.inputs)?.iter().map(|sum| sum * state.iterates[0].scale));
    }

    let most = SHARE_OF_TOLERANCE * compute.precision().tolerance();
    let is_close = |(ours, theirs): &(&f64, &f64)| (*ours - *theirs).abs() <= most;
    let wrong = found.iter().zip(&expected).find(|pair| !is_close(pair));
    Ok(wrong.map(|(ours, theirs)| format!("its self-test gave {ours:.7} for {theirs:.7}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_that_computes_wrongly_is_found_out() {
        let compute = Compute::gpu().unwrap();
        let fault = |wgsl| {
            let kernel = Kernel::custom_radial("cauchy", 1.0, |s| 1.0 / (1.0 + s), wgsl).unwrap();
            compare(&compute, &Space::points(kernel, SHORT_INPUT).unwrap()).unwrap()
        };
        assert_eq!(fault("return 1.0 / (1.0 + s);"), None);
        assert!(fault("return 1.0 / (1.001 + s);").unwrap().starts_with("its self-test gave"));
    }

    /// A path that fails is passed over in silence, so no other test would notice.
    #[test]
    fn every_path_of_this_adapter_passes() {
        let gpu = Gpu::shared().unwrap();
        for &path in &gpu.adapter().paths {
            for is_curves in [false, true] {
                assert_eq!(fault(&gpu, path, Precision::F32, is_curves).unwrap(), None, "{path}");
            }
        }
    }
}
