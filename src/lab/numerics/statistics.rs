//! Summaries of replicates and of curves.

use super::sizes;

pub(crate) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The standard error of the mean, given at least two values.
pub(crate) fn standard_error(values: &[f64]) -> Option<f64> {
    let center = mean(values);
    let count = values.len() as f64;
    let scatter: f64 = values.iter().map(|value| (value - center).powi(2)).sum();
    (values.len() > 1).then(|| (scatter / (count * (count - 1.0))).sqrt())
}

/// The normal deviate that is as rare as this one of Student's t, by Wallace's approximation.
pub(crate) fn normal_deviate(t: f64, freedom: f64) -> f64 {
    let correction = (8.0 * freedom + 1.0) / (8.0 * freedom + 3.0);
    (correction * (freedom * (t * t / freedom).ln_1p()).sqrt()).copysign(t)
}

/// The quantiles at `levels`, interpolated linearly between order statistics.
pub(crate) fn quantiles<const N: usize>(mut values: Vec<f64>, levels: [f64; N]) -> [f64; N] {
    values.sort_by(f64::total_cmp);
    levels.map(|level| {
        let rank = level * (values.len() - 1) as f64;
        let below = values[rank.floor() as usize];
        let above = values[rank.ceil() as usize];
        below + rank.fract() * (above - below)
    })
}

/// The e for which error ≈ c · (samples + t0)^−e fits the end of a curve best, on log scales.
pub(crate) fn exponent(curve: impl IntoIterator<Item = (u64, f64)>, t0: f64) -> Option<f64> {
    let curve: Vec<_> = curve.into_iter().collect();
    let first = sizes::fit_from(curve.last()?.0);
    let fitted = curve.iter().filter(|&&(samples, _)| samples >= first);
    let (xs, ys): (Vec<_>, Vec<_>) =
        fitted.map(|&(n, error)| ((n as f64 + t0).ln(), error.ln())).unzip();
    let x_mean = mean(&xs);
    let y_mean = mean(&ys);
    let covariance: f64 = xs.iter().zip(&ys).map(|(x, y)| (x - x_mean) * (y - y_mean)).sum();
    let variance: f64 = xs.iter().map(|x| (x - x_mean).powi(2)).sum();
    Some(-covariance / variance).filter(|slope| slope.is_finite())
}

/// The jackknife standard error of the [`exponent`] of the replicates' mean curve.
pub(crate) fn exponent_error(sizes: &[u64], replicates: &[Vec<f64>], t0: f64) -> Option<f64> {
    let totals: Vec<f64> =
        (0..sizes.len()).map(|k| replicates.iter().map(|run| run[k]).sum()).collect();
    let without = |run: &Vec<f64>| {
        let rest = totals.iter().zip(run).map(|(total, error)| total - error);
        exponent(sizes.iter().copied().zip(rest), t0)
    };
    let estimates: Vec<f64> = replicates.iter().map(without).collect::<Option<_>>()?;
    Some(standard_error(&estimates)? * (estimates.len() - 1) as f64)
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn summaries_match_known_values() {
        assert_relative_eq!(standard_error(&[1.0, 2.0, 6.0]).unwrap(), (7.0f64 / 3.0).sqrt());
        assert_eq!(standard_error(&[1.0]), None);
        // Both have 0.5% beyond them.
        assert_relative_eq!(normal_deviate(-5.841, 3.0), -2.576, epsilon = 0.04);
        assert_eq!(quantiles(vec![8.0, 0.0, 4.0], [0.0, 0.25, 1.0]), [0.0, 2.0, 8.0]);
    }

    #[test]
    fn the_exponent_ignores_the_start_of_a_curve() {
        let error = |n: u64| if n < 1000 { 1.0 } else { 3.0 * (n as f64 + 50.0).powf(-0.4) };
        let curve = sizes::up_to(10_000).into_iter().map(|n| (n, error(n)));
        assert_relative_eq!(exponent(curve, 50.0).unwrap(), 0.4, epsilon = 1e-12);
        assert_eq!(exponent([(100, 1.0)], 0.0), None);
    }

    #[test]
    fn the_jackknife_of_two_replicates_is_half_their_gap() {
        let replicates = [vec![1.0, 0.1], vec![1.0, 0.01]];
        let error = exponent_error(&[100, 1000], &replicates, 0.0).unwrap();
        assert_relative_eq!(error, 0.5, epsilon = 1e-12);
    }
}
