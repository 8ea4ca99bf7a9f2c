//! A job whose rows are learned as they come: in order, in one pass, and without keeping them.

use super::{
    Beginning, Context, Ending, Fitted, Prefetch, Prefetched, Samples, Start, Stopped,
    checkpoints::Checkpointer, data::rows_of, observer::Reporter, reply_queue::ReplyQueue,
    validator::RowValidator,
};
use crate::{
    Error, Result, Schema,
    tune::{Layout, Rows, Settings, Stream, Trace},
};

/// Rows in memory are offered about this many values at a time.
const HELD_VALUES: usize = 1 << 17;

/// Why a run ends early: an error, or `None` if the observer asked.
type Halt = Option<Error>;

struct StreamRun<'a> {
    stream: Stream,
    checkpointer: Checkpointer,
    reporter: Reporter<'a>,
    /// `None` unless it replies to every row.
    reply_queue: Option<ReplyQueue>,
    count: Option<u64>,
    /// The power of the samples that the work grows as: 1 with a budget, and 2 without.
    growth: f64,
    /// The samples read, which after resuming start out behind those learned.
    read: u64,
}

/// Learns `samples`, of which there are `count` if that is known.
pub(super) fn learn(
    samples: Samples,
    count: Option<u64>,
    validator: RowValidator,
    context: Context<'_>,
) -> Result<Ending> {
    let mut run = StreamRun::start(&samples.layout(), count, context)?;
    let taken = run.take_all(Prefetch::start(samples)?, validator);
    run.end(taken)
}

/// Learns rows that are in memory.
pub(super) fn learn_held(layout: &Layout, rows: Rows<'_>, context: Context<'_>) -> Result<Ending> {
    let count = layout.check().and_then(|()| layout.admit(rows))?.len();
    let mut run = StreamRun::start(layout, Some(count as u64), context)?;
    let step = HELD_VALUES.div_ceil(layout.width());
    let taken = (0..count).step_by(step).try_for_each(|first| {
        let end = count.min(first + step);
        run.stop_if_asked()?;
        Ok(run.serve(rows.slice(first..end), &[], end == count)?)
    });
    run.end(taken)
}

impl<'a> StreamRun<'a> {
    fn start(layout: &Layout, count: Option<u64>, context: Context<'a>) -> Result<Self> {
        let Context { start, compute, mut checkpointer, mut reporter, serving } = context;
        let one_pass = Settings { epochs: Some(1), ..start.settings().clone() };
        let work = |rows| one_pass.kernel_pairs(layout, rows);
        let growth =
            count.map_or(1.0, |count| (work(count) / work(count / 2)).log2().clamp(1.0, 2.0));
        let compute = compute.expecting(count.map_or(0.0, work));
        let saved = checkpointer.to_resume(&mut reporter);
        let continuing = |mut model: crate::tune::Regressor| {
            model.set_compute(compute.clone()).map(|()| Stream::continuing(model))
        };
        let base = match &start {
            Start::Fresh(_) => None,
            Start::Like(model) => Some(("like", model.fingerprint(), model.samples())),
            Start::From(model) => Some(("from", model.fingerprint(), model.samples())),
        };
        let mut stream = match (&saved, start) {
            (Some(path), start) => {
                let settings =
                    if let Start::Fresh(settings) = start { settings } else { Box::default() };
                Stream::resume(path, &settings, &compute).map_err(|error| error.in_file(path))?
            }
            (None, Start::Fresh(settings)) => Stream::new(layout.clone(), &settings, &compute)?,
            (None, Start::Like(model)) => continuing(model.unlearned()?)?,
            (None, Start::From(model)) => continuing(*model)?,
        };
        let columns = |it: &Layout| (it.schema().map(names), it.grid().cloned());
        if saved.is_some() && columns(layout) != columns(stream.layout()) {
            return Err(Error::setting("resume", "the columns differ from the checkpoint's"));
        }
        if let Some((setting, fingerprint, samples)) = base
            && !stream.admit_base(fingerprint, samples)
        {
            return Err(Error::setting(setting, "the checkpoint did not start from this model"));
        }
        if let Some(count) = count {
            stream.expect_rows(count);
        }
        if saved.is_none() && !checkpointer.saves() {
            stream.forgo_checkpoints();
        }
        stream.set_delay(serving.delay.unwrap_or(0))?;
        if let Some(level) = serving.interval {
            stream.set_interval(level)?;
        }
        let reply_queue =
            serving.replies.then(|| ReplyQueue::new(layout.targets(), stream.answered()));
        let is_resumed = saved.is_some();
        reporter.observer.begin(&Beginning {
            layout,
            compute: &compute,
            samples: count,
            is_streamed: true,
            is_resumed,
        })?;
        reporter.notices(stream.take_notices());
        // Without this, a run killed before its first checkpoint would give its replies twice.
        if serving.replies && !is_resumed {
            checkpointer.save(0, &mut reporter, || stream.to_archive())?;
        }
        checkpointer.start_at(stream.samples());
        Ok(Self { stream, checkpointer, reporter, reply_queue, count, growth, read: 0 })
    }

