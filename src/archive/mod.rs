//! The container of a model file: a tree of named values and arrays, stored as safetensors.
//!
//! `docs/model-format.md` describes the bytes.

mod bytes;
mod parts;

use std::collections::BTreeMap;

use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Result};

/// Named settings, arrays and further archives.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Archive {
    values: BTreeMap<String, serde_json::Value>,
    arrays: BTreeMap<String, Vec<f64>>,
    children: BTreeMap<String, Archive>,
}

impl Archive {
    /// Stores a small value. JSON has no NaN or infinity: those belong in an array.
    pub fn put(&mut self, name: &str, value: &impl Serialize) -> Result<()> {
        let value = serde_json::to_value(value).map_err(|error| Error::Input(error.to_string()))?;
        self.values.insert(name.to_owned(), value);
        Ok(())
    }

    pub fn put_array(&mut self, name: &str, values: &[f64]) {
        self.arrays.insert(name.to_owned(), values.to_vec());
    }

    pub fn nest(&mut self, name: &str, child: Self) {
        self.children.insert(name.to_owned(), child);
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let value = self.values.get(name).ok_or_else(|| missing(name))?;
        T::deserialize(value).map_err(|error| Error::ModelFile(format!("{name}: {error}")))
    }

    /// For a value that earlier formats lack.
    pub fn get_or_default<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        if self.values.contains_key(name) { self.get(name) } else { Ok(T::default()) }
    }

    pub fn array(&self, name: &str) -> Result<&[f64]> {
        self.arrays.get(name).map(Vec::as_slice).ok_or_else(|| missing(name))
    }

    pub fn child(&self, name: &str) -> Result<&Self> {
        self.children.get(name).ok_or_else(|| missing(name))
    }
}

fn missing(name: &str) -> Error {
    Error::ModelFile(format!("it holds no {name}"))
}

/// Refuses a file whose part `name` does not fit the rest.
pub(crate) fn ensure(fits: bool, name: &str) -> Result<()> {
    if fits { Ok(()) } else { Err(Error::ModelFile(format!("its {name} does not fit the rest"))) }
}
