//! The blocked algorithm on a GPU. The arithmetic is in `shaders/`; this is its host.

mod adapter;
mod arithmetic;
mod cache;
mod ceiling;
mod compiler;
mod curves;
mod device;
mod geometry;
mod modal;
mod pages;
mod params;
mod points;
mod recorder;
mod shaders;
mod shapes;
mod snippet;
mod submitter;
mod visible;
mod walker;

pub use adapter::{Adapter, AdapterKind};
pub(super) use ceiling::ceiling;
pub(super) use curves::GpuCurves;
pub use device::Gpu;
pub(super) use geometry::{Extent, RESIDENT_DEPTH};
pub(super) use modal::GpuModal;
pub(super) use points::GpuPoints;
pub use shapes::Shapes;
