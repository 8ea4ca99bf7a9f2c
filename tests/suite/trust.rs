//! Awkward but ordinary data, on which a default fit must neither lose rows nor overstate itself.

use kernstream::{
    Compute,
    tune::{Layout, Notice, Regressor, Rows, Settings, Stream},
};

use crate::{
    common::Data,
    tune::{
        assert_below, coverage, error, fit, fit_curves, rmse, rows, sample, settings, spectra, wave,
    },
};

fn fit_rows(layout: Layout, rows: Rows<'_>) -> Regressor {
    Regressor::fit(layout, rows, &Settings::default(), &Compute::cpu()).unwrap()
}

fn outliers(model: &Regressor) -> Vec<u64> {
    let sample = |notice: &Notice| match notice {
        Notice::OutlierRows { sample, .. } => Some(*sample),
        _ => None,
    };
    model.notices().iter().filter_map(sample).collect()
}

/// The mean reported RMSE over the true one, and the mean coverage, of fits of several samples.
fn honesty(fit: impl Fn(u64) -> (Regressor, Data)) -> (f64, f64) {
    let samples = 12;
    let [mut reported, mut found, mut covered] = [0.0; 3];
    for (model, test) in (0..samples).map(fit) {
        reported += model.held_out_rmse().unwrap();
        found += error(&model, &test);
        covered += coverage(&model, &test);
    }
    (reported / found, covered / samples as f64)
}

#[track_caller]
fn assert_honest((ratio, coverage): (f64, f64)) {
    assert!((0.8..1.2).contains(&ratio) && (0.85..0.96).contains(&coverage), "{ratio} {coverage}");
}

#[test]
fn large_targets_that_an_input_explains_are_learned() {
    let tariff = |seed, len| {
        let mut data = wave(seed, len);
        for (row, (x, y)) in data.inputs.chunks_mut(3).zip(&mut data.targets).enumerate() {
            x[2] = f64::from(row % 150 == 7);
            *y += 400.0 * x[2];
        }
        data
    };
    let model = fit(&tariff(1, 1500), &Settings::default());
    assert!(outliers(&model).is_empty());
    assert_below(error(&model, &tariff(2, 1500)), 1.0);
}

#[test]
fn rare_large_targets_count_in_the_mean() {
    let mut claims = sample(1, 2000, 2, 1.0, |_| 5.0);
    claims.targets.iter_mut().step_by(100).for_each(|y| *y += 2000.0);
    let model = fit(&claims, &Settings::default());
    let predictions = model.predict(&sample(2, 1000, 2, 1.0, |_| 0.0).inputs).unwrap();
    assert!(outliers(&model).is_empty());
    assert_below((predictions.iter().sum::<f64>() / 1000.0 - 25.0).abs(), 4.0);
}

#[test]
fn a_lone_error_is_named_and_many_are_left_to_hubers_loss() {
    let test = wave(2, 1000);
    let mut data = wave(1, 800);
    let limit = 1.15 * error(&fit(&data, &Settings::default()), &test);
    data.targets[123] *= 100.0;
    let model = fit(&data, &Settings::default());
    assert_eq!(outliers(&model), [124]);
    assert_below(error(&model, &test), limit);

    data.targets.iter_mut().step_by(100).for_each(|y| *y *= 100.0);
    assert_below(error(&fit(&data, &settings(|s| s.loss = Some("huber".into()))), &test), limit);
}

#[test]
fn a_heavy_weight_starves_no_other_row() {
    let data = wave(1, 600);
    let test = wave(2, 1000);
    let mut weights = vec![1.0; 600];
    weights[17] = 1e6;
    let weighted = fit_rows(Layout::points(3), rows(&data).with_weights(&weights));
    assert_below(error(&weighted, &test), 1.2 * error(&fit(&data, &Settings::default()), &test));
}

