//! Problems and algorithms of the user's own, and samples that the engines draw for themselves.

use approx::assert_relative_eq;
use kernstream::{
    Averaging, Compute, Kernel, Model, Precision, Schedule, Space,
    lab::{Case, Evidence, Generator, Norm, Order, Paper, Passes, Plan, Sampler, Sequence, Study},
};

use crate::{common::blocked_engines, theory::case};

pub const AVERAGES: [Averaging; 4] =
    [Averaging::Last, Averaging::Uniform, Averaging::Power(1.5), Averaging::Tail(0.3)];

pub fn study(cases: impl IntoIterator<Item = Case>, sizes: &[u64], replicates: u64) -> Study {
    let mut study = Study::new(cases);
    study.sizes = sizes.to_vec();
    study.replicates = replicates;
    study.exact_samples = 0;
    study
}

/// A case in which everything is the user's own.
fn own(problem: &str, average: Averaging) -> Case {
    let plan = Plan::sequences(
        Sequence::Formula("0.3 * (1.2 - t/n)".into()),
        Sequence::Formula("0.5 / t".into()),
    );
    let mut case = Case::new(problem.parse().unwrap(), plan, Norm::L2);
    case.spectrum.eigenvalues = Some(vec![1.0, 0.4, 0.1].into());
    case.spectrum.coefficients = Some(vec![0.5, -0.3, 0.2].into());
    case.spectrum.start = Some(vec![-1.0].into());
    case.spectrum.drift = Some(vec![0.0, 0.4].into());
    case.spectrum.course = Some("sin(t / 10)".parse().unwrap());
    case.average = average;
    case
}

/// The expected error of `own("curves")`, from the whole second moment of (iterate, weighted sum, 1).
fn brute_force(weight: impl Fn(usize) -> f64, steps: usize) -> f64 {
    type Matrix = [[f64; 7]; 7];
    let sigma = [1.0_f64, 0.4, 0.1];
    let target = |t: usize, j: usize| {
        ([0.5, -0.3, 0.2][j] + [0.0, 0.4, 0.0][j] * (t as f64 / 10.0).sin()) / sigma[j].sqrt()
    };
    let matrix = |entry: &dyn Fn(usize, usize) -> f64| -> Matrix {
        std::array::from_fn(|i| std::array::from_fn(|j| entry(i, j)))
    };
    let mapped = |map: &Matrix, moment: &Matrix| {
        matrix(&|i, j| (0..49).map(|k| map[i][k / 7] * moment[k / 7][k % 7] * map[j][k % 7]).sum())
    };
    let first = [-1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0];
    let mut moment = matrix(&|i, j| first[i] * first[j]);
    // Three nodes of Gauss and Hermite give a normal score's moments up to the fifth.
    let nodes = [(-(3f64.sqrt()), 1.0 / 6.0), (0.0, 2.0 / 3.0), (3f64.sqrt(), 1.0 / 6.0)];
    for t in 1..=steps {
        let step = 0.3 * (1.2 - t as f64 / steps as f64);
        let reg = 0.5 / t as f64;
        let mut next = [[0.0; 7]; 7];
        for point in 0..81 {
            let draws = [1, 3, 9, 27].map(|place| nodes[point / place % 3]);
            let z = |j: usize| sigma[j].sqrt() * draws[j].0;
            let y = (0..3).map(|j| z(j) * target(t, j)).sum::<f64>() + 0.5 * draws[3].0;
            let update = |i: usize, j: usize| match j {
                0..3 => f64::from(i == j) * (1.0 - step * reg) - step * z(i) * z(j),
                6 => step * y * z(i),
                _ => 0.0,
            };
            let map = matrix(&|i, j| match i {
                0..3 => update(i, j),
                3..6 => f64::from(i == j) + weight(t) * update(i - 3, j),
                _ => f64::from(j == 6),
            });
            let part = mapped(&map, &moment);
            let chance = draws.iter().map(|it| it.1).product::<f64>();
            next = matrix(&|i, j| next[i][j] + chance * part[i][j]);
        }
        moment = next;
    }
    let total: f64 = (1..=steps).map(weight).sum();
    let error = |j: usize| {
        let target = target(steps, j);
        moment[j + 3][j + 3] / (total * total) - 2.0 * target * moment[j + 3][6] / total
            + target * target
    };
    (0..3).map(|j| sigma[j] * error(j)).sum()
}

