//! Streams that change.

use kernstream::{
    Compute,
    tune::{FirstPass, Layout, Notice, Regressor, Rows, Settings, Stream},
};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

use crate::common::{Data, blocked_engines, gpu, rms};

/// The standard deviation of the noise.
const NOISE: f64 = 0.1;
const WARM_UP: usize = 600;

/// Uniform inputs, which `row` may change before it gives their target.
fn world(len: usize, width: usize, row: impl Fn(usize, &mut [f64]) -> f64) -> Data {
    let mut data = Data::new(1, len, width);
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    for (t, (x, y)) in data.inputs.chunks_mut(width).zip(&mut data.targets).enumerate() {
        *y = row(t, x) + NOISE * 3f64.sqrt() * rng.random_range(-1.0..1.0);
    }
    data
}

fn steady(x: &[f64]) -> f64 {
    (4.0 * x[0]).sin() + x[1] * x[1]
}

/// The third input starts to matter at row 2,000.
fn switching(len: usize) -> Data {
    world(len, 3, |t, x| steady(x) + if t < 2000 { 0.0 } else { (6.0 * x[2]).cos() })
}

/// The last input is the time, with which the function turns.
fn drifting(len: usize) -> Data {
    world(len, 2, |t, x| {
        x[1] = t as f64;
        (4.0 * x[0] + t as f64 / 150.0).sin()
    })
}

fn settings() -> Settings {
    let mut settings = Settings::default();
    settings.warm_up = Some(WARM_UP);
    settings.budget = Some(256);
    settings
}

fn rows(data: &Data) -> Rows<'_> {
    Rows::new(&data.inputs, &data.targets)
}

fn stream(data: &Data, compute: &Compute) -> Stream {
    Stream::new(Layout::points(data.width), &settings(), compute).unwrap()
}

fn learned(data: &Data) -> (Stream, Vec<f64>) {
    let mut stream = stream(data, &Compute::cpu());
    let answers = stream.learn(rows(data)).unwrap().predictions;
    (stream, answers)
}

/// The error of the last thousand answers, in units of the noise.
fn late_error(data: &Data, answers: &[f64]) -> f64 {
    let errors = data.targets.iter().rev().zip(answers.iter().rev()).map(|(y, answer)| y - answer);
    rms(&errors.take(1000).collect::<Vec<_>>()) / NOISE
}

fn retunings(notices: &[Notice]) -> usize {
    notices.iter().filter(|notice| matches!(notice, Notice::Retuned { .. })).count()
}

#[test]
fn a_steady_stream_answers_as_its_model_predicts_and_ignores_the_time() {
    let plain = world(12_000, 3, |_, x| steady(x));
    let mut timed = plain.clone();
    timed.inputs.chunks_mut(3).zip(0..).for_each(|(x, t)| x[2] = 1.7e9 + f64::from(t));
    let errors = [&plain, &timed].map(|data| {
        let (mut stream, answers) = learned(data);
        assert_eq!(retunings(&stream.take_notices()), 0);
        let model = learned(&data.rows(0..11_000)).0.finish().unwrap();
        let predictions = model.predict(&data.inputs).unwrap();
        assert!((late_error(data, &predictions) / late_error(data, &answers) - 1.0).abs() < 0.02);
        late_error(data, &answers)
    });
    assert!(errors[0] < 1.05 && errors[1] < 1.03 * errors[0], "{errors:?}");
}

