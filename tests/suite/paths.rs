//! The GPU's paths and shapes: which change bits, which do not, and which a job takes.

use kernstream::{Compute, GpuPath, Kernel, Learner, LearnerBuilder, Schedule, Space};

use crate::common::{Data, gpu, private_device, unit_grid};

const SHRINKING: Schedule = Schedule { reg: 0.04, ..Schedule::constant(0.5) };

/// Those that this adapter has. `scripts/test.sh` names any that it lacks.
fn paths() -> Vec<GpuPath> {
    gpu().device().unwrap().adapter().paths.clone()
}

fn points(dim: usize) -> LearnerBuilder {
    let kernel = Kernel::gaussian((dim as f64).sqrt()).unwrap();
    Learner::builder(Space::points(kernel, dim).unwrap()).schedule(SHRINKING)
}

fn curves(grid: usize) -> LearnerBuilder {
    let space = Space::curves(Kernel::laplace(0.3).unwrap(), unit_grid(grid)).unwrap();
    Learner::builder(space).schedule(SHRINKING)
}

/// The predictions on the way and at the end.
fn run(builder: &LearnerBuilder, compute: Compute, len: usize, chunk: usize) -> Vec<f64> {
    let mut learner = builder.clone().compute(compute).build().unwrap();
    let data = Data::new(1, len, learner.space().width());
    let mut values = data.feed(&mut learner, chunk);
    values.extend(learner.predict(&data.rows(0..70).inputs).unwrap());
    values
}

#[test]
fn subgroups_change_no_bit() {
    let subgroups = paths().into_iter().filter(|&path| path <= GpuPath::Subgroup).max().unwrap();
    for builder in [points(3), points(3).budget(300).average(1.0), curves(40)] {
        let on = |path| run(&builder, gpu().with_path(path), 2300, 2300);
        assert!(on(GpuPath::Portable) == on(subgroups), "{builder:?}");
    }
}

#[test]
fn shapes_change_no_bit() {
    let shapes =
        ["block=256,workgroup=32,queries=1,span=2", "workgroup=256,queries=2,span=1,slices=128"];
    for builder in [points(3), points(3).budget(300), points(30)] {
        let usual = run(&builder, gpu(), 2300, 2300);
        for shapes in shapes {
            let compute = gpu().with_shapes(shapes.parse().unwrap());
            assert!(run(&builder, compute, 2300, 2300) == usual, "{shapes}: {builder:?}");
        }
    }
}

#[test]
fn every_path_follows_the_reference_on_long_inputs_of_any_size_and_in_any_chunks() {
    let linear = Learner::builder(Space::points(Kernel::linear(), 40).unwrap());
    let mut uneven = Data::new(2, 1200, 40);
    for (row, input) in uneven.inputs.chunks_mut(40).enumerate() {
        input.iter_mut().for_each(|x| *x *= 1e6 * 0.01f64.powi(row as i32 % 5));
    }
    let engines = Vec::from_iter(paths().into_iter().map(|path| gpu().with_path(path)));
    let small_steps = Schedule::constant(2e-14);
    for builder in [linear.schedule(small_steps), curves(40).schedule(small_steps)] {
        uneven.assert_followed(&builder.build().unwrap(), &engines);
    }
    let builder = points(40).budget(100);
    Data::new(3, 1200, 40).assert_followed(&builder.clone().build().unwrap(), &engines);
    for compute in engines {
        assert!(run(&builder, compute.clone(), 1200, 1200) == run(&builder, compute, 1200, 333));
    }
}

#[test]
fn a_query_far_from_the_support_is_predicted_as_zero() {
    for dim in [3, 30] {
        let mut learner = points(dim).compute(gpu()).build().unwrap();
        Data::new(4, 100, dim).feed(&mut learner, 100);
        let queries = [100.0, -1e4, 1e30, 0.5].map(|x| vec![x; dim]).concat();
        let found = learner.predict(&queries).unwrap();
        assert!(found[..3].iter().all(|it| it.abs() < 1e-20) && found[3] > 0.1, "{found:?}");
    }
}

#[test]
fn a_job_takes_as_much_of_a_path_as_it_has_use_for() {
    let taken = |builder: LearnerBuilder, path| {
        builder.compute(gpu().with_path(path)).build().unwrap().compute().gpu_path().unwrap()
    };
    for path in paths() {
        assert_eq!(taken(points(3), path), path.min(GpuPath::Subgroup));
        assert_eq!(taken(points(30), path), path);
        assert_eq!(taken(curves(30), path), path);
    }
    let (_, plain) = private_device(128 << 20);
    let learner = curves(30).compute(plain.clone()).build().unwrap();
    assert_eq!(learner.compute().gpu_path(), Some(GpuPath::Portable));
    let error = curves(30).compute(plain.with_path(GpuPath::Subgroup)).build().unwrap_err();
    assert!(error.to_string().ends_with("has no subgroup path"), "{error}");
}

#[test]
#[cfg(feature = "model-file")]
fn a_checkpoint_carries_on_on_the_path_that_it_records() {
    let data = Data::new(5, 1500, 30);
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("learner");
    let is_forced = std::env::var_os("KERNSTREAM_GPU_PATH").is_some();
    for path in paths() {
        let mut learner = curves(30).compute(gpu().with_path(path)).build().unwrap();
        data.rows(0..700).feed(&mut learner, 700);
        learner.save(&file).unwrap();
        let compute = if is_forced { gpu().with_path(path) } else { gpu() };
        let mut resumed = Learner::load(&file, &compute).unwrap();
        assert_eq!(resumed.compute().gpu_path(), Some(path));
        let rest = data.rows(700..1500);
        assert!(rest.feed(&mut resumed, 800) == rest.feed(&mut learner, 800), "{path}");
    }
}

#[test]
fn the_engine_of_studies_follows_a_literal_loop_on_every_path() {
    let engines = paths().into_iter().map(|path| gpu().with_path(path));
    for compute in engines.chain([Compute::cpu()]) {
        let found = kernstream::check_studies(&compute).unwrap();
        assert!(0.0 < found.gap && found.gap <= found.tolerance, "{compute}: {found:?}");
    }
}
