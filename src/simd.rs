//! Arithmetic on SIMD registers, written once for `f32` and `f64` and for every instruction set.
//!
//! Everything here is force-inlined, so that it takes on the instruction set of the dispatching caller.

use std::{
    f64::consts::LN_2,
    ops::{Add, Mul, Sub},
    sync::LazyLock,
};

use bytemuck::Pod;
use pulp::Simd;

/// The widest instruction set of this processor. `KERNSTREAM_SIMD=avx2` holds AVX-512 back, which
/// gives the speed and the bits of a processor without it.
#[inline]
pub(crate) fn instruction_set() -> pulp::Arch {
    static CHOSEN: LazyLock<pulp::Arch> = LazyLock::new(|| {
        #[cfg(target_arch = "x86_64")]
        if std::env::var("KERNSTREAM_SIMD").is_ok_and(|name| name == "avx2")
            && let Some(avx2) = pulp::x86::V3::try_new()
        {
            return pulp::Arch::V3(avx2);
        }
        pulp::Arch::new()
    });
    *CHOSEN
}

pub(crate) fn instruction_set_name() -> &'static str {
    struct RegisterBytes;
    impl pulp::WithSimd for RegisterBytes {
        type Output = usize;

        fn with_simd<S: Simd>(self, _: S) -> usize {
            size_of::<S::f32s>()
        }
    }
    match instruction_set().dispatch(RegisterBytes) {
        64 => "avx512",
        32 => "avx2",
        16 => "neon",
        _ => "scalar",
    }
}

/// Runs `work` compiled for the widest registers of this processor, which changes no rounding.
///
/// The `FnOnce` bound matters: a closure handed straight to pulp is called through a shim that is
/// not inlined, and so keeps the baseline instruction set.
#[inline(always)]
pub(crate) fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    instruction_set().dispatch(work)
}

/// `f32` or `f64`, with the register operations that [`Vector`] is built from.
pub(crate) trait Real: Pod + Send + Sync + Into<f64> {
    type Register<S: Simd>: Pod + Send + Sync;

    /// Coefficients of a polynomial for 2^f on [−½, ½], the constant first.
    const EXP2: &'static [Self];
    /// Adding this rounds a small number to an integer, and leaves that in the lowest bits.
    const ROUNDER: f64;

    fn narrow(value: f64) -> Self;

    fn splat<S: Simd>(simd: S, value: Self) -> Self::Register<S>;
    fn sum<S: Simd>(simd: S, a: Self::Register<S>) -> Self;
    fn unary<S: Simd>(simd: S, op: Unary, a: Self::Register<S>) -> Self::Register<S>;
    fn binary<S: Simd>(simd: S, op: Binary, operands: [Self::Register<S>; 2]) -> Self::Register<S>;
    fn fused<S: Simd>(simd: S, op: Fused, operands: [Self::Register<S>; 3]) -> Self::Register<S>;

    /// `value · 2^n`, where `rounded` is `n + ROUNDER`.
    fn times_power_of_two<S: Simd>(
        simd: S,
        value: Self::Register<S>,
        rounded: Self::Register<S>,
    ) -> Self::Register<S>;
}

pub(crate) enum Unary {
    Abs,
    Sqrt,
}

pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    Min,
}

pub(crate) enum Fused {
    Add,
    Subtract,
}

