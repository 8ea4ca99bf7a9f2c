//! When a job saves itself, and its sole claim to the file.

use std::{
    fs::{self, File},
    io,
    num::NonZeroU64,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use fs4::{FileExt, TryLockError};
use same_file::Handle;

use super::observer::Reporter;
use crate::{Error, Notice, Result};

/// Where and when a job saves itself. It always does so at its end, early or not.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checkpoints {
    /// The checkpoint to carry on from, if it exists.
    pub resume: Option<PathBuf>,
    /// Where to save, if not to `resume`. No other job may use that file meanwhile.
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
    _lock: Option<Lock>,
}

impl Checkpointer {
    pub fn claim(settings: &Checkpoints) -> Result<Self> {
        let is_file = |path: &&Path| path.metadata().map_or(true, |found| found.is_file());
        let lock = |path: &Path| {
            Lock::beside(path).map_err(|error| Error::io(path, error))?.ok_or_else(|| {
                let name = if settings.save.is_some() { "checkpoint" } else { "resume" };
                Error::setting(name, format!("another run is saving to {}", path.display()))
            })
        };
        let _lock = settings.destination().filter(is_file).map(lock).transpose()?;
        Ok(Self { settings: settings.clone(), saved_at: Instant::now(), saved_samples: 0, _lock })
    }

    /// Opens the checkpoint to carry on from, if one was asked for and is there.
    pub fn to_resume(&self, reporter: &mut Reporter<'_>) -> Option<PathBuf> {
        let path = self.settings.resume.as_deref()?;
        if path.try_exists().is_ok_and(|exists| !exists) {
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
        self.settings.destination().is_some()
    }

    pub fn has_saved(&self, samples: u64) -> bool {
        samples <= self.saved_samples
    }

    pub fn samples_until_due(&self, samples: u64) -> usize {
        let left = self.settings.every.map(|every| every.get() - samples % every);
        left.and_then(|left| left.try_into().ok()).unwrap_or(usize::MAX)
    }

    pub fn save(&mut self, samples: u64, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        if let Some(path) = self.settings.destination() {
            write(path)?;
        }
        self.start_at(samples);
        Ok(())
    }
}

/// A locked file beside a checkpoint, since each save replaces the checkpoint itself. The system
/// releases the lock however its process ends.
struct Lock {
    path: PathBuf,
    _file: Handle,
}

impl Lock {
    /// `None` if another has it.
    fn beside(checkpoint: &Path) -> io::Result<Option<Self>> {
        let mut path =
            checkpoint.canonicalize().unwrap_or_else(|_| checkpoint.into()).into_os_string();
        path.push(".lock");
        let mut tries = 0;
        loop {
            // Windows will not lock a file that is open only for appending.
            let file = File::options().read(true).append(true).create(true).open(&path)?;
            // On a file system that has no locks, a run is better unguarded than refused.
            if matches!(FileExt::try_lock(&file), Err(TryLockError::WouldBlock)) {
                return Ok(None);
            }
            // The last owner may have removed the file just after it was opened here. Some file
            // systems never know a file again.
            let file = Handle::from_file(file)?;
            tries += 1;
            if tries == 10 || Handle::from_path(&path).is_ok_and(|named| named == file) {
                return Ok(Some(Self { path: path.into(), _file: file }));
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // One that has contents is somebody's own file of that name.
        if self.path.metadata().is_ok_and(|found| found.len() == 0) {
            let _ = fs::remove_file(&self.path);
        }
    }
}
