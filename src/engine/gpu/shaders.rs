//! Assembles each step's WGSL for one job.

use bytemuck::{Pod, Zeroable};

use super::geometry::Geometry;
use crate::engine::{Precision, plan::Job, probe::Stage};

macro_rules! wgsl {
    ($name:literal) => {
        include_str!(concat!("../../../shaders/", $name, ".wgsl"))
    };
}

pub(super) const TALLY: &str = wgsl!("tally");

/// `Params` of `shaders/common.wgsl`, which explains the fields.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Params {
    pub first_row: u32,
    pub end_row: u32,
    pub block_start: u32,
    pub first_column: u32,
    pub end_column: u32,
    pub slice: u32,
    pub slices: u32,
    pub continues: u32,
    pub count: u32,
    pub slot: u32,
    pub zero: u32,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Shader {
    Evaluate,
    Gather,
    Gram,
    Resolve,
    Shrink,
    Directions,
    Integrate,
    Update,
    Ceiling,
}

impl Shader {
    pub fn stage(self) -> Stage {
        match self {
            Self::Evaluate | Self::Gather | Self::Directions | Self::Integrate => Stage::Evaluate,
            Self::Gram | Self::Resolve => Stage::Resolve,
            Self::Shrink | Self::Update | Self::Ceiling => Stage::Update,
        }
    }

    pub fn source(self, job: &Job, geometry: &Geometry) -> String {
        let (body, pairs_inputs) = match self {
            Self::Evaluate => (wgsl!("evaluate"), true),
            Self::Gather => (wgsl!("gather"), false),
            Self::Gram => (wgsl!("gram"), true),
            Self::Resolve => (wgsl!("resolve"), false),
            Self::Shrink => (wgsl!("shrink"), false),
            Self::Directions => (wgsl!("directions"), true),
            Self::Integrate => (wgsl!("integrate"), false),
            Self::Update => (wgsl!("update"), false),
            Self::Ceiling => (wgsl!("ceiling"), false),
        };
        // A shader sees only the sizes that it uses, so that more jobs share it once compiled.
        let reads_inputs = pairs_inputs || matches!(self, Self::Integrate | Self::Update);
        let mut constants = vec![
            ("BLOCK", geometry.block),
            ("DEPTH", if reads_inputs { geometry.depth } else { 1 }),
            ("REPLICATES", geometry.layout.replicates),
            ("LANES", geometry.layout.lanes()),
        ];
        if reads_inputs {
            constants.push(("WORKGROUP", geometry.workgroup));
        }
        if pairs_inputs {
            let formula = job.encoding.formula as usize;
            constants.extend([
                ("LANE_GROUP", geometry.lane_group),
                ("SPAN", geometry.span),
                ("FORMULA", formula),
            ]);
        }

        let mut source = prelude(job.precision).to_owned();
        source.extend(constants.iter().map(|(name, value)| format!("const {name} = {value}u;\n")));
        source += &format!("const NEGLIGIBLE = {:e};\n", job.precision.negligible());
        source += wgsl!("common");
        if pairs_inputs {
            source += wgsl!("tile");
            source += &job.encoding.kernel.wgsl();
        }
        source + body
    }
}

fn prelude(precision: Precision) -> &'static str {
    match precision {
        Precision::F32 => wgsl!("f32"),
        Precision::F64 => wgsl!("f64"),
    }
}

#[cfg(test)]
mod tests;
