//! Predicts dates after the last that a model has learned, where a kernel alone would fall back to
//! the mean.
//!
//! A later row is moved back by whole years, which keeps its season and its weekday, and into the
//! [`envelope`] that its drifting inputs had then. The model predicts it there, and a linear trend in the date and
//! those inputs carries that forward. The level at the last date carries on too, and fades. There are
//! several ways to do each of these, and a [`backtest`] weighs their forecasts.

mod backtest;
mod envelope;

use serde::{Deserialize, Serialize};

use self::envelope::Envelope;
use super::spec::ModelSpec;
use crate::{
    Result,
    schema::ColumnKind,
    space::dot,
    tune::{rows::Rows, stats::quantile},
};

const DAY: f64 = 86_400.0;
/// The periods that keep a date's cycles. One is used once the dates span this many of it.
const PERIODS: [f64; 3] = [364.0 * DAY, 7.0 * DAY, DAY];
const LEAST_PERIODS: f64 = 1.25;
/// The most periods that are averaged.
const LAGS: usize = 8;
/// The backtest looks ahead by up to this share of the span.
const HORIZON: f64 = 0.2;
/// The most inputs that a trend has beside the date.
const MAX_INPUTS: usize = 256;
/// Rows are moved back this many at a time, which bounds memory.
const CHUNK: usize = 400;

/// How a model goes on past its last date. Times are in seconds, and the rest in the user's units.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Extrapolation {
    /// The value of a row that is its date.
    pub column: usize,
    first: f64,
    last: f64,
    /// The date that it looks ahead from. A model that learns on needs time to reach a new level, so
    /// this follows `last` only by whole horizons.
    origin: f64,
    period: f64,
    horizon: f64,
    envelope: Envelope,
    /// One for each target.
    combinations: Vec<Combination>,
}

/// A weighted mean of one target's forecasts.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Combination {
    methods: Vec<(f64, Method)>,
    /// What looking ahead by the horizon adds to the squared error.
    variance: f64,
}

/// One way to forecast.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Method {
    /// The earlier periods that it averages.
    lags: usize,
    /// The time over which the last level fades; `None` if it is all of the forecast.
    memory: Option<f64>,
    /// The trend: for the date, and then for each column of the envelope.
    slopes: Vec<f64>,
}

/// A row to predict from the dates up to `origin`.
#[derive(Clone, Copy)]
struct Query {
    row: usize,
    time: f64,
    origin: f64,
}

/// A query's row at earlier dates, the latest first.
struct Analogues {
    lead: f64,
    /// Whole periods earlier; at the origin; and whole periods before that.
    past: Vec<Analogue>,
    last: Vec<Analogue>,
    before: Vec<Analogue>,
}

/// A row that was moved back: how far in each term of the trend, and its predictions there.
struct Analogue {
    shifts: Vec<f64>,
    predictions: Vec<f64>,
}

/// Predicts encoded inputs, each of which was made from one of some rows.
pub(crate) type Predict<'a> = &'a dyn Fn(&[f64], &[usize]) -> Result<Vec<f64>>;

impl Extrapolation {
    /// Replaces the predictions of those encoded rows that lie over `slack` seconds after the last date.
    pub fn correct(
        &self,
        spec: &ModelSpec,
        inputs: &[f64],
        slack: f64,
        predictions: &mut [f64],
        predict: Predict<'_>,
    ) -> Result<()> {
        let times = inputs.iter().skip(spec.first_input(self.column)).step_by(spec.inputs());
        let later = times.enumerate().filter(|&(_, &time)| time > self.last + slack);
        let queries: Vec<Query> =
            later.map(|(row, &time)| Query { row, time, origin: self.origin }).collect();
        for queries in queries.chunks(CHUNK) {
            let analogues = self.analogues(spec, inputs, queries, predict)?;
            for (query, analogues) in queries.iter().zip(&analogues) {
                for (target, combination) in self.combinations.iter().enumerate() {
                    predictions[query.row * self.combinations.len() + target] =
                        combination.mean(|method| method.forecast(analogues, target));
                }
            }
        }
        Ok(())
    }

