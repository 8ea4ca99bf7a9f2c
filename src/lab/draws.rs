//! Random numbers that are the same on every platform.

use rand::{Rng, SeedableRng, rngs::ChaCha8Rng};

/// The random stream of one replicate. It depends on the seed and the replicate's index alone.
///
/// Bits become numbers here, through `libm`, because the system's `ln` differs between platforms.
#[derive(Debug)]
pub(super) struct Draws(ChaCha8Rng);

impl Draws {
    pub fn new(seed: u64, replicate: u64) -> Self {
        let mut bits = ChaCha8Rng::seed_from_u64(seed);
        bits.set_stream(replicate);
        Self(bits)
    }

    /// Uniform on [0, 1).
    pub fn uniform(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1u64 << 53) as f64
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
            let (u, v) = (self.symmetric(), self.symmetric());
            let radius_sq = u * u + v * v;
            if radius_sq > 0.0 && radius_sq < 1.0 {
                let scale = (-2.0 * libm::log(radius_sq) / radius_sq).sqrt();
                return [scale * u, scale * v];
            }
        }
    }
}
