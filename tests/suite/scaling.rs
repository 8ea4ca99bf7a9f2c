//! Batches, momentum, a step for each mode, endless spectra, sweeps, and the error during a run.

use approx::assert_relative_eq;
use kernstream::{
    Averaging, Compute, Precision, Schedule,
    lab::{
        Case, CaseReport, Curve, Evidence, Generator, Norm, Order, Paper, Passes, Plan, Sequence,
        Spectrum,
    },
};

use crate::{
    common::{blocked_engines, gpu},
    laboratory::{AVERAGES, study},
};

fn sequence(text: &str) -> Sequence {
    text.parse().unwrap()
}

fn with_steps(problem: &str, steps: &str, regs: &str) -> Case {
    Case::new(problem.parse().unwrap(), Plan::sequences(sequence(steps), sequence(regs)), Norm::L2)
}

fn with_spectrum(case: Case, eigenvalues: &str, coefficients: &str) -> Case {
    let mut spectrum = Spectrum::default();
    spectrum.eigenvalues = Some(sequence(eigenvalues));
    spectrum.coefficients = Some(sequence(coefficients));
    case.with_spectrum(spectrum).unwrap()
}

fn accelerated(case: Case, batch: &str, momentum: &str) -> Case {
    case.with_batch(sequence(batch)).with_momentum(momentum.parse().unwrap())
}

fn run(case: Case, sizes: &[u64], replicates: u64) -> CaseReport {
    study([case], sizes, replicates).run(&Compute::cpu()).unwrap().cases.remove(0)
}

fn exact(case: Case, samples: u64) -> f64 {
    run(case, &[samples], 0).exact_error.unwrap()
}

/// Each new kind of step, with regularization and under each average.
fn algorithms(problem: &str) -> Vec<Case> {
    let case = |steps| with_steps(problem, steps, "0.3 / (t + 5)");
    let kinds = [
        case("0.3 * (1.1 - t/T)").with_batch(sequence("1 + t/4")),
        accelerated(case("0.05"), "3", "0.7"),
        accelerated(case("0.1 * min(sigma^-0.25, 5) / t^0.2"), "sqrt(n)", "nesterov=t/(t + 3)"),
        case("min(0.1 + 0.01 * min(j, 20), 2 / (sigma * t))"),
    ];
    kinds.iter().flat_map(|case| AVERAGES.map(|it| case.clone().with_average(it))).collect()
}

#[test]
fn exact_errors_have_their_known_values() {
    let case = || with_spectrum(with_steps("linear", "0.05", "0"), "j^-1.5", "1/j");
    for (case, samples, expected) in [
        (case(), 500, 0.085_605),
        (case().with_batch(8.0), 4000, 0.068_722),
        (accelerated(case(), "8", "0.9"), 4000, 0.036_361),
        (accelerated(case(), "8", "nesterov=0.9"), 4007, 0.032_459),
    ] {
        assert_relative_eq!(exact(case, samples), expected, max_relative = 1e-4);
    }
    for (problem, expected) in
        [("linear,noise=1", 0.421_15), ("linear,noise=1,modes=1024", 0.349_93)]
    {
        let case = with_spectrum(with_steps(problem, "0.1", "0"), "j^-1.5", "j^-0.75");
        assert_relative_eq!(exact(case, 2000), expected, max_relative = 1e-4);
    }
}

fn assert_simulations_match(cases: Vec<Case>, replicates: u64, compute: &Compute) {
    for found in study(cases, &[40, 150], replicates).run(compute).unwrap().cases {
        assert_eq!(found.simulated.len(), 2, "{}", found.case.name());
        for (simulated, exact) in found.simulated.iter().zip(&found.exact) {
            let spread = simulated.standard_error.unwrap();
            let gap = (simulated.error - exact.total()).abs();
            let is_close = spread < 0.1 * exact.total() && gap < 4.0 * spread;
            assert!(is_close, "{}: {simulated:?}, {exact:?}", found.case.name());
        }
    }
}

#[test]
fn simulations_match_the_exact_curves_on_the_cpu() {
    let problems = ["linear", "linear,sketch=12", "curves,grid=12", "spline,modes=8"];
    let mut cases = problems.map(algorithms).concat();
    let mut drifting = Spectrum::default();
    drifting.drift = Some(vec![0.5, -0.5].into());
    drifting.course = Some(sequence("sin(t / 5)"));
    let drifts = |case: Case| case.with_spectrum(drifting.clone()).unwrap();
    cases.extend(algorithms("linear,modes=4").into_iter().map(drifts));
    let mut smooth = with_steps("linear,regularity=1.5", "0.2", "0").with_batch(4.0);
    smooth.norm = Norm::Rkhs;
    cases.push(smooth);
    assert_simulations_match(cases, 600, &Compute::cpu());
}

#[test]
fn simulations_match_the_exact_curves_on_the_gpu() {
    let mut cases = algorithms("linear,sketch=12");
    cases.push(accelerated(with_steps("linear", "0.05", "0"), "8", "0.9"));
    assert_simulations_match(cases, 300, &gpu());
}

