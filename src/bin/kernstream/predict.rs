//! `kernstream predict`.

use std::{io, path::PathBuf};

use kernstream::{
    Result,
    data::{Batch, CsvWriter},
    job::{Delivery, Prefetch, Purpose},
    tune::Regressor,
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

    /// Add the bounds of an interval that holds the target with this probability, such as 0.9
    #[arg(long, value_name = "LEVEL", value_parser = probability)]
    interval: Option<f64>,

    /// Copy this column to the output, before the prediction
    #[arg(long, value_name = "COLUMN", allow_negative_numbers = true)]
    id: Option<String>,

    #[command(flatten)]
    engine: EngineArgs,
    #[command(flatten)]
    format: FormatArgs,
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
    args.interval.map(|level| regressor.predict_interval(&[], level)).transpose()?;
    let mut options = args.format.options()?;
    options.id.clone_from(&args.id);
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
    let kinds = &["prediction", "lower", "upper"][..if args.interval.is_some() { 3 } else { 1 }];
    let columns = files::per_target(kinds, schema.targets());
    let mut out = files::stdout()?;
    out.write(|out| {
        let mut csv = CsvWriter::new(out);
        args.id.iter().chain(&columns).try_for_each(|name| csv.text(name).map(drop))?;
        csv.end_row()
    })?;

    let (mut feed, mut answered) = (Prefetch::start(samples)?, 0);
    loop {
        let Delivery { batch, notices, end, .. } = feed.receive()?;
        if batch.rows > 0 {
            let values = predict(&regressor, &batch, args.interval)
                .map_err(|error| error.after_rows(answered))?;
            answered += batch.rows as u64;
            out.write(|out| write_rows(CsvWriter::new(out), &batch.ids, &values, columns.len()))?;
        }
        console.notes(notices);
        console.new_notes(regressor.engine_notices());
        if let Some(end) = end {
            return Ok(end?);
        }
    }
}

/// The numbers of the output's rows, end to end.
fn predict(regressor: &Regressor, batch: &Batch, level: Option<f64>) -> Result<Vec<f64>> {
    let Some(level) = level else { return regressor.predict(&batch.inputs) };
    let intervals = regressor.predict_interval(&batch.inputs, level)?;
    Ok(intervals.iter().flat_map(|it| [it.prediction, it.lower, it.upper]).collect())
}

fn write_rows(
    mut csv: CsvWriter<impl io::Write>,
    ids: &[String],
    values: &[f64],
    width: usize,
) -> io::Result<()> {
    for (row, values) in values.chunks(width).enumerate() {
        ids.get(row).map(|id| csv.text(id)).transpose()?;
        values.iter().try_for_each(|&value| csv.number(value).map(drop))?;
        csv.end_row()?;
    }
    Ok(())
}
