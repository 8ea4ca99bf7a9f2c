// Curves: β ← β + Σ c_j L_K X_j over a finished block. A thread takes four points of the grid.

@group(0) @binding(1) var<storage> directions: array<Quad>;
@group(0) @binding(2) var<storage> coefficients: array<Quad>;
@group(0) @binding(3) var<storage, read_write> slopes: array<Quad>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let channel = id.y;
    if 4u * id.x >= DEPTH {
        return;
    }
    let rows = min(rows_of(id.x), vec4(DEPTH - 1u)) * PANEL;
    var change = Quad();
    for (var quad = 0u; 4u * quad < params.end_row; quad++) {
        let at = input_at(quad, channel / LANES) + rows;
        let tile = Tile(directions[at.x], directions[at.y], directions[at.z], directions[at.w]);
        change += coefficients[coefficient_at(quad, channel)] * tile;
    }
    slopes[coefficient_at(id.x, channel)] += change;
}
