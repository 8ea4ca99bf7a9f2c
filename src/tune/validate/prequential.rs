//! Prequential (progressive) error: each row is scored before it is learned. The running mean is
//! scored beside the model.

use serde::{Deserialize, Serialize};

use crate::{
    Schedule,
    tune::{
        report::{CurvePoint, Lane, Score},
        stats::squared_error,
    },
};

/// The learning curve gets a point whenever the samples have grown by this part of themselves.
const MARK_EVERY: u64 = 4;
const FIRST_MARK: u64 = 8;

/// Sums of squared errors in the user's units, in constant memory but for the learning curve.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PrequentialScorer {
    pub samples: u64,
    /// For each schedule; `None` once it has diverged.
    squares: Vec<Option<f64>>,
    /// The running mean of each target, and its squared errors.
    means: Vec<f64>,
    mean_squares: f64,
    /// How often each target was missing; empty until one is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    gaps: Vec<u64>,
    /// `samples` and `squares` as they were at each point of the learning curve.
    marks: Vec<(u64, Vec<Option<f64>>)>,
}

impl PrequentialScorer {
    pub fn new(schedules: usize, targets: usize) -> Self {
        Self {
            samples: 0,
            squares: vec![Some(0.0); schedules],
            means: vec![0.0; targets],
            mean_squares: 0.0,
            gaps: Vec::new(),
            marks: Vec::new(),
        }
    }

