// Elementary functions to the last digits of `real`. The built-in ones may be a thousand times
// looser, and there are none in f64.

fn exponential(x: Quad) -> Quad {
    let halvings = max(-x / LN_2, Quad(-127.0 * real(1u + 7u * u32(IS_DOUBLE))));
    return select(half_power(halvings), Quad(), halvings >= Quad(100.0));
}

// log x = e log 2 + 2 atanh t, where t = (m − 1)/(m + 1) and x = m · 2^e. That of 0 is very negative.
fn logarithm(x: Quad) -> Quad {
    let e = round(log2(clamp(vec4<f32>(x), vec4(0x1p-126), vec4(0x1p+126))));
    let m = x * Quad(bitcast<vec4<f32>>((127 - vec4<i32>(e)) << vec4(23u)));
    let t = (m - 1.0) / (m + 1.0);
    let u = t * t;
    var series = Quad(1.0 / 9.0);
    if IS_DOUBLE {
        series = 1.0 / 15.0 + u * (1.0 / 17.0 + u * (1.0 / 19.0 + u * (1.0 / 21.0)));
        series = 1.0 / 9.0 + u * (1.0 / 11.0 + u * (1.0 / 13.0 + u * series));
    }
    series = 1.0 + u * (1.0 / 3.0 + u * (1.0 / 5.0 + u * (1.0 / 7.0 + u * series)));
    return select(Quad(e) * LN_2 + 2.0 * t * series, Quad(-1e30), x <= Quad());
}

// sin 2πx, for |x| ≤ ¼.
fn short_sine(x: Quad) -> Quad {
    let a = 2.0 * PI * x;
    let u = -a * a;
    var series = Quad(1.0);
    if IS_DOUBLE {
        series = 1.0 + u * (1.0 / 342.0) * (1.0 + u * (1.0 / 420.0));
        series = 1.0 + u * (1.0 / 210.0) * (1.0 + u * (1.0 / 272.0) * series);
    }
    series = 1.0 + u * (1.0 / 110.0) * (1.0 + u * (1.0 / 156.0) * series);
    series = 1.0 + u * (1.0 / 42.0) * (1.0 + u * (1.0 / 72.0) * series);
    return a * (1.0 + u * (1.0 / 6.0) * (1.0 + u * (1.0 / 20.0) * series));
}

// sin 2πx.
fn sine_of_turns(x: Quad) -> Quad {
    let y = x - floor(x + 0.5);
    return short_sine(max(min(y, 0.5 - y), -0.5 - y));
}

// cos 2πx.
fn cosine_of_turns(x: Quad) -> Quad {
    return short_sine(0.25 - abs(x - floor(x + 0.5)));
}

// One of Newton's steps towards the angle, in turns, that has this sine.
fn towards_sine(turns: Quad, sine: Quad) -> Quad {
    return turns - (short_sine(turns) - sine) / (2.0 * PI * short_sine(0.25 - turns));
}

// asin x, with x held within ±1. Past ½ it comes from the half angle, where Newton's method is fast.
fn arcsine(x: Quad) -> Quad {
    let size = min(abs(x), Quad(1.0));
    let is_large = size > Quad(0.5);
    let sine = select(size, sqrt(0.5 - 0.5 * size), is_large);
    var turns = towards_sine(towards_sine((sine + sine * sine * sine / 6.0) * (0.5 / PI), sine), sine);
    if IS_DOUBLE {
        turns = towards_sine(turns, sine);
    }
    let angle = 2.0 * PI * select(turns, 0.25 - 2.0 * turns, is_large);
    return select(angle, -angle, x < Quad());
}
