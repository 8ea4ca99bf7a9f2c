//! `kernstream devices`.

use std::io::{self, Write};

use kernstream::{Adapter, Error};
use serde_json::json;

use crate::failure::Outcome;

/// List the CPU and the GPU adapters that the engines can use
#[derive(clap::Args)]
#[command(after_help = "The GPU engine takes the fastest adapter. To choose another, give \
its index, or a part of its name, as --adapter.")]
pub struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Outcome {
    let (threads, adapters) = (rayon::current_num_threads(), Adapter::all());
    let mut out = io::stdout().lock();
    if args.json {
        return Ok(writeln!(out, "{}", json!({ "cpu_threads": threads, "adapters": adapters }))?);
    }
    writeln!(out, "cpu  {threads} threads; f32, f64")?;
    for (index, adapter) in adapters.iter().enumerate() {
        let precisions = if adapter.has_f64 { "f32, f64" } else { "f32" };
        writeln!(out, "gpu  {adapter}; {precisions}; {}; --adapter {index}", adapter.driver)?;
    }
    if adapters.is_empty() {
        writeln!(out, "gpu  {}", Error::NoAdapter)?;
    }
    Ok(())
}
