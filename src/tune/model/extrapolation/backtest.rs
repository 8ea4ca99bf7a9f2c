//! Weighs the ways to forecast by predicting held-out rows from earlier dates alone.

use faer::{Mat, Side, linalg::solvers::Solve};

use super::{Analogue, Analogues, Combination, Extrapolation, LAGS, Method, Predict, Query};
use crate::{
    Result,
    tune::{model::ModelSpec, rows::Rows, stats::Scaler},
};

/// The fewest and the most rows that it, and the trend, rest on.
const MIN_ROWS: usize = 6;
const MAX_ROWS: usize = 400;
/// The ridges on a trend's slopes, as shares of the date's own sum of squares. The last leaves no trend.
const RIDGES: [f64; 4] = [1e-4, 1e-2, 0.3, 1e9];
/// The times over which the last level may fade, in horizons.
const MEMORIES: [Option<f64>; 4] = [Some(0.03), Some(0.3), Some(3.0), None];
/// A method's weight falls as this power of its mean squared error. A series holds only a few
/// horizons, so the one that did best is often just lucky.
const SHARPNESS: i32 = 5;
/// A test counts as this power of the span behind its origin, since a real forecast has all of it.
const RECENCY: i32 = 4;

/// How held-out rows differ from their analogues, which shows the trend.
struct Changes {
    times: Vec<f64>,
    /// A row for each: how far it was moved, in `units`, and how much its predictions changed.
    shifts: Mat<f64>,
    changes: Mat<f64>,
    units: Vec<f64>,
}

/// For each ridge, the slopes by term and target.
type Trends = [Mat<f64>; RIDGES.len()];

impl Extrapolation {
    /// Learns from `held_out` encoded rows, and also returns the RMSE of its forecasts for them.
    /// `given` has all rows of the fit.
    pub fn learn(
        spec: &ModelSpec,
        given: Rows<'_>,
        held_out: Rows<'_>,
        predict: Predict<'_>,
    ) -> Result<Option<(Self, f64)>> {
        let Some(mut this) = Self::spanning(spec, given) else { return Ok(None) };
        let tests = this.tests(spec, held_out);
        if tests.len() < MIN_ROWS {
            return Ok(None);
        }
        let changes = Changes::of(&this, spec, given, held_out, predict)?;
        let analogues = this.analogues(spec, held_out.inputs, &tests, predict)?;
        let rows: Vec<usize> = tests.iter().map(|test| test.row).collect();
        let mut tested = held_out.gather(&rows);
        for (weight, test) in tested.weights.iter_mut().zip(&tests) {
            *weight *= ((test.origin - this.first) / (this.last - this.first)).powi(RECENCY);
        }
        let within = predict(&tested.inputs, &rows)?;
        // A quantile, or the centre amid outliers, is not what comes nearest to the targets.
        let aims = if spec.loss()?.is_squared() { &tested.targets } else { &within };
        let outputs = tested.outputs;

        let forecasts = this.forecasts(&tests, &analogues, &changes, outputs);
        let trends = changes.trends_until(f64::MAX);
        let mut squares = Vec::new();
        for (target, forecasts) in forecasts.iter().enumerate() {
            let own = |all: &[f64]| all[target..].iter().step_by(outputs).copied().collect();
            let [truths, aims, within]: [Vec<f64>; 3] =
                [own(&tested.targets), own(aims), own(&within)];
            let error = |a: &[f64], b: &[f64]| {
                let squares = a.iter().zip(b).map(|(a, b)| (a - b).powi(2));
                Scaler::weighted(squares.zip(tested.weights.iter().copied())).mean
            };
            let weights = weights(forecasts.iter().map(|it| error(it, &aims)).collect());
            // The weights were chosen on these rows, which flatters the error of their mean.
            let square: f64 =
                weights.iter().zip(forecasts).map(|(weight, it)| weight * error(it, &truths)).sum();
            // A target that has stopped coming may since have gone anywhere.
            let is_tested = truths.iter().filter(|it| !it.is_nan()).count() >= MIN_ROWS;
            let square = if is_tested { square } else { spec.targets[target].spread.powi(2) };
            let methods = weights.into_iter().zip(this.methods(&trends, target)).collect();
            let mut combination = Combination { methods, variance: 0.0 };
            let growths = analogues.iter().map(|it| combination.growth(it.lead, this.horizon));
            let growth = Scaler::of(growths).mean;
            combination.variance = (square - error(&within, &truths)).max(0.0) / growth;
            this.combinations.push(combination);
            squares.push(square);
        }
        let rmse = Scaler::of(squares.into_iter()).mean.sqrt();
        let is_finite = this
            .combinations
            .iter()
            .all(|it| (it.variance + it.mean(|method| method.slopes.iter().sum())).is_finite());
        Ok((is_finite && rmse.is_finite()).then_some((this, rmse)))
    }

