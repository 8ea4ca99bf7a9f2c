//! When a job saves itself.

use std::{
    num::NonZeroU64,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use super::observer::Reporter;
use crate::{
    Error, Notice, Result,
    archive::Archive,
    output::{OutputFile, OutputKind, are_one_file},
};

/// Where and when a job saves itself. It always does so at its end, early or not.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checkpoints {
    /// The checkpoint to carry on from, if it exists.
    pub resume: Option<PathBuf>,
    /// Where to save, if not to `resume`. It must not hold a checkpoint yet, and no other job may use
    /// it meanwhile.
    pub save: Option<PathBuf>,
    /// The time between checkpoints; a minute by default.
    pub period: Duration,
    /// Also save at each multiple of this many samples.
    pub every: Option<NonZeroU64>,
}

impl Default for Checkpoints {
    fn default() -> Self {
        Self { resume: None, save: None, period: Duration::from_secs(60), every: None }
    }
}

impl Checkpoints {
    /// The file that is saved to.
    pub fn destination(&self) -> Option<&Path> {
        self.save.as_deref().or(self.resume.as_deref())
    }
}

/// A running job's checkpoints.
pub(super) struct Checkpointer {
    settings: Checkpoints,
    saved_at: Instant,
    saved_samples: u64,
    /// `None` if it saves none, or no more.
    file: Option<OutputFile>,
}

impl Checkpointer {
    pub fn claim(settings: &Checkpoints) -> Result<Self> {
        let name = if settings.save.is_some() { "checkpoint" } else { "resume" };
        let claim = |path| OutputFile::claim_for(name, path, OutputKind::CHECKPOINT);
        let file = settings.destination().map(claim).transpose()?;
        let is_resumed = |path| settings.resume.as_deref().is_some_and(|it| are_one_file(it, path));
        if let Some(file) = file.as_ref().filter(|it| it.has_contents() && !is_resumed(it.path())) {
            let path = file.path().display();
            let remedy = "carry on from it with `resume`, or remove it to start afresh";
            return Err(Error::setting(name, format!("{path} holds a checkpoint: {remedy}")));
        }
        Ok(Self { settings: settings.clone(), saved_at: Instant::now(), saved_samples: 0, file })
    }

    /// Opens the checkpoint to carry on from, if one was asked for and is there.
    pub fn to_resume(&self, reporter: &mut Reporter<'_>) -> Option<PathBuf> {
        let path = self.settings.resume.as_deref()?;
        let is_empty = path.metadata().is_ok_and(|found| found.is_file() && found.len() == 0);
        if is_empty || path.try_exists().is_ok_and(|exists| !exists) {
            reporter.notices([Notice::NoCheckpoint { path: path.into() }]);
            return None;
        }
        reporter.notices([Notice::Resuming { path: path.into() }]);
        Some(path.into())
    }

    /// Counts the time and the samples until the next checkpoint from here.
    pub fn start_at(&mut self, samples: u64) {
        self.saved_at = Instant::now();
        self.saved_samples = samples;
    }

    pub fn is_due(&self, samples: u64) -> bool {
        let is_counted_out = |every| samples / every > self.saved_samples / every;
        self.settings.every.is_some_and(is_counted_out)
            || self.saved_at.elapsed() >= self.settings.period
    }

    pub fn saves(&self) -> bool {
        self.file.is_some()
    }

    pub fn has_saved(&self, samples: u64) -> bool {
        samples <= self.saved_samples
    }

    pub fn samples_until_due(&self, samples: u64) -> usize {
        let left = self.settings.every.map(|every| every.get() - samples % every);
        left.and_then(|left| left.try_into().ok()).unwrap_or(usize::MAX)
    }

    /// Has the observer put its answers on the disk first, so that no checkpoint is ahead of them.
    pub fn save(
        &mut self,
        samples: u64,
        reporter: &mut Reporter<'_>,
        state: impl FnOnce() -> Result<Archive>,
    ) -> Result<()> {
        if let Some(file) = &self.file {
            reporter.observer.sync()?;
            file.replace(&state()?.to_bytes()?)?;
        }
        self.start_at(samples);
        Ok(())
    }

    /// Leaves the checkpoint as it is from here on.
    pub fn close(&mut self) {
        self.file = None;
    }
}