macro_rules! register_operations {
    ($register:ident: $splat:ident $sum:ident $abs:ident $sqrt:ident
     $add:ident $sub:ident $mul:ident $min:ident $mul_add:ident $mul_sub:ident) => {
        type Register<S: Simd> = S::$register;

        #[inline(always)]
        fn splat<S: Simd>(simd: S, value: Self) -> S::$register {
            simd.$splat(value)
        }

        #[inline(always)]
        fn sum<S: Simd>(simd: S, a: S::$register) -> Self {
            simd.$sum(a)
        }

        #[inline(always)]
        fn unary<S: Simd>(simd: S, op: Unary, a: S::$register) -> S::$register {
            match op {
                Unary::Abs => simd.$abs(a),
                Unary::Sqrt => simd.$sqrt(a),
            }
        }

        #[inline(always)]
        fn binary<S: Simd>(simd: S, op: Binary, [a, b]: [S::$register; 2]) -> S::$register {
            match op {
                Binary::Add => simd.$add(a, b),
                Binary::Sub => simd.$sub(a, b),
                Binary::Mul => simd.$mul(a, b),
                Binary::Min => simd.$min(a, b),
            }
        }

        #[inline(always)]
        fn fused<S: Simd>(simd: S, op: Fused, [a, b, c]: [S::$register; 3]) -> S::$register {
            match op {
                Fused::Add => simd.$mul_add(a, b, c),
                Fused::Subtract => simd.$mul_sub(a, b, c),
            }
        }
    };
}

impl Real for f32 {
    // A minimax fit that is exact at 0; its relative error is below 3e-9. A term fewer
    // would be within rounding, but that error is smooth, and a long run would learn it.
    #[allow(clippy::approx_constant, reason = "fitted, and only close to ln 2")]
    const EXP2: &[f32] = &[
        1.0,
        0.693_147_2,
        0.240_226_48,
        0.055_503_6,
        0.009_618_506,
        0.001_339_080_7,
        0.000_153_264_71,
    ];
    const ROUNDER: f64 = 1.5 * (1u64 << 23) as f64;

    register_operations!(f32s: splat_f32s reduce_sum_f32s abs_f32s sqrt_f32s
        add_f32s sub_f32s mul_f32s min_f32s mul_add_e_f32s negate_mul_add_e_f32s);

    #[inline(always)]
    fn narrow(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn times_power_of_two<S: Simd>(simd: S, value: S::f32s, rounded: S::f32s) -> S::f32s {
        let exponent = simd.wrapping_dyn_shl_u32s(bytemuck::cast(rounded), simd.splat_u32s(23));
        bytemuck::cast(simd.add_u32s(bytemuck::cast(value), exponent))
    }
}

impl Real for f64 {
    // The Taylor series, whose next term is below 2e-16.
    const EXP2: &[f64] = &{
        let mut terms = [1.0; 13];
        let mut k = 1;
        while k < terms.len() {
            terms[k] = terms[k - 1] * LN_2 / k as f64;
            k += 1;
        }
        terms
    };
    const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

    register_operations!(f64s: splat_f64s reduce_sum_f64s abs_f64s sqrt_f64s
        add_f64s sub_f64s mul_f64s min_f64s mul_add_e_f64s negate_mul_add_e_f64s);

