//! Curves against the number of samples, as plain records that can be tabulated or drawn.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    Result,
    lab::numerics::{exponent, mean, sizes, standard_error},
    plot::{Chart, ChartSeries},
};

/// Curves that belong on one pair of logarithmic axes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Figure {
    /// What the figure is about.
    pub title: String,
    /// What its values are.
    pub quantity: String,
    /// The curves. Those with one label are the same thing, known in different ways.
    pub curves: Vec<Curve>,
    /// What the curves run along, if not the samples: they then have `positions`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub abscissa: Option<String>,
    /// What a reader should know, a line each: of a paper's result, every constant behind its curves.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// A quantity at each of several stream lengths.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Curve {
    /// What tells the curve from others of its figure.
    pub label: String,
    /// Where the values and the exponent come from.
    pub evidence: Evidence,
    /// The e for which the values fall as (samples + `t0`)^−e.
    pub exponent: Option<f64>,
    /// The schedule's offset of time.
    pub t0: f64,
    /// The stream lengths.
    pub samples: Vec<u64>,
    /// The value at each.
    pub values: Vec<f64>,
    /// Lower and upper values, if any: two standard errors of its logarithm around a mean, or the
    /// 5% and 95% quantiles around a median.
    pub band: Vec<[f64; 2]>,
    /// The place of each value along its figure's `abscissa`, if that has one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub positions: Vec<f64>,
}

/// Where a curve comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Evidence {
    /// A stated rate. Only its slope has meaning.
    Theory,
    /// Computed without sampling.
    Exact,
    /// Estimated from the replicates.
    Simulated,
    /// A single simulated replicate.
    Trajectory,
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(["theory", "exact", "simulated", "trajectory"][*self as usize])
    }
}

impl Figure {
    pub(crate) fn new(
        title: &str,
        quantity: &str,
        curves: impl IntoIterator<Item = Curve>,
    ) -> Self {
        let curves = curves.into_iter().filter(|curve| !curve.values.is_empty()).collect();
        Self {
            title: title.into(),
            quantity: quantity.into(),
            curves,
            abscissa: None,
            notes: Vec::new(),
        }
    }

    pub(crate) fn against(self, abscissa: &str) -> Self {
        Self { abscissa: Some(abscissa.into()), ..self }
    }

    /// The figure as a log-log plot in SVG, with each exponent and its source in the legend.
    pub fn to_svg(&self) -> Result<String> {
        self.chart().to_svg()
    }

    #[doc(hidden)]
    pub fn chart(&self) -> Chart {
        const BLACK: usize = 6;
        // Time is offset only if that means the same for every curve.
        let t0 = self.curves.first().map_or(0.0, |curve| curve.t0);
        let offset = if self.curves.iter().all(|curve| curve.t0 == t0) { t0 } else { 0.0 };
        let time = self.abscissa.as_deref().unwrap_or(if offset > 0.0 {
            "samples + t₀"
        } else {
            "samples"
        });
        let mut chart = Chart::new(&self.title, time, &self.quantity).log_x().log_y();
        let mut labels = Vec::new();
        for curve in &self.curves {
            let is_guide = curve.evidence == Evidence::Theory && curve.label.is_empty();
            if !is_guide && !labels.contains(&&curve.label) {
                labels.push(&curve.label);
            }
            let color =
                labels.iter().position(|&label| *label == curve.label).filter(|_| !is_guide);
            // Black is kept for the guides.
            let color = color.map_or(BLACK, |index| index + index / BLACK);
            chart = chart.with(curve.series(offset).color(color));
        }
        chart
    }
}

impl Curve {
    pub(crate) fn new(
        label: &str,
        evidence: Evidence,
        t0: f64,
        points: impl IntoIterator<Item = (u64, f64)>,
    ) -> Self {
        let (samples, values): (Vec<_>, Vec<_>) = points.into_iter().unzip();
        let exponent = exponent(samples.iter().copied().zip(values.iter().copied()), t0);
        Self {
            label: label.into(),
            evidence,
            exponent,
            t0,
            samples,
            values,
            band: Vec::new(),
            positions: Vec::new(),
        }
    }

