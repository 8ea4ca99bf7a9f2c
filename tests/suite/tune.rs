//! Automatic settings: the default fit is good, sensible on awkward data, and honours what is given.

use kernstream::{
    Compute, Error, Kernel, Learner, Schedule, Space,
    tune::{FirstPass, Fit, Layout, Notice, Regressor, Rows, Settings, Stream},
};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use rand_distr::StandardNormal;

use crate::common::{Data, all_engines, assert_close, rms, unit_grid};

pub fn settings(edit: impl FnOnce(&mut Settings)) -> Settings {
    let mut settings = Settings::default();
    edit(&mut settings);
    settings
}

pub fn rows(data: &Data) -> Rows<'_> {
    Rows::new(&data.inputs, &data.targets)
}

pub fn fit(data: &Data, settings: &Settings) -> Regressor {
    Regressor::fit(Layout::points(data.width), rows(data), settings, &Compute::cpu()).unwrap()
}

pub fn rmse(predictions: &[f64], targets: &[f64]) -> f64 {
    assert_eq!(predictions.len(), targets.len());
    rms(&predictions.iter().zip(targets).map(|(p, y)| p - y).collect::<Vec<_>>())
}

pub fn error(model: &Regressor, test: &Data) -> f64 {
    rmse(&model.predict(&test.inputs).unwrap(), &test.targets)
}

pub fn coverage(model: &Regressor, test: &Data) -> f64 {
    let intervals = model.predict_interval(&test.inputs, 0.9).unwrap();
    let pairs = intervals.iter().zip(&test.targets);
    pairs.filter(|(it, y)| (it.lower..=it.upper).contains(y)).count() as f64
        / intervals.len() as f64
}

/// Standard normal inputs, and a target with normal noise of this size.
pub fn sample(seed: u64, len: usize, width: usize, noise: f64, f: impl Fn(&[f64]) -> f64) -> Data {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let inputs: Vec<f64> = (0..len * width).map(|_| rng.sample(StandardNormal)).collect();
    let targets = inputs.chunks(width).map(|x| f(x) + noise * rng.sample::<f64, _>(StandardNormal));
    Data { width, targets: targets.collect(), inputs }
}

/// A standard deviation of about 1, of which 0.1 is noise.
pub fn wave(seed: u64, len: usize) -> Data {
    sample(seed, len, 3, 0.1, |x| 100.0 + (2.0 * x[0]).sin() + 0.7 * x[1])
}

/// Curves on 40 points, whose target depends most on a wiggle 1,000 times smaller than their level.
pub fn spectra(seed: u64, len: usize, link: fn(f64) -> f64) -> Data {
    let scores = sample(seed, len, 4, 0.05, |z| 10.0 + 0.3 * z[0] + link(z[3]));
    let value = |z: &[f64], s: f64| {
        5.0 + (0..4).map(|k| z[k] * 0.1f64.powi(k as i32) * (3.0 * k as f64 * s).cos()).sum::<f64>()
    };
    let curves =
        scores.inputs.chunks(4).flat_map(|z| (0..40).map(|i| value(z, f64::from(i) / 39.0)));
    Data { width: 40, inputs: curves.collect(), targets: scores.targets.clone() }
}

pub fn fit_curves(data: &Data, settings: &Settings) -> Regressor {
    let layout = Layout::curves(unit_grid(data.width));
    Regressor::fit(layout, rows(data), settings, &Compute::cpu()).unwrap()
}

fn with_inputs(data: &Data, map: impl Fn(&[f64]) -> Vec<f64>) -> Data {
    let inputs: Vec<f64> = data.inputs.chunks(data.width).flat_map(map).collect();
    Data { width: inputs.len() / data.targets.len(), inputs, targets: data.targets.clone() }
}