    /// Rows of the later half of the span, each with an origin of its own.
    fn tests(&self, spec: &ModelSpec, held_out: Rows<'_>) -> Vec<Query> {
        let earliest = self.first + self.period.max((self.last - self.first) / 2.0);
        let look_ahead = |(query, turn): (Query, u32)| {
            // The golden ratio spreads the leads evenly.
            let share = (f64::from(turn) * 0.618_033_988_749_895).fract();
            Query { origin: query.time - share * self.horizon.min(query.time - earliest), ..query }
        };
        self.later_than(earliest, spec, held_out).into_iter().zip(1..).map(look_ahead).collect()
    }

    fn later_than(&self, earliest: f64, spec: &ModelSpec, rows: Rows<'_>) -> Vec<Query> {
        let input = spec.first_input(self.column);
        let times = (0..rows.len()).map(|row| (row, rows.input(row)[input]));
        let later = times.filter(|&(row, time)| time > earliest && rows.weight(row) > 0.0);
        later.take(MAX_ROWS).map(|(row, time)| Query { row, time, origin: time }).collect()
    }

    /// By target, method and test, each with the trend that was known by its origin.
    fn forecasts(
        &self,
        tests: &[Query],
        analogues: &[Analogues],
        changes: &Changes,
        outputs: usize,
    ) -> Vec<Vec<Vec<f64>>> {
        let cut = |&test: &usize| self.envelope.bin_start(tests[test].origin);
        let mut order: Vec<usize> = (0..tests.len()).collect();
        order.sort_by(|a, b| cut(a).total_cmp(&cut(b)));
        let mut all = vec![Vec::new(); outputs];
        for alike in order.chunk_by(|a, b| cut(a) == cut(b)) {
            let trends = changes.trends_until(cut(&alike[0]));
            for (target, by_method) in all.iter_mut().enumerate() {
                let methods = self.methods(&trends, target);
                by_method.resize(methods.len(), vec![0.0; tests.len()]);
                for (method, forecasts) in methods.iter().zip(by_method) {
                    for &test in alike {
                        forecasts[test] = method.forecast(&analogues[test], target);
                    }
                }
            }
        }
        all
    }

    fn methods(&self, trends: &Trends, target: usize) -> Vec<Method> {
        let mut methods = Vec::new();
        for slopes in trends {
            for lags in [1, LAGS] {
                methods.extend(MEMORIES.map(|memory| Method {
                    lags,
                    memory: memory.map(|it| it * self.horizon),
                    slopes: slopes.col(target).iter().copied().collect(),
                }));
            }
        }
        methods
    }
}

impl Changes {
    fn of(
        extrapolation: &Extrapolation,
        spec: &ModelSpec,
        given: Rows<'_>,
        held_out: Rows<'_>,
        predict: Predict<'_>,
    ) -> Result<Self> {
        let Extrapolation { column, first, period, envelope, .. } = extrapolation;
        let queries = extrapolation.later_than(first + period, spec, held_out);
        let analogues = extrapolation.analogues(spec, held_out.inputs, &queries, predict)?;
        let columns = [column].into_iter().chain(&envelope.columns);
        let unit = |&column: &usize| {
            let values = (0..given.len()).map(|row| (given.input(row)[column], given.weight(row)));
            Scaler::weighted(values).spread
        };
        let units: Vec<f64> = columns.map(unit).collect();
        let change = |row: usize, of: &dyn Fn(&Analogue) -> f64| {
            let Analogues { past, last, .. } = &analogues[row];
            of(&last[0]) - past.iter().map(of).sum::<f64>() / past.len() as f64
        };
        let shift = |row, term: usize| -change(row, &|it| it.shifts[term]) / units[term];
        Ok(Self {
            times: queries.iter().map(|query| query.time).collect(),
            shifts: Mat::from_fn(queries.len(), units.len(), shift),
            changes: Mat::from_fn(queries.len(), held_out.outputs, |row, target| {
                change(row, &|it| it.predictions[target])
            }),
            units,
        })
    }

    /// Ridge regression on the rows up to that time.
    fn trends_until(&self, time: f64) -> Trends {
        let (rows, terms) = self.shifts.shape();
        let is_known = |row: usize| f64::from(self.times[row] <= time);
        let known = Mat::from_fn(terms, rows, |term, row| is_known(row) * self.shifts[(row, term)]);
        let gram = &known * &self.shifts;
        let products = &known * &self.changes;
        RIDGES.map(|ridge| {
            let ridged = &gram + Mat::<f64>::identity(terms, terms) * (ridge * gram[(0, 0)]);
            let slopes = ridged.llt(Side::Lower).ok().map(|it| it.solve(&products));
            Mat::from_fn(terms, products.ncols(), |term, target| {
                slopes.as_ref().map_or(0.0, |it| it[(term, target)] / self.units[term])
            })
        })
    }
}

/// Those of forecasts with these mean squared errors. They add up to 1.
fn weights(errors: Vec<f64>) -> Vec<f64> {
    let least = errors.iter().copied().fold(f64::MAX, f64::min);
    let share = |&error: &f64| if error > least { (least / error).powi(SHARPNESS) } else { 1.0 };
    let total: f64 = errors.iter().map(share).sum();
    errors.iter().map(|error| share(error) / total).collect()
}
