//! The built-in problems as streams.

use kernstream::lab::{Problem, Source};

const PROBLEMS: [&str; 6] = [
    "friedman,dim=3",
    "spline",
    "spline,truncated=true,modes=4",
    "min",
    "curves,grid=20",
    "unaligned",
];

fn rows(text: &str, chunk: usize) -> (Vec<f64>, Vec<f64>) {
    let mut source: Source = text.parse().unwrap();
    let mut inputs = Vec::new();
    let mut targets = Vec::new();
    while source.read(chunk, &mut inputs, &mut targets) > 0 {}
    assert_eq!(targets.len() as u64, source.samples());
    assert_eq!(inputs.len(), targets.len() * source.width());
    assert_eq!(source.columns().len(), source.width() + 1);
    (inputs, targets)
}

#[test]
fn rows_depend_on_the_seed_and_not_on_the_chunks() {
    for problem in PROBLEMS {
        let text = format!("{problem},samples=101");
        assert_eq!(rows(&text, 7), rows(&text, usize::MAX), "{problem}");
        assert_ne!(rows(&text, 7), rows(&format!("{text},seed=1"), 7), "{problem}");
    }
}

#[test]
fn rows_are_the_same_on_every_platform() {
    let last = PROBLEMS.map(|problem| rows(&format!("{problem},samples=50"), 50).1[49]);
    let pinned = [
        13.324683056660596,
        1.6286719805015428,
        1.662291383369448,
        0.24206201766986293,
        2.0439603215196005,
        -1.1506097001386173,
    ];
    assert_eq!(last, pinned);
}

#[test]
fn friedman_follows_its_formula_in_the_unit_cube() {
    let (inputs, targets) = rows("friedman,dim=6,noise=0,samples=1e2", 64);
    assert!(inputs.iter().all(|x| (0.0..1.0).contains(x)));
    for (x, y) in inputs.chunks(6).zip(targets) {
        let wave = 10.0 * (std::f64::consts::PI * x[0] * x[1]).sin();
        assert!((y - wave - 20.0 * (x[2] - 0.5).powi(2) - 10.0 * x[3] - 5.0 * x[4]).abs() < 1e-12);
    }
}

#[test]
fn spline_targets_are_the_cosine_series() {
    let (inputs, targets) = rows("spline,regularity=0.75,noise=0,samples=20", 20);
    for (x, y) in inputs.iter().zip(targets) {
        let term = |j: f64| 2f64.sqrt() * (std::f64::consts::TAU * j * x).cos() / (j * j);
        assert!((y - (1..=1024).map(f64::from).map(term).sum::<f64>()).abs() < 1e-12);
    }
}

#[test]
fn unaligned_curves_are_brownian_bridges() {
    let (inputs, _) = rows("unaligned,grid=65,samples=20000", 4096);
    // The cosines omit the constant, so only differences along a curve keep the bridge's law.
    let variance = |s: usize, t: usize| {
        inputs.chunks(65).map(|curve| (curve[s] - curve[t]).powi(2)).sum::<f64>() / 20_000.0
    };
    let scale = std::f64::consts::PI.powi(2) / 0.194_598_7;
    assert!((variance(16, 48) / (scale * 0.5 * 0.5) - 1.0).abs() < 0.05);
    assert!((variance(8, 56) / (scale * 0.75 * 0.25) - 1.0).abs() < 0.05);
}

#[test]
fn a_problem_reads_back_from_its_own_text() {
    for text in &PROBLEMS[1..] {
        let problem: Problem = text.parse().unwrap();
        assert_eq!(problem.to_string().parse::<Problem>().unwrap(), problem);
    }
}

#[test]
fn bad_text_is_refused_with_its_cause() {
    for (text, cause) in [
        ("", "use friedman, spline"),
        ("friedman,dim=0", "dim must be a whole number from 1"),
        ("friedman,samples=1.5", "samples must be a whole number"),
        ("friedman,grid=8", "no setting \"grid\"; it takes dim, noise, samples, seed"),
        ("spline,noise=nan", "noise must be a number"),
        ("spline,seed=1,seed=2", "given twice"),
        ("curves,grid=10,modes=9", "modes must be a whole number from 1 to 8"),
        ("curves,grid", "expected key=value"),
    ] {
        let message = text.parse::<Source>().unwrap_err().to_string();
        assert!(message.contains(cause), "{text}: {message}");
    }
}
