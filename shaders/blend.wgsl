// Blend: moves the lanes that hold means towards the first schedule's iterates of this interval.
//
// A compacted term was in all of those iterates, and a recent one in those from its own on.

struct Params {
    // Where the upload has the leader's scale, and then each mean's share.
    listed: u32,
    quads: u32,
    targets: u32,
    // The channels that hold means are the last ones.
    means: u32,
    channels: u32,
    columns: u32,
    // For recent terms: how many there are in all, and from this buffer's first on.
    interval: u32,
    remaining: u32,
    one: u32,
}

@group(1) @binding(0) var<storage, read_write> coefficients: array<Quad>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let quad = thread_index(id) % params.quads;
    let mean = thread_index(id) / params.quads;
    if mean >= params.means {
        return;
    }
    let leader = upload[params.listed] * coefficients[quad_at(quad, mean % params.targets, params.columns)];
    let share = upload[params.listed + 1u + mean / params.targets];
    let high = quad_at(quad, params.channels - params.means + mean, params.columns);
    if params.interval > 0u {
        let iterates = vec4(params.remaining) - min(items_of(quad), vec4(params.remaining));
        coefficients[high] = share * leader * Quad(iterates) / real(params.interval);
        return;
    }
    let low = high + params.channels * PANEL;
    let before = Split(coefficients[high], coefficients[low]);
    let after = add_to_split(before, share * (leader - before.high), real(params.one));
    coefficients[high] = after.high;
    coefficients[low] = after.low;
}
