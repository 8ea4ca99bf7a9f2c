// A band of the rows of L⁻¹, the inverse of the landmarks' Cholesky factor. A projection is L⁻ᵀ(L⁻¹v).
//
// The band holds the tiles on and below the diagonal, row after row, from quad `params.first_row` on.

@group(1) @binding(0) var<storage> band: array<Tile>;

fn tile_at(row: u32, column: u32) -> Tile {
    return band[(row * (row + 1u) - params.first_row * (params.first_row + 1u)) / 2u + column];
}
