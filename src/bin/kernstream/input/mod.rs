//! The DATA argument: a file, standard input or a built-in problem.

mod feed;
mod flags;

use std::{
    io,
    path::{Path, PathBuf},
};

pub use feed::{Delivery, Feed};
pub use flags::{ColumnArgs, FormatArgs};
use kernstream::{
    Error, Grid, Result, Schema,
    data::{Batch, Notice, Options, Reader, Source},
    lab,
    tune::{Layout, Rows},
};

/// The most inputs and targets that a file may hold to be kept in memory: 128 MiB of them.
pub const MAX_VALUES_IN_MEMORY: u64 = 1 << 24;
const SIMULATED_BATCH_VALUES: usize = 1 << 17;

/// Where samples come from.
#[derive(Clone)]
pub struct Data(PathBuf);

/// What samples are read for.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// A fresh model.
    Training,
    /// An existing model, which needs the targets too.
    Matching(&'a Schema),
    Predicting(&'a Schema),
}

/// An open source of samples.
pub enum Samples {
    Read(Box<Reader>),
    Simulated(Box<lab::Source>, Box<Schema>),
}

impl From<std::ffi::OsString> for Data {
    fn from(argument: std::ffi::OsString) -> Self {
        Self(argument.into())
    }
}

impl Data {
    pub fn is_stdin(&self) -> bool {
        self.0.as_os_str() == "-"
    }

    /// Whether it can be read only once.
    pub fn is_stream(&self) -> bool {
        self.is_stdin() || (self.problem().is_none() && self.source().is_stream())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn open(&self, options: &Options, purpose: Purpose<'_>) -> Result<Samples> {
        if let Some(problem) = self.problem() {
            return simulate(problem, options, purpose);
        }
        let reader = match purpose {
            Purpose::Training => Reader::new(self.source(), options),
            Purpose::Matching(schema) => Reader::matching(self.source(), options, schema),
            Purpose::Predicting(schema) => Reader::inputs(self.source(), options, schema),
        };
        Ok(Samples::Read(Box::new(reader?)))
    }

    fn problem(&self) -> Option<&str> {
        self.0.to_str()?.strip_prefix("sim:")
    }

    fn source(&self) -> Source {
        if self.is_stdin() { Source::stream("stdin", io::stdin()) } else { Source::path(&self.0) }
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
        || [&options.weight, &options.id].iter().any(|choice| choice.is_some())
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
    Ok(Samples::Simulated(Box::new(source), Box::new(schema)))
}

impl Samples {
    pub fn schema(&self) -> &Schema {
        match self {
            Self::Read(reader) => reader.schema(),
            Self::Simulated(_, schema) => schema,
        }
    }

    pub fn layout(&self) -> Layout {
        let schema = self.schema();
        let inputs = match schema.grid() {
            Some(grid) => Layout::curves(grid.clone()),
            None => Layout::points(schema.width()),
        };
        inputs.with_targets(schema.targets().len()).with_schema(schema.clone())
    }

    /// The most samples that there can be, if that is known without reading them.
    pub fn expected_count(&self) -> Option<u64> {
        match self {
            Self::Read(reader) => reader.rows_hint(),
            Self::Simulated(source, _) => Some(source.samples()),
        }
    }

    /// Checks and counts the samples that have not been read.
    pub fn count_remaining(&mut self) -> Result<u64> {
        match self {
            Self::Read(reader) => reader.count_remaining(),
            Self::Simulated(source, _) => Ok(source.samples()),
        }
    }

    /// The most samples that are kept in memory unasked.
    pub fn memory_limit(&self) -> u64 {
        MAX_VALUES_IN_MEMORY / (self.schema().width() + self.schema().targets().len()) as u64
    }

    /// Reads to the end, or until there are more than `limit` samples.
    pub fn gather(&mut self, limit: u64) -> Result<Batch> {
        let mut all = Batch::default();
        while all.rows as u64 <= limit {
            let Some(batch) = self.next() else { break };
            all.append(batch?);
        }
        Ok(all)
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        match self {
            Self::Read(reader) => reader.take_notices(),
            Self::Simulated(..) => Vec::new(),
        }
    }
}

impl Iterator for Samples {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        match self {
            Self::Read(reader) => reader.next(),
            Self::Simulated(source, _) => {
                let (mut batch, most) =
                    (Batch::default(), SIMULATED_BATCH_VALUES.div_ceil(source.width()));
                batch.rows = source.read(most, &mut batch.inputs, &mut batch.targets);
                (batch.rows > 0).then_some(Ok(batch))
            }
        }
    }
}

/// Some of a batch's samples, as the learners take them.
pub fn rows_of(batch: &Batch, range: std::ops::Range<usize>) -> Rows<'_> {
    let part = |all: &'_ Vec<f64>| {
        let width = all.len() / batch.rows.max(1);
        range.start * width..range.end * width
    };
    let rows = Rows::new(&batch.inputs[part(&batch.inputs)], &batch.targets[part(&batch.targets)]);
    if batch.weights.is_empty() { rows } else { rows.with_weights(&batch.weights[range]) }
}
