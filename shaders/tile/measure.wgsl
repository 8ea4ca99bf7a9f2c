// Kernel values between one thread's QUERIES quads of queries and SPAN quads of the support.
//
// `resident.wgsl`, `staged.wgsl` or `matrix.wgsl` forms the measures. Each arranges a workgroup as DOWN
// threads along the queries by ACROSS along the support. The host defines:
//   WORKGROUP    threads in a workgroup
//   DEPTH        numbers in an encoded input
//   FORMULA      how two encoded inputs give their measure
//   QUERIES, SPAN, DOWN, ACROSS

@group(1) @binding(0) var<storage> queries: array<Quad>;
@group(1) @binding(1) var<storage> support: array<Quad>;

const EXPANSION = 0u;
const DIFFERENCES = 1u;
const COMPENSATED = 2u;
const DOT = 3u;
const MINIMUM = 4u;
const GAP = 5u;

// The expansion's first coordinate is a half norm, and a compensated one is followed by its low part.
const FIRST = u32(FORMULA == EXPANSION);
const LOW = u32(FORMULA == COMPENSATED);
// The Gaussian is 2^(x·z − |z|²/2) · 2^(−|x|²/2), and the query's own factor can wait until after the
// sum. In f64 the expansion serves inputs so wide that the first factor would overflow.
const IS_FACTORISED = FORMULA == EXPANSION && !IS_DOUBLE;
// The quads of queries, and of the support, that a workgroup takes at once.
const HEIGHT = QUERIES * DOWN;
const STRIDE = SPAN * ACROSS;

// A thread's values: for each of its quads of queries, those with each of its quads of points.
alias Tiles = array<Tile, QUERIES * SPAN>;

// One replicate's inputs, from row `first_row` of panels of `width` rows.
struct Inputs {
    first_row: u32,
    width: u32,
}

// The quads of some inputs from `first` until `end`.
struct Run {
    first: u32,
    end: u32,
    inputs: Inputs,
}

// The workgroup's queries.
var<private> query_run: Run;

fn inputs_of(replicate: u32, replicates: u32) -> Inputs {
    return Inputs(replicate * DEPTH, replicates * DEPTH);
}

// Where a quad's first numbers are. The last quad stands in for any beyond it.
fn input_at(run: Run, quad: u32) -> u32 {
    return quad_at(min(quad, run.end - 1u), run.inputs.first_row, run.inputs.width);
}

// A thread's q-th quad of the queries from `top` on.
fn own_query(top: u32, q: u32, thread: u32) -> u32 {
    return top + q * DOWN + thread % DOWN;
}

// The first of a thread's quads of points, when the workgroup's spans lie `apart` from `first` on.
fn own_points(first: u32, apart: u32, thread: u32) -> u32 {
    return first + select(thread / DOWN * apart, 0u, ACROSS == 1u);
}

fn own_half_norms(q: u32, thread: u32) -> Quad {
    return queries[input_at(query_run, own_query(query_run.first, q, thread))];
}

// Completes kernel values, or their sums. Those of a query far from the whole support may have overflowed.
fn with_query_factor(values: Quad, half_norms: Quad) -> Quad {
    if IS_FACTORISED {
        return select(Quad(), values * half_power(half_norms), half_norms < Quad(100.0));
    }
    return values;
}

// All of a tile's kernel values, completed.
fn whole_tile(tile: Tile, half_norms: Quad) -> Tile {
    return Tile(
        with_query_factor(tile[0], half_norms),
        with_query_factor(tile[1], half_norms),
        with_query_factor(tile[2], half_norms),
        with_query_factor(tile[3], half_norms),
    );
}

fn add_term(s: Quad, x: Quad, x_low: Quad, z: real, z_low: real, one: real) -> Quad {
    switch FORMULA {
        case EXPANSION: { return fma(-x, Quad(z), s); }
        case DIFFERENCES: { return fma(x - z, x - z, s); }
        case COMPENSATED: {
            let difference = add_exactly(x - z, x_low - z_low, one);
            return fma(difference, difference, s);
        }
        case DOT: { return fma(x, Quad(z), s); }
        case MINIMUM: { return min(x, Quad(z)); }
        case GAP, default: { return abs(x - z); }
    }
}

// One coordinate's part in the measures `s`. Only COMPENSATED reads the low parts.
fn add_terms(s: Tile, x: Quad, x_low: Quad, z: Quad, z_low: Quad) -> Tile {
    let one = real(params.one);
    return Tile(
        add_term(s[0], x, x_low, z.x, z_low.x, one),
        add_term(s[1], x, x_low, z.y, z_low.y, one),
        add_term(s[2], x, x_low, z.z, z_low.z, one),
        add_term(s[3], x, x_low, z.w, z_low.w, one),
    );
}

// The measures before any coordinate, given the first numbers of the queries and the points.
fn first_terms(x: Quad, z: Quad) -> Tile {
    if IS_FACTORISED {
        return Tile(z.xxxx, z.yyyy, z.zzzz, z.wwww);
    } else if FORMULA == EXPANSION {
        return Tile(x + z.x, x + z.y, x + z.z, x + z.w);
    }
    return Tile();
}

fn profiles(measures: Tiles) -> Tiles {
    var tiles = measures;
    for (var i = 0u; i < QUERIES * SPAN; i++) {
        let s = tiles[i];
        tiles[i] = Tile(profile(s[0]), profile(s[1]), profile(s[2]), profile(s[3]));
    }
    return tiles;
}
