//! The files that subcommands load and write.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use kernstream::{Compute, Error, Schema, tune::Regressor};

use crate::failure::{Failure, Outcome};

/// A model, ready to use on the CPU, and the columns that it reads.
pub fn load_model(path: &Path) -> Outcome<(Regressor, Schema)> {
    let regressor = Regressor::load(path, &Compute::cpu()).map_err(|error| about(path, error))?;
    let layout = regressor.layout();
    if let Some(schema) = layout.schema().cloned() {
        return Ok((regressor, schema));
    }
    // A model that the library fitted on bare arrays reads columns by position.
    let inputs: Vec<_> = (1..=layout.width()).map(|number| format!("x{number}")).collect();
    let targets: Vec<_> = match layout.targets() {
        1 => vec!["y".into()],
        count => (1..=count).map(|number| format!("y{number}")).collect(),
    };
    let mut schema = Schema::numeric(&inputs, &targets)?.positional();
    if let Some(grid) = layout.grid() {
        schema = schema.with_grid(grid.clone())?;
    }
    Ok((regressor, schema))
}

/// Names the file that an error in loading is about.
pub fn about(path: &Path, error: Error) -> Failure {
    match error {
        Error::ModelFile(_) | Error::Input(_) => {
            Failure::Usage(format!("{}: {error}", path.display()))
        }
        other => other.into(),
    }
}

pub fn is_stdout(path: &Path) -> bool {
    path.as_os_str() == "-" || path == Path::new("/dev/stdout")
}

/// Refuses, before any work, an output that has no folder or would overwrite a file in use.
pub fn check_outputs(inputs: &[&Path], outputs: &[(&str, Option<&Path>)]) -> Outcome {
    let mut in_use: Vec<PathBuf> =
        inputs.iter().filter_map(|path| path.canonicalize().ok()).collect();
    for (flag, path) in outputs.iter().filter_map(|&(flag, path)| Some((flag, path?))) {
        let refuse =
            |problem| Err(Failure::Usage(format!("--{flag}: {} {problem}", path.display())));
        if is_stdout(path) && ["model", "checkpoint", "resume"].contains(&flag) {
            return refuse("is standard output, and this needs a file");
        }
        let folder =
            path.parent().filter(|parent| parent != &Path::new("")).unwrap_or(Path::new("."));
        let full = match (path.metadata(), folder.canonicalize(), path.file_name()) {
            (Ok(found), ..) if found.is_dir() => return refuse("is a folder"),
            (Ok(found), ..) if !found.is_file() => continue,
            (_, Ok(folder), Some(name)) => {
                path.canonicalize().unwrap_or_else(|_| folder.join(name))
            }
            _ => return refuse("is in a folder that does not exist"),
        };
        if in_use.contains(&full) {
            return refuse("is also another of this command's files, and would overwrite it");
        }
        in_use.push(full);
    }
    Ok(())
}

/// A file, or stdout for `-`, whose errors name it.
pub struct Output {
    path: PathBuf,
    writer: BufWriter<Box<dyn Write>>,
}

impl Output {
    pub fn create(path: &Path) -> Outcome<Self> {
        Self::open(path, File::options().write(true).create(true).truncate(true))
    }

    pub fn append(path: &Path) -> Outcome<Self> {
        Self::open(path, File::options().append(true).create(true))
    }

    fn open(path: &Path, options: &fs::OpenOptions) -> Outcome<Self> {
        let sink: Box<dyn Write> = match is_stdout(path) {
            true => Box::new(io::stdout()),
            false => Box::new(options.open(path).map_err(|error| Error::io(path, error))?),
        };
        Ok(Self { path: path.into(), writer: BufWriter::with_capacity(1 << 16, sink) })
    }

    /// Runs `write`, and flushes what it wrote.
    pub fn write(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Outcome {
        write(&mut self.writer).and_then(|()| self.writer.flush()).map_err(|error| {
            match is_stdout(&self.path) || error.kind() == io::ErrorKind::BrokenPipe {
                true => error.into(),
                false => Error::io(&self.path, error).into(),
            }
        })
    }
}

pub fn stdout() -> Outcome<Output> {
    Output::create(Path::new("-"))
}

/// A column for each target and each of `kinds`, which name the target only if there are several.
pub fn per_target(kinds: &[&str], targets: &[String]) -> Vec<String> {
    let name = |kind: &str, target| {
        if targets.len() == 1 { kind.into() } else { format!("{kind}_{target}") }
    };
    targets.iter().flat_map(|target| kinds.iter().map(move |kind| name(kind, target))).collect()
}
