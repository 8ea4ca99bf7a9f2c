// Gather: adds up the slices' partial sums.

struct Params {
    slices: u32,
    parts: u32,
    // The quads of `sums` that the queries have.
    first_quad: u32,
    quads: u32,
    columns: u32,
    // Whether earlier slices have been gathered already.
    continues: u32,
}

@group(1) @binding(0) var<storage> partials: array<Quad>;
@group(1) @binding(1) var<storage, read_write> sums: array<Quad>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let items = params.columns * params.quads;
    let share = share_of(group_index(group), thread, params.parts);
    var sum = Quad();
    if share.item < items {
        for (var slice = share.part; slice < params.slices; slice += params.parts) {
            sum += partials[slice * items + share.item];
        }
    }
    sum = add_parts(sum, thread, params.parts);
    if share.part == 0u && share.item < items {
        let quad = params.first_quad + share.item % params.quads;
        let at = quad_at(quad, share.item / params.quads, params.columns);
        sums[at] = select(Quad(), sums[at], params.continues != 0u) + sum;
    }
}
