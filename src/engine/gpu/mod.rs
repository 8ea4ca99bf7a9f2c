//! The blocked algorithm on a GPU. The arithmetic is in `shaders/`; this is its host.

mod adapter;
mod ceiling;
mod compiler;
mod courier;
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
mod walker;

pub use adapter::{Adapter, AdapterKind};
pub(super) use ceiling::ceiling;
pub(super) use curves::Curves;
pub use device::Gpu;
pub(super) use modal::Modal;
pub(super) use points::Points;
pub use shapes::Shapes;