#[test]
fn every_engine_follows_the_literal_recursion() {
    let mut cases = algorithms("linear,modes=70");
    cases.extend(algorithms("min,modes=9").into_iter().step_by(5));
    // This batch takes several dispatches, and straddles the passes.
    let long = accelerated(with_steps("linear,modes=5", "0.3", "0.01"), "333", "nesterov=0.5");
    cases
        .push(long.with_passes(Passes::new(3.0, Order::Shuffled)).with_average(Averaging::Uniform));
    let mut study = study(cases, &[50, 700], 2);
    study.along = true;
    let errors = |compute: &Compute| {
        let cases = study.run(compute).unwrap().cases;
        let readings = cases.iter().flat_map(|found| &found.along).flat_map(|run| &run.readings);
        Vec::from_iter(
            readings.flat_map(|at| [at.simulated.unwrap(), at.training_error.unwrap_or(1.0)]),
        )
    };
    let literal = errors(&Compute::reference());
    for engine in blocked_engines() {
        let tolerance = if engine.precision() == Precision::F64 { 1e-10 } else { 1e-4 };
        for (ours, theirs) in errors(&engine).into_iter().zip(&literal) {
            assert_relative_eq!(ours, theirs, max_relative = tolerance);
        }
    }
}

#[test]
fn the_error_grows_just_past_the_critical_step_and_settles_just_before_it() {
    let plain = |step: f64| with_steps("curves", &step.to_string(), "0");
    let known = run(with_spectrum(plain(0.46), "exp(-j/4)", "sigma"), &[1000], 0);
    assert_relative_eq!(known.critical_step.unwrap(), 0.448, epsilon = 5e-4);
    assert!(known.unstable && known.exact_exponent.is_none());

    let kinds: [fn(f64) -> Case; 4] = [
        |step| with_steps("spline,modes=6", &step.to_string(), "0.1").with_batch(2.0),
        |step| accelerated(with_steps("linear,modes=6", &step.to_string(), "0"), "8", "0.9"),
        |step| {
            accelerated(
                with_steps("linear,modes=6", &step.to_string(), "0.2"),
                "64",
                "nesterov=0.8",
            )
        },
        |step| with_steps("linear,modes=6", &format!("{step} / sqrt(sigma)"), "0").with_batch(3.0),
    ];
    for case in kinds {
        let critical = run(case(0.01), &[100], 0).critical_step.unwrap();
        for (share, grows) in [(0.9998, false), (1.0002, true)] {
            let found = run(case(share * critical), &[200_000, 400_000], 0);
            let growth = found.exact[1].total() / found.exact[0].total();
            assert_eq!(
                (growth > 2.0, found.unstable),
                (grows, grows),
                "{}: {growth}",
                found.case.name()
            );
        }
    }
}

#[test]
fn no_exponent_comes_from_a_last_mode() {
    let sizes = [1000, 3000, 10_000];
    let noiseless =
        |problem| with_spectrum(with_steps(problem, "0.1", "0"), "j^-1.5", "sqrt(sigma)");
    for problem in ["curves,noise=0", "linear,noise=0,modes=1024"] {
        let cut = run(noiseless(problem), &sizes, 2);
        assert_eq!([cut.exact_exponent, cut.simulated_exponent], [None; 2]);
        assert!(cut.notices[0].contains("modes are too few"), "{:?}", cut.notices);
    }
    let endless = run(noiseless("linear,noise=0"), &sizes, 0);
    assert_relative_eq!(endless.exact_exponent.unwrap(), 1.0 / 3.0, epsilon = 0.005);
    let finite = with_spectrum(with_steps("linear", "0.1", "0"), "1,0.5", "1,1");
    let averaged = run(finite.with_average(Averaging::Tail(0.5)), &sizes, 0);
    assert_relative_eq!(averaged.exact_exponent.unwrap(), 1.0, epsilon = 0.05);
}

#[test]
fn sums_without_an_end_and_errors_that_grow_give_no_exponent() {
    let harmonic = with_spectrum(with_steps("curves,noise=0", "0.1", "0"), "1/j", "sqrt(sigma)");
    let reused = with_steps("linear,modes=20", "1.7", "0")
        .with_batch(sequence("n"))
        .with_passes(Passes::new(40.0, Order::Shuffled));
    for (case, words) in [
        (harmonic, "no finite sum"),
        (with_steps("linear", "1.5 * (1 - t/T)", "0"), "unstable"),
        (reused, "unstable"),
    ] {
        let replicates = if case.passes.is_some() { 16 } else { 0 };
        let found = run(case, &[50, 100], replicates);
        assert_eq!([found.exact_exponent, found.simulated_exponent], [None; 2]);
        assert!(found.notices[0].contains(words), "{:?}", found.notices);
    }
    let like_adam = run(with_steps("linear", "0.01 / sqrt(sigma)", "0"), &[100], 0);
    assert_eq!(like_adam.critical_step, Some(0.0));
}

