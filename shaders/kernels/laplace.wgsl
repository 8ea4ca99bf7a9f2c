// exp(−r), where √s = r log₂(e).
fn profile(s: Quad) -> Quad {
    return half_power(sqrt(s));
}
