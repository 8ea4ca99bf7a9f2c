//! Turns a table's columns into inputs: categories into identities and statistics, dates into
//! trends and cycles, and gaps into indicators.
//!
//! A level's statistics come from the rows *before* the one that is encoded: on a stream in their
//! own order, and in a file in a random one (ordered target encoding). So no row sees its own
//! target, and none can work it out from its level's other rows, as it could if the statistics came
//! from all folds but its own.

mod category;
mod design;
mod levels;
mod scalar;

use std::{borrow::Cow, ops::Range};

use serde::{Deserialize, Serialize};

pub(crate) use self::levels::{Draft, LevelTable};
use self::{
    category::{Category, UNKNOWN, key_of},
    design::census,
    levels::{MAX_LEVELS, SUMMARIES},
    scalar::Scalar,
};
use crate::tune::{
    rows::Rows,
    stats::{Scaler, Shape},
};

/// How rows become inputs. Only the levels change as rows are learned.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FeatureEncoding {
    /// One for each value of a row.
    parts: Vec<ColumnEncoder>,
    /// None unless a category has statistics.
    summaries: Vec<TargetSummary>,
    /// The weight of an ordinary row.
    weight_unit: f64,
    /// They are saved apart, as an array.
    #[serde(skip)]
    pub levels: LevelTable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ColumnEncoder {
    Scalar(Scalar),
    Category(Category),
}

/// One number that sums up a row's targets, with about unit variance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct TargetSummary {
    /// It is the sum of the targets, each standardised like this.
    terms: Vec<(usize, Scaler)>,
    /// It is held within these, so that one outlier cannot ruin its level.
    bounds: [f64; 2],
    /// What the inputs that owe nothing to the targets explain of it, and the variance of the noise.
    baseline: Vec<(usize, Shape)>,
    noise: f64,
}

impl ColumnEncoder {
    fn width(&self) -> usize {
        match self {
            Self::Scalar(scalar) => scalar.width(),
            Self::Category(category) => category.width(),
        }
    }
}

impl TargetSummary {
    /// `None` if the row has none of its targets. Any others that it lacks count as their means.
    fn of(&self, targets: &[f64]) -> Option<f64> {
        let terms = self.terms.iter().map(|(index, it)| it.apply(targets[*index]));
        let sum = terms.filter(|term| !term.is_nan()).reduce(|sum, term| sum + term)?;
        Some(sum.max(self.bounds[0]).min(self.bounds[1]))
    }
}

impl FeatureEncoding {
    /// The inputs that a row becomes.
    pub fn width(&self) -> usize {
        self.parts.iter().map(ColumnEncoder::width).sum()
    }

