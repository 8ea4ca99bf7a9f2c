//! The checkpoint of a fit of rows in memory.

use std::path::Path;

use super::{FileKind, read_errors, read_learner, write_errors};
use crate::{
    Compute, Error, Result,
    archive::{Archive, ensure},
    output,
    tune::{
        features::Descent,
        fit::{Fit, PassPosition, PassRunner},
        layout::Layout,
        search::{InputMap, Tuner, TuningData},
    },
};

impl Fit<'_> {
    /// Writes a checkpoint, atomically. It does not hold the rows.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        output::save(&self.to_archive()?, path)
    }

    pub(crate) fn to_archive(&self) -> Result<Archive> {
        let mut archive = FileKind::Fit.archive()?;
        archive.put("settings", self.plan.request())?;
        archive.put("data", &(self.plan.layout(), self.fingerprint()))?;
        if self.plan.has_fast_gpu() {
            archive.put("has_fast_gpu", &true)?;
        }
        if let Some(tuner) = &self.tuner {
            archive.nest("tuning", tuner.to_archive()?);
            archive.put_array("nested", &self.nested.predictions);
        }
        if let Some(passes) = &self.passes {
            archive.nest("passes", passes.to_archive()?);
        }
        Ok(archive)
    }

    /// Moves a new fit on to its checkpoint, and refuses one that had other rows or settings.
    /// On the same engine and device, the model is the one that an unbroken fit gives.
    pub fn resume(mut self, path: impl AsRef<Path>) -> Result<Self> {
        let archive = Archive::load(path)?;
        FileKind::Fit.require(&archive)?;
        self.plan.request().require_same(&archive.get("settings")?)?;
        let (layout, fingerprint): (Layout, u64) = archive.get("data")?;
        if !layout.takes_rows_of(self.plan.layout()) || fingerprint != self.fingerprint() {
            return Err(Error::Input("the rows differ from those of the checkpoint".into()));
        }
        // Its caps on work stay those of the engine that it began on.
        self.plan = self.plan.with_fast_gpu(archive.get("has_fast_gpu").unwrap_or(false));
        self.nested.predictions = archive.array("nested").unwrap_or_default().to_vec();
        // Earlier formats screened the rows otherwise, so not all of their work may still apply.
        let is_earlier = archive.array("nested").is_err();
        if let Some(tuner) = &mut self.tuner {
            let fresh = || Tuner::new(&self.plan, &self.tuning_data);
            *tuner = fresh()?;
            match tuner.restore(archive.child("tuning")?, &self.tuning_data) {
                Err(_) if is_earlier => {
                    *tuner = fresh()?;
                    return Ok(self);
                }
                restored => restored?,
            }
        }
        if let Ok(saved) = archive.child("passes") {
            if let Some(tuner) = &mut self.tuner {
                tuner.keeps_budget.get_or_insert(true);
            }
            self.begin_passes()?;
            let mut is_in_step = true;
            if let Some(passes) = &mut self.passes {
                let restored = passes.restore(saved, &self.compute);
                if is_earlier {
                    is_in_step = restored.is_ok() && passes.has_these_rows();
                } else {
                    restored?;
                }
            }
            if !is_in_step {
                self.begin_passes()?;
            }
        }
        Ok(self)
    }

    fn fingerprint(&self) -> u64 {
        let rows = self.tuning_data.given;
        rows.groups.into_iter().flatten().copied().fold(rows.fingerprint(0), crate::hash::mix)
    }
}

impl Tuner {
    fn to_archive(&self) -> Result<Archive> {
        let mut archive = Archive::default();
        archive.put("trials", &self.search.trials)?;
        archive.put("is_plain", &self.is_plain)?;
        archive.put("keeps_budget", &self.keeps_budget)?;
        if let InputMap::Distance(distance) = &self.input_map {
            archive.put("descent", &distance.1)?;
        }
        Ok(archive)
    }

    fn restore(&mut self, archive: &Archive, tuning_data: &TuningData<'_>) -> Result<()> {
        if archive.get("is_plain")? {
            ensure(matches!(self.input_map, InputMap::Distance(_)), "is_plain")?;
            self.make_plain(tuning_data);
        }
        if let InputMap::Distance(distance) = &mut self.input_map {
            distance.1 = archive.get::<Descent>("descent")?;
            ensure(distance.1.fits(&distance.0), "descent")?;
        }
        self.keeps_budget = self.keeps_budget.or(archive.get_or_default("keeps_budget")?);
        self.search.trials = archive.get("trials")?;
        ensure(self.search.is_sound(), "trials")
    }
}

impl PassRunner {
    fn to_archive(&self) -> Result<Archive> {
        let mut archive = Archive::default();
        archive.put("position", &self.position)?;
        archive.nest("learner", self.learner.to_archive()?);
        if let Some(best) = &self.best {
            archive.nest("best", best.to_archive()?);
        }
        write_errors(&mut archive, &self.errors)?;
        archive.put_array("undecided", &self.undecided);
        Ok(archive)
    }

    /// Whether the learner of an earlier format has seen the rows as it would be given them now.
    /// Those formats encoded levels by their targets otherwise.
    fn has_these_rows(&self) -> bool {
        if self.training.spec.encoding.as_ref().is_some_and(|it| it.has_statistics()) {
            return false;
        }
        let Some(rows) = self.training.features() else { return true };
        let learned =
            self.training.order(0).into_iter().take(self.position.scorer.samples as usize);
        let largest =
            learned.flat_map(|row| rows.target(row)).fold(0.0, |most, it| it.abs().max(most));
        (largest - self.learner.largest_target()).abs() <= 1e-9 * largest
    }

    fn restore(&mut self, archive: &Archive, compute: &Compute) -> Result<()> {
        let position: PassPosition = archive.get("position")?;
        let training = &mut self.training;
        if let Some(winner) = position.winner {
            ensure(winner < training.spec.schedules.len(), "position")?;
            training.spec.keep_schedule(winner);
        }
        let spec = &training.spec;
        let outputs = training.spec.layout.targets();
        ensure(
            position.samples <= training.len()
                && position.scorer.fits(spec.schedules.len(), outputs)
                && position.extrapolation.as_ref().is_none_or(|it| it.fits(spec)),
            "position",
        )?;
        self.learner = read_learner(archive.child("learner")?, spec, training.copies(), compute)?;
        self.best = archive
            .child("best")
            .ok()
            .map(|best| read_learner(best, spec, 1, compute))
            .transpose()?;
        self.undecided = archive.array("undecided")?.to_vec();
        self.position = position;
        self.errors = read_errors(archive, outputs)?;
        Ok(())
    }
}