    fn take_all(&mut self, mut samples: Prefetch, mut validator: RowValidator) -> Result<(), Halt> {
        loop {
            let Prefetched { mut batch, schema, notices, end, is_cut } = samples.receive()?;
            // Ctrl-C ends the pipe's writer too, perhaps in mid-line, so what came last is not learned.
            self.stop_if_asked()?;
            if let Some(schema) = schema {
                self.stream.set_schema(schema)?;
            }
            let end = validator.validate(&mut batch).err().map(Err).or(end);
            let rows = rows_of(&batch, self.stream.layout());
            if is_cut && batch.rows > 0 {
                self.serve_cut(rows, &batch.ids)?;
            } else {
                let pauses = end.is_some() || (self.count.is_none() && !samples.has_more());
                self.serve(rows, &batch.ids, pauses)?;
            }
            self.reporter.notices(validator.take_notices(end.is_some() || !notices.is_empty()));
            self.reporter.notices(notices);
            if let Some(end) = end {
                return Ok(end?);
            }
        }
    }

    /// Serves rows of which the last has no line end. Its writer may have died within a number, so
    /// the checkpoint stops before it, and the true stream can still be resumed.
    fn serve_cut(&mut self, rows: Rows<'_>, ids: &[String]) -> Result<()> {
        let last = rows.len() - 1;
        self.serve(rows.slice(0..last), ids, true)?;
        self.save()?;
        self.checkpointer.close();
        self.serve(rows.slice(last..last + 1), ids.get(last..).unwrap_or_default(), true)
    }

    /// Halts, with every row answered, if the observer asks for it.
    fn stop_if_asked(&mut self) -> Result<(), Halt> {
        if !self.reporter.observer.wants_to_stop() {
            return Ok(());
        }
        Err(self.answer(Stream::catch_up).err())
    }

    /// Like [`Self::take`], for rows that have these `ids` if any, and perhaps no targets.
    fn serve(&mut self, rows: Rows<'_>, ids: &[String], pauses: bool) -> Result<()> {
        let len = rows.len();
        let mut start = 0;
        while let Some(reply_queue) = self.reply_queue.as_mut().filter(|_| start < len) {
            let is_unlabelled = |row: usize| rows.slice(row..row + 1).is_unlabelled();
            let end =
                (start..len).find(|&row| is_unlabelled(row) != is_unlabelled(start)).unwrap_or(len);
            let run = rows.slice(start..end);
            let ids = ids.get(start..end).unwrap_or_default();
            if !run.is_unlabelled() {
                reply_queue.expect(end - start, ids);
                self.take(run, end < len)?;
            } else if reply_queue.answered > 0 {
                reply_queue.pass(end - start);
            } else {
                self.answer(Stream::catch_up)?;
                let answers = self.stream.answer(run.inputs)?;
                if let Some(reply_queue) = &mut self.reply_queue {
                    reply_queue.add(&answers, ids);
                }
                self.pass_on(&Trace::default())?;
            }
            start = end;
        }
        self.take(rows.slice(start..len), pauses)
    }

