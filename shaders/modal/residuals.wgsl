// Residuals: in each replicate, the sum of one lane's squared residuals on some samples.

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3<u32>, invocation: Invocation) {
    let thread = thread_of(invocation);
    let member = group_index(group);
    if member >= params.replicates {
        return;
    }
    let first = ((member * params.lanes + params.first_lane) * ROWS + 2u * u32(AVERAGES)) * QUADS;
    var squares = real(0.0);
    for (var drawn = 0u; drawn < params.samples; drawn++) {
        let sample = draw(drawn, params.first_replicate + member);
        var sums = Quad();
        for (var own = 0u; own < OWN; own++) {
            let quad = own * WORKGROUP + thread;
            sums += features_of(sample, quad) * state[first + quad];
        }
        let residual = total((sums.x + sums.y) + (sums.z + sums.w), thread, drawn) - noise_of(sample);
        squares += residual * residual;
    }
    if thread == 0u {
        results[params.returned + member] = squares;
    }
}
