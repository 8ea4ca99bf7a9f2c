//! An algorithm at one horizon: the numbers of each of its steps.

use std::ops::Range;

use super::{batches::Batches, preconditioner::Preconditioner};
use crate::{
    Averaging, Error, Result, Schedule,
    engine::modal::{Move, Update, Visits},
    lab::numerics::{Mode, ResolvedSequence},
};

/// Everything that defines one run, apart from its samples.
#[derive(Clone, PartialEq)]
pub(crate) struct Recursion {
    pub steps: StepRule,
    pub preconditioner: Option<Preconditioner>,
    pub batches: Batches,
    pub update: Update,
    pub momentum: ResolvedSequence,
    pub visits: Visits,
    pub averaging: Averaging,
    /// The iterates that a tail leaves out.
    pub skipped: u64,
    /// How far the target has moved at each time.
    pub course: ResolvedSequence,
}

#[derive(Clone, PartialEq)]
pub(crate) enum StepRule {
    Schedule(Schedule),
    /// γ_t and λ_t.
    Sequences(ResolvedSequence, ResolvedSequence),
}

impl Recursion {
    /// One pass of a schedule, with no average.
    pub fn of(schedule: Schedule) -> Self {
        Self {
            steps: StepRule::Schedule(schedule),
            preconditioner: None,
            batches: Batches::SINGLE,
            update: Update::Plain,
            momentum: ResolvedSequence::Constant(0.0),
            visits: Visits::Fresh,
            averaging: Averaging::Last,
            skipped: 0,
            course: ResolvedSequence::Constant(0.0),
        }
    }

    pub fn has_course_of(&self, other: &Self) -> bool {
        self.course == other.course
    }

    /// Whether both take the same samples at each step.
    pub fn draws_as(&self, other: &Self) -> bool {
        self.visits == other.visits && self.batches == other.batches
    }

    /// Whether every step is the same but for the average.
    pub fn is_constant(&self) -> bool {
        let has_constant_steps = match &self.steps {
            StepRule::Schedule(it) => it.step_decay == 0.0 && it.reg * it.reg_decay == 0.0,
            StepRule::Sequences(steps, regs) => steps.is_constant() && regs.is_constant(),
        };
        has_constant_steps
            && self.batches.is_constant()
            && self.momentum.is_constant()
            && !self.has_changing_factors()
    }

    pub fn has_momentum(&self) -> bool {
        self.momentum != ResolvedSequence::Constant(0.0)
    }

    pub fn has_changing_factors(&self) -> bool {
        self.preconditioner.as_ref().is_some_and(Preconditioner::changes)
    }

    /// What multiplies each mode's step `t`.
    pub fn factors(&self, t: u64, modes: &[Mode]) -> Result<Vec<f64>> {
        match &self.preconditioner {
            Some(preconditioner) => preconditioner.factors(t, modes),
            None => Ok(vec![1.0; modes.len()]),
        }
    }

    /// The numbers of step `t`, but for the average.
    pub fn move_at(&self, t: u64) -> Result<Move> {
        let (step, reg) = match &self.steps {
            StepRule::Schedule(schedule) => (schedule.step_at(t), schedule.reg_at(t)),
            StepRule::Sequences(steps, regs) => {
                (steps.checked("steps", t, 0.0)?, regs.checked("regs", t, 0.0)?)
            }
        };
        let momentum = self.momentum.at(t);
        if !(0.0..1.0).contains(&momentum) {
            let problem = format!("must be at least 0 and below 1, but is {momentum} at t = {t}");
            return Err(Error::setting("momentum", problem));
        }
        let course = self.course.checked("course", t, f64::MIN)?;
        Ok(Move { step, reg, momentum, batch: self.batches.at(t)?, share: 1.0, course })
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
