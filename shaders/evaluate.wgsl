// Evaluate: Σ c_j K(x_j, x) over slices of the support. This is nearly all of the work.
//
// One thread sums a whole slice for a query, term after term, so the tile's shape changes no bit.
// The host defines LANE_GROUP, the columns of coefficients that one thread sums.

struct Evaluation {
    // One for each slice.
    sums: Partials,
    // The quad of `queries` at which their block begins, and those of the queries within it.
    block_start: u32,
    first_quad: u32,
    quads: u32,
    // The quads of `coefficients`, and how many of them make a slice.
    first_column: u32,
    end_column: u32,
    slice: u32,
    // How many quads further on their points lie in `support`; whole panels.
    points_ahead: u32,
    replicates: u32,
    // How many columns of coefficients each replicate sums, and how many there are in all.
    lanes: u32,
    columns: u32,
}

// Never written through this name, but a walk beside the evaluation may append to the same buffer.
@group(1) @binding(2) var<storage, read_write> coefficients: array<Quad>;
@group(1) @binding(3) var<storage, read_write> partials: array<Quad>;

fn evaluate(job: Evaluation, group: u32, thread: u32) {
    let query_groups = (job.quads + HEIGHT - 1u) / HEIGHT;
    let slice_groups = (job.sums.count + ACROSS - 1u) / ACROSS;
    let lane_groups = (job.lanes + LANE_GROUP - 1u) / LANE_GROUP;
    let top = job.first_quad + group % query_groups * HEIGHT;
    let first_slice = group / query_groups % slice_groups * ACROSS;
    let lane_group = group / query_groups / slice_groups;
    let replicate = lane_group / lane_groups;
    let end_quad = job.first_quad + job.quads;
    if replicate >= job.replicates || may_leave(own_query(top, 0u, thread) >= end_quad) {
        return;
    }
    // The last group overlaps the one before it rather than running short.
    let own_lane = lane_group % lane_groups * LANE_GROUP;
    let first_lane = min(own_lane, job.lanes - LANE_GROUP);
    let channel = replicate * job.lanes + first_lane;
    let inputs = inputs_of(replicate, job.replicates);
    choose_queries(Run(job.block_start + top, job.block_start + end_quad, inputs), thread);

    let start = job.first_column + first_slice * job.slice;
    var sums: array<Quad, QUERIES * LANE_GROUP>;
    for (var first = start; first < min(start + job.slice, job.end_column); first += SPAN) {
        let points = Run(job.points_ahead + first, job.points_ahead + job.end_column, inputs);
        let tiles = kernel_tiles(points, job.slice, thread);
        let own = own_points(first, job.slice, thread);
        if ACROSS == 1u || own < job.end_column {
            let at = quad_at(own, channel, job.columns);
            for (var lane = 0u; lane < LANE_GROUP; lane++) {
                for (var i = 0u; i < SPAN; i++) {
                    let c = coefficients[at + lane * PANEL + i];
                    for (var q = 0u; q < QUERIES; q++) {
                        let sum = q * LANE_GROUP + lane;
                        sums[sum] = add_product(sums[sum], tiles[q * SPAN + i], c);
                    }
                }
            }
        }
    }

    let slice = own_points(first_slice, 1u, thread);
    for (var q = 0u; q < QUERIES; q++) {
        let quad = own_query(top, q, thread);
        let half_norms = own_half_norms(q, thread);
        for (var lane = 0u; lane < LANE_GROUP; lane++) {
            if first_lane + lane >= own_lane && quad < end_quad && slice < job.sums.count {
                let at = partial_at(job.sums, slice, quad, channel + lane);
                partials[at] = with_query_factor(sums[q * LANE_GROUP + lane], half_norms);
            }
        }
    }
}
