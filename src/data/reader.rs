//! Hands over a file's samples in batches.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use super::{
    BadRows, Notice, Options, Source,
    batch::{Batch, Encoder},
    curves,
    format::{ReadStep, Record},
    invalid,
    points::PointEncoder,
    rejects::Rejects,
    roles,
    table::Table,
};
use crate::{Error, Result, Schema};

/// The most inputs in a batch, which then fits in the cache.
const BATCH_VALUES: usize = 1 << 17;

/// An iterator over the samples of a file or a stream.
///
/// Each batch has at least one sample, and waits for no more than have arrived. Where the batches
/// end may thus vary from run to run, but the samples never do: even when a row is bad, all those
/// before it are handed over ahead of the error. After an error the iterator ends.
pub struct Reader {
    name: PathBuf,
    table: Table,
    encoder: Box<dyn Encoder>,
    record: Record,
    /// The most samples in a batch: a power of two, as the engines' blocks are.
    batch_rows: usize,
    /// The rows still to be read one by one, because their block holds something unusual.
    unusual_rows: usize,
    bad_rows: Rejects,
    /// Whether a stream's last line has given a sample, though it has no line end.
    is_cut: bool,
    state: ReaderState,
}

/// What is wanted of a block's samples.
#[derive(Clone, Copy)]
enum Keep {
    Values,
    Count,
}

enum ReaderState {
    Reading,
    Flushing,
    Failed(Error),
    Done,
}

impl Reader {
    /// Opens training data, and settles its schema.
    ///
    /// # Errors
    /// If the source cannot be read, is ambiguous, or lacks a column that `options` names.
    pub fn new(source: Source, options: &Options) -> Result<Self> {
        Self::open(source, options, None, |table| match options.curves || options.long.is_some() {
            true => curves::encoder(table),
            false => Ok(Box::new(PointEncoder::new(table)?)),
        })
    }

    /// Opens further samples for a model, to test it or to learn from.
    ///
    /// The schema chooses the columns; `options` says only how the file is written.
    ///
    /// # Errors
    /// If the source cannot be read, or lacks an input or a target of the schema.
    pub fn matching(source: Source, options: &Options, schema: &Schema) -> Result<Self> {
        Self::open(source, options, Some(schema), |table| match_schema(table, schema, true))
    }

    /// Opens inputs for a model to predict from. Targets are ignored, and no row is skipped.
    ///
    /// # Errors
    /// If the source cannot be read, or lacks an input of the schema.
    pub fn inputs(source: Source, options: &Options, schema: &Schema) -> Result<Self> {
        let options =
            Options { bad_rows: BadRows::Stop, answers_every_row: true, ..options.clone() };
        Self::open(source, &options, Some(schema), |table| match_schema(table, schema, false))
    }

    fn open(
        source: Source,
        options: &Options,
        schema: Option<&Schema>,
        encoder: impl FnOnce(&mut Table) -> Result<Box<dyn Encoder>>,
    ) -> Result<Self> {
        schema.map_or(Ok(()), Schema::check)?;
        let name = source.name().to_owned();
        let mut options = options.clone();
        if let Some(Schema { origin, .. }) = schema {
            options.missing.extend_from_slice(&origin.missing);
            options.date_format = options.date_format.or(origin.date_format.clone());
        }
        let mut table =
            Table::open(source, &options, schema).map_err(|error| about(&name, error))?;
        let encoder = encoder(&mut table).map_err(|error| about(&name, error))?;
        Ok(Self {
            batch_rows: 1 << (BATCH_VALUES / encoder.schema().width()).max(1).ilog2(),
            name,
            table,
            encoder,
            record: Record::default(),
            unusual_rows: 0,
            bad_rows: Rejects::new(&options),
            is_cut: false,
            state: ReaderState::Reading,
        })
    }

    /// The columns and their encoding. The values imputed in a stream follow the mean of its first
    /// 10,000 samples, so give a model the schema as it stands after reading.
    pub fn schema(&self) -> &Schema {
        self.encoder.schema()
    }

    /// Reads all the remaining samples into memory.
    ///
    /// # Errors
    /// At the first row that cannot be read, naming its line and column.
    pub fn read_all(&mut self) -> Result<Batch> {
        self.try_fold(Batch::default(), |mut all, batch| {
            all.append(batch?);
            Ok(all)
        })
    }

    /// The rows that a typed file says it has. Some may give no sample, and a damaged file may
    /// promise any number.
    #[doc(hidden)]
    pub fn rows_hint(&self) -> Option<u64> {
        self.table.rows_hint()
    }

