//! A case's exact and simulated errors, for each value of its constants and at each size.

use std::sync::Arc;

use rayon::prelude::*;

use super::{Checkpoint, LaneReport};
use crate::{
    Error, Result,
    lab::{
        exact::{ExactModes, Expected, Moments},
        numerics::{mean, quantiles, standard_error},
        problems::Population,
        simulate::{DIVERGED, Trajectory},
        studies::{Case, CaseLane, Purpose, Study},
    },
};

pub(super) struct Outcomes<'a> {
    pub study: &'a Study,
    pub case: &'a Case,
    pub population: Option<Population>,
    pub modes: Option<Arc<ExactModes>>,
    /// The simulated sizes, and then those that only the exact curve has.
    pub sizes: Vec<u64>,
    pub variants: Vec<Variant>,
    /// The simulated lanes, each with the replicates' two readings at each of its stops.
    pub lanes: Vec<(CaseLane, Vec<Readings>)>,
    /// The variant with the least error at each size.
    pub best: Vec<usize>,
    pub diverged: Option<u64>,
}

/// The case at one value of each constant.
pub(super) struct Variant {
    pub case: Case,
    /// By size.
    pub outcomes: Vec<Outcome>,
}

/// An error is `None` if it was not sought, or if it diverged.
#[derive(Clone, Default)]
pub(super) struct Outcome {
    pub exact: Option<Expected>,
    pub simulated: Option<Readings>,
    pub is_unstable: bool,
}

/// One stop's two readings in each replicate.
#[derive(Clone, Default)]
pub(super) struct Readings {
    pub errors: Vec<f64>,
    pub others: Vec<f64>,
}

impl Readings {
    pub fn finite(&self) -> Option<&Self> {
        Some(self).filter(|it| !it.errors.is_empty() && !it.errors.contains(&DIVERGED))
    }
}

impl Outcome {
    pub fn simulated_error(&self) -> Option<f64> {
        self.simulated.as_ref().map(|readings| mean(&readings.errors))
    }
}

pub(super) fn mismatch() -> Error {
    Error::Input("the runs do not match their study's cases and sizes".into())
}

impl<'a> Outcomes<'a> {
    pub fn new(study: &'a Study, case: &'a Case, runs: &[&Trajectory]) -> Result<Self> {
        let population = case.population()?;
        let modes = population.as_ref().and_then(ExactModes::new).map(Arc::new);
        let variants = case.variants()?;
        // The exact curve ends where the case's sequences do.
        let is_served = |&size: &u64| variants.iter().all(|it| it.recursion(size).is_ok());
        let sizes: Vec<u64> = match modes.is_some() && case.passes.is_none() {
            true => study.exact_sizes().into_iter().take_while(is_served).collect(),
            false => study.sizes.clone(),
        };
        let blank = |case| Variant { case, outcomes: vec![Outcome::default(); sizes.len()] };
        let mut this = Self {
            study,
            case,
            population,
            modes,
            variants: variants.into_iter().map(blank).collect(),
            sizes,
            lanes: Vec::new(),
            best: Vec::new(),
            diverged: runs.iter().filter_map(|run| run.diverged).min(),
        };
        this.add_simulated(if this.diverged.is_some() { &[] } else { runs })?;
        let diverged = this.add_exact()?;
        this.best = (0..this.sizes.len()).map(|size| this.best_at(size)).collect();
        let has_failed = !runs.is_empty() && this.simulated_curve().is_empty();
        this.diverged = this
            .diverged
            .or(diverged.filter(|_| this.exact_curve().is_empty()))
            .or(this.lanes.last().filter(|_| has_failed).map(|(lane, _)| lane.end()));
        Ok(this)
    }

    pub fn has_exact_curve(&self) -> bool {
        self.modes.is_some() && self.case.passes.is_none()
    }

    /// What a variant is judged by at a size.
    pub fn error(&self, outcome: &Outcome) -> Option<f64> {
        match self.has_exact_curve() {
            true => outcome.exact.map(|exact| exact.total()),
            false => outcome.simulated_error(),
        }
    }

    pub fn best_variant(&self, size: usize) -> &Case {
        &self.variants[self.best[size]].case
    }

    pub fn best_outcomes(&self) -> impl Iterator<Item = &Outcome> {
        self.best.iter().enumerate().map(|(size, &variant)| &self.variants[variant].outcomes[size])
    }

    /// It is empty if it diverged at any size.
    pub fn exact_curve(&self) -> Vec<Expected> {
        self.best_outcomes().map(|it| it.exact).collect::<Option<_>>().unwrap_or_default()
    }

    pub fn checkpoints(&self) -> Result<Vec<Checkpoint>> {
        let checkpoint = |(size, readings): (usize, &Readings)| {
            let samples = self.sizes[size];
            let (recursion, steps) = self.best_variant(size).recursion(samples)?;
            let last = recursion.move_at(steps)?;
            let of_path =
                |it: &Population| it.approximation_error(self.case.norm, last.reg, last.course);
            Ok(Checkpoint {
                samples,
                error: mean(&readings.errors),
                standard_error: standard_error(&readings.errors),
                quantiles: quantiles(readings.errors.clone(), [0.05, 0.5, 0.95]),
                path_distance: mean(&readings.others),
                approximation_error: self.population.as_ref().map_or(0.0, of_path),
            })
        };
        self.simulated_curve().into_iter().enumerate().map(checkpoint).collect()
    }

