// Gather: adds up the slices' partial sums, where they are too many for their reader to do it.

struct Params {
    slices: Partials,
    parts: u32,
    // The quads of the block that have queries, and where the block's totals begin.
    first_quad: u32,
    quads: u32,
    totals: u32,
    // Whether earlier slices have been gathered already.
    continues: u32,
}

@group(1) @binding(0) var<storage, read_write> partials: array<Quad>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, invocation: Invocation) {
    let thread = thread_of(invocation);
    let share = share_of(group_index(group), thread, params.parts);
    let quad = params.first_quad + share.item % params.quads;
    let column = share.item / params.quads;
    var sum = Quad();
    if column < params.slices.columns {
        sum = add_partials(params.slices, quad, column, share.part, params.parts);
    }
    sum = add_parts(sum, thread, params.parts);
    if share.part == 0u && column < params.slices.columns {
        let at = params.totals + quad_at(quad, column, params.slices.columns);
        partials[at] = select(Quad(), partials[at], params.continues != 0u) + sum;
    }
}
