//! The floating-point types of the engines, and their rounding as the host repeats it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The floating-point type of an engine's arithmetic. Inputs and results are always `f64`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Precision {
    /// Single precision.
    #[default]
    F32,
    /// Double precision; among GPUs, only those on Vulkan that support it.
    F64,
}

impl Precision {
    /// How far a prediction may be from the reference's, relative to the size of the targets:
    /// 2e-5 or 1e-11. [`cross_check`](crate::cross_check) gives the exact rule.
    pub fn tolerance(self) -> f64 {
        match self {
            Self::F32 => 2e-5,
            Self::F64 => 1e-11,
        }
    }

    pub(crate) fn of<T>() -> Self {
        if size_of::<T>() == size_of::<f32>() { Self::F32 } else { Self::F64 }
    }

    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::F32 => size_of::<f32>(),
            Self::F64 => size_of::<f64>(),
        }
    }

    /// The largest finite number. A shader may assume that there is no infinity.
    pub(crate) fn largest(self) -> f64 {
        match self {
            Self::F32 => f32::MAX.into(),
            Self::F64 => f64::MAX,
        }
    }

    /// A power of two just above the subnormal numbers.
    pub(crate) fn negligible(self) -> f64 {
        4.0 * match self {
            Self::F32 => f64::from(f32::MIN_POSITIVE),
            Self::F64 => f64::MIN_POSITIVE,
        }
    }

    /// The nearest number with this precision's digits, whatever its exponent.
    #[inline(always)]
    pub(crate) fn round(self, value: f64) -> f64 {
        const DROPPED: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;
        if self == Self::F64 {
            return value;
        }
        let bits = value.to_bits();
        let half_to_even = (1 << (DROPPED - 1)) - 1 + (bits >> DROPPED & 1);
        f64::from_bits(bits.wrapping_add(half_to_even) >> DROPPED << DROPPED)
    }

    /// A coefficient after a rescale. Drivers disagree about subnormals, so every side flushes alike.
    #[inline(always)]
    pub(crate) fn rescaled(self, coefficient: f64, rescale: f64) -> f64 {
        let product = self.round(coefficient) * rescale;
        if product.abs() < self.negligible() { 0.0 } else { product }
    }

    /// `offset + multiplier · coefficient`, rounded at each operation as a shader does it.
    #[inline(always)]
    pub(crate) fn detached(self, offset: f64, multiplier: f64, coefficient: f64) -> f64 {
        self.round(self.round(offset) + self.round(multiplier * coefficient))
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::F32 => "f32",
            Self::F64 => "f64",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_is_that_of_f32_at_any_exponent() {
        let ulp = f64::from(f32::EPSILON);
        let far = 2f64.powi(500);
        for value in [0.0, 0.1, -1.0 / 3.0, 1.0 + ulp / 2.0, 1.0 + 1.5 * ulp, 2.0 - ulp / 4.0] {
            let narrowed = f64::from(value as f32);
            assert_eq!(Precision::F32.round(value), narrowed);
            assert_eq!(Precision::F32.round(value * far), narrowed * far);
        }
    }
}
