//! Lays charts out and draws them.

use plotters::{coord::Shift, prelude::*};

use super::{
    axis::ChartAxis,
    chart::Chart,
    legend::{Legend, wrapped},
};
use crate::{Error, Result};

pub(super) type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub(super) type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;
pub(super) type Pixel = (i32, i32);

/// Drawing units in a CSS pixel. Plotters rounds to whole units, which would make lines ragged.
pub(super) const PX: i32 = 10;
pub(super) const WIDTH: i32 = 480 * PX;
const PLOT_HEIGHT: i32 = 330 * PX;
/// The characters in a line of a title, and the most lines.
const TITLE_LINE: usize = 60;
const TITLE_LINES: usize = 3;
/// The mean width of a character in a wide font; the viewer's own is not known.
pub(super) const CHARACTER: i32 = 13 * PX / 2;

impl Chart {
    /// The chart as an SVG document.
    pub fn to_svg(&self) -> Result<String> {
        panels(std::slice::from_ref(self), 1)
    }
}

/// Several charts as one SVG document, in rows of `columns`.
pub fn panels(charts: &[Chart], columns: usize) -> Result<String> {
    let columns = columns.clamp(1, charts.len().max(1));
    let rows = charts.len().div_ceil(columns).max(1);
    let legend = charts.iter().map(|chart| Legend::of(chart).height()).max().unwrap_or(0);
    let width = columns * WIDTH as usize;
    let height = rows * (PLOT_HEIGHT as usize + legend + 8 * PX as usize);
    if width.max(height) > 1 << 24 {
        return Err(Error::Input("the figure has too many charts or series to draw".into()));
    }

    let mut svg = String::new();
    let draw = |root: Area| -> Drawn {
        root.fill(&WHITE)?;
        for (chart, panel) in charts.iter().zip(root.split_evenly((rows, columns))) {
            let (above, below) = panel.split_vertically(PLOT_HEIGHT);
            draw_chart(chart, &above)?;
            Legend::of(chart).draw(&below)?;
        }
        root.present()
    };
    draw(SVGBackend::with_string(&mut svg, (width as u32, height as u32)).into_drawing_area())
        .map_err(|error| Error::Input(format!("the figure cannot be drawn: {error}")))?;

    let size = |unit: usize| format!(r#"width="{}" height="{}""#, width / unit, height / unit);
    Ok(svg.replacen(&size(1), &size(PX as usize), 1))
}

fn draw_chart(chart: &Chart, area: &Area) -> Drawn {
    let extremes = chart.series.iter().flat_map(|series| {
        let edges = series.band.iter().flat_map(|&(x, lower, upper)| [(x, lower), (x, upper)]);
        series.points.iter().copied().chain(edges)
    });
    let position = |(x, y)| chart.x_scale.position(x).zip(chart.y_scale.position(y));
    let positions = extremes.filter_map(position);
    let x_axis = ChartAxis::covering(chart.x_scale, positions.clone().map(|(x, _)| x));
    let y_axis = ChartAxis::covering(chart.y_scale, positions.map(|(_, y)| y));

    let mut area = area.margin(12 * PX, 0, 0, 0);
    for line in wrapped(&shortened(&chart.title, TITLE_LINES * TITLE_LINE), TITLE_LINE) {
        area = area.titled(&line, font(14))?.margin(3 * PX, 0, 0, 0);
    }
    let area = &area;
    let mut axes = ChartBuilder::on(area)
        .margin(10 * PX)
        .margin_top(4 * PX)
        .margin_right(20 * PX)
        .x_label_area_size(40 * PX)
        .y_label_area_size(32 * PX + CHARACTER * y_axis.label_length() as i32)
        .build_cartesian_2d(x_axis, y_axis)?;
    axes.configure_mesh()
        .x_desc(shortened(&chart.x_label, 60))
        .y_desc(shortened(&chart.y_label, 42))
        .label_style(font(12))
        .axis_style(BLACK.stroke_width(PX as u32))
        .bold_line_style(BLACK.mix(0.1).stroke_width(PX as u32 / 2))
        .set_all_tick_mark_size(4 * PX)
        .draw()?;

    let (left, top) = area.get_base_pixel();
    let pixel =
        |point| position(point).map(|at| axes.backend_coord(&at)).map(|(x, y)| (x - left, y - top));
    for (series, style) in chart.styled() {
        let edges = |&(x, lower, upper): &(f64, f64, f64)| pixel((x, lower)).zip(pixel((x, upper)));
        for run in unbroken(series.band.iter().map(edges)) {
            let (lower, upper): (Vec<_>, Vec<_>) = run.into_iter().unzip();
            style.draw_band(area, lower.into_iter().chain(upper.into_iter().rev()).collect())?;
        }
    }
    for (series, style) in chart.styled() {
        for run in unbroken(series.points.iter().copied().map(pixel)) {
            style.draw_path(area, run)?;
        }
    }
    Ok(())
}

/// The runs of values between gaps.
fn unbroken<T: Copy>(values: impl Iterator<Item = Option<T>>) -> Vec<Vec<T>> {
    let values: Vec<_> = values.collect();
    values.split(Option::is_none).map(|run| run.iter().flatten().copied().collect()).collect()
}

pub(super) fn font(pixels: i32) -> TextStyle<'static> {
    // The SVG backend divides every font size by this.
    const BACKEND_SHRINK: f64 = 1.24;
    ("Helvetica, Arial, sans-serif", BACKEND_SHRINK * f64::from(pixels * PX)).into()
}

fn shortened(text: &str, characters: usize) -> String {
    if text.chars().count() <= characters {
        return text.into();
    }
    text.chars().take(characters - 1).chain(['…']).collect()
}
