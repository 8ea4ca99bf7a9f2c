// Gram: a block's own kernel values, on and below the diagonal: K(x_j, x_i), or ⟨X_i, L_K X_j⟩.

struct Params {
    // The quad at which the block begins in its buffers, and those of its new rows within it.
    block_start: u32,
    first_quad: u32,
    quads: u32,
    block_quads: u32,
    replicates: u32,
    one: u32,
}

@group(1) @binding(2) var<storage, read_write> gram: array<Tile>;

// The quads of the block that a workgroup pairs its queries with.
const SLICE = max(PANEL, STRIDE);

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let end_quad = params.first_quad + params.quads;
    let query_groups = (params.quads + DOWN - 1u) / DOWN;
    let slices = (end_quad + SLICE - 1u) / SLICE;
    let group = group_index(id);
    let top = params.first_quad + group % query_groups * DOWN;
    let quad = top + thread % DOWN;
    let start = group / query_groups % slices * SLICE;
    let replicate = group / query_groups / slices;
    if replicate >= params.replicates || start >= top + DOWN || may_leave(quad >= end_quad || quad < start) {
        return;
    }
    let end = params.block_start + min(start + SLICE, end_quad);
    let columns = Columns(end, replicate * DEPTH, params.replicates * DEPTH);
    choose_queries(column_at(columns, params.block_start + min(quad, end_quad - 1u)));
    for (var first = params.block_start + start; first < end; first += STRIDE) {
        let tiles = kernel_tiles(columns, first, thread);
        let own = first - params.block_start + own_columns(thread);
        for (var i = 0u; i < SPAN; i++) {
            if own + i <= quad && quad < end_quad {
                gram[(replicate * params.block_quads + own + i) * params.block_quads + quad] = tiles[i];
            }
        }
    }
}
