//! The blocked algorithm on a GPU. The arithmetic is in `shaders/`; this is its host.

mod adapter;
mod arithmetic;
mod cache;
mod ceiling;
mod compiler;
mod courier;
mod curves;
mod device;
mod geometry;
mod modal;
mod pages;
mod params;
mod path;
mod points;
mod recorder;
mod shaders;
mod shapes;
mod snippet;
mod visible;
mod walker;

pub use adapter::{Adapter, AdapterKind};
pub(super) use ceiling::ceiling;
pub(super) use curves::Curves;
pub use device::Gpu;
pub(super) use geometry::{Extent, MATRIX_DEPTH, RESIDENT_DEPTH};
pub(super) use modal::Modal;
pub use path::GpuPath;
pub(super) use points::Points;
pub use shapes::Shapes;
