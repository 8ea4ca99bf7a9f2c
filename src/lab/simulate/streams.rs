//! Several replicates' samples, as a learner takes them: a row holds one sample of each replicate.

use std::{ops::Range, sync::Arc};

use rayon::prelude::*;

use crate::{
    Result, Space,
    engine::modal::{Counter, Visits},
    lab::{
        numerics::{Generator, RandomStream},
        problems::{BLOCK, Population, SharedSampler},
    },
    memory,
};

/// Where a case's samples come from: a problem whose eigenbasis is known, or the user's code.
#[derive(Clone)]
pub(crate) enum SampleOrigin {
    BuiltIn(Arc<Population>),
    Sampled(SharedSampler),
}

impl SampleOrigin {
    pub fn space(&self) -> Result<Space> {
        match self {
            Self::BuiltIn(population) => population.space(),
            Self::Sampled(sampler) => sampler.get()?.space(),
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct SampleBlock {
    pub inputs: Vec<f64>,
    pub targets: Vec<f64>,
}

pub(crate) struct ReplicateStreams {
    origin: SampleOrigin,
    width: usize,
    streams: Vec<ReplicateStream>,
    visits: Visits,
    /// The samples that are visited, once they have been drawn.
    pool: Option<SampleBlock>,
    pub rows: SampleBlock,
}

struct ReplicateStream {
    replicate: u64,
    counter: Counter,
    draws: RandomStream,
    features: Vec<f64>,
    /// A sampler's latest block, and the samples before it.
    block: Option<(u64, SampleBlock)>,
}

impl ReplicateStreams {
    pub fn new(
        origin: &SampleOrigin,
        width: usize,
        (generator, seed): (Generator, u64),
        replicates: Range<u64>,
    ) -> Self {
        let stream = |replicate| ReplicateStream {
            replicate,
            counter: Counter { seed, replicate: replicate as u32 },
            draws: RandomStream::of(generator, seed, replicate),
            features: Vec::new(),
            block: None,
        };
        let origin = origin.clone();
        let streams = replicates.map(stream).collect();
        Self {
            origin,
            width,
            streams,
            visits: Visits::Fresh,
            pool: None,
            rows: SampleBlock::default(),
        }
    }

    pub fn visiting(self, visits: Visits) -> Self {
        Self { visits, ..self }
    }

    /// Replaces the rows with those of the steps after `time`, at which the target has these `courses`.
    pub fn draw(&mut self, time: u64, courses: &[f64]) -> Result<()> {
        let Some(size) = self.visits.pool() else { return self.draw_fresh(time, courses) };
        let count = self.streams.len();
        let width = self.width;
        let size = size as usize;
        if self.pool.is_none() {
            memory::require(
                &format!("several passes over {size} samples"),
                size * (count * (width + 5) + 1),
            )?;
            self.draw_fresh(0, &vec![0.0; size])?;
            self.pool = Some(std::mem::take(&mut self.rows));
        }
        let Self { pool: Some(pool), rows, streams, visits, .. } = self else { return Ok(()) };
        rows.inputs.clear();
        rows.targets.clear();
        for time in time..time + courses.len() as u64 {
            for (member, stream) in streams.iter().enumerate() {
                let at = stream.counter.visit(*visits, time) as usize * count + member;
                rows.inputs.extend_from_slice(&pool.inputs[at * width..][..width]);
                rows.targets.push(pool.targets[at]);
            }
        }
        Ok(())
    }

    /// The samples that one replicate visits, once they have been drawn.
    pub fn pool_of(&self, member: usize) -> SampleBlock {
        let Some(pool) = &self.pool else { return SampleBlock::default() };
        let count = self.streams.len();
        let rows = pool.inputs.chunks(self.width).skip(member).step_by(count);
        let targets = pool.targets.iter().skip(member).step_by(count);
        SampleBlock {
            inputs: rows.flatten().copied().collect(),
            targets: targets.copied().collect(),
        }
    }

    /// How far each generator has come. A pool is drawn again from the start.
    pub fn positions(&self) -> Vec<u64> {
        self.streams
            .iter()
            .map(|it| if self.pool.is_some() { 0 } else { it.draws.position() })
            .collect()
    }

    pub fn seek(&mut self, positions: &[u64]) {
        self.streams
            .iter_mut()
            .zip(positions)
            .for_each(|(stream, &position)| stream.draws.seek(position));
    }

    fn draw_fresh(&mut self, time: u64, courses: &[f64]) -> Result<()> {
        let Self { origin, width, streams, rows, .. } = self;
        let count = streams.len();
        rows.inputs.resize(courses.len() * count * *width, 0.0);
        rows.targets.resize(courses.len() * count, 0.0);
        let mut slots: Vec<Vec<_>> =
            (0..count).map(|_| Vec::with_capacity(courses.len())).collect();
        let samples = rows.inputs.chunks_exact_mut(*width).zip(&mut rows.targets);
        for (replicate, slot) in (0..count).cycle().zip(samples) {
            slots[replicate].push(slot);
        }
        let drawn = slots.into_par_iter().zip(streams).map(|(slots, stream)| {
            (time..).zip(slots).zip(courses).try_for_each(|((index, (input, target)), &course)| {
                stream.draw(origin, index, course, input).map(|value| *target = value)
            })
        });
        // Collecting them all makes the error that of the first replicate, whatever the threads.
        drawn.collect::<Vec<_>>().into_iter().collect()
    }
}

impl ReplicateStream {
    fn draw(
        &mut self,
        origin: &SampleOrigin,
        index: u64,
        course: f64,
        input: &mut [f64],
    ) -> Result<f64> {
        let sampler = match origin {
            SampleOrigin::BuiltIn(population) => {
                self.features.resize(population.dim(), 0.0);
                let target = population.draw(&mut self.draws, &mut self.features, input);
                return Ok(target + population.drift_at(course, &self.features));
            }
            SampleOrigin::Sampled(sampler) => sampler,
        };
        let before = index / BLOCK * BLOCK;
        let row = (index % BLOCK) as usize;
        let width = input.len();
        let rows = match &mut self.block {
            Some((start, rows)) if *start == before => rows,
            block => {
                let (inputs, targets) =
                    sampler.draw(self.counter.seed_for(before), self.replicate, before, width)?;
                &mut block.insert((before, SampleBlock { inputs, targets })).1
            }
        };
        input.copy_from_slice(&rows.inputs[row * width..][..width]);
        Ok(rows.targets[row])
    }
}
