// Kernel values between one thread's four queries and SPAN quads of the support.
//
// A whole workgroup reads the same support addresses, which the hardware broadcasts from its cache,
// so nothing is staged in workgroup memory and there are no barriers.

@group(0) @binding(1) var<storage> queries: array<Quad>;
@group(0) @binding(2) var<storage> support: array<Quad>;

const EXPANSION = 0u;
const DIFFERENCES = 1u;
const COMPENSATED = 2u;
const DOT = 3u;
const MINIMUM = 4u;
const GAP = 5u;

// Short queries stay in registers. Long ones stream past, as in a matrix product.
const RESIDENT = DEPTH <= 24u;
var<private> resident: array<Quad, select(1u, DEPTH, RESIDENT)>;
var<private> query_at: u32;

fn choose_queries(at: u32) {
    query_at = at;
    if RESIDENT {
        for (var k = 0u; k < DEPTH; k++) {
            resident[k] = queries[at + k * PANEL];
        }
    }
}

fn query(k: u32) -> Quad {
    if RESIDENT {
        return resident[k];
    }
    return queries[query_at + k * PANEL];
}

// One coordinate's part in the measure `s`. Only COMPENSATED has low parts.
fn add_term(s: Quad, x: Quad, x_low: Quad, z: real, z_low: real) -> Quad {
    switch FORMULA {
        case EXPANSION: { return fma(-x, Quad(z), s); }
        case DIFFERENCES: { return fma(x - z, x - z, s); }
        case COMPENSATED: {
            // A compiler may regroup a plain sum, and so lose the low parts in the high ones.
            let one = Quad(real(1u + params.zero));
            let difference = fma(x - z, one, x_low - z_low);
            return fma(difference, difference, s);
        }
        case DOT: { return fma(x, Quad(z), s); }
        case MINIMUM: { return min(x, Quad(z)); }
        case GAP, default: { return abs(x - z); }
    }
}

fn kernel_tiles(at: u32) -> array<Tile, SPAN> {
    const LOW = u32(FORMULA == COMPENSATED);
    var tiles: array<Tile, SPAN>;
    if FORMULA == EXPANSION {
        let x = query(0u);
        for (var i = 0u; i < SPAN; i++) {
            let z = support[at + i];
            tiles[i] = Tile(x + z.x, x + z.y, x + z.z, x + z.w);
        }
    }
    for (var k = u32(FORMULA == EXPANSION); k < DEPTH; k += 1u + LOW) {
        let x = query(k);
        let x_low = query(k + LOW);
        for (var i = 0u; i < SPAN; i++) {
            let z = support[at + k * PANEL + i];
            let z_low = support[at + (k + LOW) * PANEL + i];
            tiles[i] = Tile(
                add_term(tiles[i][0], x, x_low, z.x, z_low.x),
                add_term(tiles[i][1], x, x_low, z.y, z_low.y),
                add_term(tiles[i][2], x, x_low, z.z, z_low.z),
                add_term(tiles[i][3], x, x_low, z.w, z_low.w),
            );
        }
    }
    for (var i = 0u; i < SPAN; i++) {
        let s = tiles[i];
        tiles[i] = Tile(profile(s[0]), profile(s[1]), profile(s[2]), profile(s[3]));
    }
    return tiles;
}
