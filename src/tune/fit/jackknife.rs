//! The standard errors of a slope function, from a fit's folds.

use crate::{
    Learner, Result,
    tune::{model::slopes_of, search::TrainingSet},
};

/// For each target, the jackknife's standard errors: how far the slopes that lack a fold lie from
/// the one that has all rows. Nothing, unless a slope is learned.
pub(crate) fn slope_standard_errors(
    training: &TrainingSet,
    learner: &Learner,
) -> Result<Vec<Vec<f64>>> {
    let spec = &training.spec;
    let folds = &training.folds;
    if !spec.chosen.learns_slope(&spec.layout) {
        return Ok(Vec::new());
    }
    let slopes = slopes_of(spec, &spec.model(learner)?)?;
    let (whole, others) = slopes.split_at(spec.layout.targets());
    let mut variances = vec![vec![0.0; whole[0].values.len()]; whole.len()];
    for (fold, lanes) in others.chunks(whole.len()).enumerate() {
        let factor = (1.0 / folds.share(fold) - 1.0) / folds.held_out.len() as f64;
        for ((variances, ours), theirs) in variances.iter_mut().zip(whole).zip(lanes) {
            let gaps = ours.values.iter().zip(&theirs.values).map(|(a, b)| a - b);
            variances.iter_mut().zip(gaps).for_each(|(sum, gap)| *sum += factor * gap * gap);
        }
    }
    variances.iter_mut().flatten().for_each(|it| *it = it.sqrt().min(f64::MAX));
    Ok(variances)
}
