// Random words as a function of a counter: the twin of `src/engine/modal/counter.rs`.

const MULTIPLIERS = vec2(0xD2511F53u, 0xCD9E8D57u);
const KEY_STEPS = vec2(0x9E3779B9u, 0xBB67AE85u);
const ORDER_BLOCK = 0xffffffffu;

// The high words of two products.
fn high_words(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    let shift = vec2(16u);
    let mask = vec2(0xffffu);
    let middle = (a >> shift) * (b & mask) + (((a & mask) * (b & mask)) >> shift);
    let carried = (a & mask) * (b >> shift) + (middle & mask);
    return (a >> shift) * (b >> shift) + (middle >> shift) + (carried >> shift);
}

fn philox_round(words: vec4<u32>, key: vec2<u32>) -> vec4<u32> {
    let mixed = high_words(MULTIPLIERS, words.xz).yx ^ words.yw ^ key;
    let low = MULTIPLIERS * words.xz;
    return vec4(mixed.x, low.y, mixed.y, low.x);
}

// Rounds are written out, since some drivers limit the trips of all of an invocation's loops.
fn five_rounds(words: vec4<u32>, key: vec2<u32>) -> vec4<u32> {
    let two = philox_round(philox_round(words, key), key + KEY_STEPS);
    let third_key = key + KEY_STEPS + KEY_STEPS;
    let four = philox_round(philox_round(two, third_key), third_key + KEY_STEPS);
    return philox_round(four, third_key + KEY_STEPS + KEY_STEPS);
}

fn philox(counter: vec4<u32>, key: vec2<u32>) -> vec4<u32> {
    return five_rounds(five_rounds(counter, key), key + vec2(0x1715609Du, 0xA9066899u));
}

// The middle of one of 2^23 equal parts of (0, 1).
fn uniform_of(words: vec4<u32>) -> Quad {
    return (Quad(words >> vec4(9u)) + 0.5) * 0x1p-23;
}

// Two pairs of normal scores, by the method of Box and Muller.
fn normal_of(words: vec4<u32>) -> Quad {
    let u = uniform_of(words);
    return sqrt(-2.0 * logarithm(u.xxzz)) * cosine_of_turns(u.yyww - Quad(0.0, 0.25, 0.0, 0.25));
}

fn feistel_round(halves: vec2<u32>, key: u32, half_bits: u32) -> vec2<u32> {
    let mixed = (halves.y ^ key) * MULTIPLIERS.x;
    return vec2(halves.y, halves.x ^ (((mixed ^ (mixed >> 15u)) * MULTIPLIERS.y) >> (32u - half_bits)));
}

fn four_feistel_rounds(halves: vec2<u32>, keys: vec4<u32>, half_bits: u32) -> vec2<u32> {
    let two = feistel_round(feistel_round(halves, keys.x, half_bits), keys.y, half_bits);
    return feistel_round(feistel_round(two, keys.z, half_bits), keys.w, half_bits);
}

// A permutation of the pool. The loop ends, since it follows a cycle that began within the pool.
fn shuffled(start: u32, pool: u32, half_bits: u32, keys: vec4<u32>) -> u32 {
    var halves = vec2(start >> half_bits, start & ((1u << half_bits) - 1u));
    loop {
        halves = four_feistel_rounds(four_feistel_rounds(halves, keys, half_bits), ~keys, half_bits);
        continuing { break if ((halves.x << half_bits) | halves.y) < pool; }
    }
    return (halves.x << half_bits) | halves.y;
}

// A place in the pool, from a fraction of two words.
fn picked(words: vec2<u32>, pool: u32) -> u32 {
    let high = high_words(words, vec2(pool));
    return high.x + u32(words.x * pool + high.y < high.y);
}
