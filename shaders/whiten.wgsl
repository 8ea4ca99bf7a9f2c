// Whiten: a projection's first product, L⁻¹v, where v holds the recent terms' sums at the landmarks.

struct Params {
    values: Partials,
    // The band, in quads.
    first_row: u32,
    end_row: u32,
    parts: u32,
}

@group(1) @binding(1) var<storage> partials: array<Quad>;
@group(1) @binding(2) var<storage, read_write> whitened: array<Quad>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, invocation: Invocation) {
    let thread = thread_of(invocation);
    // Neighbouring workgroups take the same tiles to other columns, and so find them in the cache.
    let columns = params.values.columns;
    let column = group_index(group) % columns;
    let share = share_of(group_index(group) / columns, thread, params.parts);
    let row = params.first_row + share.item;
    var sum = Quad();
    for (var quad = share.part; quad <= row && row < params.end_row; quad += params.parts) {
        sum += tile_at(row, quad) * add_partials(params.values, quad, column, 0u, 1u);
    }
    sum = add_parts(sum, thread, params.parts);
    if share.part == 0u && row < params.end_row {
        whitened[quad_at(row, column, columns)] = sum;
    }
}
