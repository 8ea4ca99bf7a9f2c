//! `kernstream completions` and `kernstream man`, from the definitions that `--help` uses.

use std::{fs, path::PathBuf};

use clap::Command;
use clap_complete::Shell;
use kernstream::Error;

use crate::{failure::Outcome, files};

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  kernstream completions bash > ~/.local/share/bash-completion/completions/kernstream")]
pub struct CompletionsArgs {
    /// The shell
    shell: Shell,
}

/// Print the man page, or write one for every command
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kernstream man | man -l -
  kernstream man ~/.local/share/man/man1")]
pub struct ManArgs {
    /// Write all the pages into this folder
    folder: Option<PathBuf>,
}

pub fn completions(args: &CompletionsArgs, mut command: Command) -> Outcome {
    // The generator panics if a write fails, which one to memory cannot.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "kernstream", &mut script);
    files::stdout().write(|out| out.write_all(&script))
}

pub fn man(args: &ManArgs, command: Command) -> Outcome {
    let Some(folder) = &args.folder else {
        return files::stdout().write(|out| clap_mangen::Man::new(command).render(out));
    };
    let written =
        fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(command, folder));
    Ok(written.map_err(|error| Error::io(folder, error))?)
}