    /// For each value of a row, the inputs that it gives.
    pub fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.parts.iter().scan(0, |end, part| {
            *end += part.width();
            Some(*end - part.width()..*end)
        })
    }

    /// The first of those.
    pub fn first_input(&self, column: usize) -> usize {
        self.parts.iter().take(column).map(ColumnEncoder::width).sum()
    }

    /// The runs of inputs that levels are scattered over. Only their scale as a whole has a meaning.
    pub fn scatterings(&self) -> Vec<Range<usize>> {
        let scattering = |(part, span): (&ColumnEncoder, Range<usize>)| match part {
            ColumnEncoder::Category(it) if it.scattered > 0 => {
                Some(span.start..span.start + it.scattered)
            }
            _ => None,
        };
        self.parts.iter().zip(self.spans()).filter_map(scattering).collect()
    }

    /// Whether rows that had the same levels would get the same inputs.
    pub fn agrees_with(&self, other: &Self) -> bool {
        (&self.parts, &self.summaries) == (&other.parts, &other.summaries)
    }

    /// Forgets every level.
    pub fn unlearn(&mut self) {
        self.levels = LevelTable::default();
    }

    /// Adds what another, with which it agrees, has learned of the levels.
    pub fn pool(&mut self, other: &Self) {
        self.levels.pool(&other.levels);
    }

    /// The inputs of rows to predict.
    pub fn apply<'a>(&self, rows: &'a [f64]) -> Cow<'a, [f64]> {
        self.place(rows, false)
    }

    /// What the model does not know of a row: its gaps, and the levels that it has not learned.
    /// Each comes with its column, and a level with its key.
    pub fn unknowns(&self, row: &[f64]) -> impl Iterator<Item = (usize, Option<u64>)> {
        self.parts.iter().zip(row).enumerate().filter_map(|(column, (part, &value))| match part {
            ColumnEncoder::Scalar(_) => value.is_nan().then_some((column, None)),
            ColumnEncoder::Category(_) => {
                let key = key_of(value);
                (!self.levels.knows(column, key)).then_some((column, Some(key)))
            }
        })
    }

    /// The inputs that a column gives when its value is unknown.
    pub fn unknown_inputs(&self, column: usize) -> Vec<f64> {
        let mut inputs = Vec::new();
        match &self.parts[column] {
            ColumnEncoder::Scalar(scalar) => scalar.encode(f64::NAN, &mut inputs),
            ColumnEncoder::Category(category) => category.encode(UNKNOWN, None, &mut inputs),
        }
        inputs
    }

    /// Moves the date in one column of an encoded row back by so many seconds.
    pub fn move_back(&self, column: usize, seconds: f64, inputs: &mut [f64]) {
        if let ColumnEncoder::Scalar(scalar) = &self.parts[column] {
            scalar.move_back(seconds, &mut inputs[self.first_input(column)..]);
        }
    }

    /// How many levels of a column it has learned.
    pub fn level_count(&self, column: usize) -> usize {
        let has_gaps = self.levels.knows(column, key_of(f64::NAN));
        self.levels.count(column).saturating_sub(has_gaps.into())
    }

    /// The inputs of landmarks, whose levels count as known even before any row has had them.
    pub fn apply_to_landmarks<'a>(&self, rows: &'a [f64]) -> Cow<'a, [f64]> {
        self.place(rows, true)
    }

    /// The inputs of rows that are learned in this order. `draft` learns them too.
    pub fn learn<'a>(&self, rows: Rows<'a>, draft: &mut Draft<'_>) -> Cow<'a, [f64]> {
        if self.categories().next().is_none() {
            return self.apply(rows.inputs);
        }
        let mut inputs = Vec::with_capacity(rows.len() * self.width());
        (0..rows.len()).for_each(|row| self.learn_together(rows, &[row], draft, &mut inputs));
        inputs.into()
    }

    /// Learns rows a family at a time, and returns their inputs in the rows' own order.
    pub fn learn_families<'a>(
        &mut self,
        rows: Rows<'a>,
        families: impl FnOnce() -> Vec<Vec<usize>>,
    ) -> Cow<'a, [f64]> {
        if self.categories().next().is_none() {
            return self.apply(rows.inputs);
        }
        let width = self.width();
        let mut changes = LevelTable::default();
        let mut draft = Draft { earlier: vec![&self.levels], changes: &mut changes };
        self.admit_the_commonest(rows, &mut draft);
        let mut inputs = vec![0.0; rows.len() * width];
        let mut own = Vec::new();
        for family in families() {
            own.clear();
            self.learn_together(rows, &family, &mut draft, &mut own);
            for (index, row) in family.into_iter().enumerate() {
                inputs[row * width..][..width].copy_from_slice(&own[index * width..][..width]);
            }
        }
        self.levels.commit(changes);
        inputs.into()
    }

    /// Whether any input comes from the targets of other rows.
    pub fn has_statistics(&self) -> bool {
        !self.summaries.is_empty()
    }

    /// The levels as an array.
    pub fn saved_levels(&self) -> Vec<f64> {
        self.levels.to_array(self.summaries.len())
    }

    /// Completes a deserialised encoding; `None` unless it suits rows of this shape.
    pub fn restore(&mut self, levels: &[f64], width: usize, outputs: usize) -> Option<()> {
        let summaries = self.summaries.len();
        let is_small = |it: &Category| it.scattered <= crate::space::MAX_WIDTH;
        let is_whole = |it: &Category| [0, summaries].contains(&it.priors.len());
        let fits = |it: &TargetSummary| {
            it.terms.iter().all(|&(target, _)| target < outputs)
                && it.baseline.iter().all(|&(input, _)| input < self.width())
        };
        let is_sound = self.parts.len() == width
            && summaries <= SUMMARIES
            && self.categories().all(|(_, it)| is_small(it) && is_whole(it))
            && self.summaries.iter().all(fits);
        self.levels = is_sound.then(|| LevelTable::from_array(levels, width, summaries))??;
        Some(())
    }

    /// The categories that give any input, with their places in a row.
    fn categories(&self) -> impl Iterator<Item = (usize, &Category)> {
        self.parts.iter().enumerate().filter_map(|(column, part)| match part {
            ColumnEncoder::Category(category) if category.width() > 0 => Some((column, category)),
            _ => None,
        })
    }

    fn place<'a>(&self, rows: &'a [f64], knows_all: bool) -> Cow<'a, [f64]> {
        let is_bare = |part: &ColumnEncoder| matches!(part, ColumnEncoder::Scalar(scalar) if scalar.width() == 1);
        if self.parts.iter().all(is_bare) && !rows.iter().fold(false, |any, it| any | it.is_nan()) {
            return rows.into();
        }
        let draft = Draft { earlier: vec![&self.levels], changes: &mut LevelTable::default() };
        let mut inputs = Vec::with_capacity(rows.len() / self.parts.len() * self.width());
        for row in rows.chunks(self.parts.len()) {
            self.encode(row, &draft, knows_all, &mut inputs);
        }
        inputs.into()
    }

    fn encode(&self, row: &[f64], draft: &Draft<'_>, knows_all: bool, inputs: &mut Vec<f64>) {
        let blank = knows_all.then(Default::default);
        for (column, (part, &value)) in self.parts.iter().zip(row).enumerate() {
            match part {
                ColumnEncoder::Scalar(scalar) => scalar.encode(value, inputs),
                ColumnEncoder::Category(category) => {
                    let key = key_of(value);
                    category.encode(key, draft.find(column, key).or(blank.as_ref()), inputs);
                }
            }
        }
    }

    /// Adds the inputs of rows that must not see each other's targets, and then learns them.
    fn learn_together(
        &self,
        rows: Rows<'_>,
        family: &[usize],
        draft: &mut Draft<'_>,
        inputs: &mut Vec<f64>,
    ) {
        let first = inputs.len();
        let width = self.width();
        family.iter().for_each(|&row| self.encode(rows.input(row), draft, true, inputs));
        for (index, &row) in family.iter().enumerate().filter(|&(_, &row)| rows.weight(row) > 0.0) {
            let weight = rows.weight(row) / self.weight_unit;
            let inputs = &inputs[first + index * width..][..width];
            self.observe(rows.input(row), inputs, rows.target(row), weight, draft);
        }
    }

    /// A row is evidence for each of its levels' effects: what the rest of it leaves unexplained,
    /// with the variance of the other effects added to the noise.
    fn observe(&self, row: &[f64], inputs: &[f64], y: &[f64], weight: f64, draft: &mut Draft<'_>) {
        let mut totals = [(0.0, 0.0, 0.0); SUMMARIES];
        for (summary, total) in self.summaries.iter().zip(&mut totals) {
            let explained: f64 = summary.baseline.iter().map(|(at, it)| it.at(inputs[*at])).sum();
            let value = summary.of(y).unwrap_or(f64::NAN);
            *total = (value, value - explained, 0.0);
        }
        for (column, category) in self.categories() {
            let effects = draft.admit(column, key_of(row[column])).effects;
            for ((prior, effect), total) in category.priors.iter().zip(effects).zip(&mut totals) {
                total.1 -= effect.estimate(prior.of_effects);
                total.2 += effect.variance(prior.of_effects);
            }
        }
        for (column, category) in self.categories().filter(|(_, it)| !it.priors.is_empty()) {
            let level = draft.admit(column, key_of(row[column]));
            for (k, (prior, summary)) in category.priors.iter().zip(&self.summaries).enumerate() {
                let (value, unexplained, variance) = totals[k];
                if value.is_nan() {
                    continue;
                }
                let effect = &mut level.effects[k];
                let noise = summary.noise / weight + (variance - effect.variance(prior.of_effects));
                effect.observe(unexplained + effect.estimate(prior.of_effects), 1.0 / noise);
                level.means[k].observe(value, weight / prior.noise);
            }
        }
    }

    /// Where there may be more levels than are kept, the rarest are the ones to share a statistic.
    fn admit_the_commonest(&self, rows: Rows<'_>, draft: &mut Draft<'_>) {
        for (column, _) in self.categories().filter(|_| rows.len() > MAX_LEVELS) {
            for (key, _) in census(rows, column) {
                draft.admit(column, key);
            }
        }
    }
}
