//! The parts of a stream that format 2 stores otherwise.

use serde::Deserialize;

use super::stream::read_rows;
use crate::{
    Result,
    archive::Archive,
    tune::{
        model::{Forecast, Retuning},
        online::{EarlierAnswer, LateRow, Stream},
        validate::{Answer, ErrorSize},
    },
};

#[derive(Default, Deserialize)]
struct LivePart {
    doubt: Option<Retuning>,
    #[serde(default)]
    learned: u64,
    /// The forecasts of delayed rows, by the rows before each.
    #[serde(default)]
    promised: Vec<(u64, Vec<Forecast>)>,
}

#[derive(Deserialize)]
struct Log {
    ledger: Ledger,
}

#[derive(Deserialize)]
struct Ledger {
    /// Each target and its answer, for the rows up to the last that was answered.
    latest: Vec<(f64, f64)>,
}

/// It was part of the live model.
pub(super) fn retuning(archive: &Archive) -> Result<Option<Retuning>> {
    Ok(archive.get_or_default::<LivePart>("live")?.doubt)
}

/// The rows that a delay holds back, whose answers were kept in three places.
pub(super) fn delayed_rows(archive: &Archive, stream: &Stream) -> Result<Vec<LateRow>> {
    let Ok(waiting) = archive.child("waiting") else { return Ok(Vec::new()) };
    let rows = read_rows(waiting, stream.layout())?;
    let LivePart { learned, promised, .. } = archive.get_or_default("live")?;
    let latest = archive.get::<Log>("log")?.ledger.latest;
    let given = &latest[latest.len().saturating_sub(rows.targets.len())..];
    let recent = archive.array("recent_errors").unwrap_or_default();
    let late_row = |row: usize| {
        let answer = |index: usize| Answer {
            recent: recent.get(index).map_or(1.0, |size| size.max(f64::MIN_POSITIVE)),
            ..Answer::bare(given.get(index).map_or(0.0, |&(_, answer)| answer))
        };
        let forecasts = promised.iter().find(|it| it.0 == learned + row as u64);
        let answer = EarlierAnswer {
            samples: stream.regressor().map_or(0, |regressor| regressor.samples()),
            answers: (row * rows.outputs..(row + 1) * rows.outputs).map(answer).collect(),
            forecasts: forecasts.map(|it| it.1.clone()).unwrap_or_default(),
        };
        // The metrics have scored these rows, and without last targets do not do so again.
        LateRow { row: rows.slice(row..row + 1).to_buffer(), answer, last_targets: Vec::new() }
    };
    Ok((0..rows.len()).map(late_row).collect())
}

/// It has one size for each target, after those that waiting rows were answered with.
pub(super) fn error_sizes(archive: &Archive, outputs: usize) -> Vec<ErrorSize> {
    let all = archive.array("recent_errors").unwrap_or_default();
    let present = all.rchunks_exact(outputs).next().unwrap_or_default();
    present.iter().copied().map(ErrorSize::of).collect()
}
