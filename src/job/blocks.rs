//! Shuffles a file that is too large to hold, through a temporary file.
//!
//! It is read in *runs* that fit in memory, each of which is shuffled and written out. A *block*
//! takes an equal part of every run, and so is a random sample of the whole file.

use std::{
    fs::File,
    io::{self, BufWriter, Read, Seek, SeekFrom, Write},
    ops::Range,
};

use super::{Samples, data::rows_of, validator::RowValidator};
use crate::{Error, Result, Schema, data::Batch, tune::RandomUse};

/// About the values in a batch that is handed on.
const BATCH_VALUES: usize = 1 << 17;

#[derive(Debug)]
pub(super) struct ShuffledBlocks {
    file: File,
    pub schema: Schema,
    /// The rows of each run, which are as many as the blocks.
    runs: Vec<usize>,
    has_weights: bool,
    has_groups: bool,
    seed: u64,
    /// The blocks that have been read, and the rows of the last that have not been handed on.
    blocks: usize,
    words: Vec<u64>,
    order: Vec<usize>,
    /// The most rows that are still to be handed on.
    pub left: u64,
}

impl ShuffledBlocks {
    /// `None` if the rows are in the order of their dates, which has a meaning.
    pub fn write(
        mut samples: Samples,
        mut validator: RowValidator,
        seed: u64,
    ) -> Result<Option<Self>> {
        let layout = samples.layout();
        let mut this = Self {
            file: tempfile::tempfile().map_err(failed)?,
            schema: samples.schema().clone(),
            runs: Vec::new(),
            has_weights: false,
            has_groups: false,
            seed,
            blocks: 0,
            words: Vec::new(),
            order: Vec::new(),
            left: 0,
        };
        loop {
            let mut run = samples.gather(samples.memory_limit())?;
            if run.rows == 0 {
                return Ok(Some(this));
            }
            validator.validate(&mut run)?;
            let rises = |column| rows_of(&run, &layout).rises_in(column);
            if this.runs.is_empty() && layout.dates().into_iter().any(rises) {
                return Ok(None);
            }
            this.write_run(&run).map_err(failed)?;
        }
    }

    /// The whole of the next block.
    pub fn next_block(&mut self) -> Result<Batch> {
        self.read_block().map_err(failed)?;
        Ok(self.hand_on(usize::MAX))
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        while self.order.is_empty() && self.left > 0 && self.blocks < self.runs.len() {
            self.read_block().map_err(failed)?;
        }
        Ok(Some(self.hand_on(BATCH_VALUES.div_ceil(self.stride()))).filter(|batch| batch.rows > 0))
    }

    /// A row is its inputs, its targets, and any weight and group.
    fn stride(&self) -> usize {
        let labels = self.schema.targets().len() + usize::from(self.has_weights);
        self.schema.width() + labels + usize::from(self.has_groups)
    }

    fn write_run(&mut self, run: &Batch) -> io::Result<()> {
        self.has_weights = !run.weights.is_empty();
        self.has_groups = !run.groups.is_empty();
        let mut out = BufWriter::new(&self.file);
        let columns: [&[u64]; 4] = [
            bytemuck::cast_slice(&run.inputs),
            bytemuck::cast_slice(&run.targets),
            bytemuck::cast_slice(&run.weights),
            &run.groups,
        ];
        for row in RandomUse::Block(2 * self.runs.len()).permutation(self.seed, run.rows) {
            for values in columns {
                let width = values.len() / run.rows;
                out.write_all(bytemuck::cast_slice(&values[row * width..][..width]))?;
            }
        }
        self.runs.push(run.rows);
        self.left += run.rows as u64;
        out.flush()
    }

    fn read_block(&mut self) -> io::Result<()> {
        let stride = self.stride();
        let mut start = 0;
        self.words.clear();
        for &rows in &self.runs {
            let Range { start: first, end } = part(rows, self.blocks, self.runs.len());
            let filled = self.words.len();
            self.words.resize(filled + (end - first) * stride, 0);
            self.file.seek(SeekFrom::Start(
                (start + first as u64) * (stride * size_of::<u64>()) as u64,
            ))?;
            self.file.read_exact(bytemuck::cast_slice_mut(&mut self.words[filled..]))?;
            start += rows as u64;
        }
        self.order =
            RandomUse::Block(2 * self.blocks + 1).permutation(self.seed, self.words.len() / stride);
        self.blocks += 1;
        Ok(())
    }

    fn hand_on(&mut self, most: usize) -> Batch {
        let rows = (most.min(self.order.len()) as u64).min(self.left) as usize;
        let stride = self.stride();
        let mut batch = Batch { rows, ..Batch::default() };
        for row in self.order.drain(self.order.len() - rows..).rev() {
            let (inputs, rest) = self.words[row * stride..][..stride].split_at(self.schema.width());
            let (targets, rest) = rest.split_at(self.schema.targets().len());
            let (weight, group) = rest.split_at(self.has_weights.into());
            batch.inputs.extend_from_slice(bytemuck::cast_slice(inputs));
            batch.targets.extend_from_slice(bytemuck::cast_slice(targets));
            batch.weights.extend_from_slice(bytemuck::cast_slice(weight));
            batch.groups.extend_from_slice(group);
        }
        if self.order.is_empty() {
            self.words = Vec::new();
        }
        self.left -= rows as u64;
        batch
    }
}

/// One of so many even parts of some rows.
fn part(rows: usize, index: usize, parts: usize) -> Range<usize> {
    rows * index / parts..rows * (index + 1) / parts
}

fn failed(error: io::Error) -> Error {
    Error::io(std::env::temp_dir().join("(the shuffled rows)"), error)
}
