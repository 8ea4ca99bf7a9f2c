//! A fit of rows that arrive over time.

mod answers;
mod delay;
mod metrics;
mod warm_up;

use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use self::delay::DelayedRows;
use self::{metrics::StreamMetrics, warm_up::Provisional};
use super::backlog::{Answered, Backlog};
use crate::{
    Compute, Error, Notice, Result,
    engine::Stopwatch,
    space::check_values,
    tune::{
        layout::Layout,
        model::Regressor,
        plan::{FitPlan, RowAccess},
        report::{Score, Trace},
        rows::{RowBuffer, Rows},
        settings::Settings,
        validate::PrequentialScorer,
    },
};

/// An unbounded stream of unknown length gets a notice at this many rows.
const GROWING: u64 = 200_000;

/// Learns rows once, in the order that they come, however they are split into calls.
///
/// A fresh stream is tuned on its first rows, and answers those with the running mean. A raw one
/// gives only the recursion's own predictions, so if its step depends on its first rows, it answers
/// those once it has them all. With a [budget](Settings::budget), or for a linear model of curves,
/// a stream's memory is constant. A default fit of points is [live](Regressor::is_live).
///
/// ```
/// use kernstream::Compute;
/// use kernstream::tune::{Layout, Rows, Settings, Stream};
///
/// let mut settings = Settings::default();
/// (settings.warm_up, settings.budget) = (Some(100), Some(50));
/// let mut stream = Stream::new(Layout::points(1), &settings, &Compute::cpu())?;
/// for t in 0..1000 {
///     let x = (t as f64 * 0.618).fract();
///     let answer = stream.learn(Rows::new(&[x], &[x * x]))?;
///     println!("predicted {} before learning {}", answer.predictions[0], x * x);
/// }
/// let model = stream.finish()?;
/// assert_eq!(model.support_size(), 50);
/// assert!((model.predict(&[0.5])?[0] - 0.25).abs() < 0.02);
/// # Ok::<(), kernstream::Error>(())
/// ```
#[derive(Clone)]
pub struct Stream {
    pub(crate) log: StreamRecord,
    /// `None` where it continues a model.
    plan: Option<FitPlan>,
    /// The rows of the warm-up, until there is a regressor.
    pub(crate) first_rows: RowBuffer,
    pub(crate) regressor: Option<Regressor>,
    /// `None` unless there is a delay.
    pub(crate) waiting: Option<DelayedRows>,
    /// During the warm-up, once one has been asked for.
    provisional: Provisional,
    /// After resuming: the rows that have been skipped so far, and their fingerprint.
    pub(crate) replay: Option<(u64, u64)>,
    /// The rows that have been offered and not yet answered.
    backlog: Backlog,
    compute: Compute,
    notices: Vec<Notice>,
    /// Whether it has said that a category has too many levels.
    has_overflowed: bool,
    seconds: f64,
}

/// What a stream was given, and what it has seen.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StreamRecord {
    pub layout: Layout,
    /// `None` where it continues a model.
    pub settings: Option<Settings>,
    expected_rows: Option<u64>,
    /// Scores what the stream answered.
    #[serde(rename = "tally")]
    pub scorer: PrequentialScorer,
    /// Of its rows, by which a resumed stream knows them again; `None` if it will never be saved.
    fingerprint: Option<u64>,
    /// The fingerprints of the model that it continues, and of those that it was saved as since.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    bases: Vec<u64>,
    /// Whether it was planned with the caps on work of a fast GPU.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_fast_gpu: bool,
    #[serde(default)]
    pub delay: usize,
    #[serde(default, rename = "ledger")]
    pub metrics: StreamMetrics,
}