#[test]
fn a_drifting_stream_is_followed_and_its_saved_model_gives_the_next_answer() {
    let data = drifting(5000);
    let (stream, answers) = learned(&data);
    assert!(late_error(&data, &answers) < 1.4, "{}", late_error(&data, &answers));
    let forecasts = stream.forecasts().unwrap();
    assert_eq!(forecasts.samples, 5000 - WARM_UP as u64);
    let changes: Vec<f64> =
        data.targets[WARM_UP - 1..].windows(2).map(|it| it[1] - it[0]).collect();
    assert!((forecasts.last_target_rmse - rms(&changes)).abs() < 1e-12);

    let bytes = learned(&data.rows(0..3333)).0.finish().unwrap().to_bytes().unwrap();
    let mut model = Regressor::from_bytes(&bytes, &Compute::cpu()).unwrap();
    assert!(model.is_live() && model.support_size() == 256);
    assert!(
        (model.predict(&data.rows(3333..3334).inputs).unwrap()[0] - answers[3333]).abs() < 1e-4
    );
    assert_eq!(
        model.partial_fit(rows(&data.rows(3333..5000))).unwrap().predictions,
        answers[3333..]
    );
}

#[test]
fn an_input_that_starts_to_matter_is_learned_even_if_it_was_constant() {
    let mut constant = switching(6000);
    constant.inputs.chunks_mut(3).take(2000).for_each(|x| x[2] = 0.25);
    for data in [switching(6000), constant.clone()] {
        let (mut stream, answers) = learned(&data);
        assert!(retunings(&stream.take_notices()) > 0);
        assert!(late_error(&data, &answers) < 1.4, "{}", late_error(&data, &answers));
    }
    let file = constant.rows(1400..2000);
    let later = constant.rows(2000..6000);
    let mut model =
        Regressor::fit(Layout::points(3), rows(&file), &Settings::default(), &Compute::cpu())
            .unwrap();
    let answers = model.partial_fit(rows(&later)).unwrap().predictions;
    assert!(retunings(&model.take_notices()) > 0 && late_error(&later, &answers) < 1.4);
}

#[test]
fn neither_pace_nor_checkpoints_change_a_byte_across_new_landmarks_and_a_second_tuning() {
    let data = world(3200, 3, |t, x| {
        x[0] += t as f64 / 1500.0;
        steady(x) + if t < 1400 { 0.0 } else { (6.0 * x[2]).cos() }
    });
    for (compute, delay) in [(Compute::cpu(), 0), (Compute::cpu(), 7), (gpu(), 0)] {
        let run = |chunk: usize| {
            let mut stream = stream(&data, &compute);
            let mut numbers = Vec::new();
            let mut retuned = 0;
            stream.set_delay(delay).and_then(|()| stream.set_interval(0.9)).unwrap();
            for first in (0..3200).step_by(chunk) {
                let trace = stream.learn(rows(&data.rows(first..3200.min(first + chunk)))).unwrap();
                numbers.extend(
                    trace
                        .predictions
                        .iter()
                        .zip(trace.half_widths)
                        .map(|(a, b)| [a.to_bits(), b.to_bits()]),
                );
                retuned += retunings(&stream.take_notices());
                stream = Stream::from_bytes(&stream.to_bytes().unwrap(), &compute).unwrap();
            }
            assert!(retuned > 0, "{compute}, with a delay of {delay}");
            (numbers, stream.to_bytes().unwrap())
        };
        assert!(run(3200) == run(213), "{compute}, with a delay of {delay}");
    }
}

#[test]
fn the_engines_move_landmarks_and_keep_means_as_the_reference_does() {
    let data = drifting(2500);
    let first = FirstPass::streamed(Layout::points(2), rows(&data), &settings()).unwrap();
    let inputs = first.inputs.clone();
    let targets = first.targets.clone();
    let prepared = Data { width: first.space.width(), inputs, targets };
    let mut learner = first.learner(&Compute::reference()).unwrap();
    prepared.assert_followed(&learner, &blocked_engines());

    prepared.feed(&mut learner, 2500);
    let model = learner.model().unwrap();
    let times = model.support().chunks(prepared.width).map(|point| point[prepared.width - 1]);
    let halfway = prepared.inputs[1250 * prepared.width - 1];
    assert!(times.filter(|&time| time > halfway).count() > 200);
}

