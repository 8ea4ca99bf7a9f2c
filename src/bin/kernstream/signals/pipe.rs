//! Writes to a pipe whose reader may stall, in a way that a signal can end.

use std::{
    io::{self, ErrorKind, Write},
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread,
    time::Duration,
};

/// How long a reader may keep a write waiting, once a signal has come.
const PATIENCE: Duration = Duration::from_secs(1);

/// A thread of its own does the waiting. A reader that is given up on counts as gone.
pub struct Interruptible {
    /// `None` once the reader has been given up on.
    pending: Option<Sender<Vec<u8>>>,
    written: Receiver<io::Result<()>>,
}

impl Interruptible {
    /// The thread is never joined, as it may still be waiting when the process ends.
    pub fn new(mut pipe: impl Write + Send + 'static) -> io::Result<Self> {
        let (pending, chunks) = mpsc::channel::<Vec<u8>>();
        let (report, written) = mpsc::channel();
        thread::Builder::new().name("writer".into()).spawn(move || {
            let mut outcomes =
                chunks.iter().map(|chunk| pipe.write_all(&chunk).and_then(|()| pipe.flush()));
            outcomes.try_for_each(|outcome| report.send(outcome))
        })?;
        Ok(Self { pending: Some(pending), written })
    }
}

impl Write for Interruptible {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.pending.as_ref().and_then(|pending| pending.send(bytes.to_vec()).ok());
        sent.ok_or(ErrorKind::BrokenPipe)?;
        loop {
            match self.written.recv_timeout(PATIENCE) {
                Ok(outcome) => return outcome.map(|()| bytes.len()),
                Err(RecvTimeoutError::Timeout) if !super::any_came() => {}
                Err(_) => {
                    self.pending = None;
                    return Err(ErrorKind::BrokenPipe.into());
                }
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