#[test]
fn each_target_learns_from_the_rows_that_have_it() {
    let data = wave(1, 1000);
    let test = wave(2, 1000);
    let pair = |(row, &y): (usize, &f64)| match row % 10 {
        0 => [f64::NAN, -y],
        1 => [y, -y],
        _ => [y, f64::NAN],
    };
    let targets: Vec<f64> = data.targets.iter().enumerate().flat_map(pair).collect();
    let layout = Layout::points(3).with_targets(2).with_gaps();
    let model = fit_rows(layout, Rows::new(&data.inputs, &targets));
    let predictions = model.predict(&test.inputs).unwrap();
    let [often, seldom]: [Vec<f64>; 2] =
        [0, 1].map(|k| predictions.iter().skip(k).step_by(2).map(|it| it.abs()).collect());
    assert_eq!(model.samples(), 1000);
    assert_below(rmse(&often, &test.targets), 0.14);
    assert_below(rmse(&seldom, &test.targets), 0.3);
}

#[test]
fn few_rows_report_their_true_error() {
    let rows = |seed, len| sample(seed, len, 6, 1.0, |x| x[0] + (2.0 * x[1]).sin());
    assert_honest(honesty(|seed| (fit(&rows(seed, 35), &Settings::default()), rows(99, 500))));
}

/// The nested fits have too few rows to learn a distance, and so find this plane exactly.
#[test]
fn intervals_are_not_those_of_nested_fits_that_did_better_than_the_model() {
    let rows = |range: std::ops::Range<u64>| {
        let draws = range.map(|t| [101, 307, 563].map(|it| (t * t * it % 1009) as f64 / 1009.0));
        let inputs = draws.clone().flat_map(|[a, b, c]| [a, a + 0.1 * b, c]).collect();
        Data { width: 3, inputs, targets: draws.map(|[_, b, c]| b + c).collect() }
    };
    assert_below(0.7, coverage(&fit(&rows(0..50), &Settings::default()), &rows(50..350)));
}

#[test]
fn few_curves_report_their_true_error() {
    let curves = |seed, len| {
        let mut data = spectra(seed, len, |z| z);
        let noise = sample(seed + 1000, len, 1, 1.0, |_| 0.0).targets;
        data.targets.iter_mut().zip(noise).for_each(|(y, noise)| *y += noise);
        data
    };
    let fit = |seed| (fit_curves(&curves(seed, 35), &Settings::default()), curves(99, 500));
    assert_honest(honesty(fit));
}

#[test]
fn groups_report_the_error_of_a_new_group() {
    // The first input is the same in all six rows of a group, and so gives the group away.
    let visits = |seed, groups: usize| {
        let members = sample(seed, groups, 1, 1.0, |x| x[0]);
        let mut data = sample(seed + 1000, 6 * groups, 2, 0.2, |x| x[1]);
        for row in 0..6 * groups {
            data.inputs[2 * row] = members.inputs[row / 6];
            data.targets[row] += members.targets[row / 6];
        }
        data
    };
    let labels: Vec<u64> = (0..360).map(|row| row / 6).collect();
    let fit = |seed| fit_rows(Layout::points(2), rows(&visits(seed, 60)).with_groups(&labels));
    assert_honest(honesty(|seed| (fit(seed), visits(99, 400))));
}

#[test]
fn intervals_widen_for_a_missing_input_and_for_one_in_other_units() {
    let model = fit_rows(Layout::points(3).with_gaps(), rows(&wave(1, 800)));
    let changed = |change: fn(f64) -> f64| {
        let mut test = wave(2, 1000);
        test.inputs.iter_mut().skip(1).step_by(3).for_each(|x| *x = change(*x));
        coverage(&model, &test)
    };
    assert_below((changed(|x| x) - 0.9).abs(), 0.05);
    assert_below((changed(|_| f64::NAN) - 0.9).abs(), 0.05);
    assert_below(0.8, changed(|x| 1000.0 * x));
}

#[test]
fn intervals_widen_for_a_spike_in_a_curve() {
    let model = fit_curves(&spectra(1, 200, |z| z), &Settings::default());
    let mut test = spectra(2, 200, |z| z);
    test.inputs.iter_mut().skip(11).step_by(40).for_each(|value| *value += 1.0);
    assert_below(0.5, error(&model, &test));
    assert_below(0.8, coverage(&model, &test));
}

