//! The prediction made before each sample, as CSV.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
};

use kernstream::{
    Error,
    data::CsvWriter,
    tune::{Layout, Trace},
};

use crate::{
    console::Console,
    failure::Outcome,
    files::{self, Output},
};

pub struct TraceFile {
    output: Option<Output>,
    targets: usize,
    /// After resuming: a file that may run ahead of the checkpoint, until it has been cut back.
    overrun: Option<PathBuf>,
}

impl TraceFile {
    /// A resumed run adds to the trace that it finds, which ends as an unbroken run's would.
    pub fn open(
        path: Option<&Path>,
        layout: &Layout,
        is_resumed: bool,
        console: &Console,
    ) -> Outcome<Self> {
        let mut file = Self { output: None, targets: layout.targets(), overrun: None };
        let Some(path) = path else { return Ok(file) };
        let has_rows = path.metadata().is_ok_and(|found| found.is_file() && found.len() > 0);
        if is_resumed && !files::is_stdout(path) {
            if has_rows {
                (file.output, file.overrun) = (Some(Output::append(path)?), Some(path.into()));
                return Ok(file);
            }
            console.note(format_args!("{} is new, so it starts at the checkpoint", path.display()));
        }
        let targets = layout.schema().map_or(&[][..], |schema| schema.targets());
        file.output.insert(Output::create(path)?).write(|out| {
            let mut csv = CsvWriter::new(out);
            csv.text("t")?;
            for name in files::per_target(&["target", "prediction"], targets) {
                csv.text(&name)?;
            }
            csv.end_row()
        })?;
        Ok(file)
    }

    /// Writes nothing from now on.
    pub fn close(&mut self) {
        self.output = None;
    }

    /// Writes and flushes, so that a live reader sees each row and no checkpoint is ahead of it.
    pub fn write(&mut self, trace: &Trace) -> Outcome {
        let Some(output) = self.output.as_mut().filter(|_| !trace.targets.is_empty()) else {
            return Ok(());
        };
        if let Some(path) = self.overrun.take() {
            cut_before(&path, trace.first).map_err(|error| Error::io(path, error))?;
        }
        let rows = trace.targets.chunks(self.targets).zip(trace.predictions.chunks(self.targets));
        output.write(|out| {
            let mut csv = CsvWriter::new(out);
            for (t, (targets, predictions)) in (trace.first..).zip(rows) {
                csv.number(t as f64)?;
                for (&target, &prediction) in targets.iter().zip(predictions) {
                    csv.number(target)?.number(prediction)?;
                }
                csv.end_row()?;
            }
            Ok(())
        })
    }
}

/// Drops the rows from sample `first` on, and a last one that was cut off.
fn cut_before(path: &Path, first: u64) -> io::Result<()> {
    let file = File::options().read(true).write(true).open(path)?;
    let (mut lines, mut line, mut kept) = (BufReader::new(&file), String::new(), 0);
    while lines.read_line(&mut line)? > 0 && line.ends_with('\n') {
        if line.split(',').next().and_then(|t| t.parse().ok()).is_some_and(|t: u64| t >= first) {
            break;
        }
        kept += line.len() as u64;
        line.clear();
    }
    file.set_len(kept)
}
