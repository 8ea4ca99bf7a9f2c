//! Runs a study's replicates, whole or in shares.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{
    report::Report,
    simulation::{Trajectory, simulate},
    study::{Study, check_replicates},
};
use crate::{Compute, Error, Result};

impl Study {
    /// Simulates every replicate, and reports.
    pub fn run(&self, compute: &Compute) -> Result<Report> {
        self.simulate(0..self.replicates, compute)?.report()
    }

    /// Simulates some replicates, as one worker's share of a larger job.
    pub fn simulate(&self, replicates: Range<u64>, compute: &Compute) -> Result<Runs> {
        self.validate()?;
        check_replicates(replicates.end.saturating_sub(replicates.start))?;
        let mut runs: Vec<_> =
            replicates.clone().map(|index| Run { index, cases: Vec::new() }).collect();
        for case in self.effective_cases() {
            let trajectories =
                simulate(&case, &self.sizes, self.seed, replicates.clone(), compute)?;
            runs.iter_mut()
                .zip(trajectories)
                .for_each(|(run, trajectory)| run.cases.push(trajectory));
        }
        Ok(Runs { study: self.clone(), runs })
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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Run {
    index: u64,
    cases: Vec<Trajectory>,
}

impl Runs {
    /// Joins two shares of one study. No replicate may be in both.
    pub fn merge(mut self, other: Self) -> Result<Self> {
        if self.study != other.study {
            return Err(Error::Input("runs of different studies cannot be merged".into()));
        }
        self.runs.extend(other.runs);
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
        let complete = |t: &Trajectory| t.from_target.len() == sizes && t.from_path.len() == sizes;
        if !self.runs.iter().all(|run| run.cases.len() == cases && run.cases.iter().all(complete)) {
            return Err(Error::Input("the runs do not match their study's cases and sizes".into()));
        }
        let of_case = |case: usize| self.runs.iter().map(|run| &run.cases[case]).collect();
        Report::new(&self.study, self.runs.len(), (0..cases).map(of_case).collect())
    }
}
