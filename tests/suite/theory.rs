//! The parts of the laboratory that need no simulation, against independently computed values.

use approx::assert_relative_eq;
use kernstream::{
    Compute, Error, Schedule,
    lab::{self, Case, Evidence, Figure, Norm, Problem, Report, Study, Theorem},
};

pub fn case(theorem: &str, problem: &str) -> Case {
    Case::theorem(theorem.parse().unwrap(), problem.parse().unwrap()).unwrap()
}

pub fn exponent(figure: &Figure, label: &str, evidence: Evidence) -> f64 {
    let curve =
        figure.curves.iter().find(|curve| curve.label == label && curve.evidence == evidence);
    curve.unwrap().exponent.unwrap()
}

fn exact_report(cases: impl IntoIterator<Item = Case>) -> Report {
    let mut study = Study::new(cases);
    study.replicates = 0;
    study.sizes = vec![100];
    study.run(&Compute::cpu()).unwrap()
}

/// Whether an exponent is the theory's. At the edge of a theorem's range, the test target's own
/// logarithmic factor slows it.
fn in_band(found: f64, theory: f64, edge: bool) -> bool {
    (if edge { -0.10 } else { -0.04 }..=0.04).contains(&(found - theory))
}

#[test]
fn exact_errors_have_their_known_values() {
    for (theorem, problem, known) in [
        ("B", "spline,truncated=true,regularity=1", 2.721373e-2),
        ("C", "spline,truncated=true,regularity=0.75", 2.219051e-3),
        ("1", "curves,regularity=0.5", 3.561051e-3),
        ("5", "curves,regularity=1", 7.401593e-3),
    ] {
        let case = case(theorem, problem);
        let schedule = case.schedule(10_000).unwrap();
        let errors = lab::expected_errors(&case.problem, &schedule, case.norm, &[10_000]).unwrap();
        assert_relative_eq!(errors[0].total(), known, max_relative = 3e-7);
    }
}

#[test]
fn one_entry_stands_for_the_closed_forms_remaining_modes() {
    let schedule = case("B", "spline").schedule(1000).unwrap();
    let variance = |problem: &str| {
        lab::expected_errors(&problem.parse().unwrap(), &schedule, Norm::Rkhs, &[1000]).unwrap()[0]
            .variance
    };
    // What truncation loses falls as 1/modes, so two truncations extrapolate to the whole.
    let coarse = variance("spline,truncated=true");
    let fine = variance("spline,truncated=true,modes=2048");
    assert_relative_eq!(variance("spline") - coarse, 2.0 * (fine - coarse), max_relative = 0.01);
}

#[test]
fn exact_exponents_lie_in_their_bands() {
    // The theorem, the regularity, whether that is the edge, and the theory's exponent.
    let rows = [
        ("B", 0.75, false, 0.200),
        ("B", 1.0, false, 0.333),
        ("B", 1.25, false, 0.429),
        ("B", 1.5, true, 0.500),
        ("C", 0.5, false, 0.500),
        ("C", 0.75, false, 0.600),
        ("C", 1.0, false, 0.667),
        ("1", 0.3, false, 0.375),
        ("1", 0.5, false, 0.500),
        ("1", 0.75, false, 0.500),
        ("1", 1.0, true, 0.567),
        ("2", 0.3, false, 0.375),
        ("2", 0.75, false, 0.600),
        ("2", 1.0, false, 0.636),
        ("3", 0.3, false, 0.375),
        ("3", 0.5, false, 0.500),
        ("3", 0.75, false, 0.600),
        ("3", 1.0, true, 0.667),
        ("4", 0.75, false, 0.286),
        ("4", 1.0, false, 0.344),
        ("4", 1.25, false, 0.445),
        ("5", 0.75, false, 0.286),
        ("5", 1.0, false, 0.444),
        ("5", 1.25, false, 0.545),
        ("5", 1.5, true, 0.615),
    ];
    let report = exact_report(rows.map(|(theorem, regularity, ..)| {
        let name = if "BC".contains(theorem) { "spline" } else { "curves" };
        case(theorem, &format!("{name},regularity={regularity}"))
    }));
    for (found, (_, _, edge, theory)) in report.cases.iter().zip(rows) {
        let exact = found.exact_exponent.unwrap();
        assert_relative_eq!(found.case.theory_exponent.unwrap(), theory, epsilon = 5e-4);
        assert!(in_band(exact, theory, edge), "{}: {exact}", found.case.title);
    }
}

