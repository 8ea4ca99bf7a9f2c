//! What a learner promises beyond its trajectory: repeatability, averages, passes and clear failures.

use kernstream::{
    Compute, Engine, Error, Grid, Kernel, Learner, LearnerBuilder, Precision, Preset, Schedule,
    Space,
};

use crate::common::{Data, all_engines, assert_close, gpu, private_device, unit_grid};

const SHRINKING: Schedule = Schedule { reg: 0.1, ..Schedule::constant(0.5) };

/// A learner of points and one of curves, each for three inputs.
fn both(compute: &Compute) -> [LearnerBuilder; 2] {
    let kernel = Kernel::gaussian(0.5).unwrap();
    let spaces = [Space::points(kernel.clone(), 3), Space::curves(kernel, unit_grid(3))];
    spaces
        .map(|space| Learner::builder(space.unwrap()).schedule(SHRINKING).compute(compute.clone()))
}

fn message<T: std::fmt::Debug>(result: kernstream::Result<T>) -> String {
    result.unwrap_err().to_string()
}

#[test]
fn thread_counts_and_repeated_runs_give_the_same_bits() {
    let data = Data::new(1, 9000, 3);
    for builder in both(&Compute::cpu()) {
        let run = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| data.feed(&mut builder.clone().build().unwrap(), 9000))
        };
        assert!([2, 3, 7].map(run).iter().all(|predictions| *predictions == run(1)));
    }
    for builder in both(&gpu()) {
        let run = || data.rows(0..1500).feed(&mut builder.clone().build().unwrap(), 1500);
        let first = run();
        assert!((1..10).all(|_| run() == first));
    }
}

#[test]
fn a_prediction_is_the_same_alone_and_in_a_batch_and_on_each_engine() {
    let data = Data::new(2, 700, 3);
    let queries = Data::new(3, 1100, 3).inputs;
    for builder in both(&Compute::reference()) {
        let mut learner = builder.build().unwrap();
        data.feed(&mut learner, 700);
        let expected = learner.predict(&queries).unwrap();
        assert_close(
            &learner.model().unwrap().predict(&queries).unwrap(),
            &expected,
            1e-11,
            "model",
        );
        for compute in all_engines() {
            let predictor = learner.model().unwrap().predictor(&compute).unwrap();
            let batch = predictor.predict(&queries).unwrap();
            assert_close(&batch, &expected, 2e-5, &compute);
            assert_eq!(predictor.predict(&queries[3 * 1030..3 * 1031]).unwrap(), [batch[1030]]);
        }
    }
}

#[test]
fn a_query_far_from_the_support_predicts_zero() {
    for (name, compute) in
        ["gaussian", "matern52"].into_iter().flat_map(|name| all_engines().map(|it| (name, it)))
    {
        let space = Space::points(Kernel::named(name, None).unwrap(), 3).unwrap();
        let mut learner =
            Learner::builder(space).schedule(SHRINKING).compute(compute).build().unwrap();
        assert_eq!(learner.predict(&[0.0; 3]).unwrap(), [0.0]);
        Data::new(4, 10, 3).feed(&mut learner, 10);
        assert_close(&learner.predict(&[1e90, -1e40, 0.0]).unwrap(), &[0.0], 1e-20, name);
    }
}

#[test]
fn the_average_is_the_weighted_mean_of_the_iterates() {
    let data = Data::new(5, 600, 3);
    let probe = [0.3, 0.6, 0.9];
    for (index, literal) in both(&Compute::reference()).into_iter().enumerate() {
        let mut literal = literal.build().unwrap();
        let mut sum = 0.0;
        let mut total = 0.0;
        data.rows(0..100).feed(&mut literal, 100);
        for t in 100..600 {
            data.rows(t..t + 1).feed(&mut literal, 1);
            let weight = (t - 99).pow(2) as f64;
            sum += weight * literal.predict(&probe).unwrap()[0];
            total += weight;
        }
        for compute in all_engines() {
            let mut learner = both(&compute)[index].clone().average(2.0).build().unwrap();
            data.rows(0..100).feed(&mut learner, 100);
            learner.restart_average();
            data.rows(100..600).feed(&mut learner, 77);
            let epsilon = compute.precision().tolerance();
            assert_close(
                &learner.predict_averaged(&probe).unwrap(),
                &[sum / total],
                epsilon,
                &compute,
            );
            assert_close(
                &learner.averaged_model().unwrap().predict(&probe).unwrap(),
                &[sum / total],
                epsilon,
                &compute,
            );
        }
    }
}

