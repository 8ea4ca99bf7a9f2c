//! The parts of a [`ModelSpec`] that need no trial.

use super::data::TuningData;
use crate::{
    Kernel, Result,
    space::dot,
    tune::{
        features::{Transform, grid_length},
        model::{Adaptation, ModelSpec, Retention},
        plan::{FitPlan, RAW_FIRST_ROWS, needs_first_rows},
        settings::Settings,
        stats::Scaler,
    },
};

/// The linear part has the inputs that go most closely with a target, judged on so many rows.
const MOST_LINEAR: usize = 32;
const JUDGED_ROWS: usize = 4000;

/// The papers' recursion, with the defaults that need no search.
pub(crate) fn raw_spec(plan: &FitPlan, tuning_data: &TuningData<'_>) -> Result<ModelSpec> {
    let layout = plan.layout();
    let settings = plan.settings();
    let first = tuning_data.rows();
    let name = settings.kernel.as_deref().unwrap_or("gaussian");
    let default_length = Kernel::named(name, None)?
        .length_scale()
        .map(|unit| layout.grid().map_or(unit, grid_length));
    let kernel = Kernel::named(name, settings.length_scale.or(default_length))?;
    let mut spec = plain_spec(plan, tuning_data, settings.gram.is_none().then_some(kernel));
    let first = first.slice(0..first.len().min(settings.warm_up.unwrap_or(RAW_FIRST_ROWS)));
    if needs_first_rows(layout, settings) {
        spec.kappa_sq = 1.0 / spec.space()?.stable_step(first.inputs)?;
    }
    spec.schedules = settings.schedules(spec.kappa_sq, plan.horizon())?;
    Ok(spec)
}

/// A spec that transforms nothing, and has no schedule yet.
pub(crate) fn plain_spec(
    plan: &FitPlan,
    tuning_data: &TuningData<'_>,
    kernel: Option<Kernel>,
) -> ModelSpec {
    let layout = plan.layout();
    let mut chosen = plan.settings().clone();
    if let Some(kernel) = &kernel {
        chosen.kernel = Some(kernel.name().into());
        chosen.length_scale = kernel.length_scale();
    }
    ModelSpec {
        layout: layout.clone(),
        chosen,
        encoding: tuning_data.encoding.clone(),
        transform: Transform::identity(tuning_data.rows().width),
        targets: vec![Scaler::IDENTITY; layout.targets()],
        kernel,
        schedules: Vec::new(),
        kappa_sq: 1.0,
        weight_unit: 1.0,
        relevance: None,
        has_learned_scales: false,
        unaveraged: 0,
        memory: Retention::Fixed,
        adaptation: None,
        guard: None,
        extrapolation: None,
    }
}

/// What a model needs in order to adapt, if the plan lets it.
pub(crate) fn adaptation(plan: &FitPlan, tuning_data: &TuningData<'_>) -> Option<Adaptation> {
    let data = tuning_data.rows();
    let rows = tuning_data.sample.first(JUDGED_ROWS);
    let standardised = |value: &dyn Fn(usize) -> f64| {
        let scaler = Scaler::of(rows.iter().map(|&row| value(row)));
        let values = rows.iter().map(|&row| scaler.apply(value(row)));
        (scaler, values.map(|it| if it.is_nan() { 0.0 } else { it }).collect::<Vec<_>>())
    };
    plan.is_adaptable().then(|| {
        let targets: Vec<_> =
            (0..data.outputs).map(|k| standardised(&|row| data.target(row)[k]).1).collect();
        let mut linear: Vec<(f64, usize, Scaler)> = Vec::new();
        for input in 0..data.width {
            let (scaler, values) = standardised(&|row| data.input(row)[input]);
            let bond: f64 = targets.iter().map(|it| dot(it, &values).abs()).sum();
            linear.extend((bond > 0.0).then_some((bond, input, scaler)));
        }
        linear.sort_by(|a, b| b.0.total_cmp(&a.0));
        let given = tuning_data.given;
        let has_values =
            |&column: &usize| rows.iter().any(|&row| !given.input(row)[column].is_nan());
        let date = plan.layout().dates().into_iter().find(has_values);
        Adaptation {
            request: Settings { epochs: None, shuffle: None, ..plan.request().clone() },
            linear: linear.iter().take(MOST_LINEAR).map(|it| (it.1, it.2)).collect(),
            clock: tuning_data.clock.or(date.map(|column| tuning_data.first_input(column))),
        }
    })
}
