// Project: a projection's second product, L⁻ᵀw, which it adds to the landmarks' coefficients.
//
// The bands come last to first, so a quad's product is whole at the band that holds its own row. A
// column beyond the channels is a sum of iterates, which only the host keeps.

struct Params {
    // The band, in quads.
    first_row: u32,
    end_row: u32,
    // The quads of the landmarks that `compacted` holds, as far as the band reaches.
    first_quad: u32,
    quads: u32,
    landmarks: u32,
    channels: u32,
    columns: u32,
    parts: u32,
    // Whether later bands have been summed already.
    continues: u32,
    // Where the results get each landmark's two parts, and after all of those its sums.
    returned: u32,
    one: u32,
}

@group(1) @binding(1) var<storage> whitened: array<Quad>;
@group(1) @binding(2) var<storage, read_write> products: array<Quad>;
// The high columns, and then the low.
@group(1) @binding(3) var<storage, read_write> compacted: array<Quad>;

fn report(first: u32, width: u32, quad: u32, values: Quad) {
    for (var i = 0u; i < 4u && 4u * quad + i < params.landmarks; i++) {
        results[params.returned + first + (4u * quad + i) * width] = values[i];
    }
}

fn add_to_compacted(quad: u32, channel: u32, change: Quad) {
    let width = 2u * params.channels;
    let high = quad_at(quad - params.first_quad, channel, width);
    let low = high + params.channels * PANEL;
    let sum = add_to_split(Split(compacted[high], compacted[low]), change, real(params.one));
    compacted[high] = sum.high;
    compacted[low] = sum.low;
    report(channel, width, quad, sum.high);
    report(params.channels + channel, width, quad, sum.low);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, invocation: Invocation) {
    let thread = thread_of(invocation);
    let column = group_index(group) % params.columns;
    let share = share_of(group_index(group) / params.columns, thread, params.parts);
    let quad = params.first_quad + share.item;
    var sum = Quad();
    for (var row = max(quad, params.first_row) + share.part; row < params.end_row; row += params.parts) {
        sum += whitened[quad_at(row, column, params.columns)] * tile_at(row, quad);
    }
    sum = add_parts(sum, thread, params.parts);
    if share.part != 0u || share.item >= params.quads {
        return;
    }
    let at = quad_at(quad, column, params.columns);
    sum += select(Quad(), products[at], params.continues != 0u);
    if quad < params.first_row {
        products[at] = sum;
    } else if column < params.channels {
        add_to_compacted(quad, column, sum);
    } else {
        report(2u * params.channels * params.landmarks + column - params.channels, params.channels, quad, sum);
    }
}
