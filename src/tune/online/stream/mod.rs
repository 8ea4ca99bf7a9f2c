//! A fit of rows that arrive over time.

mod answers;
mod first_rows;
mod late;
mod metrics;
mod record;
mod sorted;

use std::fmt;

use self::late::{LateRows, require_ids};
pub(crate) use self::{
    late::LateRow,
    record::{AfterFit, StreamRecord},
    sorted::SortedRows,
};
use super::backlog::{Answered, Backlog};
use crate::{
    Compute, Error, Notice, Result,
    engine::Stopwatch,
    tune::{
        layout::Layout,
        model::Regressor,
        plan::{FitPlan, RowAccess},
        report::{Score, Trace},
        rows::{RowBuffer, Rows},
        settings::Settings,
    },
};

/// An unbounded stream of unknown length gets a notice at this many rows.
const GROWING: u64 = 200_000;

/// Learns rows once, in the order that they come, however they are split into calls.
///
/// A fresh stream answers 32 rows with their running mean, and is then tuned. It is tuned again
/// whenever its rows have doubled, until its [warm-up](Settings::warm_up) is over. A raw one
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
    pub(crate) phase: Phase,
    pub(crate) late: LateRows,
    /// While its rows may be those of a sorted table.
    pub(crate) sorted: Option<SortedRows>,
    /// After resuming: the rows that have been skipped so far, and their fingerprint.
    pub(crate) replay: Option<(u64, u64)>,
    /// The rows that have been offered and not yet answered.
    backlog: Backlog,
    /// The first rows, which its headline error leaves out.
    warm_up: usize,
    compute: Compute,
    notices: Vec<Notice>,
    /// Whether it has said that a category has too many levels.
    has_overflowed: bool,
    seconds: f64,
}

/// Whether a stream has a model yet.
#[derive(Clone)]
pub(crate) enum Phase {
    /// It holds its rows until they are enough for the plan's first choices.
    Collecting(Box<FitPlan>, RowBuffer),
    Learning(Box<Regressor>),
}

impl Stream {
    /// A stream that has learned nothing.
    pub fn new(layout: Layout, settings: &Settings, compute: &Compute) -> Result<Self> {
        let plan = FitPlan::resolve(layout.clone(), settings, RowAccess::Streamed(None))?;
        let rows = plan.warm_up();
        let waits = (settings.raw && rows > 0).then_some(Notice::AwaitingStep { rows });
        let notices = plan.notice().into_iter().chain(waits).collect();
        let phase =
            Phase::Collecting(plan.into(), RowBuffer::new(layout.width(), layout.targets()));
        let log = StreamRecord::new(layout, Some(settings.clone()));
        Ok(Self { notices, ..Self::with(log, phase, rows, compute.clone()) })
    }

    /// A stream that teaches a fitted model further rows, with no warm-up.
    pub fn continuing(regressor: Regressor) -> Self {
        let log = StreamRecord::new(regressor.layout().clone(), None);
        let compute = regressor.compute();
        Self::with(log, Phase::Learning(regressor.into()), 0, compute)
    }

    /// Says how many rows will come, before the first of them. That gives presets their horizon,
    /// and lets the cap on work apply.
    pub fn expect_rows(&mut self, rows: u64) {
        let (0, Phase::Collecting(plan, _)) = (self.samples(), &mut self.phase) else { return };
        let sized = plan.clone().expecting(rows);
        self.compute = self.compute.clone().expecting(sized.work().total());
        self.log.has_fast_gpu = self.compute.has_fast_gpu();
        **plan = sized.with_fast_gpu(self.log.has_fast_gpu);
        self.notices.extend(plan.notice().filter(|notice| *notice != Notice::BudgetUnneeded));
        self.log.expected_rows = Some(rows);
    }

    /// Says that it will never be saved, which spares it a hash of every value.
    pub(crate) fn forgo_checkpoints(&mut self) {
        self.log.fingerprint = None;
    }

