// Curves: L_K X = Σ w_i X_i K(s_i, ·) on the grid, as the product of the weighted curves (the
// queries) and the grid's Gram matrix (the support, which all replicates share).

struct Params {
    first_quad: u32,
    quads: u32,
    // The quads of the grid.
    first_column: u32,
    end_column: u32,
    replicates: u32,
    one: u32,
}

@group(1) @binding(2) var<storage, read_write> directions: array<Quad>;

fn keep(at: u32, point: u32, values: Quad) {
    if point < DEPTH {
        directions[at + point * PANEL] = values;
    }
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let query_groups = (params.quads + DOWN - 1u) / DOWN;
    let strides = (params.end_column - params.first_column + STRIDE - 1u) / STRIDE;
    let group = group_index(id);
    let quad = group % query_groups * DOWN + thread % DOWN;
    let first = params.first_column + group / query_groups % strides * STRIDE;
    let replicate = group / query_groups / strides;
    if replicate >= params.replicates || may_leave(quad >= params.quads) {
        return;
    }
    let at = quad_at(params.first_quad + min(quad, params.quads - 1u), replicate * DEPTH, params.replicates * DEPTH);
    choose_queries(at);
    let tiles = kernel_tiles(Columns(params.end_column, 0u, DEPTH), first, thread);
    for (var i = 0u; i < SPAN; i++) {
        let column = first + own_columns(thread) + i;
        if quad < params.quads && column < params.end_column {
            keep(at, 4u * column, tiles[i][0]);
            keep(at, 4u * column + 1u, tiles[i][1]);
            keep(at, 4u * column + 2u, tiles[i][2]);
            keep(at, 4u * column + 3u, tiles[i][3]);
        }
    }
}
