//! Where curves are sampled, and the quadrature that integrates over them.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Points in R^d with positive quadrature weights: ∫ f ≈ Σ w_i f(s_i).
///
/// ```
/// let grid = kernstream::Grid::trapezoid(&[0.0, 1.0, 0.25])?;
/// assert_eq!(grid.weights(), [0.125, 0.375, 0.5]);
/// # Ok::<(), kernstream::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Grid {
    dim: usize,
    points: Vec<f64>,
    weights: Vec<f64>,
}

#[allow(clippy::len_without_is_empty, reason = "a grid is never empty")]
impl Grid {
    /// Distinct positions on a line, in any order, with the trapezoid rule's weights.
    pub fn trapezoid(positions: &[f64]) -> Result<Self> {
        if positions.len() < 2 {
            return Err(invalid(format!("needs at least 2 positions, not {}", positions.len())));
        }
        let mut order: Vec<usize> = (0..positions.len()).collect();
        order.sort_by(|&a, &b| positions[a].total_cmp(&positions[b]));
        let mut weights = vec![0.0; positions.len()];
        for neighbours in order.windows(2) {
            let left = positions[neighbours[0]];
            let right = positions[neighbours[1]];
            if left == right {
                return Err(invalid(format!("the position {left} occurs twice")));
            }
            weights[neighbours[0]] += (right - left) / 2.0;
            weights[neighbours[1]] += (right - left) / 2.0;
        }
        Self::new(1, positions, &weights)
    }

    /// Any points, `dim` coordinates each, with a weight for each: the pixels of an image, say.
    pub fn new(dim: usize, points: &[f64], weights: &[f64]) -> Result<Self> {
        let coordinates = points.len();
        let len = weights.len();
        if coordinates == 0 || len.checked_mul(dim) != Some(coordinates) {
            return Err(invalid(format!(
                "{coordinates} coordinates do not make {len} points of {dim} dimensions"
            )));
        }
        if let Some(bad) = points.iter().position(|x| !x.is_finite()) {
            return Err(invalid(format!("point {} is at {}", bad / dim + 1, points[bad])));
        }
        if let Some(bad) = weights.iter().position(|w| !(w.is_finite() && *w > 0.0)) {
            return Err(invalid(format!(
                "weight {} must be above 0, not {}",
                bad + 1,
                weights[bad]
            )));
        }
        Ok(Self { dim, points: points.to_vec(), weights: weights.to_vec() })
    }

    /// The number of points.
    pub fn len(&self) -> usize {
        self.weights.len()
    }

    /// The number of coordinates of a point.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// The points' coordinates, point after point.
    pub fn points(&self) -> &[f64] {
        &self.points
    }

    /// The points' weights.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }
}

fn invalid(problem: String) -> Error {
    Error::setting("grid", problem)
}

#[derive(Deserialize)]
struct Unchecked {
    dim: usize,
    points: Vec<f64>,
    weights: Vec<f64>,
}

impl TryFrom<Unchecked> for Grid {
    type Error = Error;

    fn try_from(grid: Unchecked) -> Result<Self> {
        Self::new(grid.dim, &grid.points, &grid.weights)
    }
}

/// The polygon through `known`, positions and values in ascending order. Beyond its ends it is level.
pub(crate) fn polygon_at(known: &[(f64, f64)], position: f64) -> f64 {
    let right = known.partition_point(|&(at, _)| at < position);
    match (right.checked_sub(1).map(|left| known[left]), known.get(right)) {
        (Some((from, low)), Some(&(to, high))) if position < to => {
            low + (high - low) * ((position - from) / (to - from))
        }
        (_, Some(&(_, value))) | (Some((_, value)), None) => value,
        (None, None) => f64::NAN,
    }
}
