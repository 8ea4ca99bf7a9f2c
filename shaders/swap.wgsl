// Swap: exchanges the coefficients of landmarks and of the recent terms that take their places.

struct Params {
    // Where the upload has pairs of a compacted place and a recent term.
    listed: u32,
    count: u32,
    channels: u32,
}

@group(1) @binding(0) var<storage, read_write> recent: array<real>;
@group(1) @binding(1) var<storage, read_write> compacted: array<real>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let pair = params.listed + 2u * (thread_index(id) % params.count);
    let channel = thread_index(id) / params.count;
    if channel >= params.channels {
        return;
    }
    let high = number_at(u32(upload[pair]), channel, 2u * params.channels);
    let at = number_at(u32(upload[pair + 1u]), channel, params.channels);
    let leaving = compacted[high];
    compacted[high] = recent[at];
    compacted[high + 4u * PANEL * params.channels] = 0.0;
    recent[at] = leaving;
}
