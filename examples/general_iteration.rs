//! The iteration w ← w − γ_t (A_t w − b_t) with operators of your own.
//!
//! It solves an ill-conditioned system Hw = b, where H is the Hilbert matrix, from noisy looks at b.
//! With A_t = H + λ_t and λ_t → 0, the iterate follows the regularization path to the solution.

use kernstream::{Schedule, lab::iterate};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

const SOLUTION: [f64; 4] = [1.0, 0.6, 0.4, 0.3];

fn hilbert_times(w: &[f64], row: usize) -> f64 {
    w.iter().enumerate().map(|(column, w)| w / (row + column + 1) as f64).sum()
}

fn main() -> kernstream::Result<()> {
    let schedule =
        Schedule { step: 1.0, step_decay: 2.0 / 3.0, reg: 1.0, reg_decay: 1.0 / 3.0, t0: 4.0 };
    let mut noise = ChaCha8Rng::seed_from_u64(0);
    let mut residual = |t: u64, w: &[f64], out: &mut [f64]| {
        for (row, out) in out.iter_mut().enumerate() {
            let b = hilbert_times(&SOLUTION, row) + noise.random_range(-0.5..0.5);
            *out = hilbert_times(w, row) + schedule.reg_at(t) * w[row] - b;
        }
    };

    let mut w = [0.0; 4];
    let mut done = 0;
    for t in [100, 10_000, 1_000_000] {
        iterate(&mut w, done + 1..=t, |t| schedule.step_at(t), &mut residual)?;
        done = t;
        let error: f64 = w.iter().zip(SOLUTION).map(|(w, solution)| (w - solution).powi(2)).sum();
        println!("t = {t:>7}: w = {w:.3?}, squared error {error:.2e}");
    }
    Ok(())
}