    /// If an encoded row is such a later one, moves it back among the dates that were
    /// learned, and adds what looking ahead costs to each target's variance.
    pub fn look_back(
        &self,
        spec: &ModelSpec,
        slack: f64,
        inputs: &mut [f64],
        variances: &mut [f64],
    ) {
        let time = inputs[spec.first_input(self.column)];
        if time <= self.last + slack {
            return;
        }
        let numbers = self.numbers(spec);
        let shifts = self.move_back(spec, &numbers, self.lags(time, self.origin)[0], inputs);
        for (index, (&(input, fill), shift)) in numbers.iter().zip(&shifts[1..]).enumerate() {
            let drift = self.envelope.drift(index);
            if inputs[input] == fill {
                // A missing one may be off by as much as it is expected to have moved.
                let moved = drift * (time - self.origin) / (self.last - self.first);
                for (sum, combination) in variances.iter_mut().zip(&self.combinations) {
                    *sum += (moved * combination.mean(|method| method.slopes[1 + index])).powi(2);
                }
            }
            // An input that has gone further than it ever drifted stays novel.
            inputs[input] += shift - shift.max(-drift).min(drift);
        }
        for (sum, combination) in variances.iter_mut().zip(&self.combinations) {
            *sum += combination.variance * combination.growth(time - self.origin, self.horizon);
        }
    }

    /// Takes on further rows that the model has learned.
    pub fn cover(&mut self, rows: Rows<'_>) {
        for row in (0..rows.len()).filter(|&row| rows.weight(row) > 0.0) {
            let time = rows.input(row)[self.column];
            if time.is_nan() {
                continue;
            }
            self.envelope.cover(time, rows.input(row));
            self.last = self.last.max(time);
            if self.last > self.origin + self.horizon {
                self.origin = self.last;
            }
        }
    }

    /// Whether a deserialised one suits the spec.
    pub fn fits(&self, spec: &ModelSpec) -> bool {
        let has_input = |&column: &usize| spec.first_input(column) < spec.first_input(column + 1);
        let is_sound = |(_, method): &(f64, Method)| {
            method.lags > 0
                && method.memory.is_none_or(|memory| memory > 0.0)
                && method.slopes.len() == 1 + self.envelope.columns.len()
        };
        spec.layout.dates().contains(&self.column)
            && self.envelope.fits(spec.layout.width())
            && self.envelope.columns.iter().chain([&self.column]).all(has_input)
            && self.combinations.len() == spec.targets.len()
            && self.combinations.iter().flat_map(|it| &it.methods).all(is_sound)
            && self.period > 0.0
            && self.horizon > 0.0
    }

    /// One with no forecast yet, for the column whose dates are the latest.
    fn spanning(spec: &ModelSpec, rows: Rows<'_>) -> Option<Self> {
        let extent = |column: usize| {
            let times = rows.values(column);
            (column, [0.0, 0.5, 0.9, 1.0].map(|it| quantile(times.clone(), it)))
        };
        // A date such as 9999-12-31 is a mark, and no end of a series.
        let is_series = |&(_, [first, median, late, last]): &(usize, [f64; 4])| {
            last - late < late - first && late - median < 10.0 * (median - first)
        };
        let series = spec.layout.dates().into_iter().map(extent).filter(is_series);
        let (column, [first, .., last]) = series.max_by(|a, b| a.1[1].total_cmp(&b.1[1]))?;
        let span = last - first;
        let period = PERIODS.into_iter().find(|period| span >= LEAST_PERIODS * period);
        let kinds = spec.layout.kinds();
        let columns = spec.layout.curve_points()..kinds.len();
        let numbers = columns.filter(|&it| kinds[it] == ColumnKind::Number);
        let mut this = Self {
            column,
            first,
            last,
            origin: last,
            period: period.unwrap_or(span / LAGS as f64),
            horizon: HORIZON * span,
            envelope: Envelope::new(numbers.collect(), first, span),
            combinations: Vec::new(),
        };
        this.cover(rows);
        this.envelope.keep_drifting(MAX_INPUTS);
        Some(this)
    }

    /// The shortest whole periods that take `time` back to before `origin`.
    fn lags(&self, time: f64, origin: f64) -> Vec<f64> {
        let fewest = ((time - origin) / self.period).floor() + 1.0;
        let lags = (0..LAGS).map(|more| (fewest + more as f64) * self.period);
        lags.enumerate()
            .filter(|&(index, lag)| index == 0 || time - lag >= self.first)
            .map(|it| it.1)
            .collect()
    }

