//! The signals of Unix.

use std::{
    ffi::c_int,
    io,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use signal_hook::{
    consts::{SIGINT, SIGTERM},
    flag, low_level,
};

/// The last signal that was noted, or 0.
static CAME: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// While it lives, Ctrl-C, SIGTERM and SIGHUP are only noted.
pub struct Signals {
    /// Once set, they end the process again.
    released: Arc<AtomicBool>,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        let released = Arc::<AtomicBool>::default();
        for signal in [SIGINT, SIGTERM].into_iter().chain(hangup()) {
            flag::register_conditional_default(signal, released.clone())?;
            flag::register_usize(signal, CAME.clone(), signal as usize)?;
        }
        Ok(Self { released })
    }
}

pub fn any_came() -> bool {
    CAME.load(Ordering::Relaxed) != 0
}

/// Ends the process as the noted signal would have, which tells a shell to leave its loop.
pub fn die_of_any() {
    if any_came() {
        let _ = low_level::emulate_default_handler(CAME.load(Ordering::Relaxed) as c_int);
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        self.released.store(true, Ordering::Relaxed);
    }
}

/// SIGHUP, unless the run was started to outlive it, as by `nohup`.
fn hangup() -> Option<c_int> {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    let action = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action);
        action
    };
    (action.sa_sigaction != libc::SIG_IGN).then_some(libc::SIGHUP)
}