    /// Records the [fingerprint](Regressor::fingerprint) of the model that it is said to continue,
    /// unless it does not. A stopped run may have replaced that model by what it had learned.
    pub(crate) fn admit_base(&mut self, fingerprint: u64, samples: u64) -> bool {
        if self.log.bases.contains(&fingerprint) {
            return true;
        }
        let as_it_stands = || Self { replay: None, ..self.clone() }.finish();
        let is_base = self.log.settings.is_none()
            && (self.log.bases.is_empty()
                || as_it_stands().is_ok_and(|model| {
                    model.fingerprint() == fingerprint
                        || (self.log.is_cut && model.samples() + 1 == samples)
                }));
        self.log.bases.extend(is_base.then_some(fingerprint));
        is_base
    }

    /// Has it make its choices once, for [unlearned](Regressor::unlearned) copies to share.
    #[doc(hidden)]
    pub fn tune_for_shards(&mut self) {
        if let Phase::Collecting(plan, _) = &mut self.phase {
            plan.may_adapt = false;
        }
    }

    /// Learns rows, and returns the prediction that was made before each. Where lists give several
    /// schedules, it is that of the best so far. An error changes nothing.
    ///
    /// A resumed stream is fed from its first row again: it skips the rows that it has learned, and
    /// fails if they differ.
    pub fn learn(&mut self, rows: Rows<'_>) -> Result<Trace> {
        self.learn_all_or_none(rows, &[])
    }

    /// Like [`Stream::learn`], with an id for each row. A row that was [asked](Stream::ask) under its
    /// id keeps the answer that it had then, and may leave out its inputs if the layout [has gaps](Layout::with_gaps).
    pub fn learn_by_id(&mut self, rows: Rows<'_>, ids: &[String]) -> Result<Trace> {
        require_ids(ids, self.layout().shape(rows).len())?;
        self.learn_all_or_none(rows, ids)
    }

