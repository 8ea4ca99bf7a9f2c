// (1 + a) exp(−a), where a = √3 r = √s ln 2.
fn profile(s: Quad) -> Quad {
    let root = sqrt(s);
    return (1.0 + LN_2 * root) * half_power(root);
}