    /// Each replicate's error at each size.
    pub fn trajectories(&self) -> Vec<Vec<f64>> {
        by_replicate(&self.simulated_curve())
    }

    pub fn lane_reports(&self) -> Vec<LaneReport> {
        let report = |(lane, readings): &(CaseLane, Vec<Readings>)| {
            let kept = lane.stops.iter().zip(readings).filter(|it| it.0.purpose != Purpose::Along);
            let (steps, readings): (_, Vec<_>) = kept.map(|(stop, it)| (stop.time, it)).unzip();
            LaneReport {
                horizon: lane.horizon(),
                values: self.values(lane.variant),
                steps,
                trajectories: by_replicate(&readings),
            }
        };
        self.lanes.iter().map(report).collect()
    }

    /// Those of a variant's constants.
    pub fn values(&self, variant: usize) -> Vec<f64> {
        self.variants[variant].case.constants.iter().map(|&(_, value)| value).collect()
    }

    /// A lane's exact errors at these times, as far as it gets, and the step at which it diverged.
    pub fn expect(&self, lane: &CaseLane, times: &[u64]) -> Result<(Vec<Expected>, Option<u64>)> {
        let mut errors = Vec::new();
        let Some(modes) = self.modes.as_ref().filter(|_| self.has_exact_curve()) else {
            return Ok((errors, None));
        };
        let mut moments = Moments::of(modes.clone());
        for &time in times {
            match moments.advance(&lane.recursion, time) {
                Err(Error::Diverged { sample }) => return Ok((errors, Some(sample))),
                other => other?,
            }
            errors.push(moments.error(self.case.norm));
        }
        Ok((errors, None))
    }

    fn simulated_curve(&self) -> Vec<&Readings> {
        let outcomes = self.best_outcomes().take(self.study.sizes.len());
        outcomes.map(|it| it.simulated.as_ref()).collect::<Option<_>>().unwrap_or_default()
    }

    fn outcome(&mut self, variant: usize, size: u64) -> &mut Outcome {
        &mut self.variants[variant].outcomes[self.sizes.partition_point(|&it| it < size)]
    }

    fn add_simulated(&mut self, runs: &[&Trajectory]) -> Result<()> {
        let lanes = self.study.lanes_of(self.case)?;
        let stops = || lanes.iter().flat_map(|lane| lane.stops.iter().copied());
        let mut readings = vec![Readings::default(); stops().count()];
        for run in runs {
            for (all, [error, other]) in
                readings.iter_mut().zip(run.read(stops()).ok_or_else(mismatch)?)
            {
                all.errors.push(error);
                all.others.push(other);
            }
        }
        let mut readings = readings.into_iter();
        for lane in lanes {
            let own: Vec<Readings> = readings.by_ref().take(lane.stops.len()).collect();
            for (stop, found) in
                lane.stops.iter().zip(&own).filter(|it| it.0.purpose == Purpose::Result)
            {
                self.outcome(lane.variant, stop.size).simulated = found.finite().cloned();
            }
            self.lanes.push((lane, own));
        }
        Ok(())
    }

    /// It returns the first lane's step of divergence, if any has one.
    fn add_exact(&mut self) -> Result<Option<u64>> {
        let Some(modes) = self.modes.clone() else { return Ok(None) };
        let lanes = self.case.lanes(&self.sizes)?;
        let of = |lane: &CaseLane| {
            self.expect(lane, &Vec::from_iter(lane.stops.iter().map(|stop| stop.time)))
        };
        // The longest go first, so that no thread is left alone with one.
        let mut curves: Vec<_> =
            lanes.iter().enumerate().rev().par_bridge().map(|(at, it)| (at, of(it))).collect();
        curves.sort_by_key(|&(at, _)| at);
        let mut diverged = None;
        for (lane, (_, curve)) in lanes.iter().zip(curves) {
            let (errors, failure) = curve?;
            let is_unstable = modes.is_unstable(&lane.recursion)?;
            diverged = diverged.or(failure);
            for (at, stop) in lane.stops.iter().enumerate() {
                let outcome = self.outcome(lane.variant, stop.size);
                outcome.exact = errors.get(at).map(|&it| Expected { samples: stop.size, ..it });
                outcome.is_unstable = is_unstable;
            }
        }
        Ok(diverged)
    }

    /// An unstable step is the best only if all are.
    fn best_at(&self, size: usize) -> usize {
        let rank = |variant: usize| {
            let outcome = &self.variants[variant].outcomes[size];
            (outcome.is_unstable, self.error(outcome).unwrap_or(f64::INFINITY))
        };
        (0..self.variants.len()).reduce(|a, b| if rank(b) < rank(a) { b } else { a }).unwrap_or(0)
    }
}

fn by_replicate(readings: &[&Readings]) -> Vec<Vec<f64>> {
    let replicates = readings.first().map_or(0, |it| it.errors.len());
    (0..replicates).map(|run| readings.iter().map(|it| it.errors[run]).collect()).collect()
}
