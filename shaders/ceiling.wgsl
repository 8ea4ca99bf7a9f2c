// Nothing but independent multiply-adds, to measure how many the device can do.

@group(0) @binding(1) var<storage, read_write> results: array<Quad>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let factor = results[0] + 0.5;
    let start = Quad(rows_of(id.x));
    var tile = Tile(start, start + 1.0, start + 2.0, start + 3.0);
    for (var i = 0u; i < params.count; i++) {
        for (var j = 0u; j < 16u; j++) {
            tile[j % 4u] = fma(tile[j % 4u], factor, factor);
        }
    }
    // Never true, but the compiler cannot know it.
    if any(tile * factor < Quad()) {
        results[1] = factor;
    }
}
