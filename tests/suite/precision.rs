//! The automatic precision keeps the tolerance where plain `f32` would not, and costs nothing elsewhere.

use kernstream::{
    Compute, Engine, Kernel, Learner, LearnerBuilder, Loss, Precision, Schedule, Space,
};

use crate::common::{Data, assert_close, blocked_engines, gpu, private_device, unit_grid};

fn points(step: f64) -> LearnerBuilder {
    let space = Space::points(Kernel::gaussian(1.0).unwrap(), 3).unwrap();
    Learner::builder(space).schedule(Schedule::constant(step))
}

fn curves(step: f64) -> LearnerBuilder {
    let space = Space::curves(Kernel::laplace(1.0).unwrap(), unit_grid(3)).unwrap();
    Learner::builder(space).schedule(Schedule::constant(step))
}

fn precision_after(builder: LearnerBuilder, data: &Data) -> Precision {
    let mut learner = builder.build().unwrap();
    data.feed(&mut learner, 500);
    learner.compute().precision()
}

#[test]
fn only_a_step_near_the_stable_limit_takes_f64() {
    let data = Data::new(1, 1000, 3);
    let falling = Schedule { step_decay: 0.5, ..Schedule::constant(2.0) };
    for builder in [points(1.5), points(1.0).schedule(falling), curves(1.0)] {
        assert_eq!(precision_after(builder, &data), Precision::F32);
    }
    let with_a_large_lane = points(1.0).schedules([1.0, 1.9].map(Schedule::constant));
    for builder in [points(1.9), with_a_large_lane] {
        assert_eq!(precision_after(builder, &data), Precision::F64);
    }
    let fixed = Compute::cpu().with_precision(Precision::F32);
    assert_eq!(precision_after(points(1.9).compute(fixed), &data), Precision::F32);
}

#[test]
fn steps_near_the_stable_limit_keep_the_tolerance() {
    let engines = [Compute::cpu(), gpu()];
    Data::new(2, 3000, 3).assert_followed(&points(1.999).build().unwrap(), &engines);
    let alike = Data { inputs: vec![1.0; 9000], ..Data::new(2, 3000, 3) };
    let limit = 2.0 * curves(1.0).build().unwrap().space().stable_step(&[1.0; 3]).unwrap();
    alike.assert_followed(&curves(0.9995 * limit).build().unwrap(), &engines);
}

#[test]
fn the_change_of_precision_falls_on_the_same_sample_however_rows_are_split() {
    let mut far = Data::new(3, 900, 3);
    far.inputs[3 * 600] = 1e12;
    for (step, data) in [(1.99, Data::new(3, 900, 3)), (0.5, far)] {
        for compute in [Compute::cpu(), gpu()] {
            let run = |chunk| {
                let mut learner = points(step).compute(compute.clone()).build().unwrap();
                let predictions = data.feed(&mut learner, chunk);
                assert_eq!(learner.compute().precision(), Precision::F64);
                predictions
            };
            assert!(run(900) == run(7), "{compute}");
        }
    }
}

#[test]
#[cfg(feature = "model-file")]
fn a_run_resumes_to_the_same_bits_around_the_change() {
    let data = Data::new(4, 300, 3);
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("learner");
    let expected = data.feed(&mut points(1.99).build().unwrap(), 300);
    let mut learner = points(1.99).build().unwrap();
    let mut found = Vec::new();
    for rows in [0..9, 9..15, 15..16, 16..100, 100..300] {
        found.extend(data.rows(rows).feed(&mut learner, 300));
        learner.save(&file).unwrap();
        learner = Learner::load(&file, &Compute::cpu()).unwrap();
    }
    assert!(found == expected);
}

#[test]
fn a_card_without_f64_hands_over_to_the_cpu() {
    let (_, plain) = private_device(128 << 20);
    let data = Data::new(5, 500, 3);
    data.assert_followed(&points(1.999).build().unwrap(), std::slice::from_ref(&plain));
    let mut learner = points(1.999).compute(plain).build().unwrap();
    data.feed(&mut learner, 500);
    let compute = learner.compute();
    assert_eq!((compute.engine(), compute.precision()), (Engine::Cpu, Precision::F64));
}

#[test]
fn neighbours_far_from_the_origin_keep_their_distance() {
    let mut data = Data::new(6, 400, 1);
    for (row, x) in data.inputs.iter_mut().enumerate() {
        *x += [0.0, 1e13, -3e14][row % 3];
    }
    let builder = Learner::builder(Space::points(Kernel::laplace(0.3).unwrap(), 1).unwrap());
    data.assert_followed(
        &builder.schedule(Schedule::constant(0.5)).build().unwrap(),
        &blocked_engines(),
    );
}

