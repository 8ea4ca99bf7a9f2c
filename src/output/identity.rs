//! Knows a file again under any name or link.

use std::{
    io,
    path::{Path, PathBuf},
};

use same_file::Handle;

use crate::{Error, Result};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// The files that a run reads and writes, so that no output is one of the others.
#[derive(Debug)]
pub struct FilesInUse(Vec<Identity>);

impl FilesInUse {
    /// Starts from the run's inputs, among which `-` is standard input.
    pub fn of_inputs<'a>(inputs: impl IntoIterator<Item = &'a Path>) -> Self {
        let identity = |path: &Path| match path.to_str() {
            Some("-") => Handle::stdin().ok().map(Identity::File),
            _ => Identity::of(path),
        };
        Self(inputs.into_iter().filter_map(identity).collect())
    }

    /// Adds the output that `setting` names.
    ///
    /// # Errors
    /// If it is in use already, is a folder, or lies in a folder that does not exist.
    pub fn add(&mut self, setting: &'static str, path: &Path) -> Result<()> {
        let problem = match Identity::of(path) {
            _ if path.is_dir() => "is a folder",
            None if path.exists() => return Ok(()),
            None => "is in a folder that does not exist",
            Some(identity) if self.0.contains(&identity) => {
                "is also another of this command's files, and would overwrite it"
            }
            Some(identity) => {
                self.0.push(identity);
                return Ok(());
            }
        };
        Err(Error::setting(setting, format!("{} {problem}", path.display())))
    }
}

/// Whether two paths lead to one file, which need not exist yet.
pub fn are_one_file(one: &Path, other: &Path) -> bool {
    Identity::of(one).is_some_and(|one| Some(one) == Identity::of(other))
}

#[derive(Debug, PartialEq)]
enum Identity {
    File(Handle),
    /// A file that cannot be opened, or does not exist yet.
    Place(PathBuf),
}

impl Identity {
    /// `None` for a pipe or a device, which are not opened, and in a folder that does not exist.
    fn of(path: &Path) -> Option<Self> {
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return None;
        }
        Handle::from_path(path).ok().map(Self::File).or_else(|| {
            let target = follow_links(path).ok()?;
            let folder = target.parent()?.canonicalize().ok()?;
            Some(Self::Place(folder.join(target.file_name()?)))
        })
    }
}

/// The absolute path that a link leads to. Unlike `canonicalize`, it needs no file to be there.
pub(super) fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let Ok(target) = path.read_link() else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(io::Error::new(io::ErrorKind::InvalidInput, "its links go round in a circle"))
}
