//! `kernstream simulate`.

use std::io::{self, BufWriter, Write};

use kernstream::lab::Source;

use crate::failure::Outcome;

const BATCH_VALUES: usize = 1 << 16;

/// Write a built-in problem as CSV
#[derive(clap::Args)]
#[command(after_help = "\
Problems, with their settings' defaults:
  friedman   dim=10, noise=1
  spline     regularity=1, modes=1024, noise=0.5, order=1, truncated=false
  min        regularity=1, modes=1024, noise=0.5, truncated=false
  curves     regularity=0.5, modes=64, noise=0.5, grid=128, kernel_decay=2, covariance_decay=2
  unaligned  regularity=0.5, modes=64, noise=0.5, grid=128, kernel_decay=2
  linear     regularity=0.5, noise=0.5; its rows need modes=N or sketch=M, which a study does not
All take samples=10000 and seed=0. Other commands read the same rows from sim:PROBLEM.")]
pub struct Args {
    /// A name and any settings, such as friedman,samples=1e5,dim=8
    problem: String,
}

pub fn run(args: &Args) -> Outcome {
    let mut source: Source = args.problem.strip_prefix("sim:").unwrap_or(&args.problem).parse()?;
    let mut out = BufWriter::new(io::stdout().lock());
    writeln!(out, "{}", source.columns().join(","))?;
    let mut inputs = Vec::new();
    let mut targets = Vec::new();
    let width = source.width();
    while source.read(BATCH_VALUES.div_ceil(width), &mut inputs, &mut targets) > 0 {
        for (input, target) in inputs.chunks(width).zip(targets.drain(..)) {
            input.iter().try_for_each(|value| write!(out, "{value},"))?;
            writeln!(out, "{target}")?;
        }
        inputs.clear();
    }
    Ok(out.flush()?)
}
