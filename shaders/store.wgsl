// Store: hands some of each item's numbers to the host.

struct Params {
    returned: u32,
    first: u32,
    count: u32,
    width: u32,
    first_row: u32,
    rows: u32,
}

@group(1) @binding(0) var<storage> panels: array<real>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let item = thread_index(id) / params.rows;
    let row = params.first_row + thread_index(id) % params.rows;
    if item < params.count {
        let value = panels[number_at(params.first + item, row, params.width)];
        results[params.returned + thread_index(id)] = value;
    }
}
