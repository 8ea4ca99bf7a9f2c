//! Regressors in model files, and fits and streams in checkpoints. None holds a time or a path.
//!
//! `docs/model-format.md` lists the names under which each part is stored.

mod fit;
mod format_2;
mod regressor;
mod stream;

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{
    layout::Layout,
    model::ModelSpec,
    online::StreamRecord,
    validate::{Calibration, ErrorSize, Residual},
};
use crate::{
    Compute, Error, Learner, Result,
    archive::{Archive, ensure},
};

/// What a file holds.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum FileKind {
    Regressor,
    Fit,
    Stream,
}

impl FileKind {
    fn archive(self) -> Result<Archive> {
        let mut archive = Archive::default();
        archive.put("kind", &self)?;
        Ok(archive)
    }

    fn require(self, archive: &Archive) -> Result<()> {
        let problem = match archive.get("kind")? {
            found if self == found => return Ok(()),
            Self::Regressor => "it is a finished model, and not a checkpoint",
            Self::Fit => "it is the checkpoint of an unfinished fit of a file; resume that fit",
            Self::Stream => "it is the checkpoint of a stream; resume it on that stream",
        };
        Err(Error::ModelFile(problem.into()))
    }
}

fn read_learner(
    archive: &Archive,
    spec: &ModelSpec,
    copies: usize,
    compute: &Compute,
) -> Result<Learner> {
    let learner = Learner::from_archive(archive, compute)?;
    let lanes = learner.channels();
    let shape = (1, spec.lanes().len(), copies * spec.layout.targets());
    ensure(
        (lanes.replicates, lanes.schedules, lanes.targets) == shape
            && *learner.space() == spec.space()?,
        "learner",
    )?;
    Ok(learner)
}

fn write_errors(archive: &mut Archive, errors: &Calibration) -> Result<()> {
    let details = errors.residuals.iter().flat_map(|it| [it.prediction, it.weight, it.spread]);
    archive.put_array("errors", &errors.residuals.iter().map(|it| it.size).collect::<Vec<_>>());
    archive.put_array("error_details", &details.collect::<Vec<_>>());
    let recent = errors.recent.iter().flat_map(|it| [it.recent, it.usual, it.weight, it.rows]);
    archive.put_array("error_sizes", &recent.collect::<Vec<_>>());
    archive.put("companions", &errors.companions)?;
    archive.put("feedback", &errors.feedback)?;
    archive.put("spreads", &errors.spreads)
}

/// Format 1 has only the sizes.
fn read_errors(archive: &Archive, outputs: usize) -> Result<Calibration> {
    let sizes = archive.array("errors")?;
    let details = archive.array("error_details").ok();
    let spreads: Vec<_> = details.map_or(Ok(Vec::new()), |_| archive.get("spreads"))?;
    let is_whole = details.is_none_or(|details| details.len() == 3 * sizes.len());
    ensure(
        is_whole && sizes.len() % outputs == 0 && [0, outputs].contains(&spreads.len()),
        "errors",
    )?;
    let details = details.unwrap_or_default().as_chunks().0.iter().copied();
    let details = details.chain(std::iter::repeat([f64::NAN, 1.0, 1.0]));
    let residual = |(&size, [prediction, weight, spread]): (&f64, [f64; 3])| Residual {
        size,
        prediction,
        weight,
        spread,
    };
    let recent = match archive.array("error_sizes") {
        Ok(all) => {
            let size = |&[recent, usual, weight, rows]: &[f64; 4]| ErrorSize {
                recent,
                usual,
                weight,
                rows,
            };
            all.as_chunks().0.iter().map(size).collect()
        }
        Err(_) => format_2::error_sizes(archive, outputs),
    };
    ensure([0, outputs].contains(&recent.len()), "error_sizes")?;
    let errors = Calibration {
        residuals: sizes.iter().zip(details).map(residual).collect(),
        spreads,
        recent,
        companions: archive.get_or_default("companions")?,
        feedback: archive.get_or_default("feedback")?,
    };
    ensure(errors.feedback.as_ref().is_none_or(|it| it.fits(outputs)), "feedback")?;
    Ok(errors)
}

/// How the run that left a checkpoint read its rows, as the run that resumes it must.
pub(crate) struct CheckpointKind {
    pub layout: Layout,
    /// For a stream: whether its rows were shuffled.
    pub is_shuffled: Option<bool>,
}

impl CheckpointKind {
    /// `None` unless the file is the checkpoint of a fit or a stream.
    pub fn of(path: &Path) -> Option<Self> {
        let archive = Archive::load(path).ok()?;
        if let Ok((layout, _)) = archive.get::<(Layout, u64)>("data") {
            return Some(Self { layout, is_shuffled: None });
        }
        let StreamRecord { layout, is_shuffled, .. } = archive.get("log").ok()?;
        Some(Self { layout, is_shuffled: Some(is_shuffled) })
    }
}
