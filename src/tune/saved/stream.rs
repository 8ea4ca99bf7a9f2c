//! The checkpoint of a stream.

use std::path::Path;

use super::{FileKind, read_errors, write_errors};
use crate::{
    Compute, Result,
    archive::{Archive, ensure},
    output,
    tune::{
        layout::Layout,
        model::{MAX_DELAY, Regressor},
        online::{DelayedRows, Stream, StreamRecord},
        rows::{RowBuffer, Rows},
        settings::Settings,
        validate::PrequentialScorer,
    },
};

impl Stream {
    /// Writes a checkpoint, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        output::save(&self.to_archive()?, path)
    }

    /// The bytes that [`Stream::save`] writes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.to_archive()?.to_bytes()
    }

    /// The stream as it stood. Unlike a [resumed](Self::resume) one, it is fed only new rows.
    pub fn from_bytes(bytes: &[u8], compute: &Compute) -> Result<Self> {
        Self::from_archive(&Archive::from_bytes(bytes)?, compute)
    }

    pub(crate) fn to_archive(&self) -> Result<Archive> {
        let mut archive = FileKind::Stream.archive()?;
        archive.put("log", &self.log)?;
        if let Some(interval) = &self.log.metrics.interval {
            let mut own = Archive::default();
            write_errors(&mut own, &interval.errors)?;
            archive.nest("gauge", own);
        }
        if let Some(DelayedRows { rows, scorer }) = &self.waiting {
            let mut own = Archive::default();
            let mut table = RowBuffer::new(0, 0);
            rows.iter().for_each(|row| table.extend(row.rows()));
            write_rows(&mut own, &table);
            own.put("tally", scorer)?;

            archive.nest("waiting", own);
        }
        match &self.regressor {
            Some(regressor) => regressor.write_state(&mut archive)?,
            None => write_rows(&mut archive, &self.first_rows),
        }
        Ok(archive)
    }

    /// Carries on from a checkpoint, and refuses settings other than those it was made with. Feed it
    /// from the first row again: see [`Stream::learn`].
    pub fn resume(path: impl AsRef<Path>, settings: &Settings, compute: &Compute) -> Result<Self> {
        let mut stream = Self::from_archive(&Archive::load(path)?, compute)?;
        settings.require_same(&stream.log.settings.clone().unwrap_or_default())?;
        stream.replay = (stream.samples() > 0).then_some((0, 0));
        Ok(stream)
    }

    pub(super) fn from_archive(archive: &Archive, compute: &Compute) -> Result<Self> {
        FileKind::Stream.require(archive)?;
        let mut log: StreamRecord = archive.get("log")?;
        log.layout.check()?;
        let plan = log.plan()?;
        let outputs = log.layout.targets();
        ensure(log.scorer.fits(1, outputs), "log")?;
        if let Some(interval) = &mut log.metrics.interval {
            interval.errors = read_errors(archive.child("gauge")?, outputs)?;
        }
        let mut stream = Self::with(log, plan, None, compute.clone());
        if archive.child("learner").is_ok() {
            let regressor = Regressor::read_state(archive, compute)?;
            ensure(regressor.layout() == stream.layout(), "log")?;
            stream.regressor = Some(regressor);
        } else {
            stream.first_rows = read_rows(archive, stream.layout())?.to_buffer();
            ensure(stream.first_rows.len() < stream.warm_up().max(1), "warm-up")?;
        }
        if stream.log.delay > 0 {
            let own = archive.child("waiting")?;
            let rows = read_rows(own, stream.layout())?;
            let scorer = own.get::<PrequentialScorer>("tally")?;
            ensure(scorer.fits(1, outputs) && stream.log.delay <= MAX_DELAY, "waiting")?;
            let rows = (0..rows.len()).map(|row| rows.slice(row..row + 1).to_buffer()).collect();
            stream.waiting = Some(DelayedRows { rows, scorer });
        }
        Ok(stream)
    }
}

fn write_rows(archive: &mut Archive, rows: &RowBuffer) {
    archive.put_array("inputs", &rows.inputs);
    archive.put_array("targets", &rows.targets);
    archive.put_array("weights", &rows.weights);
}

fn read_rows<'a>(archive: &'a Archive, layout: &Layout) -> Result<Rows<'a>> {
    let rows = Rows::new(archive.array("inputs")?, archive.array("targets")?);
    layout.admit(rows.with_weights(archive.array("weights")?))
}
