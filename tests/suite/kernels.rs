//! Kernels of the user's own: formulas, expansions and matrices.

use std::f64::consts::TAU;

use approx::assert_relative_eq;
use kernstream::{Kernel, Learner, Schedule, Space};

use crate::common::{Data, blocked_engines, unit_grid};

#[test]
fn a_formula_is_the_kernel_that_it_spells() {
    for (formula, name) in [
        ("exp(-r^2 / 2)", "gaussian"),
        ("(1 + sqrt(3)*r) * exp(-sqrt(3)*r)", "matern32"),
        ("dot", "linear"),
        ("2*pi^2 * (gap^2 - gap + 1/6)", "spline1"),
    ] {
        let [ours, theirs] = [formula, name].map(|it| Kernel::named(it, None).unwrap());
        for z in [-1.3, 0.2, 0.95] {
            assert_relative_eq!(
                ours.evaluate(&[0.2], &[z]),
                theirs.evaluate(&[0.2], &[z]),
                epsilon = 1e-14
            );
        }
    }
    let expansion = Kernel::named("fourier:0.5,1,0,0.25", None).unwrap();
    let expected = 0.5 + 2.0 * (TAU * 0.7).cos() + 0.5 * (TAU * 2.1).cos();
    assert_relative_eq!(expansion.evaluate(&[0.8], &[0.1]), expected, epsilon = 1e-14);
}

#[test]
fn formulas_follow_the_reference_on_every_engine() {
    for (formula, dim) in [
        ("exp(-r^1.5) * (2 + cos(r)) / 3 + max(1 - r, 0)^4 / (2 + log(1 + r^2)) + 0 * sin(r)", 1),
        ("(1 + dot / 3)^3 / 8", 3),
        ("1 - acos(dot / 3) / pi", 3),
        ("(1 - r^2/2) * (1 - 2 * asin(r/2) / pi) / 2 + asin(-r) / 100", 3),
        ("fourier:0.2,0.2,0.1,0.05,0.02", 1),
    ] {
        let space = Space::points(Kernel::named(formula, None).unwrap(), dim).unwrap();
        let learner = Learner::builder(space).schedule(Schedule::constant(0.4)).build().unwrap();
        Data::new(3, 1200, dim).assert_followed(&learner, &blocked_engines());
    }
}

#[test]
fn what_is_no_kernel_is_refused_with_its_place() {
    for (text, problem) in [
        ("gauss", "or a formula, not \"gauss\""),
        ("exp(-r", "at character 7, expected )"),
        ("exp(-r) * dot", "exactly one of r, dot and gap"),
        ("sin(r) / r", "it is NaN at r = 0"),
        ("fourier:1,-2", "the eigenvalue of frequency 1"),
    ] {
        let error = Kernel::named(text, None).unwrap_err().to_string();
        assert!(error.starts_with("kernel: ") && error.contains(problem), "{error}");
    }
    let refusal = |gram: [f64; 9]| Space::tabulated(&gram, unit_grid(3)).unwrap_err().to_string();
    assert!(
        refusal([1.0, 0.0, 0.0, 0.0, 1.0, 2.0, 0.0, 2.0, 1.0]).ends_with("by row and column 3")
    );
    assert!(refusal([1.0, 0.0, 0.0, 0.5, 1.0, 0.0, 0.0, 0.0, 1.0]).ends_with("row 2, column 1"));
}
