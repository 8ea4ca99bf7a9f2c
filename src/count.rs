//! Counts as people type them.

/// A whole number, which may be written as `1e6`.
pub fn whole<T: TryFrom<u64>>(text: &str) -> Result<T, &'static str> {
    let is_whole = |value: &f64| *value >= 0.0 && value.fract() == 0.0;
    let value: f64 = text.parse().ok().filter(is_whole).ok_or("expected a whole number")?;
    (value as u64).try_into().map_err(|_| "is out of range")
}

/// A [`whole`] number above 0.
pub fn positive<T: TryFrom<u64>>(text: &str) -> Result<T, &'static str> {
    match whole::<u64>(text)? {
        0 => Err("must be at least 1"),
        _ => whole(text),
    }
}
