//! Every variant of every shader validates and translates, with no GPU.

use std::{collections::BTreeMap, mem::offset_of};

use naga::{
    back::{hlsl, msl, spv},
    valid::{Capabilities, ValidationFlags, Validator},
};

use super::{Shader::*, *};
use crate::{
    Kernel, Space,
    engine::{
        Channels, Frame, GpuPath, Shapes,
        gpu::{
            geometry::{DeviceLimits, Extent, MATRIX_BYTES},
            params,
        },
        state::encoding::Formula,
    },
};

const UNTILED: [Shader; 16] = [
    Gather, Integrate, Load, Store, Select, Arithmetic, Shrink, Fold, Whiten, Project, Update,
    Ceiling, CountPass, Distances, Blend, Swap,
];
const MANY: Channels = Channels { replicates: 3, schedules: 7, targets: 3 };

fn encodings(precision: Precision) -> Vec<Encoding> {
    let cauchy =
        Kernel::custom_radial("cauchy", 1.0, |s| 1.0 / (1.0 + s), "return 1.0 / (1.0 + s);");
    let written = ["exp(-r^1.5) * cos(r) / (1 + r)^2", "fourier:1,0.5"];
    let kernels =
        Kernel::names().chain(written).map(|name| Kernel::named(name, None)).chain([cauchy]);
    let mut encodings = Vec::new();
    for kernel in kernels.map(Result::unwrap) {
        for dim in [1, 8, 256].into_iter().filter(|&dim| Space::points(kernel.clone(), dim).is_ok())
        {
            let frames = [0.0, 100.0, 1e9].map(|radius_sq| Frame { origin: Vec::new(), radius_sq });
            encodings.extend(frames.map(|it| Encoding::of_points(&kernel, precision, dim, &it)));
        }
    }
    encodings.dedup();
    encodings
}

/// Each module by a name such as `advance-gaussian-expansion-9-1`.
fn modules(precision: Precision, path: GpuPath) -> BTreeMap<String, String> {
    let options = ShaderOptions {
        has_subgroups: path > GpuPath::Portable,
        ..ShaderOptions::portable(precision)
    };
    let named = |shader: Shader| format!("{shader:?}").to_lowercase();
    let mut modules = BTreeMap::from(UNTILED.map(|it| (named(it), it.source(options).wgsl)));
    let mut add =
        |shader: Shader, encoding: &Encoding, channels: Channels, options: ShaderOptions| {
            let limits = DeviceLimits { buffer_bytes: 128 << 20, submission_work: 1 << 34 };
            let kernel = encoding.kernel.name();
            let formula = encoding.formula.name();
            let depth = encoding.depth();
            let extent = Extent { channels, depth, precision, budget: 0 };
            let is_product = matches!(encoding.formula, Formula::Dot | Formula::Expansion);
            let side = (path == GpuPath::Matrix && is_product && depth > 24).then_some(16);
            let geometry = Geometry::new(Shapes::default(), limits, extent, side).unwrap();
            let kernel = kernel.replace(|letter: char| !letter.is_alphanumeric(), "");
            let exp = if options.has_fast_exp { "" } else { "-software" };
            let name =
                format!("{}-{kernel}-{formula}-{depth}-{}{exp}", named(shader), channels.count());
            modules.insert(name, shader.tiled_source(options, encoding, &geometry).unwrap().wgsl);
        };
    for encoding in encodings(precision) {
        add(Advance, &encoding, Channels::ONE, options);
        add(Advance, &encoding, MANY, ShaderOptions { has_fast_exp: false, ..options });
        add(Gram, &encoding, Channels::ONE, options);
    }
    for grid in [2, 256] {
        add(Directions, &Encoding::weighted(&vec![1.0; grid]), Channels::ONE, options);
    }
    for (workgroup, own, axes) in [(16, 1, 0), (256, 2, 1), (64, 1, 3)] {
        let shape = ModalShape {
            workgroup,
            own,
            axes,
            rows: 7,
            averages: axes > 0,
            is_noise_gaussian: axes == 0,
            is_nesterov: axes == 1,
        };
        for shader in [Sgd, Momentum, Residuals] {
            modules.insert(format!("modal-{shader:?}-{axes}"), shape.source(shader, options).wgsl);
        }
    }
    modules
}

fn validate(source: &str, capabilities: Capabilities) -> (naga::Module, naga::valid::ModuleInfo) {
    let module = naga::front::wgsl::parse_str(source);
    let module = module.unwrap_or_else(|error| panic!("{}", error.emit_to_string(source)));
    let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module);
    (module, info.unwrap_or_else(|error| panic!("{}", error.emit_to_string(source))))
}

