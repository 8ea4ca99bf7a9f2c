//! The batch estimator that the online learners approximate.

use faer::{Mat, MatRef, linalg::solvers::Solve};

use crate::{
    Error, Model, Result, Space,
    error::positive,
    space::{Curves, Kind, check_values},
};

/// The most unknowns in the system, whose matrix then takes 512 MiB.
const MAX_UNKNOWNS: usize = 8192;

/// The function that minimises the mean squared error plus `reg` · ‖f‖²_K over all samples at once.
///
/// It solves a dense system with one unknown for each point, or for each position of the curves'
/// grid, and refuses more than 8,192 of them.
///
/// ```
/// use kernstream::{Kernel, Space, lab};
///
/// let space = Space::points(Kernel::linear(), 1)?;
/// let model = lab::tikhonov(&space, &[1.0, -1.0], &[3.0, -3.0], 0.5)?;
/// assert!((model.predict(&[1.0])?[0] - 2.0).abs() < 1e-6);
/// # Ok::<(), kernstream::Error>(())
/// ```
pub fn tikhonov(space: &Space, inputs: &[f64], targets: &[f64], reg: f64) -> Result<Model> {
    let rows = space.count_rows(inputs, 1)?;
    let width = space.width();
    if rows == 0 || targets.len() != rows {
        let problem = format!(
            "{rows} inputs and {} targets: each of at least one input needs one",
            targets.len()
        );
        return Err(Error::Input(problem));
    }
    check_values(targets, 1, width, false)?;
    let penalty = rows as f64 * positive("reg", reg)?;
    match &space.0 {
        Kind::Points { kernel, .. } => {
            check_unknowns(rows)?;
            let point = |i: usize| &inputs[i * width..][..width];
            let gram = Mat::from_fn(rows, rows, |i, j| kernel.evaluate(point(i), point(j)));
            Model::new(space.clone(), inputs, &solve(gram, penalty, column(targets)))
        }
        Kind::Curves(curves) => {
            check_unknowns(width)?;
            Model::new(space.clone(), &[], &curve_coefficients(curves, inputs, targets, penalty))
        }
    }
}

/// With β = Kα and the quadrature weights inside X, the minimum has (XᵀX K + nλ) α = Xᵀy. This form
/// never inverts K, which may be singular.
fn curve_coefficients(curves: &Curves, inputs: &[f64], targets: &[f64], penalty: f64) -> Vec<f64> {
    let weights = curves.grid.weights();
    let width = curves.grid.len();
    let design = Mat::from_fn(targets.len(), width, |row, i| weights[i] * inputs[row * width + i]);
    let mut system = design.transpose() * &design;
    if let Some(gram) = curves.matrix() {
        system = system * MatRef::from_row_major_slice(gram, width, width);
    }
    solve(system, penalty, (design.transpose() * column(targets)).as_ref())
}

/// (`matrix` + `penalty`)⁻¹ `right_side`.
fn solve(mut matrix: Mat<f64>, penalty: f64, right_side: MatRef<f64>) -> Vec<f64> {
    (0..matrix.nrows()).for_each(|i| matrix[(i, i)] += penalty);
    matrix.partial_piv_lu().solve(right_side).col_as_slice(0).to_vec()
}

fn column(values: &[f64]) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(values, values.len(), 1)
}

fn check_unknowns(count: usize) -> Result<()> {
    if count > MAX_UNKNOWNS {
        return Err(Error::Input(format!(
            "the batch estimator takes up to {MAX_UNKNOWNS} unknowns, not {count}"
        )));
    }
    Ok(())
}
