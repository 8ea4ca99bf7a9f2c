//! The prediction made before each sample, as CSV.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
};

use kernstream::{
    Error, Result,
    data::CsvWriter,
    tune::{Layout, Trace},
};

use crate::{
    console::Console,
    files::{self, Output},
};

pub struct TraceFile {
    output: Output,
    columns: Vec<String>,
    /// After resuming: a file that may run ahead of the checkpoint, until it has been cut back.
    overrun: Option<PathBuf>,
}

impl TraceFile {
    /// A resumed run adds to the trace that it finds, which ends as an unbroken run's would.
    pub fn open(path: &Path, layout: &Layout, is_resumed: bool, console: &Console) -> Result<Self> {
        let columns = files::per_target(&["target", "prediction"], layout.columns()?.targets());
        if is_resumed && !files::is_stdout(path) {
            if path.metadata().is_ok_and(|found| found.is_file() && found.len() > 0) {
                return Ok(Self {
                    output: Output::append(path)?,
                    columns,
                    overrun: Some(path.into()),
                });
            }
            console.note(format_args!("{} is new, so it starts at the checkpoint", path.display()));
        }
        let mut file = Self { output: Output::create(path)?, columns, overrun: None };
        match file.write_header() {
            // The first row finds it closed again, and by then there is a model to save.
            Err(error) if !error.is_broken_pipe() => Err(error),
            _ => Ok(file),
        }
    }

    /// Writes and flushes, so that a live reader sees each row and no checkpoint is ahead of it.
    pub fn write(&mut self, trace: &Trace, console: &Console) -> Result<()> {
        if let Some(path) = self.overrun.take() {
            let last = cut_before(&path, trace.first).map_err(|error| Error::io(&path, error))?;
            last.map_or_else(|| self.write_header(), |_| Ok(()))?;
            if let next = last.unwrap_or(0) + 1
                && next < trace.first
            {
                let (path, last) = (path.display(), trace.first - 1);
                console.note(format_args!(
                    "{path} lacks the samples {next} to {last}, which the checkpoint has learned"
                ));
            }
        }
        let width = self.columns.len() / 2;
        let rows = trace.targets.chunks(width).zip(trace.predictions.chunks(width));
        self.output.try_write(|out| {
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

    fn write_header(&mut self) -> Result<()> {
        self.output.try_write(|out| {
            let mut csv = CsvWriter::new(out);
            csv.text("t")?;
            self.columns.iter().try_for_each(|name| csv.text(name).map(drop))?;
            csv.end_row()
        })
    }
}

/// Drops the rows from sample `first` on, and a last one that was cut off. Returns the last sample
/// that is left: 0 for the header alone, and `None` for nothing at all.
fn cut_before(path: &Path, first: u64) -> io::Result<Option<u64>> {
    let file = File::options().read(true).write(true).open(path)?;
    let (mut lines, mut line, mut kept, mut last) = (BufReader::new(&file), Vec::new(), 0, None);
    while lines.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        let t = String::from_utf8_lossy(&line)
            .split(',')
            .next()
            .and_then(|t| t.parse().ok())
            .unwrap_or(0);
        if t >= first {
            break;
        }
        (kept, last) = (kept + line.len() as u64, Some(t));
        line.clear();
    }
    file.set_len(kept).map(|()| last)
}
