//! The blocked engines follow the reference, over kernels, schedules, sizes and devices.

use kernstream::{Compute, Grid, Kernel, Learner, Model, Precision, Schedule, Space, cross_check};
use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};

use crate::common::{Data, blocked_engines, gpu, private_device, unit_grid};

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    }
}

/// Schedules for κ² = 1, whose steps do not amplify error.
fn schedules() -> impl Strategy<Value = Schedule> {
    let path =
        |step: f64, t0| Schedule { step, step_decay: 0.6, reg: 1.0 / step, reg_decay: 0.4, t0 };
    prop_oneof![
        (0.1..1.0).prop_map(Schedule::constant),
        // From hardly any shrinking, through underflow, to factors of zero and below.
        select(vec![1e-4, 0.1, 1.5, 2.0, 2.4])
            .prop_map(|reg| Schedule { reg, ..Schedule::constant(0.5) }),
        (0.1..1.0, select(vec![0.0, 10.0])).prop_map(move |(step, t0)| path(step, t0)),
        Just(path(1e4, 1e7)),
    ]
}

/// Lengths at, just before and just after the edge of a quad, a panel and each engine's block.
fn lengths() -> impl Strategy<Value = usize> {
    (select(vec![2, 4, 64, 256, 512, 1024]), 0..3usize).prop_map(|(edge, offset)| edge + offset - 1)
}

fn kernels() -> impl Strategy<Value = &'static str> {
    select(Kernel::names().collect::<Vec<_>>())
}

fn kernel(name: &str, length_scale: f64) -> Kernel {
    Kernel::named(name, Some(length_scale)).or_else(|_| Kernel::named(name, None)).unwrap()
}

fn learner(space: Space, data: &Data, schedule: Schedule) -> Learner {
    let unit = space.stable_step(&data.inputs).unwrap();
    let schedule = Schedule { step: schedule.step * unit, reg: schedule.reg / unit, ..schedule };
    Learner::builder(space).schedule(schedule).build().unwrap()
}

fn points(name: &str, length_scale: f64, dim: usize) -> Space {
    let kernel = kernel(name, length_scale * (dim as f64).sqrt());
    Space::points(kernel.clone(), dim).or_else(|_| Space::points(kernel, 1)).unwrap()
}

fn path() -> Schedule {
    Schedule { step: 2.0, step_decay: 0.5, reg: 0.5, reg_decay: 0.5, t0: 9.0 }
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn points_follow_the_reference(
        name in kernels(),
        length_scale in select(vec![0.01, 0.1, 0.5, 3.0]),
        dim in select(vec![1, 3, 8, 30]),
        (schedule, len, seed) in (schedules(), lengths(), any::<u64>()),
    ) {
        let space = points(name, length_scale, dim);
        let data = Data::new(seed, len, space.width());
        data.assert_followed(&learner(space, &data, schedule), &blocked_engines());
    }

    #[test]
    fn curves_follow_the_reference(
        name in kernels(),
        grid in select(vec![2, 17, 65]),
        (schedule, len, seed) in (schedules(), lengths(), any::<u64>()),
    ) {
        let space = Space::curves(kernel(name, 0.2), unit_grid(grid)).unwrap();
        let data = Data::new(seed, len, grid);
        data.assert_followed(&learner(space, &data, schedule), &blocked_engines());
    }

    #[test]
    fn chunks_of_any_size_give_the_same_bits(
        is_curves: bool,
        chunk in 1..300usize,
        (schedule, len, seed) in (schedules(), lengths(), any::<u64>()),
    ) {
        let curves = Space::curves(kernel("laplace", 0.2), unit_grid(17)).unwrap();
        let space = if is_curves { curves } else { points("gaussian", 0.1, 3) };
        let data = Data::new(seed, len, space.width());
        for compute in [Compute::cpu(), gpu()] {
            let mut whole = learner(space.clone(), &data, schedule);
            whole.set_compute(compute).unwrap();
            let mut pieces = whole.clone();
            prop_assert_eq!(data.feed(&mut whole, len), data.feed(&mut pieces, chunk));
            prop_assert_eq!(whole.model().unwrap(), pieces.model().unwrap());
        }
    }
}

