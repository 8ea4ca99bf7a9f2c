//! Runs a study's replicates, whole or in shares.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{lanes::Stop, report::Report, simulation::Simulation, study::Study};
use crate::{Compute, Error, Result};

impl Study {
    /// Simulates every replicate, and reports. A case that diverges is reported as that, unless all do.
    pub fn run(&self, compute: &Compute) -> Result<Report> {
        self.simulate(0..self.replicates, compute)?.report()
    }

    /// Simulates some replicates, as one worker's share of a larger job. `job::simulate` adds
    /// checkpoints and progress.
    pub fn simulate(&self, replicates: Range<u64>, compute: &Compute) -> Result<Runs> {
        Simulation::new(self, replicates, compute)?.finish()
    }
}

/// The errors of some replicates of a [`Study`]. Shares that were simulated apart merge, in any
/// order, into the whole.
///
/// ```
/// use kernstream::{Compute, lab::{Case, Study, Theorem}};
///
/// let study = Study::new([Case::theorem(Theorem::Three, "curves".parse()?)?]).up_to(200);
/// let first = study.simulate(0..2, &Compute::cpu())?;
/// let second = study.simulate(2..5, &Compute::cpu())?;
/// assert_eq!(second.merge(first)?.report()?.replicates, 5);
/// # Ok::<(), kernstream::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Runs {
    study: Study,
    runs: Vec<Run>,
    #[serde(default)]
    engines: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Run {
    index: u64,
    cases: Vec<Trajectory>,
}

/// One replicate's squared distances at each size; none if its case diverged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Trajectory {
    pub from_target: Vec<f64>,
    pub from_path: Vec<f64>,
    /// The errors of lanes on the way to their own sizes, by lane and then time.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub early: Vec<f64>,
    pub diverged: Option<u64>,
}

impl Trajectory {
    pub fn add(&mut self, stop: Stop, distances: &[f64]) {
        match (self.diverged, stop.is_result) {
            (None, true) => {
                self.from_target.push(distances[0]);
                self.from_path.push(distances[1]);
            }
            (None, false) => self.early.push(distances[0]),
            (Some(_), _) => {}
        }
    }
}

impl Runs {
    pub(super) fn new(
        study: Study,
        engines: Vec<String>,
        runs: impl Iterator<Item = (u64, Vec<Trajectory>)>,
    ) -> Self {
        Self { study, engines, runs: runs.map(|(index, cases)| Run { index, cases }).collect() }
    }

    /// Joins two shares of one study. No replicate may be in both.
    pub fn merge(mut self, other: Self) -> Result<Self> {
        if self.study != other.study {
            return Err(Error::Input("runs of different studies cannot be merged".into()));
        }
        self.runs.extend(other.runs);
        self.engines.extend(other.engines);
        self.engines.sort();
        self.engines.dedup();
        self.runs.sort_by_key(|run| run.index);
        match self.runs.windows(2).find(|pair| pair[0].index == pair[1].index) {
            Some(pair) => Err(Error::Input(format!("replicate {} was run twice", pair[0].index))),
            None => Ok(self),
        }
    }

    /// Summarises these replicates beside the exact errors, conditions and bounds.
    pub fn report(&self) -> Result<Report> {
        self.study.validate()?;
        let (cases, sizes) = (self.study.cases.len(), self.study.sizes.len());
        let complete = |t: &Trajectory| {
            t.diverged.is_some() || [t.from_target.len(), t.from_path.len()] == [sizes; 2]
        };
        if !self.runs.iter().all(|run| run.cases.len() == cases && run.cases.iter().all(complete)) {
            return Err(Error::Input("the runs do not match their study's cases and sizes".into()));
        }
        let of_case = |case: usize| self.runs.iter().map(|run| &run.cases[case]).collect();
        Report::new(&self.study, &self.engines, self.runs.len(), (0..cases).map(of_case).collect())
    }
}
