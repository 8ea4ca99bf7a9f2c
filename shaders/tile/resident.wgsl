// Short inputs: a thread keeps its queries in registers.
//
// A whole workgroup reads the same support addresses, which the hardware broadcasts from its cache,
// so nothing is staged in workgroup memory and there are no barriers.

var<private> query: array<Quad, QUERIES * DEPTH>;

// Whether a thread with no work may leave.
fn may_leave(is_idle: bool) -> bool {
    return is_idle;
}

fn choose_queries(run: Run, thread: u32) {
    query_run = run;
    for (var q = 0u; q < QUERIES; q++) {
        let at = input_at(run, own_query(run.first, q, thread));
        for (var k = 0u; k < DEPTH; k++) {
            query[q * DEPTH + k] = queries[at + k * PANEL];
        }
    }
}

fn kernel_tiles(points: Run, apart: u32, thread: u32) -> Tiles {
    let at = input_at(points, points.first);
    var tiles: Tiles;
    for (var i = 0u; i < SPAN; i++) {
        for (var q = 0u; q < QUERIES; q++) {
            tiles[q * SPAN + i] = first_terms(query[q * DEPTH], support[at + i]);
        }
    }
    for (var k = FIRST; k < DEPTH; k += 1u + LOW) {
        for (var i = 0u; i < SPAN; i++) {
            let z = support[at + k * PANEL + i];
            let z_low = support[at + (k + LOW) * PANEL + i];
            for (var q = 0u; q < QUERIES; q++) {
                let x = q * DEPTH + k;
                tiles[q * SPAN + i] = add_terms(tiles[q * SPAN + i], query[x], query[x + LOW], z, z_low);
            }
        }
    }
    return profiles(tiles);
}
