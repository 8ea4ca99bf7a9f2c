//! `kernstream predict`.

use std::{io, path::PathBuf};

use kernstream::{
    Result,
    data::{Batch, CsvWriter},
    job::{Prefetch, Prefetched, Purpose},
    tune::{Interval, Regressor},
};

use crate::{
    console::Console,
    engine::EngineArgs,
    failure::Outcome,
    files,
    input::{DataArg, FormatArgs},
};

/// About the bytes that a file spends on a value, to judge its rows by its size.
const BYTES_PER_VALUE: u64 = 8;

/// Predict from a model: CSV on stdout, a row for each row of the data
#[derive(clap::Args)]
#[command(after_help = "\
Columns are matched by name, in any order or letter case; the target may be there or not.

Examples:
  kernstream predict price.model new.csv > predictions.csv
  kernstream predict price.model new.csv --interval 0.9 --id address
  tail -f log.csv | kernstream predict price.model -")]
pub struct Args {
    /// A model that `fit` or `merge` saved
    model: PathBuf,

    /// A file, - for standard input, or a built-in problem such as sim:friedman
    data: DataArg,

    #[command(flatten)]
    answers: AnswerArgs,
    #[command(flatten)]
    engine: EngineArgs,
    #[command(flatten)]
    format: FormatArgs,
}

/// What stands beside a prediction.
#[derive(clap::Args)]
#[group(id = "beside", multiple = true)]
pub struct AnswerArgs {
    /// Add the bounds of an interval that holds the target with this probability, such as 0.9
    #[arg(long, value_name = "LEVEL", value_parser = probability)]
    pub interval: Option<f64>,

    /// Copy this column to the output; in a fit, a late label meets its row's earlier answer by it
    #[arg(long, value_name = "COLUMN", allow_negative_numbers = true)]
    pub id: Option<String>,
}

fn probability(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|&level| 0.0 < level && level < 1.0)
        .ok_or("must be above 0 and below 1")
}

pub fn run(args: &Args) -> Outcome {
    args.engine.start_threads()?;
    let (mut regressor, schema) = files::load_model(&args.model)?;
    // A level that the model cannot give is refused before any output.
    if let Some(level) = args.answers.interval {
        regressor.predict_interval(&[], level)?;
    }
    let mut options = args.format.options()?;
    options.id.clone_from(&args.answers.id);
    let mut samples = args.data.data(&options).open(Purpose::Predicting(&schema))?;
    let bytes = args.data.path().metadata().map_or(0, |found| found.len());
    let rows = samples.expected_count().unwrap_or(bytes / BYTES_PER_VALUE / schema.width() as u64);
    regressor.set_compute(
        args.engine.compute()?.expecting(rows as f64 * regressor.support_size() as f64),
    )?;

    let mut console = Console::new();
    console.notes(samples.take_notices());
    if regressor.is_approximate() {
        console.note("the model is approximate, as it was learned within a budget");
    }
    let mut out = files::stdout();
    out.write(|out| args.answers.write_header(out, schema.targets()))?;

    let mut feed = Prefetch::start(samples)?;
    let mut answered = 0;
    loop {
        let Prefetched { batch, notices, end, .. } = feed.receive()?;
        if batch.rows > 0 {
            let values = predict(&regressor, &batch, args.answers.interval)
                .map_err(|error| error.after_rows(answered))?;
            answered += batch.rows as u64;
            out.write(|out| {
                args.answers.write_rows(out, &batch.ids, values.into_iter(), schema.targets().len())
            })?;
        }
        console.notes(notices);
        console.new_notes(regressor.engine_notices());
        if let Some(end) = end {
            return Ok(end?);
        }
    }
}

fn predict(regressor: &Regressor, batch: &Batch, level: Option<f64>) -> Result<Vec<[f64; 3]>> {
    Ok(match level {
        Some(level) => {
            regressor.predict_interval(&batch.inputs, level)?.iter().map(numbers).collect()
        }
        None => regressor.predict(&batch.inputs)?.into_iter().map(|it| [it; 3]).collect(),
    })
}

/// In the order of the columns.
pub fn numbers(answer: &Interval) -> [f64; 3] {
    [answer.prediction, answer.lower, answer.upper]
}

impl AnswerArgs {
    pub fn write_header(&self, out: &mut dyn io::Write, targets: &[String]) -> io::Result<()> {
        let mut csv = CsvWriter::new(out);
        let columns = files::per_target(self.kinds(), targets);
        self.id.iter().chain(&columns).try_for_each(|name| csv.text(name).map(drop))?;
        csv.end_row()
    }

    /// A bound that is not known yet is left empty.
    pub fn write_rows(
        &self,
        out: &mut dyn io::Write,
        ids: &[String],
        answers: impl Iterator<Item = [f64; 3]>,
        targets: usize,
    ) -> io::Result<()> {
        let mut csv = CsvWriter::new(out);
        let mut ids = ids.iter();
        for (answer, target) in answers.zip((0..targets).cycle()) {
            ids.by_ref()
                .take(usize::from(target == 0))
                .try_for_each(|id| csv.text(id).map(drop))?;
            answer[..self.kinds().len()].iter().try_for_each(|&value| {
                if value.is_nan() { csv.gap().map(drop) } else { csv.number(value).map(drop) }
            })?;
            if target + 1 == targets {
                csv.end_row()?;
            }
        }
        Ok(())
    }

    fn kinds(&self) -> &[&str] {
        &["prediction", "lower", "upper"][..if self.interval.is_some() { 3 } else { 1 }]
    }
}
