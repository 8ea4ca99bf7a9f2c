// Momentum: some steps that have batches, a velocity, or a size for each coordinate.
//
// A batch may be too long for one dispatch. Its step then comes in pieces, between which the
// gradient waits in the state.

const VELOCITY = 4u;
const GRADIENT = 6u;

struct Piece {
    step: real,
    reg: real,
    share: real,
    course: real,
    momentum: real,
    // The samples of the whole batch if this piece ends it, and otherwise 0.
    batch: real,
    samples: u32,
}

fn piece_of(lane: u32, index: u32) -> Piece {
    // The maximum changes nothing. Without it lavapipe compiles the step anew for each value of `moves`.
    let at = max(params.moves + 7u * (lane * params.steps + index), lane);
    return Piece(
        upload[at], upload[at + 1u], upload[at + 2u], upload[at + 3u], upload[at + 4u], upload[at + 5u],
        u32(upload[at + 6u]),
    );
}

fn factors_of(lane: u32, index: u32, quad: u32) -> Quad {
    if params.factor_kind == 0u {
        return Quad(1.0);
    }
    let row = select(lane, lane * params.steps + index, params.factor_kind == 2u);
    let at = params.factors + 4u * (row * QUADS + quad);
    return Quad(upload[at], upload[at + 1u], upload[at + 2u], upload[at + 3u]);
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
    let first = (member * params.lanes + params.first_lane + lane) * ROWS * QUADS;

    // A dispatch's changes gather apart from what they change, where they would be rounded away.
    var errors: array<Quad, OWN>;
    var changes: array<Quad, OWN>;
    var leads: array<Quad, OWN>;
    var mean_changes: array<Quad, OWN>;
    var velocities: array<Quad, OWN>;
    var gradients: array<Quad, OWN>;
    var points: array<Quad, OWN>;
    var features: array<Quad, OWN>;
    for (var own = 0u; own < OWN; own++) {
        let at = first + own * WORKGROUP + thread;
        errors[own] = state[at];
        leads[own] = errors[own] - state[at + 2u * QUADS];
        velocities[own] = state[at + VELOCITY * QUADS];
        gradients[own] = state[at + GRADIENT * QUADS];
    }
    var drawn = 0u;
    for (var index = 0u; index < params.steps; index++) {
        let piece = piece_of(lane, index);
        for (var own = 0u; own < OWN; own++) {
            points[own] = errors[own] + changes[own];
            if IS_NESTEROV {
                let steps = piece.step * factors_of(lane, index, own * WORKGROUP + thread);
                points[own] -= steps * piece.momentum * velocities[own];
            }
        }
        for (let end = drawn + piece.samples; drawn < end; drawn++) {
            let sample = draw(drawn, params.first_replicate + member);
            var sums = Quad();
            for (var own = 0u; own < OWN; own++) {
                let quad = own * WORKGROUP + thread;
                features[own] = features_of(sample, quad);
                sums += features[own] * (points[own] - piece.course * distribution[DRIFT * QUADS + quad]);
            }
            let residual = total((sums.x + sums.y) + (sums.z + sums.w), thread, drawn) - noise_of(sample);
            for (var own = 0u; own < OWN; own++) {
                gradients[own] += residual * features[own];
            }
        }
        for (var own = 0u; own < OWN && piece.batch > 0.0; own++) {
            let quad = own * WORKGROUP + thread;
            let penalty = piece.reg * (points[own] + distribution[TARGET * QUADS + quad]);
            velocities[own] = piece.momentum * velocities[own] + gradients[own] / piece.batch + penalty;
            gradients[own] = Quad();
            changes[own] -= piece.step * factors_of(lane, index, quad) * velocities[own];
            if AVERAGES {
                mean_changes[own] += piece.share * (leads[own] + changes[own] - mean_changes[own]);
            }
        }
    }
    for (var own = 0u; own < OWN; own++) {
        let at = first + own * WORKGROUP + thread;
        add_to_state(at, changes[own]);
        add_to_state(at + 2u * QUADS, mean_changes[own]);
        state[at + VELOCITY * QUADS] = velocities[own];
        state[at + (VELOCITY + 1u) * QUADS] = Quad();
        state[at + GRADIENT * QUADS] = gradients[own];
    }
}