#[test]
fn long_inputs_follow_the_reference() {
    for (name, length_scale, dim) in [
        ("gaussian", 0.5, 1000),
        ("laplace", 0.015, 1000),
        ("linear", 1.0, 1000),
        ("matern52", 0.3, 257),
    ] {
        let data = Data::new(1, 1100, dim);
        data.assert_followed(
            &learner(points(name, length_scale, dim), &data, path()),
            &[Compute::cpu(), gpu()],
        );
    }
}

#[test]
fn the_longest_inputs_of_the_gpu_follow_the_reference() {
    let data = Data::new(1, 130, 8192);
    for space in [points("laplace", 0.5, 8192), Space::euclidean(8192).unwrap()] {
        data.assert_followed(&learner(space, &data, path()), &[gpu()]);
    }
}

#[test]
fn a_grid_of_2000_points_follows_the_reference() {
    let space = Space::curves(kernel("laplace", 0.1), unit_grid(2000)).unwrap();
    let data = Data::new(2, 300, 2000);
    // In f64 a whole block's L_K X is too much work for one dispatch.
    let has_f64 = gpu().device().unwrap().adapter().has_f64;
    let in_rounds = gpu().with_precision(if has_f64 { Precision::F64 } else { Precision::F32 });
    data.assert_followed(&learner(space, &data, path()), &[Compute::cpu(), gpu(), in_rounds]);
}

#[test]
fn a_constant_step_follows_the_reference_over_50000_noisy_samples() {
    let data = Data::new(3, 50_000, 2);
    data.assert_followed(
        &learner(points("gaussian", 0.3, 2), &data, Schedule::constant(1.0)),
        &[Compute::cpu(), gpu()],
    );
}

#[test]
fn slow_shrinking_does_not_drift_over_a_million_curves() {
    let data = Data::new(4, 1_000_000, 4);
    let space = Space::curves(kernel("laplace", 0.5), unit_grid(4)).unwrap();
    let schedule = Schedule { step: 1.0, step_decay: 0.6, reg: 1.0, reg_decay: 0.4, t0: 1e7 };
    data.assert_followed(&learner(space, &data, schedule), &[Compute::cpu(), gpu()]);
}

/// The worst case for rounding: all points lie close together, far from the origin.
#[test]
fn each_distance_formula_holds_up_to_its_limit() {
    for (name, dim, offset) in [
        ("gaussian", 1, 2.95),
        ("gaussian", 8, 0.75),
        ("gaussian", 1, 15.5),
        ("laplace", 1, 15.5),
        ("laplace", 3, 1e6),
    ] {
        let mut data = Data::new(5, 4000, dim);
        data.inputs.iter_mut().for_each(|x| *x *= 0.3 / (dim as f64).sqrt());
        data.inputs[300 * dim..].iter_mut().for_each(|x| *x += offset);
        let learner =
            learner(Space::points(kernel(name, 1.0), dim).unwrap(), &data, Schedule::constant(1.0));
        data.assert_followed(&learner, &[Compute::cpu(), gpu()]);
    }
}

#[test]
fn near_neighbours_among_spread_inputs_follow_the_reference() {
    let mut data = Data::new(6, 1000, 1);
    data.inputs[500..502].copy_from_slice(&[0.712_593_0, 0.712_316_6]);
    data.assert_followed(
        &learner(points("gaussian", 1e-3, 1), &data, Schedule::constant(1.0)),
        &blocked_engines(),
    );
}

#[test]
fn a_tiny_device_spreads_the_support_over_many_buffers() {
    let (_, tiny) = private_device(16 << 10);
    let shrinking = Schedule { reg: 0.1, ..Schedule::constant(0.5) };
    for space in
        [points("gaussian", 0.5, 8), Space::curves(kernel("laplace", 0.2), unit_grid(17)).unwrap()]
    {
        let data = Data::new(7, 2500, space.width());
        for schedule in [path(), shrinking] {
            data.assert_followed(
                &learner(space.clone(), &data, schedule),
                std::slice::from_ref(&tiny),
            );
        }
    }
}

