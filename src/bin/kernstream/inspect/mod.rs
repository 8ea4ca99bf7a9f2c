//! `kernstream inspect`.

mod slope;

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use kernstream::{
    Grid, Schema,
    output::FilesInUse,
    plot::{Chart, ChartSeries},
    schema::ColumnKind,
    tune::{CurvePoint, Regressor},
};
use serde::Serialize;

use crate::{
    console::{fact, figure, printable, write_json},
    failure::Outcome,
    files, outputs,
    summary::Summary,
};

/// The most columns that the text lists; the JSON has them all.
const LISTED_COLUMNS: usize = 40;
/// The length of the bar of the input that matters most.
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
struct ModelDescription<'a> {
    #[serde(flatten)]
    summary: Summary,
    norm: Vec<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    columns: Vec<InputColumn<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    grid: Option<&'a Grid>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    further_grids: Vec<&'a Grid>,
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
    /// How many it has learned, of which those may be only the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    level_count: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    relevance: Option<f64>,
    /// The rise in held-out RMSE without it.
    #[serde(skip_serializing_if = "Option::is_none")]
    worth: Option<f64>,
}

pub fn run(args: &Args) -> Outcome {
    let in_use = &mut FilesInUse::of_inputs([args.model.as_path()]);
    outputs::check(in_use, "slope", args.slope.as_deref(), outputs::SLOPE)?;
    outputs::check_plot(in_use, "slope_plot", args.slope_plot.as_deref())?;
    outputs::check_plot(in_use, "learning_curve", args.learning_curve.as_deref())?;
    let (regressor, schema) = files::load_model(&args.model)?;
    if args.slope.is_some() || args.slope_plot.is_some() {
        slope::write(args, &regressor, &schema)?;
    }
    if let Some(path) = &args.learning_curve {
        save_svg(path, &learning_chart(&regressor).to_svg()?)?;
    }
    let paths = [&args.slope, &args.slope_plot, &args.learning_curve];
    if paths.into_iter().flatten().any(|path| files::is_stdout(path)) {
        return Ok(());
    }
    let description = ModelDescription::new(&regressor, &schema)?;
    files::stdout()
        .write(|out| if args.json { write_json(out, &description) } else { description.write(out) })
}

impl<'a> ModelDescription<'a> {
    fn new(regressor: &'a Regressor, schema: &'a Schema) -> Outcome<Self> {
        let grid = regressor.layout().grid();
        let mut shares = regressor.relevance().map(<[f64]>::iter);
        let points = regressor.layout().grids().map(Grid::len).sum();
        let columns =
            schema.columns().iter().zip(0..).skip(points).map(|(column, index)| InputColumn {
                // A level of a column that is not coded has a worth of its own, which tells little.
                worth: regressor.worth(index).filter(|_| schema.width() == schema.columns().len()),
                name: column.name(),
                kind: column.kind(),
                levels: column.levels(),
                level_count: (column.kind() == ColumnKind::Category)
                    .then(|| regressor.level_count(index).unwrap_or(column.levels().len())),
                relevance: shares.as_mut().map(|shares| shares.take(column.width()).sum()),
            });
        Ok(Self {
            summary: Summary::new(regressor, schema, &regressor.score()),
            norm: regressor.norm()?,
            columns: columns.collect(),
            grid,
            further_grids: regressor.layout().grids().skip(1).collect(),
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
        fact(out, "RKHS norm", figures(&self.norm))?;
        for grid in self.grid.iter().chain(&self.further_grids) {
            let extent = match (grid.dim(), grid.points()) {
                (1, [first, .., last]) => format!("from {first} to {last}"),
                (dim, _) => format!("in {dim} dimensions"),
            };
            fact(out, "grid", format_args!("{} points {extent}", grid.len()))?;
        }
        if !self.intercept.is_empty() {
            fact(out, "intercept", figures(&self.intercept))?;
        }
        self.notices.iter().try_for_each(|notice| fact(out, "note", notice))?;
        self.write_columns(out)
    }

    /// Lists the inputs, the most valuable first.
    fn write_columns(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut columns: Vec<_> = self.columns.iter().collect();
        let rank = |column: &InputColumn<'_>| column.worth.or(column.relevance).unwrap_or(0.0);
        columns.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
        let unlisted = columns.split_off(columns.len().min(LISTED_COLUMNS)).len();
        let Some(first) = columns.first() else { return Ok(()) };
        let width = columns
            .iter()
            .map(|column| printable(column.name).chars().count())
            .fold(17, usize::max);
        // The two measures answer different questions, and side by side would seem to disagree.
        let error =
            self.summary.dated.map(|it| it.interpolation_rmse).or(self.summary.held_out_rmse);
        let error = error.filter(|&error| error > 0.0 && first.worth.is_some());
        let share = |column: &InputColumn<'_>| match error {
            Some(error) => column.worth.map(|worth| worth / error),
            None => column.relevance,
        };
        let measure = match (error, first.relevance) {
            (Some(_), _) => "RMSE without",
            (None, Some(_)) => "share of the distance",
            (None, None) => "",
        };
        writeln!(out, "\n{}", format!("{:width$} {:11} {measure}", "input", "kind").trim_end())?;
        let largest = share(first).unwrap_or(1.0);
        for column in columns {
            let kind = match (column.level_count, column.kind) {
                (Some(count), _) => format!("{count} levels"),
                (None, ColumnKind::Time) => "time".into(),
                (None, _) => "number".into(),
            };
            let measured = share(column).map(|share| {
                let bar =
                    "#".repeat((FULL_BAR * share / largest).clamp(0.0, FULL_BAR).round() as usize);
                let percent = 100.0 * share;
                if error.is_some() {
                    format!("{percent:+11.1}% {bar}")
                } else {
                    format!("{percent:11.1}% {bar}")
                }
            });
            let line = format!(
                "{:width$} {kind:11} {}",
                printable(column.name),
                measured.unwrap_or_default()
            );
            writeln!(out, "{}", line.trim_end())?;
        }
        if unlisted > 0 {
            writeln!(out, "and {unlisted} more, which --json lists")?;
        }
        Ok(())
    }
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
        .with(ChartSeries::line("progressive", points(|point| point.progressive_rmse)))
        .with(
            ChartSeries::line("predicting the mean", ends.map(|end| (end.samples as f64, mean)))
                .dashed(),
        );
    match points(|point| point.held_out_rmse) {
        held_out if held_out.is_empty() => chart,
        held_out => chart.with(ChartSeries::line("held out, after each pass", held_out).dots()),
    }
}

fn save_svg(path: &Path, svg: &str) -> Outcome {
    Ok(outputs::write(path, outputs::PLOT, svg.as_bytes())?)
}
