//! When a run saves itself: every so often, and when it is told to stop.

use std::{
    num::NonZeroU64,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use signal_hook::{
    consts::{SIGINT, SIGTERM},
    flag,
};

use crate::{
    console::Console,
    count,
    failure::{Failure, Outcome},
};

#[derive(clap::Args)]
#[command(next_help_heading = "Checkpoints")]
#[command(group = clap::ArgGroup::new("saved").args(["checkpoint", "resume"]).multiple(true))]
#[group(skip)]
pub struct Args {
    /// Save the run here every minute, and on Ctrl-C or SIGTERM
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,

    /// Carry on from this checkpoint if it exists, and keep saving to it unless --checkpoint is given
    #[arg(long, value_name = "FILE")]
    resume: Option<PathBuf>,

    /// Also save at each multiple of this many samples
    #[arg(long, value_name = "SAMPLES", value_parser = count::whole::<NonZeroU64>, requires = "saved")]
    checkpoint_every: Option<NonZeroU64>,

    /// The seconds between checkpoints
    #[arg(
        long,
        value_name = "SECONDS",
        default_value_t = 60,
        requires = "saved",
        hide_short_help = true
    )]
    checkpoint_seconds: u64,
}

impl Args {
    pub fn destination(&self) -> Option<&Path> {
        self.checkpoint.as_deref().or(self.resume.as_deref())
    }

    /// The flag that names the [destination](Self::destination).
    pub fn flag(&self) -> &'static str {
        if self.checkpoint.is_some() { "checkpoint" } else { "resume" }
    }

    /// The checkpoint to carry on from, if one was asked for and is there.
    pub fn to_resume(&self, console: &Console) -> Option<&Path> {
        let path = self.resume.as_deref()?;
        if path.try_exists().is_ok_and(|exists| !exists) {
            console.note(format_args!(
                "{} does not exist yet, so the fit starts afresh",
                path.display()
            ));
            return None;
        }
        console.note(format_args!("resuming from {}", path.display()));
        Some(path)
    }
}

/// A run's checkpoints. While it lives, Ctrl-C and SIGTERM wait for the run to save.
pub struct Checkpoints<'a> {
    args: &'a Args,
    saved_at: Instant,
    saved_samples: u64,
    interrupted: Arc<AtomicBool>,
    /// Once set, the signals end the process again.
    released: Arc<AtomicBool>,
}

impl<'a> Checkpoints<'a> {
    /// Signals are left alone unless there is a checkpoint to save, or `saves_model`.
    pub fn start(args: &'a Args, samples: u64, saves_model: bool) -> Outcome<Self> {
        let (interrupted, released) = (Arc::default(), Arc::default());
        if saves_model || args.destination().is_some() {
            for signal in [SIGINT, SIGTERM] {
                flag::register_conditional_default(signal, Arc::clone(&released))
                    .and_then(|_| flag::register(signal, Arc::clone(&interrupted)))
                    .map_err(|error| Failure::Run(format!("cannot catch signals: {error}")))?;
            }
        }
        Ok(Self { args, saved_at: Instant::now(), saved_samples: samples, interrupted, released })
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }

    pub fn is_due(&self, samples: u64) -> bool {
        let is_counted_out = |every| samples / every > self.saved_samples / every;
        self.args.checkpoint_every.is_some_and(is_counted_out)
            || self.saved_at.elapsed().as_secs() >= self.args.checkpoint_seconds
    }

    pub fn samples_until_due(&self, samples: u64) -> usize {
        let left = self.args.checkpoint_every.map(|every| every.get() - samples % every);
        left.and_then(|left| left.try_into().ok()).unwrap_or(usize::MAX)
    }

    pub fn save(
        &mut self,
        samples: u64,
        write: impl FnOnce(&Path) -> kernstream::Result<()>,
    ) -> Outcome {
        self.args.destination().map(write).transpose()?;
        (self.saved_at, self.saved_samples) = (Instant::now(), samples);
        Ok(())
    }

    /// Saves unless no sample has been learned since the last time.
    pub fn save_if_new(
        &mut self,
        samples: u64,
        write: impl FnOnce(&Path) -> kernstream::Result<()>,
    ) -> Outcome {
        if samples > self.saved_samples { self.save(samples, write) } else { Ok(()) }
    }

    /// The end of a run that was cut short, and has saved itself and perhaps a `model`.
    pub fn early_end(&self, cause: &str, samples: u64, model: Option<&Path>) -> Failure {
        let mut message = format!("{cause} after {samples} samples");
        if let Some(path) = model {
            message += &format!("; the model so far is in {}", path.display());
        }
        if let Some(path) = self.args.destination() {
            message +=
                &format!("; repeat the command with --resume {} to carry on", path.display());
        }
        Failure::Run(message)
    }
}

impl Drop for Checkpoints<'_> {
    fn drop(&mut self) {
        self.released.store(true, Ordering::Relaxed);
    }
}
