//! Experiments on problems whose errors are known exactly.

mod algebra;
mod draws;
mod population;
mod problem;
mod settings;
mod source;

pub use problem::Problem;
pub use source::Source;
