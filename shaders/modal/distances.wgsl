// Distances: in each replicate, one row of the state's weighted squared distances from two centres.

struct Params {
    // Where the upload has the weights and the two centres, one after another.
    sent: u32,
    returned: u32,
    quads: u32,
    // The first replicate's row, and the quads from there to the next one's.
    first: u32,
    stride: u32,
    replicates: u32,
}

@group(1) @binding(0) var<storage> state: array<Quad>;

fn sent_quad(list: u32, quad: u32) -> Quad {
    let at = params.sent + 4u * (list * params.quads + quad);
    return Quad(upload[at], upload[at + 1u], upload[at + 2u], upload[at + 3u]);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, invocation: Invocation) {
    let thread = thread_of(invocation);
    let replicate = min(group_index(group), params.replicates - 1u);
    var sums = Quad();
    for (var quad = thread; quad < params.quads; quad += THREADS) {
        let value = state[params.first + replicate * params.stride + quad];
        let first = value - sent_quad(1u, quad);
        let second = value - sent_quad(2u, quad);
        sums.x += dot(sent_quad(0u, quad) * first, first);
        sums.y += dot(sent_quad(0u, quad) * second, second);
    }
    let total = add_parts(sums, thread, THREADS);
    if thread == 0u && replicate == group_index(group) {
        results[params.returned + 2u * replicate] = total.x;
        results[params.returned + 2u * replicate + 1u] = total.y;
    }
}
