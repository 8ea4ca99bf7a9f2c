//! A CSV file that grows as a fit goes on. After a resume it ends as an unbroken run's would.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write},
    path::Path,
};

use kernstream::{
    Error, Result,
    job::Checkpoints,
    output::{self, OutputFile, OutputKind},
};
use serde::{Deserialize, Serialize};

use crate::{console::Console, files::Output, signals::Interruptible};

/// What becomes of the rows that the file has already.
#[derive(Clone, Copy, PartialEq)]
pub enum EarlierRows {
    Dropped,
    Kept,
    /// They are this run's own, and those past its checkpoint are dropped.
    Resumed,
}

/// How to tell which row of the input a record is about.
#[derive(Clone, Copy)]
pub enum Numbering<'a> {
    FirstCell,
    /// By counting from where the run began, which it notes if it has these checkpoints.
    Counted(&'a Checkpoints),
}

/// A place in the file, and the rows of the input that come before the record there.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Origin {
    offset: u64,
    rows_before: u64,
}

/// Says, beside a journal, that all after `origin` is from the run of one checkpoint.
#[derive(Serialize, Deserialize)]
struct OriginNote {
    checkpoint: String,
    origin: Origin,
}

pub struct Journal<'a> {
    output: Output,
    /// `None` for a pipe or a device.
    stored: Option<StoredJournal<'a>>,
    /// After resuming: whether the file may run ahead of the checkpoint.
    may_overrun: bool,
}

/// A journal on a disk.
struct StoredJournal<'a> {
    path: &'a Path,
    /// It shares its position with the one that is written to.
    file: File,
    header_end: Origin,
    numbering: Numbering<'a>,
}

impl<'a> Journal<'a> {
    /// With no `claim` it goes to standard output.
    pub fn open(
        claim: Option<&'a OutputFile>,
        write_header: impl FnOnce(&mut dyn Write) -> io::Result<()>,
        numbering: Numbering<'a>,
        earlier: EarlierRows,
    ) -> Result<Self> {
        let path = claim.map_or(Path::new("-"), OutputFile::path);
        let failed = |error| Error::io(path, error);
        let mut header = Vec::new();
        write_header(&mut header).map_err(failed)?;
        let pipe = match claim {
            Some(claim) if claim.is_plain() => {
                let stored = StoredJournal::open(claim, &header, numbering, earlier)?;
                let output = Output::new(path, stored.file.try_clone().map_err(failed)?);
                let may_overrun = earlier == EarlierRows::Resumed;
                return Ok(Self { output, stored: Some(stored), may_overrun });
            }
            Some(claim) => Interruptible::new(claim.open()?),
            None => Interruptible::new(io::stdout()),
        };
        let mut output = Output::new(path, pipe.map_err(failed)?);
        match output.try_write(|out| out.write_all(&header)) {
            // The first row finds it closed again, and by then there is a model to save.
            Err(error) if !error.is_broken_pipe() => Err(error),
            _ => Ok(Self { output, stored: None, may_overrun: false }),
        }
    }

    /// Writes the rows from `first` on, and flushes, so that a live reader sees each of them.
    pub fn write(
        &mut self,
        first: u64,
        console: &Console,
        write_rows: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        if let Some(stored) = self.stored.as_ref().filter(|_| self.may_overrun) {
            self.may_overrun = false;
            if let lacking @ 1.. = stored.resume_at(first)? {
                let path = stored.path.display();
                console.note(format_args!("{path} lacks {lacking} of the checkpoint's rows"));
            }
        }
        self.output.try_write(write_rows)
    }

    pub fn sync(&self) -> Result<()> {
        let Some(stored) = &self.stored else { return Ok(()) };
        output::sync(&stored.file).map_err(|error| stored.failed(error))
    }
}

