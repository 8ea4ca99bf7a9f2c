//! Turns random words into samples, in plain arithmetic that rounds alike on every platform.
//!
//! A sample's block 0 has two words for its noise and the first two coordinates of a point. Later
//! blocks have a point's other coordinates, or four normal scores each.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, TAU};

use super::{Counter, each};

/// Coordinates come in runs of this many, of which block b gives the b-th of each quarter.
pub(crate) const RUN: usize = 64;
const BLOCKS: usize = RUN / 4;
/// The numbers that are worked on at once.
const WIDE: usize = 16;

/// A distribution of samples in eigencoordinates. Each list is padded with zeros to whole runs.
#[derive(Debug)]
pub(crate) struct Distribution {
    /// What multiplies each wave, or each normal score if there are no waves.
    pub amplitudes: Vec<f64>,
    pub waves: Option<Waves>,
    pub target: Vec<f64>,
    pub drift: Option<Vec<f64>>,
    /// The noise's standard deviation if it is Gaussian, and otherwise its half-width.
    pub noise: f64,
    pub is_noise_gaussian: bool,
}

/// The cosines, if any, and then the sines of 2π k·x/4, for x uniform in a unit cube. A coordinate has
/// 30 bits, so that a phase is exact in 32-bit arithmetic.
#[derive(Clone, Debug)]
pub(crate) struct Waves {
    pub dim: usize,
    /// Each k. On a line they must be evenly spaced.
    pub frequencies: Vec<[i32; Self::MAX_DIM]>,
    pub has_cosines: bool,
}

impl Distribution {
    /// The noise of `N` samples, from their first blocks.
    #[inline(always)]
    pub fn noises<const N: usize>(&self, [first, second, ..]: &[[u32; N]; 4]) -> [f64; N] {
        if self.is_noise_gaussian {
            each(
                #[inline(always)]
                |i| self.noise * radius(first[i]) * cosine(uniform(second[i])),
            )
        } else {
            each(|i| self.noise * (2.0 * uniform(first[i]) - 1.0))
        }
    }

    /// Writes the features of a sample, given the last two words of its first block.
    #[inline(always)]
    pub fn features(&self, counter: Counter, index: u64, words: [u32; 2], features: &mut [f64]) {
        match &self.waves {
            Some(waves) => waves.fill(waves.position(counter, index, words), features),
            None => {
                for (first, run) in (1..).step_by(BLOCKS).zip(features.as_chunks_mut::<RUN>().0) {
                    let words =
                        counter.blocks::<BLOCKS>(each(|b| first + b as u32), [index; BLOCKS]);
                    for (pair, half) in words.chunks(2).zip(run.as_chunks_mut::<{ 2 * BLOCKS }>().0)
                    {
                        for b in 0..BLOCKS {
                            let radius = radius(pair[0][b]);
                            let turns = uniform(pair[1][b]);
                            (half[b], half[BLOCKS + b]) =
                                (radius * cosine(turns), radius * sine(turns));
                        }
                    }
                }
            }
        }
        for (z, amplitude) in features.iter_mut().zip(&self.amplitudes) {
            *z *= amplitude;
        }
    }
}

impl Waves {
    pub const MAX_DIM: usize = 6;
    /// The places along each side of the cube.
    pub const SIDE: f64 = (1 << 30) as f64;

    #[inline(always)]
    pub fn position(&self, counter: Counter, index: u64, [x, y]: [u32; 2]) -> [u32; Self::MAX_DIM] {
        let [a, b, c, d] = if self.dim > 2 { counter.block(1, index) } else { [0; 4] };
        [x, y, a, b, c, d].map(|word| word >> 2)
    }

    #[inline(always)]
    pub fn fill(&self, position: [u32; Self::MAX_DIM], features: &mut [f64]) {
        let count = self.frequencies.len();
        let (cosines, sines) = features.split_at_mut(if self.has_cosines { count } else { 0 });
        let turns = |k: &[i32; Self::MAX_DIM]| {
            let terms = k.iter().zip(position).map(|(&k, x)| k.wrapping_mul(x as i32));
            f64::from(terms.fold(0, i32::wrapping_add)) / (4.0 * Self::SIDE)
        };
        let sines = &mut sines[..count];
        if self.dim > 1 || count <= WIDE {
            for (place, k) in sines.iter_mut().zip(&self.frequencies) {
                *place = turns(k);
            }
            for (place, &turns) in cosines.iter_mut().zip(&*sines) {
                *place = cosine(turns);
            }
            for place in sines {
                *place = sine(*place);
            }
            return;
        }
        // On a line, each group of waves is the one before it, turned by the same angle.
        let on_line = |k: usize| {
            f64::from(self.frequencies[k][0].wrapping_mul(position[0] as i32)) / (4.0 * Self::SIDE)
        };
        let firsts: [f64; WIDE] = each(on_line);
        let mut cos = [0.0; WIDE];
        let mut sin = [0.0; WIDE];
        for k in 0..WIDE {
            cos[k] = cosine(firsts[k]);
            sin[k] = sine(firsts[k]);
        }
        let stride = on_line(WIDE) - firsts[0];
        let by_cos = cosine(stride);
        let by_sin = sine(stride);
        let mut cosines = cosines.chunks_mut(WIDE);
        for sines in sines.chunks_mut(WIDE) {
            copy_start(&sin, sines);
            if let Some(cosines) = cosines.next() {
                copy_start(&cos, cosines);
            }
            for k in 0..WIDE {
                (cos[k], sin[k]) =
                    (cos[k] * by_cos - sin[k] * by_sin, sin[k] * by_cos + cos[k] * by_sin);
            }
        }
    }
}

