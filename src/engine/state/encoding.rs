//! How the blocked engines hold an input, and which formula then gives a kernel's measure.
//!
//! Narrowing a coordinate costs digits in proportion to its distance from the origin, so distances
//! are taken from an origin inside the data, by the cheapest formula that is safe at the data's radius.

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    Kernel,
    engine::Precision,
    kernel::Measure,
    simd::{Real, vectorized},
};

/// The norm expansion rounds a number of size ‖x‖² at each coordinate, so in `f32` it is used while
/// radius² · (√d + 1) is below this. The worst inputs then spend about 60% of the tolerance.
const EXPANSION_LIMIT: f64 = 20.0;
/// Plain `f32` differences are used up to this radius, in length scales.
const DIFFERENCES_LIMIT: f64 = 16.0;
/// The contract's tolerance holds this many more units of rounding in `f64` than in `f32`.
const F64_HEADROOM: f64 = 256.0;
/// Two parts in `f32` hold the tolerance up to this radius.
const COMPENSATED_LIMIT: f64 = DIFFERENCES_LIMIT * (1 << 23) as f64;
/// A coordinate is clamped here: far enough that every kernel has vanished, with a finite square.
const FAR: f64 = 1e15;
const FAR_IN_F64: f64 = 1e140;
/// The coordinates that are taken at once. A loop over a short input is otherwise never vectorised.
const QUAD: usize = 4;
/// Encoding fewer numbers than this is not worth waking another thread for.
const WORTH_A_THREAD: usize = 1 << 17;

/// Where the inputs lie. It matters only to kernels that are functions of distance.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Frame {
    /// Empty until there is an input.
    pub origin: Vec<f64>,
    /// The largest squared distance of any support point from the origin, in length scales.
    pub radius_sq: f64,
}

impl Frame {
    /// Centres a frame on these supports: on their mean or, if some point is far from that, on
    /// their median, which a wild point cannot drag away from the rest.
    pub fn around(kernel: &Kernel, dim: usize, supports: &[Vec<f64>]) -> Self {
        let coordinates =
            |k: usize| supports.iter().flat_map(move |it| it.iter().skip(k).step_by(dim).copied());
        let count = coordinates(0).count();
        if count == 0 {
            return Self::default();
        }
        let centred = |origin| {
            let frame = Self { origin, radius_sq: 0.0 };
            let reach = |length| {
                supports.iter().map(|it| frame.max_distance_sq(it, length)).fold(0.0, f64::max)
            };
            Self { radius_sq: kernel.length_scale().map_or(0.0, reach), ..frame }
        };
        let frame = centred((0..dim).map(|k| coordinates(k).sum::<f64>() / count as f64).collect());
        let median =
            |k| *Vec::from_iter(coordinates(k)).select_nth_unstable_by(count / 2, f64::total_cmp).1;
        if frame.radius_sq > (DIFFERENCES_LIMIT * F64_HEADROOM).powi(2) {
            centred((0..dim).map(median).collect())
        } else {
            frame
        }
    }

    /// The largest squared distance of these points from the origin, in length scales.
    pub fn max_distance_sq(&self, points: &[f64], length_scale: f64) -> f64 {
        let (origin, origin_rest) = self.origin.as_chunks::<QUAD>();
        let farthest = vectorized(
            #[inline(always)]
            || {
                let mut farthest = 0.0;
                for point in points.chunks_exact(self.origin.len()) {
                    let (quads, rest) = point.as_chunks::<QUAD>();
                    let mut sums = [0.0; QUAD];
                    for (x, origin) in quads.iter().zip(origin) {
                        for k in 0..QUAD {
                            sums[k] += (x[k] - origin[k]).powi(2);
                        }
                    }
                    let rest: f64 =
                        rest.iter().zip(origin_rest).map(|(x, o)| (x - o).powi(2)).sum();
                    let distance_sq = (sums[0] + sums[2]) + (sums[1] + sums[3]) + rest;
                    farthest = if distance_sq > farthest { distance_sq } else { farthest };
                }
                farthest
            },
        );
        (farthest / length_scale / length_scale).min(f64::MAX)
    }

