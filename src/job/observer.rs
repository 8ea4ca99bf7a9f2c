//! What a job tells its caller: while it runs, and at its end.

use std::{collections::HashSet, fmt::Display};

use crate::{
    Compute, Error, Result,
    tune::{Forecasts, Interval, Layout, Regressor, Score, Stream, Trace},
};

/// Follows a job. Every method does nothing unless it is given, so `&mut ()` is a silent observer.
pub trait Observer {
    /// Learning is about to start. An error ends the job.
    fn begin(&mut self, _beginning: &Beginning<'_>) -> Result<()> {
        Ok(())
    }

    /// Something that the user should know, as one line. It names settings in backticks.
    fn notice(&mut self, _notice: &dyn Display) {}

    /// What the job is doing, its samples so far and, if it is known, the share that is done.
    fn progress(&mut self, _stage: &dyn Display, _samples: u64, _fraction: Option<f64>) {}

    /// The next samples of the first pass, with the prediction that was made before each.
    ///
    /// An error stops the job. No checkpoint is saved after that, so a resumed job gives these
    /// answers again, unless the error is a broken pipe: then nobody wants them.
    fn answers(&mut self, _trace: &Trace) -> Result<()> {
        Ok(())
    }

    /// The answers to the next rows of the input, if the job [replies](super::Job::replies). An error
    /// has the same effect.
    fn replies(&mut self, _replies: &Replies) -> Result<()> {
        Ok(())
    }

    /// A checkpoint is about to be saved, so the answers so far must reach the disk. An error stops
    /// the job.
    fn sync(&mut self) -> Result<()> {
        Ok(())
    }

    /// Asked about once a second or more often. The job then saves its checkpoint, and stops.
    fn wants_to_stop(&mut self) -> bool {
        false
    }
}

impl Observer for () {}

/// The answers to consecutive rows of the input, whether or not they have targets.
#[derive(Debug)]
#[non_exhaustive]
pub struct Replies {
    /// The number of the first row, counted from 1.
    pub first: u64,
    /// Each row's [id](crate::data::Options::id); empty without that column.
    pub ids: Vec<String>,
    /// By row, then target, as from [`Stream::answer`].
    pub answers: Vec<Interval>,
}

/// How a job is going to learn.
#[derive(Debug)]
#[non_exhaustive]
pub struct Beginning<'a> {
    /// What a row holds.
    pub layout: &'a Layout,
    /// The engine that it starts on.
    pub compute: &'a Compute,
    /// The number of samples, if that is known.
    pub samples: Option<u64>,
    /// Whether they are learned as they come, and not held in memory.
    pub is_streamed: bool,
    /// Whether it carries on from a checkpoint.
    pub is_resumed: bool,
}

/// How a job ended.
#[derive(Debug)]
pub enum Ending {
    /// It learned all of its data.
    Finished(Box<Fitted>),
    /// It ended early, and has saved any checkpoint.
    Stopped(Stopped),
}

/// What a whole job gave.
#[derive(Debug)]
#[non_exhaustive]
pub struct Fitted {
    /// The model.
    pub regressor: Regressor,
    /// Of this job's samples alone.
    pub score: Score,
    /// For samples that were learned as they came, if any followed the warm-up.
    pub forecasts: Option<Forecasts>,
    /// Its passes over them.
    pub passes: usize,
    /// The time spent tuning and learning, without reading or compiling shaders.
    pub seconds: f64,
}

/// What is left of a job that ended early.
#[derive(Debug)]
#[non_exhaustive]
pub struct Stopped {
    /// What went wrong; `None` if the observer asked for it.
    pub cause: Option<Error>,
    /// The samples that it had learned.
    pub samples: u64,
    pub(super) learned: Option<Box<Stream>>,
}

impl Ending {
    /// The whole job's result, or else the cause of its early end.
    pub fn finished(self) -> Result<Fitted> {
        match self {
            Self::Finished(fitted) => Ok(*fitted),
            Self::Stopped(Stopped { cause, samples, .. }) => Err(cause.unwrap_or_else(|| {
                Error::Input(format!("the job was stopped after {samples} samples"))
            })),
        }
    }
}

impl Stopped {
    /// The model of those samples, on the CPU. A fit in memory has one only if its GPU or its
    /// checkpoint failed.
    pub fn model(&self) -> Result<Option<Regressor>> {
        let finish =
            |mut stream: Stream| stream.set_compute(Compute::cpu()).and_then(|()| stream.finish());
        self.learned.as_deref().cloned().map(finish).transpose()
    }
}

/// An observer, and what it has been told already.
pub(super) struct Reporter<'a> {
    pub observer: &'a mut dyn Observer,
    told: HashSet<String>,
    /// Whether some answers never reached it, so that a checkpoint would leave a hole in them.
    pub is_behind: bool,
}

impl<'a> Reporter<'a> {
    pub fn new(observer: &'a mut dyn Observer) -> Self {
        Self { observer, told: HashSet::new(), is_behind: false }
    }

    pub fn notices(&mut self, notices: impl IntoIterator<Item: Display>) {
        for notice in notices {
            self.observer.notice(&notice);
        }
    }

    /// Passes on those of a standing list of notices that are new.
    pub fn new_notices(&mut self, notices: impl IntoIterator<Item: Display>) {
        for notice in notices.into_iter().filter(|notice| self.told.insert(notice.to_string())) {
            self.observer.notice(&notice);
        }
    }

    pub fn replies(&mut self, replies: &Replies) -> Result<()> {
        if replies.answers.is_empty() {
            return Ok(());
        }
        self.observer
            .replies(replies)
            .inspect_err(|error| self.is_behind |= !error.is_broken_pipe())
    }

    pub fn answers(&mut self, trace: &Trace) -> Result<()> {
        if trace.targets.is_empty() {
            return Ok(());
        }
        self.observer.answers(trace).inspect_err(|error| self.is_behind |= !error.is_broken_pipe())
    }
}
