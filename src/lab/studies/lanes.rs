//! The runs, or *lanes*, that a case needs. Sizes share a lane if their steps agree. Where the
//! algorithm depends on the horizon, each size has its own.

use super::case::Case;
use crate::{Result, lab::algorithms::Recursion};

/// One run of the recursion, and the steps after which it is measured.
pub(crate) struct CaseLane {
    pub recursion: Recursion,
    /// In order of time. The last ends the run.
    pub stops: Vec<Stop>,
}

/// A step after which a lane's error is measured.
#[derive(Clone, Copy)]
pub(crate) struct Stop {
    pub size: u64,
    pub time: u64,
    /// Whether this lane gives the size's result, and is not merely on its way to a larger one.
    pub is_result: bool,
}

impl Case {
    /// The lanes that serve these increasing sizes. With `is_read_early`, each is also read on its way.
    pub(crate) fn lanes(&self, sizes: &[u64], is_read_early: bool) -> Result<Vec<CaseLane>> {
        let mut lanes: Vec<CaseLane> = Vec::new();
        let mut earlier: Vec<Stop> = Vec::new();
        for &size in sizes {
            let (recursion, time) = self.recursion(size)?;
            if lanes.last().is_none_or(|last| last.recursion != recursion) {
                let early = earlier.iter().filter(|stop| is_read_early && stop.time < time);
                lanes.push(CaseLane { recursion, stops: early.copied().collect() });
            }
            if let Some(lane) = lanes.last_mut() {
                lane.stops.push(Stop { size, time, is_result: true });
            }
            earlier.retain(|stop| stop.time < time);
            earlier.push(Stop { size, time, is_result: false });
        }
        Ok(lanes)
    }
}

impl CaseLane {
    pub fn end(&self) -> u64 {
        self.stops.last().map_or(0, |stop| stop.time)
    }
}