#[test]
fn a_sketch_that_spans_every_mode_loses_none_of_the_target() {
    let learned = |problem| {
        let case = with_spectrum(with_steps(problem, "0.1", "0"), "1,0.5,0.25,0.125", "1,-1,1,-1");
        exact(case, 100_000)
    };
    assert!(learned("linear,noise=0,sketch=9") < 1e-12);
    assert!((0.1..4.0).contains(&learned("linear,noise=0,sketch=2")));
}

#[test]
fn a_sweep_gives_the_best_of_its_values_and_outlives_those_that_diverge() {
    let with = |c: &str| with_steps("linear,modes=20", &format!("{c} * (1 - (t - 1)/T)"), "0");
    let swept = with("c").varying("c=0.01..100:9".parse().unwrap());
    let sizes = [100, 3000];
    for generator in [Generator::Counter, Generator::ChaCha] {
        let mut study = study([swept.clone()], &sizes, 8);
        study.generator = generator;
        let found = study.run(&Compute::cpu()).unwrap().cases.remove(0);
        let sweep = found.sweep.unwrap();
        assert_eq!((sweep.points[8].exact[1], sweep.points[8].simulated[1]), (None, None));
        for (size, best) in sweep.best.iter().enumerate() {
            let errors = sweep.points.iter().filter_map(|point| point.exact[size]);
            assert_eq!(best.error, errors.fold(f64::MAX, f64::min));
            study.cases = vec![with(&best.values[0].to_string())];
            let alone = study.run(&Compute::cpu()).unwrap().cases.remove(0);
            assert_eq!(
                (alone.exact[size], alone.simulated[size]),
                (found.exact[size], found.simulated[size])
            );
        }
    }
}

#[test]
fn the_best_constant_step_falls_as_theory_says() {
    // The bias 1/γn and the variance γ balance at γ = n^−½.
    let case = with_steps("linear", "c", "0").varying("c=0.001..1:40".parse().unwrap());
    let found = run(case, &[1000, 2000, 5000, 10_000], 0);
    let sweep = found.sweep.unwrap();
    assert_relative_eq!(sweep.value_exponents[0].unwrap(), 0.5, epsilon = 0.08);
    assert_relative_eq!(sweep.error_exponent.unwrap(), 0.5, epsilon = 0.02);
    assert!(sweep.points[39].unstable[0] && !found.unstable && found.notices.is_empty());
}

#[test]
fn a_run_is_read_on_its_way() {
    let case = with_steps("linear,modes=30", "0.2 * (1 - t/T)", "0").with_batch(4.0);
    let mut study = study([case], &[100, 1000], 400);
    study.along = true;
    let found = study.run(&Compute::cpu()).unwrap().cases.remove(0);
    for (run, last) in found.along.iter().zip(&found.exact) {
        for at in &run.readings {
            assert!(
                (at.simulated.unwrap() - at.exact.unwrap()).abs()
                    < 4.0 * at.standard_error.unwrap()
            );
            assert_eq!(at.samples, 4 * at.steps);
        }
        assert_eq!(run.readings.last().unwrap().exact, Some(last.total()));
    }
    assert_eq!(found.along.len(), 2);
}

#[test]
fn many_passes_overfit_and_the_training_error_is_a_learners() {
    let case =
        Case::new("linear,modes=60,noise=1".parse().unwrap(), Schedule::constant(0.1), Norm::L2);
    let mut study = study([case.with_passes(Passes::new(300.0, Order::Cyclic))], &[30], 16);
    study.along = true;
    let [run, of_learner] = [Compute::cpu(), Compute::reference()]
        .map(|engine| study.run(&engine).unwrap().cases.remove(0).along.remove(0));
    let [best, last] = [run.best_stop.unwrap(), *run.readings.last().unwrap()];
    assert!(2.0 * best.simulated.unwrap() < last.simulated.unwrap());
    assert!(best.training_error.unwrap() > 2.0 * last.training_error.unwrap());
    for (ours, theirs) in run.readings.iter().zip(of_learner.readings) {
        assert_relative_eq!(
            ours.training_error.unwrap(),
            theirs.training_error.unwrap(),
            max_relative = 1e-9
        );
    }
}

#[test]
fn the_scaling_law_and_early_stopping_show_their_rates() {
    let gaps = |paper: Paper, noise: &str, replicates, exact_samples| {
        let mut study = paper.study().unwrap();
        study.replicates = replicates;
        study.exact_samples = exact_samples;
        let figures = paper.figures(&study.run(&Compute::cpu()).unwrap()).unwrap();
        assert!(figures.iter().all(|figure| figure.notes[0].contains(noise)));
        let gap = |curves: &[Curve]| {
            let theory = curves.iter().find(|curve| curve.evidence == Evidence::Theory)?;
            Some((curves[0].exponent.unwrap() - theory.exponent.unwrap()).abs())
        };
        Vec::from_iter(figures.iter().filter_map(|figure| gap(&figure.curves)))
    };
    assert!(matches!(gaps(Paper::Lin, "noise=1", 0, 300_000)[..], [n, m] if n < 0.04 && m < 0.08));
    assert!(matches!(gaps(Paper::LinRosasco, "noise=0.4", 16, 0)[..], [n] if n < 0.1));
}
