// Walk: the recursion itself, through the new rows of a block, in one workgroup for each channel.
//
// Each thread owns four samples. In its turn it takes their residuals in order and publishes their
// coefficients, and every later thread corrects its sums with them. Rows before `first_row` have
// their coefficients already, so a block gives the same bits however it is fed.

struct Walk {
    first_row: u32,
    end_row: u32,
    // Where the feed has the new rows' factors and then the loss's bounds, and where their outcomes go.
    factors: u32,
    found: u32,
    // The quad of `coefficients` at which the block begins, and the columns there.
    block_start: u32,
    columns: u32,
    block_quads: u32,
    channels: u32,
    lanes: u32,
}

@group(1) @binding(4) var<storage> gram: array<Tile>;
@group(1) @binding(5) var<storage> block_sums: array<Quad>;

// The turns whose tiles are fetched together, so that they wait for memory once.
const TURNS = 4u;

var<workgroup> published: array<Quad, 256u>;

// The residual's part in the new coefficient: the one place where the loss comes in.
fn increment(y: real, scale: real, gain: real, sum: real, bounds: vec2<real>) -> real {
    return gain * clamp(fma(-scale, sum, y), bounds.x, bounds.y);
}

// One of the factors of four rows.
fn factor(at: vec4<u32>) -> Quad {
    return Quad(feed[at.x], feed[at.y], feed[at.z], feed[at.w]);
}

fn report(at: u32, is_new: bool, sum: real, found: real) {
    if is_new {
        outcomes[at] = sum;
        outcomes[at + 1u] = found;
    }
}

fn walk(job: Walk, channel: u32, thread: u32) {
    let old_quads = job.first_row / 4u;
    let quads = (job.end_row + 3u) / 4u;
    let last = job.factors + 4u * (job.end_row - job.first_row) * job.channels;
    let bounds = vec2(feed[last], feed[last + 1u]);
    for (var quad = thread; quad < old_quads; quad += WORKGROUP) {
        published[quad] = coefficients[quad_at(job.block_start + quad, channel, job.columns)];
    }
    for (var first = old_quads; first < quads; first += WORKGROUP) {
        let is_owner = first + thread < quads;
        let quad = min(first + thread, quads - 1u);
        let rows = items_of(quad);
        let is_old = rows < vec4(job.first_row);
        let is_new = !is_old & (rows < vec4(job.end_row)) & vec4(is_owner);
        let samples = clamp(rows, vec4(job.first_row), vec4(job.end_row - 1u)) - job.first_row;
        let steps = samples * job.channels + channel;
        let y = factor(job.factors + 4u * steps);
        let scale = factor(job.factors + 4u * steps + 1u);
        let gain = factor(job.factors + 4u * steps + 2u);
        let tiles = channel / job.lanes * job.block_quads * job.block_quads + quad;

        var c = Quad();
        if any(is_old) {
            c = select(c, coefficients[quad_at(job.block_start + quad, channel, job.columns)], is_old);
        }
        // The block's own part is summed apart, since it is small beside the rest.
        var sum = block_sums[quad_at(quad, channel, job.channels)];
        var own = Quad();
        workgroupBarrier();
        for (var turn = 0u; turn < first && is_owner; turn++) {
            own = add_product(own, gram[tiles + turn * job.block_quads], published[turn]);
        }
        for (var start = first; start < min(first + WORKGROUP, quads); start += TURNS) {
            var fetched: array<Tile, TURNS>;
            if is_owner && start <= quad {
                for (var i = 0u; i < TURNS; i++) {
                    fetched[i] = gram[tiles + min(start + i, quad) * job.block_quads];
                }
            }
            for (var i = 0u; i < TURNS; i++) {
                let tile = fetched[i];
                if is_owner && start + i == quad {
                    sum.x += own.x;
                    c.x = select(c.x, increment(y.x, scale.x, gain.x, sum.x, bounds), is_new.x);
                    own = fma(tile[0], c.xxxx, own);
                    sum.y += own.y;
                    c.y = select(c.y, increment(y.y, scale.y, gain.y, sum.y, bounds), is_new.y);
                    own = fma(tile[1], c.yyyy, own);
                    sum.z += own.z;
                    c.z = select(c.z, increment(y.z, scale.z, gain.z, sum.z, bounds), is_new.z);
                    own = fma(tile[2], c.zzzz, own);
                    sum.w += own.w;
                    c.w = select(c.w, increment(y.w, scale.w, gain.w, sum.w, bounds), is_new.w);
                    published[quad] = c;
                }
                workgroupBarrier();
                if is_owner && start + i < quad {
                    own = add_product(own, tile, published[start + i]);
                }
            }
        }
        let found = job.found + 2u * steps;
        report(found.x, is_new.x, sum.x, c.x);
        report(found.y, is_new.y, sum.y, c.y);
        report(found.z, is_new.z, sum.z, c.z);
        report(found.w, is_new.w, sum.w, c.w);
    }
}