fn reordered(data: &Data, order: &[usize]) -> Data {
    let inputs = order.iter().flat_map(|&row| data.rows(row..row + 1).inputs).collect();
    Data {
        width: data.width,
        inputs,
        targets: order.iter().map(|&row| data.targets[row]).collect(),
    }
}

#[track_caller]
pub fn assert_below(value: f64, limit: f64) {
    assert!(value < limit, "{value} is not below {limit}");
}

#[test]
fn heavy_tails_and_irrelevant_inputs_cost_little() {
    let skewed = |seed, len| {
        let data = sample(seed, len, 12, 0.1, |x| (2.0 * x[0]).sin() + 0.7 * x[1]);
        with_inputs(&data, |x| x.iter().map(|x| (3.0 * x).exp()).collect())
    };
    let model = fit(&skewed(1, 2000), &Settings::default());
    let test = skewed(2, 3000);
    assert_below(error(&model, &test), 0.15);
    assert_below(0.9, model.relevance().unwrap()[..2].iter().sum());
    assert_below((coverage(&model, &test) - 0.9).abs(), 0.04);
    assert_eq!(model.support_size(), 2000);
    let held_out: Vec<f64> =
        model.learning_curve().iter().filter_map(|it| it.held_out_rmse).collect();
    assert!(model.passes() > 1 && held_out[held_out.len() - 1] < held_out[0], "{held_out:?}");
}

#[test]
fn the_choices_reproduce_the_fit() {
    let points = wave(1, 300);
    let curves = spectra(1, 80, |z| z);
    let nonlinear = settings(|s| s.nonlinear = true);
    type Fitter = fn(&Data, &Settings) -> Regressor;
    let cases: [(Fitter, _, _); 4] = [
        (fit, &points, settings(|s| s.seed = 7)),
        (fit, &points, settings(|s| (s.raw, s.schedule) = (true, Some("B,r=1".into())))),
        (fit_curves, &curves, Settings::default()),
        (fit_curves, &curves, nonlinear),
    ];
    for (fit, data, given) in cases {
        let first = fit(data, &given);
        let again = fit(data, first.chosen());
        assert_eq!(again.chosen(), first.chosen());
        assert_eq!(again.predict(&data.inputs).unwrap(), first.predict(&data.inputs).unwrap());
    }
}

#[test]
fn a_given_setting_is_kept() {
    let given = settings(|s| {
        s.kernel = Some("matern52".into());
        s.length_scale = Some(0.123_456);
        s.input_scales = Some(vec![1.0, 0.0, 2.0]);
        s.step = vec![0.3];
        s.epochs = Some(5);
    });
    let model = fit(&wave(1, 200), &given);
    let chosen = model.chosen().to_string();
    let flags = "--kernel matern52 --length-scale 0.123456 --step 0.3 --epochs 5";
    assert_eq!(chosen, format!("{flags} --warp false --mix false --input-scales 1,0,2"));
    let predictions = model.predict(&[0.1, 0.2, 0.3, 0.1, -2.0, 0.3]).unwrap();
    assert_eq!((model.passes(), predictions[0]), (5, predictions[1]));
}

#[test]
fn units_change_nothing() {
    let data = wave(1, 400);
    let test = wave(2, 100);
    let rescale = |x: &[f64]| vec![1e6 * x[0], 1e-9 * x[1], 1.8 * x[2] + 32.0];
    let mut other = with_inputs(&data, rescale);
    other.targets.iter_mut().for_each(|y| *y = *y * 1e-3 - 5.0);
    let plain = fit(&data, &Settings::default()).predict(&test.inputs).unwrap();
    let scaled = fit(&other, &Settings::default()).predict(&with_inputs(&test, rescale).inputs);
    let scaled: Vec<f64> = scaled.unwrap().iter().map(|y| (y + 5.0) * 1e3).collect();
    assert_close(&scaled, &plain, 1e-4, "rescaled");
}

