// exp(−r²/2), where s = r² log₂(e)/2.
fn profile(s: Quad) -> Quad {
    return half_power(s);
}
