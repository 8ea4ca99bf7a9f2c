//! A study's units of work, and what it takes to run one.

use std::{ops::Range, sync::Arc};

use super::streams::SampleOrigin;
use crate::{
    Compute, Engine, Result,
    archive::Archive,
    engine::modal::Visits,
    lab::{
        algorithms::StepRule,
        numerics::Generator,
        problems::Norm,
        studies::{Case, CaseLane, Stop, Study},
    },
};

/// A case, ready to run.
pub(super) struct PreparedCase {
    pub origin: SampleOrigin,
    pub lanes: Vec<CaseLane>,
    pub norm: Norm,
    /// The generator and the seed.
    pub draws: (Generator, u64),
    /// Whether it runs in the problem's eigenbasis, and not through a learner.
    pub is_modal: bool,
}

/// Some lanes of one case that see the same samples, in some replicates.
#[derive(Clone)]
pub(super) struct Task {
    pub case: usize,
    pub prepared: Arc<PreparedCase>,
    pub replicates: Range<u64>,
    pub lanes: Range<usize>,
}

/// Runs a task. Lanes count from its first, and end in their order.
pub(super) trait TaskRunner: Send {
    /// How many steps to take at once. A run is only ever paused at a multiple, or at a stop.
    fn stride(&self) -> u64;

    fn advance(&mut self, times: Range<u64>, first_lane: usize) -> Result<()>;

    /// Queues a reading: each replicate's squared distance from the target, and from the path.
    fn measure(&mut self, lane: usize, time: u64) -> Result<()>;

    /// Waits for the readings that have not been taken.
    fn readings(&mut self) -> Result<Vec<f64>>;

    fn write(&mut self, archive: &mut Archive) -> Result<()>;

    fn read(&mut self, archive: &Archive, time: u64) -> Result<()>;
}

impl PreparedCase {
    pub fn new(study: &Study, case: &Case, compute: &Compute) -> Result<Self> {
        let origin = case.population()?.map_or(SampleOrigin::Sampled(case.sampler.clone()), |it| {
            SampleOrigin::BuiltIn(it.into())
        });
        let has_modes =
            matches!(origin, SampleOrigin::BuiltIn(_)) && !case.problem.is_closed_form();
        Ok(Self {
            origin,
            lanes: case.lanes(&study.sizes, study.keeps_all)?,
            norm: case.norm,
            draws: (study.generator, study.seed),
            is_modal: has_modes
                && study.generator == Generator::Counter
                && compute.engine() != Engine::Reference,
        })
    }

    /// The lanes that can run together. A learner's must differ in nothing but their schedules.
    pub fn lane_groups(&self) -> Vec<Range<usize>> {
        let first = &self.lanes[0].recursion;
        let count = self.lanes.len();
        let is_alike = |CaseLane { recursion, .. }: &CaseLane| {
            let is_plain =
                matches!(recursion.steps, StepRule::Schedule(_)) && recursion.skipped == 0;
            recursion.visits == Visits::Fresh
                && (self.is_modal || (is_plain && recursion.has_course_of(first)))
        };
        let together = if self.lanes.iter().all(is_alike) { count } else { 1 };
        (0..count).step_by(together).map(|lane| lane..lane + together).collect()
    }

    /// A squared distance beyond this has diverged.
    pub fn limit(&self) -> f64 {
        let SampleOrigin::BuiltIn(population) = &self.origin else { return f64::MAX };
        let course =
            |lane: &CaseLane| lane.recursion.move_at(lane.end()).map_or(0.0, |it| it.course.abs());
        1e8 * population.size_sq(self.lanes.iter().map(course).fold(1.0, f64::max))
    }
}

impl Task {
    pub fn lanes(&self) -> &[CaseLane] {
        &self.prepared.lanes[self.lanes.clone()]
    }

    pub fn replicate_count(&self) -> usize {
        (self.replicates.end - self.replicates.start) as usize
    }

    pub fn end(&self) -> u64 {
        self.lanes().last().map_or(0, CaseLane::end)
    }

    /// Every lane's stops, by time and then lane.
    pub fn stops(&self) -> Vec<(usize, Stop)> {
        let of = |(index, lane): (usize, &CaseLane)| {
            Vec::from_iter(lane.stops.iter().map(|&stop| (index, stop)))
        };
        let mut stops: Vec<_> = self.lanes().iter().enumerate().flat_map(of).collect();
        stops.sort_by_key(|(_, stop)| stop.time);
        stops
    }
}
