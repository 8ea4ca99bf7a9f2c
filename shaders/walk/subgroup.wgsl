// Turns through registers, with a barrier for each subgroup.

const TURNS = 2u;

// One subgroup's turns. Every member resolves at each, so that none of them branches before a shuffle.
fn take_subgroup_turns(samples: Samples, earlier: Quad, first: u32, end: u32) -> Found {
    var own = earlier;
    var found = Found();
    var next = fetch(samples, first);
    for (var start = first; start < end; start += TURNS) {
        var tiles = next;
        next = fetch(samples, start + TURNS);
        for (var i = 0u; i < TURNS; i++) {
            let resolved = resolve(samples, own, tiles[i]);
            let is_own_turn = start + i == samples.quad;
            found.sum = select(found.sum, resolved.sum, is_own_turn);
            found.c = select(found.c, resolved.c, is_own_turn);
            own = add_product(own, tiles[i], shuffle_quad(resolved.c, start + i - first));
        }
    }
    return found;
}

// Every thread must call it.
fn take_turns(samples: Samples, earlier: Quad, first: u32, end: u32, thread: u32) -> Found {
    let own_start = first + thread / subgroup_size * subgroup_size;
    var own = earlier;
    var found = Found();
    for (var start = first; start < end; start += subgroup_size) {
        let stop = min(start + subgroup_size, end);
        if start == own_start {
            found = take_subgroup_turns(samples, own, start, stop);
            if samples.is_owner {
                published[samples.quad] = found.c;
            }
        }
        workgroupBarrier();
        if samples.is_owner && start < own_start {
            own = add_published(samples, own, start, stop);
        }
    }
    return found;
}
