// Long inputs: a workgroup brings STAGE coordinates of its queries and points into its own memory at a
// time, each number once. The host defines STAGE, which is even.
//
// `staged.wgsl` or `matrix.wgsl` keeps and multiplies them. Each thread fetches rows of one quad of
// queries, and of one of points. The i-th quads of all spans are staged side by side.

// How many rows the workgroup fetches at once.
const QUERY_ROWS = WORKGROUP / HEIGHT;
const POINT_ROWS = WORKGROUP / STRIDE;

// Every thread helps to fetch, so none may leave.
fn may_leave(is_idle: bool) -> bool {
    return false;
}

fn choose_queries(run: Run, thread: u32) {
    query_run = run;
}

// Where the quads that a thread fetches begin, in `queries` and in `support`.
fn fetched_by(points: Run, apart: u32, thread: u32) -> vec2<u32> {
    let place = thread % STRIDE;
    let point = points.first + place % ACROSS * apart + place / ACROSS;
    return vec2(input_at(query_run, query_run.first + thread % HEIGHT), input_at(points, point));
}

// Coordinates beyond the last are 0 on both sides, which adds nothing to a measure.
fn stage(first: u32, fetched: vec2<u32>, thread: u32) {
    workgroupBarrier();
    for (var turn = 0u; turn < STAGE; turn += QUERY_ROWS) {
        let row = turn + thread / HEIGHT;
        if row < STAGE {
            let value = queries[fetched.x + min(first + row, DEPTH - 1u) * PANEL];
            stage_queries(row, thread % HEIGHT, select(Quad(), value, first + row < DEPTH));
        }
    }
    for (var turn = 0u; turn < STAGE; turn += POINT_ROWS) {
        let row = turn + thread / STRIDE;
        if row < STAGE {
            let value = support[fetched.y + min(first + row, DEPTH - 1u) * PANEL];
            stage_points(row, thread % STRIDE, select(Quad(), value, first + row < DEPTH));
        }
    }
    workgroupBarrier();
}

// One of a thread's tiles before any coordinate.
fn first_tile(points: Run, apart: u32, q: u32, i: u32, thread: u32) -> Tile {
    let at = input_at(points, own_points(points.first, apart, thread) + i);
    return first_terms(own_half_norms(q, thread), support[at]);
}
