//! Stochastic approximation with any operators.

use std::ops::RangeInclusive;

use crate::{Error, Result, lab::numerics::add_scaled};

/// Runs w ← w − γ_t (A_t w − b_t) for each t in `times`: section 3 of Tarrès and Yao.
///
/// `step(t)` is γ_t, and `residual(t, w, out)` adds A_t w − b_t to `out`, which starts as zeros. If a
/// step would leave the finite numbers, the run ends with [`Error::Diverged`] and `w` keeps its last
/// finite value.
///
/// ```
/// // With A_t = 1 and γ_t = 1/t, w is the running mean of the b_t.
/// let (mut w, b) = ([0.0], [2.0, 4.0, 9.0]);
/// kernstream::lab::iterate(&mut w, 1..=3, |t| 1.0 / t as f64, |t, w, out| {
///     out[0] = w[0] - b[t as usize - 1];
/// })?;
/// assert_eq!(w, [5.0]);
/// # Ok::<(), kernstream::Error>(())
/// ```
pub fn iterate(
    w: &mut [f64],
    times: RangeInclusive<u64>,
    mut step: impl FnMut(u64) -> f64,
    mut residual: impl FnMut(u64, &[f64], &mut [f64]),
) -> Result<()> {
    let mut direction = vec![0.0; w.len()];
    for t in times {
        direction.fill(0.0);
        residual(t, w, &mut direction);
        let step = step(t);
        if !w.iter().zip(&direction).all(|(w, direction)| (w - step * direction).is_finite()) {
            return Err(Error::Diverged { sample: t });
        }
        add_scaled(w, -step, &direction);
    }
    Ok(())
}
