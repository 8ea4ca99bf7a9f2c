//! Sequences of the user's own: of steps in time, or of coefficients along the modes.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, Result, expression::Expression};

/// A number for each t = 1, 2, …, or for each mode j.
///
/// A formula is written as [a kernel's](crate::Kernel::named) is. In time its variables are the step
/// `t`, the run's samples `n` and steps `T`, and any [varied](crate::lab::Variation) constants. Along
/// the modes they are `j` and the eigenvalue `sigma`.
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
    Formula(Expression),
    Values(Vec<f64>),
}

/// What is constant in one run.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub horizon: u64,
    /// `None` until the passes and the batches are known.
    pub steps: Option<u64>,
    pub constants: &'a [(String, f64)],
}

impl Scope<'_> {
    /// A formula in these variables, with the values of its other names filled in.
    pub fn parse(self, name: &'static str, text: &str, variables: &[&str]) -> Result<Expression> {
        let sizes = [("n", Some(self.horizon)), ("T", self.steps)];
        let sizes = sizes.into_iter().filter_map(|(name, size)| Some((name, size? as f64)));
        let constants = self.constants.iter().map(|(name, value)| (name.as_str(), *value));
        let (names, values): (Vec<&str>, Vec<f64>) = sizes.chain(constants).unzip();
        let formula = Expression::parse(text, &[variables, &names].concat());
        Ok(formula
            .map_err(|problem| Error::setting(name, problem))?
            .bound(variables.len(), &values))
    }
}

impl Sequence {
    /// The sequences that a function gives for these horizons, which must include a study's sizes.
    pub fn by_horizon<S: Into<Self>>(horizons: &[u64], mut sequence: impl FnMut(u64) -> S) -> Self {
        Self::ByHorizon { by_horizon: horizons.iter().map(|&n| (n, sequence(n).into())).collect() }
    }

    /// Whether a formula in it uses this name.
    pub(crate) fn mentions(&self, name: &str) -> bool {
        match self {
            Self::Formula(text) => {
                text.split(|it| !Expression::is_part_of_a_name(it)).any(|word| word == name)
            }
            Self::ByHorizon { by_horizon } => by_horizon.iter().any(|(_, it)| it.mentions(name)),
            Self::Constant(_) | Self::Values(_) => false,
        }
    }

    /// The one that serves this horizon. `name` is the setting's.
    pub(crate) fn at_horizon(&self, name: &'static str, horizon: u64) -> Result<&Self> {
        let Self::ByHorizon { by_horizon } = self else { return Ok(self) };
        let found = by_horizon.iter().find(|(known, _)| *known == horizon);
        let missing = || Error::setting(name, format!("has no sequence for the horizon {horizon}"));
        found.ok_or_else(missing)?.1.at_horizon(name, horizon)
    }

    /// Its terms in a run.
    pub(crate) fn in_time(&self, name: &'static str, scope: Scope<'_>) -> Result<ResolvedSequence> {
        let steps = scope.steps.unwrap_or(0);
        match self {
            Self::Constant(value) => Ok(ResolvedSequence::Constant(*value)),
            Self::Formula(text) => scope.parse(name, text, &["t"]).map(ResolvedSequence::of),
            Self::Values(values) if (values.len() as u64) < steps => {
                let problem = format!("has {} values, and the run needs {steps}", values.len());
                Err(Error::setting(name, problem))
            }
            Self::Values(values) => Ok(ResolvedSequence::Values(values.clone())),
            Self::ByHorizon { .. } => self.at_horizon(name, scope.horizon)?.in_time(name, scope),
        }
    }

    /// Its term at each mode. A list has 0 beyond its last.
    pub(crate) fn at_modes(&self, name: &'static str, modes: &[Mode]) -> Result<Vec<f64>> {
        let refuse = |problem: String| Error::setting(name, problem);
        Ok(match self {
            Self::Constant(value) => vec![*value; modes.len()],
            Self::Formula(text) => {
                let formula = Expression::parse(text, &["j", "sigma"]).map_err(refuse)?;
                modes.iter().map(|mode| formula.evaluate(&[mode.index, mode.eigenvalue])).collect()
            }
            Self::Values(values) => {
                let at = |mode: &Mode| values.get(mode.index as usize - 1).copied().unwrap_or(0.0);
                modes.iter().map(at).collect()
            }
            Self::ByHorizon { .. } => return Err(refuse("cannot depend on the horizon".into())),
        })
    }

    /// A number for each of the first modes, which have these eigenvalues.
    pub(crate) fn along_modes(&self, name: &'static str, eigenvalues: &[f64]) -> Result<Vec<f64>> {
        let refuse = |problem: String| Err(Error::setting(name, problem));
        let modes = Vec::from_iter(Mode::numbered(eigenvalues));
        if self.listed() > modes.len() {
            return refuse(format!(
                "has {} values, and the problem {} modes",
                self.listed(),
                modes.len()
            ));
        }
        let values = self.at_modes(name, &modes)?;
        match values.iter().position(|value| !(-1e12..=1e12).contains(value)) {
            Some(j) => {
                refuse(format!("must be within ±1e12, but is {} at j = {}", values[j], j + 1))
            }
            None => Ok(values),
        }
    }

    /// The length of a list, and otherwise 0.
    pub(crate) fn listed(&self) -> usize {
        if let Self::Values(values) = self { values.len() } else { 0 }
    }
}

/// What a formula knows of a mode.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mode {
    /// j, from 1.
    pub index: f64,
    pub eigenvalue: f64,
}

impl Mode {
    pub fn numbered(eigenvalues: &[f64]) -> impl Iterator<Item = Self> + Clone {
        (1..).zip(eigenvalues).map(|(j, &eigenvalue)| Self { index: f64::from(j), eigenvalue })
    }
}

impl ResolvedSequence {
    /// That of a formula whose first variable is the time.
    pub fn of(formula: Expression) -> Self {
        if formula.uses(0) { Self::Formula(formula) } else { Self::Constant(formula.evaluate(&[])) }
    }

    pub fn is_constant(&self) -> bool {
        matches!(self, Self::Constant(_))
    }

    /// It is NaN beyond a list's end.
    pub fn at(&self, t: u64) -> f64 {
        match self {
            Self::Constant(value) => *value,
            Self::Formula(formula) => formula.evaluate(&[t as f64]),
            Self::Values(values) => values.get(t as usize - 1).copied().unwrap_or(f64::NAN),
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
