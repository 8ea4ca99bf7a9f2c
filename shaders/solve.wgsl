// Solve: one of a projection's two triangular products, L⁻¹v or L⁻ᵀv, for a band of L⁻¹'s rows.
//
// The band holds the tiles on and below the diagonal, row after row.

struct Params {
    // The band, in quads.
    first_row: u32,
    end_row: u32,
    columns: u32,
    parts: u32,
    is_transposed: u32,
    // Whether other bands have been summed already.
    continues: u32,
}

@group(1) @binding(0) var<storage> band: array<Tile>;
@group(1) @binding(1) var<storage> values: array<Quad>;
@group(1) @binding(2) var<storage, read_write> products: array<Quad>;

fn tile_at(row: u32, column: u32) -> Tile {
    return band[(row * (row + 1u) - params.first_row * (params.first_row + 1u)) / 2u + column];
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let is_transposed = params.is_transposed != 0u;
    // Neighbouring workgroups take the same tiles to other columns, and so find them in the cache.
    let column = group_index(group) % params.columns;
    let share = share_of(group_index(group) / params.columns, thread, params.parts);
    let quad = share.item + select(params.first_row, 0u, is_transposed);
    var sum = Quad();
    if is_transposed {
        for (var row = max(quad, params.first_row) + share.part; row < params.end_row; row += params.parts) {
            sum += values[quad_at(row, column, params.columns)] * tile_at(row, quad);
        }
    } else if quad < params.end_row {
        for (var other = share.part; other <= quad; other += params.parts) {
            sum += tile_at(quad, other) * values[quad_at(other, column, params.columns)];
        }
    }
    sum = add_parts(sum, thread, params.parts);
    if share.part == 0u && quad < params.end_row {
        let at = quad_at(quad, column, params.columns);
        products[at] = select(Quad(), products[at], params.continues != 0u) + sum;
    }
}