#[test]
fn sorted_or_repeated_rows_and_idle_columns_do_little_harm() {
    let data = wave(1, 500);
    let test = wave(2, 2000);
    let limit = 1.15 * error(&fit(&data, &Settings::default()), &test);

    let mut order: Vec<usize> = (0..500).collect();
    order.sort_by(|&a, &b| data.targets[a].total_cmp(&data.targets[b]));
    assert_below(error(&fit(&reordered(&data, &order), &Settings::default()), &test), limit);

    let repeated = fit(&reordered(&data, &order.repeat(4)), &Settings::default());
    assert_below(error(&repeated, &test), limit);
    assert_below(0.8, coverage(&repeated, &test));
    assert_eq!(repeated.support_size(), 500);

    let pad = |x: &[f64]| [x, &[7.0, x[0], x[0], x[2]]].concat();
    let padded = fit(&with_inputs(&data, pad), &Settings::default());
    assert_below(error(&padded, &with_inputs(&test, pad)), limit);
    assert_eq!(padded.relevance().unwrap()[3], 0.0);
}

#[test]
fn pure_noise_is_predicted_by_its_mean() {
    for (len, width) in [(1000, 5), (200, 60)] {
        let noise = |seed, len| sample(seed, len, width, 1.0, |_| 3.0);
        let model = fit(&noise(1, len), &Settings::default());
        let test = noise(2, 500).inputs;
        let predictions = model.predict(&test).unwrap();
        assert_below(rmse(&predictions, &[3.0; 500]), 0.25);
        let again = fit(&noise(1, len), model.chosen()).predict(&test).unwrap();
        assert_close(&again, &predictions, 1e-5, "the chosen settings");
    }
}

#[test]
fn tiny_and_constant_data_give_sensible_answers() {
    let line =
        Data { width: 1, inputs: vec![1., 2., 3., 4., 5.], targets: vec![2., 4., 6., 8., 10.] };
    let model = fit(&line, &Settings::default());
    assert_close(&model.predict(&[2.5]).unwrap(), &[5.0], 0.2, "five rows");
    let refusal = model.predict_interval(&[2.5], 0.9).unwrap_err().to_string();
    assert!(refusal.contains("9 unseen rows, and the model has 5"), "{refusal}");
    assert_eq!(fit(&line.rows(0..1), &Settings::default()).predict(&[9.0]).unwrap(), [2.0]);

    let flat_target = Data { targets: vec![0.1; 100], ..wave(1, 100) };
    assert_eq!(fit(&flat_target, &Settings::default()).predict(&[0.0; 3]).unwrap(), [0.1]);
    let flat_inputs = Data { inputs: vec![1.0; 300], ..wave(1, 100) };
    let mean = flat_inputs.targets.iter().sum::<f64>() / 100.0;
    for fit in [fit, fit_curves] {
        let predictions = fit(&flat_inputs, &Settings::default()).predict(&[1.0; 3]).unwrap();
        assert_close(&predictions, &[mean], 0.1, "constant inputs");
    }
}

#[test]
fn weights_count_and_their_unit_does_not() {
    let mut data = wave(1, 800);
    let test = wave(2, 500);
    data.targets[400..].iter_mut().for_each(|y| *y += 50.0);
    let fit = |trusted: f64, corrupt: f64| {
        let weights = [[trusted; 400], [corrupt; 400]].concat();
        let rows = rows(&data).with_weights(&weights);
        Regressor::fit(Layout::points(3), rows, &Settings::default(), &Compute::cpu()).unwrap()
    };
    let model = fit(1.0, 0.0);
    assert_below(error(&model, &test), 0.2);
    assert_eq!(error(&fit(1e6, 0.0), &test), error(&model, &test));
    let shifted = fit(3.0, 1.0).predict(&test.inputs).unwrap();
    assert_close(&[shifted.iter().sum::<f64>() / 500.0], &[112.5], 1.5, "weighted mean");
}

