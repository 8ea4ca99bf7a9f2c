// Curves: β ← β + Σ c_j L_K X_j over a finished block. An item is four points of the grid.

struct Params {
    // The quad of the directions at which the block begins.
    block_start: u32,
    block_quads: u32,
    grid: u32,
    replicates: u32,
    lanes: u32,
    parts: u32,
    one: u32,
}

@group(1) @binding(0) var<storage> directions: array<Quad>;
@group(1) @binding(1) var<storage> coefficients: array<Quad>;
@group(1) @binding(2) var<storage, read_write> slopes: array<Quad>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, invocation: Invocation) {
    let thread = thread_of(invocation);
    let channels = params.replicates * params.lanes;
    let grid_quads = (params.grid + 3u) / 4u;
    let share = share_of(group_index(group), thread, params.parts);
    let points = items_of(share.item % grid_quads);
    let channel = share.item / grid_quads;
    var change = Quad();
    if channel < channels {
        let rows = min(points, vec4(params.grid - 1u)) * PANEL;
        let first_row = channel / params.lanes * params.grid;
        for (var quad = share.part; quad < params.block_quads; quad += params.parts) {
            let at = rows + quad_at(params.block_start + quad, first_row, params.replicates * params.grid);
            let tile = Tile(directions[at.x], directions[at.y], directions[at.z], directions[at.w]);
            change += coefficients[quad_at(quad, channel, channels)] * tile;
        }
    }
    change = add_parts(change, thread, params.parts);
    if share.part == 0u && channel < channels {
        let high = quad_at(points.x / 4u, channel, 2u * channels);
        let low = high + channels * PANEL;
        let sum = add_to_split(Split(slopes[high], slopes[low]), change, real(params.one));
        slopes[high] = sum.high;
        slopes[low] = sum.low;
    }
}
