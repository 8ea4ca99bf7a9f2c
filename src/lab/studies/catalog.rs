//! The ready-made sets of cases.

use super::case::Case;
use crate::{
    Preset, Result,
    lab::{
        problems::Problem,
        theorems::{Theorem, balanced_decay},
    },
};

impl Case {
    /// Each theorem at two regularities, on the periodic spline or on aligned curves.
    pub fn theorems() -> Result<Vec<Self>> {
        let mut cases = Vec::new();
        for &theorem in Theorem::ALL {
            cases.extend(Self::of_theorem(theorem)?);
        }
        Ok(cases)
    }

    /// One theorem's share of [those](Self::theorems).
    #[doc(hidden)]
    pub fn of_theorem(theorem: Theorem) -> Result<Vec<Self>> {
        // Slow decays bring the cap down to θ = 0.8.
        let rough = |theta| {
            format!("curves,grid=66,kernel_decay=1.25,covariance_decay=1.25,regularity={theta}")
                .parse()
        };
        let problems = match theorem {
            Theorem::B => [0.75, 1.0].map(spline),
            Theorem::C => [0.5, 0.75].map(spline),
            Theorem::One | Theorem::Three => [0.5, 0.75].map(curves),
            Theorem::Two => [0.3, 0.75].map(curves),
            Theorem::TwoPastTheCap => [0.85, 0.9].map(rough),
            Theorem::Four | Theorem::Five => [0.75, 1.0].map(curves),
        };
        problems.into_iter().map(|problem| Self::theorem(theorem, problem?)).collect()
    }

    /// Curves with λ = 0 against λ > 0. This is numerical evidence: no theorem covers these cases.
    ///
    /// Without regularization the estimation rate stops improving with regularity, and the
    /// prediction rate levels off at (2 − s)/(3 − s). Regularization saturates too, past θ = 1.
    pub fn saturation() -> Result<Vec<Self>> {
        let mut cases = Vec::new();
        for r in [0.25, 0.5, 0.75, 1.0] {
            let optimal = Self::theorem(Theorem::Five, curves(r + 0.5)?)?;
            let title = format!("Estimation, r = {r}");
            let mu = balanced_decay(2.0 * r + optimal.problem.capacity());
            // Without λ, a step that decays faster than k^−½ only slows the estimate down.
            cases.push(optimal.variant(
                &title,
                "λ = 0",
                &format!("unregularized,mu={}", mu.min(0.5)),
            )?);
            cases.push(optimal.variant(&title, "λ > 0", &fixed_reg(mu))?);
        }
        for theta in [1.0, 1.5, 2.0] {
            let capped = Self::theorem(Theorem::Two, curves(theta)?)?;
            let title = format!("Prediction, θ = {theta}");
            let mu = balanced_decay(2.0 - capped.problem.capacity());
            cases.push(capped.variant(&title, "λ = 0", &format!("unregularized,mu={mu}"))?);
            cases.push(capped.variant(&title, "λ > 0", &fixed_reg(mu))?);
            if theta == 1.5 {
                let uncapped = fixed_reg(balanced_decay(2.0 * theta));
                cases.push(capped.variant(&title, "λ > 0, μ = ¾", &uncapped)?);
            }
        }
        Ok(cases)
    }

    /// Curves with λ_k = k^−(1−μ), which needs no horizon, against λ = n^−(1−μ). This is numerical
    /// evidence on a question that Mao and Guo leave open; the exponents to compare with are those
    /// of Theorems 3 and 5.
    pub fn decaying_reg() -> Result<Vec<Self>> {
        let mut cases = Vec::new();
        let mut compare = |title: String, optimal: Self, mu: f64| -> Result<()> {
            cases.push(optimal.variant(&title, "decaying λ", &format!("decaying,mu={mu}"))?);
            cases.push(optimal.variant(&title, "fixed λ", &fixed_reg(mu))?);
            Ok(())
        };
        for theta in [0.3, 0.5, 0.75] {
            let optimal = Self::theorem(Theorem::Three, curves(theta)?)?;
            compare(format!("Prediction, θ = {theta}"), optimal, balanced_decay(2.0 * theta))?;
        }
        for r in [0.25, 0.5, 0.75] {
            let optimal = Self::theorem(Theorem::Five, curves(r + 0.5)?)?;
            let mu = balanced_decay(2.0 * r + optimal.problem.capacity());
            compare(format!("Estimation, r = {r}"), optimal, mu)?;
        }
        Ok(cases)
    }

    /// The same problem, norm and exponent, under a schedule that the theorem does not cover.
    fn variant(&self, title: &str, label: &str, preset: &str) -> Result<Self> {
        Ok(Self {
            title: format!("{title} (numerical evidence)"),
            label: label.into(),
            plan: preset.parse::<Preset>()?.into(),
            theorem: None,
            ..self.clone()
        })
    }
}

/// γ_k = k^−μ / 2 with λ = n^−(1−μ): Theorem 4's schedule with no ε, where 2r + s = μ/(1 − μ).
fn fixed_reg(mu: f64) -> String {
    let third = mu / (1.0 - mu) / 3.0;
    format!("4,r={third},s={third},eps=0")
}

fn spline(regularity: f64) -> Result<Problem> {
    format!("spline,regularity={regularity}").parse()
}

/// On the coarsest grid that holds 64 modes exactly; a finer one gives the same errors.
fn curves(regularity: f64) -> Result<Problem> {
    format!("curves,grid=66,regularity={regularity}").parse()
}
