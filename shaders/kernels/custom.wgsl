// A user's kernel. The host appends `fn custom(s: real) -> real` with the user's body.
fn profile(s: Quad) -> Quad {
    return Quad(custom(s.x), custom(s.y), custom(s.z), custom(s.w));
}
