//! Lays charts out and draws them.

use plotters::{
    coord::Shift,
    element::DashedPathElement,
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

use super::{
    axis::ChartAxis,
    chart::{Chart, ChartSeries, Stroke},
};
use crate::{Error, Result};

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;
type Pixel = (i32, i32);

/// Drawing units in a CSS pixel. Plotters rounds to whole units, which would make lines ragged.
const PX: i32 = 10;
const WIDTH: i32 = 480 * PX;
const PLOT_HEIGHT: i32 = 330 * PX;
const LEGEND_ROW: i32 = 18 * PX;
const LEGEND_INDENT: i32 = 24 * PX;
const LEGEND_KEY: i32 = 32 * PX;
/// The mean width of a character in a wide font; the viewer's own is not known.
const CHARACTER: i32 = 13 * PX / 2;

/// Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
const PALETTE: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(40, 40, 40),
];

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
    let legend_rows = charts.iter().map(|chart| Legend::of(chart).rows()).max().unwrap_or(0);
    let width = columns * WIDTH as usize;
    let height =
        rows * (PLOT_HEIGHT as usize + legend_rows * LEGEND_ROW as usize + 8 * PX as usize);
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

    let mut axes = ChartBuilder::on(area)
        .caption(shortened(&chart.title, 60), font(14))
        .margin(10 * PX)
        .margin_top(16 * PX)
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
    for (series, color) in colored(chart) {
        let edges = |&(x, lower, upper): &(f64, f64, f64)| pixel((x, lower)).zip(pixel((x, upper)));
        for run in unbroken(series.band.iter().map(edges)) {
            let (lower, upper): (Vec<_>, Vec<_>) = run.into_iter().unzip();
            draw_band(area, lower.into_iter().chain(upper.into_iter().rev()).collect(), color)?;
        }
    }
    for (series, color) in colored(chart) {
        for run in unbroken(series.points.iter().copied().map(pixel)) {
            draw_stroke(area, run, series.stroke, color)?;
        }
    }
    Ok(())
}

/// The runs of values between gaps.
fn unbroken<T: Copy>(values: impl Iterator<Item = Option<T>>) -> Vec<Vec<T>> {
    let values: Vec<_> = values.collect();
    values.split(Option::is_none).map(|run| run.iter().flatten().copied().collect()).collect()
}

fn draw_band(area: &Area, outline: Vec<Pixel>, color: RGBColor) -> Drawn {
    area.draw(&Polygon::new(outline, color.mix(0.2)))
}

fn draw_stroke(area: &Area, path: Vec<Pixel>, stroke: Stroke, color: RGBColor) -> Drawn {
    let pen = color.stroke_width(3 * PX as u32 / 2);
    if stroke == Stroke::Dots || path.len() == 1 {
        return path.iter().try_for_each(|&at| area.draw(&Circle::new(at, 3 * PX, color.filled())));
    }
    match stroke {
        Stroke::Dashed => area.draw(&DashedPathElement::new(path, 6 * PX, 4 * PX, pen)),
        Stroke::Thin => {
            area.draw(&PathElement::new(path, color.mix(0.5).stroke_width(PX as u32 / 2)))
        }
        _ => area.draw(&PathElement::new(path, pen)),
    }
}

/// The key to a chart. It stands below the axes, where it can hide no data.
struct Legend<'a> {
    entries: Vec<(&'a ChartSeries, RGBColor)>,
    columns: usize,
}

impl<'a> Legend<'a> {
    const LONGEST_LABEL: usize = 58;

    fn of(chart: &'a Chart) -> Self {
        let entries: Vec<_> =
            colored(chart).filter(|(series, _)| !series.label.is_empty()).collect();
        let longest = entries.iter().map(|(series, _)| series.label.chars().count()).max();
        let column = LEGEND_KEY + CHARACTER * longest.unwrap_or(0).min(Self::LONGEST_LABEL) as i32;
        Self { entries, columns: ((WIDTH - LEGEND_INDENT) / column).clamp(1, 4) as usize }
    }

    fn rows(&self) -> usize {
        self.entries.len().div_ceil(self.columns)
    }

    fn draw(&self, area: &Area) -> Drawn {
        let column_width = (WIDTH - LEGEND_INDENT) / self.columns as i32;
        let style = font(12).pos(Pos::new(HPos::Left, VPos::Center));
        for (index, &(series, color)) in self.entries.iter().enumerate() {
            let left = LEGEND_INDENT + column_width * (index % self.columns) as i32;
            let y = LEGEND_ROW / 2 + LEGEND_ROW * (index / self.columns) as i32;
            let right = left + LEGEND_KEY - 6 * PX;
            if !series.band.is_empty() {
                let top = y - 5 * PX;
                let bottom = y + 5 * PX;
                draw_band(
                    area,
                    vec![(left, top), (right, top), (right, bottom), (left, bottom)],
                    color,
                )?;
            }
            let key = match series.stroke {
                Stroke::Dots => vec![(left.midpoint(right), y)],
                _ => vec![(left, y), (right, y)],
            };
            draw_stroke(area, key, series.stroke, color)?;
            area.draw_text(
                &shortened(&series.label, Self::LONGEST_LABEL),
                &style,
                (left + LEGEND_KEY, y),
            )?;
        }
        Ok(())
    }
}

fn colored(chart: &Chart) -> impl Iterator<Item = (&ChartSeries, RGBColor)> {
    let color =
        |index: usize, series: &ChartSeries| PALETTE[series.color.unwrap_or(index) % PALETTE.len()];
    chart.series.iter().enumerate().map(move |(index, series)| (series, color(index, series)))
}

fn font(pixels: i32) -> TextStyle<'static> {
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
