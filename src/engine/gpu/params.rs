//! The twins of each shader's `Params`, where the fields are explained.

use bytemuck::{Pod, Zeroable};

use super::shaders::Shader;

/// The parameters of a step that is the same for every job.
pub(super) trait Step: Pod {
    const SHADER: Shader;
}

/// Declares structs of 32-bit counts.
macro_rules! params {
    ($($name:ident $(for $shader:ident)? { $($field:ident)* })*) => {
        $(
            #[derive(Clone, Copy, Default, Pod, Zeroable)]
            #[repr(C)]
            pub(super) struct $name {
                $(pub $field: u32,)*
            }

            $(impl Step for $name {
                const SHADER: Shader = Shader::$shader;
            })?
        )*

        /// Each struct's name and fields.
        #[cfg(test)]
        pub(super) const DECLARED: &[(&str, &[&str])] = &[$((stringify!($name), &[$(stringify!($field)),*])),*];
    };
}

params! {
    Load for Load { sent first count width }
    Store for Store { returned first count width first_row rows }
    Select for Select { listed quads old_first old_width new_first new_width }
    Append for Append { factors found first count padded_count channels columns }
    Shrink for Shrink { listed count channels columns beyond one }
    Fold for Fold { listed count channels recent_columns one }
    Blend for Blend { listed quads targets means channels columns stretch remaining one }
    Swap for Swap { listed count channels }
    Solve for Solve { first_row end_row columns parts is_transposed continues }
    Settle for Settle { quads channels first_change change_columns one }
    Gather for Gather { slices parts first_quad quads columns continues }
    Integrate for Integrate { first_quad quads grid replicates lanes parts }
    Update for Update { block_quads grid replicates lanes parts one }
    Ceiling for Ceiling { trips }
    Tally for Tally { submissions }
    Distances for Distances { sent returned quads first stride replicates }
    Modal { moves steps first_lane lanes first_replicate replicates seed_low seed_high pass_low pass_high place visits pool half_bits one }
    Gram { block_start first_quad quads block_quads replicates one }
    Directions { first_quad quads first_column end_column replicates one }
    Walk { first_row end_row factors found block_start columns block_quads channels lanes }
    Evaluation { first_quad quads first_column end_column slice slices first_partial replicates lanes columns }
}

/// A struct within a uniform begins at a multiple of 16 bytes.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Advance {
    pub walkers: u32,
    pub one: u32,
    pub before_walk: [u32; 2],
    pub walk: Walk,
    pub before_evaluation: [u32; 3],
    pub evaluation: Evaluation,
}

/// Builds one of these structs from the host's counts, which the limits on buffers keep within 32 bits.
macro_rules! counts {
    ($name:ident { $($field:ident $(: $value:expr)?),* $(,)? }) => {
        $crate::engine::gpu::params::$name { $($field: counts!(@value $field $($value)?) as u32),* }
    };
    (@value $field:ident) => { $field };
    (@value $field:ident $value:expr) => { $value };
}
pub(super) use counts;
