// Long inputs and curves, on the matrix units.
//
// Those multiply f16, so each number is scaled by a power of two and split into a high and a low part:
// x·z = high·high + high·low + low·high, to 22 bits. The host defines the STAGE × STAGE
// matrices Left, Right and Product. DOWN is 16 and ACROSS 8, and the formula is EXPANSION or DOT.

// The threads' tiles with the same place make a sheet of 64 queries by 32 points. Each quarter of all
// sheets belongs to one subgroup.
const QUARTERS = 4u;
const QUARTER_QUERIES = 2u * DOWN;
const QUARTER_POINTS = 2u * ACROSS;
// A quarter of a sheet is TALL × WIDE matrices, and a subgroup sums ROWS × COLUMNS in all.
const TALL = QUARTER_QUERIES / STAGE;
const WIDE = QUARTER_POINTS / STAGE;
const ROWS = QUERIES * TALL;
const COLUMNS = SPAN * WIDE;
alias Products = array<Product, ROWS * COLUMNS>;
// Rows are padded, so that neighbouring ones lie in different banks of the memory.
const QUERY_PITCH = 4u * HEIGHT + 8u;
const POINT_PITCH = 4u * STRIDE + 8u;
const SHEET_PITCH = 4u * DOWN + 4u;

// STAGE rows of high parts, and then as many of low ones.
var<workgroup> staged_queries: array<f16, 2u * STAGE * QUERY_PITCH>;
var<workgroup> staged_points: array<f16, 2u * STAGE * POINT_PITCH>;
var<workgroup> sheet: array<f32, 4u * ACROSS * SHEET_PITCH>;
// The largest sizes among the rows that each thread fetches: of queries, and then of points.
var<workgroup> sizes: array<Quad, 2u * WORKGROUP>;
// The scales of the quads that this thread fetches.
var<private> query_scales: Quad;
var<private> point_scales: Quad;

fn stage_queries(row: u32, place: u32, values: Quad) {
    let parts = split(values * query_scales);
    for (var i = 0u; i < 4u; i++) {
        staged_queries[row * QUERY_PITCH + 4u * place + i] = parts[0][i];
        staged_queries[(STAGE + row) * QUERY_PITCH + 4u * place + i] = parts[1][i];
    }
}

fn stage_points(row: u32, place: u32, values: Quad) {
    let parts = split(values * point_scales);
    for (var i = 0u; i < 4u; i++) {
        staged_points[row * POINT_PITCH + 4u * place + i] = parts[0][i];
        staged_points[(STAGE + row) * POINT_PITCH + 4u * place + i] = parts[1][i];
    }
}

// The bits are rounded by hand: a compiler may drop a conversion to f16 and back, or truncate in one.
fn split(values: Quad) -> array<vec4<f16>, 2> {
    let high = rounded_to_half(values);
    return array(vec4<f16>(high), vec4<f16>(rounded_to_half(values - high)));
}

fn rounded_to_half(values: Quad) -> Quad {
    return bitcast<Quad>((bitcast<vec4<u32>>(values) + 0x1000u) & vec4(0xffffe000u));
}

fn measure_sizes(fetched: vec2<u32>, thread: u32) {
    var query_sizes = Quad();
    for (var k = thread / HEIGHT; k < DEPTH; k += QUERY_ROWS) {
        query_sizes = max(query_sizes, abs(queries[fetched.x + k * PANEL]));
    }
    var point_sizes = Quad();
    for (var k = thread / STRIDE; k < DEPTH; k += POINT_ROWS) {
        point_sizes = max(point_sizes, abs(support[fetched.y + k * PANEL]));
    }
    workgroupBarrier();
    sizes[thread] = query_sizes;
    sizes[WORKGROUP + thread] = point_sizes;
    workgroupBarrier();
}

// The exponents that bring each input of a staged quad to just below 2^14. The expansion's
// coordinates are below 4, but for those of a query so far away that its values are dropped.
fn exponents(first: u32, place: u32, places: u32) -> vec4<i32> {
    if FORMULA == EXPANSION {
        return vec4(10);
    }
    var largest = Quad(0x1p-100);
    for (var thread = place; thread < WORKGROUP; thread += places) {
        largest = max(largest, sizes[first + thread]);
    }
    return 140 - (bitcast<vec4<i32>>(largest) >> vec4(23u));
}

fn two_to_the(exponents: vec4<i32>) -> Quad {
    return bitcast<Quad>((exponents + 127) << vec4(23u));
}

// The staged query at which a row of a quarter's matrices begins, and the point at which a column does.
fn first_query(quarter: u32, row: u32) -> u32 {
    return row / TALL * 4u * DOWN + quarter % 2u * QUARTER_QUERIES + row % TALL * STAGE;
}

