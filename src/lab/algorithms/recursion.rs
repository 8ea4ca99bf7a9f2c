//! An algorithm at one horizon: the numbers of each of its steps.

use std::ops::Range;

use crate::{
    Averaging, Result, Schedule,
    engine::modal::{Move, Visits},
    lab::numerics::ResolvedSequence,
};

/// Everything that defines one run, apart from its samples.
#[derive(Clone, PartialEq)]
pub(crate) struct Recursion {
    pub steps: StepRule,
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
        let steps = StepRule::Schedule(schedule);
        let course = ResolvedSequence::Constant(0.0);
        Self { steps, visits: Visits::Fresh, averaging: Averaging::Last, skipped: 0, course }
    }

    pub fn has_course_of(&self, other: &Self) -> bool {
        self.course == other.course
    }

    /// The numbers of step `t`, but for the average.
    pub fn move_at(&self, t: u64) -> Result<Move> {
        let (step, reg) = match &self.steps {
            StepRule::Schedule(schedule) => (schedule.step_at(t), schedule.reg_at(t)),
            StepRule::Sequences(steps, regs) => {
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
