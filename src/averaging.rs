//! Which of a run's iterates make its result.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Weights of t^8 already leave the first half of a run 0.2% of the average.
const MAX_POWER: f64 = 8.0;

/// A weighted average of the iterates f_1, …, f_n. It is written as `last`, `uniform`, `power=P` or
/// `tail=SHARE`.
///
/// ```
/// assert_eq!("tail=0.5".parse::<kernstream::Averaging>()?, kernstream::Averaging::Tail(0.5));
/// # Ok::<(), kernstream::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub enum Averaging {
    /// f_n alone.
    #[default]
    Last,
    /// All alike.
    Uniform,
    /// f_t weighs t to this power, from 0 to 8.
    Power(f64),
    /// The last ⌈share · n⌉ alike, for a share above 0 and up to 1.
    Tail(f64),
}

impl Averaging {
    pub(crate) fn check(self) -> Result<Self> {
        let problem = match self {
            Self::Power(power) if !(0.0..=MAX_POWER).contains(&power) => {
                format!("must be from 0 to {MAX_POWER}, not {power}")
            }
            Self::Tail(share) if !(share > 0.0 && share <= 1.0) => {
                format!("a tail's share must be above 0 and at most 1, not {share}")
            }
            _ => return Ok(self),
        };
        Err(Error::setting("average", problem))
    }

    /// The power of t that weighs the iterates that count, unless only the last does.
    pub(crate) fn power(self) -> Option<f64> {
        match self {
            Self::Last => None,
            Self::Uniform | Self::Tail(_) => Some(0.0),
            Self::Power(power) => Some(power),
        }
    }

    /// How many of the first iterates are left out of a tail, in a run of this many steps.
    pub(crate) fn skipped(self, steps: u64) -> u64 {
        let Self::Tail(share) = self else { return 0 };
        // The slack keeps 0.07 × 100 from rounding up past 7.
        steps.saturating_sub(((share * steps as f64 * (1.0 - 1e-14)).ceil() as u64).max(1))
    }
}

impl FromStr for Averaging {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_ascii_lowercase().replace(' ', "");
        let (word, number) = lower.split_once('=').unzip();
        match (word.unwrap_or(&lower), number.map(str::parse)) {
            ("last", None) => Ok(Self::Last),
            ("uniform", None) => Ok(Self::Uniform),
            ("power", Some(Ok(power))) => Self::Power(power).check(),
            ("tail", Some(Ok(share))) => Self::Tail(share).check(),
            _ => Err(Error::setting(
                "average",
                format!("must be last, uniform, power=P or tail=SHARE, not {text:?}"),
            )),
        }
    }
}

impl fmt::Display for Averaging {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Last => formatter.write_str("last"),
            Self::Uniform => formatter.write_str("uniform"),
            Self::Power(power) => write!(formatter, "power={power}"),
            Self::Tail(share) => write!(formatter, "tail={share}"),
        }
    }
}

impl TryFrom<String> for Averaging {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Averaging> for String {
    fn from(averaging: Averaging) -> Self {
        averaging.to_string()
    }
}