#[test]
fn exact_averages_agree_with_the_whole_second_moment() {
    let weights: [fn(usize) -> f64; 4] =
        [|t| f64::from(t == 40), |_| 1.0, |t| (t as f64).powf(1.5), |t| f64::from(t > 28)];
    let report =
        study(AVERAGES.map(|it| own("curves", it)), &[40], 0).run(&Compute::cpu()).unwrap();
    for (found, weight) in report.cases.iter().zip(weights) {
        assert_relative_eq!(
            found.exact_error.unwrap(),
            brute_force(weight, 40),
            max_relative = 1e-11
        );
    }
}

#[test]
fn simulations_lie_within_their_monte_carlo_error_of_the_exact_curves() {
    let problems = [
        "curves,grid=5",
        "curves,dim=2,grid=4,noise_law=uniform",
        "spline",
        "spline,dim=3,noise_law=gaussian",
    ];
    for generator in [Generator::Counter, Generator::ChaCha] {
        let cases = problems.iter().flat_map(|problem| AVERAGES.map(|it| own(problem, it)));
        let mut study = study(cases, &[15, 60], 2000);
        study.generator = generator;
        for found in study.run(&Compute::cpu()).unwrap().cases {
            for (simulated, exact) in found.simulated.iter().zip(&found.exact) {
                let spread = simulated.standard_error.unwrap();
                let is_close = spread < 0.1 * exact.total()
                    && (simulated.error - exact.total()).abs() < 4.0 * spread;
                assert!(is_close, "{:?}: {simulated:?}, {exact:?}", found.case);
            }
        }
    }
}

#[test]
fn every_engine_follows_the_reference_on_the_samples_that_it_draws() {
    let with_passes = |order| {
        let mut case = case("C", "min,truncated=true,modes=70");
        case.passes = Some(Passes::new(2.5, order));
        case.average = Averaging::Tail(0.5);
        case
    };
    let mut cases = vec![
        case("5", "unaligned,grid=80,modes=70,regularity=1"),
        case("B", "spline,truncated=true,modes=600"),
        own("spline,dim=3,noise_law=gaussian", Averaging::Power(1.5)),
    ];
    cases.extend([Order::Shuffled, Order::Cyclic, Order::Replacement].map(with_passes));
    let study = study(cases, &[7, 300], 2);
    let expected = study.run(&Compute::reference()).unwrap();
    for compute in blocked_engines() {
        for (ours, theirs) in study.run(&compute).unwrap().cases.iter().zip(&expected.cases) {
            let numbers = |it: &kernstream::lab::CaseReport| {
                [it.trajectories.concat(), it.simulated.iter().map(|at| at.path_distance).collect()]
                    .concat()
            };
            for (found, expected) in numbers(ours).into_iter().zip(numbers(theirs)) {
                let gap = (found.sqrt() - expected.sqrt()).abs();
                assert!(
                    gap <= compute.precision().tolerance() * expected.sqrt(),
                    "{compute}, {:?}: {found}, {expected}",
                    ours.case
                );
            }
        }
    }
}

#[test]
fn shares_of_a_counted_study_are_the_whole() {
    let study = study([case("3", "curves,grid=20")], &[30, 300], 5);
    let share = |replicates| study.simulate(replicates, &Compute::cpu()).unwrap();
    assert_eq!(
        share(3..5).merge(share(0..3)).unwrap().report().unwrap(),
        study.run(&Compute::cpu()).unwrap()
    );
}

#[test]
fn sequences_in_every_form_are_the_schedule_that_they_spell() {
    let terms = |n: u64| Vec::from_iter((1..=n).map(|t| 0.4 / (t as f64).sqrt()));
    let plans = [
        Schedule { step_decay: 0.5, reg: 0.01, ..Schedule::constant(0.4) }.into(),
        Plan::sequences(Sequence::Formula("0.4 / sqrt(t)".into()), 0.01),
        Plan::sequences(terms(200), vec![0.01; 200]),
        Plan::sequences(Sequence::by_horizon(&[50, 200], terms), 0.01),
    ];
    let mut study = study(
        plans.map(|plan| Case::new("spline,modes=64".parse().unwrap(), plan, Norm::Rkhs)),
        &[50, 200],
        2,
    );
    study.exact_samples = 1000;
    let cases = study.run(&Compute::cpu().with_precision(Precision::F64)).unwrap().cases;
    assert_eq!(Vec::from_iter(cases.iter().map(|it| it.exact.len())), [5, 5, 2, 2]);
    for found in &cases[1..] {
        assert_relative_eq!(
            found.trajectories[1][0],
            cases[0].trajectories[1][0],
            max_relative = 1e-10
        );
        assert_relative_eq!(
            found.exact_error.unwrap(),
            cases[0].exact_error.unwrap(),
            max_relative = 1e-10
        );
    }
}

