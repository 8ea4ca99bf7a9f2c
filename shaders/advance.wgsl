// Advance: walks one block while it evaluates the next against the terms before both.
//
// The walk is sequential and needs few threads. As the first workgroups of the same dispatch it runs
// beside the evaluation, on every API; a dispatch of its own would stand between two barriers.
// Either part may be empty.

struct Params {
    walkers: u32,
    // Always 1, which a compiler cannot know.
    one: u32,
    @align(16) walk: Walk,
    @align(16) evaluation: Evaluation,
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, invocation: Invocation) {
    let thread = thread_of(invocation);
    let group = group_index(id);
    if group < params.walkers {
        walk(params.walk, group, thread);
    } else {
        evaluate(params.evaluation, group - params.walkers, thread);
    }
}
