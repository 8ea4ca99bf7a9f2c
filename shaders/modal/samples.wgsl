// What the steps of a study share: samples that are drawn here, in a problem's eigenbasis.
//
// A workgroup takes one lane of one replicate, and keeps it in registers. `src/engine/modal/` has the
// formulas. The host defines:
//   WORKGROUP   threads in a workgroup; a multiple of 16
//   OWN         quads of coordinates in a thread
//   AXES        coordinates of a point, or 0 for normal scores
//   ROWS        rows of the state in a channel
//   AVERAGES, IS_NOISE_GAUSSIAN, IS_NESTEROV

struct Params {
    // Where the upload has each lane's steps, how many, and the samples that they take.
    moves: u32,
    steps: u32,
    samples: u32,
    // Where it has the factors on each coordinate's step: 0 for none, 1 for a row a lane, 2 for a row a step.
    factors: u32,
    factor_kind: u32,
    returned: u32,
    first_lane: u32,
    lanes: u32,
    first_replicate: u32,
    replicates: u32,
    seed_low: u32,
    seed_high: u32,
    // The first sample's pass and place. Without a pool or with replacement, the pass is its number.
    pass_low: u32,
    pass_high: u32,
    place: u32,
    visits: u32,
    pool: u32,
    half_bits: u32,
    one: u32,
}

const CYCLIC = 1u;
const SHUFFLED = 2u;
const REPLACED = 3u;

// Rows of QUADS quads: these, and then a wave's frequency along each axis.
@group(1) @binding(0) var<storage> distribution: array<Quad>;
const AMPLITUDES = 0u;
const TARGET = 1u;
const DRIFT = 2u;
const NOISE = 3u;
const QUARTER_TURNS = 4u;
const FREQUENCIES = 5u;
// A channel's rows: the error, its mean and any velocity, each in two parts, and then any gradient.
@group(1) @binding(1) var<storage, read_write> state: array<Quad>;

const QUADS = WORKGROUP * OWN;

fn block(number: u32, index: vec2<u32>, replicate: u32) -> vec4<u32> {
    return philox(vec4(number, index, replicate), vec2(params.seed_low, params.seed_high));
}

// The index of a dispatch's sample.
fn visit(sample: u32, replicate: u32) -> vec2<u32> {
    var passes = sample;
    var place = 0u;
    if params.visits == CYCLIC || params.visits == SHUFFLED {
        passes = (params.place + sample) / params.pool;
        place = (params.place + sample) % params.pool;
    }
    let low = params.pass_low + passes;
    let count = vec2(low, params.pass_high + u32(low < passes));
    switch params.visits {
        case CYCLIC: { return vec2(place, 0u); }
        case SHUFFLED: {
            let keys = block(ORDER_BLOCK, count, replicate);
            return vec2(shuffled(place, params.pool, params.half_bits, keys), 0u);
        }
        case REPLACED: { return vec2(picked(block(ORDER_BLOCK, count, replicate).xy, params.pool), 0u); }
        default: { return count; }
    }
}

// A quad's phases at a point, in turns. They wrap round exactly.
fn turns(quad: u32, position: array<u32, 6>) -> Quad {
    var phases = vec4<u32>(distribution[QUARTER_TURNS * QUADS + quad]) << vec4(30u);
    for (var axis = 0u; axis < AXES; axis++) {
        let frequencies = vec4<i32>(distribution[(FREQUENCIES + axis) * QUADS + quad]);
        phases += bitcast<vec4<u32>>(frequencies) * (position[axis] >> 2u);
    }
    return Quad(bitcast<vec4<i32>>(phases)) * 0x1p-32;
}

// A sample's index, and the words of its first two blocks.
struct Sample {
    index: vec2<u32>,
    replicate: u32,
    head: vec4<u32>,
    rest: vec4<u32>,
}

fn draw(sample: u32, replicate: u32) -> Sample {
    let index = visit(sample, replicate);
    var rest = vec4(0u);
    if AXES > 2u {
        rest = block(1u, index, replicate);
    }
    return Sample(index, replicate, block(0u, index, replicate), rest);
}

fn features_of(sample: Sample, quad: u32) -> Quad {
    let amplitudes = distribution[AMPLITUDES * QUADS + quad];
    if AXES == 0u {
        return normal_of(block(1u + quad, sample.index, sample.replicate)) * amplitudes;
    }
    let position = array(sample.head.z, sample.head.w, sample.rest.x, sample.rest.y, sample.rest.z, sample.rest.w);
    return sine_of_turns(turns(quad, position)) * amplitudes;
}

fn noise_of(sample: Sample) -> real {
    let noise = select(2.0 * uniform_of(sample.head).x - 1.0, normal_of(sample.head).x, IS_NOISE_GAUSSIAN);
    return distribution[NOISE * QUADS].x * noise;
}

fn add_to_state(at: u32, change: Quad) {
    let sum = add_to_split(Split(state[at], state[at + QUADS]), change, real(params.one));
    state[at] = sum.high;
    state[at + QUADS] = sum.low;
}
