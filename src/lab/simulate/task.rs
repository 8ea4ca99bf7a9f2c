//! A study's units of work, and what it takes to run one.

use std::{ops::Range, sync::Arc};

use super::streams::SampleOrigin;
use crate::{
    Compute, Engine, Result,
    archive::Archive,
    engine::modal::Visits,
    lab::{
        algorithms::StepRule,
        exact::{ExactModes, simulated_modes},
        numerics::Generator,
        problems::{Norm, Population},
        studies::{Case, CaseLane, Purpose, Stop, Study},
    },
};

/// The lanes of a sweep that run together, which are few enough to stay in cache.
const SWEPT_LANES: usize = 16;

/// A case, ready to run.
pub(super) struct PreparedCase {
    pub origin: SampleOrigin,
    pub lanes: Vec<CaseLane>,
    pub norm: Norm,
    /// The generator and the seed.
    pub draws: (Generator, u64),
    /// Whether it runs in the problem's eigenbasis, and not through a learner.
    pub is_modal: bool,
    /// Whether it varies a constant, so that some lanes are expected to diverge.
    pub is_swept: bool,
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
    /// How many steps to take at once after this time. A run is only ever paused at a multiple, or at
    /// a stop.
    fn stride(&self, time: u64) -> u64;

    fn advance(&mut self, times: Range<u64>, first_lane: usize) -> Result<()>;

    /// Queues a reading: each replicate's squared distance from the target, and then that from the
    /// path or, if the stop [wants it](CaseLane::wants_training_error), the training error.
    fn measure(&mut self, lane: usize, stop: Stop) -> Result<()>;

    /// Waits for the readings that have not been taken.
    fn readings(&mut self) -> Result<Vec<f64>>;

    fn write(&mut self, archive: &mut Archive) -> Result<()>;

    fn read(&mut self, archive: &Archive, time: u64) -> Result<()>;
}

impl PreparedCase {
    pub fn new(study: &Study, case: &Case, compute: &Compute) -> Result<Self> {
        let origin = case
            .simulated_population(study.samples())?
            .map_or(SampleOrigin::Sampled(case.sampler.clone()), |it| {
                SampleOrigin::BuiltIn(it.into())
            });
        let has_modes =
            matches!(origin, SampleOrigin::BuiltIn(_)) && !case.problem.is_closed_form();
        Ok(Self {
            origin,
            lanes: study.lanes_of(case)?,
            norm: case.norm,
            draws: (study.generator, study.seed),
            is_modal: has_modes
                && study.generator == Generator::Counter
                && (compute.engine() != Engine::Reference || case.needs_eigenbasis().is_some()),
            is_swept: !case.vary.is_empty(),
        })
    }

    /// The most lanes that run together.
    pub fn widest_group(&self) -> usize {
        if self.is_swept { SWEPT_LANES.min(self.lanes.len()) } else { self.lanes.len() }
    }

    /// The lanes that can run together. A learner's must differ in nothing but their schedules.
    pub fn lane_groups(&self) -> Vec<Range<usize>> {
        let first = &self.lanes[0].recursion;
        let is_plain = |CaseLane { recursion, .. }: &CaseLane| {
            matches!(recursion.steps, StepRule::Schedule(_))
                && recursion.skipped == 0
                && recursion.visits == Visits::Fresh
                && recursion.has_course_of(first)
        };
        let may_share = self.is_modal || (!self.is_swept && self.lanes.iter().all(is_plain));
        let alike = self.lanes.chunk_by(|a, b| may_share && a.recursion.draws_as(&b.recursion));
        let mut end = 0;
        let range = |group: &[CaseLane]| {
            end += group.len();
            end - group.len()..end
        };
        alike.flat_map(|lanes| lanes.chunks(self.widest_group())).map(range).collect()
    }

    /// A squared distance beyond this has diverged.
    pub fn limit(&self) -> f64 {
        let SampleOrigin::BuiltIn(population) = &self.origin else { return f64::MAX };
        let course =
            |lane: &CaseLane| lane.recursion.move_at(lane.end()).map_or(0.0, |it| it.course.abs());
        1e8 * population.size_sq(self.lanes.iter().map(course).fold(1.0, f64::max))
    }
}

impl Case {
    /// How many modes a simulation on so many samples moves if its problem is endless, and how many
    /// times its tolerance the others still matter.
    pub(crate) fn simulated_modes(&self, samples: u64) -> Result<Option<(usize, f64)>> {
        if !self.problem.is_endless() || self.problem.sketch().is_some() {
            return Ok(None);
        }
        let population = self.spectrum.population(self.problem)?;
        let exact = ExactModes::new(&population);
        let mut needed = (1, 0.0_f64);
        for variant in self.variants()? {
            let run = variant.recursion(samples)?;
            let (modes, shortfall) = simulated_modes(&population, &run, self.norm)?;
            let is_unstable = exact.as_ref().map(|it| it.is_unstable(&run.0)).transpose()?;
            if self.vary.is_empty() || is_unstable != Some(true) {
                needed = (needed.0.max(modes), needed.1.max(shortfall));
            }
        }
        Ok(Some(needed))
    }

    fn simulated_population(&self, samples: u64) -> Result<Option<Population>> {
        let modes = self.simulated_modes(samples)?.map_or(0, |(modes, _)| modes);
        Self { problem: self.problem.resolving(modes), ..self.clone() }.population()
    }
}

impl CaseLane {
    /// The samples on which a stop measures the training error, if it does.
    pub(super) fn wants_training_error(&self, stop: Stop) -> Option<u32> {
        self.recursion.visits.pool().filter(|_| stop.purpose == Purpose::Along)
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
