//! A slope function as a table and as a plot.

use std::io::{self, Write};

use kernstream::{
    Grid, Schema,
    data::CsvWriter,
    plot::{self, Chart, ChartSeries},
    tune::{Regressor, Slope},
};

use super::{Args, save_svg};
use crate::{
    failure::{Failure, Outcome},
    files, outputs,
};

/// The standard errors on either side of a slope that its band covers.
const BAND: f64 = 2.0;

/// A curve's grid, and the place of its first point among a slope's values.
type SlopeCurve<'a> = (&'a Grid, usize);

pub fn write(args: &Args, regressor: &Regressor, schema: &Schema) -> Outcome {
    let slopes = regressor.slope()?;
    let mut curves = Vec::new();
    let mut first = 0;
    for grid in regressor.layout().grids() {
        curves.push((grid, first));
        first += grid.len();
    }
    if let Some(path) = &args.slope_plot {
        if curves.iter().any(|(grid, _)| grid.dim() > 1) {
            return Err(Failure::Usage(
                "--slope-plot: the grid is not a line; --slope writes the values".into(),
            ));
        }
        let charts = curves.iter().map(|&curve| chart(curve, curves.len(), &slopes, schema));
        save_svg(path, &plot::panels(&charts.collect::<Vec<_>>(), 1)?)?;
    }
    let Some(path) = &args.slope else { return Ok(()) };
    let mut csv = Vec::new();
    table(CsvWriter::new(&mut csv), &curves, &slopes, schema)?;
    Ok(outputs::write(path, outputs::SLOPE, &csv)?)
}

fn chart((grid, first): SlopeCurve<'_>, curves: usize, slopes: &[Slope], schema: &Schema) -> Chart {
    let mut points: Vec<(f64, usize)> = grid.points().iter().copied().zip(first..).collect();
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    let series = |(slope, target): (&Slope, &String)| {
        let band = points.iter().filter_map(|&(at, index)| {
            let value = slope.values[index];
            let reach = BAND * slope.standard_errors.get(index)?;
            Some((at, value - reach, value + reach))
        });
        ChartSeries::line(target, points.iter().map(|&(at, index)| (at, slope.values[index])))
            .band(band)
    };
    let mut title = String::from("Slope function");
    if curves > 1 {
        let [from, to] = [first, first + grid.len() - 1].map(|it| schema.columns()[it].name());
        title += &format!(" on {from} to {to}");
    }
    if slopes.iter().any(|slope| !slope.standard_errors.is_empty()) {
        title += &format!(", ± {BAND} standard errors");
    }
    let ends = points.first().into_iter().chain(points.last());
    let zero = ChartSeries::line("", ends.map(|&(at, _)| (at, 0.0))).dashed();
    let chart = Chart::new(&title, "position", "slope β");
    slopes.iter().zip(schema.targets()).map(series).fold(chart, Chart::with).with(zero)
}

/// Where there are several curves, each row ends with the number of its own.
fn table(
    mut csv: CsvWriter<impl Write>,
    curves: &[SlopeCurve<'_>],
    slopes: &[Slope],
    schema: &Schema,
) -> io::Result<()> {
    let dim = curves.first().map_or(1, |(grid, _)| grid.dim());
    let axes: Vec<_> = (1..=dim).map(|axis| axis.to_string()).collect();
    let mut names = files::per_target(&["position"], &axes);
    names.extend(files::per_target(&["slope"], schema.targets()));
    names.extend(["weight", "curve"].into_iter().take(curves.len()).map(String::from));
    names.iter().try_for_each(|name| csv.text(name).map(drop))?;
    csv.end_row()?;
    for (&(grid, first), number) in curves.iter().zip(1..) {
        for ((point, &weight), index) in
            grid.points().chunks(grid.dim()).zip(grid.weights()).zip(first..)
        {
            let values = slopes.iter().map(|slope| slope.values[index]);
            let last = [weight, f64::from(number)].into_iter().take(curves.len());
            let mut row = point.iter().copied().chain(values).chain(last);
            row.try_for_each(|value| csv.number(value).map(drop))?;
            csv.end_row()?;
        }
    }
    Ok(())
}
