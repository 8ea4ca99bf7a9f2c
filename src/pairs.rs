//! Reads lists of the form `key=value,key=value`, in which presets, problems and shapes are written.

/// The pairs of a list, with the keys in lower case. An error is the problem, for the caller to
/// attribute.
pub(crate) fn read<'a>(
    parts: impl Iterator<Item = &'a str>,
) -> Result<Vec<(String, &'a str)>, String> {
    let mut pairs: Vec<(String, &str)> = Vec::new();
    for part in parts.map(str::trim) {
        let (key, value) =
            part.split_once('=').ok_or_else(|| format!("expected key=value, not {part:?}"))?;
        let key = key.trim().to_ascii_lowercase();
        if pairs.iter().any(|(seen, _)| *seen == key) {
            return Err(format!("{key:?} is given twice"));
        }
        pairs.push((key, value.trim()));
    }
    Ok(pairs)
}
