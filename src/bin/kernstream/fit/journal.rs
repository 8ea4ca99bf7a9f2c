//! A CSV file that grows as a fit goes on. After a resume it ends as an unbroken run's would.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
};

use kernstream::{Error, Result};

use crate::{
    console::Console,
    files::{self, Output},
};

/// The row, counted from 1, that a record is about, given the row of the record before it.
pub type RowOf = fn(record: &[u8], before: u64) -> u64;

pub struct Journal {
    output: Output,
    header: Vec<u8>,
    row_of: RowOf,
    /// After resuming: a file that may run ahead of the checkpoint, until it has been cut back.
    overrun: Option<PathBuf>,
}

impl Journal {
    pub fn open(
        path: &Path,
        write_header: impl FnOnce(&mut dyn Write) -> io::Result<()>,
        row_of: RowOf,
        is_resumed: bool,
        console: &Console,
    ) -> Result<Self> {
        let mut header = Vec::new();
        write_header(&mut header).map_err(|error| Error::io(path, error))?;
        if is_resumed && !files::is_stdout(path) {
            if path.metadata().is_ok_and(|found| found.is_file() && found.len() > 0) {
                let output = Output::append(path)?;
                let overrun = Some(path.into());
                return Ok(Self { output, header, row_of, overrun });
            }
            console.note(format_args!("{} is new, so it starts at the checkpoint", path.display()));
        }
        let mut output = Output::create(path)?;
        match output.try_write(|out| out.write_all(&header)) {
            // The first row finds it closed again, and by then there is a model to save.
            Err(error) if !error.is_broken_pipe() => Err(error),
            _ => Ok(Self { output, header, row_of, overrun: None }),
        }
    }

    /// Refuses to add to a file that began with other columns.
    pub fn require_own_header(&self) -> Result<()> {
        let Some(path) = &self.overrun else { return Ok(()) };
        let mut start = Vec::new();
        File::open(path)
            .and_then(|file| file.take(self.header.len() as u64).read_to_end(&mut start))
            .map_err(|error| Error::io(path, error))?;
        let problem = format!("{} has other columns than this run writes", path.display());
        self.header.starts_with(&start).then_some(()).ok_or(Error::Input(problem))
    }

    /// Writes the rows from `first` on, and flushes, so that a live reader sees each of them and no
    /// checkpoint is ahead of the file.
    pub fn write(
        &mut self,
        first: u64,
        console: &Console,
        write_rows: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        if let Some(path) = self.overrun.take() {
            let last = self.cut_before(&path, first).map_err(|error| Error::io(&path, error))?;
            if last.is_none() {
                self.output.try_write(|out| out.write_all(&self.header))?;
            }
            if let lacking @ 1.. = first.saturating_sub(last.unwrap_or(0) + 1) {
                let path = path.display();
                console.note(format_args!("{path} lacks {lacking} of the checkpoint's rows"));
            }
        }
        self.output.try_write(write_rows)
    }

    /// Drops the rows from `first` on, and a last one that was cut off. Returns the last row that is
    /// left: 0 for the header alone, and `None` for nothing at all.
    fn cut_before(&self, path: &Path, first: u64) -> io::Result<Option<u64>> {
        let file = File::options().read(true).write(true).open(path)?;
        let mut lines = BufReader::new(&file);
        let mut record = Vec::new();
        let mut kept = 0;
        let mut last = None;
        while lines.read_until(b'\n', &mut record)? > 0 && record.ends_with(b"\n") {
            // Text in quotes may span lines.
            if record.iter().filter(|&&byte| byte == b'"').count() % 2 == 1 {
                continue;
            }
            let row = last.map_or(0, |before| (self.row_of)(&record, before));
            if row >= first {
                break;
            }
            kept += record.len() as u64;
            last = Some(row);
            record.clear();
        }
        file.set_len(kept).map(|()| last)
    }
}
