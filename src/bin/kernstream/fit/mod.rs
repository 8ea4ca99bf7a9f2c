//! `kernstream fit`.

mod checkpoint;
mod in_memory;
mod streamed;
mod trace;

use std::{
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
};

use kernstream::{
    Compute, Schema,
    data::{Batch, Options},
    tune::{Regressor, Score},
};
use serde::Serialize;

use crate::{
    console::{Console, fact, figure, write_json},
    engine::{EngineArgs, EngineChoice},
    failure::{Failure, Outcome},
    files,
    input::{ColumnArgs, Data, FormatArgs, Purpose, Samples},
    settings::SettingsArgs,
    summary::Summary,
};

/// Learn a model from points or curves
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kernstream fit train.csv --target price --test test.csv --model price.model
  kernstream fit spectra.csv --curves --target fat --model fat.model
  kernstream fit sim:friedman,samples=200000,dim=8 --raw --step 0.5,1,1.5
  kernstream fit big.csv --resume big.checkpoint --model big.model    # repeat after a crash
  kernstream fit today.csv --from price.model --model price.model     # go on learning
  tail -f log.csv | kernstream fit - --budget 1024 --trace -          # predict live, for ever")]
pub struct Args {
    /// A file, - for standard input, or a built-in problem such as sim:friedman
    data: Data,

    /// Save the model here
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,

    /// Report the model's error on these samples
    #[arg(long, value_name = "DATA")]
    test: Option<Data>,

    /// Write the prediction made before each sample as CSV; - writes it live to stdout
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,

    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,

    /// Teach this finished model the new data, in one pass and with its own settings
    #[arg(long, value_name = "MODEL", conflicts_with_all = ["inputs", "categorical"])]
    from: Option<PathBuf>,

    /// Start afresh with this model's columns, scaling, kernel and step, so that shards can be merged
    #[arg(long, value_name = "MODEL", conflicts_with_all = ["from", "inputs", "categorical"])]
    like: Option<PathBuf>,

    #[command(flatten)]
    columns: ColumnArgs,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    checkpoint: checkpoint::Args,
    #[command(flatten)]
    engine: EngineArgs,
    #[command(flatten)]
    format: FormatArgs,
}

/// What learning gave.
struct Fitted {
    regressor: Regressor,
    /// Of this run's samples alone.
    score: Score,
    passes: usize,
    seconds: f64,
}

/// How a file is best learned.
enum Size {
    InMemory(Batch),
    /// Its number of samples.
    TooLarge(u64),
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    summary: Summary,
    engine: String,
    precision: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    adapter: Option<String>,
    seconds: f64,
    #[serde(flatten)]
    test: Option<Test>,
}

#[derive(Serialize)]
struct Test {
    test_samples: u64,
    test_rmse: f64,
    test_rmse_by_target: Vec<f64>,
}

pub fn run(args: &Args) -> Outcome {
    args.check()?;
    args.engine.start_threads()?;
    // A missing driver is reported at once, and not after a long read.
    args.engine.compute(0.0)?;
    let mut options = args.columns.options(&args.format)?;
    options.curves |= args.settings.nonlinear;
    let mut console = Console::new();
    if args.traces_to_stdout() && io::stdout().is_terminal() {
        console.hide_bar();
    }

    let base = args.from.as_ref().or(args.like.as_ref()).map(|path| files::load_model(path));
    let (base, base_schema) = base.transpose()?.unzip();
    base_schema.iter().try_for_each(|schema| check_same_targets(&options, schema))?;
    let purpose = base_schema.as_ref().map_or(Purpose::Training, Purpose::Matching);
    let mut samples = args.data.open(&options, purpose)?;
    console.notes(samples.take_notices());
    let schema = samples.schema().clone();
    let open_test =
        |schema| args.test.as_ref().map(|test| test.open(&options, Purpose::Matching(schema)));
    // A file is tried now, so that a wrong name costs no learning.
    if !args.test.as_ref().is_some_and(Data::is_stream) {
        open_test(&schema).transpose()?;
    }

    let fitted = learn(args, samples, (&options, purpose), base, &mut console)?;
    drop(console);
    args.model.iter().try_for_each(|path| fitted.regressor.save(path))?;
    let schema = fitted.regressor.layout().schema().unwrap_or(&schema);
    let test = open_test(schema).map(|samples| test(&fitted.regressor, samples?)).transpose()?;
    report(args, &fitted, schema, test)
}

/// A model brings its own targets, which `--target` may only repeat.
fn check_same_targets(options: &Options, schema: &Schema) -> Outcome {
    let (given, own) = (options.target.join(","), schema.targets().join(","));
    if given.is_empty() || given.to_lowercase() == own.to_lowercase() {
        return Ok(());
    }
    Err(Failure::Usage(format!("--target: the model predicts {own:?}, so leave the flag out")))
}