#[test]
fn outliers_are_clipped_and_reported_but_a_lasting_jump_is_learned() {
    let clean = world(4000, 2, |_, x| 10.0 + steady(x));
    let usual = late_error(&clean, &learned(&clean).1);
    for row in [300, 2990] {
        let mut data = clean.clone();
        data.targets[row] = 1e5;
        data.inputs[2 * row + 6] = 1e20;
        let (mut stream, answers) = learned(&data);
        assert!(late_error(&data, &answers) < 1.02 * usual && answers[row + 3].abs() < 1e3);
        assert!(
            stream
                .take_notices()
                .iter()
                .any(|it| matches!(it, Notice::OutlierRows { count: 2, .. }))
        );
    }
    let mut model =
        Regressor::fit(Layout::points(2), rows(&clean.rows(0..600)), &settings(), &Compute::cpu())
            .unwrap();
    let mut later = clean.rows(2990..4000);
    later.targets[0] = 1e5;
    let answers = model.partial_fit(rows(&later)).unwrap().predictions;
    assert!(late_error(&later, &answers) < 1.15);
    assert!(matches!(
        model.take_notices()[..],
        [Notice::OutlierRows { sample: 601, value: 1e5, .. }]
    ));

    let jump = world(4000, 2, |t, x| steady(x) + if t < 1500 { 0.0 } else { 1000.0 });
    let error = late_error(&jump, &learned(&jump).1);
    assert!(error < 1.3, "{error}");
}

#[test]
fn rare_events_of_a_target_that_was_constant_come_to_be_learned() {
    let mut data = Data::new(1, 8000, 2);
    for (t, (x, y)) in data.inputs.chunks_mut(2).zip(&mut data.targets).enumerate() {
        (x[1], *y) = if t > WARM_UP && t % 200 == 0 { (1.2, 1000.0) } else { (x[1], 0.0) };
    }
    let (mut stream, answers) = learned(&data);
    assert!(answers[7800] > 20.0, "{}", answers[7800]);
    let held =
        stream.take_notices().into_iter().rfind(|it| matches!(it, Notice::OutlierRows { .. }));
    assert!(matches!(held, Some(Notice::OutlierRows { count: 1, .. })), "{held:?}");
}

#[test]
fn a_delayed_stream_never_sees_a_target_early_and_its_intervals_hold_as_the_noise_grows() {
    let mut data = drifting(6000);
    let mut rng = ChaCha8Rng::seed_from_u64(3);
    data.targets[3000..].iter_mut().for_each(|y| *y += rng.random_range(-1.0..1.0));
    let run = |data: &Data| {
        let mut stream = stream(data, &Compute::cpu());
        stream.set_delay(20).and_then(|()| stream.set_interval(0.9)).unwrap();
        (stream.learn(rows(data)).unwrap(), stream.finish().unwrap().samples())
    };
    let (trace, samples) = run(&data);
    assert_eq!(samples, 6000);
    for first in (1200..6000).step_by(1200) {
        let is_covered = |&row: &usize| {
            (data.targets[row] - trace.predictions[row]).abs() <= trace.half_widths[row]
        };
        let share = (first..first + 1200).filter(is_covered).count() as f64 / 1200.0;
        assert!((0.85..0.95).contains(&share), "{share} from row {first}");
    }
    let mut changed = data.rows(0..1000);
    changed.targets[900] += 1.0;
    let answers = run(&changed).0.predictions;
    assert_eq!(answers.iter().zip(&trace.predictions).position(|(a, b)| a != b), Some(921));
}

#[test]
fn live_shards_merge_and_unlearned_copies_keep_their_choices() {
    let data = world(5000, 2, |_, x| steady(x));
    let shards = [0..2000, 2000..4000].map(|part| learned(&data.rows(part)).0.finish().unwrap());
    let merged = Regressor::merge(&shards, None).unwrap();
    assert!(late_error(&data, &merged.predict(&data.inputs).unwrap()) < 1.1);
    let mut copy = shards[0].unlearned().unwrap();
    copy.partial_fit(rows(&data)).unwrap();
    assert!(!copy.is_live() && copy.chosen() == shards[0].chosen());
}