#[test]
fn targets_of_any_size_give_the_same_digits_in_f32() {
    let data = Data::new(7, 1300, 3);
    let shrinking = Schedule { reg: 0.1, ..Schedule::constant(0.5) };
    for compute in [Compute::cpu(), gpu()].map(|it| it.with_precision(Precision::F32)) {
        for (builder, is_robust) in
            [(points(1.0), false), (points(1.0).budget(70), true), (curves(1.0), false)]
        {
            let run = |unit: f64| {
                let loss =
                    if is_robust { Loss::Huber { width: 0.3 * unit } } else { Loss::Squared };
                let builder = builder.clone().schedule(shrinking).loss(loss).average(1.0);
                let mut learner = builder.compute(compute.clone()).build().unwrap();
                let targets = data.targets.iter().map(|y| y * unit).collect();
                let mut values = Data { targets, ..data.clone() }.feed(&mut learner, 500);
                let predictor = learner.averaged_model().unwrap().predictor(&compute).unwrap();
                values.extend(predictor.predict(&data.rows(0..20).inputs).unwrap());
                Vec::from_iter(values.iter().map(|value| value / unit))
            };
            let usual = run(1.0);
            for unit in [2f64.powi(-200), 2f64.powi(200)] {
                assert_close(&run(unit), &usual, 0.0, format!("{compute}, {unit:e}"));
            }
        }
    }
}

#[test]
fn targets_may_differ_in_size_from_each_other_and_over_time() {
    let data = Data::new(8, 5000, 3);
    let sized = |(row, y): (usize, &f64)| [y * 1e-60, y * if row < 2500 { 1.0 } else { 1e60 }];
    let targets: Vec<f64> = data.targets.iter().enumerate().flat_map(sized).collect();
    let run = |compute: Compute| {
        let mut learner = points(0.5).targets(2).budget(50).compute(compute).build().unwrap();
        let chunks = data.inputs.chunks(3 * 1250).zip(targets.chunks(2 * 1250));
        let predictions =
            chunks.flat_map(|(inputs, targets)| learner.learn(inputs, targets).unwrap());
        let units = (0..data.targets.len()).flat_map(|row| sized((row, &1.0)));
        Vec::from_iter(predictions.zip(units).map(|(prediction, unit)| prediction / unit))
    };
    let expected = run(Compute::reference());
    for compute in [Compute::cpu(), gpu()] {
        assert_close(&run(compute.clone()), &expected, 2e-5, compute);
    }
}

#[test]
fn inputs_of_any_size_keep_the_tolerance_under_a_linear_model() {
    for size in [1e-30, 1e30] {
        let mut data = Data::new(9, 300, 3);
        data.inputs.iter_mut().for_each(|x| *x *= size);
        let schedule = Schedule::constant(0.3 / size / size);
        let linear = Learner::builder(Space::points(Kernel::linear(), 3).unwrap());
        for builder in [linear, curves(1.0)] {
            let mut learner = builder.schedule(schedule).build().unwrap();
            data.assert_followed(&learner, &[Compute::cpu(), gpu()]);
            data.feed(&mut learner, 300);
            let model = learner.model().unwrap();
            let found = model.predictor(&Compute::cpu()).unwrap().predict(&data.inputs).unwrap();
            assert_close(&found, &model.predict(&data.inputs).unwrap(), 2e-5, size);
        }
    }
}

#[test]
#[cfg(feature = "tune")]
fn a_default_fit_is_as_good_in_any_units() {
    use kernstream::tune::{Layout, Regressor, Rows, Settings};

    let data = Data::new(10, 300, 2);
    let error = |input_unit: f64, target_unit: f64| {
        let inputs = Vec::from_iter(data.inputs.iter().map(|x| x * input_unit));
        let targets = Vec::from_iter(data.targets.iter().map(|y| y * target_unit));
        let rows = Rows::new(&inputs, &targets);
        let model = Regressor::fit(Layout::points(2), rows, &Settings::default(), &Compute::cpu());
        let predictions = model.unwrap().predict(&inputs).unwrap();
        let residuals = predictions.iter().zip(&data.targets).map(|(it, y)| it / target_unit - y);
        crate::common::rms(&Vec::from_iter(residuals))
    };
    let usual = error(1.0, 1.0);
    for (input_unit, target_unit) in [(1e-200, 1.0), (1.0, 1e-200), (1e90, 1e90)] {
        approx::assert_relative_eq!(error(input_unit, target_unit), usual, max_relative = 0.05);
    }
}
