//! Replaces a file so that a reader, or a crash, finds either the old one or the new one whole.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
    thread::sleep,
    time::{Duration, Instant},
};

/// How long a reader or a virus scanner is given to let go of the old file.
const PATIENCE: Duration = Duration::from_secs(3);
/// macOS's `ENOTTY` and `ENOTSUP`, which have no kind of their own.
const UNSUPPORTED_ON_MACOS: [i32; 2] = [25, 45];

pub(super) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let new = temporary(path);
    let mut file = File::create_new(&new)?;
    if let Ok(replaced) = path.metadata() {
        // Some file systems have no modes, which is no reason to lose a model.
        let _ = file.set_permissions(replaced.permissions());
    }
    let written = file.write_all(bytes).and_then(|()| sync(&file));
    drop(file);
    written.inspect_err(|_| remove_leftover(path))?;
    rename(&new, path).map_err(|error| {
        // Under its temporary name, the next run would remove it.
        let spare = super::unused_beside(path, "new");
        let kept = if fs::rename(&new, &spare).is_ok() { spare } else { new };
        let hint =
            if may_be_open(&error) { "if another program has it open, close it; " } else { "" };
        io::Error::other(format!("{error}; {hint}the new file is {}", kept.display()))
    })?;
    sync_folder(path);
    Ok(())
}

pub(super) fn remove_leftover(path: &Path) {
    let _ = fs::remove_file(temporary(path));
}

/// Waits until a file is on the disk, where its file system can say so. Some network mounts cannot.
pub fn sync(file: &File) -> io::Result<()> {
    let is_unsupported = |error: &io::Error| {
        matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput)
            || (cfg!(target_os = "macos")
                && error.raw_os_error().is_some_and(|code| UNSUPPORTED_ON_MACOS.contains(&code)))
    };
    file.sync_all().or_else(|error| if is_unsupported(&error) { Ok(()) } else { Err(error) })
}

/// Makes a file's name last through a power cut. Windows cannot open a folder, and has no need to.
pub(super) fn sync_folder(path: &Path) {
    if let Some(Ok(folder)) = path.parent().map(File::open) {
        let _ = folder.sync_all();
    }
}

/// It depends on the name alone, so that whoever holds the lock can clear up after a killed run.
fn temporary(path: &Path) -> PathBuf {
    let name = path.file_name().unwrap_or_default();
    path.with_file_name(format!(".kernstream-{:08x}", crc32fast::hash(name.as_encoded_bytes())))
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
