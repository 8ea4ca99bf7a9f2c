//! Replaces a file so that a reader, or a crash, finds either the old one or the new one whole.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
    thread::sleep,
    time::{Duration, Instant},
};

/// How long a reader or a virus scanner is given to let go of the old file.
const PATIENCE: Duration = Duration::from_secs(3);

pub(super) fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Renaming onto a device or a link would replace that, and not what it leads to.
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return fs::write(path, bytes);
    }
    let path = &path.canonicalize().unwrap_or_else(|_| path.into());
    let folder =
        path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Made like any other file, since a temporary one would be private to its owner.
    let mut file = tempfile::Builder::new()
        .prefix(".kernstream-")
        .make_in(folder, |path| File::create_new(path))?;
    if let Ok(replaced) = path.metadata() {
        // Some file systems have no modes, which is no reason to lose a model.
        let _ = file.as_file().set_permissions(replaced.permissions());
    }
    file.as_file_mut().write_all(bytes)?;
    file.as_file().sync_all()?;
    let new = file.into_temp_path().keep()?;
    rename(&new, path).map_err(|error| {
        let hint =
            if may_be_open(&error) { "if another program has it open, close it; " } else { "" };
        io::Error::other(format!("{error}; {hint}the new file is {}", new.display()))
    })
}

fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let start = Instant::now();
    loop {
        match fs::rename(from, to) {
            Err(error) if may_be_open(&error) && start.elapsed() < PATIENCE => {
                sleep(PATIENCE / 100)
            }
            result => return result,
        }
    }
}

/// Windows may refuse to replace a file that is open, with "access denied" or "sharing violation".
fn may_be_open(error: &io::Error) -> bool {
    cfg!(windows) && matches!(error.raw_os_error(), Some(5 | 32))
}
