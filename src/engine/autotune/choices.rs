//! What a device has chosen, for its user to see.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{path_for, plain_path};
use crate::{
    Kernel, Result, Space,
    engine::{Gpu, GpuPath, Precision},
};

/// The width that stands for long inputs and for curves.
const WIDTH: usize = 256;

/// A device's choices for jobs in `f32`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Choices {
    /// The device's place in [`Adapter::all`](crate::Adapter::all).
    pub adapter: Option<usize>,
    /// Its path for points of a few values.
    pub short_inputs: GpuPath,
    /// Its path for points of 256 values under the Gaussian kernel.
    pub long_inputs: GpuPath,
    /// Its path for curves on 256 points.
    pub curves: GpuPath,
    /// Whether its own `exp2` is smooth enough. Otherwise the shaders take a polynomial.
    pub has_builtin_exp2: bool,
    /// Each kind of job that it has timed, in this run or an earlier one, with the winner.
    pub timed: BTreeMap<String, String>,
}

impl Gpu {
    /// Runs its self-tests, and says what it chooses.
    pub fn choices(&self) -> Result<Choices> {
        let precision = Precision::F32;
        Ok(Choices {
            adapter: self.adapter().index,
            short_inputs: plain_path(self, precision)?,
            long_inputs: path_for(self, &Space::points(Kernel::gaussian(1.0)?, WIDTH)?, precision)?,
            curves: path_for(self, &Space::euclidean(WIDTH)?, precision)?,
            has_builtin_exp2: self.has_builtin_exp2()?,
            timed: self.timed_choices(),
        })
    }
}
