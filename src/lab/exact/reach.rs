//! How much a run is changed by modes that it lacks, or that it holds still.
//!
//! This is an estimate in closed form. A mode whose steps add up to R learns the share
//! f = σ (1 − exp(−Rh)) / h of its target, where h = σ + λ. With Q = Σ γ²/B, it gathers the variance
//! σvQ (f / Rσ)², which is right both where it hardly moves and where an average has learned it.

use crate::{
    Error, Result,
    lab::{
        algorithms::Recursion,
        numerics::{Mode, sizes},
        problems::{Bin, MAX_MODES, Norm, Population, Tail},
    },
};

/// The modes that a simulation holds still may change its error by this share.
const TOLERANCE: f64 = 1e-3;
/// Several passes would also fit this share of each sample's residual with those modes.
const MEMORISED: f64 = 0.05;

/// What a run does in one bin.
struct Effect {
    bias: f64,
    /// For a residual of variance 1.
    variance: f64,
    /// Σ Rσ over its modes.
    trace: f64,
}

/// The error that these modes would have added to a run of so many steps, whose samples' residuals
/// have this variance.
pub(crate) fn missing_error(
    tail: &Tail,
    (recursion, steps): &(Recursion, u64),
    norm: Norm,
    residual_sq: f64,
) -> Result<f64> {
    let effects = effects(&tail.bins, recursion, *steps, norm)?;
    let errors = effects.iter().map(|effect| effect.bias + residual_sq * effect.variance);
    Ok(errors.sum::<f64>() + tail.unreached(norm))
}

/// How many modes of an endless problem a run must move, and how many times the tolerance is left if
/// it can have no more.
pub(crate) fn simulated_modes(
    population: &Population,
    (recursion, steps): &(Recursion, u64),
    norm: Norm,
) -> Result<(usize, f64)> {
    let resolved = Mode::numbered(&population.eigenvalues).zip(population.first_error());
    let resolved = resolved.map(|(mode, error)| Bin {
        mode,
        count: 1.0,
        coefficient: error * mode.eigenvalue.sqrt(),
    });
    let bins: Vec<Bin> = resolved.chain(population.tail.bins.iter().copied()).collect();
    let in_l2 = effects(&bins, recursion, *steps, Norm::L2)?;
    require_far_modes_to_rest(&population.tail, recursion, *steps)?;
    let bias: f64 = in_l2.iter().map(|effect| effect.bias).sum();
    let residual_sq =
        population.problem.noise_variance() + bias + population.tail.unreached(Norm::L2);
    let effects = effects(&bins, recursion, *steps, norm)?;
    let error_of = |effect: &Effect| effect.bias + residual_sq * effect.variance;
    let error = effects.iter().map(error_of).sum::<f64>() + population.tail.unreached(norm);

    let most = population.movable_modes().min(MAX_MODES) as f64;
    let mut shortfall = 0.0;
    for (bin, effect) in bins.iter().zip(&effects).rev() {
        let change = (bin.norm_sq(norm) - effect.bias).abs() + residual_sq * effect.variance;
        let memorised = recursion.visits.pool().map_or(0.0, |pool| effect.trace / f64::from(pool));
        let further = change / error.max(f64::MIN_POSITIVE) / TOLERANCE + memorised / MEMORISED;
        if bin.last_mode() <= most && shortfall + further > 1.0 {
            return Ok((bin.last_mode() as usize, shortfall));
        }
        shortfall += further;
    }
    Ok((1, shortfall))
}

/// Refuses steps so large in the far modes that their error is infinite at once.
fn require_far_modes_to_rest(tail: &Tail, recursion: &Recursion, steps: u64) -> Result<()> {
    for t in [1, steps].into_iter().filter(|_| recursion.preconditioner.is_some()) {
        let next = recursion.move_at(t)?;
        let factors = recursion.factors(t, &tail.modes())?;
        let overshoots = factors.last().is_some_and(|it| next.step * it * next.reg > 2.0);
        if overshoots || !tail.has_finite_sum(&factors, 2) {
            let problem = "would move endlessly many modes, which diverges at once: keep Σ (step × sigma)² finite and step × reg below 2, or give the problem modes=N";
            return Err(Error::setting("steps", problem));
        }
    }
    Ok(())
}

fn effects(bins: &[Bin], recursion: &Recursion, steps: u64, norm: Norm) -> Result<Vec<Effect>> {
    let modes: Vec<Mode> = bins.iter().map(|bin| bin.mode).collect();
    let mut factors = recursion.factors(1, &modes)?;
    let mut sums = vec![[0.0; 2]; bins.len()];
    let mut before = 0;
    for time in sizes::along(steps) {
        let middle = (before + time).div_ceil(2);
        let next = recursion.move_at(middle)?;
        if recursion.has_changing_factors() {
            factors = recursion.factors(middle, &modes)?;
        }
        let count = (time - std::mem::replace(&mut before, time)) as f64;
        // Momentum lengthens a step by what the velocity can gather in the time that is left.
        let step = next.step / (1.0 - next.momentum).max(1.0 / steps as f64);
        for ([r, q], factor) in sums.iter_mut().zip(&factors) {
            *r += count * step * factor;
            *q += count * (step * factor).powi(2) / next.batch as f64;
        }
    }
    let reg = recursion.move_at(steps)?.reg;
    let effect = |(bin, [r, q]): (&Bin, [f64; 2])| {
        let sigma = bin.mode.eigenvalue;
        let exposure = (r * (sigma + reg)).max(f64::MIN_POSITIVE);
        let saturation = -libm::expm1(-exposure) / exposure;
        let weight = if norm == Norm::L2 { sigma } else { 1.0 };
        Effect {
            bias: bin.norm_sq(norm) * (1.0 - r * sigma * saturation).powi(2),
            variance: bin.count * weight * sigma * q * saturation * saturation,
            trace: bin.count * r * sigma,
        }
    };
    Ok(bins.iter().zip(sums).map(effect).collect())
}
