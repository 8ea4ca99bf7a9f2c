//! The console's events, which stand for signals on Windows.

use std::{
    io,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

/// Ctrl-C and Ctrl-Break come before it, and logging off and shutting down after it.
const CLOSE_EVENT: u32 = 2;

static CAME: AtomicBool = AtomicBool::new(false);

// SAFETY: this is the documented signature, and any function of that type is a valid handler.
#[link(name = "kernel32")]
unsafe extern "system" {
    safe fn SetConsoleCtrlHandler(handler: extern "system" fn(u32) -> i32, is_added: i32) -> i32;
}

/// While it lives, Ctrl-C, Ctrl-Break and the closing of the console are only noted.
pub struct Signals(());

impl Signals {
    pub fn catch() -> io::Result<Self> {
        match SetConsoleCtrlHandler(note, 1) {
            0 => Err(io::Error::last_os_error()),
            _ => Ok(Self(())),
        }
    }
}

pub fn any_came() -> bool {
    CAME.load(Ordering::Relaxed)
}

/// Ends the process with the status that Ctrl-C gives one that does not catch it.
pub fn die_of_any() {
    const STATUS_CONTROL_C_EXIT: u32 = 0xc000_013a;
    if any_came() {
        std::process::exit(STATUS_CONTROL_C_EXIT as i32);
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        SetConsoleCtrlHandler(note, 0);
    }
}

/// It runs on a thread of its own, and says that the event has been dealt with.
extern "system" fn note(event: u32) -> i32 {
    CAME.store(true, Ordering::Relaxed);
    if event < CLOSE_EVENT {
        return 1;
    }
    // The process would end as soon as this returned. Until then it has a few seconds to save.
    loop {
        thread::park();
    }
}
