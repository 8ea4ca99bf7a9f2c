//! Simulations through the engines, against the exact recursion.

use approx::assert_relative_eq;
use kernstream::{
    Compute, Learner, Precision, Schedule,
    lab::{self, Case, Evidence, Norm, Problem, Report, Runs, Source, Study},
};

use crate::theory::{case, exponent};

fn study(cases: impl IntoIterator<Item = Case>, sizes: &[u64], replicates: u64) -> Study {
    let mut study = Study::new(cases);
    study.sizes = sizes.to_vec();
    study.replicates = replicates;
    study.exact_samples = 0;
    study
}

fn precise() -> Compute {
    Compute::cpu().with_precision(Precision::F64)
}

fn samples(problem: &str, count: usize) -> (Problem, Vec<f64>, Vec<f64>) {
    let mut inputs = Vec::new();
    let mut targets = Vec::new();
    format!("{problem},samples={count}").parse::<Source>().unwrap().read(
        count,
        &mut inputs,
        &mut targets,
    );
    (problem.parse().unwrap(), inputs, targets)
}

fn simulations_match_the_exact_errors(compute: &Compute, sizes: &[u64]) {
    let cases = [
        case("B", "spline"),
        case("C", "spline,regularity=0.75"),
        case("1", "curves,grid=66"),
        case("2", "unaligned,grid=66,regularity=0.75"),
        case("3", "curves,grid=66"),
        case("4", "curves,grid=66,regularity=1"),
        case("5", "unaligned,grid=66,regularity=1"),
        case("B", "spline,order=2,modes=32,truncated=true"),
    ];
    for found in study(cases, sizes, 32).run(compute).unwrap().cases {
        for (simulated, exact) in found.simulated.iter().zip(&found.exact) {
            let error = simulated.error;
            let spread = simulated.standard_error.unwrap();
            assert!(spread <= 0.2 * error, "{}: {simulated:?}", found.case.title);
            assert!(
                (error - exact.total()).abs() <= 4.0 * spread,
                "{}: {simulated:?}, {exact:?}",
                found.case.title
            );
        }
    }
}

#[test]
fn simulations_match_the_exact_errors_on_the_cpu() {
    simulations_match_the_exact_errors(&Compute::cpu(), &[1000, 4096]);
}

#[test]
fn simulations_match_the_exact_errors_on_the_gpu() {
    // A little over one block, which a software adapter gets through in time.
    simulations_match_the_exact_errors(&crate::common::gpu(), &[1000, 1100]);
}

#[test]
fn a_wrong_schedule_misses_the_exact_error() {
    let right = case("B", "spline");
    let mut wrong = right.clone();
    wrong.plan = Schedule { reg_decay: 0.3, ..right.schedule(1).unwrap() }.into();
    let Report { cases, .. } = study([right, wrong], &[4096], 16).run(&Compute::cpu()).unwrap();
    let gap = cases[1].simulated_error.unwrap() - cases[0].exact_error.unwrap();
    assert!(gap > 4.0 * cases[1].standard_error.unwrap());
}

#[test]
fn errors_match_quadrature_and_the_kernel_form() {
    let positions: Vec<_> = (0..20_000).map(|i| (f64::from(i) + 0.5) / 20_000.0).collect();
    for text in ["spline,modes=8", "spline,order=2", "min"] {
        let (problem, inputs, targets) = samples(text, 200);
        let model = lab::tikhonov(&problem.space().unwrap(), &inputs, &targets, 0.01).unwrap();
        let gaps = model
            .predict(&positions)
            .unwrap()
            .into_iter()
            .zip(problem.path(0.0, &positions).unwrap());
        let integral = gaps.map(|(f, target)| (f - target).powi(2)).sum::<f64>() / 20_000.0;
        assert_relative_eq!(
            problem.error(&model, Norm::L2).unwrap(),
            integral,
            max_relative = 1e-4
        );

        // At regularity 1, ‖f*‖²_K = Σ σ_j/j is the error of the model 0.
        let zero = kernstream::Model::new(problem.space().unwrap(), &[], &[]).unwrap();
        let at_support = problem.path(0.0, &inputs).unwrap();
        let cross: f64 =
            model.coefficients().iter().zip(at_support).map(|(c, target)| c * target).sum();
        let expanded = model.norm().unwrap()[0].powi(2) - 2.0 * cross
            + problem.error(&zero, Norm::Rkhs).unwrap();
        assert_relative_eq!(
            problem.error(&model, Norm::Rkhs).unwrap(),
            expanded,
            max_relative = 1e-8
        );
    }
}

