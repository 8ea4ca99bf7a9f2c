//! NumPy's types of number.

use std::ops::Range;

use half::f16;
use npyz::{DType, Endianness, TypeChar};

use crate::{
    Result,
    data::{format::block::every, invalid},
    space::MAX_MAGNITUDE,
};

/// A type of number in one byte order.
pub trait Element: Send {
    /// The bytes that one number takes.
    fn size(&self) -> usize;

    /// Whether every number is within the limit on magnitudes, and none is among `missing`.
    fn are_ordinary(&self, bytes: &[u8], missing: &[f64]) -> bool;

    /// Appends the `columns` of each row of `width` numbers.
    fn gather(&self, bytes: &[u8], width: usize, columns: &[Range<usize>], values: &mut Vec<f64>);
}

pub fn of(dtype: &DType) -> Result<Box<dyn Element>> {
    let refuse = |what| Err(invalid(format!("arrays of {what} ({}) are not read", dtype.descr())));
    let DType::Plain(plain) = dtype else { return refuse("records") };
    let order = plain.endianness();
    Ok(match (plain.type_char(), plain.size_field()) {
        (TypeChar::Bool, 1) => exact(order, |[byte]| f64::from(byte != 0)),
        (TypeChar::Int, 1) => exact(order, |bytes| i8::from_le_bytes(bytes).into()),
        (TypeChar::Int, 2) => exact(order, |bytes| i16::from_le_bytes(bytes).into()),
        (TypeChar::Int, 4) => exact(order, |bytes| i32::from_le_bytes(bytes).into()),
        (TypeChar::Int, 8) => exact(order, |bytes| i64::from_le_bytes(bytes) as f64),
        (TypeChar::Uint, 1) => exact(order, |bytes| u8::from_le_bytes(bytes).into()),
        (TypeChar::Uint, 2) => exact(order, |bytes| u16::from_le_bytes(bytes).into()),
        (TypeChar::Uint, 4) => exact(order, |bytes| u32::from_le_bytes(bytes).into()),
        (TypeChar::Uint, 8) => exact(order, |bytes| u64::from_le_bytes(bytes) as f64),
        (TypeChar::Float, 2) => in_order(
            order,
            |bytes| f16::from_le_bytes(bytes).into(),
            |bytes| f16::from_le_bytes(bytes).is_finite(),
        ),
        (TypeChar::Float, 4) => in_order(
            order,
            |bytes| f32::from_le_bytes(bytes).into(),
            |bytes| f32::from_le_bytes(bytes).is_finite(),
        ),
        (TypeChar::Float, 8) => in_order(order, f64::from_le_bytes, |bytes| {
            f64::from_le_bytes(bytes).abs() <= MAX_MAGNITUDE
        }),
        // Their layout is that of the machine that wrote them, which the file does not name.
        (TypeChar::Float, _) => return refuse("long doubles"),
        (TypeChar::Complex, _) => return refuse("complex numbers"),
        (TypeChar::DateTime, _) => return refuse("dates"),
        (TypeChar::TimeDelta, _) => return refuse("durations"),
        _ => return refuse("text or objects"),
    })
}

/// A type that has no infinity and no NaN.
fn exact<const N: usize>(
    order: Endianness,
    widen: impl Fn([u8; N]) -> f64 + Send + 'static,
) -> Box<dyn Element> {
    in_order(order, widen, |_| true)
}

/// Both functions take little-endian bytes.
fn in_order<const N: usize>(
    order: Endianness,
    widen: impl Fn([u8; N]) -> f64 + Send + 'static,
    is_bounded: impl Fn([u8; N]) -> bool + Send + 'static,
) -> Box<dyn Element> {
    let reversed = |mut bytes: [u8; N]| {
        bytes.reverse();
        bytes
    };
    match order {
        Endianness::Big => Box::new(Number::<N, _, _> {
            widen: move |bytes| widen(reversed(bytes)),
            is_bounded: move |bytes| is_bounded(reversed(bytes)),
        }),
        _ => Box::new(Number::<N, _, _> { widen, is_bounded }),
    }
}

struct Number<const N: usize, W, B> {
    widen: W,
    is_bounded: B,
}

impl<const N: usize, W, B> Element for Number<N, W, B>
where
    W: Fn([u8; N]) -> f64 + Send,
    B: Fn([u8; N]) -> bool + Send,
{
    fn size(&self) -> usize {
        N
    }

    fn are_ordinary(&self, bytes: &[u8], missing: &[f64]) -> bool {
        let numbers = bytes.as_chunks().0;
        vectorised(
            #[inline(always)]
            || {
                every(numbers, &self.is_bounded)
                    && missing.iter().all(|&mark| every(numbers, |it| (self.widen)(it) != mark))
            },
        )
    }

    fn gather(&self, bytes: &[u8], width: usize, columns: &[Range<usize>], values: &mut Vec<f64>) {
        let rows = bytes.as_chunks().0.chunks_exact(width);
        match columns {
            [only] if only.len() == 1 => {
                values.extend(rows.map(|row| (self.widen)(row[only.start])));
            }
            _ => {
                for row in rows {
                    for run in columns {
                        values.extend(row[run.clone()].iter().map(|&number| (self.widen)(number)));
                    }
                }
            }
        }
    }
}

/// Compiles `work` for the widest vectors that the processor has.
fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}
