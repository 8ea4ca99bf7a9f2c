// Select: copies the rows that the upload lists into other panels, as when lanes are dropped.

struct Params {
    listed: u32,
    quads: u32,
    old_first: u32,
    old_width: u32,
    new_first: u32,
    new_width: u32,
}

@group(1) @binding(0) var<storage> old_panels: array<Quad>;
@group(1) @binding(1) var<storage, read_write> new_panels: array<Quad>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let quad = thread_index(id) % params.quads;
    let row = thread_index(id) / params.quads;
    if row < params.new_width {
        let old = quad_at(params.old_first + quad, u32(upload[params.listed + row]), params.old_width);
        new_panels[quad_at(params.new_first + quad, row, params.new_width)] = old_panels[old];
    }
}
