//! The one path from rows to a model, which the command and the Python package both take.
//!
//! A [`Job`] reads its [`Data`], learns it in memory if it fits there and otherwise as a stream,
//! keeps checkpoints, and tells an [`Observer`] how it goes. Whatever ends it early, what it had
//! learned is handed back.
//!
//! ```
//! use kernstream::data::{Options, Source};
//! use kernstream::job::{Data, Ending, Job};
//!
//! let text = "x,y\n1,2\n2,4\n3,6\noops,8\n";
//! let data = Data::new(Source::stream("log", text.as_bytes()), &Options::default());
//! let Ending::Stopped(stopped) = Job::new(data).run(&mut ())? else { unreachable!() };
//!
//! assert!(stopped.cause.as_ref().is_some_and(|cause| cause.to_string().contains("line 5")));
//! assert_eq!(stopped.model()?.map(|model| model.samples()), Some(3));
//! # Ok::<(), kernstream::Error>(())
//! ```

mod check;
mod checkpoints;
mod data;
mod in_memory;
mod observer;
mod prefetch;
mod reply_queue;
mod streamed;
mod study;
#[cfg(test)]
mod tests;
mod validator;

pub use check::{Check, Verdict};
pub use checkpoints::Checkpoints;
pub use data::Data;
#[doc(hidden)]
pub use data::{Purpose, Samples};
pub use observer::{Beginning, Ending, Fitted, Observer, Replies, Stopped};
#[doc(hidden)]
pub use prefetch::{Prefetch, Prefetched};
pub use study::simulate;

use self::{checkpoints::Checkpointer, observer::Reporter, validator::RowValidator};
use crate::{
    Compute, Error, Notice, Result, Schema,
    data::{Batch, Options, Reader, Source},
    tune::{Layout, Regressor, Settings, layout_of_checkpoint},
};

/// A fit, or its cross-check, that has yet to run.
#[derive(Debug)]
#[non_exhaustive]
pub struct Job<'a> {
    /// The samples to learn.
    pub data: Data<'a>,
    /// What it starts from; by default nothing, with every setting open.
    pub start: Start,
    /// Inputs to read as the [landmarks](Settings::landmarks) of a fresh start.
    pub landmarks: Option<Source>,
    /// A table of numbers to read as its [Gram matrix](Settings::gram).
    pub gram: Option<Source>,
    /// Where it runs. An [automatic](Compute::auto) engine is told the size of the job.
    pub compute: Compute,
    /// Where and when it saves itself; by default nowhere.
    pub checkpoints: Checkpoints,
    /// Whether it [replies](Observer::replies) to every row as it arrives. A row of a [`Source`] that
    /// has no target is then answered, and not learned. With any of these three, even a file is
    /// learned in order.
    pub replies: bool,
    /// The level of the [intervals](crate::tune::Stream::set_interval) around its answers.
    pub interval: Option<f64>,
    /// The rows by which [learning lags](crate::tune::Stream::set_delay) behind answering.
    pub delay: Option<usize>,
}

/// What a job starts from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Start {
    /// Nothing: whatever these settings leave open is chosen from the data.
    Fresh(Box<Settings>),
    /// Zero, with this model's columns and choices, so that the two can be merged.
    Like(Box<Regressor>),
    /// This model, which learns the data in one more pass.
    From(Box<Regressor>),
}

/// How a file is best learned.
enum FileSize {
    InMemory(Batch),
    /// Its number of samples.
    TooLarge(u64),
}

/// What both ways of learning work with.
struct Context<'a> {
    start: Start,
    compute: Compute,
    checkpointer: Checkpointer,
    reporter: Reporter<'a>,
    serving: Serving,
}

/// What is asked of a job beyond its model.
#[derive(Clone, Copy, Default, PartialEq)]
struct Serving {
    replies: bool,
    interval: Option<f64>,
    delay: Option<usize>,
}

impl<'a> Job<'a> {
    /// The default fit of this data, on the CPU.
    pub fn new(data: Data<'a>) -> Self {
        let start = Start::Fresh(Box::default());
        let compute = Compute::default();
        Self {
            data,
            start,
            landmarks: None,
            gram: None,
            compute,
            checkpoints: Checkpoints::default(),
            replies: false,
            interval: None,
            delay: None,
        }
    }

    /// Learns the data. An error means that nothing was learned that is worth keeping; any other
    /// early end is an [`Ending::Stopped`].
    pub fn run(mut self, observer: &mut dyn Observer) -> Result<Ending> {
        let checkpointer = Checkpointer::claim(&self.checkpoints)?;
        let mut reporter = Reporter::new(observer);
        let model_schema = self.prepare()?;
        let serving = Serving { replies: self.replies, interval: self.interval, delay: self.delay };
        let is_serving = serving != Serving::default();
        self.data.options_mut().keeps_unlabelled = serving.replies;
        self.data.options_mut().continues |= is_serving;
        if let Some((layout, rows)) = self.data.held() {
            self.read_settings(|| layout.columns())?;
            let context = Context {
                start: self.start,
                compute: self.compute,
                checkpointer,
                reporter,
                serving,
            };
            return if is_serving || matches!(context.start, Start::From(_)) {
                streamed::learn_held(&layout, rows, context)
            } else {
                in_memory::learn(layout, rows, context)
            };
        }
        let purpose = model_schema.as_ref().map_or(Purpose::Training, Purpose::Matching);
        let is_stream = is_serving || self.data.is_stream();
        let mut samples = self.data.open(purpose)?;
        reporter.notices(samples.take_notices());
        self.read_settings(|| Ok(samples.schema().clone()))?;
        let validator = RowValidator::new(&samples.layout(), &self.start, self.data.options())?;
        let size =
            (!is_stream).then(|| self.measure(&mut samples, purpose, &validator, &mut reporter));
        let size = size.transpose()?;
        let mut context =
            Context { start: self.start, compute: self.compute, checkpointer, reporter, serving };
        if self.data.options().group.is_some() && !matches!(size, Some(FileSize::InMemory(_))) {
            context.reporter.notices([Notice::GroupUnused]);
        }
        match size {
            None => streamed::learn(samples, None, validator, context),
            Some(FileSize::InMemory(batch)) => {
                let layout = samples.layout();
                let rows = data::rows_of(&batch, &layout);
                in_memory::learn(layout, rows, context)
            }
            Some(FileSize::TooLarge(count)) => {
                context.reporter.notices(context.start.too_many(count));
                let mut samples = self.data.open(purpose)?;
                samples.take_notices();
                streamed::learn(samples, Some(count), validator, context)
            }
        }
    }

