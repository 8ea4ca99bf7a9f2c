//! Every variant of every shader validates and translates, with no GPU.

use std::mem::offset_of;

use naga::{
    back::{hlsl, msl, spv},
    valid::{Capabilities, ValidationFlags, Validator},
};

use super::{Shader::*, *};
use crate::{
    Kernel,
    engine::{Frame, Layout, Shapes, encoding::Encoding},
};

const ONE: Layout = Layout { replicates: 1, schedules: 1, targets: 1 };
const MANY: Layout = Layout { replicates: 3, schedules: 7, targets: 3 };

fn source(shader: Shader, encoding: &Encoding, layout: Layout, precision: Precision) -> String {
    let geometry = Geometry::new(Shapes::default(), 128 << 20, layout, encoding.depth(), precision);
    let job = Job { encoding: encoding.clone(), layout, precision, probe: Default::default() };
    shader.source(&job, &geometry.unwrap())
}

fn parse(source: &str) -> naga::Module {
    naga::front::wgsl::parse_str(source).unwrap_or_else(|e| panic!("{}", e.emit_to_string(source)))
}

fn translate(source: &str, precision: Precision) {
    let module = parse(source);
    let is_single = precision == Precision::F32;
    let capabilities = if is_single { Capabilities::default() } else { Capabilities::FLOAT64 };
    let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module);
    let info = info.unwrap_or_else(|error| panic!("{}", error.emit_to_string(source)));
    assert!(!spv::write_vec(&module, &info, &Default::default(), None).unwrap().is_empty());
    // Only Vulkan offers f64.
    if is_single {
        let options = msl::Options { lang_version: (2, 0), ..Default::default() };
        let (metal, _) = msl::write_string(&module, &info, &options, &Default::default()).unwrap();
        assert!(metal.contains("kernel void"));
        let mut direct_x = String::new();
        let (options, pipeline) = Default::default();
        hlsl::Writer::new(&mut direct_x, &options, &pipeline).write(&module, &info, None).unwrap();
        assert!(direct_x.contains("numthreads"));
    }
}

fn translate_all(shaders: &[Shader], encoding: &Encoding, precision: Precision) {
    for &shader in shaders {
        for layout in [ONE, MANY] {
            translate(&source(shader, encoding, layout, precision), precision);
        }
    }
}

fn points(kernel: &Kernel, precision: Precision, dim: usize, radius_sq: f64) -> Encoding {
    Encoding::of_points(kernel, precision, dim, &Frame { origin: Vec::new(), radius_sq })
}

#[test]
fn every_variant_validates_and_translates() {
    let custom =
        Kernel::custom_radial("cauchy", 1.0, |s| 1.0 / (1.0 + s), "return 1.0 / (1.0 + s);");
    let kernels: Vec<_> =
        Kernel::names().map(|name| Kernel::named(name, None)).chain([custom]).collect();
    translate(TALLY, Precision::F32);
    for precision in [Precision::F32, Precision::F64] {
        for kernel in kernels.iter().flatten() {
            let mut encodings: Vec<_> = [1, 100]
                .into_iter()
                .filter(|&dim| crate::Space::points(kernel.clone(), dim).is_ok())
                .flat_map(|dim| {
                    [0.0, 100.0, 1e9].map(|radius| points(kernel, precision, dim, radius))
                })
                .collect();
            encodings.dedup();
            encodings.iter().for_each(|it| translate_all(&[Evaluate, Gram], it, precision));
        }
        for grid in [2, 100] {
            let shaders = [Gather, Gram, Resolve, Shrink, Directions, Integrate, Update, Ceiling];
            translate_all(&shaders, &Encoding::weighted(&vec![1.0; grid]), precision);
        }
    }
}

#[test]
fn params_have_the_same_layout_on_both_sides() {
    let module = parse(&source(Gather, &Encoding::weighted(&[1.0]), ONE, Precision::F32));
    let (_, params) =
        module.types.iter().find(|(_, it)| it.name.as_deref() == Some("Params")).unwrap();
    let naga::TypeInner::Struct { members, span } = &params.inner else { panic!("not a struct") };
    let theirs: Vec<_> =
        members.iter().map(|it| (it.name.as_deref().unwrap(), it.offset as usize)).collect();
    macro_rules! offsets {
        ($($field:ident)*) => { [$((stringify!($field), offset_of!(Params, $field))),*] };
    }
    let ours = offsets!(first_row end_row block_start first_column end_column slice slices continues count slot zero);
    assert_eq!((theirs.as_slice(), *span as usize), (ours.as_slice(), size_of::<Params>()));
}
