//! Line charts as SVG.
//!
//! ```
//! use kernstream::plot::{Chart, Series};
//!
//! let errors = [(10.0, 0.5), (100.0, 0.16), (1000.0, 0.05)];
//! let svg = Chart::new("Learning curve", "samples", "error")
//!     .log_x()
//!     .log_y()
//!     .with(Series::line("measured", errors).band(errors.map(|(n, e)| (n, 0.9 * e, 1.1 * e))))
//!     .to_svg()?;
//! assert!(svg.contains("measured"));
//! # Ok::<(), kernstream::Error>(())
//! ```

mod axis;
mod render;

use axis::Scale;

use crate::Result;

/// A titled pair of axes with any number of [`Series`].
///
/// All text is shown as it is given, never read as markup. A value that an axis cannot show, such
/// as NaN, or zero on a logarithmic axis, leaves a gap.
#[derive(Clone, Debug)]
#[must_use]
pub struct Chart {
    title: String,
    x_label: String,
    y_label: String,
    x_scale: Scale,
    y_scale: Scale,
    series: Vec<Series>,
}

impl Chart {
    /// An empty chart with linear axes.
    pub fn new(title: &str, x_label: &str, y_label: &str) -> Self {
        Self {
            title: printable(title),
            x_label: printable(x_label),
            y_label: printable(y_label),
            x_scale: Scale::Linear,
            y_scale: Scale::Linear,
            series: Vec::new(),
        }
    }

    /// Makes the horizontal axis logarithmic.
    pub fn log_x(self) -> Self {
        Self { x_scale: Scale::Log, ..self }
    }

    /// Makes the vertical axis logarithmic.
    pub fn log_y(self) -> Self {
        Self { y_scale: Scale::Log, ..self }
    }

    /// Adds a series on top of the earlier ones.
    pub fn with(mut self, series: Series) -> Self {
        self.series.push(series);
        self
    }

    /// The chart as an SVG document.
    pub fn to_svg(&self) -> Result<String> {
        panels(std::slice::from_ref(self), 1)
    }
}

/// Several charts as one SVG document, in rows of `columns`.
pub fn panels(charts: &[Chart], columns: usize) -> Result<String> {
    render::figure(charts, columns.clamp(1, charts.len().max(1)))
}

/// One curve of a [`Chart`]. An empty label keeps it out of the legend.
#[derive(Clone, Debug)]
#[must_use]
pub struct Series {
    label: String,
    stroke: Stroke,
    color: Option<usize>,
    points: Vec<(f64, f64)>,
    band: Vec<(f64, f64, f64)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stroke {
    Solid,
    Thin,
    Dashed,
    Dots,
}

impl Series {
    /// A solid line through the points `(x, y)`.
    pub fn line(label: &str, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self {
            label: printable(label),
            stroke: Stroke::Solid,
            color: None,
            points: points.into_iter().collect(),
            band: Vec::new(),
        }
    }

    /// Draws the line dashed.
    pub fn dashed(self) -> Self {
        Self { stroke: Stroke::Dashed, ..self }
    }

    /// Draws the line thin and pale, as one of many.
    pub fn thin(self) -> Self {
        Self { stroke: Stroke::Thin, ..self }
    }

    /// Draws a dot at each point, and no line.
    pub fn dots(self) -> Self {
        Self { stroke: Stroke::Dots, ..self }
    }

    /// Shades the band given as `(x, lower, upper)`.
    pub fn band(self, band: impl IntoIterator<Item = (f64, f64, f64)>) -> Self {
        Self { band: band.into_iter().collect(), ..self }
    }

    /// Uses the colour that the chart's series number `index` has by default, counting from 0.
    pub fn color(self, index: usize) -> Self {
        Self { color: Some(index), ..self }
    }
}

/// Replaces the characters that XML forbids even when escaped.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}
