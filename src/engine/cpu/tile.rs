//! The inner loops: kernel values a register tile at a time, summed or stored.
//!
//! A tile is a few queries by a few registers of support points, as in a matrix product. A query's
//! arithmetic is the same whichever others share its tile.

use pulp::{Simd, WithSimd};

use super::panels::{PANEL, Row};
use crate::{
    engine::state::encoding::{Encoding, Formula},
    simd::{Real, Tile, Vector, instruction_set, unroll, vectorized},
};

/// How many queries share a tile, and how many where long inputs meet few registers.
pub(super) const QUERIES: usize = 4;
const MOST_QUERIES: usize = 6;
/// Queries that fill tiles of either kind.
pub(super) const WHOLE_TILES: usize = 12;
/// Inputs of this many numbers spend nearly all their time in the product.
pub(super) const LONG: usize = 64;
/// Up to this many lanes, the cost of [`Summing::Careful`] is lost among the kernel values.
const FEW_LANES: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Summing {
    Plain,
    /// With under half of the rounding, for sums whose error the recursion will amplify.
    Careful,
}

/// Pairs every encoded query with every point of some panels.
pub(super) struct Pairs<'a, T> {
    pub encoding: &'a Encoding,
    pub queries: &'a [T],
    pub points: &'a [Row<T>],
}

impl<T: Real> Pairs<'_, T> {
    /// Adds Σ_j c_j K(query, point_j) to `sums`, which are by query, then lane. The lanes are the
    /// first rows of each panel of `coefficients`.
    pub fn add_sums(self, coefficients: &[Row<T>], summing: Summing, sums: &mut [f64]) {
        let depth = self.encoding.depth();
        let Some(stride) = coefficients.len().checked_div(self.points.len() / depth) else {
            return;
        };
        let lanes = sums.len() / (self.queries.len() / depth);
        let is_careful = summing == Summing::Careful && lanes <= FEW_LANES;
        // A run of panels stays in the cache for all queries, and is short enough to sum in `T`.
        let run = (512 / depth).clamp(1, 16);
        for (points, coefficients) in
            self.points.chunks(run * depth).zip(coefficients.chunks(run * stride))
        {
            let sink = Sink::Sums { coefficients, stride, lanes, is_careful, sums: &mut *sums };
            instruction_set().dispatch(Loop { pairs: Pairs { points, ..self }, sink });
        }
    }

    /// Stores the kernel values themselves, `stride` rows for each query.
    pub fn store(self, values: &mut [Row<T>], stride: usize) {
        let depth = self.encoding.depth();
        for (panel, points) in self.points.chunks(depth).enumerate() {
            let sink = Sink::Values { values: &mut values[panel..], stride };
            instruction_set().dispatch(Loop { pairs: Pairs { points, ..self }, sink });
        }
    }
}

enum Sink<'a, T> {
    Sums {
        coefficients: &'a [Row<T>],
        stride: usize,
        lanes: usize,
        is_careful: bool,
        sums: &'a mut [f64],
    },
    Values {
        values: &'a mut [Row<T>],
        stride: usize,
    },
}

struct Loop<'a, T> {
    pairs: Pairs<'a, T>,
    sink: Sink<'a, T>,
}

impl<T: Real> WithSimd for Loop<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        // A tile takes half of the registers.
        if S::REGISTER_COUNT >= 32 { self.run::<S, 4>(simd) } else { self.run::<S, 2>(simd) }
    }
}

