// Modal: a chunk of the recursion in a problem's eigenbasis, on samples that are drawn here.
//
// A workgroup takes one lane of one replicate, and keeps it in registers. `src/engine/modal/` has the
// formulas. The host defines:
//   WORKGROUP   threads in a workgroup; a multiple of 16
//   OWN         quads of coordinates in a thread
//   AXES        coordinates of a point, or 0 for normal scores
//   AVERAGES, IS_NOISE_GAUSSIAN

struct Params {
    // Where the upload has each lane's steps: γ, γλ, the share in the mean, and the course.
    moves: u32,
    steps: u32,
    first_lane: u32,
    lanes: u32,
    first_replicate: u32,
    replicates: u32,
    seed_low: u32,
    seed_high: u32,
    // The first step's pass and place. Without a pool or with replacement, the pass is the time.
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
// Four rows a channel: the error and its mean, each in two parts.
@group(1) @binding(1) var<storage, read_write> state: array<Quad>;

const QUADS = WORKGROUP * OWN;

var<workgroup> terms: array<real, 2u * WORKGROUP>;
var<workgroup> subtotals: array<real, 16>;

// Every thread must call it. Each array is read before the other's barrier, so calls need no third.
fn total_in_memory(term: real, thread: u32) -> real {
    terms[thread] = term;
    workgroupBarrier();
    if thread < 16u {
        var sum = real(0.0);
        for (var i = thread; i < WORKGROUP; i += 16u) {
            sum += terms[i];
        }
        subtotals[thread] = sum;
    }
    workgroupBarrier();
    var sums = Quad();
    for (var i = 0u; i < 16u; i += 4u) {
        sums += Quad(subtotals[i], subtotals[i + 1u], subtotals[i + 2u], subtotals[i + 3u]);
    }
    return (sums.x + sums.y) + (sums.z + sums.w);
}

// The same additions in the same order. A replicate that fits one subgroup needs no barrier, and any
// other needs one, since consecutive steps use different halves of `terms`.
fn total_in_subgroups(term: real, thread: u32, step: u32) -> real {
    let is_one_subgroup = WORKGROUP <= subgroup_size;
    let half = step % 2u * WORKGROUP;
    if !is_one_subgroup {
        terms[half + thread] = term;
        workgroupBarrier();
    }
    let members = min(subgroup_size, 16u);
    var sum = real(0.0);
    for (var first = 0u; first < 16u; first += members) {
        var subtotal = real(0.0);
        for (var start = 0u; start < WORKGROUP; start += 16u) {
            let other = start + first + thread % members;
            if is_one_subgroup {
                subtotal += shuffle(term, other);
            } else {
                subtotal += terms[half + other];
            }
        }
        for (var member = 0u; member < members; member += 4u) {
            sum += shuffle(subtotal, member + thread % 4u);
        }
    }
    let pair = sum + shuffle(sum, thread ^ 1u);
    return pair + shuffle(pair, thread ^ 2u);
}

fn total(term: real, thread: u32, step: u32) -> real {
    if subgroup_size == 1u {
        return total_in_memory(term, thread);
    }
    return total_in_subgroups(term, thread, step);
}

fn block(number: u32, index: vec2<u32>, replicate: u32) -> vec4<u32> {
    return philox(vec4(number, index, replicate), vec2(params.seed_low, params.seed_high));
}

// The index of the sample that a step takes.
fn visit(step: u32, replicate: u32) -> vec2<u32> {
    var passes = step;
    var place = 0u;
    if params.visits == CYCLIC || params.visits == SHUFFLED {
        passes = (params.place + step) / params.pool;
        place = (params.place + step) % params.pool;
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

fn add_to_state(at: u32, change: Quad) {
    let sum = add_to_split(Split(state[at], state[at + QUADS]), change, real(params.one));
    state[at] = sum.high;
    state[at + QUADS] = sum.low;
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3<u32>, invocation: Invocation) {
    let thread = thread_of(invocation);
    let alive = params.lanes - params.first_lane;
    let lane = group_index(group) % alive;
    let member = group_index(group) / alive;
    if member >= params.replicates {
        return;
    }
    let replicate = params.first_replicate + member;
    let first = (member * params.lanes + params.first_lane + lane) * 4u * QUADS;

    // A chunk's changes gather apart from what they change, where they would be rounded away.
    var errors: array<Quad, OWN>;
    var changes: array<Quad, OWN>;
    var leads: array<Quad, OWN>;
    var mean_changes: array<Quad, OWN>;
    var features: array<Quad, OWN>;
    for (var own = 0u; own < OWN; own++) {
        let at = first + own * WORKGROUP + thread;
        errors[own] = state[at];
        leads[own] = errors[own] - state[at + 2u * QUADS];
    }
    for (var step = 0u; step < params.steps; step++) {
        let at = params.moves + 4u * (lane * params.steps + step);
        let index = visit(step, replicate);
        let head = block(0u, index, replicate);
        var rest = vec4(0u);
        if AXES > 2u {
            rest = block(1u, index, replicate);
        }
        var sums = Quad();
        for (var own = 0u; own < OWN; own++) {
            let quad = own * WORKGROUP + thread;
            if AXES == 0u {
                features[own] = normal_of(block(1u + quad, index, replicate));
            } else {
                let position = array(head.z, head.w, rest.x, rest.y, rest.z, rest.w);
                features[own] = sine_of_turns(turns(quad, position));
            }
            features[own] *= distribution[AMPLITUDES * QUADS + quad];
            let error = errors[own] + changes[own] - upload[at + 3u] * distribution[DRIFT * QUADS + quad];
            sums += features[own] * error;
        }
        let noise = select(2.0 * uniform_of(head).x - 1.0, normal_of(head).x, IS_NOISE_GAUSSIAN);
        let prediction = total((sums.x + sums.y) + (sums.z + sums.w), thread, step);
        let gain = upload[at] * (prediction - distribution[NOISE * QUADS].x * noise);
        for (var own = 0u; own < OWN; own++) {
            let iterate = errors[own] + changes[own] + distribution[TARGET * QUADS + own * WORKGROUP + thread];
            changes[own] -= upload[at + 1u] * iterate + gain * features[own];
            if AVERAGES {
                mean_changes[own] += upload[at + 2u] * (leads[own] + changes[own] - mean_changes[own]);
            }
        }
    }
    for (var own = 0u; own < OWN; own++) {
        add_to_state(first + own * WORKGROUP + thread, changes[own]);
        add_to_state(first + own * WORKGROUP + thread + 2u * QUADS, mean_changes[own]);
    }
}
