//! Permutation importance: how far the held-out error rises without it.

use crate::{
    Learner, Result,
    tune::{
        rows::RowBuffer,
        search::{TrainingSet, TuningData},
        work::Work,
    },
};

/// The fewest and the most held-out rows that a column is tried on.
const MIN_ROWS: usize = 30;
const MAX_ROWS: usize = 1000;

/// For each value of a row, the rise in RMSE in the user's units; `None` for the points of a curve.
/// It is empty where there are too few rows, or too many columns.
///
/// Each held-out row is given another's value of the column. That adds the column's part to the
/// squared error twice, once for the value that is lost and once for the wrong one.
pub(crate) fn permutation_importance(
    training: &TrainingSet,
    learner: &Learner,
    tuning_data: &TuningData<'_>,
    work: Work,
) -> Result<Vec<Option<f64>>> {
    let spec = &training.spec;
    let data = tuning_data.rows();
    let points = spec.layout.curve_points();
    let spans: Vec<_> = match &spec.encoding {
        Some(encoding) => encoding.spans().skip(points).collect(),
        None => (points..data.width).map(|input| input..input + 1).collect(),
    };
    let mut held_out = training.folds.held_out.concat();
    held_out.truncate(MAX_ROWS.min(work.rows_to_appraise(spans.len())));
    if held_out.len() < MIN_ROWS || spans.is_empty() {
        return Ok(Vec::new());
    }
    let predicting =
        work.pass(data.len()) / data.len() as f64 * (held_out.len() * spans.len()) as f64;
    let rows = data.gather(&held_out);
    let mut learner = learner.clone();
    learner.set_compute(learner.compute().for_side_job(predicting))?;
    let rmse = |rows: &RowBuffer| {
        training
            .validate_on(&learner, spec.prepare(rows.rows()))
            .map(|it| it[0].rmse(&spec.targets))
    };
    let with_all = rmse(&rows)?;
    let mut importance = vec![None; points];
    for span in spans {
        let mut shuffled = rows.clone();
        for (row, inputs) in shuffled.inputs.chunks_mut(rows.width).enumerate() {
            let other = rows.rows().input((row + rows.len() / 2) % rows.len());
            inputs[span.clone()].copy_from_slice(&other[span.clone()]);
        }
        importance.push(Some(with_all.hypot(rmse(&shuffled)?) / 2f64.sqrt() - with_all));
    }
    Ok(importance)
}
