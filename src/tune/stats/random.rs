//! Seeded random numbers.

use rand::{SeedableRng, rngs::ChaCha8Rng, seq::SliceRandom};

/// What random numbers are drawn for. No draw depends on an earlier one, so a fit can resume
/// anywhere without saving a generator.
#[derive(Clone, Copy)]
pub(crate) enum RandomUse {
    TuningSample,
    Pass(usize),
    MetricStep(usize),
    /// A block of the rows of a file that is learned as a stream.
    Block(usize),
}

impl RandomUse {
    pub fn generator(self, seed: u64) -> ChaCha8Rng {
        let mut generator = ChaCha8Rng::seed_from_u64(seed);
        generator.set_stream(match self {
            Self::TuningSample => 0,
            Self::Pass(pass) => 1 << 62 | pass as u64,
            Self::MetricStep(step) => 2 << 62 | step as u64,
            Self::Block(block) => 3 << 62 | block as u64,
        });
        generator
    }

    pub fn permutation(self, seed: u64, len: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..len).collect();
        order.shuffle(&mut self.generator(seed));
        order
    }
}
