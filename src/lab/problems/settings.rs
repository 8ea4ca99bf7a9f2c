//! The settings of a built-in problem, written as `name,key=value,key=value`.

use std::{fmt::Display, ops::RangeInclusive};

use crate::{Error, Result, pairs};

/// The `key=value` pairs of one problem. Each reader takes its own, and `finish` refuses the rest.
pub(super) struct ProblemSettings<'a> {
    pub name: &'a str,
    unread: Vec<(String, &'a str)>,
    known: Vec<&'static str>,
}

impl<'a> ProblemSettings<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let mut parts = text.split(',').map(str::trim);
        let name = parts.next().unwrap_or_default();
        let unread = pairs::read(parts).map_err(refuse)?;
        Ok(Self { name, unread, known: Vec::new() })
    }

    pub fn number(&mut self, key: &'static str, legal: RangeInclusive<f64>) -> Result<Option<f64>> {
        let expected = format!("a number from {} to {}", legal.start(), legal.end());
        self.take(key, expected, |text| text.parse().ok().filter(|value| legal.contains(value)))
    }

    /// A whole number, which may be written as `1e6`.
    pub fn count(&mut self, key: &'static str, legal: RangeInclusive<u64>) -> Result<Option<u64>> {
        let expected = format!("a whole number from {} to {}", legal.start(), legal.end());
        self.take(key, expected, |text| whole_number(text).filter(|value| legal.contains(value)))
    }

    pub fn size(&mut self, key: &'static str, least: usize, most: usize) -> Result<Option<usize>> {
        Ok(self.count(key, least as u64..=most as u64)?.map(|size| size as usize))
    }

    /// Whether it is the second of two words.
    pub fn choice(
        &mut self,
        key: &'static str,
        [first, second]: [&str; 2],
    ) -> Result<Option<bool>> {
        self.take(key, format!("{second} or {first}"), |text| {
            [first, second].contains(&text).then_some(text == second)
        })
    }

    pub fn finish(self) -> Result<()> {
        match self.unread.first() {
            None => Ok(()),
            Some((key, _)) => Err(refuse(format!(
                "{} has no setting {key:?}; it takes {}",
                self.name,
                self.known.join(", ")
            ))),
        }
    }

    fn take<T>(
        &mut self,
        key: &'static str,
        expected: impl Display,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        self.known.push(key);
        let Some(at) = self.unread.iter().position(|(name, _)| name == key) else {
            return Ok(None);
        };
        let (_, text) = self.unread.remove(at);
        parse(text)
            .map(Some)
            .ok_or_else(|| refuse(format!("{key} must be {expected}, not {text:?}")))
    }
}

pub(super) fn refuse(problem: impl Display) -> Error {
    Error::Input(format!("built-in problem: {problem}"))
}

fn whole_number(text: &str) -> Option<u64> {
    let exact_in_f64 = 0.0..=(1u64 << f64::MANTISSA_DIGITS) as f64;
    text.parse().ok().or_else(|| {
        let value: f64 = text.parse().ok()?;
        (value.fract() == 0.0 && exact_in_f64.contains(&value)).then_some(value as u64)
    })
}