    #[inline(always)]
    fn narrow(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn times_power_of_two<S: Simd>(simd: S, mut value: S::f64s, rounded: S::f64s) -> S::f64s {
        // pulp has no 64-bit shift; the compiler turns this loop into one.
        let bits: &mut [u64] = bytemuck::cast_slice_mut(std::slice::from_mut(&mut value));
        let exponents: &[u64] = bytemuck::cast_slice(std::slice::from_ref(&rounded));
        for (bits, exponent) in bits.iter_mut().zip(exponents) {
            *bits = bits.wrapping_add(exponent << 52);
        }
        let _ = simd;
        value
    }
}

/// Repeats a block for each index below a constant of at most 6. An array stays in registers only
/// if every index into it is a constant, and the compiler will not unroll a long body by itself.
macro_rules! unroll {
    ($index:ident in $count:expr => $body:expr) => {
        unroll!($index in $count => $body; 0 1 2 3 4 5)
    };
    ($index:ident in $count:expr => $body:expr; $($value:literal)*) => {{
        const { assert!($count <= 6) };
        $(if $value < $count {
            let $index: usize = std::convert::identity($value);
            $body;
        })*
    }};
}
pub(crate) use unroll;

/// `Q` queries by `V` registers of support points.
pub(crate) type Tile<S, T, const Q: usize, const V: usize> = [[Vector<S, T>; V]; Q];

/// The most registers whose exponentials are computed side by side.
const ABREAST: usize = 8;

/// 2^−x for each number x of a tile.
#[inline(always)]
pub(crate) fn half_powers<S: Simd, T: Real, const Q: usize, const V: usize>(
    mut tile: Tile<S, T, Q, V>,
) -> Tile<S, T, Q, V> {
    let rows = if S::REGISTER_COUNT < 32 { ABREAST / V } else { 1 };
    unroll!(q in Q => if q.is_multiple_of(rows) {
        Vector::half_powers(tile[q..Q.min(q + rows)].as_flattened_mut());
    });
    tile
}

/// Has a function in `f64` replace all numbers of a tile. It takes the tile by value, so that the
/// caller's can stay in registers.
#[inline(never)]
pub(crate) fn map_tile<S: Simd, T: Real, const Q: usize, const V: usize>(
    mut tile: Tile<S, T, Q, V>,
    function: &dyn Fn(&mut [f64]),
) -> Tile<S, T, Q, V> {
    let registers = tile.as_flattened().iter().map(|it| std::slice::from_ref(&it.register));
    let mut values = Vec::with_capacity(Q * V * Vector::<S, T>::LEN);
    registers
        .for_each(|it| values.extend(bytemuck::cast_slice::<_, T>(it).iter().map(|&it| it.into())));
    function(&mut values);
    for (vector, values) in
        tile.as_flattened_mut().iter_mut().zip(values.chunks(Vector::<S, T>::LEN))
    {
        let places: &mut [T] = bytemuck::cast_slice_mut(std::slice::from_mut(&mut vector.register));
        places.iter_mut().zip(values).for_each(|(place, &value)| *place = T::narrow(value));
    }
    tile
}

/// One register of `T`, with ordinary operators.
#[derive(Clone, Copy)]
pub(crate) struct Vector<S: Simd, T: Real> {
    simd: S,
    pub register: T::Register<S>,
}

impl<S: Simd, T: Real> Vector<S, T> {
    /// How many numbers a register holds.
    pub const LEN: usize = size_of::<T::Register<S>>() / size_of::<T>();

    /// Beyond this argument, [`half_powers`] stays at its value there: about 1e-30.
    pub const VANISHING: f64 = 100.0;

    #[inline(always)]
    pub fn new(simd: S, register: T::Register<S>) -> Self {
        Self { simd, register }
    }

    #[inline(always)]
    pub fn splat(simd: S, value: T) -> Self {
        Self::new(simd, T::splat(simd, value))
    }

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::splat(simd, T::zeroed())
    }

    #[inline(always)]
    pub fn constant(self, value: f64) -> Self {
        Self::splat(self.simd, T::narrow(value))
    }

    /// `self · factor + term`.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        let operands = [self.register, factor.register, term.register];
        Self::new(self.simd, T::fused(self.simd, Fused::Add, operands))
    }

    /// `self − a · b`.
    #[inline(always)]
    pub fn minus_product(self, a: Self, b: Self) -> Self {
        let operands = [a.register, b.register, self.register];
        Self::new(self.simd, T::fused(self.simd, Fused::Subtract, operands))
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        self.binary(Binary::Min, other)
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self::new(self.simd, T::unary(self.simd, Unary::Abs, self.register))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self::new(self.simd, T::unary(self.simd, Unary::Sqrt, self.register))
    }

    #[inline(always)]
    pub fn sum(self) -> f64 {
        T::sum(self.simd, self.register).into()
    }

    /// The polynomial with these coefficients, the constant first.
    #[inline(always)]
    pub fn polynomial(self, coefficients: &[f64]) -> Self {
        let highest = coefficients.len() - 1;
        let mut value = self.constant(coefficients[highest]);
        for &coefficient in coefficients[..highest].iter().rev() {
            value = value.mul_add(self, self.constant(coefficient));
        }
        value
    }

