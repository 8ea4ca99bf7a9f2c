// Nothing but independent multiply-adds, to measure how many the device can do.

struct Params {
    trips: u32,
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let factor = Quad(upload[0]);
    var a = Quad(items_of(id.x));
    var b = a + 1.0;
    var c = a + 2.0;
    var d = a + 3.0;
    for (var trip = 0u; trip < params.trips; trip++) {
        for (var i = 0u; i < 4u; i++) {
            a = fma(a, factor, factor);
            b = fma(b, factor, factor);
            c = fma(c, factor, factor);
            d = fma(d, factor, factor);
        }
    }
    // Never true, but the compiler cannot know it.
    if any(a + b + c + d < Quad()) {
        results[0] = factor.x;
    }
}
