//! Holds the GPU's trajectory against the literal reference.

use std::process::ExitCode;

use kernstream::{Compute, Kernel, Learner, Result, Schedule, Space, cross_check};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

fn main() -> Result<ExitCode> {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let inputs: Vec<f64> = (0..3 * 5000).map(|_| rng.random()).collect();
    let targets: Vec<f64> = inputs.chunks(3).map(|x| x[0] * x[1] - x[2]).collect();

    let schedule = Schedule { reg: 1e-4, ..Schedule::constant(0.5) };
    let learner =
        Learner::builder(Space::points(Kernel::matern52(0.5)?, 3)?).schedule(schedule).build()?;

    let engines = [Compute::gpu()?];
    let agreement = &cross_check(&learner, &inputs, &targets, None, &engines)?[0];
    let found = agreement.predictions;
    println!("{}", engines[0]);
    println!(
        "largest gap {:.1e} at sample {}; tolerance {:.1e}",
        found.gap, agreement.worst_sample, found.tolerance
    );
    Ok(if agreement.passes() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
