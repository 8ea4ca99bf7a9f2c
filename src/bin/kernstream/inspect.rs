//! `kernstream inspect`.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use kernstream::{
    Grid, Schema,
    data::CsvWriter,
    plot::{Chart, Series},
    schema::ColumnKind,
    tune::{CurvePoint, Regressor, Slope},
};
use serde::Serialize;

use crate::{
    console::{fact, figure, printable, write_json},
    failure::{Failure, Outcome},
    files::{self, Output},
    summary::Summary,
};

/// The most columns that the text lists; the JSON has them all.
const LISTED_COLUMNS: usize = 40;
/// The length of the bar of an input that has all of the relevance.
const FULL_BAR: f64 = 40.0;

/// Describe a model: its settings, its errors, which inputs matter, and its slope
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kernstream inspect price.model --learning-curve learning.svg
  kernstream inspect fat.model --slope slope.csv --slope-plot slope.svg")]
pub struct Args {
    /// A model that `fit` or `merge` saved, or a stream's checkpoint
    model: PathBuf,

    /// Print the description as one JSON object
    #[arg(long)]
    json: bool,

    /// Write a curve model's slope function as CSV, in the data's units; - for stdout
    #[arg(long, value_name = "FILE")]
    slope: Option<PathBuf>,

    /// Plot the slope function as SVG
    #[arg(long, value_name = "FILE")]
    slope_plot: Option<PathBuf>,

    /// Plot the error against the samples learned, as SVG
    #[arg(long, value_name = "FILE")]
    learning_curve: Option<PathBuf>,
}

#[derive(Serialize)]
struct Description<'a> {
    #[serde(flatten)]
    summary: Summary,
    norm: Vec<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    columns: Vec<InputColumn<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    grid: Option<&'a Grid>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    intercept: Vec<f64>,
    learning_curve: Vec<CurvePoint>,
    notices: Vec<String>,
}

#[derive(Serialize)]
struct InputColumn<'a> {
    name: &'a str,
    kind: ColumnKind,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    levels: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    relevance: Option<f64>,
}

pub fn run(args: &Args) -> Outcome {
    let outputs = [
        ("slope", args.slope.as_deref()),
        ("slope-plot", args.slope_plot.as_deref()),
        ("learning-curve", args.learning_curve.as_deref()),
    ];
    files::check_outputs(&[&args.model], &outputs)?;
    let (regressor, schema) = files::load_model(&args.model)?;
    if args.slope.is_some() || args.slope_plot.is_some() {
        write_slopes(args, &regressor, &schema)?;
    }
    if let Some(path) = &args.learning_curve {
        save_chart(path, &learning_chart(&regressor))?;
    }
    if outputs.iter().any(|(_, path)| path.is_some_and(files::is_stdout)) {
        return Ok(());
    }
    let description = Description::new(&regressor, &schema)?;
    files::stdout()?
        .write(|out| if args.json { write_json(out, &description) } else { description.write(out) })
}

impl<'a> Description<'a> {
    fn new(regressor: &'a Regressor, schema: &'a Schema) -> Outcome<Self> {
        let grid = regressor.layout().grid();
        let mut shares = regressor.relevance().map(<[f64]>::iter);
        let columns =
            schema.columns().iter().filter(|_| grid.is_none()).map(|column| InputColumn {
                name: column.name(),
                kind: column.kind(),
                levels: column.levels(),
                relevance: shares.as_mut().map(|shares| shares.take(column.width()).sum()),
            });
        Ok(Self {
            summary: Summary::new(regressor, schema, &regressor.score()),
            norm: regressor.norm()?,
            columns: columns.collect(),
            grid,
            intercept: regressor.slope().iter().flatten().map(|slope| slope.intercept).collect(),
            learning_curve: regressor.learning_curve(),
            notices: regressor.notices().iter().map(ToString::to_string).collect(),
        })
    }

    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let figures = |values: &[f64]| {
            values.iter().map(|&value| figure(value)).collect::<Vec<_>>().join(", ")
        };
        self.summary.write(out)?;
        if let Some(error) =
            self.learning_curve.iter().filter_map(|point| point.held_out_rmse).reduce(f64::min)
        {
            fact(out, "held-out RMSE", figure(error))?;
        }
        fact(out, "RKHS norm", figures(&self.norm))?;
        match self.grid.map(|grid| (grid.len(), grid.dim(), grid.points())) {
            Some((len, 1, [first, .., last])) => {
                fact(out, "grid", format_args!("{len} points from {first} to {last}"))?
            }
            Some((len, dim, _)) => {
                fact(out, "grid", format_args!("{len} points in {dim} dimensions"))?
            }
            None => {}
        }
        if !self.intercept.is_empty() {
            fact(out, "intercept", figures(&self.intercept))?;
        }
        self.notices.iter().try_for_each(|notice| fact(out, "note", notice))?;
        self.write_columns(out)
    }

    /// Lists the inputs, the most relevant first.
    fn write_columns(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut columns: Vec<_> = self.columns.iter().collect();
        columns.sort_by(|a, b| b.relevance.unwrap_or(0.0).total_cmp(&a.relevance.unwrap_or(0.0)));
        let unlisted = columns.split_off(columns.len().min(LISTED_COLUMNS)).len();
        let Some(first) = columns.first() else { return Ok(()) };
        let width = columns
            .iter()
            .map(|column| printable(column.name).chars().count())
            .fold(17, usize::max);
        let heading = if first.relevance.is_some() { "kind        relevance" } else { "kind" };
        writeln!(out, "\n{:width$} {heading}", "input")?;
        for InputColumn { name, kind, levels, relevance } in columns {
            let kind = match kind {
                ColumnKind::Category => format!("{} levels", levels.len()),
                ColumnKind::Time => "time".into(),
                _ => "number".into(),
            };
            let share = |share: f64| {
                format!(
                    "{:5.1}% {}",
                    100.0 * share,
                    "#".repeat((share * FULL_BAR).round().min(FULL_BAR) as usize)
                )
            };
            let line = format!(
                "{:width$} {kind:11} {}",
                printable(name),
                relevance.map_or(String::new(), share)
            );
            writeln!(out, "{}", line.trim_end())?;
        }
        if unlisted > 0 {
            writeln!(out, "and {unlisted} more, which --json lists")?;
        }
        Ok(())
    }
}

