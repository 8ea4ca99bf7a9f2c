//! `kernstream devices`.

use std::io::{self, Write};

use kernstream::{Adapter, Choices, Gpu, GpuPath};
use serde_json::json;

use crate::failure::Outcome;

/// List the CPU and the GPU adapters that the engines can use, and what the GPU has chosen
#[derive(clap::Args)]
#[command(after_help = "The GPU engine takes the fastest adapter. To choose another, give \
its index, or a part of its name, as --adapter.")]
pub struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Outcome {
    let threads = rayon::current_num_threads();
    let adapters = Adapter::all();
    let chosen = Gpu::shared().and_then(|gpu| gpu.choices());
    let mut out = io::stdout().lock();
    if args.json {
        let chosen =
            chosen.map_or_else(|error| json!({ "error": error.to_string() }), |it| json!(it));
        let all = json!({ "cpu_threads": threads, "adapters": adapters, "chosen": chosen });
        return Ok(writeln!(out, "{all}")?);
    }
    writeln!(out, "cpu  {threads} threads; f32, f64")?;
    for (index, adapter) in adapters.iter().enumerate() {
        let precisions = if adapter.has_f64 { "f32, f64" } else { "f32" };
        writeln!(out, "gpu  {adapter}; {precisions}; {}; --adapter {index}", adapter.driver)?;
        let paths = GpuPath::ALL.map(|path| match adapter.paths.contains(&path) {
            true => path.to_string(),
            false => format!("no {path}"),
        });
        writeln!(out, "     paths: {}", paths.join(", "))?;
        if let Some(chosen) = chosen.as_ref().ok().filter(|it| it.adapter == Some(index)) {
            write_choices(&mut out, chosen)?;
        }
    }
    if let Err(error) = chosen {
        writeln!(out, "gpu  {error}")?;
    }
    Ok(())
}

fn write_choices(out: &mut impl Write, chosen: &Choices) -> io::Result<()> {
    let Choices { short_inputs, long_inputs, curves, .. } = chosen;
    writeln!(
        out,
        "     chosen: {short_inputs} for short inputs, {long_inputs} for long ones, {curves} for curves"
    )?;
    let exp2 = if chosen.has_builtin_exp2 { "the driver's" } else { "a polynomial" };
    writeln!(out, "     exp2: {exp2}")?;
    chosen.timed.iter().try_for_each(|(job, winner)| writeln!(out, "     {job}: {winner}"))
}
