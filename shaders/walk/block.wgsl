// Walk: the recursion itself, through the new rows of a block, in one workgroup for each channel.
//
// Each thread owns four samples. In its turn it takes their residuals in order, and every later thread
// corrects its sums with their coefficients: `portable.wgsl` or `subgroup.wgsl` passes them on. Both
// add the terms in the samples' order, and rows before `first_row` have their coefficients already, so
// a block gives the same bits on either, however it is fed.

struct Walk {
    // The function before the block at the block's rows.
    sums: Partials,
    first_row: u32,
    end_row: u32,
    // Where the upload has the new rows' factors and then the loss's bounds, and where their results go.
    factors: u32,
    found: u32,
    // The quad of `appended` at which the block begins, and the columns there. One beyond the channels
    // holds a channel's offsets in the sum of iterates.
    block_start: u32,
    columns: u32,
    // The block's place among the Gram matrices.
    matrix: u32,
    block_quads: u32,
    replicates: u32,
    lanes: u32,
}

@group(1) @binding(4) var<storage> gram: array<Tile>;
@group(1) @binding(5) var<storage, read_write> appended: array<Quad>;

var<workgroup> published: array<Quad, 256u>;

// A thread's four samples. One that owns none repeats the last thread's, and writes nothing.
struct Samples {
    quad: u32,
    is_owner: bool,
    is_new: vec4<bool>,
    y: Quad,
    scale: Quad,
    gain: Quad,
    bounds: vec2<real>,
    // The function before the block at them, and the coefficients of any that are old.
    known: Found,
    // Their first tile of `gram`, and how far it is to the next.
    tiles: u32,
    apart: u32,
}

struct Found {
    sum: Quad,
    c: Quad,
}

// The residual's part in the new coefficient: the one place where the loss comes in.
fn increment(y: real, scale: real, gain: real, sum: real, bounds: vec2<real>) -> real {
    return gain * clamp(fma(-scale, sum, y), bounds.x, bounds.y);
}

// A thread's turn. `earlier` is the block's own part in its sums, which is small beside the rest.
fn resolve(it: Samples, earlier: Quad, tile: Tile) -> Found {
    var sum = it.known.sum;
    var c = it.known.c;
    var own = earlier;
    sum.x += own.x;
    c.x = select(c.x, increment(it.y.x, it.scale.x, it.gain.x, sum.x, it.bounds), it.is_new.x);
    own = fma(tile[0], c.xxxx, own);
    sum.y += own.y;
    c.y = select(c.y, increment(it.y.y, it.scale.y, it.gain.y, sum.y, it.bounds), it.is_new.y);
    own = fma(tile[1], c.yyyy, own);
    sum.z += own.z;
    c.z = select(c.z, increment(it.y.z, it.scale.z, it.gain.z, sum.z, it.bounds), it.is_new.z);
    own = fma(tile[2], c.zzzz, own);
    sum.w += own.w;
    c.w = select(c.w, increment(it.y.w, it.scale.w, it.gain.w, sum.w, it.bounds), it.is_new.w);
    return Found(sum, c);
}

// The tiles of TURNS turns, which then wait for memory only once.
fn fetch(samples: Samples, first: u32) -> array<Tile, TURNS> {
    var tiles: array<Tile, TURNS>;
    for (var i = 0u; i < TURNS; i++) {
        tiles[i] = gram[samples.tiles + min(first + i, samples.quad) * samples.apart];
    }
    return tiles;
}

// Adds the terms that these turns have published. Four turns wait for memory together.
fn add_published(samples: Samples, earlier: Quad, first: u32, end: u32) -> Quad {
    var own = earlier;
    for (var start = first; start < end; start += 4u) {
        for (var i = 0u; i < 4u; i++) {
            let turn = min(start + i, end - 1u);
            let c = select(Quad(), published[turn], start + i < end);
            own = add_product(own, gram[samples.tiles + turn * samples.apart], c);
        }
    }
    return own;
}

// One of the factors of four rows.
fn factor(at: vec4<u32>) -> Quad {
    return Quad(upload[at.x], upload[at.y], upload[at.z], upload[at.w]);
}

fn report(at: u32, is_new: bool, sum: real, c: real) {
    if is_new {
        results[at] = sum;
        results[at + 1u] = c;
    }
}

fn walk(job: Walk, channel: u32, thread: u32) {
    let channels = job.replicates * job.lanes;
    let old_quads = job.first_row / 4u;
    let quads = (job.end_row + 3u) / 4u;
    let last = job.factors + 4u * (job.end_row - job.first_row) * channels;
    for (var quad = thread; quad < old_quads; quad += WORKGROUP) {
        published[quad] = appended[quad_at(job.block_start + quad, channel, job.columns)];
    }
    for (var first = old_quads; first < quads; first += WORKGROUP) {
        let is_owner = first + thread < quads;
        let quad = min(first + thread, quads - 1u);
        let rows = items_of(quad);
        let is_old = rows < vec4(job.first_row);
        let is_new = !is_old & (rows < vec4(job.end_row)) & vec4(is_owner);
        let steps = (clamp(rows, vec4(job.first_row), vec4(job.end_row - 1u)) - job.first_row) * channels + channel;
        let factors = job.factors + 4u * steps;
        let at = quad_at(job.block_start + quad, channel, job.columns);
        let matrix = job.matrix * job.replicates + channel / job.lanes;
        let samples = Samples(
            quad,
            is_owner,
            is_new,
            factor(factors),
            factor(factors + 1u),
            factor(factors + 2u),
            vec2(upload[last], upload[last + 1u]),
            Found(add_partials(job.sums, quad, channel, 0u, 1u), select(Quad(), appended[at], is_old)),
            matrix * job.block_quads * job.block_quads + quad,
            job.block_quads,
        );
        workgroupBarrier();
        let earlier = add_published(samples, Quad(), 0u, select(0u, first, is_owner));
        let found = take_turns(samples, earlier, first, min(first + WORKGROUP, quads), thread);

        let reported = job.found + 2u * steps;
        report(reported.x, is_new.x, found.sum.x, found.c.x);
        report(reported.y, is_new.y, found.sum.y, found.c.y);
        report(reported.z, is_new.z, found.sum.z, found.c.z);
        report(reported.w, is_new.w, found.sum.w, found.c.w);
        if is_owner {
            appended[at] = found.c;
        }
        if is_owner && job.columns > channels {
            let offsets = at + channels * PANEL;
            appended[offsets] = select(found.c * factor(factors + 3u), appended[offsets], is_old);
        }
    }
    // The rest of the last panel becomes 0, so that it can be summed whole.
    if thread < (PANEL - quads % PANEL) % PANEL {
        for (var column = channel; column < job.columns; column += channels) {
            appended[quad_at(job.block_start + quads + thread, column, job.columns)] = Quad();
        }
    }
}
