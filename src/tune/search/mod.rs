//! Chooses the settings that were not given.
//!
//! [`TuningData`] samples, screens and encodes the rows. The [`Tuner`] learns a distance on them,
//! and then runs the trials that [`kernel`] proposes, each a cross-validated [`TrainingSet`]. The
//! result is a [`ModelSpec`].

mod data;
mod defaults;
mod kernel;
mod training;
mod tuner;
mod weights;

pub(crate) use self::{
    data::TuningData,
    defaults::raw_spec,
    training::TrainingSet,
    tuner::{InputMap, Tuner},
};
use super::{model::ModelSpec, plan::FitPlan};
use crate::Result;

impl FitPlan {
    /// Makes every choice that is open. The spec knows the levels of the tuning data.
    pub fn choose_on(&self, tuning_data: &TuningData<'_>) -> Result<ModelSpec> {
        let unaveraged = self.unaveraged()?;
        let spec = if self.settings().raw {
            raw_spec(self, tuning_data)?
        } else {
            Tuner::new(self, tuning_data)?.finish(tuning_data)?
        };
        Ok(ModelSpec { unaveraged, ..spec })
    }
}