    pub(crate) fn with_exponent(self, exponent: Option<f64>) -> Self {
        Self { exponent, ..self }
    }

    /// Values along some other axis, all at one size.
    pub(crate) fn against(
        label: &str,
        evidence: Evidence,
        size: u64,
        points: impl Iterator<Item = (f64, f64)>,
    ) -> Self {
        let (positions, values): (Vec<_>, Vec<_>) =
            points.filter(|(_, value)| value.is_finite()).unzip();
        Self {
            samples: vec![size; values.len()],
            values,
            positions,
            ..Self::new(label, evidence, 0.0, [])
        }
    }

    /// Takes what were given as sizes for positions along some other axis.
    pub(crate) fn at_size(self, size: u64) -> Self {
        let positions = self.samples.iter().map(|&position| position as f64).collect();
        Self { samples: vec![size; self.values.len()], positions, ..self }
    }

    /// The mean of the replicates' values, each of which has one for every size.
    pub(crate) fn mean(label: &str, t0: f64, sizes: &[u64], replicates: &[Vec<f64>]) -> Self {
        let sizes = if replicates.is_empty() { &[] } else { sizes };
        let columns: Vec<Vec<_>> =
            (0..sizes.len()).map(|k| replicates.iter().map(|run| run[k]).collect()).collect();
        let means = sizes.iter().zip(&columns).map(|(&size, column)| (size, mean(column)));
        Self::new(label, Evidence::Simulated, t0, means)
            .with_errors(columns.iter().map(|column| standard_error(column)))
    }

    pub(crate) fn with_errors(
        mut self,
        standard_errors: impl Iterator<Item = Option<f64>>,
    ) -> Self {
        let edges = |(value, error): (&f64, Option<f64>)| {
            error
                .map(|e| (2.0 * e / value.max(f64::MIN_POSITIVE)).exp())
                .map(|factor| [value / factor, value * factor])
        };
        self.band = self.values.iter().zip(standard_errors).filter_map(edges).collect();
        self
    }

    /// A line of the given slope that runs a little above this curve's fitted sizes.
    pub(crate) fn slope_guide(&self, exponent: f64) -> Self {
        const LIFT: f64 = 1.5;
        let mut points = Vec::new();
        if let (Some(&last), Some(&value)) = (self.samples.last(), self.values.last()) {
            let ratio = |n: u64| (n as f64 + self.t0) / (last as f64 + self.t0);
            let fitted = self.samples.iter().filter(|&&n| n >= sizes::fit_from(last));
            points.extend(fitted.map(|&n| (n, LIFT * value * ratio(n).powf(-exponent))));
        }
        Self {
            exponent: Some(exponent),
            ..Self::new(&self.label, Evidence::Theory, self.t0, points)
        }
    }

    fn series(&self, offset: f64) -> ChartSeries {
        let time =
            |(k, &n): (usize, &u64)| self.positions.get(k).copied().unwrap_or(n as f64 + offset);
        let times = || self.samples.iter().enumerate().map(time);
        let separator = if self.label.is_empty() { "" } else { ": " };
        let exponent = self
            .exponent
            .map(|e| format!(", e = {e:.3}").replace("-0.000", "0.000").replace('-', "−"))
            .unwrap_or_default();
        let legend = match self.evidence {
            Evidence::Trajectory => String::new(),
            evidence => format!("{}{separator}{evidence}{exponent}", self.label),
        };
        let series = ChartSeries::line(&legend, times().zip(self.values.iter().copied()))
            .band(times().zip(&self.band).map(|(time, &[lower, upper])| (time, lower, upper)));
        match self.evidence {
            Evidence::Theory => series.dashed(),
            Evidence::Exact => series,
            Evidence::Simulated => series.dots(),
            Evidence::Trajectory => series.thin(),
        }
    }
}
