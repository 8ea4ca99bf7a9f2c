// The block's own kernel values, on and below the diagonal: K(x_j, x_i), or ⟨X_i, L_K X_j⟩.

@group(0) @binding(3) var<storage, read_write> gram: array<Tile>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(workgroup_id) group: vec3<u32>) {
    let quad = id.x;
    let column = group.y * SPAN;
    let replicate = group.z;
    if !has_new_rows(quad) || column > quad {
        return;
    }
    choose_queries(input_at(params.block_start + quad, replicate));
    let tiles = kernel_tiles(input_at(params.block_start + column, replicate));
    for (var i = 0u; i < SPAN; i++) {
        gram[(replicate * QUADS + column + i) * QUADS + quad] = tiles[i];
    }
}
