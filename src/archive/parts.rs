//! Spaces and models in an archive.

use serde::{Deserialize, Serialize};

use super::{Archive, ensure};
use crate::{
    Grid, Kernel, Model, Result, Space,
    model::columns_of,
    space::{Gram, Kind},
};

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Description {
    Points { kernel: Kernel, dim: usize },
    Curves { kernel: Kernel, grid: Grid },
    Tabulated { grid: Grid },
    Euclidean { dim: usize },
}

impl Space {
    pub(crate) fn to_archive(&self) -> Result<Archive> {
        let mut archive = Archive::default();
        let description = match &self.0 {
            Kind::Points { kernel, dim } => {
                Description::Points { kernel: kernel.clone(), dim: *dim }
            }
            Kind::Curves(curves) => match (&curves.gram, curves.grid.clone()) {
                (Gram::Kernel(kernel), grid) => {
                    Description::Curves { kernel: kernel.clone(), grid }
                }
                (Gram::Identity, grid) => Description::Euclidean { dim: grid.len() },
                (Gram::Table(gram), grid) => {
                    archive.put_array("gram", gram);
                    Description::Tabulated { grid }
                }
            },
        };
        archive.put("description", &description)?;
        Ok(archive)
    }

    pub(crate) fn from_archive(archive: &Archive) -> Result<Self> {
        match archive.get("description")? {
            Description::Points { kernel, dim } => Self::points(kernel, dim),
            Description::Curves { kernel, grid } => Self::curves(kernel, grid),
            Description::Tabulated { grid } => {
                Self::known_to_be_definite(archive.array("gram")?, grid)
            }
            Description::Euclidean { dim } => Self::euclidean(dim),
        }
    }
}

impl Model {
    pub(crate) fn to_archive(&self) -> Result<Archive> {
        let mut archive = Archive::default();
        archive.nest("space", self.space().to_archive()?);
        archive.put("outputs", &self.outputs())?;
        archive.put("is_approximate", &self.is_approximate())?;
        archive.put_array("support", self.support());
        archive.put_array("coefficients", self.coefficients());
        Ok(archive)
    }

    pub(crate) fn from_archive(archive: &Archive) -> Result<Self> {
        let space = Space::from_archive(archive.child("space")?)?;
        let support = archive.array("support")?;
        let coefficients = archive.array("coefficients")?;
        let outputs = usize::from(archive.get::<u16>("outputs")?);
        let implied = Self::new(space.clone(), support, coefficients)?.outputs();
        ensure(outputs == implied || (outputs > 0 && coefficients.is_empty()), "outputs")?;
        let columns = columns_of(coefficients, outputs);
        Ok(Self::from_columns(space, support.to_vec(), &columns, archive.get("is_approximate")?))
    }
}
