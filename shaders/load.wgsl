// Load: lays items from the upload out in panels.

struct Params {
    sent: u32,
    first: u32,
    count: u32,
    width: u32,
    // The items come in groups of this many, which begin `apart` places from each other.
    group: u32,
    apart: u32,
}

@group(1) @binding(0) var<storage, read_write> panels: array<real>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let item = thread_index(id) % params.count;
    let row = thread_index(id) / params.count;
    if row < params.width {
        let value = upload[params.sent + item * params.width + row];
        let place = params.first + item / params.group * params.apart + item % params.group;
        panels[number_at(place, row, params.width)] = value;
    }
}