impl<T: Real> Loop<'_, T> {
    #[inline(always)]
    fn run<S: Simd, const V: usize>(&mut self, simd: S) {
        let count = self.pairs.queries.len() / self.pairs.encoding.depth();
        let lanes = if let Sink::Sums { lanes, .. } = self.sink { lanes } else { 0 };
        let mut partial = vec![[Vector::zero(simd); MOST_QUERIES]; lanes];
        let mut first = 0;
        // Eight accumulators only just cover a multiply-add's latency.
        let is_product = matches!(self.pairs.encoding.formula, Formula::Dot | Formula::Expansion);
        while V < 4
            && is_product
            && self.pairs.encoding.depth() >= LONG
            && is_worth_six(count - first)
        {
            self.group::<S, MOST_QUERIES, V>(simd, first, &mut partial);
            first += MOST_QUERIES;
        }
        while count - first >= QUERIES {
            self.group::<S, QUERIES, V>(simd, first, &mut partial);
            first += QUERIES;
        }
        for first in first..count {
            self.group::<S, 1, V>(simd, first, &mut partial);
        }
    }

    /// Takes the `Q` queries from `first` through all the panels.
    #[inline(always)]
    fn group<S: Simd, const Q: usize, const V: usize>(
        &mut self,
        simd: S,
        first: usize,
        partial: &mut [[Vector<S, T>; MOST_QUERIES]],
    ) {
        let Pairs { encoding, queries, points } = self.pairs;
        let depth = encoding.depth();
        let mut group = [&queries[..0]; Q];
        for (q, query) in group.iter_mut().enumerate() {
            *query = &queries[(first + q) * depth..][..depth];
        }
        let columns = PANEL / Vector::<S, T>::LEN / V;
        let panels = points.len() / depth;
        // Narrow registers give each number more tiles to sum, so careful sums pass to `f64` sooner.
        let panels_a_sum = (4 * V).div_ceil(columns);
        for (index, panel) in points.chunks_exact(depth).enumerate() {
            for column in 0..columns {
                let mut tile = match Q {
                    MOST_QUERIES => {
                        product::<S, T, Q, V>(simd, encoding.formula, group, panel, column)
                    }
                    _ => measure(simd, encoding.formula, group, panel, column),
                };
                encoding.kernel.apply_profile(&mut tile);
                match &mut self.sink {
                    Sink::Sums { coefficients, stride, is_careful: true, .. } => {
                        for (sums, row) in partial.iter_mut().zip(&coefficients[index * *stride..])
                        {
                            contract_apart(&tile, load(simd, row, column), sums);
                        }
                    }
                    Sink::Sums { coefficients, stride, .. } => {
                        for (sums, row) in partial.iter_mut().zip(&coefficients[index * *stride..])
                        {
                            contract(&tile, load(simd, row, column), sums);
                        }
                    }
                    Sink::Values { values, stride } => {
                        let row = |q| (first + q) * *stride + index;
                        unroll!(q in Q => store(tile[q], &mut values[row(q)], column));
                    }
                }
            }
            if let Sink::Sums { lanes, is_careful, sums, .. } = &mut self.sink
                && (index + 1 == panels || (*is_careful && (index + 1) % panels_a_sum == 0))
            {
                for (lane, partial) in partial.iter_mut().enumerate() {
                    for q in 0..Q {
                        sums[(first + q) * *lanes + lane] += partial[q].sum();
                        partial[q] = Vector::zero(simd);
                    }
                }
            }
        }
    }
}

/// Whether a tile of six leaves no more queries on their own than tiles of four would.
fn is_worth_six(queries: usize) -> bool {
    queries >= MOST_QUERIES && queries != 2 * QUERIES
}

/// [`measure`] for a tile that needs every register. Inlined, it would lose some to the code around it.
#[inline(never)]
fn product<S: Simd, T: Real, const Q: usize, const V: usize>(
    simd: S,
    formula: Formula,
    queries: [&[T]; Q],
    panel: &[Row<T>],
    column: usize,
) -> Tile<S, T, Q, V> {
    vectorized(
        #[inline(always)]
        move || {
            // Equal lengths spare the loop its bounds checks.
            let mut queries = queries;
            unroll!(q in Q => queries[q] = &queries[q][..panel.len()]);
            match formula {
                Formula::Dot => measure(simd, Formula::Dot, queries, panel, column),
                _ => measure(simd, Formula::Expansion, queries, panel, column),
            }
        },
    )
}

