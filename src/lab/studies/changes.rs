//! Changes to a case that also show in its title or its label.

use std::fmt::Display;

use super::{case::Case, variation::Variation};
use crate::{
    Averaging, Error, Result,
    lab::{
        algorithms::{Momentum, Passes},
        numerics::Sequence,
        problems::{Norm, Spectrum, Tail},
    },
};

impl Case {
    /// With these changes to its problem. If they leave no theorem in force, only its schedule is kept,
    /// and a target outside the RKHS is measured in L².
    pub fn with_spectrum(mut self, spectrum: Spectrum) -> Result<Self> {
        let Spectrum { eigenvalues, coefficients, start, drift, course } = &spectrum;
        let listed = eigenvalues.as_ref().map_or(0, Sequence::listed);
        if let Some(modes) = self.problem.given_modes().filter(|&it| listed > 0 && it != listed) {
            let problem = format!(
                "has {listed} values, but the problem says modes={modes}: drop one of the two"
            );
            return Err(Error::setting("eigenvalues", problem));
        }
        let named =
            |name: &str, it: &Option<Sequence>| Some(format!(", {name} = {}", it.as_ref()?));
        let others: String =
            [named("start", start), named("drift", drift), named("course", course)]
                .into_iter()
                .flatten()
                .collect();
        if eigenvalues.is_some() || coefficients.is_some() || drift.is_some() {
            if self.theorem.take().is_some() {
                let is_outside = |tail: Tail| tail.unreached(Norm::Rkhs).is_infinite();
                if spectrum.missing_modes(self.problem).is_some_and(is_outside) {
                    self.norm = Norm::L2;
                }
                self.label = self.plan.to_string();
            }
            self.theory_exponent = None;
            let regularity = format!(", regularity {}", self.problem.regularity);
            let target = named("target", coefficients).unwrap_or(regularity);
            let eigenvalues = named("σ", eigenvalues).unwrap_or_default();
            self.title = format!("{}{eigenvalues}{target}, {}", self.problem.summary(), self.norm);
        }
        self.title += &others;
        Ok(Self { spectrum, ..self })
    }

    /// With the error of this average.
    #[must_use]
    pub fn with_average(self, average: Averaging) -> Self {
        Self { average, ..self }.labelled(average)
    }

    /// With several passes.
    #[must_use]
    pub fn with_passes(self, passes: Passes) -> Self {
        Self { passes: Some(passes.clone()), ..self }.labelled(passes)
    }

    /// With batches of these sizes.
    #[must_use]
    pub fn with_batch(self, sizes: impl Into<Sequence>) -> Self {
        let sizes = sizes.into();
        Self { batch: Some(sizes.clone()), ..self }.labelled(format_args!("B = {sizes}"))
    }

    /// With momentum.
    #[must_use]
    pub fn with_momentum(self, momentum: Momentum) -> Self {
        Self { momentum: Some(momentum.clone()), ..self }.labelled(momentum)
    }

    /// With the best value of one more constant.
    #[must_use]
    pub fn varying(mut self, variation: Variation) -> Self {
        let label = format!("best {}", variation.name());
        self.vary.push(variation);
        self.labelled(label)
    }

    /// Every constant of its problem and its algorithm.
    pub fn describe(&self) -> String {
        let Spectrum { eigenvalues, coefficients, start, drift, course } = &self.spectrum;
        let sequences = [
            ("σ", eigenvalues),
            ("target", coefficients),
            ("start", start),
            ("drift", drift),
            ("course", course),
            ("B", &self.batch),
        ];
        let mut parts = vec![self.problem.to_string(), self.plan.to_string()];
        parts.extend(
            sequences.iter().filter_map(|(name, it)| Some(format!("{name} = {}", it.as_ref()?))),
        );
        parts.extend(self.momentum.iter().map(Momentum::to_string));
        parts.extend(self.vary.iter().map(Variation::to_string));
        parts.push(self.passes.as_ref().map_or("one pass".into(), Passes::to_string));
        parts.push(format!("average {}", self.average));
        parts.join("; ")
    }

    fn labelled(mut self, part: impl Display) -> Self {
        let separator = if self.label.is_empty() { "" } else { ", " };
        self.label = format!("{}{separator}{part}", self.label);
        self
    }
}
