// Gram: each block's own kernel values, on and below the diagonal: K(x_j, x_i), or ⟨X_i, L_K X_j⟩.
//
// They depend on the inputs alone, so one dispatch forms those of several blocks.

struct Params {
    // The quad of the inputs at which the first block begins, and its place among the Gram matrices.
    block_start: u32,
    first_matrix: u32,
    blocks: u32,
    block_quads: u32,
    // The new rows: from this quad of the first block, until these of the last and of any other.
    first_quad: u32,
    last_end: u32,
    end: u32,
    // The workgroups of a block, along its rows and along its columns.
    query_groups: u32,
    slices: u32,
    replicates: u32,
    one: u32,
}

@group(1) @binding(2) var<storage, read_write> gram: array<Tile>;

// The quads of the block that a workgroup pairs its queries with.
const SLICE = max(PANEL, STRIDE);

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, invocation: Invocation) {
    let thread = thread_of(invocation);
    let group = group_index(id);
    let matrix = group / params.query_groups / params.slices;
    let block = matrix / params.replicates;
    let top = select(0u, params.first_quad, block == 0u) + group % params.query_groups * HEIGHT;
    let end_quad = select(params.end, params.last_end, block + 1u == params.blocks);
    let start = group / params.query_groups % params.slices * SLICE;
    let is_beyond = block >= params.blocks || top >= end_quad || start >= min(top + HEIGHT, end_quad);
    if is_beyond || may_leave(own_query(top, 0u, thread) >= end_quad || own_query(top, QUERIES - 1u, thread) < start) {
        return;
    }
    let block_start = params.block_start + block * params.block_quads;
    let end = block_start + end_quad;
    let inputs = inputs_of(matrix % params.replicates, params.replicates);
    let first_row = (params.first_matrix * params.replicates + matrix) * params.block_quads;
    choose_queries(Run(block_start + top, end, inputs), thread);
    for (var first = start; first < min(start + SLICE, end_quad); first += STRIDE) {
        let tiles = kernel_tiles(Run(block_start + first, end, inputs), SPAN, thread);
        for (var q = 0u; q < QUERIES; q++) {
            let quad = own_query(top, q, thread);
            let half_norms = own_half_norms(q, thread);
            for (var i = 0u; i < SPAN; i++) {
                let column = own_points(first, SPAN, thread) + i;
                if column <= quad && quad < end_quad {
                    gram[(first_row + column) * params.block_quads + quad] = whole_tile(tiles[q * SPAN + i], half_norms);
                }
            }
        }
    }
}
