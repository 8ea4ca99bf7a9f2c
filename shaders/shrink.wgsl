// Shrink: multiplies the first `count` coefficients by the segment's rescale.
//
// The host carries the product of the shrink factors in f64, and hands down only powers of two and
// exact zeros, rarely. So shrinking never rounds.

@group(0) @binding(1) var<storage> factors: array<Factors>;
@group(0) @binding(2) var<storage, read_write> coefficients: array<Quad>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let quad = id.x;
    let channel = id.y;
    let last = params.end_row - 1u;
    let rescale = factors[channel * QUADS + last / 4u].rescale[last % 4u];
    if 4u * quad >= params.count || rescale == 1.0 {
        return;
    }
    let at = coefficient_at(quad, channel);
    let product = coefficients[at] * rescale;
    let shrunk = select(product, Quad(), abs(product) < Quad(NEGLIGIBLE));
    coefficients[at] = select(coefficients[at], shrunk, rows_of(quad) < vec4(params.count));
}