    fn analogues(
        &self,
        spec: &ModelSpec,
        inputs: &[f64],
        queries: &[Query],
        predict: Predict<'_>,
    ) -> Result<Vec<Analogues>> {
        let width = spec.inputs();
        let numbers = self.numbers(spec);
        let mut moved = Vec::new();
        let mut sources = Vec::new();
        let mut all = Vec::new();
        for &Query { row, time, origin } in queries {
            let mut own = inputs[row * width..][..width].to_vec();
            self.impute(spec, &numbers, time, &mut own);
            let mut at = |lag: f64| {
                moved.extend_from_slice(&own);
                let shifts =
                    self.move_back(spec, &numbers, lag, &mut moved[sources.len() * width..]);
                sources.push(row);
                Analogue { shifts, predictions: Vec::new() }
            };
            let lead = time - origin;
            all.push(Analogues {
                lead,
                past: self.lags(time, origin).into_iter().map(&mut at).collect(),
                last: vec![at(lead)],
                before: self.lags(origin, origin).into_iter().map(|lag| at(lead + lag)).collect(),
            });
        }
        let predictions = predict(&moved, &sources)?;
        let in_order = all.iter_mut().flat_map(|it| [&mut it.past, &mut it.last, &mut it.before]);
        for (analogue, own) in in_order.flatten().zip(predictions.chunks(spec.targets.len())) {
            analogue.predictions = own.to_vec();
        }
        Ok(all)
    }

    /// For each column of the envelope: its input, and the value that stands for a missing one.
    fn numbers(&self, spec: &ModelSpec) -> Vec<(usize, f64)> {
        let fill = |column| spec.encoding.as_ref()?.unknown_inputs(column).first().copied();
        let number = |&column: &usize| (spec.first_input(column), fill(column).unwrap_or(f64::NAN));
        self.envelope.columns.iter().map(number).collect()
    }

    /// Gives each drifting input that is missing its expected value, since it has left its mean behind.
    fn impute(&self, spec: &ModelSpec, numbers: &[(usize, f64)], time: f64, inputs: &mut [f64]) {
        for (index, &(input, fill)) in numbers.iter().enumerate() {
            if inputs[input] == fill
                && let Some(expected) = self.envelope.expected(index, time)
            {
                let end = spec.first_input(self.envelope.columns[index] + 1);
                inputs[input] = expected;
                // Its missing-value indicator, if it has one.
                inputs[input + 1..end].fill(0.0);
            }
        }
    }

    /// Returns how far each term of the trend went. All dates of a row move together, so that the
    /// times between them stay.
    fn move_back(
        &self,
        spec: &ModelSpec,
        numbers: &[(usize, f64)],
        seconds: f64,
        inputs: &mut [f64],
    ) -> Vec<f64> {
        let time = inputs[spec.first_input(self.column)] - seconds;
        if let Some(encoding) = &spec.encoding {
            for column in spec.layout.dates() {
                encoding.move_back(column, seconds, inputs);
            }
        }
        let mut shifts = vec![seconds];
        for (index, &(input, fill)) in numbers.iter().enumerate() {
            let value = inputs[input];
            if value != fill {
                inputs[input] = self.envelope.clamp(index, time, value);
            }
            shifts.push(value - inputs[input]);
        }
        shifts
    }
}

impl Combination {
    fn mean(&self, of: impl Fn(&Method) -> f64) -> f64 {
        self.methods.iter().map(|(weight, method)| weight * of(method)).sum()
    }

    /// The variance at a lead, as a share of that at the horizon. It rises as the last level fades,
    /// and beyond the horizon as an error in the trend would.
    fn growth(&self, lead: f64, horizon: f64) -> f64 {
        let share = self.mean(|method| {
            let faded = |lead: f64| method.memory.map_or(lead, |it| -libm::expm1(-2.0 * lead / it));
            faded(lead.min(horizon)) / faded(horizon)
        });
        share * (lead / horizon).max(1.0).powi(2)
    }
}

impl Method {
    fn forecast(&self, Analogues { lead, past, last, before }: &Analogues, target: usize) -> f64 {
        let carried = |analogues: &[Analogue]| {
            let used = &analogues[..self.lags.min(analogues.len())];
            let each = used.iter().map(|it| it.predictions[target] + dot(&self.slopes, &it.shifts));
            each.sum::<f64>() / used.len() as f64
        };
        let level = carried(last);
        let Some(memory) = self.memory else { return level };
        carried(past) + libm::exp(-lead / memory) * (level - carried(before))
    }
}
