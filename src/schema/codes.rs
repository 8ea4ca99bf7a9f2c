//! Labels as numbers.
//!
//! A code is a hash of its label, so no table has to be shared: a reader that runs ahead, a later
//! file and another shard all give a level the same code. Models hold codes, so it must never change.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{composed, fold};
use crate::hash::mix;

/// The bits of a code, which an `f64` holds exactly. Two of a million levels share a code in one
/// column out of ten thousand.
const BITS: u32 = 52;

/// How a column's labels are told apart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Coding {
    /// Whether it may have levels beyond those that it lists.
    pub is_open: bool,
    /// Whether it has had no value yet, so that its kind is not known.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unsettled: bool,
    /// The plain spellings that several labels share, as the genotypes Aa and AA do.
    kept_apart: BTreeSet<String>,
}

impl Coding {
    /// For a column that holds these distinct labels.
    #[cfg(any(feature = "data", test))]
    pub fn of<'a>(labels: impl Iterator<Item = &'a String>, is_open: bool) -> Self {
        let mut seen = std::collections::HashSet::new();
        let shared = labels.filter_map(|label| seen.replace(plain(label)));
        Self { is_open, is_unsettled: false, kept_apart: shared.collect() }
    }

    /// The same for a label in another case, or for another spelling of a number.
    pub fn code(&self, label: &str) -> f64 {
        let label = label.trim();
        let plain = plain(label);
        let text = if self.kept_apart.contains(&plain) { composed(label) } else { plain.into() };
        let word = |bytes: &[u8]| bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let words = text.as_bytes().chunks(8).map(word);
        (mix(words.fold(0, mix), text.len() as u64) >> (64 - BITS)) as f64
    }
}

fn plain(label: &str) -> String {
    // Longer numbers lose digits, which identifiers cannot spare.
    let number = label.parse::<f64>().ok().filter(|number| number.abs() < 1e15);
    number.map_or_else(|| fold(label), |number| number.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_share_a_code_unless_the_column_has_both() {
        let labels = ["Aa", "AA", "north", "7"].map(String::from);
        let coding = Coding::of(labels.iter(), false);
        assert_eq!(coding.code(" NORTH"), coding.code("north"));
        assert_eq!(coding.code("7.0"), coding.code("7"));
        assert_ne!(coding.code("Aa"), coding.code("AA"));
        assert_ne!(coding.code("12345678901234567890"), coding.code("12345678901234567891"));
        let codes = (0..100_000).map(|id| coding.code(&format!("customer {id}")).to_bits());
        assert_eq!(codes.collect::<BTreeSet<_>>().len(), 100_000);
    }
}
