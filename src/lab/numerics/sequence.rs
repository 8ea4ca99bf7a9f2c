//! Sequences of the user's own: of steps in time, or of coefficients along the modes.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, Result, expression::Expression};

/// A number for each t = 1, 2, …, or for each mode j.
///
/// A formula is written as [a kernel's](crate::Kernel::named) is. In time its variables are `t` and
/// the horizon `n`; along the modes they are `j` and the eigenvalue `sigma`.
///
/// ```
/// use kernstream::lab::Sequence;
///
/// assert_eq!("0.5, 0.25".parse::<Sequence>()?, Sequence::from(vec![0.5, 0.25]));
/// assert_eq!("1 - t/n".parse::<Sequence>()?, Sequence::Formula("1 - t/n".into()));
/// # Ok::<(), kernstream::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Sequence {
    /// The same everywhere.
    Constant(f64),
    /// A formula.
    Formula(String),
    /// The numbers themselves. Coefficients beyond the last are 0.
    Values(Vec<f64>),
    /// A sequence for each of some horizons.
    #[non_exhaustive]
    ByHorizon {
        /// Each horizon, with its sequence.
        by_horizon: Vec<(u64, Sequence)>,
    },
}

/// A sequence at one horizon, ready to be read.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ResolvedSequence {
    Constant(f64),
    /// With its second variable, if it uses that.
    Formula(Expression, Option<f64>),
    Values(Vec<f64>),
}

impl Sequence {
    /// The sequences that a function gives for these horizons, which must include a study's sizes.
    pub fn by_horizon<S: Into<Self>>(horizons: &[u64], mut sequence: impl FnMut(u64) -> S) -> Self {
        Self::ByHorizon { by_horizon: horizons.iter().map(|&n| (n, sequence(n).into())).collect() }
    }

    /// The first `len` terms in time. `name` is the setting's.
    pub(crate) fn in_time(
        &self,
        name: &'static str,
        horizon: u64,
        len: u64,
    ) -> Result<ResolvedSequence> {
        let refuse = |problem: String| Error::setting(name, problem);
        Ok(match self {
            Self::Constant(value) => ResolvedSequence::Constant(*value),
            Self::Formula(text) => match Expression::parse(text, &["t", "n"]).map_err(refuse)? {
                it if !it.uses(0) => {
                    ResolvedSequence::Constant(it.evaluate(&[0.0, horizon as f64]))
                }
                it => ResolvedSequence::Formula(it.clone(), it.uses(1).then_some(horizon as f64)),
            },
            Self::Values(values) if (values.len() as u64) < len => {
                return Err(refuse(format!(
                    "has {} values, and the run needs {len}",
                    values.len()
                )));
            }
            Self::Values(values) => ResolvedSequence::Values(values.clone()),
            Self::ByHorizon { by_horizon } => {
                let found = by_horizon.iter().find(|(known, _)| *known == horizon);
                let missing = || refuse(format!("has no sequence for the horizon {horizon}"));
                found.ok_or_else(missing)?.1.in_time(name, horizon, len)?
            }
        })
    }

    /// A number for each of these eigenvalues.
    pub(crate) fn along_modes(&self, name: &'static str, eigenvalues: &[f64]) -> Result<Vec<f64>> {
        let refuse = |problem: String| Error::setting(name, problem);
        let modes = eigenvalues.len();
        let values: Vec<f64> = match self {
            Self::Constant(value) => vec![*value; modes],
            Self::Formula(text) => {
                let formula = Expression::parse(text, &["j", "sigma"]).map_err(refuse)?;
                (1..)
                    .zip(eigenvalues)
                    .map(|(j, &sigma)| formula.evaluate(&[f64::from(j), sigma]))
                    .collect()
            }
            Self::Values(values) if values.len() > modes => {
                return Err(refuse(format!(
                    "has {} values, and the problem {modes} modes",
                    values.len()
                )));
            }
            Self::Values(values) => {
                (0..modes).map(|j| values.get(j).copied().unwrap_or(0.0)).collect()
            }
            Self::ByHorizon { .. } => return Err(refuse("cannot depend on the horizon".into())),
        };
        match values.iter().position(|value| !(-1e12..=1e12).contains(value)) {
            Some(j) => {
                Err(refuse(format!("must be within ±1e12, but is {} at j = {}", values[j], j + 1)))
            }
            None => Ok(values),
        }
    }
}

impl ResolvedSequence {
    pub fn at(&self, t: u64) -> f64 {
        match self {
            Self::Constant(value) => *value,
            Self::Formula(formula, horizon) => {
                formula.evaluate(&[t as f64, horizon.unwrap_or(0.0)])
            }
            Self::Values(values) => values[t as usize - 1],
        }
    }

    /// The term, if it is finite and at least `least`.
    pub fn checked(&self, name: &'static str, t: u64, least: f64) -> Result<f64> {
        let value = self.at(t);
        let range = if least == 0.0 { " of at least 0" } else { "" };
        if (least..=f64::MAX).contains(&value) {
            return Ok(value);
        }
        Err(Error::setting(
            name,
            format!("must be a finite number{range}, but is {value} at t = {t}"),
        ))
    }
}

impl From<f64> for Sequence {
    fn from(value: f64) -> Self {
        Self::Constant(value)
    }
}

impl From<Vec<f64>> for Sequence {
    fn from(values: Vec<f64>) -> Self {
        Self::Values(values)
    }
}

/// A number, a comma list of numbers, or else a formula, which is checked where it is used.
impl FromStr for Sequence {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers: Result<Vec<f64>, _> =
            text.split(',').map(|part| part.trim().parse()).collect();
        Ok(match numbers {
            Ok(numbers) if numbers.len() == 1 => Self::Constant(numbers[0]),
            Ok(numbers) => Self::Values(numbers),
            Err(_) => Self::Formula(text.trim().into()),
        })
    }
}

impl fmt::Display for Sequence {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Constant(value) => value.fmt(f),
            Self::Formula(text) => f.write_str(text),
            Self::Values(values) => write!(f, "[{} values]", values.len()),
            Self::ByHorizon { .. } => f.write_str("[by horizon]"),
        }
    }
}
