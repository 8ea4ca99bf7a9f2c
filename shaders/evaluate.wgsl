// Evaluate: Σ c_j K(x_j, x) over one slice of the support. This is nearly all of the work.

@group(0) @binding(3) var<storage> coefficients: array<Quad>;
@group(0) @binding(4) var<storage, read_write> partials: array<Quad>;

const LANE_GROUPS = (LANES + LANE_GROUP - 1u) / LANE_GROUP;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(workgroup_id) group: vec3<u32>) {
    let quad = id.x;
    if !has_new_rows(quad) {
        return;
    }
    let slice = group.y;
    let replicate = group.z / LANE_GROUPS;
    // The last group overlaps the one before it rather than running short.
    let own_lane = group.z % LANE_GROUPS * LANE_GROUP;
    let first_lane = min(own_lane, LANES - LANE_GROUP);
    let channel = replicate * LANES + first_lane;
    choose_queries(input_at(params.block_start + quad, replicate));

    var sums: array<Quad, LANE_GROUP>;
    let start = params.first_column + slice * params.slice;
    let end = min(start + params.slice, params.end_column);
    for (var column = start; column < end; column += SPAN) {
        let tiles = kernel_tiles(input_at(column, replicate));
        let at = coefficient_at(column, channel);
        for (var lane = 0u; lane < LANE_GROUP; lane++) {
            for (var i = 0u; i < SPAN; i++) {
                sums[lane] = add_product(sums[lane], tiles[i], coefficients[at + lane * PANEL + i]);
            }
        }
    }
    for (var lane = 0u; lane < LANE_GROUP; lane++) {
        if first_lane + lane >= own_lane {
            partials[(slice * CHANNELS + channel + lane) * QUADS + quad] = sums[lane];
        }
    }
}

// sum + tile · c, as one multiply-add a pair.
fn add_product(sum: Quad, tile: Tile, c: Quad) -> Quad {
    let half = fma(tile[1], c.yyyy, fma(tile[0], c.xxxx, sum));
    return fma(tile[3], c.wwww, fma(tile[2], c.zzzz, half));
}
