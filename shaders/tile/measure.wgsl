// Kernel values between one thread's quad of queries and SPAN quads of the support.
//
// `resident.wgsl` or `staged.wgsl` fetches the coordinates. Either arranges a workgroup as DOWN quads
// of queries by ACROSS spans of the support. The host defines:
//   WORKGROUP    threads in a workgroup
//   DEPTH        numbers in an encoded input
//   FORMULA      how two encoded inputs give their measure
//   SPAN, DOWN, ACROSS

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
// The quads of the support that a workgroup takes at once.
const STRIDE = SPAN * ACROSS;

// Some of the support: its quads before `end`, from row `first_row` of panels of `width` rows.
struct Columns {
    end: u32,
    first_row: u32,
    width: u32,
}

fn column_at(columns: Columns, quad: u32) -> u32 {
    return quad_at(quad, columns.first_row, columns.width);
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
    if FORMULA == EXPANSION {
        return Tile(x + z.x, x + z.y, x + z.z, x + z.w);
    }
    return Tile();
}

fn profiles(s: Tile) -> Tile {
    return Tile(profile(s[0]), profile(s[1]), profile(s[2]), profile(s[3]));
}
