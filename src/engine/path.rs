//! The three ways in which the shaders can use a device.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// What the shaders ask of a device beyond plain arithmetic. Each path includes the one before it,
/// and all keep the same tolerance.
///
/// A device takes the last that it has, that suits the job and that passes its self-test, unless
/// [`Gpu::with_path`](crate::Gpu::with_path) forces one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum GpuPath {
    /// What every device has.
    Portable,
    /// Subgroups, in place of most barriers. It adds in the same order as the portable path.
    Subgroup,
    /// Matrix units in split `f16`, for curves and long inputs in `f32`. It rounds differently.
    Matrix,
}

impl GpuPath {
    /// Every path, the plainest first.
    pub const ALL: [Self; 3] = [Self::Portable, Self::Subgroup, Self::Matrix];
}

impl FromStr for GpuPath {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let path = Self::ALL.into_iter().find(|path| path.to_string() == name);
        path.ok_or_else(|| {
            let problem = format!("must be portable, subgroup or matrix, not {name:?}");
            Error::setting("gpu_path", problem)
        })
    }
}

impl fmt::Display for GpuPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Portable => "portable",
            Self::Subgroup => "subgroup",
            Self::Matrix => "matrix",
        })
    }
}
