// Ends every compute pass. Some drivers report killed work as done; this count shows it.

struct Params {
    passes: u32,
}

@group(1) @binding(0) var<storage, read_write> completed: u32;

@compute @workgroup_size(1)
fn main() {
    completed += params.passes;
}
