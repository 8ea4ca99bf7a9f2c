// Append: makes the increments that a walk found the coefficients of new terms.
//
// A column beyond the channels holds a channel's offsets in the sum of iterates. The rest of the
// last panel becomes 0, so that it can be summed whole.

struct Params {
    factors: u32,
    found: u32,
    first: u32,
    count: u32,
    padded_count: u32,
    channels: u32,
    columns: u32,
}

@group(1) @binding(0) var<storage, read_write> coefficients: array<real>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let sample = thread_index(id) % params.padded_count;
    let column = thread_index(id) / params.padded_count;
    if column >= params.columns {
        return;
    }
    var value = real();
    if sample < params.count {
        let step = sample * params.channels + column % params.channels;
        value = outcomes[params.found + 2u * step + 1u];
        if column >= params.channels {
            value *= feed[params.factors + 4u * step + 3u];
        }
    }
    coefficients[number_at(params.first + sample, column, params.columns)] = value;
}
