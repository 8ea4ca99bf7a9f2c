// The sum of one term from each thread of a workgroup, in the same order on every path.

var<workgroup> terms: array<real, 2u * WORKGROUP>;
var<workgroup> subtotals: array<real, 16>;

// Every thread must call it. Each array is read before the other's barrier, so calls need no third.
fn total_in_memory(term: real, thread: u32) -> real {
    terms[thread] = term;
    workgroupBarrier();
    if thread < 16u {
        var sum = real(0.0);
        for (var i = thread; i < WORKGROUP; i += 16u) {
            sum += terms[i];
        }
        subtotals[thread] = sum;
    }
    workgroupBarrier();
    var sums = Quad();
    for (var i = 0u; i < 16u; i += 4u) {
        sums += Quad(subtotals[i], subtotals[i + 1u], subtotals[i + 2u], subtotals[i + 3u]);
    }
    return (sums.x + sums.y) + (sums.z + sums.w);
}

// The same additions in the same order. A replicate that fits one subgroup needs no barrier, and any
// other needs one, since consecutive calls use different halves of `terms`.
fn total_in_subgroups(term: real, thread: u32, turn: u32) -> real {
    let is_one_subgroup = WORKGROUP <= subgroup_size;
    let half = turn % 2u * WORKGROUP;
    if !is_one_subgroup {
        terms[half + thread] = term;
        workgroupBarrier();
    }
    let members = min(subgroup_size, 16u);
    var sum = real(0.0);
    for (var first = 0u; first < 16u; first += members) {
        var subtotal = real(0.0);
        for (var start = 0u; start < WORKGROUP; start += 16u) {
            let other = start + first + thread % members;
            if is_one_subgroup {
                subtotal += shuffle(term, other);
            } else {
                subtotal += terms[half + other];
            }
        }
        for (var member = 0u; member < members; member += 4u) {
            sum += shuffle(subtotal, member + thread % 4u);
        }
    }
    let pair = sum + shuffle(sum, thread ^ 1u);
    return pair + shuffle(pair, thread ^ 2u);
}

fn total(term: real, thread: u32, turn: u32) -> real {
    if subgroup_size == 1u {
        return total_in_memory(term, thread);
    }
    return total_in_subgroups(term, thread, turn);
}
