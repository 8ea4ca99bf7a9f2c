//! A set of cases, and the scale at which to measure them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::case::Case;
use crate::engine::cost::Cost;
use crate::{
    Error, Result,
    lab::{
        numerics::{Generator, sizes},
        theorems::check_delta,
    },
};

const MAX_REPLICATES: u64 = 100_000;
/// About the modes that a simulation of an endless problem moves.
const USUAL_MODES: usize = 2048;

/// Cases to measure, and at what scale.
///
/// ```
/// use kernstream::{Compute, lab::{Case, Study, Theorem}};
///
/// let case = Case::theorem(Theorem::Five, "curves,regularity=1".parse()?)?;
/// let mut study = Study::new([case]).up_to(1000);
/// study.replicates = 16;
/// let report = study.run(&Compute::cpu())?;
/// assert!((report.cases[0].exact_exponent.unwrap() - 4.0 / 9.0).abs() < 0.01);
/// # Ok::<(), kernstream::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Study {
    /// The error curves to measure.
    pub cases: Vec<Case>,
    /// The increasing stream lengths to simulate: by default four a decade, from 100 to 10,000.
    pub sizes: Vec<u64>,
    /// The number of independent streams, 64 by default. With none, only exact results are given.
    pub replicates: u64,
    /// Replicate i's samples depend on this and on i alone.
    pub seed: u64,
    /// Exact curves continue to at least this many samples, 1,000,000 by default.
    pub exact_samples: u64,
    /// Bounds in probability may fail with this probability, 0.05 by default.
    pub delta: f64,
    /// A closed-form kernel costs n² for n samples. In a study longer than this, 50,000 by default,
    /// point problems are `truncated` to cost n.
    pub closed_form_samples: u64,
    /// Where the random numbers come from.
    #[serde(default = "Generator::of_unmarked_studies")]
    pub generator: Generator,
    /// Whether the report keeps every replicate's trajectory and [every lane](crate::lab::LaneReport).
    #[serde(default)]
    pub keeps_all: bool,
    /// Whether the report also has the error [during each run](crate::lab::RunReport).
    #[serde(default)]
    pub along: bool,
}

impl Study {
    /// A study of these cases, with the default settings.
    pub fn new(cases: impl IntoIterator<Item = Case>) -> Self {
        Self {
            cases: cases.into_iter().collect(),
            sizes: sizes::up_to(10_000),
            replicates: 64,
            seed: 0,
            exact_samples: 1_000_000,
            delta: 0.05,
            closed_form_samples: 50_000,
            generator: Generator::default(),
            keeps_all: false,
            along: false,
        }
    }

    /// Simulates four sizes a decade, up to `samples`.
    #[must_use]
    pub fn up_to(self, samples: u64) -> Self {
        Self { sizes: sizes::up_to(samples), ..self }
    }

    /// The simulation's approximate cost in kernel evaluations, for [`Compute::auto`](crate::Compute::auto).
    pub fn kernel_pairs(&self) -> f64 {
        let samples = self.samples();
        let of_case = |case: &Case| {
            let steps = case.drawn(samples.max(1)).unwrap_or(samples) as usize;
            if case.problem.is_closed_form() || case.problem.is_sampled {
                return Cost { width: 1, lanes: 1, support: usize::MAX }.first_pass(steps);
            }
            let modes = case.problem.resolving(USUAL_MODES).modes;
            steps as f64 * Cost::of_drawn_sample(case.problem.sketch().map_or(modes, |it| it.size))
        };
        let cases = self.effective_cases().unwrap_or_default();
        let variants = cases.iter().flat_map(|case| case.variants().unwrap_or_default());
        self.replicates as f64 * variants.map(|case| of_case(&case)).sum::<f64>()
    }

    /// Refuses settings that are out of range. Every method that runs the study does this first.
    pub fn validate(&self) -> Result<()> {
        sizes::check(&self.sizes)?;
        sizes::check_limit("exact_samples", self.exact_samples.max(1))?;
        check_delta(self.delta)?;
        check_replicates(&(0..self.replicates))?;
        for case in &self.cases {
            case.lanes(&self.sizes)?;
            if !case.is_standard() {
                case.check()?;
            }
            let draws_on_the_host = self.generator != Generator::Counter && self.replicates > 0;
            if draws_on_the_host && case.needs_eigenbasis().is_some() {
                let problem = "batches, momentum and a step for each mode run in a problem's eigenbasis, which needs counter";
                return Err(Error::setting("generator", problem));
            }
        }
        Ok(())
    }

    /// The largest size.
    pub(crate) fn samples(&self) -> u64 {
        self.sizes.last().copied().unwrap_or(0)
    }

    /// The cases as they are run.
    pub(crate) fn effective_cases(&self) -> Result<Vec<Case>> {
        let mut cases = self.cases.clone();
        for case in &mut cases {
            case.problem = case.spectrum.basis(case.problem)?;
            let drawn = case.variants()?.into_iter().map(|it| it.drawn(self.samples().max(1)));
            let longest = drawn.collect::<Result<Vec<_>>>()?.into_iter().max();
            if longest > Some(self.closed_form_samples) || case.needs_eigenbasis().is_some() {
                case.problem = case.problem.with_truncation(true);
            }
        }
        Ok(cases)
    }

    /// The sizes of the exact curves: the simulated ones, and then on to `exact_samples`.
    #[doc(hidden)]
    pub fn exact_sizes(&self) -> Vec<u64> {
        let further =
            sizes::up_to(self.exact_samples).into_iter().filter(|&size| size > self.samples());
        self.sizes.iter().copied().chain(further).collect()
    }
}

pub(crate) fn check_replicates(replicates: &Range<u64>) -> Result<()> {
    let count = replicates.end.saturating_sub(replicates.start);
    if count > MAX_REPLICATES {
        return Err(Error::setting(
            "replicates",
            format!("must be at most {MAX_REPLICATES}, not {count}"),
        ));
    }
    Ok(())
}