fn first_point(quarter: u32, column: u32) -> u32 {
    return column / WIDE * 4u * ACROSS + quarter / 2u * QUARTER_POINTS + column % WIDE * STAGE;
}

// Matrix units may truncate their sums, so the small terms go first, and each stage starts from 0.
fn add_staged_products(sums: ptr<function, Products>, quarter: u32) {
    var x_high: array<Left, ROWS>;
    var x_low: array<Left, ROWS>;
    for (var row = 0u; row < ROWS; row++) {
        let at = first_query(quarter, row);
        x_high[row] = coopLoad<Left>(&staged_queries[at], QUERY_PITCH);
        x_low[row] = coopLoad<Left>(&staged_queries[STAGE * QUERY_PITCH + at], QUERY_PITCH);
    }
    for (var column = 0u; column < COLUMNS; column++) {
        let at = first_point(quarter, column);
        let z_high = coopLoadT<Right>(&staged_points[at], POINT_PITCH);
        let z_low = coopLoadT<Right>(&staged_points[STAGE * POINT_PITCH + at], POINT_PITCH);
        for (var row = 0u; row < ROWS; row++) {
            let small = coopMultiplyAdd(x_low[row], z_high, coopMultiplyAdd(x_high[row], z_low, Product()));
            let sum = column * ROWS + row;
            (*sums)[sum] = (*sums)[sum] + coopMultiplyAdd(x_high[row], z_high, small);
        }
    }
}

// Which thread holds which entry of a matrix is not told, so the sums pass through memory.
fn store_in_sheet(sums: ptr<function, Products>, quarter: u32, tile: u32) {
    for (var column = 0u; column < WIDE; column++) {
        for (var row = 0u; row < TALL; row++) {
            let sum = (tile % SPAN * WIDE + column) * ROWS + tile / SPAN * TALL + row;
            let at = first_point(quarter, column) * SHEET_PITCH + first_query(quarter, row);
            coopStore((*sums)[sum], &sheet[at], SHEET_PITCH);
        }
    }
}

fn sheet_quad(point: u32, thread: u32) -> Quad {
    let at = (thread / DOWN * 4u + point) * SHEET_PITCH + thread % DOWN * 4u;
    return Quad(sheet[at], sheet[at + 1u], sheet[at + 2u], sheet[at + 3u]);
}

// A thread's tile of the sheet, without its scales and on top of its `first` terms.
fn measures(first: Tile, tile: u32, thread: u32) -> Tile {
    let sign = select(1.0, -1.0, FORMULA == EXPANSION);
    let x = two_to_the(-exponents(0u, own_query(0u, tile / SPAN, thread), HEIGHT));
    let z = sign * two_to_the(-exponents(WORKGROUP, own_points(tile % SPAN * ACROSS, 1u, thread), STRIDE));
    return Tile(
        fma(sheet_quad(0u, thread) * x, z.xxxx, first[0]),
        fma(sheet_quad(1u, thread) * x, z.yyyy, first[1]),
        fma(sheet_quad(2u, thread) * x, z.zzzz, first[2]),
        fma(sheet_quad(3u, thread) * x, z.wwww, first[3]),
    );
}

// Every thread must call it. One whose points lie beyond the end gets values of no use.
fn kernel_tiles(points: Run, apart: u32, thread: u32) -> Tiles {
    let fetched = fetched_by(points, apart, thread);
    if FORMULA == DOT {
        measure_sizes(fetched, thread);
    }
    query_scales = two_to_the(exponents(0u, thread % HEIGHT, HEIGHT));
    point_scales = two_to_the(exponents(WORKGROUP, thread % STRIDE, STRIDE));

    var tiles: Tiles;
    // One round, unless the subgroups are so large that a workgroup has fewer than four.
    let subgroups = WORKGROUP / subgroup_size;
    for (var done = 0u; done < QUARTERS; done += subgroups) {
        let quarter = done + thread / subgroup_size;
        var sums: Products;
        for (var sum = 0u; sum < ROWS * COLUMNS; sum++) {
            sums[sum] = Product();
        }
        for (var start = FIRST; start < DEPTH; start += STAGE) {
            stage(start, fetched, thread);
            if quarter < QUARTERS {
                add_staged_products(&sums, quarter);
            }
        }
        // A thread's own quarter is in the sheet by the last round that reads it.
        let own_quarter = thread % DOWN / (DOWN / 2u) + 2u * (thread / DOWN / (ACROSS / 2u));
        for (var tile = 0u; tile < QUERIES * SPAN; tile++) {
            workgroupBarrier();
            if quarter < QUARTERS {
                store_in_sheet(&sums, quarter, tile);
            }
            workgroupBarrier();
            if own_quarter >= done {
                tiles[tile] = measures(first_tile(points, apart, tile / SPAN, tile % SPAN, thread), tile, thread);
            }
        }
    }
    return profiles(tiles);
}
