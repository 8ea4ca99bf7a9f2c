//! Other losses than the squared one, outliers, related rows, and intervals.

use kernstream::{
    Compute, Kernel, Learner, Loss, Schedule, Space,
    tune::{Layout, Notice, Regressor, Rows, Settings, Stream},
};

use crate::{
    common::{Data, all_engines, assert_close, blocked_engines, unit_grid},
    tune::{assert_below, coverage, error, fit, fit_curves, rows, sample, settings, spectra, wave},
};

fn loss(name: &str) -> Settings {
    settings(|s| s.loss = Some(name.into()))
}

fn points(dim: usize) -> Space {
    Space::points(Kernel::gaussian(0.4).unwrap(), dim).unwrap()
}

/// The noise grows from 0.1 to 1 with the second input, on which the mean does not depend.
fn fanning(seed: u64, len: usize) -> Data {
    let mut data = Data::new(seed, len, 2);
    let noise = sample(seed, len, 1, 1.0, |_| 0.0).targets;
    let target = |(x, noise): (&[f64], f64)| 3.0 * x[0] + (0.1 + 0.9 * x[1]) * noise;
    data.targets = data.inputs.chunks(2).zip(noise).map(target).collect();
    data
}

fn those(data: &Data, is_kept: impl Fn(&[f64]) -> bool) -> Data {
    let kept = || data.inputs.chunks(data.width).zip(&data.targets).filter(|(x, _)| is_kept(x));
    let inputs = kept().flat_map(|(x, _)| x).copied().collect();
    Data { width: data.width, inputs, targets: kept().map(|(_, y)| *y).collect() }
}

fn sets_aside(model: &Regressor) -> bool {
    model.notices().iter().any(|notice| matches!(notice, Notice::OutlierRows { .. }))
}

#[test]
fn each_loss_makes_the_steps_of_its_formula() {
    let cases = [
        (Loss::Huber { width: 0.5 }, [0.0, 0.25, 0.225, -0.025]),
        (Loss::Quantile { level: 0.75, width: 0.5 }, [0.0, 0.375, 0.4125, 0.2875]),
    ];
    for (compute, (loss, expected)) in
        all_engines().iter().flat_map(|it| cases.map(|case| (it, case)))
    {
        let builder = Learner::builder(points(1)).schedule(Schedule::constant(0.5));
        let mut learner = builder.loss(loss).compute(compute.clone()).build().unwrap();
        let predictions = learner.learn(&[0.0; 4], &[9.0, 0.2, -9.0, 0.0]).unwrap();
        assert_close(&predictions, &expected, 1e-6, format!("{loss:?} on {compute}"));
    }
}

#[test]
fn every_engine_follows_the_reference_under_each_loss() {
    let curves = Space::curves(Kernel::gaussian(0.2).unwrap(), unit_grid(17)).unwrap();
    let schedules = [Schedule::constant(0.8), Schedule { reg: 0.01, ..Schedule::constant(0.3) }];
    for loss in [Loss::Huber { width: 0.2 }, Loss::Quantile { level: 0.1, width: 0.1 }] {
        for space in [points(3), curves.clone()] {
            let data = Data::new(1, 1100, space.width());
            let learner = Learner::builder(space).schedules(schedules).loss(loss).build().unwrap();
            data.assert_followed(&learner, &blocked_engines());
        }
    }
}

#[test]
fn a_quantile_follows_the_noise() {
    let train = fanning(1, 3000);
    let test = fanning(2, 4000);
    for level in [0.1, 0.9] {
        let model = fit(&train, &loss(&format!("quantile={level}")));
        for part in [those(&test, |x| x[1] < 0.5), those(&test, |x| x[1] > 0.5)] {
            let predictions = model.predict(&part.inputs).unwrap();
            let below = predictions.iter().zip(&part.targets).filter(|(p, y)| y < p).count();
            assert_below((below as f64 / predictions.len() as f64 - level).abs(), 0.04);
        }
        let again = fit(&train, model.chosen());
        assert_eq!(again.chosen().to_string(), model.chosen().to_string());
    }
}

#[test]
fn a_loss_is_checked() {
    for (name, words) in
        [("absolute", "quantile=0.9"), ("quantile=1", "below 1"), ("quantile", "huber")]
    {
        assert!(loss(name).validate().unwrap_err().to_string().contains(words), "{name}");
    }
    let width = |name: &str, width| {
        Settings::clone(&settings(|s| (s.loss, s.loss_width) = (Some(name.into()), Some(width))))
    };
    assert!(width("squared", 1.0).validate().is_err() && width("huber", 0.0).validate().is_err());
}

#[test]
fn an_outlying_target_costs_little_unless_the_loss_is_given_as_squared() {
    let centred = |seed, len| sample(seed, len, 3, 0.1, |x| (2.0 * x[0]).sin() + 0.7 * x[1]);
    let clean = centred(1, 1500);
    let test = centred(2, 2000);
    let expected = error(&fit(&clean, &Settings::default()), &test);
    let mut spoiled = clean;
    spoiled.targets[0] *= 1e4;
    let model = fit(&spoiled, &Settings::default());
    assert!(sets_aside(&model));
    assert_below(error(&model, &test), 1.1 * expected);
    assert_below(3.0 * expected, error(&fit(&spoiled, &loss("squared")), &test));
}

