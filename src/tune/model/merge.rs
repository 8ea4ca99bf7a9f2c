//! The weighted average of regressors.
//!
//! Those that share a transform add up term by term into one model. Those that were tuned apart
//! cannot, so the result holds one *addend* for each further transform, and sums their predictions.

use super::{
    novelty::References,
    regressor::{History, Regressor},
};
use crate::{
    Error, Model, Result, Schema,
    engine::check_budget,
    schema::fold,
    tune::{
        layout::Layout,
        stats::Scaler,
        validate::{Calibration, PrequentialScorer},
    },
};

/// A regressor without its addends, and the rows that its shard learned.
type WeightedPart<'a> = (&'a Regressor, f64);

impl Regressor {
    /// The average of regressors, each weighted by the rows that it learned. With a budget, the
    /// result has at most that many support points. Without one it keeps them all, and grows
    /// further only if a shard could.
    ///
    /// All must take the same columns, and raw ones must have the same kernel. Shards that began as
    /// one [unlearned](Self::unlearned) regressor share a budget best; those that were tuned apart
    /// each get an equal part of it.
    pub fn merge(shards: &[Self], budget: Option<usize>) -> Result<Self> {
        let groups = grouped(shards)?;
        if budget.is_some_and(|budget| budget < groups.len()) {
            let problem = format!("must be at least {}, the number of transforms", groups.len());
            return Err(Error::setting("budget", problem));
        }
        let scorers = shards.iter().map(|shard| &shard.history.scorer);
        let scorer = PrequentialScorer::pooled(scorers, shards[0].layout().targets());
        let budget = budget.map(|budget| budget / groups.len());
        let sums = groups.iter().map(|group| sum(group, scorer.samples as f64, budget));
        let mut addends = sums.collect::<Result<Vec<Self>>>()?;

        let mut merged = addends.remove(0);
        merged.errors = Calibration::pooled(shards.iter().map(|shard| &shard.errors));
        merged.open_categories();
        merged.history = History::of(scorer);
        merged.history.diagnostics.hidden.clone_from(&shards[0].history.diagnostics.hidden);
        if groups.len() == 1 {
            let references = groups[0].iter().map(|(part, _)| &part.references);
            merged.references = References::pooled(references, merged.spec.reference_width());
        }
        merged.addends = addends;
        Ok(merged)
    }
}

/// The shards' parts, gathered by transform and kernel. There is at least one group.
fn grouped(shards: &[Regressor]) -> Result<Vec<Vec<WeightedPart<'_>>>> {
    let mut groups: Vec<Vec<WeightedPart<'_>>> = Vec::new();
    for (shard, number) in shards.iter().zip(1..) {
        let spec = &shard.spec;
        let first = &shards[0].spec;
        if !spec.layout.takes_rows_of(&first.layout) {
            return Err(other_columns(number, &spec.layout, &first.layout));
        } else if let (Some(ours), Some(theirs)) = (targets(&spec.layout), targets(&first.layout))
            && !ours.iter().map(|it| fold(it)).eq(theirs.iter().map(|it| fold(it)))
        {
            let problem = format!("model {number} predicts {ours:?}, and the first {theirs:?}");
            return Err(Error::Input(problem));
        } else if spec.chosen.nonlinear != first.chosen.nonlinear
            || (spec.chosen.raw || first.chosen.raw) && !spec.agrees_with(first)
        {
            let problem = format!("model {number} has another kernel or scaling than the first");
            return Err(Error::Input(problem));
        }
        for part in shard.parts().filter(|_| shard.samples() > 0) {
            let weighted = (part, shard.samples() as f64);
            match groups.iter_mut().find(|group| group[0].0.spec.agrees_with(&part.spec)) {
                Some(group) => group.push(weighted),
                None => groups.push(vec![weighted]),
            }
        }
    }
    if groups.is_empty() {
        return Err(Error::Input("there is no model with learned rows to merge".into()));
    }
    Ok(groups)
}

fn targets(layout: &Layout) -> Option<&[String]> {
    layout.schema().map(crate::Schema::targets)
}

/// Shards of one table differ most often in a category's levels, so this names an input that does.
fn other_columns(number: usize, ours: &Layout, first: &Layout) -> Error {
    let [ours, first] =
        [ours, first].map(|it| it.schema().map(Schema::input_names).unwrap_or_default());
    let odd = ours.iter().chain(&first).find(|name| !(ours.contains(name) && first.contains(name)));
    let example = odd.map(|name| format!(" (only one has {name:?})")).unwrap_or_default();
    Error::Input(format!(
        "model {number} has other columns than the first{example}: fit the shards `like` one model"
    ))
}

/// A group's share of an average over `total` rows.
fn sum(group: &[WeightedPart<'_>], total: f64, budget: Option<usize>) -> Result<Regressor> {
    let weighted = group.iter().map(|&(part, rows)| Ok((part.model()?.clone(), rows)));
    let model = Model::merge(&weighted.collect::<Result<Vec<_>>>()?, budget)?;
    let first = group[0].0;
    let share = group.iter().map(|(_, rows)| rows).sum::<f64>() / total;

    let mut spec = first.spec.frozen();
    for theirs in group[1..].iter().flat_map(|(part, _)| &part.spec.guard) {
        if let Some(ours) = &mut spec.guard {
            ours.cover(theirs);
        }
    }
    for theirs in group[1..].iter().flat_map(|(part, _)| &part.spec.encoding) {
        if let Some(ours) = &mut spec.encoding {
            ours.pool(theirs);
        }
    }
    for Scaler { mean, spread } in &mut spec.targets {
        *mean *= share;
        *spread *= share;
    }
    // The sum of bounded shards stays bounded as it learns on, at the size that holds them all.
    let held = model.support().len() / model.space().width();
    let mut bounds = group.iter().map(|(part, _)| part.chosen().bound(part.layout()));
    let inherited = bounds.try_fold(held, |most, bound| Some(most.max(bound?)));
    let budget = budget.or(inherited.and_then(|bound| check_budget(bound).ok()));
    spec.chosen.budget = budget;
    spec.chosen.landmarks = None;
    spec.unaveraged = 0;
    // A new learner counts from 1, so a decaying schedule is moved on to where the shard's was.
    let schedule = &mut spec.schedules[0];
    if schedule.step_decay != 0.0 || schedule.reg_decay != 0.0 {
        schedule.t0 += first.learner.samples() as f64;
    }
    spec.keep_schedule(0);

    let learner = spec.learner_from(&model, &first.compute())?;
    let history = History::of(PrequentialScorer::new(1, model.outputs()));
    let mut regressor = Regressor::new(spec, learner, history, Calibration::default());
    regressor.model = model.into();
    Ok(regressor)
}
