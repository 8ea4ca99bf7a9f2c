//! `kernstream check`.

use std::io::{self, Write};

use kernstream::{
    Gap, Precision, count,
    job::{Check, Verdict},
};

use crate::{
    console::{Console, fact, write_json},
    engine::EngineArgs,
    failure::{Failure, Outcome},
    files,
    input::{ColumnArgs, DataArg, FormatArgs},
    settings::SettingsArgs,
};

/// Check the GPU and CPU engines against the papers' formulas, on your data
#[derive(clap::Args)]
#[command(after_help = "\
Preprocessing, settings and row order are settled once, as `fit` would settle them, and every engine
learns the same arrays. The exit status is 1 if one strays beyond the tolerance.
--engine gpu or --engine cpu checks that one alone.

Examples:
  kernstream check sim:friedman,dim=8 --raw
  kernstream check big.npy --budget 1024 --spot 256
  kernstream check spectra.csv --curves --precision f64")]
pub struct Args {
    /// A file, - for standard input, or a built-in problem such as sim:friedman
    data: DataArg,

    /// How many samples to learn; the reference's time grows as their square [default: 20000, or all with --spot]
    #[arg(long, value_name = "N", value_parser = count::positive::<usize>)]
    samples: Option<usize>,

    /// Run the engines at full size, and recompute N steps from all over the stream in f64
    #[arg(long, value_name = "N", value_parser = count::positive::<usize>)]
    spot: Option<usize>,

    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    columns: ColumnArgs,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    engine: EngineArgs,
    #[command(flatten)]
    format: FormatArgs,
}

pub fn run(args: &Args) -> Outcome {
    args.engine.start_threads()?;
    let mut job = args.settings.job(args.data.data(&args.columns.options(&args.format)?))?;
    job.compute = args.engine.compute()?;
    let check = job.check(args.samples, args.spot, &mut Console::new())?;
    let written = files::stdout()
        .write(|out| if args.json { write_json(out, &check) } else { write(out, &check) });
    let Some(Verdict { engine, precision, .. }) = check.engines.iter().find(|it| !it.passed) else {
        return written;
    };
    let or_wider = if *precision == Precision::F32 { ", or --precision f64" } else { "" };
    Err(Failure::Run(format!(
        "the {engine} engine strays from the reference: try a smaller step{or_wider}"
    )))
}

fn write(out: &mut dyn Write, check: &Check) -> io::Result<()> {
    fact(out, "samples", check.samples)?;
    fact(out, "settings", &check.settings)?;
    if let Some(reason) = &check.gpu_unchecked {
        fact(out, "gpu", format_args!("unchecked: {reason}"))?;
    }
    let gap = |it: &Gap| format!("gap {:.2e}, tolerance {:.2e}", it.gap, it.tolerance);
    for verdict in &check.engines {
        let Verdict { engine, precision, worst_sample, predictions, .. } = verdict;
        let outcome = if verdict.passed { "passed" } else { "FAILED" };
        let adapter = verdict.adapter.as_ref().map_or(String::new(), |name| format!(" on {name}"));
        let path = verdict.setup.gpu_path.map_or(String::new(), |path| format!(", {path} path"));
        fact(out, &engine.to_string(), format_args!("{outcome} in {precision}{adapter}{path}"))?;
        fact(
            out,
            "  predictions",
            format_args!("{}, worst at sample {worst_sample}", gap(predictions)),
        )?;
        if let Some(steps) = verdict.spots {
            fact(out, "  recomputed", format_args!("{steps} steps"))?;
        }
        for (name, found) in [("  final values", verdict.final_values), ("  norm", verdict.norm)] {
            if let Some(found) = &found {
                fact(out, name, gap(found))?;
            }
        }
        fact(out, "  studies", gap(&verdict.studies))?;
    }
    Ok(())
}
