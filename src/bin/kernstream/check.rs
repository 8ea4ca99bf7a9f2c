//! `kernstream check`.

use std::io::{self, Write};

use kernstream::{Agreement, Compute, Error, Gap, Precision, cross_check, tune::Settled};
use serde::Serialize;

use crate::{
    console::{Console, fact, write_json},
    count,
    engine::{EngineArgs, EngineChoice},
    failure::{Failure, Outcome},
    files,
    input::{ColumnArgs, Data, FormatArgs, Purpose, rows_of},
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
  kernstream check spectra.csv --curves --precision f64")]
pub struct Args {
    /// A file, - for standard input, or a built-in problem such as sim:friedman
    data: Data,

    /// How many samples to learn; the reference's time grows as their square
    #[arg(long, value_name = "N", value_parser = count::positive::<usize>, default_value = "20000")]
    samples: usize,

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

#[derive(Serialize)]
struct Report {
    passed: bool,
    samples: usize,
    settings: String,
    engines: Vec<Verdict>,
    /// Why the GPU was not checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    gpu_unchecked: Option<String>,
}

#[derive(Serialize)]
struct Verdict {
    engine: String,
    precision: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    adapter: Option<String>,
    passed: bool,
    #[serde(flatten)]
    predictions: Gap,
    worst_sample: u64,
    final_values: Gap,
    norm: Gap,
}

pub fn run(args: &Args) -> Outcome {
    args.settings.validate()?;
    args.engine.start_threads()?;
    let (engines, gpu_unchecked) = engines(&args.engine)?;
    let settled = settle(args)?;
    let agreements = cross_check(
        &settled.learner(&Compute::reference())?,
        &settled.inputs,
        &settled.targets,
        settled.weights.as_deref(),
        &engines,
    )?;
    let report = Report {
        passed: agreements.iter().all(Agreement::passes),
        samples: settled.targets.len() / settled.targets_per_sample,
        settings: settled.chosen.to_string(),
        engines: engines.iter().zip(&agreements).map(Verdict::new).collect(),
        gpu_unchecked,
    };
    let written = files::stdout()?
        .write(|out| if args.json { write_json(out, &report) } else { report.write(out) });
    match report.engines.iter().find(|verdict| !verdict.passed) {
        Some(Verdict { engine, precision, .. }) => {
            let remedy = if precision == "f32" {
                "a smaller step, or --precision f64"
            } else {
                "a smaller step"
            };
            Err(Failure::Run(format!(
                "the {engine} engine strays from the reference: try {remedy}"
            )))
        }
        None => written,
    }
}

/// The engines to check, and why the GPU is not among them if it should have been.
fn engines(args: &EngineArgs) -> Outcome<(Vec<Compute>, Option<String>)> {
    let engine = |choice| args.compute_with(choice, 0.0);
    let cpu = engine(EngineChoice::Cpu)?;
    let lacks_f64 = |gpu: &Compute| {
        gpu.precision() == Precision::F64 && gpu.device().is_some_and(|gpu| !gpu.adapter().has_f64)
    };
    Ok(match args.engine {
        EngineChoice::Auto => match engine(EngineChoice::Gpu) {
            Ok(gpu) if lacks_f64(&gpu) => (vec![cpu], Some("the adapter has no f64".into())),
            Ok(gpu) => (vec![gpu, cpu], None),
            Err(error @ Error::NoAdapter) => (vec![cpu], Some(error.to_string())),
            Err(error) => return Err(error.into()),
        },
        EngineChoice::Reference => {
            return Err(Failure::Usage(
                "--engine: the reference is what the others are checked against".into(),
            ));
        }
        choice => (vec![engine(choice)?], None),
    })
}

/// Tunes on all of a file that fits in memory, and on the first samples of anything longer.
fn settle(args: &Args) -> Outcome<Settled> {
    let mut options = args.columns.options(&args.format)?;
    options.curves |= args.settings.nonlinear;
    let mut samples = args.data.open(&options, Purpose::Training)?;
    let wanted = args.samples;
    let is_long = args.data.is_stream() || samples.known_count() > Some(samples.memory_limit());
    let limit = if is_long { 0 } else { samples.memory_limit() }.max(wanted as u64 - 1);
    let batch = samples.gather(limit)?;
    Console::new().notes(samples.take_notices());
    let count = if batch.rows as u64 > limit { wanted } else { batch.rows };
    let settings = args.settings.resolve(samples.schema())?;
    Ok(Settled::new(samples.layout(), rows_of(&batch, 0..count), &settings, wanted)?)
}

impl Verdict {
    fn new((compute, agreement): (&Compute, &Agreement)) -> Self {
        Self {
            engine: compute.engine().to_string(),
            precision: compute.precision().to_string(),
            adapter: compute.device().map(|gpu| gpu.adapter().to_string()),
            passed: agreement.passes(),
            predictions: agreement.predictions,
            worst_sample: agreement.worst_sample,
            final_values: agreement.final_values,
            norm: agreement.norm,
        }
    }
}

impl Report {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        fact(out, "samples", self.samples)?;
        fact(out, "settings", &self.settings)?;
        if let Some(reason) = &self.gpu_unchecked {
            fact(out, "gpu", format_args!("unchecked: {reason}"))?;
        }
        let gap = |it: &Gap| format!("gap {:.2e}, tolerance {:.2e}", it.gap, it.tolerance);
        for verdict in &self.engines {
            let Verdict { engine, precision, worst_sample, .. } = verdict;
            let outcome = if verdict.passed { "passed" } else { "FAILED" };
            let adapter =
                verdict.adapter.as_ref().map_or(String::new(), |name| format!(" on {name}"));
            fact(out, engine, format_args!("{outcome} in {precision}{adapter}"))?;
            fact(
                out,
                "  predictions",
                format_args!("{}, worst at sample {worst_sample}", gap(&verdict.predictions)),
            )?;
            fact(out, "  final values", gap(&verdict.final_values))?;
            fact(out, "  norm", gap(&verdict.norm))?;
        }
        Ok(())
    }
}
