//! `kernstream completions` and `kernstream man`, from the definitions that `--help` uses.

use std::{fs, path::PathBuf};

use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;
use kernstream::{Error, output::OutputFile};

use crate::{
    failure::{Failure, Outcome},
    files, outputs,
};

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
        return files::stdout().write(|out| Man::new(command).render(out));
    };
    fs::create_dir_all(folder).map_err(|error| Error::io(folder, error))?;
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let claim = |page: Man| {
        let path = folder.join(page.get_filename());
        let file = OutputFile::claim(&path, outputs::MAN_PAGE);
        Ok((file.map_err(|error| Failure::Usage(error.to_string()))?, page))
    };
    for (file, page) in pages(&command).into_iter().map(claim).collect::<Outcome<Vec<_>>>()? {
        let mut text = Vec::new();
        page.render(&mut text)?;
        file.replace(&text)?;
    }
    Ok(())
}

fn pages(command: &Command) -> Vec<Man> {
    let shown = command.get_subcommands().filter(|it| !it.is_hide_set());
    shown.flat_map(pages).chain([Man::new(command.clone())]).collect()
}
