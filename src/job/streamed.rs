//! A job whose rows are learned as they come: in order, in one pass, and without keeping them.

use super::{
    Beginning, Context, Ending, Fitted, Prefetch, Prefetched, Samples, Serving, Start, Stopped,
    blocks::ShuffledBlocks, checkpoints::Checkpointer, data::rows_of, in_memory::FittedSample,
    observer::Reporter, reply_queue::ReplyQueue, validator::RowValidator,
};
use crate::{
    Compute, Error, Notice, Result, Schema,
    tune::{AfterFit, Layout, Regressor, Rows, Settings, Stream, Trace},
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
    /// Each sample's row of the file, if they were shuffled in memory.
    order: Vec<usize>,
    /// The samples and the seconds of a fit that came before.
    fitted: (u64, f64),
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

/// Learns rows that are in memory, in their own order unless another is given.
pub(super) fn learn_held(
    layout: &Layout,
    rows: Rows<'_>,
    order: Option<&[usize]>,
    mut context: Context<'_>,
) -> Result<Ending> {
    let rows = layout.check().and_then(|()| layout.admit(rows))?;
    let count = rows.len();
    context.is_shuffled = order.is_some();
    let mut run = StreamRun::start(layout, Some(count as u64), context)?;
    run.order = order.unwrap_or_default().to_vec();
    let step = HELD_VALUES.div_ceil(layout.width());
    let taken = (0..count).step_by(step).try_for_each(|first| {
        let end = count.min(first + step);
        run.stop_if_asked()?;
        let reordered = order.map(|order| rows.gather(&order[first..end]));
        let rows = reordered.as_ref().map_or(rows.slice(first..end), |it| it.rows());
        Ok(run.serve(rows, &[], end == count)?)
    });
    run.end(taken)
}

/// Learns the blocks after the first, whose `learned` rows have just been fitted or are in the checkpoint.
pub(super) fn learn_after_fit(
    sample: Option<FittedSample>,
    learned: u64,
    mut blocks: ShuffledBlocks,
    validator: RowValidator,
    mut context: Context<'_>,
) -> Result<Ending> {
    let request = context.start.request();
    let layout = Layout::of_schema(&blocks.schema);
    let rows = learned + blocks.left;
    let seconds = sample.as_ref().map_or(0.0, |it| it.fitted.seconds);
    let stream = match sample {
        Some(FittedSample { fitted, most_rows }) => {
            let mut stream = Stream::continuing(fitted.regressor);
            let later = most_rows.saturating_sub(learned).min(blocks.left);
            stream.log.after_fit = Some(AfterFit { request, rows: later });
            stream.log.is_shuffled = true;
            stream
        }
        None => {
            let compute = context.compute.clone().expecting(request.kernel_pairs(&layout, rows));
            let path = context.checkpointer.to_resume(&mut context.reporter).unwrap_or_default();
            let stream =
                Stream::resume(&path, &request, &compute).map_err(|it| it.in_file(&path))?;
            context.begin(&layout, &compute, Some(rows), true)?;
            stream
        }
    };
    blocks.left = stream.log.after_fit.as_ref().map_or(0, |it| it.rows);
    let fitted = stream.regressor().map_or(0, |it| it.samples()) - stream.samples();
    let capped = Notice::RowsCapped { learned: fitted + blocks.left, rows };
    context.reporter.notices((fitted + blocks.left < rows).then_some(capped));
    let mut run = StreamRun::new(stream, Some(blocks.left), 1.0, context);
    run.fitted = (fitted, seconds);
    let taken = run.take_all(Prefetch::start(Samples::shuffled(blocks))?, validator);
    run.end(taken)
}

/// The stream that a job starts from, or that its checkpoint holds, and whether it is that one.
fn open_stream(
    layout: &Layout,
    compute: &Compute,
    context: &mut Context<'_>,
) -> Result<(Stream, bool)> {
    let continuing = |mut model: Regressor| {
        model.set_compute(compute.clone()).map(|()| Stream::continuing(model))
    };
    let saved = context.checkpointer.to_resume(&mut context.reporter);
    let mut stream = match (&saved, &context.start) {
        (Some(path), start) => {
            Stream::resume(path, &start.request(), compute).map_err(|error| error.in_file(path))?
        }
        (None, Start::Fresh(settings)) => Stream::new(layout.clone(), settings, compute)?,
        (None, Start::Like(model)) => continuing(model.unlearned()?)?,
        (None, Start::From(model)) => continuing(Regressor::clone(model))?,
    };
    let columns = |it: &Layout| (it.schema().map(names), it.grid().cloned());
    if saved.is_some() && columns(layout) != columns(stream.layout()) {
        return Err(Error::setting("resume", "the columns differ from the checkpoint's"));
    }
    let (setting, base) = match &context.start {
        Start::Fresh(_) => return Ok((stream, saved.is_some())),
        Start::Like(model) => ("like", model),
        Start::From(model) => ("from", model),
    };
    if !stream.admit_base(base.fingerprint(), base.samples()) {
        return Err(Error::setting(setting, "the checkpoint did not start from this model"));
    }
    Ok((stream, saved.is_some()))
}

impl Context<'_> {
    fn begin(
        &mut self,
        layout: &Layout,
        compute: &Compute,
        samples: Option<u64>,
        is_resumed: bool,
    ) -> Result<()> {
        let beginning = Beginning { layout, compute, samples, is_streamed: true, is_resumed };
        self.reporter.observer.begin(&beginning)
    }
}

