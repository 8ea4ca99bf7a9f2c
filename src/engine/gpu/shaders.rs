//! Assembles each step's WGSL.

use super::{
    geometry::{Geometry, Method},
    snippet::{self, Needs},
};
use crate::{
    Result,
    engine::{Precision, profiler::ProfiledStep, state::encoding::Encoding},
};

macro_rules! wgsl {
    ($($name:literal),+) => {
        concat!($(include_str!(concat!("../../../shaders/", $name, ".wgsl"))),+)
    };
}

/// A step of a study, after the files that those share.
macro_rules! modal {
    ($name:tt) => {
        wgsl!("elementary", "modal/counter", "modal/total", "modal/samples", $name)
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
    Shrink,
    Fold,
    Blend,
    Swap,
    Whiten,
    Project,
    Update,
    Sgd,
    Momentum,
    Residuals,
    Distances,
    Ceiling,
    Arithmetic,
    CountPass,
}

/// A whole module.
pub(super) struct ShaderSource {
    pub shader: Shader,
    pub wgsl: String,
    pub needs: Needs,
}

/// The arithmetic that a module is built for.
#[derive(Clone, Copy)]
pub(super) struct ShaderOptions {
    pub precision: Precision,
    /// Whether it takes the driver's `exp2`, and not a polynomial.
    pub has_fast_exp: bool,
    pub has_subgroups: bool,
}

/// The constants of `shaders/modal/samples.wgsl`.
#[derive(Clone, Copy)]
pub(super) struct ModalShape {
    pub workgroup: usize,
    pub own: usize,
    pub axes: usize,
    pub rows: usize,
    pub averages: bool,
    pub is_noise_gaussian: bool,
    pub is_nesterov: bool,
}

impl ModalShape {
    pub fn source(&self, shader: Shader, options: ShaderOptions) -> ShaderSource {
        let Self { workgroup, own, axes, rows, averages, is_noise_gaussian, is_nesterov } = self;
        let mut source = shader.source(options);
        source.wgsl += &format!(
            "const WORKGROUP = {workgroup}u;\nconst OWN = {own}u;\nconst AXES = {axes}u;\n\
             const ROWS = {rows}u;\nconst AVERAGES = {averages};\n\
             const IS_NOISE_GAUSSIAN = {is_noise_gaussian};\nconst IS_NESTEROV = {is_nesterov};\n"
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
            Self::Advance => {
                (wgsl!("partials", "evaluate", "walk/block", "advance"), &[R, R, W, W, R, W])
            }
            Self::Gram => (wgsl!("gram"), &[R, R, W]),
            Self::Directions => (wgsl!("directions"), &[R, R, W]),
            Self::Gather => (wgsl!("tree", "partials", "gather"), &[W]),
            Self::Integrate => (wgsl!("tree", "integrate"), &[R, R, W]),
            Self::Load => (wgsl!("load"), &[W]),
            Self::Store => (wgsl!("store"), &[R]),
            Self::Select => (wgsl!("select"), &[R, W]),
            Self::Shrink => (wgsl!("shrink"), &[W]),
            Self::Fold => (wgsl!("fold"), &[W, W]),
            Self::Blend => (wgsl!("blend"), &[W]),
            Self::Swap => (wgsl!("swap"), &[W, W]),
            Self::Whiten => (wgsl!("tree", "partials", "band", "whiten"), &[R, R, W]),
            Self::Project => (wgsl!("tree", "band", "project"), &[R, R, W, W]),
            Self::Update => (wgsl!("tree", "update"), &[R, R, W]),
            Self::Sgd => (modal!("modal/sgd"), &[R, W]),
            Self::Momentum => (modal!("modal/momentum"), &[R, W]),
            Self::Residuals => (modal!("modal/residuals"), &[R, W]),
            Self::Distances => (wgsl!("tree", "modal/distances"), &[R]),
            Self::Ceiling => (wgsl!("ceiling"), &[]),
            Self::Arithmetic => (wgsl!("arithmetic"), &[]),
            Self::CountPass => (wgsl!("count_pass"), &[W]),
        }
    }

    pub fn writes(self) -> &'static [bool] {
        self.parts().1
    }

    /// The stage that its time counts for. A dispatch that only walks says so itself.
    pub fn stage(self) -> ProfiledStep {
        match self {
            Self::Advance | Self::Gather | Self::Directions | Self::Integrate => {
                ProfiledStep::Evaluate
            }
            Self::Gram => ProfiledStep::Resolve,
            _ => ProfiledStep::Update,
        }
    }

    /// A step that has no tile, and so is the same for every job.
    pub fn source(self, options: ShaderOptions) -> ShaderSource {
        let (files, _) = self.parts();
        let mut wgsl = options.prelude() + wgsl!("common") + files;
        // A step that shares nothing among its threads is then compiled once for all paths.
        if files.contains("Invocation") {
            wgsl += match options.has_subgroups {
                true => wgsl!("subgroups/native"),
                false => wgsl!("subgroups/none"),
            };
        }
        ShaderSource { shader: self, wgsl, needs: Needs::default() }
    }

    /// A step that computes kernel values.
    pub fn tiled_source(
        self,
        options: ShaderOptions,
        encoding: &Encoding,
        geometry: &Geometry,
    ) -> Result<ShaderSource> {
        let tiling = geometry.tiling;
        let mut source = self.source(options);
        let mut constants = vec![
            ("WORKGROUP", tiling.workgroup),
            ("DEPTH", geometry.depth),
            ("FORMULA", encoding.formula as usize),
            ("QUERIES", tiling.queries),
            ("SPAN", tiling.span),
            ("DOWN", tiling.down),
            ("ACROSS", tiling.across()),
        ];
        // A shader sees only the sizes that it uses, so that more jobs share it once compiled.
        if self == Self::Advance {
            constants.push(("LANE_GROUP", geometry.lane_group));
            source.wgsl += match options.has_subgroups {
                true => wgsl!("walk/subgroup"),
                false => wgsl!("walk/portable"),
            };
        }
        source.wgsl += wgsl!("tile/measure");
        match tiling.method {
            Method::Resident => source.wgsl += wgsl!("tile/resident"),
            Method::Staged { stage } => {
                constants.push(("STAGE", stage));
                source.wgsl += wgsl!("tile/staging", "tile/staged");
            }
            Method::Matrix { side } => {
                constants.push(("STAGE", side));
                source.wgsl.insert_str(0, "enable f16;\nenable wgpu_cooperative_matrix;\n");
                source.wgsl += wgsl!("tile/staging", "tile/matrix");
                for (name, entries) in
                    [("Left", "f16, A"), ("Right", "f16, B"), ("Product", "f32, C")]
                {
                    source.wgsl += &format!("alias {name} = coop_mat{side}x{side}<{entries}>;\n");
                }
            }
        }
        for (name, value) in constants {
            source.wgsl += &format!("const {name} = {value}u;\n");
        }
        let profile = encoding.kernel.wgsl();
        if encoding.kernel.is_custom() {
            source.needs = snippet::examine(&(options.prelude() + &profile))?;
        }
        source.wgsl += &profile;
        Ok(source)
    }
}

impl ShaderOptions {
    /// What WGSL itself offers.
    pub fn portable(precision: Precision) -> Self {
        Self { precision, has_fast_exp: true, has_subgroups: false }
    }

    /// The types and the arithmetic that a kernel's profile may use.
    fn prelude(self) -> String {
        let Self { precision, has_fast_exp, .. } = self;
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
