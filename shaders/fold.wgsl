// Fold: moves recent terms to the compacted points that they repeat.
//
// The upload lists pairs of a compacted place and a recent term, in order. The thread at the head of a
// place's run takes all of it, so the order of additions is fixed.

struct Params {
    listed: u32,
    count: u32,
    channels: u32,
    recent_columns: u32,
    one: u32,
}

@group(1) @binding(0) var<storage, read_write> recent: array<real>;
@group(1) @binding(1) var<storage, read_write> compacted: array<real>;

fn place_of(pair: u32) -> u32 {
    return u32(upload[params.listed + 2u * pair]);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let head = thread_index(id) % params.count;
    let channel = thread_index(id) / params.count;
    let place = place_of(head);
    if channel >= params.channels || (head > 0u && place_of(head - 1u) == place) {
        return;
    }
    let high = number_at(place, channel, 2u * params.channels);
    let low = number_at(place, params.channels + channel, 2u * params.channels);
    var sum = Split(Quad(compacted[high]), Quad(compacted[low]));
    for (var pair = head; pair < params.count && place_of(pair) == place; pair++) {
        let term = u32(upload[params.listed + 2u * pair + 1u]);
        let at = number_at(term, channel, params.recent_columns);
        sum = add_to_split(sum, Quad(recent[at]), real(params.one));
        recent[at] = 0.0;
        // The host folds the sums of iterates, so they must not be projected as well.
        if params.recent_columns > params.channels {
            recent[number_at(term, params.channels + channel, params.recent_columns)] = 0.0;
        }
    }
    compacted[high] = sum.high.x;
    compacted[low] = sum.low.x;
}
