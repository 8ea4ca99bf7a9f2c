// The portable path, on which each thread is a subgroup of its own.

const subgroup_size = 1u;

struct Invocation {
    @builtin(local_invocation_index) index: u32,
}

fn thread_of(invocation: Invocation) -> u32 {
    return invocation.index;
}

fn shuffle(value: real, thread: u32) -> real {
    return value;
}

fn shuffle_quad(value: Quad, thread: u32) -> Quad {
    return value;
}
