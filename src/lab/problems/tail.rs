//! The modes of an endless spectrum that have no coordinate.
//!
//! They are gathered in bins, where the middle mode stands for all. Sums that go on past the last
//! bin are continued as the geometric series that a power law gives.

use super::norm::Norm;
use crate::{Error, Result, lab::numerics::Mode};

/// Bins hold one mode each up to this one, and then this share of all modes before them.
const LAST_SINGLE: f64 = 256.0;
const WIDTH: f64 = 0.02;
const LAST_MODE: f64 = 1e15;
/// No step moves a mode whose eigenvalue is below this.
const NEGLIGIBLE: f64 = 1e-40;
/// A sum's decay is taken from two runs of up to this many bins.
const RUN: usize = 64;
/// Terms must fall faster than j^−(1 + this) to have a sum.
const LEAST_DECAY: f64 = 0.005;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Bin {
    pub mode: Mode,
    pub count: f64,
    /// The target's coefficient in L².
    pub coefficient: f64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Tail {
    pub bins: Vec<Bin>,
    /// The squared L² and RKHS norms of the part of the target that no run learns. The second may be
    /// infinite.
    pub unreached: [f64; 2],
}

impl Bin {
    /// The bins of the modes after so many, as yet with no eigenvalue or coefficient.
    pub fn after(modes: usize) -> Vec<Self> {
        let mut bins = Vec::new();
        let mut before = modes as f64;
        while before < LAST_MODE {
            // An odd count has a whole middle, at which a formula such as cos(πj) keeps its meaning.
            let half = if before < LAST_SINGLE { 0.0 } else { (WIDTH * before / 2.0).floor() };
            let mode = Mode { index: before + 1.0 + half, eigenvalue: 0.0 };
            bins.push(Self { mode, count: 2.0 * half + 1.0, coefficient: 0.0 });
            before += 2.0 * half + 1.0;
        }
        bins
    }

    pub fn last_mode(&self) -> f64 {
        self.mode.index + (self.count - 1.0) / 2.0
    }

    /// The target's squared norm in all of its modes.
    pub fn norm_sq(&self, norm: Norm) -> f64 {
        let square = self.count * self.coefficient * self.coefficient;
        if norm == Norm::L2 || square == 0.0 { square } else { square / self.mode.eigenvalue }
    }
}

impl Tail {
    /// Refuses bins whose eigenvalues, or squared coefficients, have no finite sum.
    pub fn new(mut bins: Vec<Bin>) -> Result<Self> {
        let refuse = |name, problem: String| {
            Err(Error::setting(name, format!("{problem}; give the problem modes=N to end it")))
        };
        if let Some(Mode { index, eigenvalue }) =
            bins.iter().map(|bin| bin.mode).find(|mode| !(0.0..=1e12).contains(&mode.eigenvalue))
        {
            let problem = format!("must be from 0 to 1e12, but is {eigenvalue} at j = {index}");
            return refuse("eigenvalues", problem);
        }
        let trace = |bin: &Bin| bin.count * bin.mode.eigenvalue;
        let further_trace = remainder(&bins, trace);
        let further = remainder(&bins, |bin| bin.norm_sq(Norm::L2));
        if !further_trace.is_finite() {
            return refuse("eigenvalues", "an endless spectrum must have a finite sum".into());
        } else if !(further + bins.iter().map(|bin| bin.norm_sq(Norm::L2)).sum::<f64>()).is_finite()
        {
            return refuse(
                "coefficients",
                "an endless target's squares must have a finite sum".into(),
            );
        }
        // An eigenvalue that has underflowed says nothing of the RKHS norm.
        let known =
            bins.iter().rposition(|bin| bin.mode.eigenvalue > 1e-280).map_or(0, |at| at + 1);
        let rest = |norm, bins: &[Bin]| -> f64 {
            let negligible = bins.iter().filter(|bin| bin.mode.eigenvalue < NEGLIGIBLE);
            negligible.map(|bin| bin.norm_sq(norm)).sum()
        };
        let further_rkhs = remainder(&bins[..known], |bin| bin.norm_sq(Norm::Rkhs));
        let unreached =
            [further + rest(Norm::L2, &bins), further_rkhs + rest(Norm::Rkhs, &bins[..known])];
        if let Some(&last) = bins.last().filter(|_| further_trace > 0.0) {
            bins.push(Bin {
                count: further_trace / last.mode.eigenvalue,
                coefficient: 0.0,
                ..last
            });
        }
        bins.retain(|bin| bin.mode.eigenvalue >= NEGLIGIBLE);
        Ok(Self { bins, unreached })
    }

    pub fn unreached(&self, norm: Norm) -> f64 {
        self.unreached[norm as usize]
    }

    /// The target's squared norm in all of these modes.
    pub fn norm_sq(&self, norm: Norm) -> f64 {
        self.unreached(norm) + self.bins.iter().map(|bin| bin.norm_sq(norm)).sum::<f64>()
    }

    /// Whether Σ (factor · σ)^power is finite, given a factor for each bin.
    pub fn has_finite_sum(&self, factors: &[f64], power: i32) -> bool {
        let scaled =
            |(bin, factor): (&Bin, &f64)| Bin { coefficient: factor * bin.mode.eigenvalue, ..*bin };
        let mut bins: Vec<Bin> = self.bins.iter().zip(factors).map(scaled).collect();
        // The bin for all that lies beyond repeats the last one's mode.
        bins.dedup_by_key(|bin| bin.mode.index);
        remainder(&bins, |bin| bin.count * bin.coefficient.powi(power)).is_finite()
    }

    pub fn modes(&self) -> Vec<Mode> {
        self.bins.iter().map(|bin| bin.mode).collect()
    }

    /// The squared norms of f_λ and of f* − f_λ in these modes.
    pub fn split_by_path(&self, norm: Norm, reg: f64) -> [f64; 2] {
        if reg == 0.0 {
            return [self.norm_sq(norm), 0.0];
        }
        let part = |share: fn(f64, f64) -> f64| -> f64 {
            let of = |bin: &Bin| bin.norm_sq(norm) * share(bin.mode.eigenvalue, reg).powi(2);
            self.bins.iter().map(of).sum()
        };
        [
            part(|sigma, reg| sigma / (sigma + reg)),
            part(|sigma, reg| reg / (sigma + reg)) + self.unreached(norm),
        ]
    }
}

/// The sum of a term over all modes past these bins.
fn remainder(bins: &[Bin], term: impl Fn(&Bin) -> f64) -> f64 {
    let len = RUN.min(bins.len() / 2);
    let mut runs = bins.rchunks_exact(len.max(1)).map(|run| {
        let first = run[0].last_mode() - run[0].count;
        let width = libm::log((run[run.len() - 1].last_mode() + 0.5) / (first + 0.5));
        (run.iter().map(&term).sum::<f64>(), width)
    });
    let Some(((last, width), (before, width_before))) = runs.next().zip(runs.next()) else {
        return 0.0;
    };
    let decay = libm::log(before / width_before * width / last) / width.midpoint(width_before);
    match last {
        0.0 => 0.0,
        _ if decay > LEAST_DECAY => last / libm::expm1(decay * width),
        _ => f64::INFINITY,
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    fn tail(eigenvalue: impl Fn(f64) -> f64, coefficient: impl Fn(f64) -> f64) -> Result<Tail> {
        let mut bins = Bin::after(0);
        for bin in &mut bins {
            bin.mode.eigenvalue = eigenvalue(bin.mode.index);
            bin.coefficient = coefficient(bin.mode.index);
        }
        Tail::new(bins)
    }

    #[test]
    fn slow_sums_are_riemanns_zeta() {
        let tail = tail(|j| j.powf(-1.1), |j| j.powf(-0.6)).unwrap();
        let trace: f64 = tail.bins.iter().map(|bin| bin.count * bin.mode.eigenvalue).sum();
        assert_relative_eq!(trace, 10.584_448, max_relative = 3e-5);
        assert_relative_eq!(tail.norm_sq(Norm::L2), 5.591_582, max_relative = 3e-5);
        assert_eq!(tail.norm_sq(Norm::Rkhs), f64::INFINITY);
    }

    #[test]
    fn a_target_outlasts_eigenvalues_that_vanish() {
        let slow = tail(|j| (-j).exp(), |j| 1.0 / j).unwrap();
        assert_relative_eq!(slow.norm_sq(Norm::L2), 1.644_934, max_relative = 1e-6);
        assert_eq!(slow.norm_sq(Norm::Rkhs), f64::INFINITY);
        let fast = tail(|j| (-j).exp(), |j| (-j).exp()).unwrap();
        assert_relative_eq!(fast.norm_sq(Norm::Rkhs), 1.0 / 1f64.exp_m1(), max_relative = 1e-12);
    }

    #[test]
    fn sums_that_never_end_are_refused() {
        assert!(tail(|j| 1.0 / j, |j| 1.0 / j).is_err());
        assert!(tail(|j| j.powi(-2), |j| j.powf(-0.5)).is_err());
    }
}
