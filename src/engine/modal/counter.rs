//! Random words as a function of a counter: Philox4x32-10, by Salmon, Moraes, Dror and Shaw (2011).
//!
//! `shaders/modal/counter.wgsl` is the twin of this file.

use super::each;

const MULTIPLIERS: [u32; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];
/// A sample's blocks count up from 0. These two are for the order of visits, and for other generators.
const ORDER_BLOCK: u32 = u32::MAX;
const SEED_BLOCK: u32 = u32::MAX - 1;

/// One replicate's random words. A block of four has the counter (block, index, replicate).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Counter {
    pub seed: u64,
    pub replicate: u32,
}

/// Which sample is drawn each time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Visits {
    /// A new one.
    Fresh,
    /// One of so many: in turn, in a new order each pass, or independently.
    Cyclic(u32),
    Shuffled(u32),
    Replaced(u32),
}

impl Visits {
    pub fn pool(self) -> Option<u32> {
        match self {
            Self::Fresh => None,
            Self::Cyclic(pool) | Self::Shuffled(pool) | Self::Replaced(pool) => Some(pool),
        }
    }

    /// The bits in each half of a shuffled place. With too few, the orders would not be even.
    pub fn half_bits(pool: u32) -> u32 {
        (u32::BITS - (pool - 1).leading_zeros()).div_ceil(2).max(3)
    }
}

impl Counter {
    /// `N` blocks at once, by word and then block.
    #[inline(always)]
    pub fn blocks<const N: usize>(self, blocks: [u32; N], indices: [u64; N]) -> [[u32; N]; 4] {
        let low = each(|i| indices[i] as u32);
        let high = each(|i| (indices[i] >> 32) as u32);
        philox(
            [blocks, low, high, [self.replicate; N]],
            [self.seed as u32, (self.seed >> 32) as u32],
        )
    }

    #[inline(always)]
    pub fn block(self, block: u32, index: u64) -> [u32; 4] {
        self.blocks([block], [index]).map(|[word]| word)
    }

    /// A seed for some other generator.
    pub fn seed_for(self, index: u64) -> u64 {
        let [low, high, ..] = self.block(SEED_BLOCK, index);
        u64::from(high) << 32 | u64::from(low)
    }

    /// The index of the sample that is drawn after `time` others.
    #[inline(always)]
    pub fn visit(self, visits: Visits, time: u64) -> u64 {
        match visits {
            Visits::Fresh => time,
            Visits::Cyclic(pool) => time % u64::from(pool),
            Visits::Shuffled(pool) => {
                let keys = self.block(ORDER_BLOCK, time / u64::from(pool));
                shuffled((time % u64::from(pool)) as u32, pool, keys).into()
            }
            Visits::Replaced(pool) => {
                let [high, low, ..] = self.block(ORDER_BLOCK, time).map(u128::from);
                (((high << 32 | low) * u128::from(pool)) >> 64) as u64
            }
        }
    }
}

#[inline(always)]
fn philox<const N: usize>(counters: [[u32; N]; 4], key: [u32; 2]) -> [[u32; N]; 4] {
    let mut words = [[0; N]; 4];
    // One block at a time in the source, which is the form that the compiler vectorises.
    for i in 0..N {
        let mut a = counters[0][i];
        let mut b = counters[1][i];
        let mut c = counters[2][i];
        let mut d = counters[3][i];
        for round in 0..10 {
            let keys = each::<u32, 2>(|it| key[it].wrapping_add(KEY_STEPS[it].wrapping_mul(round)));
            let first = u64::from(MULTIPLIERS[0]).wrapping_mul(a.into());
            let second = u64::from(MULTIPLIERS[1]).wrapping_mul(c.into());
            a = (second >> 32) as u32 ^ b ^ keys[0];
            b = second as u32;
            c = (first >> 32) as u32 ^ d ^ keys[1];
            d = first as u32;
        }
        (words[0][i], words[1][i], words[2][i], words[3][i]) = (a, b, c, d);
    }
    words
}

/// A permutation of the pool: a Feistel network, repeated until it lands there.
fn shuffled(mut place: u32, pool: u32, keys: [u32; 4]) -> u32 {
    let half = Visits::half_bits(pool);
    loop {
        let mut left = place >> half;
        let mut right = place & ((1 << half) - 1);
        for key in keys.into_iter().chain(keys.map(|key| !key)) {
            let mixed = (right ^ key).wrapping_mul(MULTIPLIERS[0]);
            let mixed = (mixed ^ mixed >> 15).wrapping_mul(MULTIPLIERS[1]);
            (left, right) = (right, left ^ mixed >> (32 - half));
        }
        place = left << half | right;
        if place < pool {
            return place;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The vectors that the authors publish with Random123.
    #[test]
    fn philox_gives_its_known_answers() {
        for (counter, key, expected) in [
            ([0; 4], [0; 2], [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]),
            ([u32::MAX; 4], [u32::MAX; 2], [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]),
            (
                [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344],
                [0xa4093822, 0x299f31d0],
                [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
            ),
        ] {
            assert_eq!(
                philox(counter.map(|word| [word; 16]), key),
                expected.map(|word| [word; 16])
            );
        }
    }

    #[test]
    fn each_pass_visits_every_sample_once_in_an_even_order() {
        let counter = Counter { seed: 5, replicate: 2 };
        for pool in [1, 7, 64, 1000] {
            let pass = |first: u64| {
                Vec::from_iter(
                    (first..first + pool).map(|t| counter.visit(Visits::Shuffled(pool as u32), t)),
                )
            };
            let mut second = pass(pool);
            assert!(pool < 10 || second != pass(0));
            second.sort_unstable();
            assert!(second.into_iter().eq(0..pool));
        }
        for visits in [Visits::Shuffled(5), Visits::Replaced(5)] {
            let mut pairs = [[0.0_f64; 5]; 5];
            for pass in 0..20_000 {
                let [a, b] = [0, 1].map(|step| counter.visit(visits, 5 * pass + step) as usize);
                pairs[a][b] += 1.0;
            }
            let expected = if visits == Visits::Shuffled(5) { 1000.0_f64 } else { 800.0 };
            let counts = pairs.as_flattened().iter().filter(|&&count| count > 0.0);
            assert!(counts.clone().all(|count| (count - expected).abs() < 4.0 * expected.sqrt()));
        }
    }
}
