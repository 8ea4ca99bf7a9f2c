//! A quick hash of numbers, which guards against accidents and not against adversaries.
//!
//! Checkpoints hold its values, so it must never change.

#[inline(always)]
pub(crate) fn mix(state: u64, bits: u64) -> u64 {
    const ODD: u64 = 0x9E37_79B9_7F4A_7C15;
    let product = u128::from(state.wrapping_add(ODD) ^ bits) * u128::from(ODD);
    (product >> 64) as u64 ^ product as u64
}

pub(crate) fn hash_bytes(bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks();
    let words = words.iter().map(|&word| u64::from_le_bytes(word));
    words.chain(rest.iter().map(|&byte| byte.into())).fold(bytes.len() as u64, mix)
}

/// Continues a hash over these values.
#[inline(always)]
pub(crate) fn hash(start: u64, values: &[f64]) -> u64 {
    values.iter().fold(start, |state, value| mix(state, value.to_bits()))
}
