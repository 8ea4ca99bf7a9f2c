//! The schedules that the papers' theorems prescribe.

use std::{collections::BTreeMap, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, Result, Schedule, pairs};

/// A theorem's schedule, written as its name and parameters: `B,r=1,a=2`.
///
/// | name | parameters | schedule |
/// |---|---|---|
/// | `B`, `C` | `r`, `a`, `t0` | Tarrès and Yao; `a` and `t0` default to the least that the theorem admits |
/// | `1` | `theta`, `eps` | Mao and Guo: prediction, decaying step |
/// | `2` | `theta`, `s`, `eps` | the same, using the capacity; with `eps`, its second statement, past 2θ = 2 − s |
/// | `3` | `theta` | prediction, constant step |
/// | `4` | `r`, `s`, `eps` | estimation, decaying step |
/// | `5` | `r`, `s` | estimation, constant step |
/// | `unregularized` | `mu` or `theta` | γ_k = step · k^−μ and λ = 0 |
/// | `decaying` | `mu` or `theta`, `reg` | the same step, and λ_k = reg · k^−(1−μ) |
///
/// All but `B` and `C` take `step`, which defaults to 1/κ². Theorems 1 to 5 need the number of
/// samples, and take it as `horizon`. The other defaults are `r` = 1 for `B` and `C` and ½ otherwise,
/// `theta` = ½, `s` = 1 (½ for Theorem 2), `eps` = 0.1 (or half its bound if that is less), and
/// `reg` = 1/(2 · step).
///
/// ```
/// let preset: kernstream::Preset = "B,r=1,a=2".parse()?;
/// let schedule = preset.schedule(1.0, None)?;
/// assert_eq!((schedule.step, schedule.reg, schedule.t0), (2.0, 0.5, 6.0));
/// # Ok::<(), kernstream::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Preset {
    name: String,
    parameters: BTreeMap<String, f64>,
}

const PRESETS: [(&str, &[&str]); 9] = [
    ("B", &["r", "a", "t0"]),
    ("C", &["r", "a", "t0"]),
    ("1", &["theta", "eps", "step", "horizon"]),
    ("2", &["theta", "s", "eps", "step", "horizon"]),
    ("3", &["theta", "step", "horizon"]),
    ("4", &["r", "s", "eps", "step", "horizon"]),
    ("5", &["r", "s", "step", "horizon"]),
    ("unregularized", &["mu", "theta", "step"]),
    ("decaying", &["mu", "theta", "step", "reg"]),
];

impl Preset {
    /// The five numbers. `kappa_sq` is κ², the largest ⟨sample, direction⟩; `samples` is the length
    /// of the stream if it is known, and gives way to a `horizon` parameter.
    pub fn schedule(&self, kappa_sq: f64, samples: Option<u64>) -> Result<Schedule> {
        let schedule = match self.name.as_str() {
            "B" | "C" => self.along_the_path(kappa_sq)?,
            "unregularized" | "decaying" => self.without_horizon(kappa_sq)?,
            _ => self.with_horizon(kappa_sq, samples)?,
        };
        schedule.check().map_err(invalid)?;
        Ok(schedule)
    }

    fn along_the_path(&self, kappa_sq: f64) -> Result<Schedule> {
        let is_b = self.name == "B";
        let r = if is_b {
            self.checked("r", 1.0, "in (0.5, 1.5]", |r| r > 0.5 && r <= 1.5)?
        } else {
            self.checked("r", 1.0, "in [0.5, 1]", |r| (0.5..=1.0).contains(&r))?
        };
        let a = self.checked("a", if is_b { 1.0 } else { 4.0 }, "above 0", |a| a > 0.0)?;
        let decay = 2.0 * r / (2.0 * r + 1.0);
        let bound = if is_b { a * kappa_sq + 1.0 } else { 2.0 + 8.0 * kappa_sq * a };
        let t0 = self.get("t0").unwrap_or_else(|| bound.powf(1.0 / decay).ceil());
        Ok(Schedule { step: a, step_decay: decay, reg: 1.0 / a, reg_decay: 1.0 - decay, t0 })
    }

    fn without_horizon(&self, kappa_sq: f64) -> Result<Schedule> {
        if self.get("mu").is_some() && self.get("theta").is_some() {
            return Err(invalid("give mu or theta, not both"));
        }
        let twice_theta = 2.0 * self.checked("theta", 0.5, "above 0", |theta| theta > 0.0)?;
        let default = twice_theta / (twice_theta + 1.0);
        let mu = self.checked("mu", default, "in [0, 1]", |mu| (0.0..=1.0).contains(&mu))?;
        let step = self.get("step").unwrap_or(1.0 / kappa_sq);
        let unregularized = Schedule { step_decay: mu, ..Schedule::constant(step) };
        if self.name == "unregularized" {
            return Ok(unregularized);
        }
        // Early noise is forgotten fast enough once step · reg > μ − ½, as it is for every μ < 1.
        let reg = self.get("reg").unwrap_or(0.5 / step);
        Ok(Schedule { reg, reg_decay: 1.0 - mu, ..unregularized })
    }

