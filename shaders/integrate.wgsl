// Curves: ⟨β, X⟩ by quadrature, with β as it stood when the block began.

@group(0) @binding(1) var<storage> weighted_curves: array<Quad>;
@group(0) @binding(2) var<storage> slopes: array<Quad>;
@group(0) @binding(3) var<storage, read_write> sums: array<Quad>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let quad = id.x;
    let channel = id.y;
    if !has_new_rows(quad) {
        return;
    }
    let at = input_at(quad, channel / LANES);
    // Summing in runs keeps a long grid's rounding small.
    const RUN = 32u;
    var sum = Quad();
    for (var start = 0u; start < DEPTH; start += RUN) {
        var run = Quad();
        for (var k = start; k < min(start + RUN, DEPTH); k++) {
            run += weighted_curves[at + k * PANEL] * slopes[coefficient_at(k / 4u, channel)][k % 4u];
        }
        sum += run;
    }
    sums[channel * QUADS + quad] = sum;
}
