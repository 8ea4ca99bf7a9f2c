//! Trajectories that were computed literally in 50 digits, on every engine.

use std::{fs, path::Path};

use approx::assert_relative_eq;
use kernstream::{Compute, Grid, Kernel, Learner, Schedule, Space};
use serde::Deserialize;

use crate::common::{assert_close, blocked_engines, rms};

#[derive(Deserialize)]
struct Case {
    kind: String,
    kernel: String,
    length_scale: Option<f64>,
    schedule: Schedule,
    predictions: Vec<f64>,
    #[serde(default)]
    probes: Vec<Vec<f64>>,
    #[serde(alias = "final_at_probes", alias = "final_slope")]
    final_values: Vec<f64>,
    final_norm_sq: f64,
}

fn check(path: &Path, compute: &Compute) {
    let case: Case = serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap();
    let text = fs::read_to_string(path.with_extension("csv")).unwrap();
    let numbers = |line: &str| line.split(',').filter_map(|cell| cell.parse().ok()).collect();
    let lines: Vec<Vec<f64>> = text.lines().map(numbers).collect();
    let width = lines[1].len() - 1;
    let inputs: Vec<f64> = lines[1..].iter().flat_map(|row| &row[..width]).copied().collect();
    let targets: Vec<f64> = lines[1..].iter().map(|row| row[width]).collect();

    let kernel = Kernel::named(&case.kernel, case.length_scale).unwrap();
    let space = match case.kind.as_str() {
        "curves" => Space::curves(kernel, Grid::trapezoid(&lines[0]).unwrap()),
        _ => Space::points(kernel, width),
    };
    let builder = Learner::builder(space.unwrap()).schedule(case.schedule);
    let mut learner = builder.compute(compute.clone()).build().unwrap();
    let epsilon = compute.precision().tolerance();
    let what = format!("{} on {compute}", path.display());
    assert_close(
        &learner.learn(&inputs, &targets).unwrap(),
        &case.predictions,
        epsilon * rms(&targets),
        &what,
    );

    let model = learner.model().unwrap();
    let final_values = model.slope().or_else(|_| learner.predict(&case.probes.concat())).unwrap();
    assert_close(&final_values, &case.final_values, epsilon * rms(&case.final_values), &what);
    assert_relative_eq!(
        model.norm().unwrap()[0],
        case.final_norm_sq.sqrt(),
        max_relative = epsilon
    );
}

#[test]
fn every_case_passes_on_every_engine() {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden")).unwrap();
    let paths = folder.map(|entry| entry.unwrap().path());
    let cases: Vec<_> = paths.filter(|path| path.extension().unwrap() == "json").collect();
    assert_eq!(cases.len(), 11);
    for compute in [Compute::reference()].into_iter().chain(blocked_engines()) {
        cases.iter().for_each(|case| check(case, &compute));
    }
}
