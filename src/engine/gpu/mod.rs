//! The blocked algorithm on a GPU. The arithmetic is in `shaders/`; this is its host.

mod block;
mod ceiling;
mod curves;
mod device;
mod geometry;
mod packer;
mod points;
mod recorder;
mod shaders;
mod shapes;

pub(super) use ceiling::ceiling;
pub(super) use curves::Curves;
pub use device::{Adapter, Gpu};
pub(super) use geometry::block_size;
pub(super) use points::Points;
pub use shapes::Shapes;