#[test]
fn a_weight_multiplies_the_step_and_not_the_shrinking() {
    let space = Space::points(Kernel::linear(), 1).unwrap();
    for compute in all_engines() {
        let mut learner =
            Learner::builder(space.clone()).schedule(SHRINKING).compute(compute).build().unwrap();
        let predictions = learner.learn_weighted(&[1.0; 3], &[4.0; 3], &[0.5, 0.0, 1.0]).unwrap();
        assert_close(&predictions, &[0.0, 1.0, 0.95], 1e-6, "weights");
    }
}

#[test]
fn further_passes_keep_the_trajectory_and_do_not_grow_the_support() {
    let data = Data::new(6, 700, 3);
    let run = |builder: LearnerBuilder| {
        let slow = Schedule { reg: 0.02, ..SHRINKING };
        let mut learner = builder.schedule(slow).average(0.0).build().unwrap();
        let mut values: Vec<f64> = (0..4).flat_map(|_| data.feed(&mut learner, 333)).collect();
        let model = learner.averaged_model().unwrap();
        values.extend(model.predict(&data.inputs).unwrap());
        (values, model.support().len() / 3, model.is_approximate())
    };
    let (literal, terms, _) = run(both(&Compute::reference())[0].clone());
    assert_eq!(terms, 2800);
    for compute in all_engines() {
        let (values, terms, is_approximate) = run(both(&compute)[0].clone().merge_repeats(true));
        assert_close(&values, &literal, compute.precision().tolerance(), &compute);
        assert_eq!((terms, is_approximate), (700, false));
    }
}

#[test]
fn a_kept_lane_carries_on_as_if_it_had_run_alone() {
    let data = Data::new(7, 400, 3);
    let other = Schedule::constant(0.2);
    for builder in both(&Compute::cpu()) {
        let mut alone = builder.clone().schedule(other).build().unwrap();
        let expected = data.feed(&mut alone, 400);
        let mut lanes = builder.schedules([SHRINKING, other]).targets(2).build().unwrap();
        let doubled: Vec<f64> = data.targets[..200].iter().flat_map(|&y| [-y, y]).collect();
        let predictions = lanes.learn(&data.inputs[..600], &doubled).unwrap();
        assert_close(
            &predictions.chunks(4).map(|row| row[3]).collect::<Vec<_>>(),
            &expected[..200],
            1e-6,
            "lane",
        );
        lanes.keep_schedule(1).unwrap();
        lanes.keep_targets(1..2).unwrap();
        assert_close(
            &data.rows(200..400).feed(&mut lanes, 200),
            &expected[200..],
            1e-6,
            "kept lane",
        );
    }
}

#[test]
fn a_bad_number_names_its_place_and_changes_nothing() {
    let data = Data::new(8, 100, 3);
    for builder in both(&Compute::cpu()) {
        let mut learner = builder.clone().build().unwrap();
        let mut inputs = data.inputs.clone();
        let mut targets = data.targets.clone();
        inputs[3 * 49 + 1] = f64::NAN;
        targets[70] = f64::INFINITY;
        assert_eq!(
            message(learner.learn(&inputs, &data.targets)),
            "row 50, column 2: NaN is not a finite number"
        );
        assert_eq!(
            message(learner.learn(&data.inputs, &targets)),
            "row 71, column 4: inf is not a finite number"
        );
        assert_eq!(
            message(learner.learn_weighted(&[0.0; 3], &[1.0], &[-1.0])),
            "row 1, column 5: must not be negative, but is -1"
        );
        assert_eq!(
            message(learner.learn(&[0.0; 4], &[1.0])),
            "4 input values do not make rows of 3"
        );
        assert_eq!(message(learner.learn(&[0.0; 6], &[1.0])), "2 rows need 2 target values, not 1");
        assert_eq!(learner.learn(&[], &[]).unwrap(), [0.0; 0]);
        assert_eq!(data.feed(&mut learner, 100), data.feed(&mut builder.build().unwrap(), 100));
    }
}

