// Sums that several threads share, added as a tree whose shape depends only on their number.

var<workgroup> shares: array<Quad, THREADS>;

// A thread's part in one of the items that its workgroup takes.
struct Share {
    item: u32,
    part: u32,
}

// `parts` is a power of two.
fn share_of(group: u32, thread: u32, parts: u32) -> Share {
    let items = THREADS / parts;
    return Share(group * items + thread % items, thread / items);
}

// Every thread must call it. Those with part 0 get their item's total.
fn add_parts(own: Quad, thread: u32, parts: u32) -> Quad {
    var sum = own;
    shares[thread] = sum;
    for (var half = THREADS / 2u; half >= THREADS / parts; half /= 2u) {
        if half < subgroup_size {
            sum += shuffle_quad(sum, thread + half);
            continue;
        }
        workgroupBarrier();
        if thread < half {
            sum += shares[thread + half];
            shares[thread] = sum;
        }
    }
    return sum;
}
