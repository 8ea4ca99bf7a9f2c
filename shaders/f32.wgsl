// Single precision.

alias real = f32;

// 2^−s.
fn half_power(s: Quad) -> Quad {
    return exp2(-s);
}
