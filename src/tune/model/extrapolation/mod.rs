//! Predicts dates after the last that a model has learned, where a kernel alone would fall back to
//! the mean.
//!
//! A later row is predicted as it would be whole years earlier, which keeps its season and its
//! weekday, plus a linear trend. The level at the last date carries on too, and fades. If a backtest
//! favours it, a row is instead predicted as it would be on the last date.

use serde::{Deserialize, Serialize};

use super::spec::ModelSpec;
use crate::{
    Result,
    tune::{
        rows::Rows,
        stats::{Scaler, quantile, squared_error},
    },
};

const DAY: f64 = 86_400.0;
/// The periods that keep a date's cycles. One is used once the dates span this many of it.
const PERIODS: [f64; 3] = [364.0 * DAY, 7.0 * DAY, DAY];
const LEAST_PERIODS: f64 = 1.25;
/// The most periods that are averaged.
const LAGS: usize = 8;
/// The backtest looks ahead by up to this share of the span, from origins in its later half.
const HORIZON: f64 = 0.2;
/// The fewest and the most rows that it, and the trend, rest on.
const MIN_ROWS: usize = 6;
const MAX_ROWS: usize = 400;
/// The times over which the last level may fade, in horizons.
const MEMORIES: [f64; 7] = [0.001, 0.03, 0.1, 0.3, 1.0, 3.0, 100.0];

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
    /// Each target's trend.
    slopes: Vec<f64>,
    /// `None` if the last level simply stays.
    memory: Option<f64>,
    horizon: f64,
    /// What looking ahead by the horizon adds to each target's squared error.
    variances: Vec<f64>,
}

/// A row to predict from the dates up to `origin`.
#[derive(Clone, Copy)]
struct Query {
    row: usize,
    time: f64,
    origin: f64,
}

/// The mean prediction of a row that was moved back by several lags, and the mean lag.
struct Lagged {
    predictions: Vec<f64>,
    lag: f64,
}

/// Predicts encoded inputs, each of which was made from one of some rows.
pub(crate) type Predict<'a> = &'a dyn Fn(&[f64], &[usize]) -> Result<Vec<f64>>;

impl Lagged {
    /// A target's prediction, moved forward again along its trend.
    fn at(&self, target: usize, slopes: &[f64]) -> f64 {
        self.predictions[target] + slopes[target] * self.lag
    }
}

