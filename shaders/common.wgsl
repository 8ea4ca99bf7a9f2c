// The memory layout that every step shares. Each declares its own `Params`.
//
// Our shaders run without bounds checks, so a thread with no item of its own must touch nothing, or
// repeat a neighbour's reads.

// A list of items of `width` numbers is cut into panels of this many quads, and a panel holds a row
// of quads for each of those numbers. Neighbouring threads then read neighbouring addresses.
const PANEL = 16u;
// Threads in a workgroup, in the steps that have no tile.
const THREADS = 256u;
// Workgroups in a row of a dispatch's grid.
const GRID_WIDTH = 32768u;

@group(0) @binding(0) var<uniform> params: Params;
// All that the host sent with these dispatches, and all that goes back to it, item after item.
@group(0) @binding(1) var<storage> upload: array<real>;
@group(0) @binding(2) var<storage, read_write> results: array<real>;

fn quad_at(quad: u32, row: u32, width: u32) -> u32 {
    return (quad / PANEL * width + row) * PANEL + quad % PANEL;
}

fn number_at(item: u32, row: u32, width: u32) -> u32 {
    return 4u * quad_at(item / 4u, row, width) + item % 4u;
}

fn group_index(group: vec3<u32>) -> u32 {
    return group.y * GRID_WIDTH + group.x;
}

fn thread_index(id: vec3<u32>) -> u32 {
    return id.y * GRID_WIDTH * THREADS + id.x;
}

fn items_of(quad: u32) -> vec4<u32> {
    return 4u * quad + vec4(0u, 1u, 2u, 3u);
}

// sum + tile · c, as one multiply-add a pair.
fn add_product(sum: Quad, tile: Tile, c: Quad) -> Quad {
    let half = fma(tile[1], c.yyyy, fma(tile[0], c.xxxx, sum));
    return fma(tile[3], c.wwww, fma(tile[2], c.zzzz, half));
}

// a + b, rounded on its own: a compiler can neither fuse nor regroup it, as it cannot know `one`.
fn add_exactly(a: Quad, b: Quad, one: real) -> Quad {
    return fma(a, Quad(one), b);
}

// A number in two parts, for one that adds up many small changes.
struct Split {
    high: Quad,
    low: Quad,
}

// Knuth's two-sum. `one` comes from the host.
fn add_to_split(value: Split, change: Quad, one: real) -> Split {
    let small = add_exactly(value.low, change, one);
    let high = add_exactly(value.high, small, one);
    let taken = add_exactly(high, -value.high, one);
    let kept = add_exactly(high, -taken, one);
    let lost = add_exactly(value.high, -kept, one) + add_exactly(small, -taken, one);
    return Split(high, low_part(lost, high));
}