impl<'a> StoredJournal<'a> {
    fn open(
        claim: &'a OutputFile,
        header: &[u8],
        numbering: Numbering<'a>,
        earlier: EarlierRows,
    ) -> Result<Self> {
        let header_end = Origin { offset: header.len() as u64, rows_before: 0 };
        let stored = Self { path: claim.path(), file: claim.open()?, header_end, numbering };
        let failed = |error| stored.failed(error);
        let mut start = Vec::new();
        if earlier != EarlierRows::Dropped {
            (&stored.file).take(header_end.offset).read_to_end(&mut start).map_err(failed)?;
        }
        if !header.starts_with(&start) {
            let path = stored.path.display();
            return Err(Error::Input(format!("{path} has other columns than this run writes")));
        }
        if start != header {
            stored.cut_at(0).and_then(|()| (&stored.file).write_all(header)).map_err(failed)?;
            stored.note(header_end)?;
        } else if earlier == EarlierRows::Kept {
            let end = stored.cut_before(header_end, u64::MAX).map_err(failed)?;
            stored.note(Origin { rows_before: 0, ..end })?;
        }
        Ok(stored)
    }

    /// Readies the file for the rows from `first` on, and returns how many before those it lacks.
    fn resume_at(&self, first: u64) -> Result<u64> {
        let end = match self.own_origin() {
            Some(origin) => self.cut_before(origin, first),
            None => self.cut_before(self.header_end, u64::MAX),
        };
        let end = end.map_err(|error| self.failed(error))?;
        let rows_before = first - 1;
        // An earlier checkpoint can still be resumed while the note stands.
        let origin = self.own_origin().filter(|_| end.rows_before == rows_before);
        self.note(origin.unwrap_or(Origin { rows_before, ..end }))?;
        let is_new = end.offset == self.header_end.offset;
        Ok(if is_new { 0 } else { rows_before.saturating_sub(end.rows_before) })
    }

    /// Drops the rows from `first` on, and a last one that was cut off. Returns the new end.
    fn cut_before(&self, mut end: Origin, first: u64) -> io::Result<Origin> {
        let mut lines = BufReader::new(&self.file);
        lines.seek(SeekFrom::Start(end.offset))?;
        let mut record = Vec::new();
        while lines.read_until(b'\n', &mut record)? > 0 && record.ends_with(b"\n") {
            // Text in quotes may span lines.
            if record.iter().filter(|&&byte| byte == b'"').count() % 2 == 1 {
                continue;
            }
            let row = match self.numbering {
                Numbering::FirstCell => first_cell(&record).unwrap_or(end.rows_before),
                Numbering::Counted(_) => end.rows_before + 1,
            };
            if row >= first {
                break;
            }
            end = Origin { offset: end.offset + record.len() as u64, rows_before: row };
            record.clear();
        }
        self.cut_at(end.offset).map(|()| end)
    }

    fn cut_at(&self, length: u64) -> io::Result<()> {
        self.file.set_len(length)?;
        (&self.file).seek(SeekFrom::End(0)).map(drop)
    }

    /// `None` if the file's last rows may be another run's, which are never dropped.
    fn own_origin(&self) -> Option<Origin> {
        let Numbering::Counted(checkpoints) = self.numbering else { return Some(self.header_end) };
        let OriginNote { checkpoint, origin } = read_note(&output::beside(self.path, "start"))?;
        let is_own = checkpoint == file_name(checkpoints.resume.as_deref()?);
        (is_own && origin.offset <= self.file.metadata().ok()?.len()).then_some(origin)
    }

    fn note(&self, origin: Origin) -> Result<()> {
        const KIND: OutputKind = OutputKind {
            name: "a note of where answers start",
            recognizes: |path| Ok(read_note(path).is_some()),
        };
        let Numbering::Counted(checkpoints) = self.numbering else { return Ok(()) };
        let path = output::beside(self.path, "start");
        let failed = |error| Error::io(&path, error);
        let Some(checkpoint) = checkpoints.destination().map(file_name) else {
            return read_note(&path).map_or(Ok(()), |_| fs::remove_file(&path).map_err(failed));
        };
        let json = serde_json::to_vec(&OriginNote { checkpoint, origin });
        OutputFile::claim(&path, KIND)?.replace(&json.map_err(|error| failed(error.into()))?)
    }

    fn failed(&self, error: io::Error) -> Error {
        Error::io(self.path, error)
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn read_note(path: &Path) -> Option<OriginNote> {
    serde_json::from_reader(BufReader::new(File::open(path).ok()?)).ok()
}

fn first_cell(record: &[u8]) -> Option<u64> {
    String::from_utf8_lossy(record).split(',').next()?.parse().ok()
}
