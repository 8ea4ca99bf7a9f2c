// Resolve and append: the recursion itself, one workgroup a channel.
//
// Each thread owns four samples. In its turn it takes their residuals in order and publishes their
// coefficients, and every later thread corrects its sums with them. Rows before `first_row` already
// have their coefficients, so a block gives the same bits however it is fed.

@group(0) @binding(1) var<storage> factors: array<Factors>;
@group(0) @binding(2) var<storage> gram: array<Tile>;
@group(0) @binding(3) var<storage> sums: array<Quad>;
@group(0) @binding(4) var<storage, read_write> coefficients: array<Quad>;
@group(0) @binding(5) var<storage, read_write> outcomes: array<Quad>;

var<workgroup> published: array<Quad, QUADS>;

@compute @workgroup_size(QUADS)
fn main(@builtin(local_invocation_index) quad: u32, @builtin(workgroup_id) group: vec3<u32>) {
    let channel = group.x;
    let rows = rows_of(quad);
    let is_old = rows < vec4(params.first_row);
    let is_new = !is_old & (rows < vec4(params.end_row));
    let own = coefficient_at(params.block_start + quad, channel);
    let plan = factors[channel * QUADS + quad];
    let tiles = channel / LANES * QUADS * QUADS + quad;

    var increments = select(Quad(), coefficients[own], is_old);
    var sum = sums[channel * QUADS + quad];
    var sum_before = Quad();
    var tile = gram[tiles];
    for (var turn = 0u; 4u * turn < params.end_row; turn++) {
        let is_waiting = turn < quad && any(is_new);
        // Fetched a turn early, so that the load overlaps the wait.
        var next = tile;
        if is_waiting {
            next = gram[tiles + (turn + 1u) * QUADS];
        }
        if turn == quad {
            for (var j = 0u; j < 4u; j++) {
                sum_before[j] = sum[j];
                if is_new[j] {
                    increments[j] = plan.gain[j] * (plan.y[j] - plan.scale[j] * sum[j]);
                }
                sum += tile[j] * increments[j];
            }
            published[quad] = increments;
        }
        workgroupBarrier();
        if is_waiting {
            sum += tile * published[turn];
        }
        tile = next;
    }

    coefficients[own] = increments;
    let outcome = (params.slot * CHANNELS + channel) * 2u * QUADS + quad;
    outcomes[outcome] = sum_before;
    outcomes[outcome + QUADS] = increments;
}