/// The measure between `Q` queries and `V` registers of a panel's points.
#[inline(always)]
fn measure<S: Simd, T: Real, const Q: usize, const V: usize>(
    simd: S,
    formula: Formula,
    queries: [&[T]; Q],
    panel: &[Row<T>],
    column: usize,
) -> Tile<S, T, Q, V> {
    let mut tile = [[Vector::zero(simd); V]; Q];
    // Updates each `s` of the tile from coordinates `x` of its query and `z` of its points.
    macro_rules! update {
        ($s:ident, $(($x:ident, $z:ident) at $k:expr),+ => $value:expr) => {{
            $(let $z: [Vector<S, T>; V] = load(simd, &panel[$k], column);)+
            for q in 0..Q {
                $(let $x = Vector::splat(simd, queries[q][$k]);)+
                for v in 0..V {
                    let $s = tile[q][v];
                    $(let $z = $z[v];)+
                    tile[q][v] = $value;
                }
            }
        }};
    }
    match formula {
        Formula::Expansion => {
            update!(_s, (x, z) at 0 => x + z);
            for k in 1..panel.len() {
                update!(s, (x, z) at k => s.minus_product(x, z));
            }
        }
        Formula::Differences => {
            for k in 0..panel.len() {
                update!(s, (x, z) at k => (x - z).mul_add(x - z, s));
            }
        }
        Formula::Compensated => {
            for k in 0..panel.len() / 2 {
                update!(s, (x, z) at 2 * k, (x_low, z_low) at 2 * k + 1 => {
                    let difference = (x - z) + (x_low - z_low);
                    difference.mul_add(difference, s)
                });
            }
        }
        Formula::Dot => {
            for k in 0..panel.len() {
                update!(s, (x, z) at k => x.mul_add(z, s));
            }
        }
        Formula::Minimum => update!(_s, (x, z) at 0 => x.min(z)),
        Formula::Gap => update!(_s, (x, z) at 0 => (x - z).abs()),
    }
    tile
}

#[inline(always)]
fn contract<S: Simd, T: Real, const Q: usize, const V: usize>(
    tile: &Tile<S, T, Q, V>,
    coefficients: [Vector<S, T>; V],
    sums: &mut [Vector<S, T>; MOST_QUERIES],
) {
    unroll!(q in Q => unroll!(v in V => sums[q] = tile[q][v].mul_add(coefficients[v], sums[q])));
}

/// Like [`contract`], but the running sum is rounded once a tile, which halves the error.
#[inline(always)]
fn contract_apart<S: Simd, T: Real, const Q: usize, const V: usize>(
    tile: &Tile<S, T, Q, V>,
    coefficients: [Vector<S, T>; V],
    sums: &mut [Vector<S, T>; MOST_QUERIES],
) {
    unroll!(q in Q => {
        let mut sum = tile[q][0] * coefficients[0];
        unroll!(v in V => if v > 0 { sum = tile[q][v].mul_add(coefficients[v], sum) });
        sums[q] = sums[q] + sum;
    });
}

#[inline(always)]
pub(super) fn load<S: Simd, T: Real, const V: usize>(
    simd: S,
    row: &Row<T>,
    column: usize,
) -> [Vector<S, T>; V] {
    let registers: &[T::Register<S>] = bytemuck::cast_slice(&row.0);
    let mut vectors = [Vector::zero(simd); V];
    for (vector, &register) in vectors.iter_mut().zip(&registers[column * V..][..V]) {
        vector.register = register;
    }
    vectors
}

#[inline(always)]
fn store<S: Simd, T: Real, const V: usize>(
    vectors: [Vector<S, T>; V],
    row: &mut Row<T>,
    column: usize,
) {
    let registers: &mut [T::Register<S>] = bytemuck::cast_slice_mut(&mut row.0);
    for (register, vector) in registers[column * V..][..V].iter_mut().zip(vectors) {
        *register = vector.register;
    }
}
