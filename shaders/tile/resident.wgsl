// Short inputs: a thread keeps its queries in registers.
//
// A whole workgroup reads the same support addresses, which the hardware broadcasts from its cache,
// so nothing is staged in workgroup memory and there are no barriers.

var<private> query: array<Quad, DEPTH>;

// The first of a thread's quads within a stride.
fn own_columns(thread: u32) -> u32 {
    return 0u;
}

// Whether a thread with no work may leave.
fn may_leave(is_idle: bool) -> bool {
    return is_idle;
}

fn choose_queries(at: u32) {
    for (var k = 0u; k < DEPTH; k++) {
        query[k] = queries[at + k * PANEL];
    }
}

fn kernel_tiles(columns: Columns, first: u32, thread: u32) -> array<Tile, SPAN> {
    let at = column_at(columns, first);
    var tiles: array<Tile, SPAN>;
    for (var i = 0u; i < SPAN; i++) {
        tiles[i] = first_terms(query[0], support[at + i]);
    }
    for (var k = FIRST; k < DEPTH; k += 1u + LOW) {
        for (var i = 0u; i < SPAN; i++) {
            let z = support[at + k * PANEL + i];
            let z_low = support[at + (k + LOW) * PANEL + i];
            tiles[i] = add_terms(tiles[i], query[k], query[k + LOW], z, z_low);
        }
    }
    for (var i = 0u; i < SPAN; i++) {
        tiles[i] = profiles(tiles[i]);
    }
    return tiles;
}
