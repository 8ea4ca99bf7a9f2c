//! How many samples each step takes.

use std::ops::Range;

use crate::{
    Error, Result,
    lab::numerics::{ResolvedSequence, Scope, Sequence},
};

const MAX_BATCH: f64 = 1e10;

/// The batches of one run, rounded to whole samples.
#[derive(Clone, PartialEq)]
pub(crate) struct Batches {
    sizes: ResolvedSequence,
    /// Whether the first was larger than the run.
    pub is_cut: bool,
}

impl Batches {
    pub const SINGLE: Self = Self { sizes: ResolvedSequence::Constant(1.0), is_cut: false };

    /// Those of a run that may draw so many samples, and its steps. A last batch that would not be
    /// whole is left out, unless it is the first too.
    pub fn of(sizes: &Sequence, scope: Scope<'_>, samples: u64) -> Result<(Self, u64)> {
        let batches = Self { sizes: sizes.in_time("batch", scope)?, is_cut: false };
        let first = batches.at(1)?;
        if batches.is_constant() || first > samples {
            let size = first.min(samples);
            let sizes = ResolvedSequence::Constant(size as f64);
            return Ok((Self { sizes, is_cut: size < first }, samples / size));
        }
        let mut steps = 0;
        let mut drawn = 0;
        while drawn < samples {
            if matches!(&batches.sizes, ResolvedSequence::Values(list) if list.len() as u64 == steps)
            {
                let problem = format!(
                    "a list has a size for each step, and its {steps} hold {drawn} of {samples} samples; to compare sizes, give each a case"
                );
                return Err(Error::setting("batch", problem));
            }
            drawn += batches.at(steps + 1)?;
            steps += u64::from(drawn <= samples);
        }
        Ok((batches, steps))
    }

    pub fn is_constant(&self) -> bool {
        self.sizes.is_constant()
    }

    pub fn at(&self, t: u64) -> Result<u64> {
        let size = self.sizes.at(t);
        if (1.0..=MAX_BATCH).contains(&size.round()) {
            return Ok(size.round() as u64);
        }
        let problem = format!("must be from 1 to {MAX_BATCH:e}, but is {size} at t = {t}");
        Err(Error::setting("batch", problem))
    }

    /// The samples of the steps that follow these times.
    pub fn samples(&self, times: Range<u64>) -> Result<u64> {
        if self.is_constant() {
            return Ok(self.at(1)? * (times.end - times.start));
        }
        times.map(|time| self.at(time + 1)).sum()
    }
}
