// Curves: L_K X = Σ w_i X_i K(s_i, ·) on the grid, as the product of the weighted curves (the
// queries) and the grid's Gram matrix (the support, which all replicates share).

@group(0) @binding(3) var<storage, read_write> directions: array<Quad>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(workgroup_id) group: vec3<u32>) {
    if !has_new_rows(id.x) {
        return;
    }
    let at = input_at(id.x, group.z);
    let column = params.first_column + group.y * SPAN;
    choose_queries(at);
    let tiles = kernel_tiles(column / PANEL * DEPTH * PANEL + column % PANEL);
    for (var j = 0u; j < 4u * SPAN; j++) {
        if 4u * column + j < DEPTH {
            directions[at + (4u * column + j) * PANEL] = tiles[j / 4u][j % 4u];
        }
    }
}