impl<'a> StreamRun<'a> {
    fn start(layout: &Layout, count: Option<u64>, mut context: Context<'a>) -> Result<Self> {
        let serving = context.serving;
        let one_pass = Settings { epochs: Some(1), ..context.start.settings().clone() };
        let work = |rows| one_pass.kernel_pairs(layout, rows);
        let growth =
            count.map_or(1.0, |count| (work(count) / work(count / 2)).log2().clamp(1.0, 2.0));
        let compute = context.compute.clone().expecting(count.map_or(0.0, work));
        let (mut stream, is_resumed) = open_stream(layout, &compute, &mut context)?;
        stream.log.is_shuffled = context.is_shuffled;
        stream.log.is_cut = false;
        match count {
            Some(count) => stream.expect_rows(count),
            None if serving == Serving::default() => stream.allow_sorted_rows(),
            None => {}
        }
        stream.set_delay(serving.delay.unwrap_or(0))?;
        if let Some(level) = serving.interval {
            stream.set_interval(level)?;
        }
        context.begin(layout, &compute, count, is_resumed)?;
        context.reporter.notices(stream.take_notices());
        // Without this, a run killed before its first checkpoint would give its replies twice.
        if serving.replies && !is_resumed {
            context.checkpointer.save(0, &mut context.reporter, || stream.to_archive())?;
        }
        Ok(Self::new(stream, count, growth, context))
    }

