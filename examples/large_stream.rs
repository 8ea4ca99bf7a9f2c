//! A rate experiment on long streams, split into shares as a cluster would split it.
//!
//! `cargo run --example large_stream -- [SAMPLES]` defaults to a million samples in each of 16
//! streams. Memory does not grow with their length.

use std::error::Error;

use kernstream::{
    Compute, Preset,
    lab::{Case, Norm, Study},
};

fn main() -> Result<(), Box<dyn Error>> {
    let samples = std::env::args().nth(1).map_or(Ok(1_000_000), |text| text.parse())?;

    // No theorem covers a decaying λ on curves. Theorem 5, which must know n, gives 4/9 here.
    let problem = "unaligned,grid=66,regularity=1".parse()?;
    let schedule: Preset = "decaying,mu=0.5556".parse()?;
    let study = Study::new([Case::new(problem, schedule, Norm::Rkhs)]).up_to(samples);

    // A replicate's samples depend only on the seed and its index, so shares can run anywhere.
    let compute = Compute::auto(study.kernel_pairs());
    let runs = study.simulate(0..8, &compute)?.merge(study.simulate(8..16, &compute)?)?;
    let found = &runs.report()?.cases[0];

    println!("{:>10}  {:>9}  {:>9}", "samples", "simulated", "exact");
    for (simulated, exact) in found.simulated.iter().zip(&found.exact) {
        println!("{:>10}  {:>9.3e}  {:>9.3e}", simulated.samples, simulated.error, exact.total());
    }
    if let (Some(simulated), Some(exact)) = (found.simulated_exponent, found.exact_exponent) {
        println!("exponent: simulated {simulated:.3}, exact {exact:.3}");
    }
    Ok(())
}
