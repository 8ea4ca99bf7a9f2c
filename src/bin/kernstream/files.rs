//! The models that subcommands load, and the streams that they write to.

use std::{
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use kernstream::{Compute, Error, Schema, tune::Regressor};

use crate::failure::Outcome;

/// A model, ready to use on the CPU, and the columns that it reads.
pub fn load_model(path: &Path) -> Outcome<(Regressor, Schema)> {
    let regressor = Regressor::load(path, &Compute::cpu()).map_err(|error| error.in_file(path))?;
    let schema = regressor.layout().columns()?;
    Ok((regressor, schema))
}

pub fn is_stdout(path: &Path) -> bool {
    path.as_os_str() == "-" || path == Path::new("/dev/stdout")
}

/// A file or standard output, whose errors name it.
pub struct Output {
    path: PathBuf,
    writer: BufWriter<Box<dyn Write>>,
}

impl Output {
    pub fn new(path: &Path, sink: impl Write + 'static) -> Self {
        let path = if is_stdout(path) { "standard output".into() } else { path.into() };
        Self { path, writer: BufWriter::with_capacity(1 << 16, Box::new(sink)) }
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

pub fn stdout() -> Output {
    Output::new(Path::new("-"), io::stdout())
}

/// A column for each target and each of `kinds`, which name the target only if there are several.
pub fn per_target(kinds: &[&str], targets: &[String]) -> Vec<String> {
    let name = |kind: &str, target| {
        if targets.len() == 1 { kind.into() } else { format!("{kind}_{target}") }
    };
    targets.iter().flat_map(|target| kinds.iter().map(move |kind| name(kind, target))).collect()
}
