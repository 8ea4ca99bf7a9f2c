//! Results as curves that can be tabulated or drawn. [`figure`] has the types, and each other file
//! makes the figures of one or more topics of `kernstream rates`.

mod along;
mod decomposition;
mod drift;
mod figure;
mod from_report;
mod gain;
mod grid;
mod phase;
mod sweep;

pub use decomposition::Decomposition;
pub use figure::{Curve, Evidence, Figure};