#[test]
fn the_batch_estimator_is_where_the_online_step_averages_to_zero() {
    for text in ["min", "unaligned,grid=20", "spline,truncated=true,modes=4"] {
        let (problem, inputs, targets) = samples(text, 30);
        let space = problem.space().unwrap();
        let batch = lab::tikhonov(&space, &inputs, &targets, 0.1).unwrap();
        // To first order in the step, one pass moves by the gradient of the batch objective.
        let moved = |reg: f64| {
            let schedule = Schedule { reg, ..Schedule::constant(1e-6) };
            let mut learner = Learner::builder_from(&batch)
                .schedule(schedule)
                .compute(precise())
                .build()
                .unwrap();
            learner.learn(&inputs, &targets).unwrap();
            let pairs =
                learner.predict(&inputs).unwrap().into_iter().zip(batch.predict(&inputs).unwrap());
            pairs.map(|(after, before)| (after - before).abs()).fold(0.0, f64::max)
        };
        assert!(moved(0.1) < 1e-3 * moved(0.2), "{text}");
    }
}

#[test]
fn each_size_is_a_run_of_its_own_on_the_sources_rows() {
    let case = case("3", "curves,grid=20");
    let mut study = study([case.clone()], &[50, 300], 3);
    study.generator = lab::Generator::ChaCha;
    let report = study.run(&precise()).unwrap();
    for (size, reported) in [50, 300].into_iter().zip(&report.cases[0].trajectories[0]) {
        let (problem, inputs, targets) = samples("curves,grid=20", size);
        let builder = Learner::builder(problem.space().unwrap()).compute(Compute::reference());
        let mut learner = builder.schedule(case.schedule(size as u64).unwrap()).build().unwrap();
        learner.learn(&inputs, &targets).unwrap();
        let error = problem.error(&learner.model().unwrap(), Norm::L2).unwrap();
        assert_relative_eq!(error, reported, max_relative = 1e-9);
    }
}

#[test]
fn shares_travel_as_json_and_merge_into_the_whole() {
    let own = Case::new("min".parse().unwrap(), Schedule::constant(0.1), Norm::L2);
    let study = study([case("B", "spline"), case("5", "curves,regularity=1"), own], &[30, 300], 5);
    let share = |replicates| -> Runs {
        let runs = study.simulate(replicates, &Compute::cpu()).unwrap();
        serde_json::from_str(&serde_json::to_string(&runs).unwrap()).unwrap()
    };
    let whole = study.run(&Compute::cpu()).unwrap();
    assert_eq!(share(3..5).merge(share(0..3)).unwrap().report().unwrap(), whole);
    assert_eq!(
        serde_json::from_str::<Report>(&serde_json::to_string(&whole).unwrap()).unwrap(),
        whole
    );

    assert_eq!(
        share(0..2).merge(share(1..3)).unwrap_err().to_string(),
        "replicate 1 was run twice"
    );
    let mut other = study.clone();
    other.seed = 1;
    assert!(share(0..1).merge(other.simulate(1..2, &Compute::cpu()).unwrap()).is_err());
}

#[test]
fn both_decompositions_sum_to_the_engines_error() {
    let cases =
        [case("B", "spline,truncated=true,modes=32"), case("C", "min,truncated=true,modes=32")];
    let study = study(cases, &[100, 2000], 64);
    let report = study.run(&precise()).unwrap();
    for (parts, found) in study.decompose().unwrap().iter().zip(&report.cases) {
        let curve = |label: &str| {
            parts.martingale.curves.iter().find(|curve| curve.label == label).unwrap()
        };
        assert!(parts.identity_gap < 1e-12);
        assert_relative_eq!(
            curve("total").values[1],
            found.simulated_error.unwrap(),
            max_relative = 1e-9
        );
        if let Some(exact) = found.exact.last() {
            let [lower, upper] = curve("sample").band[1];
            assert!((curve("sample").values[1] - exact.variance).abs() < upper - lower);
        }
    }
}

#[test]
fn the_min_kernel_shows_its_rate_and_the_quantiles_keep_to_it() {
    let report = study([case("B", "min")], &[400, 1300, 4000], 32).run(&Compute::cpu()).unwrap();
    assert_eq!(report.cases[0].exact_error, None);
    assert_relative_eq!(report.cases[0].simulated_exponent.unwrap(), 1.0 / 3.0, epsilon = 0.06);
    for level in ["5%", "50%", "95%"] {
        assert!(exponent(&report.quantile_figures()[1], level, Evidence::Simulated).abs() < 0.15);
    }
}