    fn with_horizon(&self, kappa_sq: f64, samples: Option<u64>) -> Result<Schedule> {
        let Some(n) = self.get("horizon").or(samples.map(|n| n as f64)) else {
            return Err(invalid(format!(
                "{} needs the number of samples: add horizon=N",
                self.name
            )));
        };
        let n = self.checked("horizon", n, "at least 1", |n| n >= 1.0)?;
        let fraction =
            |key, default| self.checked(key, default, "in (0, 1]", |x| x > 0.0 && x <= 1.0);
        let theta = fraction("theta", 0.5)?;
        let r = fraction("r", 0.5)?;
        let s = fraction("s", if self.name == "2" { 0.5 } else { 1.0 })?;
        let is_past_the_cap = self.name == "2" && self.get("eps").is_some();
        if is_past_the_cap && 2.0 * theta <= 2.0 - s {
            return Err(invalid("2 takes eps only where 2·theta is above 2 − s"));
        }
        let smoothness = match self.name.as_str() {
            "1" | "3" => 2.0 * theta,
            "2" if is_past_the_cap => 2.0 * theta,
            "2" => (2.0 * theta).min(2.0 - s),
            _ => 2.0 * r + s,
        };
        let mu = smoothness / (smoothness + 1.0);
        let concession = match self.name.as_str() {
            "1" | "2" if theta > 0.5 && (self.name == "1" || is_past_the_cap) => {
                self.eps(mu)? / (2.0 * theta)
            }
            "4" if smoothness >= 1.0 => self.eps(2.0 * r * (1.0 - mu))? / (2.0 * r),
            _ => 0.0,
        };
        let step = self.get("step").unwrap_or(1.0 / kappa_sq);
        let reg = n.powf(mu - 1.0 + concession);
        Ok(match self.name.as_str() {
            "3" | "5" => Schedule { reg, ..Schedule::constant(step * n.powf(-mu)) },
            _ => Schedule { reg, step_decay: mu, ..Schedule::constant(step) },
        })
    }

    /// The part of the exponent that Theorems 1 and 4 give up.
    fn eps(&self, bound: f64) -> Result<f64> {
        let range = format!("in [0, {bound:.4})");
        self.checked("eps", (bound / 2.0).min(0.1), &range, |eps| (0.0..bound).contains(&eps))
    }

    fn get(&self, key: &str) -> Option<f64> {
        self.parameters.get(key).copied()
    }

    fn checked(
        &self,
        key: &str,
        default: f64,
        range: &str,
        ok: impl Fn(f64) -> bool,
    ) -> Result<f64> {
        let value = self.get(key).unwrap_or(default);
        if ok(value) {
            Ok(value)
        } else {
            Err(invalid(format!("{key} must be {range}, not {value}")))
        }
    }
}

fn invalid(problem: impl fmt::Display) -> Error {
    Error::setting("schedule", problem)
}

impl FromStr for Preset {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.split(',').map(str::trim);
        let given = parts.next().unwrap_or_default();
        let Some(&(name, keys)) = PRESETS.iter().find(|(name, _)| name.eq_ignore_ascii_case(given))
        else {
            let names = PRESETS.map(|(name, _)| name).join(", ");
            return Err(invalid(format!("the preset must be one of {names}, not {given:?}")));
        };
        let mut parameters = BTreeMap::new();
        for (key, value) in pairs::read(parts).map_err(invalid)? {
            if !keys.contains(&key.as_str()) {
                return Err(invalid(format!("{name} takes {}, not {key:?}", keys.join(", "))));
            }
            let Some(number) = value.parse().ok().filter(|x: &f64| x.is_finite()) else {
                return Err(invalid(format!("{key} must be a number, not {value:?}")));
            };
            parameters.insert(key, number);
        }
        let preset = Self { name: name.to_owned(), parameters };
        preset.schedule(1.0, Some(1 << 20))?;
        Ok(preset)
    }
}

impl fmt::Display for Preset {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)?;
        self.parameters.iter().try_for_each(|(key, value)| write!(formatter, ",{key}={value}"))
    }
}

impl TryFrom<String> for Preset {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Preset> for String {
    fn from(preset: Preset) -> Self {
        preset.to_string()
    }
}
