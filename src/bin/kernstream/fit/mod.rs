//! `kernstream fit`.

mod answers;
mod journal;
mod observer;
mod trace;

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use kernstream::{
    Error, Schema,
    job::{Checkpoints, Ending, Fitted, Purpose, Samples, Start, Stopped},
    output::{FilesInUse, OutputFile, OutputKind, are_one_file},
    tune::Regressor,
};
use serde::Serialize;

use self::observer::FitObserver;
use crate::{
    checkpoint,
    console::{Console, fact, figure, write_json},
    engine::EngineArgs,
    failure::{Failure, Outcome},
    files,
    input::{ColumnArgs, DataArg, FormatArgs},
    outputs,
    predict::AnswerArgs,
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
  tail -f log.csv | kernstream fit - --budget 1024 --answers -        # predict live, for ever")]
#[command(mut_group("beside", |group| group.requires("answers")))]
pub struct Args {
    /// A file, - for standard input, or a built-in problem such as sim:friedman
    data: DataArg,

    /// Save the model here
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,

    /// Report the model's error on these samples
    #[arg(long, value_name = "DATA")]
    test: Option<DataArg>,

    /// Write the prediction made before each sample as CSV; - writes it live to stdout
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,

    /// Learn in order, and answer each row as it arrives, even one with no target; - is stdout
    #[arg(long, value_name = "FILE")]
    answers: Option<PathBuf>,

    #[command(flatten)]
    beside: AnswerArgs,

    /// Learn in order, and each row only this many rows after answering it
    #[arg(long, value_name = "N")]
    delay: Option<usize>,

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

/// The files that a fit writes. Standard output needs no claim.
struct Claims {
    model: Option<OutputFile>,
    trace: Option<OutputFile>,
    answers: Option<OutputFile>,
    /// The job claims these itself.
    checkpoints: Checkpoints,
}

#[derive(Serialize)]
struct FitReport {
    #[serde(flatten)]
    summary: Summary,
    #[serde(flatten)]
    headline: Option<Headline>,
    engine: String,
    precision: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    adapter: Option<String>,
    seconds: f64,
    #[serde(flatten)]
    test: Option<Test>,
}

#[derive(Serialize)]
struct Headline {
    samples_after_warm_up: u64,
    rmse_after_warm_up: f64,
    last_target_rmse: f64,
}

#[derive(Serialize)]
struct Test {
    test_samples: u64,
    test_rmse: f64,
    test_rmse_by_target: Vec<f64>,
}

pub fn run(args: &Args) -> Outcome {
    args.check()?;
    let claims = args.claim()?;
    args.engine.start_threads()?;
    let mut options = args.columns.options(&args.format)?;
    options.id.clone_from(&args.beside.id);
    let mut job = args.settings.job(args.data.data(&options))?;
    job.compute = args.engine.compute()?;
    job.checkpoints = args.checkpoint.checkpoints();
    job.replies = args.answers.is_some();
    job.interval = args.beside.interval;
    job.delay = args.delay;
    if let Some(path) = args.from.as_ref().or(args.like.as_ref()) {
        let model = files::load_model(path)?.0.into();
        job.start = if args.from.is_some() { Start::From(model) } else { Start::Like(model) };
    }

    // From here on they read the test samples, whose groups and ids do not matter.
    options.group = None;
    options.id = None;
    options.keeps_gaps = true;
    let mut observer = FitObserver::new(args, &claims, &options, job.data.is_stream());
    let fitted = match job.run(&mut observer)? {
        Ending::Finished(fitted) => fitted,
        Ending::Stopped(stopped) => return Err(leave(stopped, &observer)?),
    };
    if let Some(file) = &claims.model {
        file.replace(&fitted.regressor.to_bytes()?)?;
    }
    drop(observer);
    drop(claims);
    let schema = fitted.regressor.layout().columns()?;
    let score = |data: &DataArg| {
        test(&fitted.regressor, data.data(&options).open(Purpose::Matching(&schema))?)
    };
    report(args, &fitted, &schema, args.test.as_ref().map(score).transpose()?)
}

/// Saves the model of a run that ended early, and says where all that it learned is.
fn leave(stopped: Stopped, observer: &FitObserver<'_>) -> Outcome<Failure> {
    let FitObserver { args, claims, is_endless, .. } = *observer;
    let is_closed = stopped.cause.as_ref().is_some_and(Error::is_broken_pipe);
    // A file can be learned again, so an interruption leaves its model as it was.
    let file = claims.model.as_ref().filter(|_| stopped.cause.is_some() || is_endless);
    let save = |file| save_so_far(&stopped, file, args.from.as_deref());
    let mut fate = format!(" after {} samples", stopped.samples);
    match file.map(save) {
        Some(Ok(Some(path))) => fate += &format!("; the model so far is in {}", path.display()),
        Some(Err(error)) if is_closed => return Err(error.into()),
        Some(Err(error)) => fate += &format!("; the model could not be saved: {error}"),
        _ => {}
    }
    if let Some(path) = args.checkpoint.checkpoints().destination().filter(|path| path.exists()) {
        fate += &format!("; repeat the command with --resume {} to carry on", path.display());
    }
    Ok(match stopped.cause.map(Failure::from) {
        None => Failure::Run(format!("interrupted{fate}")),
        Some(Failure::ClosedPipe) => {
            observer.console.notes(file.map(|_| format!("the output closed{fate}")));
            Failure::ClosedPipe
        }
        Some(failure) => failure.and(&format!("; stopped{fate}")),
    })
}

/// Returns where it went, if there is one. A failed run spares a model that it did not start from.
fn save_so_far(
    stopped: &Stopped,
    file: &OutputFile,
    base: Option<&Path>,
) -> kernstream::Result<Option<PathBuf>> {
    let Some(model) = stopped.model()? else { return Ok(None) };
    let is_base = base.is_some_and(|base| are_one_file(base, file.path()));
    let spares = stopped.cause.is_some() && file.has_contents() && !is_base;
    let spare = spares.then(|| file.spare(OutputKind::MODEL)).transpose()?;
    let file = spare.as_ref().unwrap_or(file);
    file.replace(&model.to_bytes()?)?;
    Ok(Some(file.path().into()))
}

fn test(regressor: &Regressor, mut samples: Samples) -> Outcome<Test> {
    let outputs = regressor.layout().targets();
    // For each target: the sum of its squared errors, and their number.
    let mut sums = vec![[0.0; 2]; outputs];
    let mut count = 0;
    for batch in &mut samples {
        let batch = batch?;
        let predictions = regressor.predict(&batch.inputs)?;
        for (index, (prediction, target)) in predictions.iter().zip(&batch.targets).enumerate() {
            if !target.is_nan() {
                sums[index % outputs][0] += (prediction - target).powi(2);
                sums[index % outputs][1] += 1.0;
            }
        }
        count += batch.rows as u64;
    }
    Console::new().notes(samples.take_notices().iter().map(|notice| format!("--test: {notice}")));
    if count == 0 {
        return Err(Failure::Usage("--test: there is no sample with a target".into()));
    }
    let rmse = |[squares, count]: [f64; 2]| (squares / count).sqrt();
    Ok(Test {
        test_samples: count,
        test_rmse: rmse([0, 1].map(|part| sums.iter().map(|it| it[part]).sum())),
        test_rmse_by_target: sums.into_iter().map(rmse).collect(),
    })
}

fn report(args: &Args, fitted: &Fitted, schema: &Schema, test: Option<Test>) -> Outcome {
    let compute = fitted.regressor.compute();
    let mut summary = Summary::new(&fitted.regressor, schema, &fitted.score);
    summary.passes = fitted.passes;
    // That of a model which was taught more is from its first fit.
    summary.held_out_rmse.take_if(|_| args.from.is_some());
    summary.dated.take_if(|_| args.from.is_some());
    let report = FitReport {
        summary,
        headline: fitted.forecasts.map(|it| Headline {
            samples_after_warm_up: it.samples,
            rmse_after_warm_up: it.rmse,
            last_target_rmse: it.last_target_rmse,
        }),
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
        if let Some(Headline { rmse_after_warm_up, last_target_rmse, .. }) = report.headline {
            let ours = figure(rmse_after_warm_up);
            let last = figure(last_target_rmse);
            fact(out, "after warm-up", format_args!("{ours} (repeating the last target: {last})"))?;
        }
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
        files::stdout().write(write)
    }
}

impl Args {
    fn check(&self) -> Outcome {
        let given = self.settings.given();
        if !given.is_empty() && (self.from.is_some() || self.like.is_some()) {
            let flag = if self.from.is_some() { "from" } else { "like" };
            return Err(Failure::Usage(format!(
                "--{flag}: the model brings its own settings, so leave out {given}"
            )));
        }
        if self.data.is_stdin() && self.test.as_ref().is_some_and(DataArg::is_stdin) {
            return Err(Failure::Usage(
                "--test: standard input already holds the training data".into(),
            ));
        }
        if [&self.trace, &self.answers].iter().all(|it| it.as_deref().is_some_and(files::is_stdout))
        {
            return Err(Failure::Usage("--answers: stdout already holds the trace".into()));
        }
        Ok(())
    }

    fn claim(&self) -> Outcome<Claims> {
        let mut inputs: Vec<&Path> =
            std::iter::once(&self.data).chain(&self.test).map(DataArg::path).collect();
        inputs.extend(self.settings.files().chain(&self.format.grid).map(PathBuf::as_path));
        // A model may replace the one that it came from, and a checkpoint likewise.
        let checkpoints = self.checkpoint.checkpoints();
        let base = self.from.as_deref().or(self.like.as_deref());
        let resumed = checkpoints.resume.as_deref();
        for (old, new) in [(base, self.model.as_deref()), (resumed, checkpoints.destination())] {
            inputs.extend(old.filter(|old| !new.is_some_and(|new| are_one_file(old, new))));
        }
        let in_use = &mut FilesInUse::of_inputs(inputs);
        let model =
            self.model.as_ref().map(|path| outputs::claim_model(in_use, path)).transpose()?;
        let mut claim = |setting, path: &Option<PathBuf>, kind| {
            path.as_ref().map_or(Ok(None), |path| outputs::claim(in_use, setting, path, kind))
        };
        let trace = claim("trace", &self.trace, outputs::TRACE)?;
        let answers = claim("answers", &self.answers, outputs::ANSWERS)?;
        self.checkpoint.add_to(in_use)?;
        Ok(Claims { model, trace, answers, checkpoints })
    }

    fn traces_to_stdout(&self) -> bool {
        self.trace.iter().chain(&self.answers).any(|path| files::is_stdout(path))
    }
}
