//! Linear algebra whose rounding is the same on every platform.
//!
//! A tuned library orders its sums by the processor's vector width and fuses multiplications, so a
//! seed would give different rows on different machines. These loops fix the order.

#[inline(always)]
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    const LANES: usize = 16;
    let (a_body, a_rest) = a.as_chunks::<LANES>();
    let (b_body, b_rest) = b.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (a, b) in a_body.iter().zip(b_body) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// `sum += scale · term`
#[inline(always)]
pub(crate) fn add_scaled(sum: &mut [f64], scale: f64, term: &[f64]) {
    sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += scale * term);
}

/// The combination of the rows of `matrix` with the given weights.
#[inline(always)]
pub(crate) fn combine_rows(matrix: &[f64], weights: &[f64], sum: &mut [f64]) {
    sum.fill(0.0);
    for (row, &weight) in matrix.chunks_exact(sum.len()).zip(weights) {
        add_scaled(sum, weight, row);
    }
}

/// The eigenpairs of a positive definite matrix, largest first, by cyclic Jacobi rotations. These
/// also keep the relative accuracy of eigenvalues that span many orders of magnitude.
pub(crate) fn eigenpairs(mut matrix: Vec<Vec<f64>>) -> Vec<(f64, Vec<f64>)> {
    const MAX_SWEEPS: usize = 30;
    let size = matrix.len();
    let mut vectors: Vec<Vec<f64>> =
        (0..size).map(|i| (0..size).map(|j| f64::from(i == j)).collect()).collect();
    for _ in 0..MAX_SWEEPS {
        let mut diagonal = true;
        for (p, q) in (0..size).flat_map(|q| (0..q).map(move |p| (p, q))) {
            if matrix[p][q].abs() <= f64::EPSILON * (matrix[p][p] * matrix[q][q]).sqrt() {
                continue;
            }
            diagonal = false;
            let cot_twice = (matrix[q][q] - matrix[p][p]) / (2.0 * matrix[p][q]);
            let tan = cot_twice.signum() / (cot_twice.abs() + libm::hypot(cot_twice, 1.0));
            let cos = 1.0 / libm::hypot(tan, 1.0);
            let rotate = |a: f64, b: f64| (cos * (a - tan * b), cos * (tan * a + b));
            for k in 0..size {
                (matrix[p][k], matrix[q][k]) = rotate(matrix[p][k], matrix[q][k]);
                (vectors[p][k], vectors[q][k]) = rotate(vectors[p][k], vectors[q][k]);
            }
            for row in &mut matrix {
                (row[p], row[q]) = rotate(row[p], row[q]);
            }
        }
        if diagonal {
            break;
        }
    }
    let mut pairs: Vec<_> = (0..size).map(|i| matrix[i][i]).zip(vectors).collect();
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    pairs
}
