//! The one owner of output files.
//!
//! A path is *claimed* before any work. The claim is refused if the file holds something of another
//! kind, or if another run has claimed it. The file is then replaced atomically and durably.
//!
//! ```
//! use kernstream::output::{OutputFile, OutputKind};
//!
//! let folder = tempfile::tempdir()?;
//! let data = folder.path().join("data.csv");
//! std::fs::write(&data, "x,y\n1,2\n")?;
//! assert!(OutputFile::claim(&data, OutputKind::MODEL).is_err());
//! # Ok::<(), std::io::Error>(())
//! ```

mod atomic;
mod identity;
mod lock;

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

pub use atomic::sync;
pub use identity::{FilesInUse, are_one_file};

use self::{identity::follow_links, lock::Lock};
use crate::{Error, Result, archive::Archive};

/// What an output holds. It replaces only an empty file, or one of its own kind.
#[derive(Clone, Copy, Debug)]
pub struct OutputKind {
    /// How a message names it, such as "a model".
    pub name: &'static str,
    /// Whether a file that is not empty is of this kind.
    pub recognizes: fn(&Path) -> io::Result<bool>,
}

impl OutputKind {
    /// A finished model.
    pub const MODEL: Self = Self {
        name: "a model",
        recognizes: |path| Ok(Archive::is_checkpoint_at(path)? == Some(false)),
    };
    /// The checkpoint of a fit or a study.
    pub const CHECKPOINT: Self = Self {
        name: "a checkpoint",
        recognizes: |path| Ok(Archive::is_checkpoint_at(path)? == Some(true)),
    };
    /// Either of those.
    const ARCHIVE: Self = Self {
        name: "a model or a checkpoint",
        recognizes: |path| Ok(Archive::is_checkpoint_at(path)?.is_some()),
    };
}

/// The sole right to write to a path, until it is dropped or its process ends.
#[derive(Debug)]
pub struct OutputFile {
    /// As the user gave it.
    path: PathBuf,
    /// Where its links lead. Renaming onto a link would replace the link.
    target: PathBuf,
    /// `None` for a pipe or a device, which is written to as it is.
    lock: Option<Lock>,
}

impl OutputFile {
    /// Claims a path, and removes what a killed run left beside it.
    ///
    /// # Errors
    /// An [`Error::Io`] of the kind `AlreadyExists` if the file holds something else, and of the kind
    /// `ResourceBusy` if another run has it.
    pub fn claim(path: &Path, kind: OutputKind) -> Result<Self> {
        Self::try_claim(path, kind).map_err(|error| Error::io(path, error))
    }

    /// The same, with those two refusals as errors of the `setting` that gave the path.
    pub fn claim_for(setting: &'static str, path: &Path, kind: OutputKind) -> Result<Self> {
        Self::try_claim(path, kind).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists | ErrorKind::ResourceBusy => {
                Error::setting(setting, format!("{}: {error}", path.display()))
            }
            _ => Error::io(path, error),
        })
    }

    fn try_claim(path: &Path, kind: OutputKind) -> io::Result<Self> {
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return Ok(Self { path: path.into(), target: path.into(), lock: None });
        }
        let target = follow_links(path)?;
        let busy = || io::Error::new(ErrorKind::ResourceBusy, "another run is saving to it");
        let lock = Lock::beside(&target)?.ok_or_else(busy)?;
        let file = Self { path: path.into(), target, lock: Some(lock) };
        if file.has_contents() && !(kind.recognizes)(&file.target)? {
            let problem = format!(
                "it is not {}, and is not overwritten: name another file, or remove it first",
                kind.name
            );
            return Err(io::Error::new(ErrorKind::AlreadyExists, problem));
        }
        atomic::remove_leftover(&file.target);
        Ok(file)
    }

    /// The path as it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it is a file on a disk, or will be, and not a pipe or a device.
    pub fn is_plain(&self) -> bool {
        self.lock.is_some()
    }

    /// Whether replacing it would lose anything.
    pub fn has_contents(&self) -> bool {
        self.is_plain() && self.target.metadata().is_ok_and(|found| found.len() > 0)
    }

    /// Writes the whole file. A reader, a crash or a full disk finds the old one or the new one.
    pub fn replace(&self, bytes: &[u8]) -> Result<()> {
        let written = if self.is_plain() {
            atomic::replace(&self.target, bytes)
        } else {
            fs::write(&self.target, bytes)
        };
        written.map_err(|error| Error::io(&self.path, error))
    }

    /// Opens it as it stands, at its start, for a file that grows as a run goes on.
    pub fn open(&self) -> Result<File> {
        let mut options = File::options();
        options.read(self.is_plain()).write(true).create(true).truncate(false);
        let file = options.open(&self.target).map_err(|error| Error::io(&self.path, error))?;
        if self.is_plain() {
            atomic::sync_folder(&self.target);
        }
        Ok(file)
    }

    /// Claims a new file beside it, `NAME.partial`, for a result that must not take its place.
    pub fn spare(&self, kind: OutputKind) -> Result<Self> {
        Self::claim(&unused_beside(&self.path, "partial"), kind)
    }
}

/// Saves a model or a checkpoint, with a claim that lasts only as long as that takes.
pub(crate) fn save(archive: &Archive, path: impl AsRef<Path>) -> Result<()> {
    OutputFile::claim(path.as_ref(), OutputKind::ARCHIVE)?.replace(&archive.to_bytes()?)
}

/// The path with a further extension, as `m.lock` is to `m`.
pub fn beside(path: &Path, extension: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(format!(".{extension}"));
    name.into()
}

/// The same, numbered if that name is taken.
fn unused_beside(path: &Path, extension: &str) -> PathBuf {
    let mut candidate = beside(path, extension);
    let mut number = 1;
    while candidate.symlink_metadata().is_ok() {
        number += 1;
        candidate = beside(path, &format!("{extension}-{number}"));
    }
    candidate
}
