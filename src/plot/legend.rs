//! The key to a chart. It stands below the axes, where it can hide no data.

use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{
    chart::{Chart, ChartSeries, Stroke},
    render::{Area, CHARACTER, Drawn, PX, WIDTH, font},
    style::Style,
};

const ROW: i32 = 18 * PX;
const INDENT: i32 = 24 * PX;
const KEY: i32 = 32 * PX;
/// The characters in a line. A longer label goes on in the next.
const LINE: usize = 62;

pub(super) struct Legend<'a> {
    entries: Vec<(&'a ChartSeries, Style, Vec<String>)>,
    columns: usize,
}

impl<'a> Legend<'a> {
    pub fn of(chart: &'a Chart) -> Self {
        let labelled = chart.styled().filter(|(series, _)| !series.label.is_empty());
        let entries: Vec<_> =
            labelled.map(|(it, style)| (it, style, wrapped(&it.label, LINE))).collect();
        let longest = entries.iter().map(|(series, ..)| series.label.chars().count()).max();
        let column = KEY + CHARACTER * longest.unwrap_or(0).min(LINE) as i32;
        Self { entries, columns: ((WIDTH - INDENT) / column).clamp(1, 4) as usize }
    }

    pub fn height(&self) -> usize {
        let lines: usize = self.entries.iter().map(|(.., lines)| lines.len()).sum();
        lines.div_ceil(self.columns) * ROW as usize
    }

    pub fn draw(&self, area: &Area) -> Drawn {
        let text = font(12).pos(Pos::new(HPos::Left, VPos::Center));
        // A label of several lines leaves room for only one column.
        let mut places = (0..).map(|index: i32| {
            let columns = self.columns as i32;
            (
                INDENT + (WIDTH - INDENT) / columns * (index % columns),
                ROW / 2 + ROW * (index / columns),
            )
        });
        for (series, style, lines) in &self.entries {
            for (number, (line, (left, y))) in lines.iter().zip(&mut places).enumerate() {
                if number == 0 {
                    draw_key(area, series, *style, left, y)?;
                }
                area.draw_text(line, &text, (left + KEY, y))?;
            }
        }
        Ok(())
    }
}

fn draw_key(area: &Area, series: &ChartSeries, style: Style, left: i32, y: i32) -> Drawn {
    let right = left + KEY - 6 * PX;
    if !series.band.is_empty() {
        let top = y - 5 * PX;
        let bottom = y + 5 * PX;
        style.draw_band(area, vec![(left, top), (right, top), (right, bottom), (left, bottom)])?;
    }
    match series.stroke {
        Stroke::Dots => style.draw_path(area, vec![(left.midpoint(right), y)]),
        _ => style.draw_path(area, vec![(left, y), (right, y)]),
    }
}

/// Lines of up to `width` characters, which end after a comma or a colon if they can.
pub(super) fn wrapped(text: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let mut rest = text;
    while let Some((limit, _)) = rest.char_indices().nth(width) {
        let clause = [", ", ": "].into_iter().filter_map(|mark| rest[..limit].rfind(mark)).max();
        let end = clause.or(rest[..limit].rfind(' ')).map_or(limit, |at| at + 1);
        lines.push(rest[..end].trim_end().into());
        rest = rest[end..].trim_start();
    }
    lines.push(rest.into());
    lines
}