    /// Replaces each of a few arguments x, which are not far below zero, by 2^−x. They take each step
    /// together, since a processor cannot look far enough ahead to overlap such long chains.
    #[inline(always)]
    fn half_powers(values: &mut [Self]) {
        let one = values[0];
        let highest = T::EXP2.len() - 1;
        let rounder = one.constant(T::ROUNDER);
        let mut rounded = [one; ABREAST];
        let mut powers = [Self::splat(one.simd, T::EXP2[highest]); ABREAST];
        for (value, rounded) in values.iter_mut().zip(&mut rounded) {
            let argument = value.min(one.constant(Self::VANISHING));
            *rounded = rounder - argument;
            *value = (rounder - *rounded) - argument;
        }
        // Short of registers, the compiler would put an unrolled loop's chains one after another.
        let highest = if S::REGISTER_COUNT < 32 { std::hint::black_box(highest) } else { highest };
        for &coefficient in T::EXP2[..highest].iter().rev() {
            for (power, &fraction) in powers.iter_mut().zip(&*values) {
                *power = power.mul_add(fraction, Self::splat(one.simd, coefficient));
            }
        }
        for (value, (power, rounded)) in values.iter_mut().zip(powers.iter().zip(&rounded)) {
            value.register = T::times_power_of_two(one.simd, power.register, rounded.register);
        }
    }

    /// 2^−x for arguments that are known to be within ±[`Self::VANISHING`].
    #[inline(always)]
    pub fn half_powers_in_range<const N: usize>(arguments: [Self; N]) -> [Self; N] {
        let simd = arguments[0].simd;
        let rounder = arguments[0].constant(T::ROUNDER);
        let highest = T::EXP2.len() - 1;
        let mut rounded = arguments;
        let mut fractions = arguments;
        let mut powers = [Self::splat(simd, T::EXP2[highest]); N];
        for i in 0..N {
            rounded[i] = rounder - arguments[i];
            fractions[i] = (rounder - rounded[i]) - arguments[i];
        }
        for &coefficient in T::EXP2[..highest].iter().rev() {
            for i in 0..N {
                powers[i] = powers[i].mul_add(fractions[i], Self::splat(simd, coefficient));
            }
        }
        for i in 0..N {
            powers[i].register =
                T::times_power_of_two(simd, powers[i].register, rounded[i].register);
        }
        powers
    }

    #[inline(always)]
    fn binary(self, op: Binary, other: Self) -> Self {
        Self::new(self.simd, T::binary(self.simd, op, [self.register, other.register]))
    }
}

macro_rules! operator {
    ($name:ident $method:ident) => {
        impl<S: Simd, T: Real> $name for Vector<S, T> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.binary(Binary::$name, other)
            }
        }
    };
}

operator!(Add add);
operator!(Sub sub);
operator!(Mul mul);

/// A dot product in `f64`, spread over enough accumulators for the compiler to vectorise it.
#[derive(Default)]
pub(crate) struct DotProduct([f64; 16]);

impl DotProduct {
    #[inline(always)]
    pub fn add_products<A: Real, B: Real>(&mut self, a: &[A], b: &[B]) {
        let (a, a_rest) = a.as_chunks::<16>();
        let (b, b_rest) = b.as_chunks::<16>();
        for (a, b) in a.iter().zip(b) {
            for ((sum, &a), &b) in self.0.iter_mut().zip(a).zip(b) {
                *sum += a.into() * b.into();
            }
        }
        for (&a, &b) in a_rest.iter().zip(b_rest) {
            self.0[0] += a.into() * b.into();
        }
    }

    #[inline(always)]
    pub fn total(mut self) -> f64 {
        for half in [8, 4, 2, 1] {
            for i in 0..half {
                self.0[i] += self.0[i + half];
            }
        }
        self.0[0]
    }
}