#[test]
fn lanes_replicates_and_weights_follow_the_reference() {
    let replicates = 2;
    let targets = 6;
    let len = 1100;
    let schedules =
        [path(), Schedule::constant(0.3), Schedule { reg: 0.2, ..Schedule::constant(0.5) }];
    for space in
        [points("gaussian", 0.5, 3), Space::curves(kernel("gaussian", 0.2), unit_grid(17)).unwrap()]
    {
        let inputs = Data::new(9, len * replicates, space.width()).inputs;
        let Data { inputs: weights, targets: values, .. } =
            Data::new(10, len * replicates * targets, 1);
        let learner = Learner::builder(space)
            .schedules(schedules)
            .targets(targets)
            .replicates(replicates)
            .build()
            .unwrap();
        for weights in [&weights[..len], &weights] {
            let agreements =
                cross_check(&learner, &inputs, &values, Some(weights), &blocked_engines()).unwrap();
            assert!(agreements.iter().all(|it| it.passes()), "{agreements:?}");
        }
    }
}

#[test]
fn images_tables_and_features_follow_the_reference() {
    let pixels: Vec<f64> = (0..25).flat_map(|i| [f64::from(i / 5), f64::from(i % 5)]).collect();
    let image = Grid::new(2, &pixels, &[0.04; 25]).unwrap();
    let spaces = [
        Space::curves(kernel("matern52", 2.0).with_amplitude(7.0).unwrap(), image.clone()),
        Space::tabulated(&[1.0; 625], image),
        Space::euclidean(25),
    ];
    let data = Data::new(11, 1100, 25);
    for space in spaces {
        data.assert_followed(&learner(space.unwrap(), &data, path()), &blocked_engines());
    }
}

#[test]
fn a_given_start_follows_the_reference() {
    let start = Data::new(12, 1000, 3);
    let data = Data::new(13, 300, 3);
    let coefficients: Vec<f64> = start.targets.iter().map(|y| y / 1000.0).collect();
    let space = Space::points(kernel("laplace", 1.0).with_amplitude(0.5).unwrap(), 3).unwrap();
    let curves = Space::curves(kernel("laplace", 1.0), unit_grid(3)).unwrap();
    for model in [
        Model::new(space, &start.inputs, &coefficients),
        Model::new(curves, &[], &[1.0, -2.0, 0.5]),
    ] {
        let model = model.unwrap();
        let mut learner = Learner::builder_from(&model)
            .schedule(path())
            .compute(Compute::reference())
            .build()
            .unwrap();
        data.assert_followed(&learner, &blocked_engines());
        let first = learner.learn_one(&data.inputs[..3], 0.0).unwrap();
        approx::assert_relative_eq!(
            first,
            model.predict(&data.inputs[..3]).unwrap()[0],
            max_relative = 1e-12
        );
    }
}

#[test]
fn the_check_passes_a_faithful_custom_kernel_and_fails_a_wrong_trajectory() {
    let data = Data::new(14, 300, 2);
    let check = |kernel| {
        let learner = learner(Space::points(kernel, 2).unwrap(), &data, path());
        cross_check(&learner, &data.inputs, &data.targets, None, &[Compute::cpu(), gpu()])
    };
    let passes = |kernel| check(kernel).unwrap().iter().map(|it| it.passes()).collect::<Vec<_>>();
    let cauchy = |wgsl| Kernel::custom_radial("cauchy", 0.5, |s| 1.0 / (1.0 + s), wgsl).unwrap();
    assert_eq!(passes(cauchy("return 1.0 / (1.0 + s);")), [true, true]);
    assert_eq!(passes(cauchy("return 1.0 / (1.0 + 1.001 * s);")), [true, false]);
    assert_eq!(passes(Kernel::custom_dot("square", |s| s * s, "return s * s;")), [true, true]);
    let message = check(cauchy("return t;")).unwrap_err().to_string();
    assert!(
        message.starts_with("kernel: its WGSL does not compile") && message.contains("`t`"),
        "{message}"
    );
}