#[test]
fn unaligned_curves_have_their_known_exponents() {
    let report =
        exact_report([case("2", "unaligned,regularity=0.75"), case("5", "unaligned,regularity=1")]);
    for (found, known) in report.cases.iter().zip([0.610, 0.459]) {
        assert_relative_eq!(found.exact_exponent.unwrap(), known, epsilon = 1e-3);
    }
}

#[test]
fn a_wrong_schedule_misses_the_band() {
    let mut wrong = case("2", "curves,regularity=0.75");
    wrong.plan = case("2", "curves,regularity=0.3").plan;
    let found = &exact_report([wrong]).cases[0];
    assert!(!in_band(found.exact_exponent.unwrap(), found.case.theory_exponent.unwrap(), true));
}

#[test]
fn estimation_saturates_without_regularization_and_not_with_a_decaying_one() {
    let pick = |cases: Vec<Case>, title: &str, label: &str| {
        cases.into_iter().find(|case| case.title.starts_with(title) && case.label == label).unwrap()
    };
    let report = exact_report([
        pick(Case::saturation().unwrap(), "Estimation, r = 0.75", "λ = 0"),
        pick(Case::saturation().unwrap(), "Estimation, r = 0.75", "λ > 0"),
        pick(Case::decaying_reg().unwrap(), "Estimation, r = 0.75", "decaying λ"),
        pick(Case::decaying_reg().unwrap(), "Prediction, θ = 0.3", "fixed λ"),
        pick(Case::saturation().unwrap(), "Prediction, θ = 2", "λ = 0"),
        pick(Case::saturation().unwrap(), "Prediction, θ = 1.5", "λ > 0, μ = ¾"),
    ]);
    for (found, known) in report.cases.iter().zip([0.337, 0.477, 0.542, 0.378, 0.638, 0.472]) {
        assert_relative_eq!(found.exact_exponent.unwrap(), known, epsilon = 1e-3);
        assert!(found.case.theorem.is_none() && found.case.title.contains("numerical evidence"));
    }
}

fn unmet(problem: &Problem, schedule: Schedule, theorem: &str) -> Vec<String> {
    let conditions = lab::conditions(problem, &schedule, 10_000).unwrap();
    assert!(conditions.iter().any(|condition| condition.theorem == theorem));
    conditions
        .into_iter()
        .filter(|c| c.theorem == theorem && !c.holds)
        .map(|c| c.statement)
        .collect()
}

#[test]
fn each_theorems_schedule_has_its_form_but_curves_take_larger_steps() {
    for case in Case::theorems().unwrap() {
        let theorem = case.theorem.unwrap();
        let unmet = unmet(&case.problem, case.schedule(10_000).unwrap(), &theorem.to_string());
        assert_eq!(unmet.is_empty(), matches!(theorem, Theorem::B | Theorem::C), "{}", case.title);
        assert!(
            unmet.iter().all(|it| it.starts_with("γ0 ≤") || it.starts_with("γ1 ≤")),
            "{unmet:?}"
        );
    }
}

#[test]
fn each_change_to_a_schedule_breaks_its_own_condition() {
    let Case { problem, .. } = case("B", "spline");
    let good = case("B", "spline").schedule(1).unwrap();
    assert!(unmet(&problem, good, "A").is_empty());
    assert_eq!(unmet(&problem, good, "C"), ["a ≥ 4", "t0^τ ≥ 2 + 8κ²a"]);
    assert_eq!(unmet(&problem, Schedule { t0: 8.0, ..good }, "B"), ["t0^τ ≥ aκ² + 1"]);
    assert_eq!(unmet(&problem, Schedule { reg: 0.5, ..good }, "B"), ["γ_t λ_t = 1/(t + t0)"]);
    assert_eq!(unmet(&problem, Schedule { reg_decay: 0.4, ..good }, "A"), ["Σ γ_t λ_t = ∞"]);
    assert_eq!(unmet(&problem, Schedule { step_decay: 0.3, ..good }, "A"), ["γ_t / λ_t → 0"]);
    let rough = "spline,regularity=0.5".parse().unwrap();
    assert_eq!(unmet(&rough, good, "A"), ["the path's drift over γ_t λ_t → 0"]);
}

