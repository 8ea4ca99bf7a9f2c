//! A fit's first pass as plain arrays, for holding engines against each other.

use super::{
    layout::Layout,
    model::ModelSpec,
    plan::{FitPlan, RowAccess},
    rows::{RowBuffer, Rows},
    search::TuningData,
    settings::Settings,
    validate::learning_order,
};
use crate::{Compute, Learner, Result, Schedule, Space};

/// The rows of a fit's first pass as an engine sees them: transformed, and in learning order.
#[derive(Clone, Debug)]
pub struct FirstPass {
    /// The space that they are learned in.
    pub space: Space,
    /// The schedules.
    pub schedules: Vec<Schedule>,
    /// The targets in a row.
    pub targets_per_sample: usize,
    /// The inputs, row after row.
    pub inputs: Vec<f64>,
    /// The targets, row after row.
    pub targets: Vec<f64>,
    /// The weight of each row or, if some targets are missing, of each value; `None` if all are 1.
    pub weights: Option<Vec<f64>>,
    /// The settings, with every choice filled in but the number of passes.
    pub chosen: Settings,
    spec: ModelSpec,
}

impl FirstPass {
    /// Tunes as a [`Fit`](crate::tune::Fit) of these rows would, and keeps the first `max_samples`.
    pub fn new(
        layout: Layout,
        rows: Rows<'_>,
        settings: &Settings,
        max_samples: usize,
    ) -> Result<Self> {
        let access = RowAccess::Held(layout.shape(rows).len());
        let plan = FitPlan::resolve(layout, settings, access)?;
        let tuning_data = TuningData::new(&plan, plan.admit(rows)?, None)?;
        let mut spec = plan.choose_on(&tuning_data)?;
        let data = tuning_data.learned_rows();
        if spec.schedules.len() == 1 {
            spec.keep_schedule(0);
        }
        let mut order = learning_order(settings, 0, data.len());
        order.truncate(max_samples);
        Self::of(spec.prepare(data.gather(&order).rows()), spec)
    }

    /// Tunes as a [`Stream`](crate::tune::Stream) that begins with these rows would, and keeps them
    /// all.
    pub fn streamed(layout: Layout, rows: Rows<'_>, settings: &Settings) -> Result<Self> {
        let plan = FitPlan::resolve(layout, settings, RowAccess::Streamed(None))?;
        let rows = plan.admit(rows)?;
        let mut spec = plan.choose(rows.slice(0..rows.len().min(plan.warm_up())), 0)?;
        if spec.schedules.len() == 1 {
            spec.keep_schedule(0);
        }
        Self::in_order(rows, spec)
    }

    /// Further rows, in their own order, under the same choices.
    pub fn then(&self, rows: Rows<'_>) -> Result<Self> {
        Self::in_order(self.spec.layout.admit(rows)?, self.spec.clone())
    }

    /// How many rows there are.
    pub fn samples(&self) -> usize {
        self.targets.len() / self.targets_per_sample
    }

    /// A fresh learner for these rows, with the fit's averaging and budget.
    pub fn learner(&self, compute: &Compute) -> Result<Learner> {
        self.spec.learner(1, compute)
    }

    fn in_order(rows: Rows<'_>, mut spec: ModelSpec) -> Result<Self> {
        let in_order = || (0..rows.len()).map(|row| vec![row]).collect();
        let inputs = spec.encoding.as_mut().map(|it| it.learn_families(rows, in_order));
        let inputs = inputs.as_deref().unwrap_or(rows.inputs);
        Self::of(spec.prepare(Rows { inputs, width: spec.inputs(), ..rows }), spec)
    }

    fn of(mut table: RowBuffer, spec: ModelSpec) -> Result<Self> {
        table.weigh_gaps_as_nothing();
        Ok(Self {
            space: spec.space()?,
            schedules: spec.lanes(),
            targets_per_sample: table.outputs,
            inputs: table.inputs,
            targets: table.targets,
            weights: Some(table.weights)
                .filter(|weights| weights.iter().any(|&weight| weight != 1.0)),
            chosen: spec.chosen.clone(),
            spec,
        })
    }
}
