// Settle: adds changes to coefficients that are kept in two parts, the high columns and then the low.

struct Params {
    quads: u32,
    channels: u32,
    first_change: u32,
    change_columns: u32,
    one: u32,
}

@group(1) @binding(0) var<storage> changes: array<Quad>;
@group(1) @binding(1) var<storage, read_write> settled: array<Quad>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let quad = thread_index(id) % params.quads;
    let channel = thread_index(id) / params.quads;
    if channel >= params.channels {
        return;
    }
    let high = quad_at(quad, channel, 2u * params.channels);
    let low = high + params.channels * PANEL;
    let change = changes[quad_at(params.first_change + quad, channel, params.change_columns)];
    let sum = add_to_split(Split(settled[high], settled[low]), change, real(params.one));
    settled[high] = sum.high;
    settled[low] = sum.low;
}
