//! Fitted models and checkpoints of each released format open, whole, and carry on.
//!
//! The files are never regenerated: a new format adds a folder. Beside each model stand the
//! intervals that it gave when it was written.

use std::{collections::BTreeMap, fs, path::PathBuf};

use kernstream::{
    Compute, Error,
    tune::{Fit, Layout, Regressor, Settings, Stream},
};

use crate::{
    common::{Data, assert_close},
    saving::with_checksum,
    tune::{assert_below, error, rows, settings},
};

fn fixture(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1").join(name)
}

/// A checkpoint knows its rows by their bits, so these use only arithmetic that is exact everywhere.
fn exact_rows(len: usize) -> Data {
    let row = |t: usize| [17, 29, 43].map(|stride| (t * stride % 127) as f64 / 128.0);
    let inputs: Vec<f64> = (0..len).flat_map(row).collect();
    let targets = inputs.chunks(3).map(|x| 10.0 + x[0] - 0.5 * x[1] + 0.25 * x[2]).collect();
    Data { width: 3, inputs, targets }
}

fn intervals(model: &Regressor) -> Vec<f64> {
    let inputs: Vec<f64> = (0..2 * model.layout().width()).map(|i| (i % 5) as f64 / 4.0).collect();
    let found = model.predict_interval(&inputs, 0.8).unwrap();
    found.iter().flat_map(|it| [it.lower, it.prediction, it.upper]).collect()
}

fn recorded() -> BTreeMap<String, Vec<f64>> {
    serde_json::from_slice(&fs::read(fixture("intervals.json")).unwrap()).unwrap()
}

fn short_warm_up() -> Settings {
    settings(|s| (s.warm_up, s.budget) = (Some(60), Some(30)))
}

#[test]
fn fitted_models_predict_as_they_did_and_learn_on() {
    let recorded = recorded();
    assert_eq!(recorded.len(), 8);
    for (name, expected) in recorded {
        let model = Regressor::load(fixture(&name), &Compute::cpu()).unwrap();
        // They were recorded on x86-64. Elsewhere sums run in another order, and the promised
        // tolerance holds, which is relative to the targets' size.
        let unit =
            if cfg!(target_arch = "x86_64") { 1.0 } else { model.score().mean_rmse.max(1.0) };
        assert_close(&intervals(&model), &expected, 2e-5 * unit, &name);

        // Whatever the schedule, a larger target leaves a larger prediction at its own input.
        let width = model.layout().width();
        let targets = model.layout().targets();
        let [low, high] = [0.0, 1.0].map(|y| {
            let row = Data { width, inputs: vec![0.5; width], targets: vec![y; targets] };
            let mut taught = model.clone();
            taught.partial_fit(rows(&row)).unwrap();
            assert_eq!(taught.samples(), model.samples() + 1, "{name}");
            taught.partial_fit(rows(&row)).unwrap().predictions[0]
        });
        assert_below(low, high);
    }
}

#[test]
fn checkpoints_run_to_their_end() {
    let data = exact_rows(120);
    let cpu = Compute::cpu();
    for stage in ["descent", "search", "passes"] {
        let path = fixture(&format!("fit-{stage}.safetensors"));
        let fit = Fit::new(Layout::points(3), rows(&data), &Settings::default(), &cpu)
            .unwrap()
            .resume(path);
        assert_below(error(&fit.unwrap().finish().unwrap(), &data), 0.03);
    }
    for (stage, learned) in [("warm-up", 20), ("learning", 90)] {
        let path = fixture(&format!("stream-{stage}.safetensors"));
        let mut stream = Stream::resume(path, &short_warm_up(), &cpu).unwrap();
        assert_eq!(stream.learn(rows(&data)).unwrap().first, learned + 1);
        assert_below(error(&stream.finish().unwrap(), &data), 0.1);
    }
}

/// A small model with all that format 2 adds: levels, cycles, gaps and a loss.
#[cfg(feature = "data")]
fn model_of_a_table() -> Vec<u8> {
    use kernstream::{
        data::{Options, Source},
        job::{Data, Job, Start},
    };
    let row = |t: usize| {
        let x = if t.is_multiple_of(5) { String::new() } else { (t % 3).to_string() };
        format!("s{},2024-01-0{},{x},{}\n", t % 11, 1 + t % 2, t % 11 + t % 3)
    };
    let text: String = ["shop,day,x,y\n".into()].into_iter().chain((0..44).map(row)).collect();
    let source = Source::stream("table", std::io::Cursor::new(text));
    let mut job = Job::new(Data::new(source, &Options::default()));
    job.start = Start::Fresh(settings(|s| s.loss = Some("huber".into())).into());
    job.run(&mut ()).unwrap().finished().unwrap().regressor.to_bytes().unwrap()
}

#[test]
fn a_mutated_model_is_refused_or_works_and_never_panics() {
    let cpu = Compute::cpu();
    let mut refused = 0;
    let files = recorded().into_keys().map(|name| (fs::read(fixture(&name)).unwrap(), name));
    #[cfg(feature = "data")]
    let files = files.chain([(model_of_a_table(), "a table".into())]);
    for (whole, name) in files {
        let cut = Regressor::from_bytes(&whole[..whole.len() / 2], &cpu);
        assert!(matches!(cut, Err(Error::ModelFile(_))), "{name}");

        // Counts, shapes and offsets are short numbers; the digits of a fraction tell nothing.
        let starts_number =
            |&at: &usize| whole[at].is_ascii_digit() && b":[,".contains(&whole[at - 1]);
        for at in (1..whole.len() - 4).filter(starts_number) {
            for digit in [b'0', b'9'] {
                let mut altered = whole.clone();
                altered[at] = digit;
                let used =
                    Regressor::from_bytes(&with_checksum(altered), &cpu).and_then(|mut it| {
                        let width = it.layout().width();
                        let targets = it.layout().targets();
                        let row =
                            Data { width, inputs: vec![0.5; width], targets: vec![1.0; targets] };
                        it.predict_interval(&row.inputs, 0.8)?;
                        it.partial_fit(rows(&row))?;
                        it.norm()
                    });
                refused += usize::from(used.is_err());
            }
        }
    }
    assert!(refused > 100);
}
