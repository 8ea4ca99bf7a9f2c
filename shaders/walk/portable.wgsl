// Turns through workgroup memory, with a barrier for each thread.

const TURNS = 4u;

// Every thread must call it.
fn take_turns(samples: Samples, earlier: Quad, first: u32, end: u32, thread: u32) -> Found {
    var own = earlier;
    var found = Found();
    for (var start = first; start < end; start += TURNS) {
        var tiles: array<Tile, TURNS>;
        if samples.is_owner && start <= samples.quad {
            tiles = fetch(samples, start);
        }
        for (var i = 0u; i < TURNS; i++) {
            if samples.is_owner && start + i == samples.quad {
                found = resolve(samples, own, tiles[i]);
                published[samples.quad] = found.c;
            }
            workgroupBarrier();
            if samples.is_owner && start + i < samples.quad {
                own = add_product(own, tiles[i], published[start + i]);
            }
        }
    }
    return found;
}