impl Stream {
    /// A stream that has learned nothing.
    pub fn new(layout: Layout, settings: &Settings, compute: &Compute) -> Result<Self> {
        let plan = FitPlan::resolve(layout.clone(), settings, RowAccess::Streamed(None))?;
        let log = StreamRecord::new(layout, Some(settings.clone()));
        let notice = plan.notice();
        let mut stream = Self::with(log, Some(plan), None, compute.clone());
        stream.notices.extend(notice);
        if let rows @ 1.. = stream.warm_up() {
            let raw = settings.raw.then_some(Notice::AwaitingStep { rows });
            stream.notices.push(raw.unwrap_or(Notice::WarmingUp { rows }));
        }
        Ok(stream)
    }

    /// A stream that teaches a fitted model further rows, with no warm-up.
    pub fn continuing(regressor: Regressor) -> Self {
        let log = StreamRecord::new(regressor.layout().clone(), None);
        let compute = regressor.compute();
        Self::with(log, None, Some(regressor), compute)
    }

    /// Says how many rows will come, before the first of them. That gives presets their horizon,
    /// and lets the cap on work apply.
    pub fn expect_rows(&mut self, rows: u64) {
        let is_fresh = self.samples() == 0;
        let Some(plan) = self.plan.take_if(|_| is_fresh).map(|plan| plan.expecting(rows)) else {
            return;
        };
        self.compute = self.compute.clone().expecting(plan.work().total());
        self.log.has_fast_gpu = self.compute.has_fast_gpu();
        let plan = plan.with_fast_gpu(self.log.has_fast_gpu);
        self.notices.extend(plan.notice().filter(|notice| *notice != Notice::BudgetUnneeded));
        self.plan = Some(plan);
        self.log.expected_rows = Some(rows);
    }

    /// Says that it will never be saved, which spares it a hash of every value.
    pub(crate) fn forgo_checkpoints(&mut self) {
        self.log.fingerprint = None;
    }

    /// Records the [fingerprint](Regressor::fingerprint) of the model that it is said to continue,
    /// unless it does not. A stopped run may have replaced that model by what it had learned,
    /// with one more sample if its last row had no line end.
    pub(crate) fn admit_base(&mut self, fingerprint: u64, samples: u64) -> bool {
        if self.log.bases.contains(&fingerprint) {
            return true;
        }
        let as_it_stands = || Self { replay: None, ..self.clone() }.finish();
        let is_base = self.log.settings.is_none()
            && (self.log.bases.is_empty()
                || as_it_stands().is_ok_and(|model| {
                    model.fingerprint() == fingerprint || model.samples() + 1 == samples
                }));
        self.log.bases.extend(is_base.then_some(fingerprint));
        is_base
    }

    /// Has it make its choices once, for [unlearned](Regressor::unlearned) copies to share.
    #[doc(hidden)]
    pub fn tune_for_shards(&mut self) {
        if let Some(plan) = &mut self.plan {
            plan.may_adapt = false;
        }
    }

    /// Learns rows, and returns the prediction that was made before each. Where lists give several
    /// schedules, it is that of the best so far. An error changes nothing.
    ///
    /// A resumed stream is fed from its first row again: it skips the rows that it has learned, and
    /// fails if they differ.
    pub fn learn(&mut self, rows: Rows<'_>) -> Result<Trace> {
        // Under a delay, rows are learned one by one.
        let may_end_midway = self.waiting.is_some() && rows.targets.len() > self.layout().targets();
        let mut trace = Trace::default();
        let backup = may_end_midway.then(|| self.clone());
        let learned = self.take(rows, &mut trace);
        if let Some(backup) = backup.filter(|_| learned.is_err()) {
            *self = backup;
        }
        learned.map(|()| trace)
    }

    /// Like [`Stream::learn`], for a caller who has more rows at hand. Rows are gathered into large
    /// feeds, which a GPU works on while the caller reads. `trace` gains the answers that are ready,
    /// and [`Stream::catch_up`] must give the rest before any other call that learns.
    ///
    /// The inputs and weights must have been checked, as a reader's are. After an error the stream has
    /// learned just the rows that it has answered.
    pub(crate) fn offer(&mut self, rows: Rows<'_>, trace: &mut Trace) -> Result<()> {
        if self.regressor.is_none() || self.replay.is_some() || self.waiting.is_some() {
            return self.take(rows, trace);
        }
        let rows = self.layout().shape(rows);
        check_values(rows.targets, rows.outputs, rows.width, false)?;
        self.go_live(rows)?;
        self.work_off(trace, |backlog, regressor, keep| backlog.offer(regressor, rows, keep))
    }

