//! The leave-one-out error of kernel ridge regression on one neighbourhood, and its gradient.

use faer::{Mat, Side, linalg::solvers::DenseSolveCore};

const SQRT_3: f64 = 1.732_050_807_568_877_2;
/// Keeps the system positive definite when points coincide.
const JITTER: f64 = 1e-7;

pub(super) struct Neighbourhood {
    /// A row for each point, in length scales.
    pub points: Mat<f64>,
    pub targets: Mat<f64>,
    pub weights: Vec<f64>,
}

/// The mean squared error, and the gradient of half of it.
pub(super) struct LeaveOneOutLoss {
    pub value: f64,
    pub by_point: Mat<f64>,
    pub by_ridge: f64,
}

impl Neighbourhood {
    /// With A the inverse of the ridged Gram matrix and α = A y, leaving out point i leaves the
    /// error α_i / A_ii. An error beyond `outlier` pulls no harder than one of that size.
    pub fn loss(&self, ridge: f64, outlier: f64) -> Option<LeaveOneOutLoss> {
        let (len, outputs) = self.targets.shape();
        let (gram, slopes) = self.gram(ridge + JITTER);
        let inverse = gram.llt(Side::Lower).ok()?.inverse();
        let alpha = &inverse * &self.targets;
        let errors = Mat::from_fn(len, outputs, |i, k| alpha[(i, k)] / inverse[(i, i)]);
        let pulls = Mat::from_fn(len, outputs, |i, k| {
            self.weights[i] * errors[(i, k)].clamp(-outlier, outlier) / (len * outputs) as f64
        });
        let losses: Vec<f64> = (0..len).map(|i| pulls.row(i) * errors.row(i).transpose()).collect();

        // dA = −A dK A, which acts on the numerator α_i and on the denominator A_ii.
        let through_diagonal =
            Mat::from_fn(len, len, |i, j| losses[i] / inverse[(i, i)] * inverse[(i, j)]);
        let through_alpha = Mat::from_fn(len, outputs, |i, k| pulls[(i, k)] / inverse[(i, i)]);
        let by_gram = &inverse * (through_diagonal - through_alpha * alpha.transpose());

        // Point i moves by Σ_j h_ij (z_i − z_j), which is a graph Laplacian applied to the points.
        let mut laplacian =
            Mat::from_fn(len, len, |i, j| -(by_gram[(i, j)] + by_gram[(j, i)]) * slopes[(i, j)]);
        for i in 0..len {
            laplacian[(i, i)] = -laplacian.col(i).sum();
        }
        Some(LeaveOneOutLoss {
            value: losses.iter().sum(),
            by_point: laplacian * &self.points,
            by_ridge: by_gram.diagonal().column_vector().sum(),
        })
    }

    /// The Matérn 3/2 kernel plus 1, for a local mean, with `ridge` on its diagonal; and k′(r)/r
    /// off the diagonal.
    fn gram(&self, ridge: f64) -> (Mat<f64>, Mat<f64>) {
        let len = self.points.nrows();
        let centred = Mat::from_fn(len, self.points.ncols(), |i, j| {
            self.points[(i, j)] - self.points[(0, j)]
        });
        let dots = &centred * centred.transpose();
        let mut gram = Mat::zeros(len, len);
        let mut slopes = Mat::zeros(len, len);
        for j in 0..len {
            gram[(j, j)] = 2.0 + ridge;
            for i in j + 1..len {
                let squared = dots[(i, i)] + dots[(j, j)] - 2.0 * dots[(i, j)];
                let stretched = SQRT_3 * squared.max(0.0).sqrt();
                let decay = (-stretched).exp();
                gram[(i, j)] = 1.0 + (1.0 + stretched) * decay;
                (slopes[(i, j)], slopes[(j, i)]) = (-3.0 * decay, -3.0 * decay);
            }
        }
        (gram, slopes)
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    fn neighbourhood(nudge: f64) -> Neighbourhood {
        let mut points = Mat::from_fn(9, 2, |i, j| ((i * i + 3 * j) as f64).sin());
        points[(4, 1)] += nudge;
        let targets = Mat::from_fn(9, 2, |i, k| ((2 * i + k) as f64).cos());
        Neighbourhood { points, targets, weights: (1..=9).map(f64::from).collect() }
    }

    #[test]
    fn the_gradient_matches_differences() {
        let loss = |nudge, ridge| neighbourhood(nudge).loss(ridge, f64::INFINITY).unwrap();
        let h = 1e-6;
        let exact = loss(0.0, 0.1);
        let by_point = (loss(h, 0.1).value - loss(-h, 0.1).value) / (4.0 * h);
        let by_ridge = (loss(0.0, 0.1 + h).value - loss(0.0, 0.1 - h).value) / (4.0 * h);
        assert_relative_eq!(exact.by_point[(4, 1)], by_point, max_relative = 1e-5);
        assert_relative_eq!(exact.by_ridge, by_ridge, max_relative = 1e-5);
    }
}
