//! The runs, or *lanes*, that a case needs. Sizes share a lane if their steps agree. Where the
//! algorithm depends on the horizon, each size has its own, and so has each value of a varied constant.

use super::{case::Case, study::Study};
use crate::{
    Result,
    lab::{algorithms::Recursion, numerics::sizes},
};

/// One run of the recursion, and the steps after which it is measured.
pub(crate) struct CaseLane {
    /// Its place among its case's variants.
    pub variant: usize,
    pub recursion: Recursion,
    /// In order of time. The last ends the run.
    pub stops: Vec<Stop>,
}

/// A step after which a lane's error is measured.
#[derive(Clone, Copy)]
pub(crate) struct Stop {
    pub size: u64,
    pub time: u64,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// The lane gives the size's result.
    Result,
    /// It passes that size on its way to a larger one.
    Early,
    /// It is read during its run. The second reading is then any training error.
    Along,
}

impl Case {
    /// The lanes that serve these increasing sizes, the shortest first.
    pub(crate) fn lanes(&self, sizes: &[u64]) -> Result<Vec<CaseLane>> {
        let mut lanes: Vec<CaseLane> = Vec::new();
        for (variant, case) in self.variants()?.iter().enumerate() {
            for &size in sizes {
                let (recursion, time) = case.recursion(size)?;
                let stop = Stop { size, time, purpose: Purpose::Result };
                match lanes.last_mut() {
                    Some(last)
                        if last.variant == variant
                            && last.recursion == recursion
                            && last.end() <= time =>
                    {
                        last.stops.push(stop);
                    }
                    _ => lanes.push(CaseLane { variant, recursion, stops: vec![stop] }),
                }
            }
        }
        if !self.vary.is_empty() {
            lanes.sort_by_key(CaseLane::end);
        }
        Ok(lanes)
    }
}

impl Study {
    /// A case's lanes, with every reading that the study takes of them.
    pub(crate) fn lanes_of(&self, case: &Case) -> Result<Vec<CaseLane>> {
        let mut lanes = case.lanes(&self.sizes)?;
        let mut earlier: Vec<Vec<Stop>> = vec![Vec::new(); case.variants()?.len()];
        for lane in &mut lanes {
            let earlier = &mut earlier[lane.variant];
            let first = lane.stops[0].time;
            let early: Vec<Stop> =
                earlier.iter().copied().filter(|stop| stop.time < first).collect();
            *earlier = early.clone();
            earlier.extend(lane.stops.iter().map(|&stop| Stop { purpose: Purpose::Early, ..stop }));
            let size = lane.horizon();
            let along = sizes::along(lane.end()).into_iter().filter(|_| self.along);
            lane.stops.extend(along.map(|time| Stop { size, time, purpose: Purpose::Along }));
            lane.stops.extend(early.into_iter().filter(|_| self.keeps_all));
            lane.stops.sort_by_key(|stop| stop.time);
        }
        Ok(lanes)
    }
}

impl CaseLane {
    pub fn end(&self) -> u64 {
        self.stops.last().map_or(0, |stop| stop.time)
    }

    /// The largest size that it serves.
    pub fn horizon(&self) -> u64 {
        self.stops.last().map_or(0, |stop| stop.size)
    }
}
