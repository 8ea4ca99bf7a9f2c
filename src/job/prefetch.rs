//! Reads on a thread of its own, so that reading overlaps with computing.

use std::{
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use super::Samples;
use crate::{
    Error, Result, Schema,
    data::{Batch, Notice},
};

/// The batches that the reader may be ahead by.
const READ_AHEAD: usize = 4;
/// Batches that are waiting are joined up to this many inputs, which the engines take faster.
const JOINED_VALUES: usize = 1 << 15;
/// How long the caller is kept from its checkpoints and signals while no row arrives.
const PATIENCE: Duration = Duration::from_millis(100);
/// How often an endless stream reports what it skipped and imputed.
const NOTICE_PERIOD: Duration = Duration::from_secs(600);

/// The samples that had arrived, possibly none.
#[derive(Debug, Default)]
pub struct Prefetched {
    /// The samples.
    pub batch: Batch,
    /// The schema, whose imputed values follow a stream's first rows.
    pub schema: Option<Schema>,
    /// What the reader has to say.
    pub notices: Vec<Notice>,
    /// Set when no more will come: whether the input ended or failed after these samples.
    pub end: Option<Result<()>>,
    /// Whether the last sample comes from a stream's last line, and that has no line end.
    pub(super) is_cut: bool,
}

/// Samples that are being read ahead.
#[derive(Debug)]
pub struct Prefetch {
    receiver: Receiver<Prefetched>,
    /// One that was only looked at.
    next: Option<Prefetched>,
}

impl Prefetch {
    /// The thread is never joined, as it may be waiting on a pipe when the process ends.
    pub fn start(mut samples: Samples) -> Result<Self> {
        let (sender, receiver) = mpsc::sync_channel(READ_AHEAD);
        let read = move || {
            let mut reported = Instant::now();
            loop {
                let (batch, end) = match samples.next() {
                    Some(Ok(batch)) => (batch, None),
                    Some(Err(error)) => (Batch::default(), Some(Err(error))),
                    None => (Batch::default(), Some(Ok(()))),
                };
                let is_last = end.is_some();
                let mut notices = Vec::new();
                if is_last || reported.elapsed() > NOTICE_PERIOD {
                    notices = samples.take_notices();
                    reported = Instant::now();
                }
                let schema = Some(samples.schema().clone());
                let is_cut = batch.rows > 0 && samples.is_cut();
                let prefetched = Prefetched { batch, schema, notices, end, is_cut };
                if sender.send(prefetched).is_err() || is_last {
                    break;
                }
            }
        };
        match thread::Builder::new().name("reader".into()).spawn(read) {
            Ok(_) => Ok(Self { receiver, next: None }),
            Err(error) => Err(Error::io("the reader's thread", error)),
        }
    }

    /// Waits briefly for samples, and takes what there is.
    pub fn receive(&mut self) -> Result<Prefetched> {
        let mut all =
            match self.next.take().map_or_else(|| self.receiver.recv_timeout(PATIENCE), Ok) {
                Ok(prefetched) => prefetched,
                Err(RecvTimeoutError::Timeout) => return Ok(Prefetched::default()),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::Input("the reader stopped before the input's end".into()));
                }
            };
        while all.batch.inputs.len() < JOINED_VALUES {
            let Ok(next) = self.receiver.try_recv() else { break };
            all.batch.append(next.batch);
            all.notices.extend(next.notices);
            all.schema = next.schema;
            all.end = next.end;
            all.is_cut |= next.is_cut;
        }
        Ok(all)
    }

    /// Whether more has arrived already.
    pub(super) fn has_more(&mut self) -> bool {
        self.next = self.next.take().or_else(|| self.receiver.try_recv().ok());
        self.next.is_some()
    }
}
