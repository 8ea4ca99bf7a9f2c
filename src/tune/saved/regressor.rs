//! A fitted model in a file.

use std::path::Path;

use super::{FileKind, format_2, read_errors, read_learner, write_errors};
use crate::{
    Compute, Error, Model, Result,
    archive::{Archive, ensure},
    output,
    tune::{
        model::{History, ModelSpec, References, Regressor},
        online::Stream,
        plan::{FitPlan, RowAccess},
        validate::Audit,
    },
};

impl Regressor {
    /// Writes the model to a file, atomically. The same model always gives the same bytes.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        output::save(&self.to_archive()?, path)
    }

    /// Reads a model, to predict or go on learning with any engine. A [`Stream`]'s checkpoint gives
    /// the model as it stood then.
    pub fn load(path: impl AsRef<Path>, compute: &Compute) -> Result<Self> {
        Self::from_archive(&Archive::load(path)?, compute)
    }

    /// The bytes that [`Regressor::save`] writes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.to_archive()?.to_bytes()
    }

    /// Like [`Regressor::load`], from a file's bytes.
    pub fn from_bytes(bytes: &[u8], compute: &Compute) -> Result<Self> {
        Self::from_archive(&Archive::from_bytes(bytes)?, compute)
    }

    /// Tells it from models that learned anything else, on whatever engine it is loaded.
    pub(crate) fn fingerprint(&self) -> u64 {
        let error = self.score().progressive_rmse.to_bits();
        [self.samples(), self.support_size() as u64].into_iter().fold(error, crate::hash::mix)
    }

    /// The model stands beside the learner, so that a reader can predict without knowing learners.
    pub(super) fn to_archive(&self) -> Result<Archive> {
        let mut archive = FileKind::Regressor.archive()?;
        self.write_state(&mut archive)?;
        archive.nest("model", self.model()?.to_archive()?);
        Ok(archive)
    }

    pub(super) fn from_archive(archive: &Archive, compute: &Compute) -> Result<Self> {
        if archive.get::<FileKind>("kind")? == FileKind::Stream {
            return Stream::from_archive(archive, compute)?.finish();
        }
        FileKind::Regressor.require(archive)?;
        let mut regressor = Self::read_state(archive, compute)?;
        ensure(regressor.spec.schedules.len() == 1, "schedules")?;
        regressor.model = regressor.read_model(archive.child("model")?)?.into();
        Ok(regressor)
    }

    pub(super) fn write_state(&self, archive: &mut Archive) -> Result<()> {
        archive.put("recipe", &self.spec)?;
        if let Some(live) = &self.live {
            archive.put("live", live)?;
        }
        if let Some(retuning) = &self.trainer.retuning {
            archive.put("retuning", retuning)?;
            archive.put_array("doubted", &retuning.rows);
        }
        archive.put_array("references", &self.references.values);
        archive.put_array("matrix", &self.spec.transform.matrix);
        archive.nest("learner", self.learner.to_archive()?);
        archive.put("history", &self.history)?;
        if let Some(encoding) = &self.spec.encoding {
            archive.put_array("levels", &encoding.saved_levels());
        }
        write_errors(archive, &self.errors)?;
        for (index, addend) in self.addends.iter().enumerate() {
            archive.nest(&format!("addend{index}"), addend.to_archive()?);
        }
        archive.put("audit", &self.trainer.audit)?;
        if let Some(model) = &self.trainer.audit.model {
            archive.nest("audited", model.to_archive()?);
        }
        Ok(())
    }

    pub(super) fn read_state(archive: &Archive, compute: &Compute) -> Result<Self> {
        let spec = read_spec(archive)?;
        let history: History = archive.get("history")?;
        let schedules = spec.schedules.len();
        let outputs = spec.layout.targets();
        ensure(history.scorer.fits(schedules, outputs), "history")?;
        let learner = read_learner(archive.child("learner")?, &spec, 1, compute)?;
        let mut regressor = Self::new(spec, learner, history, read_errors(archive, outputs)?);
        if let Some(live) = &mut regressor.live {
            *live = archive.get("live")?;
            ensure(live.fits(&regressor.spec) && schedules == 1, "live")?;
        }
        regressor.trainer.retuning =
            archive.get_or_default::<Option<_>>("retuning")?.or(format_2::retuning(archive)?);
        if let Some(retuning) = &mut regressor.trainer.retuning {
            retuning.rows = archive.array("doubted")?.to_vec();
            ensure(retuning.fits(&regressor.spec), "retuning")?;
        }
        let references = archive.array("references").unwrap_or_default();
        ensure(references.len().is_multiple_of(regressor.spec.reference_width()), "references")?;
        regressor.references = References::new(references.to_vec());
        for addend in (0..).map_while(|index| archive.child(&format!("addend{index}")).ok()) {
            let addend = Self::from_archive(addend, compute)?;
            ensure(addend.layout().takes_rows_of(regressor.layout()) && schedules == 1, "addend")?;
            regressor.addends.push(addend);
        }
        let mut audit: Audit = archive.get("audit")?;
        let is_under_way = regressor.samples() < audit.end;
        let model = is_under_way.then(|| regressor.read_model(archive.child("audited")?));
        audit.model = model.transpose()?;
        regressor.trainer.audit = audit;
        Ok(regressor)
    }

    fn read_model(&self, archive: &Archive) -> Result<Model> {
        let model = Model::from_archive(archive)?;
        ensure(
            model.space() == self.learner.space() && model.outputs() == self.layout().targets(),
            "model",
        )?;
        Ok(model)
    }
}

fn read_spec(archive: &Archive) -> Result<ModelSpec> {
    let mut spec: ModelSpec = archive.get("recipe")?;
    spec.transform.matrix = archive.array("matrix")?.to_vec();
    ensure(spec.encoding.is_some() == spec.layout.is_coded(), "recipe")?;
    if let Some(encoding) = &mut spec.encoding {
        let width = spec.layout.width();
        let outputs = spec.layout.targets();
        ensure(encoding.restore(archive.array("levels")?, width, outputs).is_some(), "levels")?;
    }
    let ModelSpec { layout, chosen, transform, targets, relevance, .. } = &spec;
    FitPlan::resolve(layout.clone(), chosen, RowAccess::Held(0))
        .map_err(|error| Error::ModelFile(error.to_string()))?;
    let has_relevance_for_each =
        relevance.as_ref().is_none_or(|shares| shares.len() == layout.width());
    ensure(
        spec.inputs() > 0
            && transform.fits(spec.inputs())
            && targets.len() == layout.targets()
            && has_relevance_for_each
            && spec.adaptation.as_ref().is_none_or(|it| it.fits(spec.inputs()))
            && spec.extrapolation.as_ref().is_none_or(|it| it.fits(&spec))
            && (spec.means().is_none() || spec.can_be_live())
            && spec
                .guard
                .as_ref()
                .is_none_or(|it| it.ranges.len() == layout.width() + targets.len()),
        "recipe",
    )?;
    Ok(spec)
}
