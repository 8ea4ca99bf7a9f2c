// (1 + a + a²/3) exp(−a), where a = √5 r = √s ln 2.
fn profile(s: Quad) -> Quad {
    // `half_power` levels off beyond 100, so the polynomial must too.
    let root = min(sqrt(s), Quad(100.0));
    return (1.0 + root * (LN_2 + LN_2 * LN_2 / 3.0 * root)) * half_power(root);
}