#[test]
fn each_target_keeps_its_own_units() {
    let data = wave(1, 500);
    let test = wave(2, 500);
    let targets: Vec<f64> = data.targets.iter().flat_map(|y| [*y, -1e4 * y]).collect();
    let layout = Layout::points(3).with_targets(2);
    let rows = Rows::new(&data.inputs, &targets);
    let model = Regressor::fit(layout, rows, &Settings::default(), &Compute::cpu()).unwrap();
    let intervals = model.predict_interval(&test.inputs, 0.8).unwrap();
    let first: Vec<f64> = intervals.iter().step_by(2).map(|it| it.prediction).collect();
    assert_below(rmse(&first, &test.targets), 0.2);
    for pair in intervals.chunks(2) {
        assert_close(&[pair[1].lower / -1e4], &[pair[0].upper], 1e-4, "second target");
    }
}

#[test]
fn whitening_finds_a_faint_signal_and_the_slope_is_in_the_users_units() {
    let data = spectra(1, 200, |z| z);
    let test = spectra(2, 200, |z| z);
    let model = fit_curves(&data, &Settings::default());
    assert_below(error(&model, &test), 0.07);
    assert_below(0.9, error(&fit_curves(&data, &settings(|s| s.whitening = Some(1e3))), &test));

    for model in [model, fit_curves(&data, &settings(|s| s.raw = true))] {
        let slope = model.slope().unwrap().remove(0);
        let grid = unit_grid(40);
        let integral = |curve: &[f64]| {
            let terms = curve.iter().zip(&slope.values).zip(grid.weights());
            slope.intercept + terms.map(|((x, beta), w)| x * beta * w).sum::<f64>()
        };
        let integrals: Vec<f64> = test.inputs.chunks(40).map(integral).collect();
        assert_close(&integrals, &model.predict(&test.inputs).unwrap(), 1e-4, "slope");
    }
}

#[test]
fn the_nonlinear_mode_learns_what_no_slope_can() {
    let data = spectra(1, 300, f64::abs);
    let test = spectra(2, 300, f64::abs);
    let model = fit_curves(&data, &settings(|s| s.nonlinear = true));
    assert_below(
        error(&model, &test),
        0.5 * error(&fit_curves(&data, &Settings::default()), &test),
    );
    assert!(model.slope().is_err());
}

#[test]
fn raw_is_the_plain_recursion_and_lists_pick_its_best_lane() {
    let data = Data::new(1, 500, 2);
    let learner = Learner::builder(Space::points(Kernel::gaussian(1.0).unwrap(), 2).unwrap());
    let mut learner = learner.schedule(Schedule::constant(0.2)).build().unwrap();
    let expected = data.feed(&mut learner, 500);
    for steps in [vec![0.2], vec![1e-4, 0.2, 50.0]] {
        let given = settings(|s| (s.raw, s.step) = (true, steps.clone()));
        let mut fit = Fit::new(Layout::points(2), rows(&data), &given, &Compute::cpu()).unwrap();
        fit.limit_step(70);
        let mut predictions = Vec::new();
        while !fit.is_done() {
            predictions.extend(fit.advance().unwrap().predictions);
        }
        assert_close(&predictions, &expected, 1e-5, "trace");
        let model = fit.finish().unwrap();
        let rmse = rmse(&predictions, &data.targets);
        let score = model.score();
        assert_close(&[score.progressive_rmse], &[rmse], 1e-12, "score");
        assert_eq!(model.chosen().step, [0.2]);
        assert_eq!(
            score.lanes.iter().position(|it| it.progressive_rmse.is_none()),
            (steps.len() > 1).then_some(2)
        );
    }
}

#[test]
fn every_engine_gives_the_same_tuned_fit() {
    let data = wave(1, 150);
    let given = settings(|s| s.epochs = Some(4));
    let weights: Vec<f64> = (0..150).map(|row| f64::from(1 + row % 3)).collect();
    let rows = rows(&data).with_weights(&weights);
    let [reference, others @ ..] = all_engines().map(|compute| {
        let model = Regressor::fit(Layout::points(3), rows, &given, &compute).unwrap();
        model.predict(&data.inputs).unwrap()
    });
    others.iter().for_each(|ours| assert_close(ours, &reference, 2e-5, "engine"));
}