impl Extrapolation {
    /// Estimates the trend on `held_out` encoded rows, and backtests it: each is predicted from
    /// earlier dates alone. It also returns the RMSE of that. `given` has all rows of the fit.
    pub fn learn(
        spec: &ModelSpec,
        given: Rows<'_>,
        held_out: Rows<'_>,
        predict: Predict<'_>,
    ) -> Result<Option<(Self, f64)>> {
        let Some(mut this) = Self::spanning(spec, given) else { return Ok(None) };
        let input = spec.first_input(this.column);
        let later_than = |earliest: f64| {
            let times = (0..held_out.len()).map(move |row| (row, held_out.input(row)[input]));
            let later =
                times.filter(move |&(row, time)| time > earliest && held_out.weight(row) > 0.0);
            later.take(MAX_ROWS).map(|(row, time)| Query { row, time, origin: time })
        };
        let earliest = this.first + this.period.max((this.last - this.first) / 2.0);
        let look_ahead = |(query, turn): (Query, u32)| {
            // The golden ratio spreads the leads evenly.
            let share = (f64::from(turn) * 0.618_033_988_749_895).fract();
            Query { origin: query.time - share * this.horizon.min(query.time - earliest), ..query }
        };
        let tests: Vec<Query> = later_than(earliest).zip(1..).map(look_ahead).collect();
        if tests.len() < MIN_ROWS {
            return Ok(None);
        }
        let pairs: Vec<Query> = later_than(this.first + this.period).collect();
        let changes = this.lagged(spec, held_out.inputs, &pairs, predict)?;
        let slopes_until = |origin: f64| {
            let known = pairs.iter().zip(&changes).filter(|(pair, _)| pair.time <= origin);
            let slope = |target: usize| {
                let slopes = known.clone().map(|(_, [past, now, _])| {
                    let change = now.predictions[target] - past.predictions[target];
                    (change / past.lag, past.lag * past.lag)
                });
                Scaler::weighted(slopes).mean
            };
            (0..held_out.outputs).map(slope).collect::<Vec<f64>>()
        };
        this.slopes = slopes_until(f64::MAX);

        let levels = this.lagged(spec, held_out.inputs, &tests, predict)?;
        let slopes: Vec<Vec<f64>> = tests.iter().map(|test| slopes_until(test.origin)).collect();
        let forecasts = |memory: Option<f64>| -> Vec<Vec<f64>> {
            let all = tests.iter().zip(&levels).zip(&slopes);
            all.map(|((test, levels), slopes)| forecast(test, levels, slopes, memory)).collect()
        };
        let error = |forecasts: &[Vec<f64>]| {
            let squares = tests.iter().zip(forecasts).map(|(test, forecast)| {
                (squared_error(held_out.target(test.row), forecast), held_out.weight(test.row))
            });
            Scaler::weighted(squares).mean
        };
        let memories = MEMORIES.iter().map(|it| Some(it * this.horizon)).chain([None]);
        let errors: Vec<_> = memories.map(|memory| (memory, error(&forecasts(memory)))).collect();
        this.memory = errors.iter().fold(errors[0], |a, &b| if b.1 < a.1 { b } else { a }).0;

        let rows: Vec<usize> = tests.iter().map(|test| test.row).collect();
        let tested = held_out.gather(&rows);
        let squares = |predictions: &[f64], target: usize| {
            let errors = tested.targets.iter().zip(predictions).map(|(y, it)| (y - it).powi(2));
            let errors = errors.skip(target).step_by(tested.outputs);
            Scaler::weighted(errors.zip(tested.weights.iter().copied())).mean
        };
        let ahead = forecasts(this.memory).concat();
        let within = predict(&tested.inputs, &rows)?;
        let growth = Scaler::of(tests.iter().map(|it| this.growth(it.time - it.origin))).mean;
        let targets = 0..tested.outputs;
        let added = |target| (squares(&ahead, target) - squares(&within, target)).max(0.0) / growth;
        this.variances = targets.clone().map(added).collect();
        let rmse = Scaler::of(targets.map(|target| squares(&ahead, target))).mean.sqrt();
        let is_finite = this.slopes.iter().chain(&this.variances).all(|it| it.is_finite());
        Ok(is_finite.then_some((this, rmse)))
    }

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
        let outputs = self.slopes.len();
        for queries in queries.chunks(MAX_ROWS) {
            for (query, levels) in queries.iter().zip(self.lagged(spec, inputs, queries, predict)?)
            {
                let forecast = forecast(query, &levels, &self.slopes, self.memory);
                predictions[query.row * outputs..][..outputs].copy_from_slice(&forecast);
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
        if time > self.last + slack {
            move_back(spec, self.lags(time, self.origin)[0], inputs);
            let growth = self.growth(time - self.origin);
            variances.iter_mut().zip(&self.variances).for_each(|(sum, it)| *sum += growth * it);
        }
    }

    /// Takes on the dates of further rows that the model has learned.
    pub fn cover(&mut self, rows: Rows<'_>) {
        let learned = (0..rows.len()).filter(|&row| rows.weight(row) > 0.0);
        for time in learned.map(|row| rows.input(row)[self.column]) {
            self.last = self.last.max(time);
            if self.last > self.origin + self.horizon {
                self.origin = self.last;
            }
        }
    }

    /// Whether a deserialised one suits the spec.
    pub fn fits(&self, spec: &ModelSpec) -> bool {
        spec.layout.dates().contains(&self.column)
            && spec.first_input(self.column) < spec.inputs()
            && [self.slopes.len(), self.variances.len()] == [spec.targets.len(); 2]
            && [self.period, self.horizon].iter().chain(&self.memory).all(|&it| it > 0.0)
    }

    /// One with no trend yet, for the column whose dates are the latest.
    fn spanning(spec: &ModelSpec, rows: Rows<'_>) -> Option<Self> {
        let of_column = |column: usize| {
            let times = rows.values(column);
            let [first, median, late, last] =
                [0.0, 0.5, 0.9, 1.0].map(|it| quantile(times.clone(), it));
            let span = last - first;
            let period = PERIODS.into_iter().find(|period| span >= LEAST_PERIODS * period);
            let this = Self {
                column,
                first,
                last,
                origin: last,
                period: period.unwrap_or(span / LAGS as f64),
                slopes: Vec::new(),
                memory: None,
                horizon: HORIZON * span,
                variances: Vec::new(),
            };
            // A date such as 9999-12-31 is a mark, and no end of a series.
            (last - late < late - first && late - median < 10.0 * (median - first))
                .then_some((median, this))
        };
        let columns = spec.layout.dates().into_iter().filter_map(of_column);
        columns.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, this)| this)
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

