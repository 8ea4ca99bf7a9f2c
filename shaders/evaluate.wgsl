// Evaluate: Σ c_j K(x_j, x) over slices of the support. This is nearly all of the work.
//
// The host defines LANE_GROUP, the columns of coefficients that one thread sums.

struct Evaluation {
    // The quads of `queries`.
    first_quad: u32,
    quads: u32,
    // The quads of the support, and how they are shared out.
    first_column: u32,
    end_column: u32,
    slice: u32,
    slices: u32,
    // The first slice of `partials` that is free.
    first_partial: u32,
    replicates: u32,
    // How many columns of coefficients each replicate sums, and how many there are in all.
    lanes: u32,
    columns: u32,
}

@group(1) @binding(2) var<storage> coefficients: array<Quad>;
@group(1) @binding(3) var<storage, read_write> partials: array<Quad>;

fn evaluate(job: Evaluation, group: u32, thread: u32) {
    let query_groups = (job.quads + DOWN - 1u) / DOWN;
    let lane_groups = (job.lanes + LANE_GROUP - 1u) / LANE_GROUP;
    let quad = group % query_groups * DOWN + thread % DOWN;
    let slice = group / query_groups % job.slices;
    let lane_group = group / query_groups / job.slices;
    let replicate = lane_group / lane_groups;
    if replicate >= job.replicates || may_leave(quad >= job.quads) {
        return;
    }
    // The last group overlaps the one before it rather than running short.
    let own_lane = lane_group % lane_groups * LANE_GROUP;
    let first_lane = min(own_lane, job.lanes - LANE_GROUP);
    let channel = replicate * job.lanes + first_lane;
    let start = job.first_column + slice * job.slice;
    let columns = Columns(min(start + job.slice, job.end_column), replicate * DEPTH, job.replicates * DEPTH);
    choose_queries(column_at(columns, job.first_quad + min(quad, job.quads - 1u)));

    var sums: array<Quad, LANE_GROUP>;
    for (var first = start; first < columns.end; first += STRIDE) {
        let tiles = kernel_tiles(columns, first, thread);
        let own = first + own_columns(thread);
        if ACROSS == 1u || own < columns.end {
            let at = quad_at(own, channel, job.columns);
            for (var lane = 0u; lane < LANE_GROUP; lane++) {
                for (var i = 0u; i < SPAN; i++) {
                    sums[lane] = add_product(sums[lane], tiles[i], coefficients[at + lane * PANEL + i]);
                }
            }
        }
    }
    let partial = job.first_partial + slice * ACROSS + thread / DOWN;
    for (var lane = 0u; lane < LANE_GROUP; lane++) {
        if first_lane + lane >= own_lane && quad < job.quads {
            partials[(partial * job.replicates * job.lanes + channel + lane) * job.quads + quad] = sums[lane];
        }
    }
}
