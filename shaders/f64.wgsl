// Double precision, which has no built-in exponential.

enable wgpu_f64;

alias real = f64;
const IS_DOUBLE = true;

// 2^−s, from the Taylor series of the fractional part. Its next term is below 2e-16.
fn half_power(s: Quad) -> Quad {
    let exponent = -min(s, Quad(1000.0));
    let whole = floor(exponent + 0.5);
    let x = (exponent - whole) * LN_2;
    var series = 1.0 / 39916800.0 + x * (1.0 / 479001600.0);
    series = 1.0 / 40320.0 + x * (1.0 / 362880.0 + x * (1.0 / 3628800.0 + x * series));
    series = 1.0 / 120.0 + x * (1.0 / 720.0 + x * (1.0 / 5040.0 + x * series));
    series = 1.0 / 2.0 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x * series));
    return ldexp(1.0 + x * (1.0 + x * series), vec4<i32>(whole));
}

// The host keeps no more digits than the high part has.
fn low_part(low: Quad, high: Quad) -> Quad {
    return Quad();
}
