// Sgd: some steps of one sample each. A step's numbers are γ, γλ, the share in the mean, and the course.

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3<u32>, invocation: Invocation) {
    let thread = thread_of(invocation);
    let alive = params.lanes - params.first_lane;
    let lane = group_index(group) % alive;
    let member = group_index(group) / alive;
    if member >= params.replicates {
        return;
    }
    let replicate = params.first_replicate + member;
    let first = (member * params.lanes + params.first_lane + lane) * ROWS * QUADS;

    // A chunk's changes gather apart from what they change, where they would be rounded away.
    var errors: array<Quad, OWN>;
    var changes: array<Quad, OWN>;
    var leads: array<Quad, OWN>;
    var mean_changes: array<Quad, OWN>;
    var features: array<Quad, OWN>;
    for (var own = 0u; own < OWN; own++) {
        let at = first + own * WORKGROUP + thread;
        errors[own] = state[at];
        leads[own] = errors[own] - state[at + 2u * QUADS];
    }
    for (var step = 0u; step < params.steps; step++) {
        let at = params.moves + 4u * (lane * params.steps + step);
        let sample = draw(step, replicate);
        var sums = Quad();
        for (var own = 0u; own < OWN; own++) {
            let quad = own * WORKGROUP + thread;
            features[own] = features_of(sample, quad);
            let error = errors[own] + changes[own] - upload[at + 3u] * distribution[DRIFT * QUADS + quad];
            sums += features[own] * error;
        }
        let prediction = total((sums.x + sums.y) + (sums.z + sums.w), thread, step);
        let gain = upload[at] * (prediction - noise_of(sample));
        for (var own = 0u; own < OWN; own++) {
            let iterate = errors[own] + changes[own] + distribution[TARGET * QUADS + own * WORKGROUP + thread];
            changes[own] -= upload[at + 1u] * iterate + gain * features[own];
            if AVERAGES {
                mean_changes[own] += upload[at + 2u] * (leads[own] + changes[own] - mean_changes[own]);
            }
        }
    }
    for (var own = 0u; own < OWN; own++) {
        add_to_state(first + own * WORKGROUP + thread, changes[own]);
        add_to_state(first + own * WORKGROUP + thread + 2u * QUADS, mean_changes[own]);
    }
}
