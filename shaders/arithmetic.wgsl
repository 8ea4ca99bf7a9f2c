// Arithmetic: what WGSL leaves to the driver, on numbers whose true results the host knows.
//
// The upload has pairs (a, b). Each gives 2^−a, √b, a / b, and the two parts of a + b.

struct Params {
    count: u32,
    one: u32,
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let pair = thread_index(id);
    if pair >= params.count {
        return;
    }
    let a = Quad(upload[2u * pair]);
    let b = Quad(upload[2u * pair + 1u]);
    let sum = add_to_split(Split(a, Quad()), b, real(params.one));
    results[5u * pair] = half_power(a).x;
    results[5u * pair + 1u] = sqrt(b).x;
    results[5u * pair + 2u] = (a / b).x;
    results[5u * pair + 3u] = sum.high.x;
    results[5u * pair + 4u] = sum.low.x;
}