#[test]
fn a_heavy_tail_has_no_outliers() {
    let explained = sample(1, 1500, 6, 0.1, |x| (2.0 * x[0]).exp());
    let mut noisy = sample(2, 1500, 3, 1.0, |x| 0.3 * x[0]);
    noisy.targets.iter_mut().for_each(|target| *target = target.exp());
    let brief = settings(|s| (s.kernel, s.epochs) = (Some("laplace".into()), Some(1)));
    assert!(!sets_aside(&fit(&explained, &brief)) && !sets_aside(&fit(&noisy, &brief)));
}

#[test]
fn a_stream_withstands_an_outlying_target_in_its_warm_up() {
    let mut data = wave(1, 1500);
    let cpu = Compute::cpu();
    data.targets[200] *= 100.0;
    let mut stream =
        Stream::new(Layout::points(3), &settings(|s| s.warm_up = Some(500)), &cpu).unwrap();
    stream.learn(rows(&data)).unwrap();
    assert_below(error(&stream.finish().unwrap(), &wave(2, 1000)), 0.2);
}

#[test]
fn intervals_follow_the_input() {
    let model = fit(&fanning(1, 6000), &Settings::default());
    let test = fanning(2, 6000);
    for part in [those(&test, |x| x[1] < 0.2), those(&test, |x| x[1] > 0.8)] {
        assert_below((coverage(&model, &part) - 0.9).abs(), 0.06);
    }
}

#[test]
fn rows_count_in_an_interval_by_their_weight() {
    let mut data = wave(1, 1500);
    let test = wave(2, 2000);
    let cpu = Compute::cpu();
    let weights: Vec<f64> = (0..1500).map(|row| if row % 3 == 0 { 1e-6 } else { 1.0 }).collect();
    data.targets.iter_mut().step_by(3).zip([2.0, -2.0].iter().cycle()).for_each(|(y, by)| *y += by);
    let layout = Layout::points(3);
    let rows = rows(&data).with_weights(&weights);
    let mut stream =
        Stream::new(layout.clone(), &settings(|s| s.warm_up = Some(500)), &cpu).unwrap();
    stream.learn(rows).unwrap();
    for model in [Regressor::fit(layout, rows, &Settings::default(), &cpu), stream.finish()] {
        assert_below((coverage(&model.unwrap(), &test) - 0.9).abs(), 0.06);
    }
}

#[test]
fn three_scans_of_each_sample_do_as_one() {
    let noisy = |seed, len| {
        let mut data = spectra(seed, len, |z| z);
        let fuzz = sample(seed + 10, len, 40, 0.0, |_| 0.0);
        let noise = sample(seed + 20, len, 1, 0.5, |_| 0.0);
        data.inputs.iter_mut().zip(fuzz.inputs).for_each(|(x, fuzz)| *x += 2e-4 * fuzz);
        data.targets.iter_mut().zip(noise.targets).for_each(|(y, noise)| *y += noise);
        data
    };
    let once = noisy(1, 60);
    let test = noisy(2, 1000);
    let mut thrice =
        Data { width: 40, inputs: once.inputs.repeat(3), targets: once.targets.repeat(3) };
    let jitter = sample(3, 180, 40, 0.0, |_| 0.0).inputs;
    thrice.inputs.iter_mut().zip(jitter).for_each(|(x, jitter)| *x += 1e-6 * jitter);
    let [single, model] = [&once, &thrice].map(|data| fit_curves(data, &Settings::default()));
    assert!(matches!(model.notices(), [Notice::NearDuplicates { count: 120, .. }, ..]));
    assert!(single.notices().iter().all(|it| !matches!(it, Notice::NearDuplicates { .. })));
    assert_below(error(&model, &test), 1.15 * error(&single, &test));
    assert_below(0.8, coverage(&model, &test));
}

#[test]
fn groups_are_held_out_together() {
    // Each of a group's rows shares its place and its own offset, which a new group will not.
    let grouped = |seed, count: usize| {
        let centres = sample(seed, count, 3, 1.0, |x| x[0]);
        let noise = sample(seed + 1, 4 * count, 3, 0.3, |_| 0.0);
        let inputs = (0..12 * count)
            .map(|at| centres.inputs[at / 12 * 3 + at % 3] + 0.05 * noise.inputs[at]);
        let targets = (0..4 * count).map(|row| centres.targets[row / 4] + noise.targets[row]);
        Data { width: 3, inputs: inputs.collect(), targets: targets.collect() }
    };
    let data = grouped(1, 400);
    let test = grouped(3, 800);
    let fit_in = |groups: &[u64]| {
        let rows = Rows::new(&data.inputs, &data.targets).with_groups(groups);
        Regressor::fit(Layout::points(3), rows, &Settings::default(), &Compute::cpu())
    };
    let apart = fit_in(&(0..1600).collect::<Vec<_>>()).unwrap();
    let model = fit_in(&(0..1600).map(|row| row / 4).collect::<Vec<_>>()).unwrap();
    assert_below(coverage(&apart, &test), 0.7);
    assert_below(0.8, coverage(&model, &test));
    assert_below(error(&model, &test), error(&apart, &test));
    assert!(fit_in(&[7; 1600]).unwrap_err().to_string().contains("group"));
    assert!(fit_in(&[7; 3]).unwrap_err().to_string().contains("1600 groups"));
}
