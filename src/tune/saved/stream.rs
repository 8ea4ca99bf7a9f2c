//! The checkpoint of a stream.

use std::path::Path;

use super::{FileKind, format_2};
use crate::{
    Compute, Error, Result,
    archive::{Archive, ensure},
    output,
    tune::{
        layout::Layout,
        model::Regressor,
        online::{EarlierAnswer, LateRow, Phase, SortedRows, Stream, StreamRecord},
        rows::{RowBuffer, Rows},
        settings::Settings,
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
        let (ids, asked): (Vec<u64>, Vec<&LateRow>) = self.late.asked().unzip();
        archive.put("ids", &ids)?;
        archive.nest("asked", write_late_rows(asked.into_iter())?);
        archive.nest("delayed", write_late_rows(self.late.delayed.iter())?);
        if let Some(sorted) = &self.sorted {
            archive.nest("sorted", sorted.to_archive()?);
        }
        match &self.phase {
            Phase::Collecting(_, rows) => write_rows(&mut archive, rows),
            Phase::Learning(regressor) => regressor.write_state(&mut archive)?,
        }
        Ok(archive)
    }

    /// Carries on from a checkpoint, and refuses settings other than those it was made with. Feed it
    /// from the first row again: see [`Stream::learn`].
    pub fn resume(path: impl AsRef<Path>, settings: &Settings, compute: &Compute) -> Result<Self> {
        let mut stream = Self::from_archive(&Archive::load(path)?, compute)?;
        let StreamRecord { settings: own, after_fit, .. } = stream.log.clone();
        settings.require_same(&own.or(after_fit.map(|it| it.request)).unwrap_or_default())?;
        stream.replay = (stream.samples() > 0).then_some((0, 0));
        Ok(stream)
    }

    pub(super) fn from_archive(archive: &Archive, compute: &Compute) -> Result<Self> {
        FileKind::Stream.require(archive)?;
        let log: StreamRecord = archive.get("log")?;
        let layout = log.layout.clone();
        layout.check()?;
        ensure(log.scorer.fits(1, layout.targets()), "log")?;
        let plan = log.plan()?;
        let warm_up = plan.as_ref().map_or(0, |plan| plan.warm_up());
        let phase = if archive.child("learner").is_ok() {
            let regressor = Regressor::read_state(archive, compute)?;
            ensure(*regressor.layout() == layout, "log")?;
            Phase::Learning(regressor.into())
        } else {
            let plan = plan.ok_or_else(|| Error::ModelFile("it holds no learner".into()))?;
            Phase::Collecting(plan.into(), read_rows(archive, &layout)?.to_buffer())
        };
        let mut stream = Self::with(log, phase, warm_up, compute.clone());
        stream.late.delayed = match archive.child("delayed") {
            Ok(delayed) => read_late_rows(delayed, &layout)?.into(),
            Err(_) => format_2::delayed_rows(archive, &stream)?.into(),
        };
        if let Ok(asked) = archive.child("asked") {
            let ids: Vec<u64> = archive.get("ids")?;
            for (id, late) in ids.into_iter().zip(read_late_rows(asked, &layout)?) {
                stream.late.remember(id, late);
            }
        }
        let sorted = archive.child("sorted").ok();
        stream.sorted =
            sorted.map(|it| SortedRows::from_archive(it, &layout, compute)).transpose()?;
        Ok(stream)
    }
}

impl SortedRows {
    fn to_archive(&self) -> Result<Archive> {
        let mut archive = Archive::default();
        archive.put("directions", &self.directions)?;
        write_rows(&mut archive, &self.reservoir);
        if let Some(base) = &self.base {
            archive.nest("base", base.to_archive()?);
        }
        Ok(archive)
    }

    fn from_archive(archive: &Archive, layout: &Layout, compute: &Compute) -> Result<Self> {
        let base = archive.child("base").ok().map(|base| Regressor::from_archive(base, compute));
        let sorted = Self {
            directions: archive.get("directions")?,
            reservoir: read_rows(archive, layout)?.to_buffer(),
            base: base.transpose()?.map(Box::new),
        };
        ensure(sorted.directions.len() == layout.width() + layout.targets(), "sorted")?;
        Ok(sorted)
    }
}

fn write_late_rows<'a>(late: impl Iterator<Item = &'a LateRow> + Clone) -> Result<Archive> {
    let mut archive = Archive::default();
    let mut table = RowBuffer::new(0, 0);
    late.clone().for_each(|it| table.extend(it.row.rows()));
    write_rows(&mut archive, &table);
    archive.put("answers", &late.map(|it| (&it.answer, &it.last_targets)).collect::<Vec<_>>())?;
    Ok(archive)
}

fn read_late_rows(archive: &Archive, layout: &Layout) -> Result<Vec<LateRow>> {
    let rows = read_rows(archive, layout)?;
    let answers: Vec<(EarlierAnswer, _)> = archive.get("answers")?;
    let is_whole = |(it, _): &(EarlierAnswer, _)| {
        it.answers.len() == rows.outputs && [0, rows.outputs].contains(&it.forecasts.len())
    };
    ensure(answers.len() == rows.len() && answers.iter().all(is_whole), "answers")?;
    let late_row = |(row, (answer, last_targets)): (usize, _)| LateRow {
        row: rows.slice(row..row + 1).to_buffer(),
        answer,
        last_targets,
    };
    Ok(answers.into_iter().enumerate().map(late_row).collect())
}

fn write_rows(archive: &mut Archive, rows: &RowBuffer) {
    archive.put_array("inputs", &rows.inputs);
    archive.put_array("targets", &rows.targets);
    archive.put_array("weights", &rows.weights);
}

pub(super) fn read_rows<'a>(archive: &'a Archive, layout: &Layout) -> Result<Rows<'a>> {
    let rows = Rows::new(archive.array("inputs")?, archive.array("targets")?);
    layout.admit(rows.with_weights(archive.array("weights")?))
}