    pub fn is_too_wide(&self, precision: Precision) -> bool {
        is_too_wide(self.radius_sq, precision)
    }
}

/// Whether even the most careful formula may miss the tolerance at this radius.
pub(crate) fn is_too_wide(radius_sq: f64, precision: Precision) -> bool {
    precision == Precision::F32 && radius_sq > COMPENSATED_LIMIT * COMPENSATED_LIMIT
}

/// How two encoded inputs give their measure. The shaders number these in the same order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Formula {
    /// ‖x‖²/2 + ‖z‖²/2 − x·z: one operation a coordinate. The half norm is encoded first.
    Expansion,
    /// Σ (x − z)².
    Differences,
    /// The same, with each coordinate followed by the part that narrowing lost.
    Compensated,
    Dot,
    Minimum,
    Gap,
}

impl Formula {
    pub fn choose(kernel: &Kernel, precision: Precision, dim: usize, radius_sq: f64) -> Self {
        let headroom = if precision == Precision::F32 { 1.0 } else { F64_HEADROOM };
        let expandable = radius_sq * ((dim as f64).sqrt() + 1.0) <= EXPANSION_LIMIT * headroom;
        let narrow = radius_sq <= (DIFFERENCES_LIMIT * headroom).powi(2);
        match kernel.measure() {
            Measure::Dot => Self::Dot,
            Measure::Minimum => Self::Minimum,
            Measure::Gap => Self::Gap,
            _ if expandable && kernel.tolerates_expansion() => Self::Expansion,
            _ if narrow => Self::Differences,
            _ => Self::Compensated,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Expansion => "expansion",
            Self::Differences => "differences",
            Self::Compensated => "compensated",
            Self::Dot => "dot",
            Self::Minimum => "minimum",
            Self::Gap => "gap",
        }
    }
}

/// Turns inputs into the numbers that a [`Formula`] reads.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Encoding {
    pub kernel: Kernel,
    pub formula: Formula,
    origin: Vec<f64>,
    factors: Vec<f64>,
}

impl Encoding {
    pub fn of_points(kernel: &Kernel, precision: Precision, dim: usize, frame: &Frame) -> Self {
        let formula = Formula::choose(kernel, precision, dim, frame.radius_sq);
        let mut origin = Vec::new();
        let mut factor = 1.0;
        if let (Measure::SquaredDistance { stretch }, Some(length)) =
            (kernel.measure(), kernel.length_scale())
        {
            let halving = if formula == Formula::Expansion { 2f64.sqrt() } else { 1.0 };
            origin = frame.origin.clone();
            factor = halving * stretch / length;
        }
        // Subtracting an origin would round, where two parts in `f64` hold the product exactly.
        if (formula, precision) == (Formula::Compensated, Precision::F64) {
            origin.clear();
        }
        origin.resize(dim, 0.0);
        Self { kernel: kernel.clone(), formula, origin, factors: vec![factor; dim] }
    }

    /// Values times weights, whose dot products are integrals.
    pub fn weighted(weights: &[f64]) -> Self {
        let origin = vec![0.0; weights.len()];
        let factors = weights.to_vec();
        Self { kernel: Kernel::linear(), formula: Formula::Dot, origin, factors }
    }

    /// How many numbers make an input.
    pub fn width(&self) -> usize {
        self.factors.len()
    }

    /// How many numbers an input becomes.
    pub fn depth(&self) -> usize {
        match self.formula {
            Formula::Expansion => self.width() + 1,
            Formula::Compensated => self.width() * 2,
            _ => self.width(),
        }
    }

