// For kernels that are their own measure: x·z and min(x, z).
fn profile(s: Quad) -> Quad {
    return s;
}