#[test]
fn a_late_label_is_judged_by_the_answer_that_its_id_had() {
    // The level wanders, so an answer that is 25 rows old errs more than a fresh one would.
    let len = 2500;
    let mut data = sample(1, len, 2, 1.0, |_| 0.0);
    let mut level = 0.0;
    for (row, (x, y)) in data.inputs.chunks_mut(2).zip(&mut data.targets).enumerate() {
        level = 0.98 * level + *y;
        x[0] = row as f64;
        *y = level + 2.0 * x[1];
    }
    let given = settings(|s| (s.warm_up, s.budget) = (Some(500), Some(128)));
    let mut stream = Stream::new(Layout::points(2).with_gaps(), &given, &Compute::cpu()).unwrap();
    stream.set_interval(0.9).unwrap();
    let mut answers = Vec::new();
    for row in 0..len {
        answers.extend(stream.ask(&data.rows(row..row + 1).inputs, &[row.to_string()]).unwrap());
        let Some(due) = row.checked_sub(25) else { continue };
        let mut label = data.rows(due..due + 1);
        if due > 100 {
            label.inputs.fill(f64::NAN);
        }
        let trace = stream.learn_by_id(rows(&label), &[due.to_string()]).unwrap();
        assert!(due < 100 || trace.predictions == [answers[due].prediction]);
        if row % 700 == 0 {
            stream = Stream::from_bytes(&stream.to_bytes().unwrap(), &Compute::cpu()).unwrap();
        }
    }
    let later = answers.iter().zip(&data.targets).skip(500);
    let covered = later.filter(|(it, y)| (it.lower..=it.upper).contains(y)).count();
    assert_below((covered as f64 / 2000.0 - 0.9).abs(), 0.05);
}

#[test]
fn a_stream_has_a_model_after_a_few_dozen_rows_and_outgrows_a_short_warm_up() {
    let data = wave(1, 6000);
    let answers = |warm_up| {
        let given = settings(|s| (s.warm_up, s.budget) = (warm_up, Some(256)));
        let mut stream = Stream::new(Layout::points(3), &given, &Compute::cpu()).unwrap();
        stream.learn(rows(&data)).unwrap().predictions
    };
    let usual = answers(None);
    assert_below(rmse(&usual[64..500], &data.targets[64..500]), 0.45);
    let late_error = |answers: &[f64]| rmse(&answers[4500..], &data.targets[4500..]);
    assert_below(late_error(&answers(Some(40))), 1.1 * late_error(&usual));
}

#[test]
fn the_seed_matters_little_on_a_small_table_with_a_heavy_tail() {
    let skewed = |seed, len| sample(seed, len, 4, 0.1, |x| (x[0] + 0.5 * x[1] * x[2]).exp());
    let test = skewed(2, 300);
    let errors =
        [0, 1, 2].map(|seed| error(&fit(&skewed(1, 900), &settings(|s| s.seed = seed)), &test));
    assert_below(
        errors.into_iter().fold(0.0, f64::max),
        1.25 * errors.into_iter().fold(9.0, f64::min),
    );
}

#[test]
fn a_stream_keeps_the_errors_of_a_target_that_has_stopped_coming() {
    let data = wave(1, 2000);
    let pair = |(row, &y): (usize, &f64)| [y, if row < 700 { -y } else { f64::NAN }];
    let targets: Vec<f64> = data.targets.iter().enumerate().flat_map(pair).collect();
    let layout = Layout::points(3).with_targets(2).with_gaps();
    let mut stream =
        Stream::new(layout, &settings(|s| s.budget = Some(256)), &Compute::cpu()).unwrap();
    stream.learn(Rows::new(&data.inputs, &targets)).unwrap();
    let test = wave(2, 1000);
    let intervals = stream.finish().unwrap().predict_interval(&test.inputs, 0.9).unwrap();
    let pairs = intervals.iter().skip(1).step_by(2).zip(&test.targets);
    assert_below(
        800.0,
        pairs.filter(|(it, y)| (it.lower..=it.upper).contains(&-*y)).count() as f64,
    );
}
