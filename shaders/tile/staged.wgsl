// Long inputs, as a tiled matrix product in which every thread multiplies its own part.

var<workgroup> staged_queries: array<Quad, STAGE * HEIGHT>;
var<workgroup> staged_points: array<Quad, STAGE * STRIDE>;

fn stage_queries(row: u32, place: u32, values: Quad) {
    staged_queries[row * HEIGHT + place] = values;
}

fn stage_points(row: u32, place: u32, values: Quad) {
    staged_points[row * STRIDE + place] = values;
}

// Every thread must call it. One whose points lie beyond the end gets values of no use.
fn kernel_tiles(points: Run, apart: u32, thread: u32) -> Tiles {
    let fetched = fetched_by(points, apart, thread);
    var tiles: Tiles;
    for (var tile = 0u; tile < QUERIES * SPAN; tile++) {
        tiles[tile] = first_tile(points, apart, tile / SPAN, tile % SPAN, thread);
    }
    for (var start = FIRST; start < DEPTH; start += STAGE) {
        stage(start, fetched, thread);
        for (var k = 0u; k < STAGE; k += 1u + LOW) {
            for (var tile = 0u; tile < QUERIES * SPAN; tile++) {
                let x = k * HEIGHT + own_query(0u, tile / SPAN, thread);
                let z = k * STRIDE + own_points(tile % SPAN * ACROSS, 1u, thread);
                let x_low = staged_queries[x + LOW * HEIGHT];
                let z_low = staged_points[z + LOW * STRIDE];
                tiles[tile] = add_terms(tiles[tile], staged_queries[x], x_low, staged_points[z], z_low);
            }
        }
    }
    return profiles(tiles);
}