fn write_slopes(args: &Args, regressor: &Regressor, schema: &Schema) -> Outcome {
    let slopes = regressor.slope()?;
    let Some(grid) = regressor.layout().grid() else { return Ok(()) };
    if let Some(path) = &args.slope_plot {
        if grid.dim() > 1 {
            return Err(Failure::Usage(
                "--slope-plot: the grid is not a line; --slope writes the values".into(),
            ));
        }
        let series = |(slope, target): (&Slope, &String)| {
            let mut points: Vec<_> =
                grid.points().iter().copied().zip(slope.values.clone()).collect();
            points.sort_by(|a, b| a.0.total_cmp(&b.0));
            Series::line(target, points)
        };
        let chart = Chart::new("Slope function", "position", "slope β");
        save_chart(
            path,
            &slopes.iter().zip(schema.targets()).map(series).fold(chart, Chart::with),
        )?;
    }
    let Some(path) = &args.slope else { return Ok(()) };
    Output::create(path)?.write(|out| slope_table(CsvWriter::new(out), grid, &slopes, schema))
}

fn slope_table(
    mut csv: CsvWriter<impl Write>,
    grid: &Grid,
    slopes: &[Slope],
    schema: &Schema,
) -> io::Result<()> {
    let axes: Vec<_> = (1..=grid.dim()).map(|axis| axis.to_string()).collect();
    let names =
        [files::per_target(&["position"], &axes), files::per_target(&["slope"], schema.targets())];
    names.iter().flatten().try_for_each(|name| csv.text(name).map(drop))?;
    csv.text("weight")?.end_row()?;
    for (index, (point, weight)) in grid.points().chunks(grid.dim()).zip(grid.weights()).enumerate()
    {
        let values = slopes.iter().map(|slope| &slope.values[index]);
        point
            .iter()
            .chain(values)
            .chain([weight])
            .try_for_each(|&value| csv.number(value).map(drop))?;
        csv.end_row()?;
    }
    Ok(())
}

fn learning_chart(regressor: &Regressor) -> Chart {
    let curve = regressor.learning_curve();
    let points = |error: fn(&CurvePoint) -> Option<f64>| -> Vec<_> {
        curve.iter().filter_map(|point| Some((point.samples as f64, error(point)?))).collect()
    };
    let mean = regressor.score().mean_rmse;
    let ends = curve.first().into_iter().chain(curve.last());
    let chart = Chart::new("Learning curve", "samples learned", "RMSE")
        .log_x()
        .log_y()
        .with(Series::line("progressive", points(|point| point.progressive_rmse)))
        .with(
            Series::line("predicting the mean", ends.map(|end| (end.samples as f64, mean)))
                .dashed(),
        );
    match points(|point| point.held_out_rmse) {
        held_out if held_out.is_empty() => chart,
        held_out => chart.with(Series::line("held out, after each pass", held_out).dots()),
    }
}

fn save_chart(path: &Path, chart: &Chart) -> Outcome {
    let svg = chart.to_svg()?;
    Output::create(path)?.write(|out| out.write_all(svg.as_bytes()))
}
