//! The seeded stream that a case learns.

use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

use super::BenchCase;
use crate::{Compute, Error, Grid, Kernel, Learner, Result, Schedule, Space};

/// The stream is held in memory, in at most 8 GiB.
const MAX_VALUES: usize = 1 << 30;
const MAX_LANES: usize = 1024;

/// Uniform inputs with noisy targets, learned along a regularization path.
pub(super) struct Workload {
    pub space: Space,
    pub schedules: Vec<Schedule>,
    pub inputs: Vec<f64>,
    pub targets: Vec<f64>,
    budget: Option<usize>,
}

impl Workload {
    pub fn new(case: &BenchCase) -> Result<Self> {
        let BenchCase { width, samples, lanes, .. } = *case;
        if lanes > MAX_LANES {
            return Err(Error::setting(
                "lanes",
                format!("must be at most {MAX_LANES}, not {lanes}"),
            ));
        }
        let most = MAX_VALUES / width.saturating_add(lanes).max(1);
        if !(2..=most).contains(&samples) {
            return Err(Error::setting(
                "samples",
                format!("must be from 2 to {most}, not {samples}"),
            ));
        }
        let space = space_of(case)?;
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let inputs: Vec<f64> = (0..samples * width).map(|_| rng.random()).collect();
        let target = |x: &[f64]| libm::sin(6.0 * x[0]) + x[width - 1] + rng.random_range(-0.1..0.1);
        let targets = inputs.chunks(width).map(target).collect();

        let kappa_sq = 1.0 / space.stable_step(&inputs[..width * samples.min(256)])?;
        let schedule = |lane| {
            let step = 4.0 / kappa_sq / (1.0 + lane as f64 / 4.0);
            Schedule {
                step,
                step_decay: 2.0 / 3.0,
                reg: 1.0 / step,
                reg_decay: 1.0 / 3.0,
                t0: 200.0,
            }
        };
        Ok(Self {
            space,
            schedules: (0..lanes).map(schedule).collect(),
            inputs,
            targets,
            budget: case.budget,
        })
    }

    pub fn learner(&self, compute: &Compute) -> Result<Learner> {
        let mut builder = Learner::builder(self.space.clone()).schedules(self.schedules.clone());
        if let Some(budget) = self.budget {
            builder = builder.budget(budget);
        }
        builder.compute(compute.clone()).build()
    }

    pub fn first_inputs(&self, rows: usize) -> &[f64] {
        &self.inputs[..rows.clamp(1, self.targets.len()) * self.space.width()]
    }
}

fn space_of(case: &BenchCase) -> Result<Space> {
    let typical = if case.curves { 0.1 } else { (case.width.max(1) as f64 / 6.0).sqrt() };
    let usual = Kernel::named(&case.kernel, None)?.length_scale().map(|_| typical);
    let kernel = Kernel::named(&case.kernel, case.length_scale.or(usual))?;
    if !case.curves {
        return Space::points(kernel, case.width);
    }
    let positions: Vec<f64> = (0..case.width).map(|i| i as f64 / (case.width - 1) as f64).collect();
    Space::curves(kernel, Grid::trapezoid(&positions)?)
}
