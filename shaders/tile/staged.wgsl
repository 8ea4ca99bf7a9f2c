// Long inputs: a tiled matrix product.
//
// A workgroup brings STAGE coordinates of its queries and points into its own memory at a time, each
// number once, and every thread multiplies its part from there. The host defines STAGE, which is even.

var<workgroup> staged_queries: array<Quad, STAGE * DOWN>;
var<workgroup> staged_support: array<Quad, STAGE * STRIDE>;
var<private> query_at: u32;

// Fetching is arranged by rows of DOWN or STRIDE quads, of which a workgroup covers this many at once.
const QUERY_ROWS = ACROSS;
const SUPPORT_ROWS = WORKGROUP / STRIDE;

// The first of a thread's quads within a stride.
fn own_columns(thread: u32) -> u32 {
    return thread / DOWN * SPAN;
}

// Every thread helps to fetch, so none may leave.
fn may_leave(is_idle: bool) -> bool {
    return false;
}

fn choose_queries(at: u32) {
    query_at = at;
}

// Coordinates beyond the last are 0 on both sides, which adds nothing to a measure.
fn stage(first: u32, support_at: u32, thread: u32) {
    for (var turn = 0u; turn < STAGE; turn += QUERY_ROWS) {
        let row = turn + thread / DOWN;
        if row < STAGE {
            let value = queries[query_at + min(first + row, DEPTH - 1u) * PANEL];
            staged_queries[turn * DOWN + thread] = select(Quad(), value, first + row < DEPTH);
        }
    }
    for (var turn = 0u; turn < STAGE; turn += SUPPORT_ROWS) {
        let row = turn + thread / STRIDE;
        if row < STAGE {
            let value = support[support_at + min(first + row, DEPTH - 1u) * PANEL];
            staged_support[turn * STRIDE + thread] = select(Quad(), value, first + row < DEPTH);
        }
    }
}

// Every thread must call it. One whose columns lie beyond the end gets values of no use.
fn kernel_tiles(columns: Columns, first: u32, thread: u32) -> array<Tile, SPAN> {
    let down = thread % DOWN;
    let own = own_columns(thread);
    let fetched = column_at(columns, min(first + thread % STRIDE, columns.end - 1u));
    var tiles: array<Tile, SPAN>;
    for (var i = 0u; i < SPAN; i++) {
        let at = column_at(columns, min(first + own + i, columns.end - 1u));
        tiles[i] = first_terms(queries[query_at], support[at]);
    }
    for (var start = FIRST; start < DEPTH; start += STAGE) {
        workgroupBarrier();
        stage(start, fetched, thread);
        workgroupBarrier();
        for (var k = 0u; k < STAGE; k += 1u + LOW) {
            let x = staged_queries[k * DOWN + down];
            let x_low = staged_queries[(k + LOW) * DOWN + down];
            for (var i = 0u; i < SPAN; i++) {
                let z = staged_support[k * STRIDE + own + i];
                let z_low = staged_support[(k + LOW) * STRIDE + own + i];
                tiles[i] = add_terms(tiles[i], x, x_low, z, z_low);
            }
        }
    }
    for (var i = 0u; i < SPAN; i++) {
        tiles[i] = profiles(tiles[i]);
    }
    return tiles;
}
