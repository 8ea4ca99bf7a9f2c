//! A fit of rows as they come: in order, in one pass, and without keeping them.

use kernstream::{
    data::Batch,
    tune::{Layout, Regressor, Settings, Stream, Trace},
};

use super::{Args, Fitted, checkpoint::Checkpoints, trace::TraceFile};
use crate::{
    console::Console,
    failure::{Failure, Outcome, after_rows},
    files,
    input::{Delivery, Feed, Samples, rows_of},
};

struct Run<'a> {
    stream: Stream,
    trace: TraceFile,
    checkpoints: Checkpoints<'a>,
    /// The samples read, which after resuming start out behind those learned.
    read: u64,
}

/// Learns `samples`, of which there are `count` if that is known, into `base` or a fresh model.
pub(super) fn learn(
    args: &Args,
    samples: Samples,
    count: Option<u64>,
    settings: &Settings,
    base: Option<Regressor>,
    console: &mut Console,
) -> Outcome<Fitted> {
    let layout = samples.layout();
    let mut one_pass = base.as_ref().map_or(settings, Regressor::chosen).clone();
    one_pass.epochs = Some(1);
    let work = |rows| one_pass.kernel_pairs(&layout, rows);
    // Linear with a budget and quadratic without; the bar's estimate follows suit.
    let growth = count.map_or(1.0, |count| (work(count) / work(count / 2)).log2().clamp(1.0, 2.0));
    let mut run =
        Run::start(args, &layout, count, count.map_or(0.0, work), settings, base, console)?;

    let mut feed = Feed::start(samples)?;
    loop {
        let Delivery { batch, schema, notices, end } = feed.receive()?;
        // Ctrl-C ends the pipe's writer too, perhaps in mid-line, so what came last is not learned.
        if run.checkpoints.is_interrupted() {
            return Err(run.interrupt(args)?);
        }
        schema.into_iter().try_for_each(|schema| run.stream.set_schema(schema))?;
        let pauses = end.is_some() || (count.is_none() && !feed.has_more());
        match run.learn(&batch, pauses) {
            Err(Failure::ClosedPipe) => return Err(run.leave(args, console)?),
            Err(Failure::Gpu(cause)) => return Err(run.salvage(args, &cause)?),
            learned => learned?,
        }
        console.notes(notices);
        console.notes(run.stream.take_notices());
        console.new_notes(run.stream.engine_notices());
        let (is_skipping, share) =
            (run.read < run.stream.samples(), |n| (run.read as f64 / n as f64).powf(growth));
        let stage = if is_skipping { "skipping what was learned" } else { "learning" };
        console.progress(stage, run.read, count.filter(|_| !is_skipping).map(share));
        // Even a bad row costs none of the learning before it.
        if end.is_some() || run.checkpoints.is_due(run.stream.samples()) {
            run.save()?;
        }
        if let Some(end) = end {
            end?;
            return run.finish();
        }
    }
}

impl<'a> Run<'a> {
    fn start(
        args: &'a Args,
        layout: &Layout,
        count: Option<u64>,
        kernel_pairs: f64,
        settings: &Settings,
        base: Option<Regressor>,
        console: &Console,
    ) -> Outcome<Self> {
        let compute = args.compute(kernel_pairs, console)?;
        let saved = args.checkpoint.to_resume(console);
        let mut stream = match (saved, base) {
            (Some(path), _) => {
                Stream::resume(path, settings, &compute).map_err(|e| files::about(path, e))?
            }
            (None, Some(mut regressor)) => {
                regressor.set_compute(compute)?;
                Stream::continuing(regressor)
            }
            (None, None) => Stream::new(layout.clone(), settings, &compute)?,
        };
        let names =
            |layout: &Layout| layout.schema().map(|s| (s.input_names(), s.targets().to_vec()));
        if saved.is_some()
            && (names(layout), layout.grid()) != (names(stream.layout()), stream.layout().grid())
        {
            return Err(Failure::Usage(
                "--resume: the columns differ from the checkpoint's".into(),
            ));
        }
        count.into_iter().for_each(|count| stream.expect_rows(count));
        console.notes(stream.take_notices());
        // An endless stream has no other way to end with a model.
        let saves_model = args.model.is_some() && count.is_none();
        Ok(Self {
            trace: TraceFile::open(args.trace.as_deref(), layout, saved.is_some(), console)?,
            checkpoints: Checkpoints::start(&args.checkpoint, stream.samples(), saves_model)?,
            stream,
            read: 0,
        })
    }

