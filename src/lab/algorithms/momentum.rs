//! Momentum.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, Result, engine::modal::Update, lab::numerics::Sequence};

/// The steps w ← βw + gradient and f ← f − γw, for a β from 0 and below 1. It is written as `B` or
/// `nesterov=B`, where B is any sequence in time.
///
/// ```
/// use kernstream::lab::Momentum;
///
/// assert_eq!("nesterov=0.9".parse::<Momentum>()?, Momentum::Nesterov(0.9.into()));
/// # Ok::<(), kernstream::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Momentum {
    /// Polyak's, which takes the gradient at f.
    HeavyBall(Sequence),
    /// Nesterov's, which takes it at f − γβw.
    Nesterov(Sequence),
}

impl Momentum {
    pub(crate) fn parts(&self) -> (Update, &Sequence) {
        match self {
            Self::HeavyBall(sequence) => (Update::HeavyBall, sequence),
            Self::Nesterov(sequence) => (Update::Nesterov, sequence),
        }
    }
}

impl FromStr for Momentum {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (kind, sequence) = text.split_once('=').unwrap_or((text, ""));
        match (kind.trim().eq_ignore_ascii_case("nesterov"), sequence.trim()) {
            (false, "") => text.parse().map(Self::HeavyBall),
            (true, sequence) if !sequence.is_empty() => sequence.parse().map(Self::Nesterov),
            _ => Err(Error::setting("momentum", format!("must be B or nesterov=B, not {text:?}"))),
        }
    }
}

impl fmt::Display for Momentum {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::HeavyBall(sequence) => write!(f, "β = {sequence}"),
            Self::Nesterov(sequence) => write!(f, "Nesterov's β = {sequence}"),
        }
    }
}