    /// Checks what needs no data, and returns the columns of the model that it starts from.
    fn prepare(&mut self) -> Result<Option<Schema>> {
        let model = match &mut self.start {
            Start::Fresh(settings) => {
                // A checkpoint of format 1 knows its rows as they are read without codes.
                let saved = self.checkpoints.resume.as_deref().filter(|path| path.is_file());
                let is_simple =
                    saved.and_then(layout_of_checkpoint).is_some_and(|it| it.is_simple());
                let options = self.data.options_mut();
                options.curves |= settings.nonlinear;
                options.coded = settings.takes_codes() && self.gram.is_none() && !is_simple;
                return settings.validate().map(|()| None);
            }
            Start::Like(model) | Start::From(model) => model,
        };
        if self.landmarks.is_some() || self.gram.is_some() {
            let name = if self.gram.is_some() { "gram" } else { "landmarks" };
            return Err(Error::setting(name, "the model brings its own settings"));
        }
        if !self.data.options().strict {
            model.open_categories();
        }
        let schema = model.layout().columns()?;
        let given = self.data.options().target.join(",");
        let own = schema.targets().join(",");
        if !given.is_empty() && given.to_lowercase() != own.to_lowercase() {
            return Err(Error::setting(
                "target",
                format!("the model predicts {own:?}, so leave it out"),
            ));
        }
        Ok(Some(schema))
    }

    /// Reads the settings that are rows of inputs.
    fn read_settings(&mut self, schema: impl Fn() -> Result<Schema>) -> Result<()> {
        let Start::Fresh(settings) = &mut self.start else { return Ok(()) };
        let strict = Options { strict: true, ..Options::default() };
        for (name, source, setting) in [
            ("landmarks", self.landmarks.take(), &mut settings.landmarks),
            ("gram", self.gram.take(), &mut settings.gram),
        ] {
            let Some(source) = source else { continue };
            let columns = schema()?;
            let columns =
                if name == "gram" { Layout::points(columns.width()).columns()? } else { columns };
            let read = Reader::inputs(source, &strict, &columns)?.read_all()?;
            if read.rows == 0 {
                return Err(Error::setting(name, "the file has no rows"));
            }
            *setting = Some(read.inputs);
        }
        Ok(())
    }

    /// Reads all of a file, which finds a bad row before any learning, and keeps it if it should.
    fn measure(
        &mut self,
        samples: &mut Samples,
        purpose: Purpose<'_>,
        validator: &RowValidator,
        reporter: &mut Reporter<'_>,
    ) -> Result<FileSize> {
        let limit = match &self.start {
            Start::From(_) => 0,
            Start::Fresh(it) if it.epochs > Some(1) || it.shuffle == Some(true) => u64::MAX,
            _ => samples.memory_limit(),
        };
        if samples.expected_count() > Some(limit) {
            reporter.observer.progress(&"counting", 0, None);
            match samples.count_remaining()? {
                count if count > limit => return Ok(FileSize::TooLarge(count)),
                // Many of its rows have no target.
                _ => *samples = self.data.open(purpose)?,
            }
            samples.take_notices();
        }
        let mut batch = samples.gather(limit)?;
        let count = batch.rows as u64;
        if count > limit {
            drop(batch);
            reporter.observer.progress(&"counting", count, None);
            return Ok(FileSize::TooLarge(count + samples.count_remaining()?));
        }
        let mut validator = validator.clone();
        validator.validate(&mut batch)?;
        reporter.notices(samples.take_notices());
        reporter.notices(validator.take_notices(true));
        if batch.rows == 0 {
            let targets = samples.schema().targets().join(", ");
            let problem = format!(
                "there are no rows with a value of {targets:?} to learn from: see `target`"
            );
            return Err(Error::Input(problem));
        }
        Ok(FileSize::InMemory(batch))
    }
}

impl Start {
    /// The settings that were given, or that the model chose.
    fn settings(&self) -> &Settings {
        match self {
            Self::Fresh(settings) => settings,
            Self::Like(model) | Self::From(model) => model.chosen(),
        }
    }

    /// Says that a file which would have been shuffled is not.
    fn too_many(&self, count: u64) -> Option<Notice> {
        let can_load = matches!(self, Self::Fresh(_));
        let would_shuffle = !self.settings().raw && !matches!(self, Self::From(_));
        would_shuffle.then_some(Notice::TooLargeToHold { count, can_load })
    }
}
