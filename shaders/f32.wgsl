// Single precision.

alias real = f32;
const IS_DOUBLE = false;

// 2^−s.
fn half_power(s: Quad) -> Quad {
    if HAS_FAST_EXP {
        return exp2(-s);
    }
    // Some drivers' exp2 has a smooth error, which a long run would learn: see `arithmetic.wgsl`.
    let exponent = -min(s, Quad(100.0));
    let whole = round(exponent);
    let x = exponent - whole;
    let tail = 0.0555036 + x * (0.009618506 + x * (0.0013390807 + x * 0.00015326471));
    let power = bitcast<Quad>((vec4<i32>(whole) + 127) << vec4(23u));
    return (1.0 + x * (0.6931472 + x * (0.24022648 + x * tail))) * power;
}

// A low part, cut short enough for the host's f64 to hold both parts' sum exactly.
fn low_part(low: Quad, high: Quad) -> Quad {
    let cut = bitcast<Quad>(bitcast<vec4<u32>>(low) & vec4(0xffffff00u));
    return select(cut, Quad(), abs(low) < 0x1p-36 * abs(high));
}
