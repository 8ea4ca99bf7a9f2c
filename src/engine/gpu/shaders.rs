//! Assembles each step's WGSL.

use super::{
    geometry::Geometry,
    snippet::{self, Needs},
};
use crate::{
    Result,
    engine::{Precision, encoding::Encoding, probe::Stage},
};

macro_rules! wgsl {
    ($($name:literal),+) => {
        concat!($(include_str!(concat!("../../../shaders/", $name, ".wgsl"))),+)
    };
}

/// Threads in a workgroup of a step that has no tile: `THREADS` of `shaders/common.wgsl`.
pub(super) const THREADS: usize = 256;

/// The entry points in `shaders/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Shader {
    Advance,
    Gram,
    Directions,
    Gather,
    Integrate,
    Load,
    Store,
    Select,
    Append,
    Shrink,
    Fold,
    Blend,
    Swap,
    Solve,
    Settle,
    Update,
    Modal,
    Distances,
    Ceiling,
    Tally,
}

/// A whole module.
pub(super) struct Source {
    pub shader: Shader,
    pub wgsl: String,
    pub needs: Needs,
}

/// The arithmetic that a module is built for.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub precision: Precision,
    pub has_fast_exp: bool,
}

/// The constants of `shaders/modal.wgsl`.
pub(super) struct ModalShape {
    pub workgroup: usize,
    pub own: usize,
    pub axes: usize,
    pub averages: bool,
    pub is_noise_gaussian: bool,
}

impl ModalShape {
    pub fn source(&self, dialect: Dialect) -> Source {
        let Self { workgroup, own, axes, averages, is_noise_gaussian } = self;
        let mut source = Shader::Modal.source(dialect);
        source.wgsl += &format!(
            "const WORKGROUP = {workgroup}u;\nconst OWN = {own}u;\nconst AXES = {axes}u;\n\
             const AVERAGES = {averages};\nconst IS_NOISE_GAUSSIAN = {is_noise_gaussian};\n"
        );
        source
    }
}

impl Shader {
    /// Its files, and whether it writes each of its own buffers.
    fn parts(self) -> (&'static str, &'static [bool]) {
        const R: bool = false;
        const W: bool = true;
        match self {
            Self::Advance => (wgsl!("evaluate", "walk", "advance"), &[R, R, R, W, R, R]),
            Self::Gram => (wgsl!("gram"), &[R, R, W]),
            Self::Directions => (wgsl!("directions"), &[R, R, W]),
            Self::Gather => (wgsl!("tree", "gather"), &[R, W]),
            Self::Integrate => (wgsl!("tree", "integrate"), &[R, R, W]),
            Self::Load => (wgsl!("load"), &[W]),
            Self::Store => (wgsl!("store"), &[R]),
            Self::Select => (wgsl!("select"), &[R, W]),
            Self::Append => (wgsl!("append"), &[W]),
            Self::Shrink => (wgsl!("shrink"), &[W]),
            Self::Fold => (wgsl!("fold"), &[W, W]),
            Self::Blend => (wgsl!("blend"), &[W]),
            Self::Swap => (wgsl!("swap"), &[W, W]),
            Self::Solve => (wgsl!("tree", "solve"), &[R, R, W]),
            Self::Settle => (wgsl!("settle"), &[R, W]),
            Self::Update => (wgsl!("tree", "update"), &[R, R, W]),
            Self::Modal => (wgsl!("elementary", "counter", "modal"), &[R, W]),
            Self::Distances => (wgsl!("tree", "distances"), &[R]),
            Self::Ceiling => (wgsl!("ceiling"), &[]),
            Self::Tally => (wgsl!("tally"), &[W]),
        }
    }

    pub fn writes(self) -> &'static [bool] {
        self.parts().1
    }

    /// The stage that its time counts for. A dispatch that only walks says so itself.
    pub fn stage(self) -> Stage {
        match self {
            Self::Advance | Self::Gather | Self::Directions | Self::Integrate => Stage::Evaluate,
            Self::Gram => Stage::Resolve,
            _ => Stage::Update,
        }
    }

    /// A step that has no tile, and so is the same for every job.
    pub fn source(self, dialect: Dialect) -> Source {
        let wgsl = dialect.prelude() + wgsl!("common") + self.parts().0;
        Source { shader: self, wgsl, needs: Needs::default() }
    }

    /// A step that computes kernel values.
    pub fn tiled_source(
        self,
        dialect: Dialect,
        encoding: &Encoding,
        geometry: &Geometry,
    ) -> Result<Source> {
        let mut constants = vec![
            ("WORKGROUP", geometry.workgroup),
            ("DEPTH", geometry.depth),
            ("FORMULA", encoding.formula as usize),
            ("SPAN", geometry.span),
            ("DOWN", geometry.down),
            ("ACROSS", geometry.across()),
        ];
        // A shader sees only the sizes that it uses, so that more jobs share it once compiled.
        constants.extend((self == Self::Advance).then_some(("LANE_GROUP", geometry.lane_group)));
        constants.extend(geometry.stage.map(|stage| ("STAGE", stage)));
        let mut source = self.source(dialect);
        source
            .wgsl
            .extend(constants.iter().map(|(name, value)| format!("const {name} = {value}u;\n")));
        source.wgsl += match geometry.stage {
            Some(_) => wgsl!("tile/measure", "tile/staged"),
            None => wgsl!("tile/measure", "tile/resident"),
        };
        let profile = encoding.kernel.wgsl();
        if encoding.kernel.is_custom() {
            source.needs = snippet::examine(&(dialect.prelude() + &profile))?;
        }
        source.wgsl += &profile;
        Ok(source)
    }
}

impl Dialect {
    pub fn of<T>(has_fast_exp: bool) -> Self {
        let is_single = size_of::<T>() == Precision::F32.bytes();
        Self { precision: if is_single { Precision::F32 } else { Precision::F64 }, has_fast_exp }
    }

    /// The types and the arithmetic that a kernel's profile may use.
    fn prelude(self) -> String {
        let Self { precision, has_fast_exp } = self;
        let numbers = match precision {
            Precision::F32 => wgsl!("f32", "numbers"),
            Precision::F64 => wgsl!("f64", "numbers"),
        };
        let negligible = precision.negligible();
        format!(
            "{numbers}const NEGLIGIBLE = {negligible:e};\nconst HAS_FAST_EXP = {has_fast_exp};\n"
        )
    }
}

#[cfg(test)]
mod tests;