    fn new(mut stream: Stream, count: Option<u64>, growth: f64, context: Context<'a>) -> Self {
        let Context { mut checkpointer, reporter, serving, .. } = context;
        if !checkpointer.saves() {
            stream.forgo_checkpoints();
        }
        checkpointer.start_at(stream.samples());
        let outputs = stream.layout().targets();
        Self {
            reply_queue: serving.replies.then(|| ReplyQueue::new(outputs, stream.answered())),
            stream,
            checkpointer,
            reporter,
            count,
            growth,
            read: 0,
            order: Vec::new(),
            fitted: (0, 0.0),
        }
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
        self.stream.log.is_cut = true;
        self.save_anew()?;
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
            let is_unlabelled = |row: usize| rows.is_unlabelled(row);
            let end =
                (start..len).find(|&row| is_unlabelled(row) != is_unlabelled(start)).unwrap_or(len);
            let run = rows.slice(start..end);
            let ids = ids.get(start..end).unwrap_or_default();
            if !run.is_unlabelled(0) {
                reply_queue.expect(end - start, ids);
                self.take(run, ids, end < len)?;
            } else if reply_queue.answered > 0 {
                reply_queue.pass(end - start);
            } else {
                self.answer(Stream::catch_up)?;
                let answers = match ids {
                    [] => self.stream.answer(run.inputs)?,
                    ids => self.stream.ask(run.inputs, ids)?,
                };
                if let Some(reply_queue) = &mut self.reply_queue {
                    reply_queue.add(&answers, ids);
                }
                self.pass_on(&Trace::default())?;
            }
            start = end;
        }
        self.take(rows.slice(start..len), &[], pauses)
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
    fn take(&mut self, rows: Rows<'_>, ids: &[String], pauses: bool) -> Result<()> {
        let len = rows.len();
        let mut start = 0;
        while start < len {
            let offered = self.stream.offered();
            let read = self.read;
            let to_skip = usize::try_from(offered - read).unwrap_or(usize::MAX);
            let most = self.checkpointer.samples_until_due(offered).saturating_add(to_skip);
            let end = len.min(start.saturating_add(most));
            let rows = rows.slice(start..end);
            let ids = ids.get(start..end).unwrap_or_default();
            self.read += (end - start) as u64;
            self.answer(|stream, trace| {
                stream.offer(rows, ids, trace).map_err(|error| error.after_rows(read))
            })?;
            if end - start == most {
                self.answer(Stream::catch_up)?;
            }
            start = end;
        }
        if pauses {
            self.answer(Stream::catch_up)?;
        }
        self.pass_notices_on();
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
        let worked = work(&mut self.stream, &mut trace);
        trace.first += self.fitted.0;
        worked.and(self.pass_on(&trace))?;
        if self.checkpointer.is_due(self.stream.samples()) { self.save() } else { Ok(()) }
    }

    /// A notice names a sample by its row of this input.
    fn pass_notices_on(&mut self) {
        let mut notices = self.stream.take_notices();
        let own = self.stream.regressor().map_or(0, |it| it.samples());
        let before = own.saturating_sub(self.stream.log.scorer.samples + self.fitted.0);
        for notice in &mut notices {
            if let Notice::OutlierRows { sample, .. } = notice {
                *sample = sample.saturating_sub(before);
                let row = sample.checked_sub(1).and_then(|index| self.order.get(index as usize));
                *sample = row.map_or(*sample, |&row| row as u64 + 1);
            }
        }
        self.reporter.notices(notices);
        self.reporter.new_notices(self.stream.engine_notices());
    }

    fn save(&mut self) -> Result<()> {
        if self.checkpointer.has_saved(self.stream.samples()) { Ok(()) } else { self.save_anew() }
    }

    fn save_anew(&mut self) -> Result<()> {
        let stream = &self.stream;
        if self.reporter.is_behind || stream.is_replaying() {
            return Ok(());
        }
        self.checkpointer.save(stream.samples(), &mut self.reporter, || stream.to_archive())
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
        Ok(Ending::Stopped(Stopped { cause, samples: samples + self.fitted.0, learned }))
    }

    fn finish(mut self) -> Result<Ending> {
        self.pass_notices_on();
        let own = self.stream.score();
        let is_fresh = self.stream.log.settings.is_some() || self.fitted.0 > 0;
        let forecasts = self.stream.forecasts().filter(|_| !self.stream.log.is_shuffled);
        let seconds = self.fitted.1 + self.stream.seconds();
        let regressor = self.stream.finish()?;
        let (score, passes) =
            if is_fresh { (regressor.score(), regressor.passes()) } else { (own, 1) };
        Ok(Ending::Finished(Fitted { regressor, score, forecasts, passes, seconds }.into()))
    }
}

fn names(schema: &Schema) -> (Vec<String>, Vec<String>) {
    (schema.input_names(), schema.targets().to_vec())
}
