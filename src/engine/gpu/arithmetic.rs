//! Measures the arithmetic that WGSL leaves to a driver, before any shader relies on it.

use super::{
    Gpu,
    params::counts,
    recorder::{Recorder, Size},
    shaders::ShaderOptions,
};
use crate::{Error, Result, engine::Precision, error::device_failure, simd::Real};

/// Exponents are tried in this many parts of each unit, so many in each part.
const BINS: usize = 16;
const PER_BIN: usize = 128;
/// Those of the factorised Gaussian start this far below 0.
const LEAST_EXPONENT: f64 = -4.0;
const EXPONENTS: f64 = 8.0;
/// The most that the mean relative error of `exp2` may be: over all, which only scales the kernel, and
/// in any one bin beside that, which gives the kernel ripples that a long run would learn.
const MAX_BIAS: f64 = 2.4e-7;
const MAX_RIPPLE: f64 = 4e-8;
/// The units of rounding that a root, a quotient or a power may be off by.
const MAX_ROUNDINGS: f64 = 32.0;
const RESULTS: usize = 5;

/// The shader options with which a device computes rightly in `T`, or an error if there is none.
///
/// `KERNSTREAM_EXP2=builtin` or `polynomial` overrides the choice of exponential.
pub(super) fn measure<T: Real>(gpu: &Gpu, precision: Precision) -> Result<ShaderOptions> {
    let options = ShaderOptions::portable(precision);
    let pairs: Vec<[f64; 2]> = (0..BINS * PER_BIN).map(pair::<T>).collect();
    let results = gpu.guard(|| {
        let mut recorder = Recorder::<T>::with_options(gpu, options, Default::default());
        let size = Size::threads(pairs.len());
        let mut results = Vec::new();
        for pairs in pairs.chunks(recorder.items_at_once(RESULTS)) {
            recorder.send_list(pairs.as_flattened().iter().copied())?;
            recorder.expect(RESULTS * pairs.len());
            recorder.run(counts!(Arithmetic { count: pairs.len(), one: 1 }), &[], size)?;
            results.extend(recorder.receive(RESULTS * pairs.len())?.into_iter().map(Into::into));
        }
        Ok(results)
    })?;
    let has_smooth_exp2 = judge(&pairs, results.as_chunks().0, precision)?;
    let has_fast_exp = match std::env::var("KERNSTREAM_EXP2").as_deref() {
        Ok("builtin") => true,
        Ok("polynomial") => false,
        _ => has_smooth_exp2,
    };
    Ok(ShaderOptions { has_fast_exp, ..options })
}

/// An exponent whose fraction lies in the index's bin, and a number from 1/64 to 1.
fn pair<T: Real>(index: usize) -> [f64; 2] {
    let scattered = |step: f64| (index as f64 * step).fract();
    let whole = LEAST_EXPONENT + (EXPONENTS * scattered(0.754_877_666)).floor();
    let fraction = (index as f64 + scattered(0.618_033_989)) / (BINS * PER_BIN) as f64;
    let other = 64f64.powf(-scattered(0.569_840_291));
    [whole + fraction, other].map(|it| T::narrow(it).into())
}

/// Whether the exponential is smooth enough to use. Nothing can stand in for the other operations.
fn judge(pairs: &[[f64; 2]], results: &[[f64; RESULTS]], precision: Precision) -> Result<bool> {
    let is_single = precision == Precision::F32;
    let epsilon = if is_single { f32::EPSILON.into() } else { f64::EPSILON };
    let is_close =
        |found: f64, exact: f64| (found - exact).abs() <= MAX_ROUNDINGS * epsilon * exact.abs();
    let mut biases = [0.0; BINS];
    let mut is_power_close = true;
    for (index, (&[a, b], &[power, root, quotient, high, low])) in
        pairs.iter().zip(results).enumerate()
    {
        if !is_close(root, b.sqrt()) || !is_close(quotient, a / b) {
            return Err(refusal(precision, "takes roots or quotients to too few digits"));
        }
        // A low part has 16 bits, and one that is negligible is dropped.
        if (high + low - (a + b)).abs() > epsilon / 1024.0 * high.abs() {
            return Err(refusal(precision, "regroups additions that must be rounded one by one"));
        }
        is_power_close &= is_close(power, (-a).exp2());
        biases[index / PER_BIN] += (power / (-a).exp2() - 1.0) / PER_BIN as f64;
    }
    if !is_single && !is_power_close {
        return Err(refusal(precision, "multiplies to too few digits"));
    }
    let bias = biases.iter().sum::<f64>() / BINS as f64;
    let ripple = biases.iter().map(|it| (it - bias).abs()).fold(0.0, f64::max);
    Ok(is_power_close && bias.abs() <= MAX_BIAS && ripple <= MAX_RIPPLE)
}

/// A device whose `f64` is unsound still serves in `f32`.
fn refusal(precision: Precision, fault: &str) -> Error {
    let problem = format!("in {precision} the driver {fault}: update it, or use the cpu engine");
    match precision {
        Precision::F32 => device_failure(problem),
        Precision::F64 => Error::setting("precision", problem),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdict on a device that rounds correctly, but for what `fault` does to its results.
    fn verdict<T: Real>(
        precision: Precision,
        fault: impl Fn([f64; 2], &mut [f64; RESULTS]),
    ) -> Result<bool> {
        let pairs: Vec<_> = (0..BINS * PER_BIN).map(pair::<T>).collect();
        let compute = |&[a, b]: &[f64; 2]| {
            let high: f64 = T::narrow(a + b).into();
            let exact = [(-a).exp2(), b.sqrt(), a / b, high, a + b - high];
            let mut results = exact.map(|it| T::narrow(it).into());
            fault([a, b], &mut results);
            results
        };
        judge(&pairs, &pairs.iter().map(compute).collect::<Vec<_>>(), precision)
    }

    #[test]
    fn an_exponential_with_a_smooth_error_is_replaced() {
        assert!(verdict::<f32>(Precision::F32, |_, _| ()).unwrap());
        assert!(verdict::<f32>(Precision::F32, |_, it| it[0] *= 1.0 - 6e-8).unwrap());
        let rippled = |[a, _]: [f64; 2], it: &mut [f64; RESULTS]| {
            it[0] *= 1.0 + 1e-7 * (3.0 * std::f64::consts::TAU * a).sin();
        };
        assert!(!verdict::<f32>(Precision::F32, rippled).unwrap());
    }

    #[test]
    fn regrouped_sums_and_single_precision_in_f64_are_refused() {
        let error = verdict::<f32>(Precision::F32, |_, it| it[4] = 0.0).unwrap_err();
        assert!(error.to_string().contains("regroups additions"), "{error}");
        assert!(verdict::<f64>(Precision::F64, |_, _| ()).is_ok());
        for result in 0..3 {
            let narrowed = |_, it: &mut [f64; RESULTS]| it[result] = f64::from(it[result] as f32);
            let error = verdict::<f64>(Precision::F64, narrowed).unwrap_err();
            assert!(error.to_string().contains("too few digits"), "{error}");
        }
    }
}
