//! The flags that say where and when a run saves itself.

use std::{num::NonZeroU64, path::PathBuf, time::Duration};

use kernstream::{Result, count, job::Checkpoints, output::FilesInUse};

use crate::{files, outputs};

#[derive(clap::Args)]
#[command(next_help_heading = "Checkpoints")]
#[command(group = clap::ArgGroup::new("saved").args(["checkpoint", "resume"]).multiple(true))]
#[group(skip)]
pub struct Args {
    /// Save the run to this new file every minute, and on Ctrl-C, SIGTERM or SIGHUP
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
    /// Refuses a checkpoint that is another of the run's files. The job itself claims it.
    pub fn add_to(&self, in_use: &mut FilesInUse) -> Result<()> {
        let (setting, path) = match (&self.checkpoint, &self.resume) {
            (Some(path), _) => ("checkpoint", path),
            (None, Some(path)) => ("resume", path),
            (None, None) => return Ok(()),
        };
        if files::is_stdout(path) {
            return Err(outputs::needs_a_file(setting, path));
        }
        in_use.add(setting, path)
    }

    pub fn checkpoints(&self) -> Checkpoints {
        let mut checkpoints = Checkpoints::default();
        checkpoints.save = self.checkpoint.clone();
        checkpoints.resume = self.resume.clone();
        checkpoints.period = Duration::from_secs(self.checkpoint_seconds);
        checkpoints.every = self.checkpoint_every;
        checkpoints
    }
}
