//! The files that subcommands load and write.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use kernstream::{Compute, Error, Schema, tune::Regressor};
use same_file::Handle;

use crate::failure::{Failure, Outcome};

/// A model, ready to use on the CPU, and the columns that it reads.
pub fn load_model(path: &Path) -> Outcome<(Regressor, Schema)> {
    let regressor = Regressor::load(path, &Compute::cpu()).map_err(|error| error.in_file(path))?;
    let schema = regressor.layout().columns()?;
    Ok((regressor, schema))
}

pub fn is_stdout(path: &Path) -> bool {
    path.as_os_str() == "-" || path == Path::new("/dev/stdout")
}

/// What a path leads to, under whatever name or link.
#[derive(PartialEq)]
enum Identity {
    File(Handle),
    /// A file that cannot be opened, or does not exist yet.
    Place(PathBuf),
}

impl Identity {
    /// `None` for a pipe or a device, which are not opened, and in a folder that does not exist.
    fn of(path: &Path) -> Option<Self> {
        match path.metadata() {
            Ok(found) if !found.is_file() => None,
            _ => Handle::from_path(path).ok().map(Self::File).or_else(|| {
                let folder = std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?;
                Some(Self::Place(folder.join(path.file_name()?)))
            }),
        }
    }

    /// The files that an input stands for: itself, standard input's, or a folder's Parquet parts.
    fn of_input(path: &Path) -> Vec<Self> {
        if path.as_os_str() == "-" {
            return Handle::stdin().into_iter().map(Self::File).collect();
        }
        let entries = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
        let parts = entries.filter(|part| part.extension().is_some_and(|it| it == "parquet"));
        let parts = parts.filter_map(|part| part.canonicalize().ok()).map(Self::Place);
        parts.chain(Self::of(path)).collect()
    }
}

pub fn are_one_file(one: &Path, other: &Path) -> bool {
    Identity::of(one).is_some_and(|one| Some(one) == Identity::of(other))
}

/// Refuses, before any work, an output that has no folder or would overwrite a file in use.
pub fn check_outputs(inputs: &[&Path], outputs: &[(&str, Option<&Path>)]) -> Outcome {
    let mut in_use: Vec<_> = inputs.iter().copied().flat_map(Identity::of_input).collect();
    for (flag, path) in outputs.iter().filter_map(|&(flag, path)| Some((flag, path?))) {
        let refuse =
            |problem| Err(Failure::Usage(format!("--{flag}: {} {problem}", path.display())));
        if is_stdout(path) && ["model", "checkpoint", "resume"].contains(&flag) {
            return refuse("is standard output, and this needs a file");
        }
        let identity = match Identity::of(path) {
            _ if path.is_dir() => return refuse("is a folder"),
            _ if path.as_os_str() == "-" => continue,
            None if path.exists() => continue,
            None => return refuse("is in a folder that does not exist"),
            Some(identity) => identity,
        };
        let place = path.canonicalize().map(Identity::Place);
        if in_use.contains(&identity) || place.is_ok_and(|place| in_use.contains(&place)) {
            return refuse("is also another of this command's files, and would overwrite it");
        }
        in_use.push(identity);
    }
    Ok(())
}

/// Refuses a name that promises another format than the SVG that a plot is.
pub fn check_plot(flag: &str, path: &Path) -> Outcome {
    let is = |format: &&str| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(format));
    match ["pdf", "png", "jpg", "jpeg", "eps", "ps", "tif", "tiff", "gif", "webp", "pgf"]
        .iter()
        .find(|it| is(it))
    {
        Some(format) => Err(Failure::Usage(format!(
            "--{flag}: plots are SVG, not {format}, so name a .svg file"
        ))),
        None => Ok(()),
    }
}

/// A file, or stdout for `-`, whose errors name it.
pub struct Output {
    path: PathBuf,
    writer: BufWriter<Box<dyn Write>>,
}

impl Output {
    pub fn create(path: &Path) -> Result<Self, Error> {
        Self::open(path, File::options().write(true).create(true).truncate(true))
    }

    pub fn append(path: &Path) -> Result<Self, Error> {
        Self::open(path, File::options().append(true).create(true))
    }

    fn open(path: &Path, options: &fs::OpenOptions) -> Result<Self, Error> {
        let sink: Box<dyn Write> = match is_stdout(path) {
            true => Box::new(io::stdout()),
            false => Box::new(options.open(path).map_err(|error| Error::io(path, error))?),
        };
        let path = if is_stdout(path) { "standard output".into() } else { path.into() };
        Ok(Self { path, writer: BufWriter::with_capacity(1 << 16, sink) })
    }

    /// Runs `write`, and flushes what it wrote.
    pub fn write(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Outcome {
        Ok(self.try_write(write)?)
    }

    /// The same, with the library's kind of error.
    pub fn try_write(
        &mut self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Error> {
        let written = write(&mut self.writer).and_then(|()| self.writer.flush());
        written.map_err(|error| Error::io(&self.path, error))
    }
}

pub fn stdout() -> Outcome<Output> {
    Ok(Output::create(Path::new("-"))?)
}

/// A column for each target and each of `kinds`, which name the target only if there are several.
pub fn per_target(kinds: &[&str], targets: &[String]) -> Vec<String> {
    let name = |kind: &str, target| {
        if targets.len() == 1 { kind.into() } else { format!("{kind}_{target}") }
    };
    targets.iter().flat_map(|target| kinds.iter().map(move |kind| name(kind, target))).collect()
}
