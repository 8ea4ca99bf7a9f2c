//! Where a job's samples come from: a file, a pipe, a built-in problem, or memory.

use super::blocks::ShuffledBlocks;
use crate::{
    Error, Grid, Result, Schema,
    data::{Batch, Notice, Options, Reader, Source},
    lab, memory,
    tune::{Layout, Rows},
};

/// The most inputs and targets that a file may hold to be kept in memory: 128 MiB of them.
const MAX_VALUES_IN_MEMORY: u64 = 1 << 24;
const SIMULATED_BATCH_VALUES: usize = 1 << 17;

/// Samples that have not been read yet.
#[derive(Debug)]
pub struct Data<'a> {
    kind: DataKind<'a>,
    options: Options,
}

#[derive(Debug)]
enum DataKind<'a> {
    /// `None` once a stream has been opened.
    Read(Option<Source>),
    Simulated(String),
    Held(Box<Layout>, Rows<'a>),
}

/// What samples are read for.
#[derive(Clone, Copy, Debug)]
pub enum Purpose<'a> {
    /// A fresh model.
    Training,
    /// An existing model, which needs the targets too.
    Matching(&'a Schema),
    /// An existing model, which needs the inputs alone.
    Predicting(&'a Schema),
}

/// An open source of samples.
#[derive(Debug)]
pub struct Samples(Open);

#[derive(Debug)]
enum Open {
    Read(Box<Reader>),
    /// The problem, its columns, and the samples that are left.
    Simulated(Box<lab::Source>, Box<Schema>, u64),
    Shuffled(Box<ShuffledBlocks>),
}

impl<'a> Data<'a> {
    /// A file or a stream, to be read with these options.
    pub fn new(source: Source, options: &Options) -> Self {
        Self { kind: DataKind::Read(Some(source)), options: options.clone() }
    }

    /// Rows that are in memory already.
    pub fn rows(layout: Layout, rows: Rows<'a>) -> Self {
        Self {
            kind: DataKind::Held(layout.clone().into(), layout.shape(rows)),
            options: Options::default(),
        }
    }

    /// A built-in problem, written as for [`lab::Source`]. The options may not choose columns.
    pub fn simulated(problem: &str, options: &Options) -> Self {
        Self { kind: DataKind::Simulated(problem.into()), options: options.clone() }
    }

    /// Whether it can be read only once.
    pub fn is_stream(&self) -> bool {
        matches!(&self.kind, DataKind::Read(source) if source.as_ref().is_none_or(Source::is_stream))
    }

    /// Starts to read from the first sample.
    #[doc(hidden)]
    pub fn open(&mut self, purpose: Purpose<'_>) -> Result<Samples> {
        let options = &self.options;
        let gone = || Error::Input("the samples cannot be read again".into());
        let source = match &mut self.kind {
            DataKind::Read(source) => {
                source.as_ref().and_then(Source::again).or_else(|| source.take())
            }
            DataKind::Simulated(problem) => return simulate(problem, options, purpose),
            DataKind::Held(..) => None,
        };
        let reader = match (source.ok_or_else(gone)?, purpose) {
            (source, Purpose::Training) => Reader::new(source, options),
            (source, Purpose::Matching(schema)) => Reader::matching(source, options, schema),
            (source, Purpose::Predicting(schema)) => Reader::inputs(source, options, schema),
        };
        Ok(Samples(Open::Read(reader?.into())))
    }

    /// Whether its rows are drawn independently, and so need no shuffling.
    pub(super) fn is_simulated(&self) -> bool {
        matches!(self.kind, DataKind::Simulated(_))
    }

    pub(super) fn held(&self) -> Option<(Layout, Rows<'a>)> {
        let DataKind::Held(layout, rows) = &self.kind else { return None };
        Some((Layout::clone(layout), *rows))
    }

    pub(super) fn options(&self) -> &Options {
        &self.options
    }

    pub(super) fn options_mut(&mut self) -> &mut Options {
        &mut self.options
    }
}

fn simulate(problem: &str, options: &Options, purpose: Purpose<'_>) -> Result<Samples> {
    let source: lab::Source = problem.parse()?;
    let names = source.columns();
    let (inputs, target) = names.split_at(source.width());
    let refuse = |problem: &str| {
        let remedy = "pipe it from `kernstream simulate` to read it like a file";
        Err(Error::Input(format!("the built-in problem {problem}: {remedy}")))
    };
    let chooses_columns = [&options.inputs, &options.ignore, &options.categorical]
        .iter()
        .any(|choice| !choice.is_empty())
        || [&options.weight, &options.id, &options.group].iter().any(|choice| choice.is_some())
        || !(options.target.is_empty() || options.target == target);
    if chooses_columns || options.grid.is_some() || options.long.is_some() {
        return refuse("has fixed columns");
    }
    let mut schema = Schema::numeric(inputs, target)?;
    match (purpose, source.positions()) {
        (Purpose::Training, Some(positions)) => {
            schema = schema.with_grid(Grid::trapezoid(&positions)?)?;
        }
        (Purpose::Training, None) if options.curves => return refuse("has points, not curves"),
        (Purpose::Training, None) => {}
        (Purpose::Matching(model) | Purpose::Predicting(model), _) => {
            if model.input_names() != inputs || model.targets().len() != 1 {
                return refuse("has other columns than the model");
            }
            schema = model.clone();
        }
    }
    let left = source.samples();
    Ok(Samples(Open::Simulated(source.into(), schema.into(), left)))
}

impl Samples {
    /// The columns and their encoding.
    pub fn schema(&self) -> &Schema {
        match &self.0 {
            Open::Read(reader) => reader.schema(),
            Open::Simulated(_, schema, _) => schema,
            Open::Shuffled(blocks) => &blocks.schema,
        }
    }

    /// The most samples that there can be, if that is known without reading them.
    pub fn expected_count(&self) -> Option<u64> {
        match &self.0 {
            Open::Read(reader) => reader.rows_hint(),
            Open::Simulated(source, ..) => Some(source.samples()),
            Open::Shuffled(blocks) => Some(blocks.left),
        }
    }

    /// What has been assumed, left out or filled in since the last call.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        match &mut self.0 {
            Open::Read(reader) => reader.take_notices(),
            Open::Simulated(..) | Open::Shuffled(_) => Vec::new(),
        }
    }

    pub(super) fn shuffled(blocks: ShuffledBlocks) -> Self {
        Self(Open::Shuffled(blocks.into()))
    }

    pub(super) fn is_cut(&self) -> bool {
        matches!(&self.0, Open::Read(reader) if reader.is_cut())
    }

    pub(super) fn layout(&self) -> Layout {
        Layout::of_schema(self.schema())
    }

    /// Checks and counts the samples that have not been read.
    pub(super) fn count_remaining(&mut self) -> Result<u64> {
        match &mut self.0 {
            Open::Read(reader) => reader.count_remaining(),
            Open::Simulated(.., left) => Ok(*left),
            Open::Shuffled(blocks) => Ok(blocks.left),
        }
    }

    /// The most samples that are kept in memory unasked.
    pub(super) fn memory_limit(&self) -> u64 {
        MAX_VALUES_IN_MEMORY / self.row_values() as u64
    }

    /// Reads to the end, or until there are more than `limit` samples.
    pub(super) fn gather(&mut self, limit: u64) -> Result<Batch> {
        let mut all = Batch::default();
        while all.rows as u64 <= limit {
            let Some(batch) = self.next().transpose()? else { break };
            let lists = [
                (&mut all.inputs, &batch.inputs),
                (&mut all.targets, &batch.targets),
                (&mut all.weights, &batch.weights),
            ];
            let has_room = |(all, more): (&mut Vec<f64>, &Vec<f64>)| {
                all.try_reserve(more.len()).or_else(|_| all.try_reserve_exact(more.len())).is_ok()
            };
            if !lists.into_iter().all(has_room) {
                let held = std::mem::take(&mut all).rows + batch.rows;
                let rows = (held as u64 + self.count_remaining()?).min(limit) as usize;
                return Err(memory::exhausted(
                    &format!("holding {rows} samples"),
                    rows.saturating_mul(self.row_values()),
                ));
            }
            all.append(batch);
        }
        Ok(all)
    }

    fn row_values(&self) -> usize {
        self.layout().likely_inputs() + self.schema().targets().len()
    }
}

impl Iterator for Samples {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        match &mut self.0 {
            Open::Read(reader) => reader.next(),
            Open::Shuffled(blocks) => blocks.next_batch().transpose(),
            Open::Simulated(source, _, left) => {
                let mut batch = Batch::default();
                let most = SIMULATED_BATCH_VALUES.div_ceil(source.width());
                batch.rows = source.read(most, &mut batch.inputs, &mut batch.targets);
                *left -= batch.rows as u64;
                (batch.rows > 0).then_some(Ok(batch))
            }
        }
    }
}

/// A batch's samples, as the learners take them.
pub(super) fn rows_of<'a>(batch: &'a Batch, layout: &Layout) -> Rows<'a> {
    let rows = layout.shape(Rows::new(&batch.inputs, &batch.targets));
    let rows = if batch.weights.is_empty() { rows } else { rows.with_weights(&batch.weights) };
    if batch.groups.is_empty() { rows } else { rows.with_groups(&batch.groups) }
}
