//! The two norms in which an error is measured.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// How the distance from the target is measured. Every error in this module is **squared**.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Norm {
    /// The L² error for points, and the prediction error for curves.
    L2,
    /// The RKHS error for points, and the estimation error for curves.
    Rkhs,
}

impl fmt::Display for Norm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(if *self == Self::L2 { "L²" } else { "RKHS" })
    }
}

impl FromStr for Norm {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_ascii_lowercase().as_str() {
            "l2" => Ok(Self::L2),
            "rkhs" => Ok(Self::Rkhs),
            _ => Err(Error::setting("norm", format!("must be l2 or rkhs, not {text:?}"))),
        }
    }
}
