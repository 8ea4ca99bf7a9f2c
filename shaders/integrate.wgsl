// Curves: ⟨β, X⟩ by quadrature, with β as it stood when the block began.

struct Params {
    // The quad of the curves at which the block begins, and those of its new rows within it.
    block_start: u32,
    first_quad: u32,
    quads: u32,
    grid: u32,
    replicates: u32,
    lanes: u32,
    parts: u32,
}

@group(1) @binding(0) var<storage> weighted_curves: array<Quad>;
@group(1) @binding(1) var<storage> slopes: array<real>;
@group(1) @binding(2) var<storage, read_write> sums: array<Quad>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, invocation: Invocation) {
    let thread = thread_of(invocation);
    let channels = params.replicates * params.lanes;
    let share = share_of(group_index(group), thread, params.parts);
    let quad = params.first_quad + share.item % params.quads;
    let channel = share.item / params.quads;
    var sum = Quad();
    if channel < channels {
        let first_row = channel / params.lanes * params.grid;
        let at = quad_at(params.block_start + quad, first_row, params.replicates * params.grid);
        for (var k = share.part; k < params.grid; k += params.parts) {
            let slope = slopes[number_at(k, channel, 2u * channels)];
            sum = fma(weighted_curves[at + k * PANEL], Quad(slope), sum);
        }
    }
    sum = add_parts(sum, thread, params.parts);
    if share.part == 0u && channel < channels {
        sums[quad_at(quad, channel, channels)] = sum;
    }
}
