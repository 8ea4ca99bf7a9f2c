// −(2π⁴/3) B₄(t), where t = |x − z| lies in [0, 1].
fn profile(t: Quad) -> Quad {
    const PI4 = PI * PI * PI * PI;
    let arch = t - t * t;
    return PI4 / 45.0 - 2.0 * PI4 / 3.0 * (arch * arch);
}