#[test]
fn the_admissible_steps_for_curves_have_their_known_sizes() {
    let limit = |theorem: &str, problem: &str| {
        let case = case(theorem, problem);
        let schedule = case.schedule(1000).unwrap();
        let conditions = lab::conditions(&case.problem, &schedule, 1000).unwrap();
        let excesses = conditions.iter().filter(|c| c.theorem == theorem).filter_map(|c| c.excess);
        0.5 / excesses.fold(0.0, f64::max)
    };
    assert_relative_eq!(limit("1", "curves,modes=1024,grid=1026"), 8.9e-6, max_relative = 0.02);
    assert_relative_eq!(limit("3", "curves"), 1.067140e-4, max_relative = 1e-6);
}

#[test]
fn bounds_hold_and_are_as_loose_as_known() {
    let looseness = |problem: &Problem, schedule: Schedule, theorem: &str, norm: Norm| {
        let bounds = lab::bounds(problem, &schedule, 10_000, 0.05).unwrap();
        assert!(bounds.iter().filter_map(|bound| bound.looseness).all(|ratio| ratio > 1.0));
        let whole =
            bounds.iter().find(|b| b.theorem == theorem && b.norm == norm && b.quantity == "error");
        whole.unwrap().looseness.unwrap()
    };
    for (theorem, known) in [("B", 490.0..1030.0), ("C", 3e4..8e5)] {
        let case = case(theorem, "spline");
        let ratio = looseness(&case.problem, case.schedule(1).unwrap(), theorem, case.norm).sqrt();
        assert!(known.contains(&ratio), "{theorem}: {ratio}");
    }
    let schedule = Schedule { step_decay: 0.5, reg: 0.01, ..Schedule::constant(0.08) };
    let ratio = looseness(&"curves".parse().unwrap(), schedule, "finite-n", Norm::L2);
    assert_relative_eq!(ratio, 912.874951, max_relative = 1e-8);
    assert!(
        lab::bounds(&"spline".parse().unwrap(), &Schedule::constant(0.1), 10, 0.05)
            .unwrap()
            .is_empty()
    );
}

#[test]
fn the_path_shrinks_each_mode_of_the_target() {
    let root_two = 2f64.sqrt();
    let pi = std::f64::consts::PI;
    let path =
        |problem: &str, reg| problem.parse::<Problem>().unwrap().path(reg, &[0.1]).unwrap()[0];
    assert_relative_eq!(
        path("spline,modes=1", 1.0),
        root_two * (0.2 * pi).cos() / 2.0,
        epsilon = 1e-12
    );
    assert_relative_eq!(path("min,modes=1", 0.0), root_two * (0.05 * pi).sin(), epsilon = 1e-12);
    let second = (0.2 * pi).cos() / (2.0 * 17.0);
    assert_relative_eq!(
        path("curves,modes=2", 1.0),
        root_two * (0.1 * pi).cos() / 2.0 + second,
        epsilon = 1e-12
    );
}

#[test]
fn the_phase_transition_has_its_known_exponents() {
    let mut study = Study::new([]);
    study.replicates = 400;
    let figures = study.phase_transition().unwrap();
    for (label, known) in [("c = 0.1", 0.2), ("c = 0.25", 0.5), ("c = 1", 1.0)] {
        assert_relative_eq!(exponent(&figures[0], label, Evidence::Exact), known, epsilon = 2e-3);
        assert_relative_eq!(
            exponent(&figures[0], label, Evidence::Simulated),
            known,
            epsilon = 0.1
        );
    }
    for (label, known) in
        [("ab = 0", 0.152), ("ab = 0.1", 0.350), ("ab = 0.25", 0.583), ("ab = 1", 0.640)]
    {
        assert_relative_eq!(exponent(&figures[1], label, Evidence::Exact), known, epsilon = 2e-3);
        assert_relative_eq!(exponent(&figures[1], label, Evidence::Theory), known, epsilon = 0.05);
    }
}

#[test]
fn divergence_is_an_error_and_keeps_the_last_iterate() {
    let mut w = [1.0];
    let result = lab::iterate(&mut w, 1..=10, |_| 1e100, |_, w, out| out[0] = w[0]);
    assert!(matches!(result, Err(Error::Diverged { sample: 4, .. })) && w[0].is_finite());
    for step in [10.0, 1e300] {
        let result = lab::expected_errors(
            &"spline".parse().unwrap(),
            &Schedule::constant(step),
            Norm::L2,
            &[1000],
        );
        assert!(matches!(result, Err(Error::Diverged { .. })));
    }
}