/// Learns in memory if the data is a file that fits there, and otherwise as a stream.
fn learn(
    args: &Args,
    mut samples: Samples,
    (options, purpose): (&Options, Purpose<'_>),
    base: Option<Regressor>,
    console: &mut Console,
) -> Outcome<Fitted> {
    let settings = args.settings.resolve(samples.schema())?;
    let base = base
        .map(|model| if args.like.is_some() { model.unlearned() } else { Ok(model) })
        .transpose()?;
    if args.data.is_stream() {
        return streamed::learn(args, samples, None, &settings, base, console);
    }
    let rereads = settings.epochs > Some(1) || settings.shuffle == Some(true);
    let limit = match () {
        _ if args.from.is_some() => 0,
        _ if rereads => u64::MAX,
        _ => samples.memory_limit(),
    };
    match measure(&mut samples, limit, console)? {
        Size::InMemory(Batch { rows: 0, .. }) => {
            let targets = samples.schema().targets().join(", ");
            Err(Failure::Usage(format!(
                "there are no rows with a value of {targets:?} to learn from: see --target"
            )))
        }
        Size::InMemory(rows) => {
            console.notes(samples.take_notices());
            in_memory::learn(args, samples.layout(), &rows, &settings, base.as_ref(), console)
        }
        Size::TooLarge(count) => {
            if args.from.is_none() && !base.as_ref().map_or(&settings, Regressor::chosen).raw {
                let remedy =
                    if base.is_none() { "; --shuffle true or --epochs 2 loads them" } else { "" };
                console.note(format_args!("{count} samples are too many to hold, so they are learned in order, in one pass{remedy}"));
            }
            let mut samples = args.data.open(options, purpose)?;
            samples.take_notices();
            streamed::learn(args, samples, Some(count), &settings, base, console)
        }
    }
}

/// Reads all of a file, which finds a bad row before any learning, and keeps up to `limit` samples.
fn measure(samples: &mut Samples, limit: u64, console: &mut Console) -> Outcome<Size> {
    let is_long = samples.expected_count() > Some(limit);
    let rows = if is_long { Batch::default() } else { samples.gather(limit)? };
    let count = rows.rows as u64;
    if !is_long && count <= limit {
        return Ok(Size::InMemory(rows));
    }
    drop(rows);
    console.progress("counting", count, None);
    Ok(Size::TooLarge(count + samples.count_remaining()?))
}

fn test(regressor: &Regressor, mut samples: Samples) -> Outcome<Test> {
    let (mut squares, mut count) = (vec![0.0; regressor.layout().targets()], 0);
    for batch in &mut samples {
        let batch = batch?;
        let predictions = regressor.predict(&batch.inputs)?;
        for (index, (prediction, target)) in predictions.iter().zip(&batch.targets).enumerate() {
            squares[index % regressor.layout().targets()] += (prediction - target).powi(2);
        }
        count += batch.rows as u64;
    }
    Console::new().notes(samples.take_notices().iter().map(|notice| format!("--test: {notice}")));
    if count == 0 {
        return Err(Failure::Usage("--test: there is no sample with a target".into()));
    }
    let rmse = |sum: f64| (sum / count as f64).sqrt();
    Ok(Test {
        test_samples: count,
        test_rmse: rmse(squares.iter().sum::<f64>() / squares.len() as f64),
        test_rmse_by_target: squares.into_iter().map(rmse).collect(),
    })
}

fn report(args: &Args, fitted: &Fitted, schema: &Schema, test: Option<Test>) -> Outcome {
    let compute = fitted.regressor.compute();
    let mut summary = Summary::new(&fitted.regressor, schema, &fitted.score);
    summary.passes = fitted.passes;
    let report = Report {
        summary,
        engine: compute.engine().to_string(),
        precision: compute.precision().to_string(),
        adapter: compute.device().map(|gpu| gpu.adapter().to_string()),
        seconds: fitted.seconds,
        test,
    };
    let write = |out: &mut dyn Write| {
        if args.json {
            return write_json(out, &report);
        }
        report.summary.write(out)?;
        if let Some(Test { test_samples, test_rmse, .. }) = &report.test {
            fact(
                out,
                "test RMSE",
                format_args!("{} on {test_samples} samples", figure(*test_rmse)),
            )?;
        }
        fact(out, "learned in", format_args!("{:.2} s ({compute})", fitted.seconds))
    };
    if args.traces_to_stdout() {
        Ok(write(&mut io::stderr())?)
    } else {
        files::stdout()?.write(write)
    }
}

impl Args {
    fn check(&self) -> Outcome {
        self.settings.validate()?;
        let given = self.settings.given();
        if !given.is_empty() && (self.from.is_some() || self.like.is_some()) {
            let flag = if self.from.is_some() { "from" } else { "like" };
            return Err(Failure::Usage(format!(
                "--{flag}: the model brings its own settings, so leave out {given}"
            )));
        }
        if self.data.is_stdin() && self.test.as_ref().is_some_and(Data::is_stdin) {
            return Err(Failure::Usage(
                "--test: standard input already holds the training data".into(),
            ));
        }
        let mut inputs: Vec<&Path> =
            std::iter::once(&self.data).chain(&self.test).map(Data::path).collect();
        // A continued model may replace the one that it came from.
        inputs.extend(
            self.from
                .iter()
                .chain(&self.like)
                .filter(|&base| Some(base) != self.model.as_ref())
                .map(PathBuf::as_path),
        );
        let outputs = [
            ("model", self.model.as_deref()),
            ("trace", self.trace.as_deref()),
            (self.checkpoint.flag(), self.checkpoint.destination()),
        ];
        files::check_outputs(&inputs, &outputs)
    }

    fn traces_to_stdout(&self) -> bool {
        self.trace.as_deref().is_some_and(files::is_stdout)
    }

    /// The engine for a job of about this many kernel pairs. If it was left open, says which.
    fn compute(&self, kernel_pairs: f64, console: &Console) -> Outcome<Compute> {
        let compute = self.engine.compute(kernel_pairs)?;
        if self.engine.engine == EngineChoice::Auto {
            console.note(format_args!("using the engine {compute}"));
        }
        Ok(compute)
    }
}