/// With `KERNSTREAM_WRITE_SHADERS=FOLDER`, it also leaves the modules there for other compilers.
#[test]
fn every_variant_translates_for_every_api() {
    for path in GpuPath::ALL {
        let capabilities = match path {
            GpuPath::Portable => Capabilities::default(),
            GpuPath::Subgroup => Capabilities::default() | Capabilities::SUBGROUP,
            GpuPath::Matrix => Capabilities::all(),
        };
        for (name, source) in modules(Precision::F32, path) {
            let has_matrices = source.contains("coopLoad");
            if path == GpuPath::Matrix && !has_matrices {
                continue;
            }
            if let Some(folder) = std::env::var_os("KERNSTREAM_WRITE_SHADERS") {
                let file = std::path::Path::new(&folder).join(format!("{name}-{path}.wgsl"));
                std::fs::write(file, &source).unwrap();
            }
            let (module, info) = validate(&source, capabilities);
            assert!(!vulkan(&module, &info).is_empty());
            let most = if has_matrices { MATRIX_BYTES } else { 16 << 10 };
            assert!(workgroup_bytes(&module) <= most, "{name}");
            let options = msl::Options { lang_version: (2, 3), ..Default::default() };
            // Metal's matrices have a side of 8, and DirectX has none.
            let small = source.replace("coop_mat16x16", "coop_mat8x8");
            let (module, info) = validate(&small, capabilities);
            let (metal, _) =
                msl::write_string(&module, &info, &options, &Default::default()).unwrap();
            assert!(metal.contains("kernel void"), "{name}");
            assert!(has_matrices || direct_x(&source).contains("numthreads"), "{name}");
        }
    }
    // Only Vulkan offers f64.
    for path in [GpuPath::Portable, GpuPath::Subgroup] {
        for source in modules(Precision::F64, path).values() {
            let (module, info) = validate(source, Capabilities::FLOAT64 | Capabilities::SUBGROUP);
            assert!(!vulkan(&module, &info).is_empty());
        }
    }
}

fn vulkan(module: &naga::Module, info: &naga::valid::ModuleInfo) -> Vec<u32> {
    let options = spv::Options { lang_version: (1, 3), ..Default::default() };
    spv::write_vec(module, info, &options, None).unwrap()
}

fn workgroup_bytes(module: &naga::Module) -> u32 {
    let variables = module.global_variables.iter().map(|(_, variable)| variable);
    let shared = variables.filter(|variable| variable.space == naga::AddressSpace::WorkGroup);
    shared.map(|variable| module.types[variable.ty].inner.size(module.to_ctx())).sum()
}

fn direct_x(source: &str) -> String {
    let (module, info) = validate(source, Capabilities::all());
    let mut text = String::new();
    let options = hlsl::Options { shader_model: hlsl::ShaderModel::V6_0, ..Default::default() };
    hlsl::Writer::new(&mut text, &options, &Default::default())
        .write(&module, &info, None)
        .unwrap();
    text
}

/// The lines that store to a vector or a matrix at a variable index, which FXC cannot compile.
fn stores_at_variable_index(hlsl: &str) -> Vec<&str> {
    let is_array = |name: &str| {
        let declares =
            |line: &str| line.contains(&format!(" {name}[")) && !line.trim().starts_with(name);
        hlsl.lines()
            .find(|line| {
                line.contains(&format!(" {name}[")) || line.contains(&format!(" {name} ="))
            })
            .is_some_and(declares)
    };
    let is_faulty = |line: &&str| {
        let Some((place, _)) = line.trim().split_once(" = ") else { return false };
        let mut parts = place.split('[');
        let Some(name) = parts.next().filter(|name| !name.contains(' ')) else { return false };
        let mut indices = parts.skip(usize::from(is_array(name)));
        indices.any(|index| !index.starts_with(|c: char| c.is_ascii_digit()))
    };
    hlsl.lines().filter(is_faulty).collect()
}

#[test]
fn no_shader_stores_to_a_vector_at_a_variable_index() {
    for (name, source) in modules(Precision::F32, GpuPath::Portable) {
        assert_eq!(stores_at_variable_index(&direct_x(&source)), [""; 0], "{name}");
    }
    let faulty = "@compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) {
        var quad = vec4(0.0); var quads: array<vec4f, 4>;
        quad[i] = 1.0; quads[i] = quad; quads[0][i] = 2.0;
    }";
    assert_eq!(stores_at_variable_index(&direct_x(faulty)).len(), 2);
}

/// Each member's name and offset.
fn members(source: &str, name: &str) -> Vec<(String, usize)> {
    let (module, _) = validate(source, Capabilities::default());
    let (_, found) = module.types.iter().find(|(_, it)| it.name.as_deref() == Some(name)).unwrap();
    let naga::TypeInner::Struct { members, .. } = &found.inner else { panic!("not a struct") };
    members.iter().map(|it| (it.name.clone().unwrap(), it.offset as usize)).collect()
}

#[test]
fn params_have_the_same_layout_on_both_sides() {
    let modules = modules(Precision::F32, GpuPath::Portable);
    let source = |shader: &str| modules.range(shader.to_lowercase()..).next().unwrap().1;
    for &(name, fields) in params::DECLARED {
        let theirs = match name {
            "Walk" | "Evaluation" | "Partials" => members(source("advance"), name),
            _ => members(source(name), "Params"),
        };
        let ours = fields.iter().map(|&(field, offset)| (field.to_owned(), offset));
        assert_eq!(theirs, ours.collect::<Vec<_>>(), "{name}");
    }
    macro_rules! offsets {
        ($($field:ident)*) => { [$((stringify!($field).to_owned(), offset_of!(params::Advance, $field))),*] };
    }
    assert_eq!(members(source("advance"), "Params"), offsets!(walkers one walk evaluation));
}
