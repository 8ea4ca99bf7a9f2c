//! An axis: its range, ticks and tick labels.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

/// How values are spaced along an axis.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Scale {
    #[default]
    Linear,
    Log,
}

impl Scale {
    /// Where `value` lies on the axis, if it can be shown. Magnitudes past 1e300 cannot, since the
    /// distance between two of them may overflow.
    pub fn position(self, value: f64) -> Option<f64> {
        let position = if self == Self::Log { value.log10() } else { value };
        (position.abs() < 1e300).then_some(position)
    }
}

/// An axis over positions, which on a logarithmic scale are exponents of ten.
#[derive(Clone)]
pub(super) struct ChartAxis {
    range: Range<f64>,
    ticks: Vec<(f64, String)>,
}

impl ChartAxis {
    /// An axis that covers `positions` with a small margin.
    pub fn covering(scale: Scale, positions: impl Iterator<Item = f64>) -> Self {
        let (low, high) = positions
            .map(|position| (position, position))
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
            .unwrap_or((0.0, 1.0));
        let size = low.abs().max(high.abs());
        let has_extent = high - low > (1e-12 * size).max(1e-290);
        let margin = if has_extent { 0.04 * (high - low) } else { (0.1 * size).max(0.5) };
        let range = low - margin..high + margin;
        let ticks = match scale {
            Scale::Linear => round_ticks(&range),
            Scale::Log => log_ticks(&range),
        };
        Self { range, ticks }
    }

    /// The length of the longest tick label, in characters.
    pub fn label_length(&self) -> usize {
        self.ticks.iter().map(|(_, label)| label.chars().count()).max().unwrap_or(0)
    }
}

impl Ranged for ChartAxis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, position: &f64, (first, last): (i32, i32)) -> i32 {
        let share = (position - self.range.start) / (self.range.end - self.range.start);
        first + (share * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let ticks = self.ticks.iter().map(|&(position, _)| position);
        if hint.weight().allow_light_points() { Vec::new() } else { ticks.collect() }
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for ChartAxis {
    fn format_ext(&self, position: &f64) -> String {
        let tick = self.ticks.iter().find(|(tick, _)| tick == position);
        tick.map(|(_, label)| label.clone()).unwrap_or_default()
    }
}

/// About five multiples of 1, 2 or 5 times a power of ten.
fn round_ticks(range: &Range<f64>) -> Vec<(f64, String)> {
    let least_gap = (range.end - range.start) / 7.0;
    let exponent = least_gap.log10().floor() as i32;
    let unit = 10f64.powi(exponent);
    let stride = [1, 2, 5].into_iter().find(|&k| k as f64 * unit >= least_gap).unwrap_or(10);
    let gap = stride as f64 * unit;
    let multiples = (range.start / gap).ceil() as i64..=(range.end / gap).floor() as i64;
    multiples.map(|k| decimal(k * stride, exponent)).map(|value| (value, label(value))).collect()
}

/// Powers of ten where the range holds enough of them, and finer round values where it does not.
fn log_ticks(range: &Range<f64>) -> Vec<(f64, String)> {
    let decades = range.end - range.start;
    let exponents = range.start.floor() as i32..=range.end.ceil() as i32;
    let mut ticks: Vec<_> = if decades >= 2.0 {
        let stride = (decades / 8.0).ceil() as i32;
        exponents.filter(|e| e % stride == 0).map(|e| (f64::from(e), power_of_ten(e))).collect()
    } else if decades >= 0.8 {
        let values = exponents.flat_map(|e| [1, 2, 5].map(|digit| decimal(digit, e)));
        values.map(|value| (value.log10(), label(value))).collect()
    } else {
        let value = |position: f64| 10f64.powf(position.clamp(-290.0, 300.0));
        let values = round_ticks(&(value(range.start)..value(range.end) * (1.0 + 1e-12)));
        values.into_iter().map(|(value, label)| (value.log10(), label)).collect()
    };
    ticks.retain(|(position, _)| range.contains(position));
    ticks
}

/// The number nearest to digits × 10^exponent, which therefore prints as those digits.
fn decimal(digits: i64, exponent: i32) -> f64 {
    format!("{digits}e{exponent}").parse().unwrap_or(f64::NAN)
}

fn label(value: f64) -> String {
    let plain = value == 0.0 || (1e-4..1e6).contains(&value.abs());
    if plain { format!("{value}") } else { format!("{value:e}") }.replace('-', "−")
}

fn power_of_ten(exponent: i32) -> String {
    const RAISED: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
    let raise = |symbol: char| symbol.to_digit(10).map_or('⁻', |digit| RAISED[digit as usize]);
    "10".chars().chain(exponent.to_string().chars().map(raise)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(scale: Scale, values: [f64; 2]) -> Vec<String> {
        let axis = ChartAxis::covering(
            scale,
            values.into_iter().filter_map(|value| scale.position(value)),
        );
        axis.ticks.into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn ticks_are_round_numbers() {
        assert_eq!(labels(Scale::Linear, [-0.1, 0.3]), ["−0.1", "0", "0.1", "0.2", "0.3"]);
        assert_eq!(labels(Scale::Log, [0.01, 10.0]), ["10⁻²", "10⁻¹", "10⁰", "10¹"]);
        assert_eq!(labels(Scale::Log, [0.02, 0.3]), ["0.02", "0.05", "0.1", "0.2"]);
        assert_eq!(labels(Scale::Log, [3.0, 6.0]), ["3", "3.5", "4", "4.5", "5", "5.5", "6"]);
    }
}
