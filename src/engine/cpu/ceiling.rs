//! Measures the CPU's rate of multiply-adds, on all threads.

use std::{hint::black_box, marker::PhantomData, time::Instant};

use pulp::{Simd, WithSimd};

use crate::simd::{Real, Vector, instruction_set};

const TRIPS: usize = 1 << 22;
/// Enough independent chains to hide the latency, and few enough for any register file.
const CHAINS: usize = 12;

pub(in crate::engine) fn ceiling<T: Real>() -> f64 {
    let attempt = |_| {
        let start = Instant::now();
        let counts = rayon::broadcast(|_| instruction_set().dispatch(Burn::<T>(PhantomData)));
        counts.iter().sum::<f64>() / start.elapsed().as_secs_f64()
    };
    (0..5).map(attempt).fold(0.0, f64::max)
}

struct Burn<T>(PhantomData<T>);

impl<T: Real> WithSimd for Burn<T> {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f64 {
        let factor = Vector::splat(simd, black_box(T::narrow(0.5)));
        let mut chains = black_box([factor; CHAINS]);
        for _ in 0..TRIPS {
            for chain in &mut chains {
                *chain = chain.mul_add(factor, factor);
            }
        }
        black_box(chains);
        (TRIPS * CHAINS * Vector::<S, T>::LEN) as f64
    }
}
