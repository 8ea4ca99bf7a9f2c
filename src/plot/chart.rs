//! What a chart shows.

use super::axis::Scale;

/// A titled pair of axes with any number of [`ChartSeries`].
///
/// All text is shown as it is given, never read as markup. A value that an axis cannot show, such
/// as NaN, or zero on a logarithmic axis, leaves a gap.
#[derive(Clone, Debug)]
#[must_use]
pub struct Chart {
    pub(super) title: String,
    pub(super) x_label: String,
    pub(super) y_label: String,
    pub(super) x_scale: Scale,
    pub(super) y_scale: Scale,
    pub(super) series: Vec<ChartSeries>,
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
    pub fn with(mut self, series: ChartSeries) -> Self {
        self.series.push(series);
        self
    }
}

/// One curve of a [`Chart`]. An empty label keeps it out of the legend.
#[derive(Clone, Debug)]
#[must_use]
pub struct ChartSeries {
    pub(super) label: String,
    pub(super) stroke: Stroke,
    pub(super) color: Option<usize>,
    pub(super) points: Vec<(f64, f64)>,
    pub(super) band: Vec<(f64, f64, f64)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stroke {
    Solid,
    Thin,
    Dashed,
    Dots,
}

impl ChartSeries {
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

    /// Uses the style that the chart's series number `index` has by default, counting from 0. The
    /// first seven differ in colour, of which the last is black, and later ones also in dashes and markers.
    pub fn color(self, index: usize) -> Self {
        Self { color: Some(index), ..self }
    }
}

/// Replaces the characters that XML forbids even when escaped.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}
