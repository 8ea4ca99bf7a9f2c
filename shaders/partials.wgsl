// Sums at a block of queries, as a few partial sums that their reader adds up.
//
// Each is a list in panels, with a row for each column of coefficients. The step declares `partials`.

struct Partials {
    // In quads.
    first: u32,
    apart: u32,
    count: u32,
    columns: u32,
}

fn partial_at(sums: Partials, partial: u32, quad: u32, column: u32) -> u32 {
    return sums.first + partial * sums.apart + quad_at(quad, column, sums.columns);
}

// Every `step`-th partial sum from `first` on, added in order.
fn add_partials(sums: Partials, quad: u32, column: u32, first: u32, step: u32) -> Quad {
    var sum = Quad();
    for (var partial = first; partial < sums.count; partial += step) {
        sum += partials[partial_at(sums, partial, quad, column)];
    }
    return sum;
}
