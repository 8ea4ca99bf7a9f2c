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

mod blocks;
mod check;
mod checkpoints;
mod data;
mod file;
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

use self::{checkpoints::Checkpointer, file::FileJob, observer::Reporter, validator::RowValidator};
use crate::{
    Compute, Error, Notice, Result, Schema,
    data::{Options, Reader, Source},
    tune::{CheckpointKind, Layout, Regressor, Rows, Settings},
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
    /// This model, which learns the data in one more pass: a file in the order of its dates, or in a
    /// random one if it has none.
    From(Box<Regressor>),
}

/// What both ways of learning work with.
struct Context<'a> {
    start: Start,
    compute: Compute,
    checkpointer: Checkpointer,
    reporter: Reporter<'a>,
    serving: Serving,
    /// Whether the rows are those of a file in a random order.
    is_shuffled: bool,
    resumes_a_stream: bool,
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
        let saved = self.checkpoints.resume.as_deref().filter(|path| path.is_file());
        let saved = saved.and_then(CheckpointKind::of);
        let model_schema = self.prepare(saved.as_ref().map(|it| &it.layout))?;
        let serving = Serving { replies: self.replies, interval: self.interval, delay: self.delay };
        let is_serving = serving != Serving::default();
        self.data.options_mut().keeps_unlabelled = serving.replies;
        self.data.options_mut().continues |= is_serving;

        let held = self.data.held();
        let purpose = model_schema.as_ref().map_or(Purpose::Training, Purpose::Matching);
        let is_pipe = self.data.is_stream();
        let mut samples = held.is_none().then(|| self.data.open(purpose)).transpose()?;
        reporter.notices(samples.iter_mut().flat_map(Samples::take_notices));
        let layout = held.as_ref().map(|it| it.0.clone()).or(samples.as_ref().map(Samples::layout));
        let layout = layout.ok_or_else(|| Error::Input("there are no samples".into()))?;
        self.read_settings(|| layout.columns())?;

        let was_shuffled = saved.and_then(|it| it.is_shuffled);
        let keeps_order = was_shuffled == Some(false) || self.data.is_simulated();
        let mut context = Context {
            start: self.start,
            compute: self.compute,
            checkpointer,
            reporter,
            serving,
            is_shuffled: false,
            resumes_a_stream: was_shuffled.is_some(),
        };
        let Some(samples) = samples else {
            let rows = held.map_or(Rows::new(&[], &[]), |it| it.1);
            let shuffles = context.start.shuffles() && !keeps_order;
            return match is_serving {
                true => streamed::learn_held(&layout, rows, None, context),
                false => file::learn_held(&layout, rows, shuffles, context),
            };
        };
        let validator = RowValidator::new(&layout, &context.start, self.data.options())?;
        if is_serving || is_pipe {
            context
                .reporter
                .notices(self.data.options().group.as_ref().map(|_| Notice::GroupUnused));
            return streamed::learn(samples, None, validator, context);
        }
        FileJob { data: &mut self.data, purpose, validator, keeps_order }.learn(samples, context)
    }

    /// Checks what needs no data, and returns the columns of the model that it starts from.
    /// A checkpoint's rows are read as they were when it was `saved`.
    fn prepare(&mut self, saved: Option<&Layout>) -> Result<Option<Schema>> {
        let options = self.data.options_mut();
        options.keeps_gaps = !self.start.settings().raw;
        let model = match &mut self.start {
            Start::Fresh(settings) => {
                let is_simple = saved.is_some_and(Layout::is_simple);
                options.curves |= settings.nonlinear;
                options.coded = settings.takes_codes() && self.gram.is_none() && !is_simple;
                options.keeps_gaps &=
                    saved.and_then(Layout::schema).is_none_or(|it| it.origin.keeps_gaps);
                options.earlier_columns = saved
                    .and_then(Layout::schema)
                    .filter(|it| it.origin.has_units.is_none())
                    .cloned();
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
}

impl Start {
    /// The settings that were given, or that the model chose.
    fn settings(&self) -> &Settings {
        match self {
            Self::Fresh(settings) => settings,
            Self::Like(model) | Self::From(model) => model.chosen(),
        }
    }

    /// The settings that were given, which a model takes none of.
    fn request(&self) -> Settings {
        if let Self::Fresh(settings) = self {
            Settings::clone(settings)
        } else {
            Settings::default()
        }
    }

    /// Whether the order of a file means nothing to it.
    fn shuffles(&self) -> bool {
        match self {
            Self::Fresh(settings) => settings.shuffles(),
            Self::Like(model) | Self::From(model) => !model.chosen().raw,
        }
    }

    /// Says that a file which would have had passes in memory has not.
    fn too_many(&self, count: u64) -> Option<Notice> {
        let can_load = matches!(self, Self::Fresh(_));
        let would_shuffle = !self.settings().raw && !matches!(self, Self::From(_));
        would_shuffle.then_some(Notice::TooLargeToHold { count, can_load })
    }
}
