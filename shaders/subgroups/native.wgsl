// Subgroups: threads that exchange registers, with no barrier.
//
// A driver picks their size for each shader, so no step may assume more than a power of two from 4.

var<private> subgroup_size: u32;

struct Invocation {
    @builtin(subgroup_size) size: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) member: u32,
}

// A thread's index in its workgroup, such that each subgroup's are consecutive. Call it first.
fn thread_of(invocation: Invocation) -> u32 {
    subgroup_size = invocation.size;
    return invocation.subgroup * invocation.size + invocation.member;
}

// The value of the member of this subgroup that has the same place in it as `thread` has in its own.
fn shuffle(value: real, thread: u32) -> real {
    return subgroupShuffle(value, thread & (subgroup_size - 1u));
}

fn shuffle_quad(value: Quad, thread: u32) -> Quad {
    return subgroupShuffle(value, thread & (subgroup_size - 1u));
}