#[test]
fn bad_settings_name_themselves() {
    let [points, _] = both(&Compute::cpu());
    assert_eq!(
        message(Kernel::gaussian(0.0)),
        "length_scale: must be a finite number above 0, not 0"
    );
    assert_eq!(
        message(Space::points(Kernel::brownian(), 2)),
        "kernel: brownian takes one input, not 2"
    );
    assert_eq!(message(Grid::trapezoid(&[1.0, 2.0, 1.0])), "grid: the position 1 occurs twice");
    assert!(
        message(points.clone().schedule(Schedule::constant(f64::NAN)).build())
            .starts_with("step: ")
    );
    assert!(
        message(points.clone().schedule(Schedule { reg: 5.0, ..SHRINKING }).build())
            .starts_with("reg: step × reg is 2.5")
    );
    assert!(message(points.clone().budget(0).build()).starts_with("budget: "));
    assert!(message(points.targets(usize::MAX).build()).starts_with("targets: "));
    assert_eq!(message("B,r=2".parse::<Preset>()), "schedule: r must be in (0.5, 1.5], not 2");
    assert!(message("3".parse::<Preset>().unwrap().schedule(1.0, None)).contains("horizon="));
}

#[test]
fn presets_give_the_theorems_schedules() {
    let spline = std::f64::consts::PI.powi(2) / 3.0;
    let cases = [
        ("B,r=1", [1.0, 2.0 / 3.0, 1.0, 1.0 / 3.0, 9.0]),
        ("C,r=0.5", [4.0, 0.5, 0.25, 0.5, 11509.0]),
        ("1,theta=0.5,step=0.5", [0.5, 0.5, 1e-3, 0.0, 0.0]),
        ("1,theta=0.75,eps=0.1,step=0.5", [0.5, 0.6, 1e-2, 0.0, 0.0]),
        ("2,theta=1,s=0.5,step=0.5", [0.5, 0.6, 10f64.powf(-2.4), 0.0, 0.0]),
        ("3,theta=1,step=0.5,horizon=1000", [0.005, 0.0, 0.1, 0.0, 0.0]),
        ("4,r=0.5,s=1,eps=0.1,step=0.5", [0.5, 2.0 / 3.0, 10f64.powf(-1.4), 0.0, 0.0]),
        ("5,r=0.5,s=1,step=0.5", [5e-5, 0.0, 1e-2, 0.0, 0.0]),
        ("unregularized,mu=0.25", [1.0 / spline, 0.25, 0.0, 0.0, 0.0]),
        ("decaying,theta=1,step=0.5", [0.5, 2.0 / 3.0, 1.0, 1.0 / 3.0, 0.0]),
    ];
    for (text, expected) in cases {
        let preset: Preset = text.parse().unwrap();
        let Schedule { step, step_decay, reg, reg_decay, t0 } =
            preset.schedule(spline, Some(1_000_000)).unwrap();
        assert_close(&[step, step_decay, reg, reg_decay, t0], &expected, 1e-12, text);
        assert_eq!(preset.to_string().parse::<Preset>().unwrap(), preset);
    }
}

#[test]
fn the_splines_are_their_fourier_series() {
    for (kernel, order) in [(Kernel::spline1(), 2), (Kernel::spline2(), 4)] {
        let term = |j: i32| {
            2.0 * f64::from(j).powi(-order) * (std::f64::consts::TAU * f64::from(j) * 0.3).cos()
        };
        assert_close(
            &[kernel.evaluate(&[-1.6], &[0.1])],
            &[(1..100_000).map(term).sum()],
            1e-8,
            kernel.name(),
        );
    }
}

#[test]
fn the_slope_is_the_same_on_and_off_the_grid() {
    let mut learner = both(&Compute::cpu())[1].clone().build().unwrap();
    Data::new(9, 50, 3).feed(&mut learner, 50);
    let model = learner.model().unwrap();
    assert_close(
        &model.slope_at(&[0.0, 0.5, 1.0]).unwrap(),
        &model.slope().unwrap(),
        1e-12,
        "slope",
    );
    assert!(
        Grid::trapezoid(&[2270.93, 2272.86, 2273.16])
            .unwrap()
            .weights()
            .iter()
            .all(|&weight| weight > 0.0)
    );
}

