// Types and memory layout, shared by every step.
//
// The host puts a precision and these constants first:
//   BLOCK        samples in a block
//   DEPTH        numbers in an encoded input
//   REPLICATES   independent streams; LANES: recursions that share one stream's inputs
//   LANE_GROUP   lanes that one thread sums
//   SPAN         quads of the support that one thread holds at once
//   WORKGROUP    threads in a workgroup
//   FORMULA      how two encoded inputs give their measure
//   NEGLIGIBLE   a size below which a rescaled coefficient becomes zero

// One number from each of four consecutive samples.
alias Quad = vec4<real>;
// Kernel values: column j holds four queries against support point j.
alias Tile = mat4x4<real>;

const PI = 3.141592653589793;
const LN_2 = 0.6931471805599453;

const QUADS = BLOCK / 4u;
const CHANNELS = REPLICATES * LANES;
// Arrays of samples are cut into panels of this many quads, and a panel holds one row of quads for
// each coordinate. Neighbouring threads then read neighbouring addresses.
const PANEL = 16u;

struct Params {
    // The rows of the block that are new.
    first_row: u32,
    end_row: u32,
    // The quad at which the block begins in its buffers.
    block_start: u32,
    // The quads of the support to reduce, and how they are shared out.
    first_column: u32,
    end_column: u32,
    slice: u32,
    slices: u32,
    // Whether earlier columns have already been summed.
    continues: u32,
    // How many coefficients to rescale.
    count: u32,
    // Where in `outcomes` this segment's results go.
    slot: u32,
    // Always 0, which a compiler cannot know.
    zero: u32,
}

@group(0) @binding(0) var<uniform> params: Params;

// Coordinate k of these inputs lies k · PANEL further on.
fn input_at(quad: u32, replicate: u32) -> u32 {
    return (quad / PANEL * REPLICATES + replicate) * DEPTH * PANEL + quad % PANEL;
}

fn coefficient_at(quad: u32, channel: u32) -> u32 {
    return (quad / PANEL * CHANNELS + channel) * PANEL + quad % PANEL;
}

// The host's plan for four samples of one channel.
struct Factors {
    y: Quad,
    scale: Quad,
    gain: Quad,
    rescale: Quad,
}

fn rows_of(quad: u32) -> vec4<u32> {
    return 4u * quad + vec4(0u, 1u, 2u, 3u);
}

fn has_new_rows(quad: u32) -> bool {
    return 4u * quad + 3u >= params.first_row && 4u * quad < params.end_row;
}