    /// Like [`Stream::learn`], for a caller who has more rows at hand. Rows are gathered into large
    /// feeds, which a GPU works on while the caller reads. `trace` gains the answers that are ready,
    /// and [`Stream::catch_up`] must give the rest before any other call that learns.
    ///
    /// The inputs and weights must have been checked, as a reader's are. After an error the stream has
    /// learned just the rows that it has answered.
    pub(crate) fn offer(
        &mut self,
        rows: Rows<'_>,
        ids: &[String],
        trace: &mut Trace,
    ) -> Result<()> {
        let is_plain = self.replay.is_none() && self.sorted.is_none() && !self.has_late_rows(ids);
        if !is_plain || self.regressor().is_none() {
            return self.catch_up(trace).and_then(|()| self.take(rows, ids, trace));
        }
        let rows = self.layout().shape(rows);
        self.layout().check_targets(rows.targets)?;
        if rows.len() > 0 {
            self.go_live()?;
        }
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

    /// Learns any rows that it holds back, and returns any predictions that were waiting.
    pub fn flush(&mut self) -> Result<Trace> {
        let stopwatch = Stopwatch::start(&self.compute);
        let mut trace = Trace::default();
        if self.replay.is_some() {
            return Ok(trace);
        }
        while self.learn_oldest()? {}
        if self.is_sorted() || self.is_a_short_series() {
            self.learn_reservoir()?;
        } else if self.regressor().is_none() && self.samples() > 0 {
            let none = self.layout().shape(Rows::new(&[], &[]));
            trace = self.make_first_model(none, none)?;
            self.log.record(&trace, self.warm_up, None);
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
        match self.phase {
            Phase::Learning(it) if it.samples() > 0 || self.log.settings.is_none() => it.settle(),
            _ => Err(Error::Input("there are no rows to learn from".into())),
        }
    }

    /// What a row holds.
    pub fn layout(&self) -> &Layout {
        &self.log.layout
    }

    /// The rows that this stream has taken in, without those of a model that it continues.
    pub fn samples(&self) -> u64 {
        let collected = match &self.phase {
            Phase::Collecting(_, rows) => rows.len() as u64,
            Phase::Learning(_) => 0,
        };
        self.answered().max(collected)
    }

    /// Those that have been answered: all, but for a raw stream that awaits its step.
    pub(crate) fn answered(&self) -> u64 {
        self.log.scorer.samples + self.late.delayed.len() as u64
    }

    /// How well the rows that it has learned were predicted.
    pub fn score(&self) -> Score {
        let own = self.regressor().filter(|_| self.log.settings.is_some());
        own.map_or_else(|| self.log.scorer.score(&[]), Regressor::score)
    }

    /// The notices that have not been taken yet.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        let is_sorted = self.is_sorted();
        if let Phase::Learning(regressor) = &mut self.phase {
            // The model of sorted rows will be thrown away.
            self.notices.extend(regressor.take_notices().into_iter().filter(|_| !is_sorted));
        }
        std::mem::take(&mut self.notices)
    }

    /// What the engine has to say, as for [`Learner::engine_notices`](crate::Learner::engine_notices).
    pub fn engine_notices(&self) -> Vec<Notice> {
        self.regressor().map(Regressor::engine_notices).unwrap_or_default()
    }

    /// The time spent tuning and learning since the stream was made or resumed, without compiling
    /// shaders.
    pub fn seconds(&self) -> f64 {
        self.seconds
    }

    /// Carries on with another engine or precision.
    pub fn set_compute(&mut self, compute: Compute) -> Result<()> {
        if let Phase::Learning(regressor) = &mut self.phase {
            regressor.set_compute(compute.clone())?;
        }
        self.compute = compute;
        Ok(())
    }

    /// Replaces the layout's schema by one of the same shape, as a reader learns more of the columns.
    #[doc(hidden)]
    pub fn set_schema(&mut self, schema: crate::Schema) -> Result<()> {
        if self.layout().schema() == Some(&schema) {
            return Ok(());
        }
        let layout = self.layout().clone().with_schema(schema);
        layout.check()?;
        match &mut self.phase {
            Phase::Collecting(plan, _) => plan.set_layout(layout.clone()),
            Phase::Learning(regressor) => regressor.spec.layout = layout.clone(),
        }
        self.log.layout = layout;
        Ok(())
    }

    /// Whether it has been resumed, and has yet to see all the rows that it had learned.
    pub(crate) fn is_replaying(&self) -> bool {
        self.replay.is_some()
    }

    pub(crate) fn with(log: StreamRecord, phase: Phase, warm_up: usize, compute: Compute) -> Self {
        Self {
            log,
            phase,
            late: LateRows::default(),
            sorted: None,
            replay: None,
            backlog: Backlog::new(None),
            warm_up,
            compute,
            notices: Vec::new(),
            has_overflowed: false,
            seconds: 0.0,
        }
    }

    pub(crate) fn regressor(&self) -> Option<&Regressor> {
        match &self.phase {
            Phase::Collecting(..) => None,
            Phase::Learning(regressor) => Some(regressor),
        }
    }

    fn is_raw(&self) -> bool {
        self.log.settings.as_ref().is_some_and(|settings| settings.raw)
    }

    fn learn_all_or_none(&mut self, rows: Rows<'_>, ids: &[String]) -> Result<Trace> {
        let may_end_midway =
            self.has_late_rows(ids) && rows.targets.len() > self.layout().targets();
        let mut trace = Trace::default();
        let backup = may_end_midway.then(|| self.clone());
        let learned = self.take(rows, ids, &mut trace);
        if let Some(backup) = backup.filter(|_| learned.is_err()) {
            *self = backup;
        }
        learned.map(|()| trace)
    }

    /// Learns rows without a backlog. Where they are taken singly, an error leaves those before it learned.
    fn take(&mut self, rows: Rows<'_>, ids: &[String], trace: &mut Trace) -> Result<()> {
        let all = match &self.log.settings {
            Some(settings) => settings.admit(self.layout(), rows)?,
            None => self.layout().admit(rows)?,
        };
        let (rows, replay) = self.skip_learned(all)?;
        let ids = ids.get(all.len() - rows.len()..).unwrap_or_default();
        let first = self.samples() + 1;
        let stopwatch = Stopwatch::start(&self.compute);
        let is_late = self.has_late_rows(ids);
        let step = if is_late { 1 } else { rows.len().max(1) };
        trace.append(Trace::of(first, Vec::new(), Vec::new()));
        for start in (0..rows.len()).step_by(step) {
            let before = self.samples();
            let rows = rows.slice(start..start + step);
            trace.append(if is_late {
                self.learn_late(rows, ids.get(start))?
            } else {
                self.learn_now(rows, None)?
            });
            self.replay = replay;
            self.log.fingerprint = self.log.fingerprint.map(|before| rows.fingerprint(before));
            let warm_up = self.warm_up as u64;
            self.sorted.take_if(|it| !it.observe(rows, before, &self.log.layout.kinds(), warm_up));
        }
        self.replay = replay;
        self.seconds += stopwatch.seconds();
        self.notice_growth(first);
        Ok(())
    }

    /// Learns rows, or the one row that was answered as `late` says, and scores their answers.
    fn learn_now(&mut self, rows: Rows<'_>, late: Option<&LateRow>) -> Result<Trace> {
        let lateness = self.lateness();
        let trace = match &mut self.phase {
            Phase::Collecting(..) => self.collect(rows)?,
            Phase::Learning(regressor) => {
                regressor.expect_delay(lateness);
                let earlier = late.map(|it| &it.answer);
                let trace = match self.log.after_fit {
                    Some(_) => regressor.learn(rows, earlier)?,
                    None => regressor.learn_live(rows, earlier)?,
                };
                self.log.count(trace)
            }
        };
        self.log.record(&trace, self.warm_up, late.map(|it| &it.last_targets[..]));
        Ok(trace)
    }

    /// Readies a model that it continues for further rows.
    fn go_live(&mut self) -> Result<()> {
        let lateness = self.lateness();
        if let (Phase::Learning(regressor), None) = (&mut self.phase, &self.log.after_fit) {
            if let Some(live_model) = regressor.to_live()? {
                **regressor = live_model;
            }
            regressor.expect_delay(lateness);
        }
        Ok(())
    }

    fn work_off(
        &mut self,
        trace: &mut Trace,
        work: impl FnOnce(&mut Backlog, &mut Regressor, &mut dyn FnMut(Answered)) -> Result<()>,
    ) -> Result<()> {
        let first = self.samples() + 1;
        let stopwatch = Stopwatch::start(&self.compute);
        let Self { log, phase: Phase::Learning(regressor), backlog, warm_up, .. } = self else {
            return Ok(());
        };
        if backlog.len() == 0 {
            *backlog = Backlog::new(log.fingerprint);
        }
        let worked = work(backlog, regressor, &mut |answered| {
            let counted = log.count(answered.trace);
            log.fingerprint = answered.fingerprint;
            log.record(&counted, *warm_up, None);
            trace.append(counted);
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
        let encoding = self.regressor().and_then(|it| it.spec.encoding.as_ref());
        if !self.has_overflowed && encoding.is_some_and(|it| it.levels.have_overflowed()) {
            self.has_overflowed = true;
            self.notices.push(Notice::TooManyLevels);
        }
        let grows = |chosen: &Settings| {
            chosen.bound(self.layout()).is_none() && !chosen.learns_slope(self.layout())
        };
        if (first..=self.samples()).contains(&GROWING)
            && self.log.expected_rows.is_none()
            && self.regressor().is_some_and(|regressor| grows(regressor.chosen()))
        {
            self.notices.push(Notice::Growing { rows: GROWING });
        }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Stream").field("samples", &self.samples()).finish_non_exhaustive()
    }
}
