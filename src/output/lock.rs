//! Keeps a second run from an output.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use fs4::{FileExt, TryLockError};
use same_file::Handle;

/// A locked file beside an output, since each save replaces the output itself. The system
/// releases the lock however its process ends.
#[derive(Debug)]
pub struct Lock {
    path: PathBuf,
    _file: Handle,
}

impl Lock {
    /// `None` if another has it.
    pub fn beside(output: &Path) -> io::Result<Option<Self>> {
        let path = super::beside(output, "lock");
        let mut tries = 0;
        loop {
            // Windows will not lock a file that is open only for appending.
            let file = File::options().read(true).append(true).create(true).open(&path)?;
            // On a file system that has no locks, a run is better unguarded than refused.
            if matches!(FileExt::try_lock(&file), Err(TryLockError::WouldBlock)) {
                return Ok(None);
            }
            // The last owner may have removed the file just after it was opened here. Some file
            // systems never know a file again.
            let file = Handle::from_file(file)?;
            tries += 1;
            if tries == 10 || Handle::from_path(&path).is_ok_and(|named| named == file) {
                return Ok(Some(Self { path, _file: file }));
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // One that has contents is somebody's own file of that name.
        if self.path.metadata().is_ok_and(|found| found.len() == 0) {
            let _ = fs::remove_file(&self.path);
        }
    }
}