    /// Adds to `trace` the answers to all rows that have been [offered](Stream::offer).
    pub(crate) fn catch_up(&mut self, trace: &mut Trace) -> Result<()> {
        self.work_off(trace, |backlog, regressor, keep| backlog.catch_up(regressor, keep))
    }

    /// The rows that it has taken in, whether or not they have been answered.
    pub(crate) fn offered(&self) -> u64 {
        self.samples() + self.backlog.len() as u64
    }

    /// Learns any rows that a delay holds back, ends the warm-up with the rows that it has, and
    /// returns any predictions that were waiting.
    pub fn flush(&mut self) -> Result<Trace> {
        let stopwatch = Stopwatch::start(&self.compute);
        let mut trace = Trace::default();
        while self.replay.is_none() && self.learn_oldest()? {}
        if self.regressor.is_none() && self.replay.is_none() && self.samples() > 0 {
            let none = RowBuffer::new(self.first_rows.width, self.first_rows.outputs);
            let answered = self.end_warm_up(none.rows(), none.rows())?;
            if self.waiting.is_none() {
                self.pass_on(answered, &mut trace);
            }
        }
        self.seconds += stopwatch.seconds();
        Ok(trace)
    }

    /// The model, after a [flush](Self::flush).
    pub fn finish(mut self) -> Result<Regressor> {
        if let Some((skipped, _)) = self.replay {
            let learned = self.samples();
            return Err(Error::Input(format!(
                "the checkpoint has learned {learned} rows, but the input has only {skipped}"
            )));
        }
        self.flush()?;
        let is_model = |it: &Regressor| it.samples() > 0 || self.log.settings.is_none();
        let no_rows = || Error::Input("there are no rows to learn from".into());
        self.regressor.filter(is_model).ok_or_else(no_rows)?.settle()
    }

    /// What a row holds.
    pub fn layout(&self) -> &Layout {
        &self.log.layout
    }

    /// The rows that this stream has taken in, without those of a model that it continues.
    pub fn samples(&self) -> u64 {
        self.answered().max(self.first_rows.len() as u64)
    }

    /// Those that have been answered: all, but for a raw stream that awaits its step.
    pub(crate) fn answered(&self) -> u64 {
        self.waiting.as_ref().map_or(&self.log.scorer, |waiting| &waiting.scorer).samples
    }

    /// How well those rows were predicted.
    pub fn score(&self) -> Score {
        match (&self.regressor, &self.waiting) {
            (_, Some(waiting)) => waiting.scorer.score(&[]),
            (Some(regressor), _) if self.log.settings.is_some() => regressor.score(),
            _ => self.log.scorer.score(&[]),
        }
    }