#[test]
fn the_arrays_for_a_check_are_the_first_pass() {
    let data = wave(1, 200);
    let given = settings(|s| s.epochs = Some(1));
    let settled = FirstPass::new(Layout::points(3), rows(&data), &given, usize::MAX).unwrap();
    let mut learner = settled.learner(&Compute::cpu()).unwrap();
    learner.learn(&settled.inputs, &settled.targets).unwrap();
    let ours = learner.averaged_model().unwrap();
    let fitted = fit(&data, &given);
    assert_eq!(ours.support(), fitted.model().unwrap().support());
    assert_close(ours.coefficients(), fitted.model().unwrap().coefficients(), 1e-4, "coefficients");
}

#[test]
fn a_budget_bounds_the_default_fit() {
    let model = fit(&wave(1, 1500), &settings(|s| s.budget = Some(100)));
    assert_eq!((model.support_size(), model.is_approximate()), (100, true));
    assert_below(error(&model, &wave(2, 1000)), 0.2);
}

#[test]
fn shards_merge_into_their_weighted_average() {
    let data = wave(1, 900);
    let test = wave(2, 500);
    let small = data.rows(0..300);
    let large = data.rows(300..900);
    let apart = [&small, &large].map(|shard| fit(shard, &Settings::default()));
    let alike = [&small, &large].map(|shard| {
        let mut model = apart[0].unlearned().unwrap();
        model.partial_fit(rows(shard)).unwrap();
        model
    });
    assert!(Regressor::merge(&alike, None).unwrap().unlearned().is_ok());
    let refusal = Regressor::merge(&apart, None).unwrap().unlearned().unwrap_err();
    assert!(refusal.to_string().contains("tuned apart"), "{refusal}");
    for shards in [alike, apart] {
        let [a, b] = shards.each_ref().map(|shard| shard.predict(&test.inputs).unwrap());
        let average: Vec<f64> = a.iter().zip(b).map(|(a, b)| (a + 2.0 * b) / 3.0).collect();
        let mut merged = Regressor::merge(&shards, None).unwrap();
        assert_close(&merged.predict(&test.inputs).unwrap(), &average, 1e-4, "merged");
        assert_eq!((merged.samples(), merged.support_size()), (900, 900));

        let limit = 1.2 * error(&merged, &test);
        let bounded = Regressor::merge(&shards, Some(300)).unwrap();
        assert_eq!((bounded.support_size(), bounded.is_approximate()), (300, true));
        assert_below(error(&bounded, &test), 1.5 * limit);

        let answers = merged.partial_fit(rows(&test)).unwrap().predictions;
        assert_close(&answers[..1], &average[..1], 1e-4, "first answer");
        assert_below(error(&merged, &test), limit);
    }
    let raw = |length| fit(&small, &settings(|s| (s.raw, s.length_scale) = (true, Some(length))));
    assert!(Regressor::merge(&[raw(1.0), raw(2.0)], None).is_err());
}

#[test]
fn the_cap_on_work_is_announced_and_can_be_lifted() {
    let notices = |given: Settings| {
        let mut stream = Stream::new(Layout::points(8), &given, &Compute::cpu()).unwrap();
        stream.take_notices();
        stream.expect_rows(10_000_000);
        stream.take_notices()
    };
    let capped = notices(Settings::default());
    assert!(matches!(capped[..], [Notice::BudgetForced { .. }]));
    assert!(capped[0].to_string().contains("`uncapped`"));
    assert_eq!(notices(settings(|s| s.uncapped = true)), [Notice::LongRun]);
    assert_eq!(notices(settings(|s| s.budget = Some(100))), []);
}

