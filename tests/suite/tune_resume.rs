//! Tuned fits and streams give the same bytes however they are split, saved and resumed.

use kernstream::{
    Compute,
    tune::{Fit, Layout, Regressor, Rows, Settings, Stream},
};

use crate::{
    common::{Data, assert_close, unit_grid},
    tune::{assert_below, coverage, error, fit, rmse, rows, sample, settings, spectra, wave},
};

/// Feeds rows `chunk` at a time, and returns the predictions.
fn feed(stream: &mut Stream, data: &Data, chunk: usize) -> Vec<f64> {
    let chunks = data.inputs.chunks(chunk * data.width).zip(data.targets.chunks(chunk));
    chunks.flat_map(|(x, y)| stream.learn(Rows::new(x, y)).unwrap().predictions).collect()
}

fn bytes(stream: Stream) -> Vec<u8> {
    stream.finish().unwrap().to_bytes().unwrap()
}

fn cases(len: usize) -> [(Layout, Data, Settings); 6] {
    let points = Layout::points(3);
    let curves = Layout::curves(unit_grid(40));
    let lanes = settings(|s| (s.step, s.budget) = (vec![0.01, 0.5], Some(40)));
    [
        (points.clone(), wave(1, len), Settings::default()),
        (points.clone(), sample(1, len, 3, 1.0, |_| 0.0), Settings::default()),
        (points.clone(), wave(1, len), lanes),
        (points, wave(1, len), settings(|s| (s.raw, s.reg) = (true, vec![0.1, 0.001]))),
        (curves.clone(), spectra(1, len, |z| z), Settings::default()),
        (curves, spectra(1, len, |z| z), settings(|s| s.raw = true)),
    ]
}

#[test]
fn a_fit_resumed_after_every_step_ends_in_the_same_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let cpu = Compute::cpu();
    let path = folder.path().join("checkpoint");
    for (layout, data, given) in cases(130) {
        let unbroken = Regressor::fit(layout.clone(), rows(&data), &given, &cpu).unwrap();
        let mut fit = Fit::new(layout.clone(), rows(&data), &given, &cpu).unwrap();
        let mut traced = 0;
        let mut fraction = 0.0;
        while !fit.is_done() {
            fit.limit_step(100);
            traced += fit.advance().unwrap().predictions.len();
            fit.save(&path).unwrap();
            fit =
                Fit::new(layout.clone(), rows(&data), &given, &cpu).unwrap().resume(&path).unwrap();
            assert!((fraction..=1.0).contains(&fit.progress().fraction));
            fraction = fit.progress().fraction;
        }
        assert_eq!((traced, fraction), (130, 1.0));
        assert!(
            fit.finish().unwrap().to_bytes().unwrap() == unbroken.to_bytes().unwrap(),
            "{given}"
        );
    }
}

#[test]
fn threads_do_not_change_a_tuned_fit() {
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| fit(&wave(1, 300), &Settings::default()).to_bytes().unwrap())
    };
    assert!(on(1) == on(5));
}

#[test]
fn a_stream_gives_the_same_bytes_in_any_chunks_and_after_resuming() {
    let folder = tempfile::tempdir().unwrap();
    let cpu = Compute::cpu();
    let path = folder.path().join("checkpoint");
    for (layout, data, mut given) in cases(400) {
        given.warm_up = Some(70);
        let fresh = || Stream::new(layout.clone(), &given, &cpu).unwrap();
        let mut unbroken = fresh();
        let predictions = feed(&mut unbroken, &data, 400);
        let expected = bytes(unbroken);
        for (stop, chunk) in [(30, 1), (333, 65)] {
            let mut stream = fresh();
            let mut answers = feed(&mut stream, &data.rows(0..stop), chunk);
            stream.save(&path).unwrap();
            let mut stream = Stream::resume(&path, &given, &cpu).unwrap();
            answers.extend(feed(&mut stream, &data, chunk));
            assert!(answers == predictions && bytes(stream) == expected, "{given}, from {stop}");
        }
    }
}