    /// The notices that have not been taken yet.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        self.notices.extend(self.regressor.iter_mut().flat_map(Regressor::take_notices));
        std::mem::take(&mut self.notices)
    }

    /// What the engine has to say, as for [`Learner::engine_notices`](crate::Learner::engine_notices).
    pub fn engine_notices(&self) -> Vec<Notice> {
        self.regressor.as_ref().map(Regressor::engine_notices).unwrap_or_default()
    }

    /// The time spent tuning and learning since the stream was made or resumed, without compiling
    /// shaders.
    pub fn seconds(&self) -> f64 {
        self.seconds
    }

    /// Carries on with another engine or precision.
    pub fn set_compute(&mut self, compute: Compute) -> Result<()> {
        if let Some(regressor) = &mut self.regressor {
            regressor.set_compute(compute.clone())?;
        }
        self.compute = compute;
        Ok(())
    }

    /// Replaces the layout's schema by one of the same shape, as a reader refines what it imputes.
    pub(crate) fn set_schema(&mut self, schema: crate::Schema) -> Result<()> {
        if self.layout().schema() == Some(&schema) {
            return Ok(());
        }
        let layout = self.layout().clone().with_schema(schema);
        layout.check()?;
        if let Some(regressor) = &mut self.regressor {
            regressor.spec.layout = layout.clone();
        }
        self.log.layout = layout;
        Ok(())
    }

    /// Whether it has been resumed, and has yet to see all the rows that it had learned.
    pub(crate) fn is_replaying(&self) -> bool {
        self.replay.is_some()
    }

    pub(crate) fn is_delayed(&self) -> bool {
        self.waiting.is_some()
    }

    pub(crate) fn with(
        log: StreamRecord,
        plan: Option<FitPlan>,
        regressor: Option<Regressor>,
        compute: Compute,
    ) -> Self {
        let first_rows = RowBuffer::new(log.layout.width(), log.layout.targets());
        Self {
            log,
            plan,
            first_rows,
            regressor,
            waiting: None,
            provisional: Provisional::default(),
            replay: None,
            backlog: Backlog::new(None),
            compute,
            notices: Vec::new(),
            has_overflowed: false,
            seconds: 0.0,
        }
    }

    /// Learns rows without a backlog. Under a delay, an error leaves those before it learned.
    fn take(&mut self, rows: Rows<'_>, trace: &mut Trace) -> Result<()> {
        let (rows, replay) = self.skip_learned(self.admit(rows)?)?;
        let first = self.samples() + 1;
        let stopwatch = Stopwatch::start(&self.compute);
        let step = if self.waiting.is_some() { 1 } else { rows.len().max(1) };
        trace.append(Trace::of(first, Vec::new(), Vec::new()));
        for rows in (0..rows.len()).step_by(step).map(|row| rows.slice(row..row + step)) {
            let answered = if self.waiting.is_some() {
                self.go_live(rows).and_then(|()| self.learn_late(rows))?
            } else {
                self.learn_now(rows)?
            };
            self.replay = replay;
            self.log.fingerprint = self.log.fingerprint.map(|before| rows.fingerprint(before));
            self.pass_on(answered, trace);
        }
        self.replay = replay;
        self.seconds += stopwatch.seconds();
        self.notice_growth(first);
        Ok(())
    }

    fn learn_now(&mut self, rows: Rows<'_>) -> Result<Trace> {
        let first = self.log.scorer.samples + 1;
        let missing = self.warm_up().saturating_sub(self.first_rows.len());
        match &mut self.regressor {
            Some(regressor) => {
                let answers = regressor.learn_live(rows, self.log.delay)?;
                Ok(Trace::of(first, rows.targets.to_vec(), self.log.score(rows.targets, answers)))
            }
            None if rows.len() < missing => Ok(self.hold(rows)),
            None => self.end_warm_up(rows.slice(0..missing), rows.slice(missing..rows.len())),
        }
    }

    /// Readies a model that it continues for these rows.
    fn go_live(&mut self, rows: Rows<'_>) -> Result<()> {
        let regressor = self.regressor.as_ref().filter(|_| rows.len() > 0);
        let live_model = regressor.map(|it| it.to_live(self.log.delay)).transpose()?.flatten();
        self.regressor = live_model.or(self.regressor.take());
        Ok(())
    }

    fn pass_on(&mut self, answered: Trace, trace: &mut Trace) {
        let warm_up = self.warm_up();
        self.log.pass_on(answered, warm_up, trace);
    }

    fn admit<'a>(&self, rows: Rows<'a>) -> Result<Rows<'a>> {
        self.plan.as_ref().map_or_else(|| self.layout().admit(rows), |plan| plan.admit(rows))
    }

    fn work_off(
        &mut self,
        trace: &mut Trace,
        work: impl FnOnce(&mut Backlog, &mut Regressor, &mut dyn FnMut(Answered)) -> Result<()>,
    ) -> Result<()> {
        let first = self.samples() + 1;
        let stopwatch = Stopwatch::start(&self.compute);
        let warm_up = self.warm_up();
        let Self { log, regressor: Some(regressor), backlog, .. } = self else { return Ok(()) };
        if backlog.len() == 0 {
            *backlog = Backlog::new(log.fingerprint);
        }
        let worked = work(backlog, regressor, &mut |Answered { targets, answers, fingerprint }| {
            let first = log.scorer.samples + 1;
            let predictions = log.score(&targets, answers);
            log.fingerprint = fingerprint;
            log.pass_on(Trace::of(first, targets, predictions), warm_up, trace);
        });
        self.seconds += stopwatch.seconds();
        self.notice_growth(first);
        worked
    }

    /// The rows that are new, and how far the replay will then have come.
    fn skip_learned<'a>(&self, rows: Rows<'a>) -> Result<(Rows<'a>, Option<(u64, u64)>)> {
        let Some((skipped, fingerprint)) = self.replay else { return Ok((rows, None)) };
        let count = (self.samples() - skipped).min(rows.len() as u64) as usize;
        let skipped = skipped + count as u64;
        let fingerprint = rows.slice(0..count).fingerprint(fingerprint);
        if skipped == self.samples() && Some(fingerprint) != self.log.fingerprint {
            return Err(Error::Input(format!(
                "the first {skipped} rows differ from those that the checkpoint learned"
            )));
        }
        Ok((
            rows.slice(count..rows.len()),
            (skipped < self.samples()).then_some((skipped, fingerprint)),
        ))
    }

    /// Says so if the rows from sample `first` on have made an unbounded stream long, or a category
    /// too large.
    fn notice_growth(&mut self, first: u64) {
        let encoding = self.regressor.as_ref().and_then(|it| it.spec.encoding.as_ref());
        if !self.has_overflowed && encoding.is_some_and(|it| it.levels.have_overflowed()) {
            self.has_overflowed = true;
            self.notices.push(Notice::TooManyLevels);
        }
        let grows = |chosen: &Settings| {
            chosen.bound(self.layout()).is_none() && !chosen.learns_slope(self.layout())
        };
        if (first..=self.samples()).contains(&GROWING)
            && self.log.expected_rows.is_none()
            && self.regressor.as_ref().is_some_and(|regressor| grows(regressor.chosen()))
        {
            self.notices.push(Notice::Growing { rows: GROWING });
        }
    }
}

