//! A few milliseconds of learning beside the reference, before a GPU is trusted with a kind of job.

use crate::{
    Grid, Kernel, Result, Space,
    engine::{
        Channels, Compute, Feed, Gpu, GpuPath, Precision, State, Step, gpu::RESIDENT_DEPTH,
        reference::Reference, worker::Worker,
    },
};

/// A test this short must leave most of the tolerance for the rounding of a long run.
const SHARE_OF_TOLERANCE: f64 = 0.25;
/// The terms of a sum that is long enough for every level of a tree, and the queries that it is taken at.
const TERMS: usize = 8320;
const QUERIES: usize = 5;

/// The kinds of job that have shaders of their own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum TestProblem {
    ShortPoints,
    LongPoints,
    Curves,
}

impl TestProblem {
    pub fn like(space: &Space) -> Self {
        match space.grid() {
            Some(_) => Self::Curves,
            None if space.width() < RESIDENT_DEPTH => Self::ShortPoints,
            None => Self::LongPoints,
        }
    }

    fn space(self, path: GpuPath) -> Result<Space> {
        // The rounding of matrix units shows more in a longer product.
        let width = match (self, path) {
            (Self::ShortPoints, _) => 3,
            (_, GpuPath::Matrix) => 70,
            _ => 30,
        };
        if self == Self::Curves {
            let positions = Vec::from_iter((0..width).map(|it| it as f64 / width as f64));
            return Space::curves(Kernel::laplace(0.5)?, Grid::trapezoid(&positions)?);
        }
        Space::points(Kernel::gaussian((width as f64).sqrt())?, width)
    }
}

/// What is wrong with a device on a path, if anything.
pub(super) fn fault(
    gpu: &Gpu,
    path: GpuPath,
    precision: Precision,
    problem: TestProblem,
) -> Result<Option<String>> {
    gpu.self_test(format!("{path} {precision} {problem:?}"), || {
        let mut gpu = gpu.clone().with_path(path);
        gpu.shapes = None;
        let found =
            compare(&Compute::on(gpu.clone()).with_precision(precision), &problem.space(path)?);
        // A driver may refuse to compile a path that it claims to have.
        if path == GpuPath::Portable {
            found
        } else {
            Ok(gpu.unless_refused(found)?.unwrap_or_else(Some))
        }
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
    // Points fill several of the largest subgroups, and curves a whole block. Both are rescaled once.
    let (len, shrink) = if space.grid().is_some() { (1030, 0.975) } else { (300, 0.9375) };
    let step = Step { size: 0.5, shrink };
    let samples = rows(len, space.width(), Channels::ONE, 1.0);
    let mut state = State::zero(space);
    let mut expected =
        Reference::default().learn(&mut state.clone(), &samples, &vec![step; len])?;
    let mut found = Worker::start(&state, compute, None)?.learn(&mut state, &samples, step)?;

    if space.grid().is_none() {
        let terms = rows(TERMS, space.width(), Channels::ONE, 1.0);
        let coefficients = terms.targets.iter().map(|target| target / TERMS as f64).collect();
        let state = State::new(space, Channels::ONE, terms.inputs.into_owned(), vec![coefficients]);
        let queries = &samples.inputs[..QUERIES * space.width()];
        expected
            .extend(state.support().iter().flat_map(|it| Reference::predict(&state, it, queries)));
        found.extend(Worker::start(&state, compute, None)?.evaluate(queries)?);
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
            compare(&compute, &Space::points(kernel, 3).unwrap()).unwrap()
        };
        assert_eq!(fault("return 1.0 / (1.0 + s);"), None);
        assert!(fault("return 1.0 / (1.001 + s);").unwrap().starts_with("its self-test gave"));
    }

    /// A path that fails is passed over in silence, so no other test would notice.
    #[test]
    fn every_path_of_this_adapter_passes() {
        let gpu = Gpu::shared().unwrap();
        for &path in &gpu.adapter().paths {
            for problem in [TestProblem::LongPoints, TestProblem::Curves] {
                assert_eq!(fault(&gpu, path, Precision::F32, problem).unwrap(), None, "{path}");
            }
        }
    }
}
