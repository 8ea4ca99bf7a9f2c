//! The errors that a study's replicates gave, whole or in shares.

use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    lab::studies::{Purpose, Stop, Study},
};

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
    pub(crate) study: Study,
    pub(crate) runs: Vec<ReplicateRun>,
    #[serde(default)]
    pub(crate) engines: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ReplicateRun {
    index: u64,
    pub(crate) cases: Vec<Trajectory>,
}

/// What stands for each reading of a lane that diverged in a sweep.
pub(crate) const DIVERGED: f64 = f64::MAX;

/// One replicate's readings, by lane and then time; none if its case diverged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Trajectory {
    pub from_target: Vec<f64>,
    pub from_path: Vec<f64>,
    /// The errors of lanes on the way to their own sizes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub early: Vec<f64>,
    /// Both readings during their runs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub along: Vec<[f64; 2]>,
    pub diverged: Option<u64>,
}

impl Trajectory {
    pub fn add(&mut self, stop: Stop, distances: &[f64]) {
        match (self.diverged, stop.purpose) {
            (None, Purpose::Result) => {
                self.from_target.push(distances[0]);
                self.from_path.push(distances[1]);
            }
            (None, Purpose::Early) => self.early.push(distances[0]),
            (None, Purpose::Along) => self.along.push([distances[0], distances[1]]),
            (Some(_), _) => {}
        }
    }

    /// The readings that were added for these stops, unless there are others.
    pub fn read(&self, stops: impl Iterator<Item = Stop>) -> Option<Vec<[f64; 2]>> {
        let mut results = self.from_target.iter().zip(&self.from_path);
        let mut early = self.early.iter();
        let mut along = self.along.iter();
        let next = |stop: Stop| match stop.purpose {
            Purpose::Result => results.next().map(|(&target, &path)| [target, path]),
            Purpose::Early => early.next().map(|&error| [error, 0.0]),
            Purpose::Along => along.next().copied(),
        };
        let readings: Option<Vec<_>> = stops.map(next).collect();
        readings.filter(|_| results.len() + early.len() + along.len() == 0)
    }
}

impl Runs {
    pub(crate) fn new(
        study: Study,
        engines: Vec<String>,
        runs: impl Iterator<Item = (u64, Vec<Trajectory>)>,
    ) -> Self {
        Self {
            study,
            engines,
            runs: runs.map(|(index, cases)| ReplicateRun { index, cases }).collect(),
        }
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
}