    /// Takes in a batch, stopping for each checkpoint that falls due within it. If the input
    /// `pauses` after it, every row is answered.
    fn learn(&mut self, batch: &Batch, pauses: bool) -> Outcome {
        let mut start = 0;
        while start < batch.rows {
            let (offered, read) = (self.stream.offered(), self.read);
            let to_skip = usize::try_from(offered - read).unwrap_or(usize::MAX);
            let most = self.checkpoints.samples_until_due(offered).saturating_add(to_skip);
            let end = batch.rows.min(start.saturating_add(most));
            let rows = rows_of(batch, start..end);
            self.read += (end - start) as u64;
            self.answer(|stream, trace| {
                stream.offer(rows, trace).map_err(|it| after_rows(read, it))
            })?;
            if end - start == most {
                self.answer(Stream::catch_up)?;
            }
            start = end;
        }
        if pauses { self.answer(Stream::catch_up) } else { Ok(()) }
    }

    /// Writes whatever answers `work` gives, even if it then fails.
    fn answer(
        &mut self,
        work: impl FnOnce(&mut Stream, &mut Trace) -> kernstream::Result<()>,
    ) -> Outcome {
        let mut trace = Trace::default();
        let (worked, written) = (work(&mut self.stream, &mut trace), self.trace.write(&trace));
        if matches!(written, Err(Failure::ClosedPipe))
            || self.checkpoints.is_due(self.stream.samples())
        {
            self.save()?;
        }
        worked?;
        written
    }

    /// Ends a run whose GPU has failed, without losing what it had confirmed.
    fn salvage(mut self, args: &Args, cause: &str) -> Outcome<Failure> {
        self.save()?;
        let samples = self.stream.samples();
        let model = args.model.as_deref().filter(|_| samples > 0 && self.read >= samples);
        if let Some(path) = model {
            self.stream.set_compute(kernstream::Compute::cpu())?;
            self.stream.finish()?.save(path)?;
        }
        Ok(self.checkpoints.early_end(cause, samples, model))
    }

    fn save(&mut self) -> Outcome {
        let stream = &self.stream;
        self.checkpoints.save_if_new(stream.samples(), |path| stream.save(path))
    }

    /// Saves all that can be saved, and says what that was.
    fn interrupt(mut self, args: &Args) -> Outcome<Failure> {
        self.answer(Stream::catch_up)?;
        self.save()?;
        let samples = self.stream.samples();
        let has_model = args.data.is_stream() && samples > 0 && self.read == samples;
        let model = args.model.as_deref().filter(|_| has_model);
        if let Some(path) = model {
            self.stream.finish()?.save(path)?;
        }
        Ok(self.checkpoints.early_end("interrupted", samples, model))
    }

    /// Ends a run whose trace nobody reads any more, without losing what it learned.
    fn leave(self, args: &Args, console: &Console) -> Outcome<Failure> {
        if let Some(path) = &args.model {
            let (samples, shown) = (self.stream.samples(), path.display());
            self.stream.finish()?.save(path)?;
            console
                .note(format_args!("the output closed; {shown} has the first {samples} samples"));
        }
        Ok(Failure::ClosedPipe)
    }

    fn finish(mut self) -> Outcome<Fitted> {
        self.trace.write(&self.stream.flush()?)?;
        let (score, seconds) = (self.stream.score(), self.stream.seconds());
        let regressor = self.stream.finish()?;
        let score = if regressor.samples() == score.samples { regressor.score() } else { score };
        Ok(Fitted { regressor, score, passes: 1, seconds })
    }
}