    /// The scorer of several runs that each have one schedule.
    pub fn pooled<'a>(scorers: impl Iterator<Item = &'a Self>, targets: usize) -> Self {
        let mut pool = Self::new(1, targets);
        for scorer in scorers {
            pool.samples += scorer.samples;
            pool.squares[0] = Some(pool.least_squares() + scorer.least_squares());
            pool.mean_squares += scorer.mean_squares;
            pool.gaps.resize(pool.gaps.len().max(scorer.gaps.len()), 0);
            pool.gaps.iter_mut().zip(&scorer.gaps).for_each(|(all, own)| *all += own);
            for (mean, other) in pool.means.iter_mut().zip(&scorer.means) {
                *mean += (other - *mean) * scorer.samples as f64 / pool.samples.max(1) as f64;
            }
        }
        pool
    }

    /// Scores rows, whose predictions are by row, schedule and target. For each row, it returns
    /// those of the schedule that was ahead before it.
    pub fn record(&mut self, targets: &[f64], predictions: &[f64]) -> Vec<f64> {
        let outputs = self.means.len();
        if let ([Some(squares)], [mean]) = (&self.squares[..], &self.means[..])
            && predictions.iter().fold(true, |all, prediction| all & prediction.is_finite())
        {
            self.record_one_lane((*squares, *mean), targets, predictions);
            return predictions.to_vec();
        }
        let mut answers = Vec::with_capacity(targets.len());
        for (row, lanes) in
            targets.chunks(outputs).zip(predictions.chunks(outputs * self.squares.len()))
        {
            for (squares, lane) in self.squares.iter_mut().zip(lanes.chunks(outputs)) {
                *squares = squares.filter(|_| lane.iter().all(|prediction| prediction.is_finite()));
            }
            answers.extend_from_slice(&lanes[self.leader() * outputs..][..outputs]);
            self.record_row(row, lanes);
        }
        answers
    }

    /// Scores one row that was given these answers earlier, which it hands back. The
    /// schedules keep their standing.
    pub fn record_answered(&mut self, row: &[f64], lanes: &[f64], answers: Vec<f64>) -> Vec<f64> {
        let leading = &lanes[self.leader() * row.len()..];
        let excess = squared_error(row, &answers) - squared_error(row, leading);
        self.squares.iter_mut().flatten().for_each(|squares| *squares += excess);
        self.record(row, lanes);
        answers
    }

    /// Answers rows with the running mean, and scores that as the one schedule.
    pub fn record_means(&mut self, targets: &[f64]) -> Vec<f64> {
        let mut answers = Vec::with_capacity(targets.len());
        for row in targets.chunks(self.means.len()) {
            let first = answers.len();
            answers.extend_from_slice(&self.means);
            self.record_row(row, &answers[first..]);
        }
        answers
    }

    /// The running mean of each target.
    pub fn means(&self) -> &[f64] {
        &self.means
    }

    /// The schedule with the least error.
    pub fn leader(&self) -> usize {
        let alive =
            self.squares.iter().enumerate().filter_map(|(lane, squares)| Some((lane, (*squares)?)));
        alive.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(lane, _)| lane)
    }

    pub fn keep_schedule(&mut self, schedule: usize) {
        self.squares = vec![self.squares[schedule]];
        self.marks.iter_mut().for_each(|(_, squares)| *squares = vec![squares[schedule]]);
    }

    /// Takes on the error of what the first rows were really answered with, and keeps the schedules' standing.
    pub fn answered_by(&mut self, first: &Self) {
        let least = self.least_squares();
        self.squares
            .iter_mut()
            .flatten()
            .for_each(|squares| *squares = first.least_squares() + (*squares - least));
        let widen = |(samples, squares): &(u64, Vec<Option<f64>>)| {
            (*samples, vec![squares[0]; self.squares.len()])
        };
        self.marks = first.marks.iter().map(widen).collect();
    }

    pub fn score(&self, schedules: &[Schedule]) -> Score {
        let lane = |(&schedule, squares): (&Schedule, &Option<f64>)| Lane {
            schedule,
            progressive_rmse: squares.map(|squares| self.rms(squares, self.samples)),
        };
        Score {
            samples: self.samples,
            progressive_rmse: self.rms(self.least_squares(), self.samples),
            mean_rmse: self.rms(self.mean_squares, self.samples.saturating_sub(1)),
            lanes: schedules
                .iter()
                .zip(&self.squares)
                .filter(|_| schedules.len() > 1)
                .map(lane)
                .collect(),
        }
    }

    /// The leader's error between each mark and the next.
    pub fn curve(&self) -> Vec<CurvePoint> {
        let leader = self.leader();
        let mut sums = vec![(0, 0.0)];
        sums.extend(
            self.marks.iter().filter_map(|(samples, squares)| Some((*samples, squares[leader]?))),
        );
        // The last mark gives way to the present, so that no point rests on a handful of rows.
        sums.truncate((sums.len() - 1).max(1));
        sums.push((self.samples, self.least_squares()));
        let point = |pair: &[(u64, f64)]| CurvePoint {
            samples: pair[1].0,
            progressive_rmse: Some(self.rms(pair[1].1 - pair[0].1, pair[1].0 - pair[0].0)),
            held_out_rmse: None,
        };
        sums.windows(2).filter(|pair| pair[0].0 < pair[1].0).map(point).collect()
    }

    /// The power of the samples that the leader's error has lately fallen as; 0 if that is not known.
    pub fn rate(&self) -> f64 {
        let sums_at = |share: u64| {
            let (samples, squares) = self.marks.iter().rfind(|it| it.0 <= self.samples / share)?;
            Some((*samples, squares[self.leader()]?))
        };
        let Some((quarter, half)) = sums_at(4).zip(sums_at(2)) else { return 0.0 };
        let earlier = self.rms(half.1 - quarter.1, half.0 - quarter.0);
        let later = self.rms(self.least_squares() - half.1, self.samples - half.0);
        Some((earlier / later).log2()).filter(|rate| rate.is_finite()).unwrap_or(0.0)
    }

    /// Whether a deserialised scorer has this shape.
    pub fn fits(&self, schedules: usize, targets: usize) -> bool {
        (self.squares.len(), self.means.len()) == (schedules, targets)
            && self.samples < 1 << 56
            && [0, targets].contains(&self.gaps.len())
            && self.gaps.iter().all(|&gaps| gaps <= self.samples)
            && self
                .marks
                .iter()
                .all(|(samples, squares)| *samples <= self.samples && squares.len() == schedules)
    }

    fn record_row(&mut self, row: &[f64], lanes: &[f64]) {
        for (squares, lane) in self.squares.iter_mut().zip(lanes.chunks(row.len())) {
            *squares = squares.map(|squares| squares + squared_error(row, lane));
        }
        if self.samples > 0 {
            self.mean_squares += squared_error(row, &self.means);
        }
        self.samples += 1;
        for (index, (mean, &target)) in self.means.iter_mut().zip(row).enumerate() {
            if target.is_nan() {
                self.gaps.resize(row.len(), 0);
                self.gaps[index] += 1;
            } else {
                let known = self.samples - self.gaps.get(index).unwrap_or(&0);
                *mean = running_mean(*mean, target, known);
            }
        }
        if self.samples >= self.next_mark() {
            self.marks.push((self.samples, self.squares.clone()));
        }
    }

    /// [`Self::record_row`] with its sums in registers: a GPU leaves the host a few cycles a row.
    fn record_one_lane(&mut self, sums: (f64, f64), targets: &[f64], predictions: &[f64]) {
        let (mut squares, mut mean) = sums;
        let mut mean_squares = self.mean_squares;
        let mut samples = self.samples;
        let mut next_mark = self.next_mark();
        for (&target, prediction) in targets.iter().zip(predictions) {
            squares += (target - prediction).powi(2);
            if samples > 0 {
                mean_squares += (target - mean).powi(2);
            }
            samples += 1;
            mean = running_mean(mean, target, samples);
            if samples >= next_mark {
                self.marks.push((samples, vec![Some(squares)]));
                next_mark = self.next_mark();
            }
        }
        self.squares[0] = Some(squares);
        self.means[0] = mean;
        self.mean_squares = mean_squares;
        self.samples = samples;
    }

    fn next_mark(&self) -> u64 {
        let last = self.marks.last().map_or(0, |(samples, _)| *samples);
        last + (last / MARK_EVERY).max(FIRST_MARK)
    }

    fn least_squares(&self) -> f64 {
        self.squares[self.leader()].unwrap_or(f64::MAX)
    }

    fn rms(&self, squares: f64, rows: u64) -> f64 {
        let missing = self.gaps.iter().sum::<u64>() as f64 / self.samples.max(1) as f64;
        (squares.max(0.0) / (rows.max(1) as f64 * (self.means.len() as f64 - missing))).sqrt()
    }
}

/// The mean once `value` is the last of `count`. The division does not wait for the mean before it.
#[inline(always)]
fn running_mean(mean: f64, value: f64, count: u64) -> f64 {
    mean + (value - mean) * (count as i64 as f64).recip()
}
