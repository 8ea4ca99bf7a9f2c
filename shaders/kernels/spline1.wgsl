// 2π² B₂(t), where t = |x − z| lies in [0, 1].
fn profile(t: Quad) -> Quad {
    return PI * PI / 3.0 - 2.0 * PI * PI * (t - t * t);
}