#[test]
fn bad_settings_and_rows_name_their_cause() {
    let data = wave(1, 20);
    let fail =
        |rows, given| Regressor::fit(Layout::points(3), rows, &given, &Compute::cpu()).unwrap_err();
    let cases = [
        ("epochs", settings(|s| s.epochs = Some(0))),
        ("step", settings(|s| s.step = vec![1.0, -1.0])),
        ("kernel", settings(|s| s.kernel = Some("brownian".into()))),
        ("input_scales", settings(|s| s.input_scales = Some(vec![1.0, 2.0]))),
        ("warp", settings(|s| (s.raw, s.warp) = (true, Some(true)))),
        ("nonlinear", settings(|s| s.nonlinear = true)),
        ("landmarks", settings(|s| s.landmarks = Some(vec![1.0]))),
    ];
    for (expected, given) in cases {
        let error = fail(rows(&data), given);
        assert!(matches!(error, Error::Setting { name, .. } if name == expected), "{error}");
    }
    let mut weights = [1.0; 20];
    weights[6] = -1.0;
    let error = fail(rows(&data).with_weights(&weights), Settings::default());
    assert!(matches!(error, Error::Value { row: 7, column: 5, .. }), "{error}");
    assert!(matches!(
        fail(rows(&data).with_weights(&[0.0; 20]), Settings::default()),
        Error::Input(_)
    ));
    assert!(matches!(fail(Rows::new(&[], &[]), Settings::default()), Error::Input(_)));
    let reckless = settings(|s| (s.kernel, s.step) = (Some("linear".into()), vec![50.0]));
    assert!(matches!(fail(rows(&data), reckless), Error::Diverged { .. }));
}

#[test]
fn a_stream_refuses_at_once_what_its_warm_up_would_trip_on() {
    let start = |layout, given: Settings| Stream::new(layout, &given, &Compute::cpu());
    let brownian = || settings(|s| (s.kernel, s.warm_up) = (Some("brownian".into()), Some(6)));
    assert!(start(Layout::points(1), settings(|s| s.budget = Some(20_000))).is_err());
    assert!(start(Layout::points(1).with_targets(usize::MAX), Settings::default()).is_err());
    assert!(start(Layout::points(usize::MAX), Settings::default()).is_err());
    assert!(start(Layout::points(2), brownian()).is_err());

    let good = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6];
    let bad = [0.1, 0.2, -0.3];
    let mut stream = start(Layout::points(1), brownian()).unwrap();
    let error = stream.learn(Rows::new(&bad, &bad)).unwrap_err();
    assert!(matches!(error, Error::Value { row: 3, column: 1, .. }), "{error}");
    stream.learn(Rows::new(&good, &good)).unwrap();
    assert_eq!(stream.finish().unwrap().samples(), 6);
}

#[test]
fn a_raw_step_comes_from_all_rows_of_the_warm_up() {
    let inputs: Vec<f64> = (0..1500).map(|t| if t < 1200 { 1.0 } else { 10.0 }).collect();
    let given =
        settings(|s| (s.raw, s.kernel, s.warm_up) = (true, Some("linear".into()), Some(1500)));
    let mut stream = Stream::new(Layout::points(1), &given, &Compute::cpu()).unwrap();
    stream.learn(Rows::new(&inputs, &inputs)).unwrap();
    assert_eq!(stream.finish().unwrap().chosen().step, [0.01]);
}

#[test]
fn a_few_wide_rows_claim_no_precision() {
    let truth = |x: &[f64]| x[0];
    let model = fit(&sample(1, 6, 10, 1.0, truth), &Settings::default());
    let test = sample(2, 500, 10, 1.0, truth);
    let interval = model.predict_interval(&test.inputs, 0.8).unwrap()[0];
    assert!(interval.upper - interval.lower > error(&model, &test), "{interval:?}");
    assert_eq!(model.notices(), []);
}