#[test]
fn divergence_names_the_sample_and_changes_nothing() {
    let data = Data::new(10, 2000, 3);
    for compute in all_engines() {
        for builder in both(&compute) {
            let mut learner = builder.clone().schedule(Schedule::constant(50.0)).build().unwrap();
            let error = learner.learn(&data.inputs, &data.targets).unwrap_err();
            let Error::Diverged { sample, .. } = error else { panic!("{error}") };
            assert!((2..20).contains(&sample) && error.to_string().contains("smaller step"));
            assert_eq!((learner.samples(), learner.predict(&[0.5; 3]).unwrap()), (0, vec![0.0]));

            let mut lanes =
                builder.clone().schedules([Schedule::constant(50.0), SHRINKING]).build().unwrap();
            let predictions = data.rows(0..300).feed(&mut lanes, 100);
            let sound: Vec<f64> = predictions.chunks(2).map(|row| row[1]).collect();
            assert_close(
                &sound,
                &data.rows(0..300).feed(&mut builder.build().unwrap(), 300),
                2e-5,
                &compute,
            );
            assert_eq!((lanes.diverged(0), lanes.diverged(1)), (Some(sample), None));
            assert_eq!(predictions.iter().filter(|it| it.is_nan()).count() as u64, 301 - sample);
        }
    }
}

#[test]
fn a_lost_device_is_an_error_and_the_state_survives_it() {
    let data = Data::new(11, 900, 3);
    for index in 0..2 {
        let expected =
            data.feed(&mut both(&Compute::reference())[index].clone().build().unwrap(), 900);
        let (device, compute) = private_device(128 << 20);
        let mut strict = both(&compute)[index].clone().build().unwrap();
        let mut lenient = both(&compute.with_fallback())[index].clone().build().unwrap();
        data.rows(0..500).feed(&mut strict, 500);
        data.rows(0..500).feed(&mut lenient, 500);
        device.destroy();

        let rest = data.rows(500..900);
        for _ in 0..2 {
            assert!(matches!(strict.learn(&rest.inputs, &rest.targets), Err(Error::Device(_))));
        }
        strict.set_compute(Compute::cpu()).unwrap();
        assert_close(&rest.feed(&mut strict, 400), &expected[500..], 2e-5, "moved by hand");
        assert_close(&rest.feed(&mut lenient, 400), &expected[500..], 2e-5, "fell back");
        assert_eq!(lenient.compute().engine(), Engine::Cpu);
        assert!(
            lenient.engine_notices()[0].to_string().ends_with("carrying on with the cpu engine")
        );
    }
}

#[test]
fn a_fall_back_is_told_by_a_predictor_and_fails_a_cross_check() {
    let data = Data::new(12, 100, 3);
    let mut learner = both(&Compute::cpu())[0].clone().build().unwrap();
    data.feed(&mut learner, 100);
    let (device, compute) = private_device(128 << 20);
    let lenient = compute.with_fallback();
    let predictor = learner.model().unwrap().predictor(&lenient).unwrap();
    device.destroy();

    predictor.predict(&data.inputs).unwrap();
    assert!(predictor.engine_notices()[0].to_string().ends_with("carrying on with the cpu engine"));
    let checked = kernstream::cross_check(&learner, &data.inputs, &data.targets, None, &[lenient]);
    assert!(matches!(checked, Err(Error::Device(_))));
}

#[test]
fn a_device_refuses_clearly_what_it_cannot_do() {
    let (_, small) = private_device(16 << 10);
    let space = Space::points(Kernel::linear(), 100).unwrap();
    let refusal =
        message(Learner::builder(space).schedule(SHRINKING).compute(small.clone()).build());
    assert!(
        refusal == "engine: gpu needs a buffer of 25600 bytes, and the device allows 16384",
        "{refusal}"
    );
    let refusal = message(both(&small.with_precision(Precision::F64))[0].clone().build());
    assert!(refusal.starts_with("precision: ") && refusal.contains("has no f64"), "{refusal}");
}