    fn pass_on(&mut self, trace: &Trace) -> Result<()> {
        let replied = self
            .reply_queue
            .as_mut()
            .map_or(Ok(()), |reply_queue| self.reporter.replies(&reply_queue.replies(trace)));
        replied.and(self.reporter.answers(trace))
    }

    /// Takes in rows, stopping for each checkpoint that falls due among them. If the input `pauses`
    /// after them, every row is answered.
    fn take(&mut self, rows: Rows<'_>, pauses: bool) -> Result<()> {
        let len = rows.len();
        let mut start = 0;
        while start < len {
            let offered = self.stream.offered();
            let read = self.read;
            let to_skip = usize::try_from(offered - read).unwrap_or(usize::MAX);
            let most = self.checkpointer.samples_until_due(offered).saturating_add(to_skip);
            let end = len.min(start.saturating_add(most));
            let rows = rows.slice(start..end);
            self.read += (end - start) as u64;
            self.answer(|stream, trace| {
                stream.offer(rows, trace).map_err(|error| error.after_rows(read))
            })?;
            if end - start == most {
                self.answer(Stream::catch_up)?;
            }
            start = end;
        }
        if pauses {
            self.answer(Stream::catch_up)?;
        }
        self.reporter.notices(self.stream.take_notices());
        self.reporter.new_notices(self.stream.engine_notices());
        let is_skipping = self.stream.is_replaying();
        let share = self
            .count
            .filter(|_| !is_skipping)
            .map(|all| (self.read as f64 / all as f64).powf(self.growth));
        let stage = if is_skipping { "skipping what was learned" } else { "learning" };
        self.reporter.observer.progress(&stage, self.read, share);
        Ok(())
    }

    /// Passes on whatever answers `work` gives, even if it then fails.
    fn answer(&mut self, work: impl FnOnce(&mut Stream, &mut Trace) -> Result<()>) -> Result<()> {
        let mut trace = Trace::default();
        work(&mut self.stream, &mut trace).and(self.pass_on(&trace))?;
        if self.checkpointer.is_due(self.stream.samples()) { self.save() } else { Ok(()) }
    }

    fn save(&mut self) -> Result<()> {
        let stream = &self.stream;
        let samples = self.stream.samples();
        if self.reporter.is_behind || self.checkpointer.has_saved(samples) {
            return Ok(());
        }
        self.checkpointer.save(samples, &mut self.reporter, || stream.to_archive())
    }

    fn end(mut self, taken: Result<(), Halt>) -> Result<Ending> {
        let flush = |run: &mut Self| {
            run.save().and_then(|()| run.stream.flush()).and_then(|it| run.pass_on(&it))
        };
        let Err(cause) = taken.and_then(|()| Ok(flush(&mut self)?)) else { return self.finish() };
        let samples = self.stream.samples();
        let is_replaying = self.stream.is_replaying();
        let cause = match cause {
            Some(error)
                if samples == 0 || is_replaying || matches!(error, Error::Diverged { .. }) =>
            {
                return Err(error);
            }
            cause => cause,
        };
        // The model is still worth handing back if the checkpoint cannot be written.
        let cause = self.save().err().or(cause);
        let learned = (samples > 0 && !is_replaying).then(|| self.stream.into());
        Ok(Ending::Stopped(Stopped { cause, samples, learned }))
    }

    fn finish(mut self) -> Result<Ending> {
        self.reporter.notices(self.stream.take_notices());
        self.reporter.new_notices(self.stream.engine_notices());
        let score = self.stream.score();
        let forecasts = self.stream.forecasts();
        let seconds = self.stream.seconds();
        let is_delayed = self.stream.is_delayed();
        let regressor = self.stream.finish()?;
        let score = if regressor.samples() == score.samples && !is_delayed {
            regressor.score()
        } else {
            score
        };
        Ok(Ending::Finished(Fitted { regressor, score, forecasts, passes: 1, seconds }.into()))
    }
}

fn names(schema: &Schema) -> (Vec<String>, Vec<String>) {
    (schema.input_names(), schema.targets().to_vec())
}