    /// Encodes as many of these inputs as `encoded` has room for, end to end.
    pub fn encode_each<'a, T: Real>(
        &self,
        inputs: impl Iterator<Item = &'a [f64]>,
        encoded: &mut [T],
    ) {
        vectorized(
            #[inline(always)]
            || {
                for (encoded, input) in encoded.chunks_exact_mut(self.depth()).zip(inputs) {
                    self.encode(input, encoded);
                }
            },
        );
    }

    /// Encodes each replicate's input in these rows, on all cores if there are enough of them.
    pub fn encode_rows<'a, T: Real>(
        &self,
        rows: Range<usize>,
        replicates: usize,
        input: impl Fn(usize, usize) -> &'a [f64] + Sync,
        encoded: &mut [T],
    ) {
        let row_values = replicates * self.depth();
        let task = WORTH_A_THREAD.div_ceil(row_values);
        encoded.par_chunks_mut(task * row_values).enumerate().for_each(|(index, encoded)| {
            let input = &input;
            let of_row = |row| (0..replicates).map(move |replicate| input(row, replicate));
            let rows = rows.start + index * task..;
            match replicates {
                1 => self.encode_each(rows.map(|row| input(row, 0)), encoded),
                _ => self.encode_each(rows.flat_map(of_row), encoded),
            }
        });
    }

    /// Encodes inputs that lie end to end.
    pub fn encoded<T: Real>(&self, inputs: &[f64]) -> Vec<T> {
        let mut encoded = vec![T::zeroed(); inputs.len() / self.width() * self.depth()];
        self.encode_each(inputs.chunks_exact(self.width()), &mut encoded);
        encoded
    }

    #[inline(always)]
    fn encode<T: Real>(&self, input: &[f64], encoded: &mut [T]) {
        let scaled =
            input.iter().zip(&self.origin).zip(&self.factors).map(|((x, o), f)| (x - o) * f);
        let clamped = scaled.clone().map(|x| x.clamp(-FAR, FAR));
        match self.formula {
            Formula::Dot | Formula::Minimum => {
                narrow_into(encoded, input.iter().zip(&self.factors).map(|(x, factor)| x * factor));
            }
            Formula::Gap => narrow_into(encoded, scaled.map(|x| x.rem_euclid(1.0))),
            Formula::Differences => narrow_into(encoded, clamped),
            Formula::Compensated if Precision::of::<T>() == Precision::F64 => {
                let parts = |(x, factor): (&f64, &f64)| match x * factor {
                    high if high.abs() < FAR_IN_F64 => [high, x.mul_add(*factor, -high)],
                    high => [FAR_IN_F64.copysign(high), 0.0],
                };
                narrow_into(encoded, input.iter().zip(&self.factors).flat_map(parts));
            }
            Formula::Compensated => {
                narrow_into(encoded, clamped.flat_map(|x| [x, x - T::narrow(x).into()]));
            }
            Formula::Expansion => encoded[0] = self.expand(input, &mut encoded[1..]),
        }
    }

    /// Encodes the coordinates for the expansion, and returns the half norm of what they have become.
    #[inline(always)]
    fn expand<T: Real>(&self, input: &[f64], encoded: &mut [T]) -> T {
        let factor = self.factors[0];
        let narrowed = |x: f64, origin: f64| T::narrow(((x - origin) * factor).clamp(-FAR, FAR));
        let (quads, rest) = encoded.as_chunks_mut::<QUAD>();
        let (input, input_rest) = input.as_chunks::<QUAD>();
        let (origin, origin_rest) = self.origin.as_chunks::<QUAD>();
        let mut sums = [0.0; QUAD];
        for (encoded, (x, origin)) in quads.iter_mut().zip(input.iter().zip(origin)) {
            let mut quad = [T::zeroed(); QUAD];
            for k in 0..QUAD {
                quad[k] = narrowed(x[k], origin[k]);
                sums[k] += quad[k].into().powi(2);
            }
            *encoded = quad;
        }
        let mut norm_sq = (sums[0] + sums[2]) + (sums[1] + sums[3]);
        for (encoded, (&x, &origin)) in rest.iter_mut().zip(input_rest.iter().zip(origin_rest)) {
            *encoded = narrowed(x, origin);
            norm_sq += (*encoded).into().powi(2);
        }
        T::narrow(norm_sq / 2.0)
    }
}

#[inline(always)]
fn narrow_into<T: Real>(narrowed: &mut [T], values: impl Iterator<Item = f64>) {
    for (narrowed, value) in narrowed.iter_mut().zip(values) {
        *narrowed = T::narrow(value);
    }
}
