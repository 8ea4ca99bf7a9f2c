//! Random numbers that are the same on every platform.

use std::str::FromStr;

use rand::{Rng, SeedableRng, rngs::ChaCha8Rng};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, engine::modal::Counter};

/// Where a study's random numbers come from. Either gives the same samples on every platform.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Generator {
    /// A ChaCha8 stream for each replicate, drawn on the host. Replicate 0 then has the rows of
    /// the problem's [`Source`](crate::lab::Source).
    ChaCha,
    /// Philox4x32-10, which makes a sample a function of its seed, replicate and index. Each engine
    /// then draws for itself, and is several times as fast.
    #[default]
    Counter,
}

impl Generator {
    /// That of a saved study which names none.
    pub(crate) fn of_unmarked_studies() -> Self {
        Self::ChaCha
    }
}

impl FromStr for Generator {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_ascii_lowercase().as_str() {
            "chacha" => Ok(Self::ChaCha),
            "counter" => Ok(Self::Counter),
            _ => {
                Err(Error::setting("generator", format!("must be chacha or counter, not {text:?}")))
            }
        }
    }
}

/// The random stream of one replicate. It depends on the seed and the replicate's index alone.
///
/// Bits become numbers here, through `libm`, because the system's `ln` differs between platforms.
#[derive(Debug)]
pub(crate) struct RandomStream {
    bits: ChaCha8Rng,
    /// What stands in for `bits`, and the index that it has reached.
    counter: Option<(Counter, u64)>,
}

impl RandomStream {
    pub fn new(seed: u64, replicate: u64) -> Self {
        Self::of(Generator::ChaCha, seed, replicate)
    }

    pub fn of(generator: Generator, seed: u64, replicate: u64) -> Self {
        let mut bits = ChaCha8Rng::seed_from_u64(seed);
        let counter = Counter { seed, replicate: replicate as u32 };
        bits.set_stream(replicate);
        Self { bits, counter: (generator == Generator::Counter).then_some((counter, 0)) }
    }

    /// The counter and the next index, if it has one.
    pub fn next_index(&mut self) -> Option<(Counter, u64)> {
        self.counter
            .as_mut()
            .map(|(counter, index)| (*counter, std::mem::replace(index, *index + 1)))
    }

    pub fn position(&self) -> u64 {
        self.counter.map_or(self.bits.get_word_pos() as u64, |(_, index)| index)
    }

    pub fn seek(&mut self, position: u64) {
        match &mut self.counter {
            Some((_, index)) => *index = position,
            None => self.bits.set_word_pos(position.into()),
        }
    }

    /// Uniform on [0, 1).
    pub fn uniform(&mut self) -> f64 {
        let bits = self
            .next_index()
            .map_or_else(|| self.bits.next_u64(), |(it, index)| it.seed_for(index));
        (bits >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Uniform on [−1, 1).
    pub fn symmetric(&mut self) -> f64 {
        2.0 * self.uniform() - 1.0
    }

    pub fn normal(&mut self) -> f64 {
        self.normal_pair()[0]
    }

    pub fn fill_normal(&mut self, values: &mut [f64]) {
        for pair in values.chunks_mut(2) {
            pair.iter_mut().zip(self.normal_pair()).for_each(|(value, draw)| *value = draw);
        }
    }

    /// Marsaglia's polar method.
    fn normal_pair(&mut self) -> [f64; 2] {
        loop {
            let u = self.symmetric();
            let v = self.symmetric();
            let radius_sq = u * u + v * v;
            if radius_sq > 0.0 && radius_sq < 1.0 {
                let scale = (-2.0 * libm::log(radius_sq) / radius_sq).sqrt();
                return [scale * u, scale * v];
            }
        }
    }
}
