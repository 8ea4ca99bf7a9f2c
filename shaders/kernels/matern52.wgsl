// (1 + a + a²/3) exp(−a), where a = √5 r = √s ln 2.
fn profile(s: Quad) -> Quad {
    let root = sqrt(s);
    return (1.0 + LN_2 * root + LN_2 * LN_2 / 3.0 * s) * half_power(root);
}
