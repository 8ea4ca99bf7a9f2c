// Adds up the slices' partial sums, as a tree whose shape depends only on their number.

@group(0) @binding(1) var<storage> partials: array<Quad>;
@group(0) @binding(2) var<storage, read_write> sums: array<Quad>;

// A workgroup takes this many quads, and gives each this many threads.
const WIDTH = 4u;
const PARTS = 64u;

var<workgroup> parts: array<array<Quad, WIDTH>, PARTS>;

@compute @workgroup_size(WIDTH, PARTS)
fn main(@builtin(local_invocation_id) local: vec3<u32>, @builtin(workgroup_id) group: vec3<u32>) {
    let quad = group.x * WIDTH + local.x;
    let at = group.y * QUADS + quad;
    let part = local.y;
    var sum = Quad();
    if has_new_rows(quad) {
        for (var slice = part; slice < params.slices; slice += PARTS) {
            sum += partials[slice * CHANNELS * QUADS + at];
        }
    }
    parts[part][local.x] = sum;
    for (var half = PARTS / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if part < half {
            sum += parts[part + half][local.x];
            parts[part][local.x] = sum;
        }
    }
    if part == 0u {
        sums[at] = select(Quad(), sums[at], params.continues != 0u) + sum;
    }
}