#[test]
fn resuming_refuses_other_rows_and_settings() {
    let folder = tempfile::tempdir().unwrap();
    let cpu = Compute::cpu();
    let layout = Layout::points(3);
    let path = folder.path().join("checkpoint");
    let data = wave(1, 50);
    let given = settings(|s| s.raw = true);
    let other = settings(|s| s.seed = 1);
    let mut altered = data.clone();
    altered.inputs[77] += 1e-9;

    Fit::new(layout.clone(), rows(&data), &given, &cpu).unwrap().save(&path).unwrap();
    let refusal = |data, given| {
        Fit::new(layout.clone(), rows(data), given, &cpu).unwrap().resume(&path).unwrap_err()
    };
    assert!(refusal(&altered, &given).to_string().contains("rows differ"));
    assert!(refusal(&data, &other).to_string().contains("other settings: `raw=true`"));
    assert!(Regressor::load(&path, &cpu).unwrap_err().to_string().contains("unfinished"));

    let mut stream = Stream::new(layout, &given, &cpu).unwrap();
    feed(&mut stream, &data, 50);
    stream.save(&path).unwrap();
    assert!(Stream::resume(&path, &other, &cpu).is_err());
    let mut resumed = Stream::resume(&path, &given, &cpu).unwrap();
    assert!(resumed.learn(rows(&altered)).unwrap_err().to_string().contains("rows differ"));
    feed(&mut resumed, &data.rows(0..49), 7);
    assert!(resumed.finish().unwrap_err().to_string().contains("only 49"));
    assert!(Regressor::load(&path, &cpu).unwrap().to_bytes().unwrap() == bytes(stream));
}

#[test]
fn a_stream_answers_with_the_mean_until_it_is_tuned_and_then_keeps_learning() {
    let data = wave(1, 12_000);
    let test = wave(2, 4000);
    let given = settings(|s| (s.warm_up, s.budget) = (Some(1000), Some(300)));
    let mut stream = Stream::new(Layout::points(3), &given, &Compute::cpu()).unwrap();
    let answers = feed(&mut stream, &data, 777);
    let mean = data.targets[..31].iter().sum::<f64>() / 31.0;
    assert_close(&answers[31..32], &[mean], 1e-9, "the last row without a model");
    assert_below(rmse(&answers[1000..], &data.targets[1000..]), 0.2);
    let scored = [stream.score().progressive_rmse];
    assert_close(&scored, &[rmse(&answers, &data.targets)], 1e-9, "score");

    let model = stream.finish().unwrap();
    assert_eq!((model.samples(), model.support_size()), (12_000, 300));
    assert_below(error(&model, &test), 0.13);
    assert_below((coverage(&model, &test) - 0.9).abs(), 0.03);
}

#[test]
fn a_loaded_model_goes_on_as_the_original_does() {
    let data = wave(1, 200);
    let more = wave(2, 300);
    let shards = [0..100, 100..200].map(|rows| fit(&data.rows(rows), &Settings::default()));
    let merged = Regressor::merge(&shards, None).unwrap();
    for mut model in [merged, shards[0].clone()] {
        let loaded = Regressor::from_bytes(&model.to_bytes().unwrap(), &Compute::cpu()).unwrap();
        let intervals = |model: &Regressor| model.predict_interval(&more.inputs, 0.9).unwrap();
        assert_eq!(intervals(&loaded), intervals(&model));

        let mut spoiled = more.clone();
        spoiled.targets[250] = f64::NAN;
        assert!(model.partial_fit(rows(&spoiled)).is_err());
        let mut stream = Stream::continuing(loaded);
        assert_eq!(
            feed(&mut stream, &more, 17),
            model.partial_fit(rows(&more)).unwrap().predictions
        );
        assert!(bytes(stream) == model.to_bytes().unwrap());
    }
}
