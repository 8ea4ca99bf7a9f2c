//! The twins of each shader's `Params`, where the fields are explained.

use bytemuck::{Pod, Zeroable};

use super::shaders::Shader;

/// The parameters of a step that is the same for every job.
pub(super) trait ShaderParams: Pod {
    const SHADER: Shader;
}

/// Declares structs of 32-bit counts, which may begin with some [`Partials`].
macro_rules! params {
    ($($name:ident $(for $shader:ident)? { $([$sums:ident])? $($field:ident)* })*) => {
        $(
            #[derive(Clone, Copy, Default, Pod, Zeroable)]
            #[repr(C)]
            pub(super) struct $name {
                $(pub $sums: Partials,)?
                $(pub $field: u32,)*
            }

            $(impl ShaderParams for $name {
                const SHADER: Shader = Shader::$shader;
            })?
        )*

        /// Each struct's name, and its fields with their offsets.
        #[cfg(test)]
        pub(super) const DECLARED: &[(&str, &[(&str, usize)])] = &[$((stringify!($name), &[
            $((stringify!($sums), std::mem::offset_of!($name, $sums)),)?
            $((stringify!($field), std::mem::offset_of!($name, $field))),*
        ])),*];
    };
}

params! {
    Partials { first apart count columns }
    Load for Load { sent first count width group apart }
    Store for Store { returned first count width first_row rows }
    Select for Select { listed quads old_first old_width new_first new_width }
    Shrink for Shrink { listed count channels columns beyond one }
    Fold for Fold { listed count channels recent_columns one }
    Blend for Blend { listed quads targets means channels columns interval remaining one }
    Swap for Swap { listed count channels }
    Whiten for Whiten { [values] first_row end_row parts }
    Project for Project { first_row end_row first_quad quads landmarks channels columns parts continues returned one }
    Gather for Gather { [slices] parts first_quad quads totals continues }
    Integrate for Integrate { block_start first_quad quads grid replicates lanes parts }
    Update for Update { block_start block_quads grid replicates lanes parts one }
    Ceiling for Ceiling { trips }
    Arithmetic for Arithmetic { count one }
    CountPass for CountPass { passes }
    Distances for Distances { sent returned quads first stride replicates }
    Modal { moves steps samples factors factor_kind returned first_lane lanes first_replicate replicates seed_low seed_high pass_low pass_high place visits pool half_bits one }
    Gram { block_start first_matrix blocks block_quads first_quad last_end end query_groups slices replicates one }
    Directions { first_quad quads first_column end_column replicates one }
    Walk { [sums] first_row end_row factors found block_start columns matrix block_quads replicates lanes }
    Evaluation { [sums] block_start first_quad quads first_column end_column slice points_ahead replicates lanes columns }
}

/// A struct within a uniform begins at a multiple of 16 bytes.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Advance {
    pub walkers: u32,
    pub one: u32,
    pub before_walk: [u32; 2],
    pub walk: Walk,
    pub before_evaluation: [u32; 2],
    pub evaluation: Evaluation,
}

/// Builds one of these structs from the host's counts, which the limits on buffers keep within 32 bits.
macro_rules! counts {
    ($name:ident { $sums:ident: $given:expr; $($field:ident $(: $value:expr)?),* $(,)? }) => {
        $crate::engine::gpu::params::$name {
            $sums: $given,
            $($field: counts!(@value $field $($value)?) as u32),*
        }
    };
    ($name:ident { $($field:ident $(: $value:expr)?),* $(,)? }) => {
        $crate::engine::gpu::params::$name { $($field: counts!(@value $field $($value)?) as u32),* }
    };
    (@value $field:ident) => { $field };
    (@value $field:ident $value:expr) => { $value };
}
pub(super) use counts;
