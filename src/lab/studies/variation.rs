//! Constants that take each value of a grid in turn.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::case::Case;
use crate::{Error, Result, expression::Expression};

const MAX_VARIANTS: usize = 4096;
const RESERVED: [&str; 5] = ["t", "n", "T", "j", "sigma"];

/// A named constant of a case's formulas, and the logarithmic grid that it runs over. It is written as
/// `NAME=LOW..HIGH:COUNT`.
///
/// ```
/// let variation: kernstream::lab::Variation = "c=0.01..1:3".parse()?;
/// assert_eq!((variation.name(), variation.values()), ("c", vec![0.01, 0.1, 1.0]));
/// # Ok::<(), kernstream::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Variation {
    name: String,
    low: f64,
    high: f64,
    count: usize,
}

impl Variation {
    /// What formulas call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its values, in increasing order.
    pub fn values(&self) -> Vec<f64> {
        let at = |index: usize| {
            let share = index as f64 / (self.count - 1).max(1) as f64;
            let value = self.low * libm::pow(self.high / self.low, share);
            // Twelve digits keep round numbers round.
            format!("{value:.11e}").parse().unwrap_or(value)
        };
        (0..self.count).map(at).collect()
    }
}

impl Case {
    /// Whether one of its formulas uses a variation's name.
    pub fn uses(&self, variation: &Variation) -> bool {
        self.sequences_in_time().any(|sequence| sequence.mentions(&variation.name))
    }

    /// It with each combination of its varied constants, the last changing fastest.
    pub(crate) fn variants(&self) -> Result<Vec<Self>> {
        let refuse = |problem: String| Err(Error::setting("vary", problem));
        let count = self.vary.iter().fold(1, |count: usize, it| count.saturating_mul(it.count));
        if count > MAX_VARIANTS {
            return refuse(format!("the grids make {count} combinations, above {MAX_VARIANTS}"));
        }
        let mut variants = vec![Self { vary: Vec::new(), ..self.clone() }];
        for (index, variation @ Variation { name, .. }) in self.vary.iter().enumerate() {
            if self.vary[..index].iter().any(|other| other.name == *name) {
                return refuse(format!("{name} is given twice"));
            } else if !self.uses(variation) {
                return refuse(format!(
                    "no formula for the steps, regs, batch, momentum, passes or course uses {name}"
                ));
            }
            let with_each = |variant: Self| {
                variation.values().into_iter().map(move |value| {
                    let mut variant = variant.clone();
                    variant.constants.push((name.clone(), value));
                    variant
                })
            };
            variants = variants.into_iter().flat_map(with_each).collect();
        }
        Ok(variants)
    }
}

impl FromStr for Variation {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (name, grid) = text.split_once('=')?;
            let (range, count) = grid.split_once(':')?;
            let (low, high) = range.split_once("..")?;
            Some(Self {
                name: name.trim().into(),
                low: low.trim().parse().ok()?,
                high: high.trim().parse().ok()?,
                count: count.trim().parse().ok()?,
            })
        };
        let refuse = |problem: &str| Error::setting("vary", format!("{problem}, unlike {text:?}"));
        let this = parse().ok_or_else(|| refuse("must be NAME=LOW..HIGH:COUNT, as c=0.01..1:9"))?;
        let is_word = this.name.starts_with(char::is_alphabetic)
            && this.name.chars().all(Expression::is_part_of_a_name);
        if !is_word || RESERVED.contains(&this.name()) || Expression::knows(&this.name) {
            Err(refuse("needs a name that means nothing else in a formula"))
        } else if !(1e-100 <= this.low && this.low <= this.high && this.high <= 1e100) {
            Err(refuse("a logarithmic grid needs 0 < LOW ≤ HIGH"))
        } else if this.count == 0 || (this.count == 1) != (this.low == this.high) {
            Err(refuse("needs a COUNT of 2 or more between different ends, or else of 1"))
        } else {
            Ok(this)
        }
    }
}

impl fmt::Display for Variation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}={}..{}:{}", self.name, self.low, self.high, self.count)
    }
}

impl TryFrom<String> for Variation {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Variation> for String {
    fn from(variation: Variation) -> Self {
        variation.to_string()
    }
}
