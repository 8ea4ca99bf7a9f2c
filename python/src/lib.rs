//! `kernstream._core`, the extension module under the Python package.
//!
//! It converts values, releases the GIL and listens for Ctrl-C. The mathematics and every default
//! are the crate's.

#![deny(unsafe_code)]

mod arrays;
mod compute;
mod error;
mod job;
mod lab;
mod layout;
mod regressor;
mod relay;
mod sampler;
mod steps;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::{
        compute::Compute,
        error::Notice,
        job::{check, devices, settings, takes_codes},
        lab::{
            case, catalog, decompose, figures, horizons, investigate, momentum, published,
            read_source, report, simulate, study, theorem,
        },
        layout::{Layout, grid_positions},
        regressor::Regressor,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