    /// Checks and counts the remaining samples, without keeping them.
    ///
    /// # Errors
    /// At the first row that cannot be read, naming its line and column.
    #[doc(hidden)]
    pub fn count_remaining(&mut self) -> Result<u64> {
        std::iter::from_fn(|| self.advance(Batch::default(), Keep::Count))
            .try_fold(0, |count, batch| Ok(count + batch?.rows as u64))
    }

    /// What has been assumed, left out or filled in since the last call.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        let bad_rows = self.bad_rows.take().map(|(count, first)| Notice::BadRows { count, first });
        [self.table.take_notices(), Vec::from_iter(bad_rows), self.encoder.take_notices()].concat()
    }

    /// Whether the last sample may have been cut short by its writer's death.
    #[cfg(all(feature = "lab", feature = "tune"))]
    pub(crate) fn is_cut(&self) -> bool {
        self.is_cut
    }

    /// A batch with room for all its samples, unless they may come one at a time.
    fn empty_batch(&self) -> Batch {
        let rows = if self.table.is_stream() { 0 } else { self.batch_rows };
        let rows = self.rows_hint().map_or(rows, |hint| hint.min(rows as u64) as usize);
        let schema = self.schema();
        Batch {
            inputs: Vec::with_capacity(rows * schema.width()),
            targets: Vec::with_capacity(rows * schema.targets().len()),
            weights: Vec::with_capacity(schema.weight().map_or(0, |_| rows)),
            ..Batch::default()
        }
    }

    fn advance(&mut self, mut batch: Batch, keep: Keep) -> Option<Result<Batch>> {
        if let Err(error) = self.fill(&mut batch, keep) {
            self.state = ReaderState::Failed(about(&self.name, error));
        }
        if batch.rows > 0 {
            return Some(Ok(batch));
        }
        match std::mem::replace(&mut self.state, ReaderState::Done) {
            ReaderState::Failed(error) => Some(Err(error)),
            _ => None,
        }
    }

    fn fill(&mut self, batch: &mut Batch, keep: Keep) -> Result<()> {
        while batch.rows < self.batch_rows {
            match self.state {
                ReaderState::Reading if batch.rows == 0 || self.table.is_ready() => {
                    if !self.take_block(batch, keep) {
                        self.take_row(batch)?;
                    }
                }
                ReaderState::Flushing if self.encoder.flush(batch)? => {}
                _ => break,
            }
        }
        Ok(())
    }

    /// Takes the rows of numbers that have arrived, if all are ordinary, and says whether it did.
    fn take_block(&mut self, batch: &mut Batch, keep: Keep) -> bool {
        let (0, Some(verbatim)) = (self.unusual_rows, self.encoder.verbatim()) else {
            return false;
        };
        let Some(block) = self.table.block(self.batch_rows - batch.rows) else { return false };
        let rows = block.rows;
        if !verbatim.admits(block) {
            self.unusual_rows = rows;
            return false;
        }
        match keep {
            Keep::Values => verbatim.append(block, batch),
            Keep::Count => batch.rows += rows,
        }
        self.table.pass(rows);
        true
    }

    fn take_row(&mut self, batch: &mut Batch) -> Result<()> {
        self.unusual_rows = self.unusual_rows.saturating_sub(1);
        match self.table.step(&mut self.record)? {
            ReadStep::Row => {
                let rows = batch.rows;
                if let Err(cause) = self.encoder.push(&self.record, batch) {
                    self.encoder.retract(self.record.place);
                    self.bad_rows.add(cause)?;
                }
                self.is_cut = batch.rows > rows && self.table.is_cut(&self.record);
            }
            ReadStep::Bad(cause) => self.bad_rows.add(invalid(cause))?,
            ReadStep::Nothing => {}
            ReadStep::End => self.state = ReaderState::Flushing,
        }
        Ok(())
    }
}

impl Iterator for Reader {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance(self.empty_batch(), Keep::Values)
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("name", &self.name).finish_non_exhaustive()
    }
}

fn match_schema(
    table: &mut Table,
    schema: &Schema,
    with_targets: bool,
) -> Result<Box<dyn Encoder>> {
    roles::check_list_lengths(table, schema)?;
    roles::check_repeated_names(table, schema, with_targets)?;
    match schema.grid() {
        Some(grid) => curves::matching(table, schema, grid, with_targets),
        None => Ok(Box::new(PointEncoder::matching(table, schema, with_targets)?)),
    }
}

/// Names the file that an error is about.
pub(super) fn about(name: &Path, error: Error) -> Error {
    match error {
        Error::Input(problem) => Error::Input(format!("{}: {problem}", name.display())),
        Error::Io { source, .. } => Error::io(name, source),
        other => other,
    }
}
