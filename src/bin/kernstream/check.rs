//! `kernstream check`.

use std::io::{self, Write};

use kernstream::{Compute, Error, Gap, Setup, SpotCheck, cross_check, tune::Settled};
use serde::Serialize;

use crate::{
    console::{Console, fact, write_json},
    count,
    engine::{EngineArgs, EngineChoice},
    failure::{Failure, Outcome},
    files,
    input::{ColumnArgs, Data, FormatArgs, Purpose, Samples, rows_of},
    settings::SettingsArgs,
};

/// The samples that the reference follows, unless a number is given.
const SAMPLES: usize = 20_000;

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
    data: Data,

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

#[derive(Serialize)]
struct Report {
    version: &'static str,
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
    /// How many predictions were recomputed, if not all were.
    #[serde(skip_serializing_if = "Option::is_none")]
    spots: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    final_values: Option<Gap>,
    #[serde(skip_serializing_if = "Option::is_none")]
    norm: Option<Gap>,
    setup: Setup,
}

pub fn run(args: &Args) -> Outcome {
    args.settings.validate()?;
    args.engine.start_threads()?;
    let (engines, gpu_unchecked) = engines(&args.engine)?;
    let wanted = args.samples.unwrap_or(if args.spot.is_some() { usize::MAX } else { SAMPLES });
    let (first, rest) = settle(args, wanted)?;
    let settings = first.chosen.to_string();
    let (samples, engines) = match args.spot {
        Some(steps) => check_spots(first, rest, wanted, steps, &engines)?,
        None => (len(&first), check_all(&first, &engines)?),
    };
    let passed = engines.iter().all(|verdict| verdict.passed);
    let report =
        Report { version: kernstream::VERSION, passed, samples, settings, engines, gpu_unchecked };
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

fn check_all(rows: &Settled, engines: &[Compute]) -> Outcome<Vec<Verdict>> {
    let learner = rows.learner(&Compute::reference())?;
    let found =
        cross_check(&learner, &rows.inputs, &rows.targets, rows.weights.as_deref(), engines)?;
    let verdicts = engines.iter().zip(found).map(|(compute, it)| Verdict {
        final_values: Some(it.final_values),
        norm: Some(it.norm),
        ..Verdict::new(compute, it.passes(), it.predictions, it.worst_sample)
    });
    Ok(verdicts.collect())
}

/// Also counts the samples.
fn check_spots(
    mut rows: Settled,
    mut rest: Option<Samples>,
    wanted: usize,
    steps: usize,
    engines: &[Compute],
) -> Outcome<(usize, Vec<Verdict>)> {
    let length = rest.as_ref().map_or(Some(len(&rows) as u64), Samples::expected_count);
    let length = length.map(|length| length.min(wanted as u64));
    let learner = rows.learner(&Compute::reference())?;
    let checks = engines.iter().map(|compute| SpotCheck::new(&learner, compute, steps, length));
    let (mut checks, mut samples) = (checks.collect::<Result<Vec<_>, _>>()?, 0);
    let mut console = Console::new();
    while len(&rows) > 0 {
        for check in &mut checks {
            check.learn(&rows.inputs, &rows.targets, rows.weights.as_deref())?;
        }
        samples += len(&rows);
        console.progress("checking", samples as u64, length.map(|all| samples as f64 / all as f64));
        let Some(rest) = rest.as_mut().filter(|_| samples < wanted) else { break };
        let batch = rest.gather(rest.memory_limit() / 16)?;
        rows = rows.then(rows_of(&batch, 0..batch.rows.min(wanted - samples)))?;
    }
    let verdicts =
        engines.iter().zip(checks.iter().map(SpotCheck::spots)).map(|(compute, it)| Verdict {
            spots: Some(it.steps),
            ..Verdict::new(compute, it.passes(), it.predictions, it.worst_sample)
        });
    Ok((samples, verdicts.collect()))
}

fn len(rows: &Settled) -> usize {
    rows.targets.len() / rows.targets_per_sample
}

/// The engines to check, and why the GPU is not among them if it should have been.
fn engines(args: &EngineArgs) -> Outcome<(Vec<Compute>, Option<String>)> {
    let engine = |choice| args.compute_with(choice, 0.0);
    let cpu = engine(EngineChoice::Cpu)?;
    Ok(match args.engine {
        EngineChoice::Auto => match engine(EngineChoice::Gpu) {
            Ok(gpu) if !gpu.has_precision() => (vec![cpu], Some("the adapter has no f64".into())),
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

/// Tunes on all of a file that fits in memory. Of anything longer it takes the first samples, and
/// also returns the rest.
fn settle(args: &Args, wanted: usize) -> Outcome<(Settled, Option<Samples>)> {
    let mut options = args.columns.options(&args.format)?;
    options.curves |= args.settings.nonlinear;
    let mut samples = args.data.open(&options, Purpose::Training)?;
    let first = if args.spot.is_some() { wanted.min(SAMPLES) } else { wanted };
    let is_long = args.data.is_stream() || samples.expected_count() > Some(samples.memory_limit());
    let limit = if is_long { 0 } else { samples.memory_limit() }.max(first as u64 - 1);
    let batch = samples.gather(limit)?;
    Console::new().notes(samples.take_notices());
    let (settings, layout) = (args.settings.resolve(samples.schema())?, samples.layout());
    if batch.rows as u64 <= limit {
        return Ok((
            Settled::new(layout, rows_of(&batch, 0..batch.rows), &settings, wanted)?,
            None,
        ));
    }
    let tuned = Settled::new(layout, rows_of(&batch, 0..first), &settings, first)?;
    match args.spot {
        Some(_) => Ok((tuned.then(rows_of(&batch, 0..batch.rows.min(wanted)))?, Some(samples))),
        None => Ok((tuned, None)),
    }
}

impl Verdict {
    fn new(compute: &Compute, passed: bool, predictions: Gap, worst_sample: u64) -> Self {
        Self {
            engine: compute.engine().to_string(),
            precision: compute.precision().to_string(),
            adapter: compute.device().map(|gpu| gpu.adapter().to_string()),
            passed,
            predictions,
            worst_sample,
            spots: None,
            final_values: None,
            norm: None,
            setup: Setup::of(compute),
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
            verdict
                .spots
                .iter()
                .try_for_each(|steps| fact(out, "  recomputed", format_args!("{steps} steps")))?;
            for (name, found) in
                [("  final values", verdict.final_values), ("  norm", verdict.norm)]
            {
                found.iter().try_for_each(|found| fact(out, name, gap(found)))?;
            }
        }
        Ok(())
    }
}
