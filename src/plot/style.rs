//! How a series looks. Once the colours run out, they come again with other dashes and markers.

use plotters::{element::DashedPathElement, prelude::*};

use super::{
    chart::{Chart, ChartSeries, Stroke},
    render::{Area, Drawn, PX, Pixel},
};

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

/// The dash and the gap of each round of the colours after the first, in half pixels.
const DASHES: [(i32, i32); 3] = [(3, 4), (30, 6), (7, 3)];
/// The corners of its marker: a square, a triangle and a diamond.
const MARKERS: [&[Pixel]; 3] = [
    &[(-5, -5), (5, -5), (5, 5), (-5, 5)],
    &[(0, -8), (7, 5), (-7, 5)],
    &[(0, -8), (6, 0), (0, 8), (-6, 0)],
];

#[derive(Clone, Copy)]
pub(super) struct Style {
    stroke: Stroke,
    color: RGBColor,
    /// Its place in [`DASHES`] and [`MARKERS`], unless it is a solid line or a dot.
    variant: Option<usize>,
}

impl Chart {
    pub(super) fn styled(&self) -> impl Iterator<Item = (&ChartSeries, Style)> {
        self.series.iter().enumerate().map(|(index, series)| {
            let number = series.color.unwrap_or(index);
            let variant = (number / PALETTE.len() % (1 + DASHES.len())).checked_sub(1);
            (
                series,
                Style { stroke: series.stroke, color: PALETTE[number % PALETTE.len()], variant },
            )
        })
    }
}

impl Style {
    pub fn draw_band(self, area: &Area, outline: Vec<Pixel>) -> Drawn {
        area.draw(&Polygon::new(outline, self.color.mix(0.2)))
    }

    pub fn draw_path(self, area: &Area, path: Vec<Pixel>) -> Drawn {
        let pen = self.color.stroke_width(3 * PX as u32 / 2);
        if self.stroke == Stroke::Dots || path.len() == 1 {
            return path.into_iter().try_for_each(|at| self.draw_marker(area, at));
        }
        match (self.stroke, self.variant.map(|variant| DASHES[variant])) {
            (Stroke::Dashed, _) => area.draw(&DashedPathElement::new(path, 6 * PX, 4 * PX, pen)),
            (Stroke::Thin, _) => {
                area.draw(&PathElement::new(path, self.color.mix(0.5).stroke_width(PX as u32 / 2)))
            }
            (_, Some((dash, gap))) => {
                area.draw(&DashedPathElement::new(path, dash * PX / 2, gap * PX / 2, pen))
            }
            (_, None) => area.draw(&PathElement::new(path, pen)),
        }
    }

    fn draw_marker(self, area: &Area, (x, y): Pixel) -> Drawn {
        let Some(variant) = self.variant else {
            return area.draw(&Circle::new((x, y), 3 * PX, self.color.filled()));
        };
        let corners = MARKERS[variant].iter().map(|(dx, dy)| (x + dx * PX / 2, y + dy * PX / 2));
        area.draw(&Polygon::new(Vec::from_iter(corners), self.color.filled()))
    }
}
