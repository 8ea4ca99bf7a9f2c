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
fn main(@builtin(workgroup_id) id: vec3<u32>, invocation: Invocation) {
    let thread = thread_of(invocation);
    let query_groups = (params.quads + HEIGHT - 1u) / HEIGHT;
    let strides = (params.end_column - params.first_column + STRIDE - 1u) / STRIDE;
    let group = group_index(id);
    let top = params.first_quad + group % query_groups * HEIGHT;
    let first = params.first_column + group / query_groups % strides * STRIDE;
    let replicate = group / query_groups / strides;
    let curves = Run(top, params.first_quad + params.quads, inputs_of(replicate, params.replicates));
    if replicate >= params.replicates || may_leave(own_query(top, 0u, thread) >= curves.end) {
        return;
    }
    choose_queries(curves, thread);
    let tiles = kernel_tiles(Run(first, params.end_column, inputs_of(0u, 1u)), SPAN, thread);
    for (var tile = 0u; tile < QUERIES * SPAN; tile++) {
        let quad = own_query(top, tile / SPAN, thread);
        let column = own_points(first, SPAN, thread) + tile % SPAN;
        if quad < curves.end && column < params.end_column {
            let at = input_at(curves, quad);
            keep(at, 4u * column, tiles[tile][0]);
            keep(at, 4u * column + 1u, tiles[tile][1]);
            keep(at, 4u * column + 2u, tiles[tile][2]);
            keep(at, 4u * column + 3u, tiles[tile][3]);
        }
    }
}