impl StreamRecord {
    pub fn plan(&self) -> Result<Option<FitPlan>> {
        let resolve = |settings| {
            FitPlan::resolve(self.layout.clone(), settings, RowAccess::Streamed(self.expected_rows))
                .map(|plan| plan.with_fast_gpu(self.has_fast_gpu))
        };
        self.settings.as_ref().map(resolve).transpose()
    }

    /// Scores a regressor's answers, and hands them back. A fresh stream's are the regressor's whole
    /// history, which that scores itself, so they are only counted.
    fn score(&mut self, targets: &[f64], answers: Vec<f64>) -> Vec<f64> {
        if self.settings.is_none() {
            return self.scorer.record(targets, &answers);
        }
        self.scorer.samples += (targets.len() / self.layout.targets()) as u64;
        answers
    }

    /// Enters answers in the metrics, and adds them to a trace.
    fn pass_on(&mut self, mut answered: Trace, warm_up: usize, trace: &mut Trace) {
        let unscored = if warm_up > 0 { warm_up.saturating_add(self.delay) } else { 0 };
        self.metrics.record(&mut answered, self.layout.targets(), self.delay, unscored as u64);
        trace.append(answered);
    }

    fn new(layout: Layout, settings: Option<Settings>) -> Self {
        Self {
            scorer: PrequentialScorer::new(1, layout.targets()),
            layout,
            settings,
            expected_rows: None,
            fingerprint: Some(0),
            bases: Vec::new(),
            has_fast_gpu: false,
            delay: 0,
            metrics: StreamMetrics::default(),
        }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Stream").field("samples", &self.samples()).finish_non_exhaustive()
    }
}