#[inline(always)]
fn copy_start<const N: usize>(from: &[f64; N], to: &mut [f64]) {
    match to.first_chunk_mut() {
        Some(whole) => *whole = *from,
        None => to.copy_from_slice(&{ *from }[..to.len()]),
    }
}

/// The middle of one of 2²³ equal parts of (0, 1), which is exact in `f32`.
#[inline(always)]
fn uniform(word: u32) -> f64 {
    (f64::from((word >> 9) as i32) + 0.5) / f64::from(1 << 23)
}

/// √(−2 log u), the radius of Box and Muller.
#[inline(always)]
fn radius(word: u32) -> f64 {
    let bits = (uniform(word) as f32).to_bits() as i32;
    let exponent = bits.wrapping_sub((FRAC_1_SQRT_2 as f32).to_bits() as i32) >> 23;
    let mantissa = f64::from(f32::from_bits(bits.wrapping_sub(exponent << 23) as u32));
    let t = (mantissa - 1.0) / (mantissa + 1.0);
    const ATANH: [f64; 10] = {
        let mut terms = [0.0; 10];
        let mut k = 0;
        while k < terms.len() {
            terms[k] = 1.0 / (2 * k + 1) as f64;
            k += 1;
        }
        terms
    };
    (-2.0 * (f64::from(exponent) * LN_2 + 2.0 * t * series(t * t, &ATANH))).sqrt()
}

/// sin 2πx.
#[inline(always)]
fn sine(turns: f64) -> f64 {
    let y = turns - (turns + 0.5).floor();
    short_sine(if y.abs() > 0.25 { 0.5_f64.copysign(y) - y } else { y })
}

/// cos 2πx.
#[inline(always)]
fn cosine(turns: f64) -> f64 {
    short_sine(0.25 - (turns - (turns + 0.5).floor()).abs())
}

/// sin 2πx for |x| ≤ ¼, by its Taylor series.
#[inline(always)]
fn short_sine(turns: f64) -> f64 {
    const SINE: [f64; 10] = {
        let mut terms = [1.0; 10];
        let mut k = 1;
        while k < terms.len() {
            terms[k] = -terms[k - 1] / (2 * k * (2 * k + 1)) as f64;
            k += 1;
        }
        terms
    };
    let angle = TAU * turns;
    angle * series(angle * angle, &SINE)
}

#[inline(always)]
fn series(x: f64, terms: &[f64; 10]) -> f64 {
    let mut sum = terms[9];
    for k in (0..9).rev() {
        sum = sum * x + terms[k];
    }
    sum
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn the_series_are_the_functions() {
        for word in (0..=u32::MAX).step_by(4_000_037).chain([u32::MAX]) {
            let u = uniform(word);
            assert_abs_diff_eq!(radius(word), (-2.0 * u.ln()).sqrt(), epsilon = 1e-14);
            assert_abs_diff_eq!(sine(u - 1.0), (TAU * u).sin(), epsilon = 2e-15);
            assert_abs_diff_eq!(cosine(u), (TAU * u).cos(), epsilon = 2e-15);
        }
    }

    #[test]
    fn normal_scores_have_their_moments_and_no_correlation() {
        const SAMPLES: u64 = 20_000;
        let amplitudes = vec![1.0; RUN];
        let target = Vec::new();
        let distribution = Distribution {
            amplitudes,
            waves: None,
            target,
            drift: None,
            noise: 1.0,
            is_noise_gaussian: true,
        };
        // A sample's scores and noise, beside those of the next sample, replicate and seed.
        let row = |index: u64| {
            let neighbours = [(1, 0, index), (1, 0, index + 1), (1, 1, index), (2, 0, index)];
            let numbers = neighbours.map(|(seed, replicate, index)| {
                let counter = Counter { seed, replicate };
                let mut scores = [0.0; RUN];
                distribution.features(counter, index, [0; 2], &mut scores);
                let [noise] = distribution.noises(&counter.blocks([0], [index]));
                [noise, scores[0], scores[1], scores[16], scores[32], scores[63]]
            });
            numbers.concat()
        };
        let rows: Vec<_> = (0..SAMPLES).map(|index| row(2 * index)).collect();
        let mean =
            |term: &dyn Fn(&Vec<f64>) -> f64| rows.iter().map(term).sum::<f64>() / SAMPLES as f64;
        let slack = 4.0 / (SAMPLES as f64).sqrt();
        for i in 0..rows[0].len() {
            for (power, moment, spread) in
                [(1, 0.0, 1.0), (2, 1.0, 2.0), (3, 0.0, 15.0), (4, 3.0, 96.0_f64)]
            {
                assert_abs_diff_eq!(
                    mean(&|z| z[i].powi(power)),
                    moment,
                    epsilon = slack * spread.sqrt()
                );
            }
            for j in 0..i {
                assert_abs_diff_eq!(mean(&|z| z[i] * z[j]), 0.0, epsilon = slack);
                assert_abs_diff_eq!(
                    mean(&|z| (z[i] * z[j]).powi(2)),
                    1.0,
                    epsilon = slack * 8f64.sqrt()
                );
            }
        }
    }

    #[test]
    fn uniform_draws_fill_their_range_evenly() {
        let counter = Counter { seed: 0, replicate: 0 };
        let mut cells = [0.0_f64; 256];
        for index in 0..64_000 {
            cells[counter
                .block(0, index)
                .iter()
                .fold(0, |cell, &it| 4 * cell + (4.0 * uniform(it)) as usize)] += 1.0;
        }
        let chi_square: f64 = cells.iter().map(|count| (count - 250.0).powi(2) / 250.0).sum();
        assert_abs_diff_eq!(chi_square, 255.0, epsilon = 4.0 * 510f64.sqrt());
    }
}
