// Shrink: multiplies the first `count` coefficients by their channel's rescale.
//
// The host carries the product of the shrink factors in f64, and hands down only powers of two and
// exact zeros, rarely. So no rounding builds up.

// What the columns beyond the channels hold, if there are any.
const LOW_PARTS = 1u;
const OFFSETS = 2u;

struct Params {
    // Where the upload has each channel's rescale and the multiplier of its sum of iterates.
    listed: u32,
    count: u32,
    channels: u32,
    columns: u32,
    beyond: u32,
    one: u32,
}

@group(1) @binding(0) var<storage, read_write> coefficients: array<Quad>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let quads = (params.count + 3u) / 4u;
    let quad = thread_index(id) % quads;
    let channel = thread_index(id) / quads;
    if channel >= params.channels {
        return;
    }
    let rescale = upload[params.listed + 2u * channel];
    let multiplier = upload[params.listed + 2u * channel + 1u];
    let is_counted = items_of(quad) < vec4(params.count);
    let at = quad_at(quad, channel, params.columns);
    let second = at + params.channels * PANEL;
    let before = coefficients[at];
    if params.beyond == OFFSETS && multiplier != 0.0 {
        let detached = add_exactly(multiplier * before, coefficients[second], real(params.one));
        coefficients[second] = select(coefficients[second], detached, is_counted);
    }
    if rescale != 1.0 {
        let product = before * rescale;
        let shrunk = select(product, Quad(), abs(product) < Quad(NEGLIGIBLE));
        coefficients[at] = select(before, shrunk, is_counted);
        if params.beyond == LOW_PARTS {
            coefficients[second] = Quad();
        }
    }
}
