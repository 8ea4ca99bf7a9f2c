//! A job on a file, whose order means nothing unless it is that of its dates.

use super::{
    Context, Data, Ending, Purpose, Samples, Start, blocks::ShuffledBlocks, data::rows_of,
    in_memory, streamed, validator::RowValidator,
};
use crate::{
    Error, Notice, Result,
    data::Batch,
    tune::{Layout, RandomUse, Rows},
};

/// How a file is best learned.
enum FileSize {
    InMemory(Batch),
    /// Its number of samples.
    TooLarge(u64),
}

/// A file, and how to read it again.
pub(super) struct FileJob<'a, 'd> {
    pub data: &'a mut Data<'d>,
    pub purpose: Purpose<'a>,
    pub validator: RowValidator,
    /// Whether a checkpoint, or the nature of its rows, has them learned as a stream in their own order.
    pub keeps_order: bool,
}

impl FileJob<'_, '_> {
    pub fn learn(mut self, mut samples: Samples, mut context: Context<'_>) -> Result<Ending> {
        let shuffles = context.start.shuffles() && !self.keeps_order;
        let count = match self.measure(&mut samples, shuffles, &mut context)? {
            FileSize::TooLarge(count) => count,
            FileSize::InMemory(batch) => {
                let layout = samples.layout();
                return learn_held(&layout, rows_of(&batch, &layout), shuffles, context);
            }
        };
        context.reporter.notices(context.start.too_many(count));
        if shuffles {
            context.reporter.observer.progress(&"shuffling", 0, None);
            let seed = context.start.settings().seed;
            if let Some(blocks) =
                ShuffledBlocks::write(self.reopen()?, self.validator.clone(), seed)?
            {
                context.reporter.notices(samples.take_notices());
                return learn_blocks(blocks, self.validator, context);
            }
        }
        context.reporter.notices(self.data.options().group.as_ref().map(|_| Notice::GroupUnused));
        streamed::learn(self.reopen()?, Some(count), self.validator, context)
    }

    fn reopen(&mut self) -> Result<Samples> {
        let mut samples = self.data.open(self.purpose)?;
        samples.take_notices();
        Ok(samples)
    }

    /// Reads all of it, which finds a bad row before any learning, and keeps it if it should.
    fn measure(
        &mut self,
        samples: &mut Samples,
        shuffles: bool,
        context: &mut Context<'_>,
    ) -> Result<FileSize> {
        let Context { start, reporter, .. } = context;
        let limit = match start {
            Start::From(_) if !shuffles => 0,
            Start::Fresh(it) if it.epochs > Some(1) || it.shuffle == Some(true) => u64::MAX,
            _ => samples.memory_limit(),
        };
        if samples.expected_count() > Some(limit) {
            reporter.observer.progress(&"counting", 0, None);
            match samples.count_remaining()? {
                count if count > limit => return Ok(FileSize::TooLarge(count)),
                // Many of its rows have no target.
                _ => *samples = self.reopen()?,
            }
        }
        let mut batch = samples.gather(limit)?;
        let count = batch.rows as u64;
        if count > limit {
            drop(batch);
            reporter.observer.progress(&"counting", count, None);
            return Ok(FileSize::TooLarge(count + samples.count_remaining()?));
        }
        let mut validator = self.validator.clone();
        validator.validate(&mut batch)?;
        reporter.notices(samples.take_notices());
        reporter.notices(validator.take_notices(true));
        if batch.rows == 0 {
            let targets = samples.schema().targets().join(", ");
            let problem = format!(
                "there are no rows with a value of {targets:?} to learn from: see `target`"
            );
            return Err(Error::Input(problem));
        }
        Ok(FileSize::InMemory(batch))
    }
}

/// Rows in memory are fitted afresh or, for a model that goes on, learned in one pass.
pub(super) fn learn_held(
    layout: &Layout,
    rows: Rows<'_>,
    shuffles: bool,
    context: Context<'_>,
) -> Result<Ending> {
    let Start::From(model) = &context.start else {
        return in_memory::learn(layout, rows, context);
    };
    let rows = layout.check().and_then(|()| layout.admit(rows))?;
    let clock = model.time_column();
    if !shuffles || clock.is_some_and(|column| rows.rises_in(column)) {
        return streamed::learn_held(layout, rows, None, context);
    }
    let mut order = RandomUse::Block(0).permutation(model.chosen().seed, rows.len());
    if let Some(column) = clock {
        order.sort_by(|&a, &b| rows.input(a)[column].total_cmp(&rows.input(b)[column]));
    }
    streamed::learn_held(layout, rows, Some(&order), context)
}

/// A fresh model is fitted to the first block in memory, and then learns the others in one pass.
fn learn_blocks(
    mut blocks: ShuffledBlocks,
    validator: RowValidator,
    mut context: Context<'_>,
) -> Result<Ending> {
    context.is_shuffled = true;
    if matches!(context.start, Start::From(_)) {
        let count = blocks.left;
        return streamed::learn(Samples::shuffled(blocks), Some(count), validator, context);
    }
    let layout = Layout::of_schema(&blocks.schema);
    let first = blocks.next_block()?;
    let fitted = if context.resumes_a_stream {
        None
    } else {
        match in_memory::fit(&layout, rows_of(&first, &layout), blocks.left, &mut context)? {
            Ok(fitted) => Some(fitted),
            Err(stopped) => return Ok(Ending::Stopped(stopped)),
        }
    };
    let learned = first.rows as u64;
    drop(first);
    streamed::learn_after_fit(fitted, learned, blocks, validator, context)
}