/// It goes wrong at sample 1500, or after 20 steps, in the way that it is told.
struct Faulty(&'static str);

impl Sampler for Faulty {
    fn space(&self) -> kernstream::Result<Space> {
        Space::points(Kernel::linear(), 1)
    }

    fn draw(&self, _: u64, before: u64, rows: usize) -> Result<(Vec<f64>, Vec<f64>), String> {
        let target = |t| if self.0 == "nan" && t == 1500 { f64::NAN } else { 1.0 };
        match self.0 {
            "fails" if before > 0 => Err("out of ideas".into()),
            "short" => Ok((vec![1.0; 3], vec![1.0; 3])),
            _ => Ok((vec![1.0; rows], (before + 1..).take(rows).map(target).collect())),
        }
    }

    fn error(&self, model: &Model, steps: u64) -> Result<f64, String> {
        Ok(if self.0 == "measure" && steps == 20 {
            f64::NAN
        } else {
            1.0 - model.predict(&[1.0]).unwrap()[0]
        })
    }
}

#[test]
fn a_sampler_is_run_and_its_faults_are_placed() {
    let run = |fault| {
        study([Case::sampled(Faulty(fault), Schedule::constant(0.125))], &[2, 20, 2000], 2)
            .run(&Compute::cpu())
    };
    assert_eq!(run("none").unwrap().cases[0].simulated[0].error, 0.875 * 0.875);
    for (fault, message) in [
        ("fails", "the sampler failed in replicate 0, samples 1025 to 2048: out of ideas"),
        ("nan", "row 1500, column 2: NaN is not a finite number"),
        ("short", "it gave 3 inputs and 3 targets for 1024 rows of 1"),
        ("measure", "the error measure failed in replicate 0, after 20 steps: it gave NaN"),
    ] {
        let error = run(fault).unwrap_err().to_string();
        assert!(error.ends_with(message), "{error}");
    }
}

#[test]
fn the_other_papers_exponents_show() {
    for (paper, sizes, replicates) in [
        (Paper::Dieuleveut, &[100][..], 0),
        (Paper::Berthier, &[100], 0),
        (Paper::PillaudVivien, &[30, 100, 300], 8),
    ] {
        let mut study = paper.study().unwrap();
        study.sizes = sizes.to_vec();
        study.replicates = replicates;
        study.exact_samples = 100_000;
        study.cases.retain(|case| case.theory_exponent.is_some());
        for found in study.run(&Compute::cpu()).unwrap().cases {
            let exponent = found.exact_exponent.or(found.simulated_exponent).unwrap();
            assert!(
                (exponent - found.case.theory_exponent.unwrap()).abs() < 0.08,
                "{}: {exponent}",
                found.case.name()
            );
        }
    }
}

#[test]
fn the_drift_keeps_within_its_bounds_and_the_grid_matters_less_as_it_is_refined() {
    let points = study(
        [case("C", "spline,regularity=0.5"), case("B", "min,regularity=2")],
        &[10, 10_000],
        0,
    );
    let figures = points.drift_figures().unwrap();
    assert_eq!(Vec::from_iter(figures.iter().map(|it| it.curves.len() - 1)), [1, 1, 2, 3]);
    for figure in figures {
        let is_above = |bound: &kernstream::lab::Curve| {
            bound.values.iter().zip(&figure.curves[0].values).all(|(a, b)| a >= b)
        };
        assert!(figure.curves.iter().all(|it| it.evidence == Evidence::Exact && is_above(it)));
    }
    let figures =
        study([case("3", "curves,grid=34")], &[1000], 4).grid_figures(&Compute::cpu()).unwrap();
    let due_to_grid = &figures[0].curves[1].values;
    assert!(due_to_grid[due_to_grid.len() - 1] < 1e-3 * due_to_grid[0], "{due_to_grid:?}");
}
