//! The runs that a case needs. Sizes share one if their steps agree; otherwise each has its own.

use std::{ops::Range, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{
    case::{Case, Plan},
    sequence::{Sequence, Terms},
};
use crate::{
    Averaging, Error, Result, Schedule,
    engine::modal::{Move, Visits},
};

const MAX_STEPS: f64 = 1e12;

/// Several passes over each size's samples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Passes {
    /// How many, which may be a fraction and a function of `n`. A run has `count` · n steps.
    pub count: Sequence,
    /// Which sample each step takes.
    pub order: Order,
}

/// The order of samples in several passes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Order {
    /// Without replacement, in a new order each pass.
    #[default]
    Shuffled,
    /// In the same order each pass.
    Cyclic,
    /// With replacement.
    Replacement,
}

impl Passes {
    /// So many passes, in this order.
    pub fn new(count: impl Into<Sequence>, order: Order) -> Self {
        Self { count: count.into(), order }
    }

    /// The steps and the visits of a run on this many samples.
    fn over(&self, samples: u64) -> Result<(u64, Visits)> {
        let refuse = |problem: String| Error::setting("passes", problem);
        let Terms::Constant(count) = self.count.in_time("passes", samples, 0)? else {
            return Err(refuse("must be a number, or a formula in n".into()));
        };
        let steps = (count * samples as f64).round();
        let pool = u32::try_from(samples).ok().filter(|&pool| pool <= 1 << 30);
        let Some(pool) = pool.filter(|_| (1.0..=MAX_STEPS).contains(&steps)) else {
            return Err(refuse(format!(
                "must make 1 to {MAX_STEPS:e} steps on up to 2^30 samples, not {steps} on {samples}"
            )));
        };
        let visits = match self.order {
            Order::Shuffled => Visits::Shuffled(pool),
            Order::Cyclic => Visits::Cyclic(pool),
            Order::Replacement => Visits::Replaced(pool),
        };
        Ok((steps as u64, visits))
    }
}

impl FromStr for Order {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_ascii_lowercase().as_str() {
            "shuffled" => Ok(Self::Shuffled),
            "cyclic" => Ok(Self::Cyclic),
            "replacement" => Ok(Self::Replacement),
            _ => Err(Error::setting(
                "order",
                format!("must be shuffled, cyclic or replacement, not {text:?}"),
            )),
        }
    }
}

/// One run, and where it is read.
pub(super) struct Lane {
    pub recursion: Recursion,
    /// In order of time. The last ends the run.
    pub stops: Vec<Stop>,
}

#[derive(Clone, Copy)]
pub(super) struct Stop {
    pub size: u64,
    pub time: u64,
    /// Whether this lane gives the size's result, and is not merely on its way to a larger one.
    pub is_result: bool,
}

/// All that sets one run apart.
#[derive(Clone, PartialEq)]
pub(super) struct Recursion {
    pub steps: Steps,
    pub visits: Visits,
    pub averaging: Averaging,
    /// The iterates that a tail leaves out.
    pub skipped: u64,
    course: Terms,
}

#[derive(Clone, PartialEq)]
pub(super) enum Steps {
    Schedule(Schedule),
    /// γ_t and λ_t.
    Terms(Terms, Terms),
}

impl Case {
    /// The lanes that serve these increasing sizes. With `is_read_early`, each is also read on its way.
    pub(super) fn lanes(&self, sizes: &[u64], is_read_early: bool) -> Result<Vec<Lane>> {
        let (mut lanes, mut earlier): (Vec<Lane>, Vec<Stop>) = Default::default();
        for &size in sizes {
            let (recursion, time) = self.recursion(size)?;
            if lanes.last().is_none_or(|last| last.recursion != recursion) {
                let early = earlier.iter().filter(|stop| is_read_early && stop.time < time);
                lanes.push(Lane { recursion, stops: early.copied().collect() });
            }
            let stops = lanes.last_mut().into_iter().map(|lane| &mut lane.stops);
            stops.for_each(|stops| stops.push(Stop { size, time, is_result: true }));
            earlier.retain(|stop| stop.time < time);
            earlier.push(Stop { size, time, is_result: false });
        }
        Ok(lanes)
    }

    /// The run on this many samples, and its number of steps.
    pub(super) fn recursion(&self, samples: u64) -> Result<(Recursion, u64)> {
        let (time, visits) =
            self.passes.as_ref().map_or(Ok((samples, Visits::Fresh)), |it| it.over(samples))?;
        let steps = match &self.plan {
            Plan::Preset(preset) => {
                Steps::Schedule(preset.schedule(self.problem.usual_kappa_sq(), Some(time))?)
            }
            Plan::Fixed(schedule) => Steps::Schedule(schedule.check().map(|()| *schedule)?),
            Plan::Sequences { steps, regs } => Steps::Terms(
                steps.in_time("steps", samples, time)?,
                regs.in_time("regs", samples, time)?,
            ),
        };
        let course =
            self.spectrum.course.as_ref().map(|course| course.in_time("course", samples, time));
        let recursion = Recursion {
            steps,
            visits,
            averaging: self.average.check()?,
            skipped: self.average.skipped(time),
            course: course.transpose()?.unwrap_or(Terms::Constant(0.0)),
        };
        recursion.move_at(1).and(recursion.move_at(time))?;
        Ok((recursion, time))
    }
}

impl Lane {
    pub fn end(&self) -> u64 {
        self.stops.last().map_or(0, |stop| stop.time)
    }
}

impl Recursion {
    /// One pass of a schedule, with no average.
    pub fn of(schedule: Schedule) -> Self {
        let (steps, course) = (Steps::Schedule(schedule), Terms::Constant(0.0));
        Self { steps, visits: Visits::Fresh, averaging: Averaging::Last, skipped: 0, course }
    }

    pub fn has_course_of(&self, other: &Self) -> bool {
        self.course == other.course
    }

    /// The numbers of step `t`, but for the average.
    pub fn move_at(&self, t: u64) -> Result<Move> {
        let (step, reg) = match &self.steps {
            Steps::Schedule(schedule) => (schedule.step_at(t), schedule.reg_at(t)),
            Steps::Terms(steps, regs) => {
                (steps.checked("steps", t, 0.0)?, regs.checked("regs", t, 0.0)?)
            }
        };
        Ok(Move { step, reg, share: 1.0, course: self.course.checked("course", t, f64::MIN)? })
    }

    /// Adds the steps that follow these times. `total_weight` is that of the average so far.
    pub fn add_moves(
        &self,
        times: Range<u64>,
        total_weight: &mut f64,
        moves: &mut Vec<Move>,
    ) -> Result<()> {
        for t in times.start + 1..=times.end {
            let mut next = self.move_at(t)?;
            if let Some(power) = self.averaging.power().filter(|_| t > self.skipped) {
                let weight = if power == 0.0 { 1.0 } else { libm::pow(t as f64, power) };
                *total_weight += weight;
                next.share = weight / *total_weight;
            }
            moves.push(next);
        }
        Ok(())
    }
}
