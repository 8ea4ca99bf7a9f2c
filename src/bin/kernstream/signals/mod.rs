//! Makes the signals that would end a run wait for it to save.

mod pipe;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub use pipe::Interruptible;
pub use system::{Signals, any_came, die_of_any};
