//! The stream lengths at which errors are measured.

use crate::{Error, Result};

const MAX_SAMPLES: u64 = 10_000_000_000;
const MAX_SIZES: usize = 256;

/// Four sizes a decade from 100 (or from 1, for a short stream), ending with `samples`.
pub(crate) fn up_to(samples: u64) -> Vec<u64> {
    let first = if samples < 1000 { 0 } else { 8 };
    let ladder = (first..).map(|quarter| libm::exp10(f64::from(quarter) / 4.0).round());
    let mut sizes: Vec<_> =
        ladder.take_while(|&n| 1.1 * n < samples as f64).map(|n| n as u64).collect();
    sizes.push(samples);
    sizes.dedup();
    sizes
}

/// The least size used to fit an exponent to a curve that ends at `samples`. Early sizes show the
/// starting point and not the rate, so the fit takes the last decade, or two if both are past 1e4.
pub(crate) fn fit_from(samples: u64) -> u64 {
    10_000.clamp(samples / 100, samples / 10)
}

pub(crate) fn check(sizes: &[u64]) -> Result<()> {
    sizes.iter().rev().try_for_each(|&size| check_limit("samples", size))?;
    if !(1..=MAX_SIZES).contains(&sizes.len()) || !sizes.is_sorted_by(|a, b| a < b) {
        return Err(Error::setting(
            "sizes",
            format!("must be 1 to {MAX_SIZES} increasing numbers"),
        ));
    }
    Ok(())
}

pub(crate) fn check_limit(name: &'static str, size: u64) -> Result<()> {
    if !(1..=MAX_SAMPLES).contains(&size) {
        return Err(Error::setting(name, format!("must be from 1 to {MAX_SAMPLES}, not {size}")));
    }
    Ok(())
}

/// The steps after which a run of this many is read on its way: ten a decade, and each twentieth.
pub(crate) fn along(steps: u64) -> Vec<u64> {
    let ladder = (0..).map(|tenth| libm::exp10(f64::from(tenth) / 10.0).round() as u64);
    let even = (1..=20).map(|part| (steps * part).div_ceil(20));
    let mut times: Vec<u64> = ladder.take_while(|&time| 5 * time < steps).collect();
    times.extend(even.skip(3));
    times.dedup();
    times
}