    /// For each query: its predictions whole periods earlier, at its origin, and whole periods
    /// before that.
    fn lagged(
        &self,
        spec: &ModelSpec,
        inputs: &[f64],
        queries: &[Query],
        predict: Predict<'_>,
    ) -> Result<Vec<[Lagged; 3]>> {
        let lags_of = |&Query { time, origin, .. }: &Query| {
            let lead = time - origin;
            let before = self.lags(origin, origin).iter().map(|lag| lead + lag).collect();
            [self.lags(time, origin), vec![lead], before]
        };
        let lags: Vec<[Vec<f64>; 3]> = queries.iter().map(lags_of).collect();
        let width = spec.inputs();
        let mut moved = Vec::new();
        let mut sources = Vec::new();
        for (query, lags) in queries.iter().zip(&lags) {
            for &lag in lags.iter().flatten() {
                moved.extend_from_slice(&inputs[query.row * width..][..width]);
                move_back(spec, lag, &mut moved[sources.len() * width..]);
                sources.push(query.row);
            }
        }
        let predictions = predict(&moved, &sources)?;
        let outputs = spec.targets.len();
        let mut rows = predictions.chunks(outputs);
        let mut mean = |lags: Vec<f64>| {
            let own: Vec<&[f64]> = rows.by_ref().take(lags.len()).collect();
            let of_target = |target| Scaler::of(own.iter().map(|row| row[target])).mean;
            let predictions = (0..outputs).map(of_target).collect();
            Lagged { predictions, lag: Scaler::of(lags.iter().copied()).mean }
        };
        Ok(lags.into_iter().map(|lags| lags.map(&mut mean)).collect())
    }

    /// The variance at a lead, as a share of that at the horizon. It rises as the last level fades,
    /// and beyond the horizon as an error in the trend would.
    fn growth(&self, lead: f64) -> f64 {
        let faded = |lead: f64| self.memory.map_or(lead, |it| -libm::expm1(-2.0 * lead / it));
        faded(lead.min(self.horizon)) / faded(self.horizon) * (lead / self.horizon).max(1.0).powi(2)
    }
}

fn forecast(
    query: &Query,
    [past, last, before]: &[Lagged; 3],
    slopes: &[f64],
    memory: Option<f64>,
) -> Vec<f64> {
    let Some(memory) = memory else { return last.predictions.clone() };
    let left = libm::exp((query.origin - query.time) / memory);
    let of_target = |k| past.at(k, slopes) + left * (last.at(k, slopes) - before.at(k, slopes));
    (0..slopes.len()).map(of_target).collect()
}

/// All dates of a row move together, so that the times between them stay.
fn move_back(spec: &ModelSpec, seconds: f64, inputs: &mut [f64]) {
    let Some(encoding) = &spec.encoding else { return };
    for column in spec.layout.dates() {
        encoding.move_back(column, seconds, inputs);
    }
}
