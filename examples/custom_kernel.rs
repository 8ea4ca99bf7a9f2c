//! A kernel of your own, the rational quadratic (1 + r²/4)⁻², on every engine.

use std::process::ExitCode;

use kernstream::{Compute, Kernel, Learner, Result, Schedule, Space, cross_check};

fn main() -> Result<ExitCode> {
    // The same function of s = r², in Rust and in WGSL.
    let kernel = Kernel::custom_radial(
        "rational-quadratic",
        0.3,
        |s| (1.0 + s / 4.0).powi(-2),
        "let base = 1.0 + s / 4.0; return 1.0 / (base * base);",
    )?;
    let learner =
        Learner::builder(Space::points(kernel, 1)?).schedule(Schedule::constant(0.5)).build()?;

    // The reference and the CPU run the Rust and the GPU runs the WGSL, so any difference shows.
    let inputs: Vec<f64> = (0..2000).map(|t| f64::from(t).sin()).collect();
    let targets: Vec<f64> = inputs.iter().map(|x| x.abs()).collect();
    let engines = [Compute::cpu(), Compute::gpu()?];
    let agreements = cross_check(&learner, &inputs, &targets, None, &engines)?;
    for (engine, agreement) in engines.iter().zip(&agreements) {
        println!("{engine}: gap {:.1e}, passes: {}", agreement.predictions.gap, agreement.passes());
    }
    Ok(if agreements.iter().all(|it| it.passes()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
