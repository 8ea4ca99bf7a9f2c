//! Kernels that are written as text: a formula, or the eigenvalues of an expansion.

use std::f64::consts::TAU;

use super::Measure;
use crate::{
    Error, Result,
    expression::{
        Expression, Function,
        Node::{Binary, Constant, Unary, Variable},
        Operator::{Add, Multiply, Subtract},
    },
};

/// What a formula may be a function of, and the WGSL that gives it from the measure `s`.
const VARIABLES: [(&str, Measure, &str); 3] = [
    ("r", Measure::SquaredDistance { stretch: 1.0 }, "sqrt(s)"),
    ("dot", Measure::Dot, "s"),
    ("gap", Measure::Gap, "min(s, 1.0 - s)"),
];
const GAP: usize = 2;
const MAX_FREQUENCIES: usize = 128;

#[derive(Debug, PartialEq)]
pub(super) struct Written {
    pub text: String,
    expression: Expression,
    variable: usize,
}

impl Written {
    /// Whether the text is meant as one, and not as a name.
    pub fn is_meant(text: &str) -> bool {
        !text.chars().all(char::is_alphanumeric) || VARIABLES.iter().any(|it| it.0 == text)
    }

    pub fn parse(text: &str) -> Result<Self> {
        let expression = match text.strip_prefix("fourier:") {
            Some(list) => fourier(&eigenvalues(list)?),
            None => Expression::parse(text, &VARIABLES.map(|it| it.0)).map_err(invalid)?,
        };
        let used: Vec<usize> = (0..VARIABLES.len()).filter(|&it| expression.uses(it)).collect();
        let [variable] = used[..] else {
            return Err(invalid(format!("{text:?} must use exactly one of r, dot and gap")));
        };
        let kernel = Self { text: text.into(), expression, variable };
        let [at_zero] = kernel.profiles([0.0]);
        if at_zero.is_finite() && (at_zero > 0.0 || kernel.measure() == Measure::Dot) {
            return Ok(kernel);
        }
        let name = VARIABLES[variable].0;
        Err(invalid(format!("{text:?} is no kernel: it is {at_zero} at {name} = 0")))
    }

    pub fn measure(&self) -> Measure {
        VARIABLES[self.variable].1
    }

    pub fn cost(&self) -> usize {
        self.expression.cost()
    }

    /// Turns measures into kernel values.
    pub fn apply_profile(&self, measures: &mut [f64]) {
        const RUN: usize = 32;
        for run in measures.chunks_mut(RUN) {
            let mut padded = [0.0; RUN];
            padded[..run.len()].copy_from_slice(run);
            run.copy_from_slice(&self.profiles(padded)[..run.len()]);
        }
    }

    #[inline(always)]
    pub fn profiles<const N: usize>(&self, measures: [f64; N]) -> [f64; N] {
        let values = match self.measure() {
            Measure::SquaredDistance { .. } => measures.map(f64::sqrt),
            Measure::Gap => measures.map(|s| s.min(1.0 - s)),
            _ => measures,
        };
        self.expression.evaluate_each(|_| values)
    }

    pub fn wgsl(&self) -> String {
        let functions = include_str!("../../shaders/elementary.wgsl");
        let variable = VARIABLES[self.variable].2;
        let body = self.expression.wgsl();
        format!("{functions}fn profile(s: Quad) -> Quad {{\n    let x = {variable};\n{body}}}\n")
    }
}

fn eigenvalues(list: &str) -> Result<Vec<f64>> {
    if list.split(',').nth(MAX_FREQUENCIES + 1).is_some() {
        return Err(invalid(format!("fourier takes at most {MAX_FREQUENCIES} frequencies")));
    }
    let eigenvalue = |(frequency, text): (usize, &str)| {
        text.trim().parse().ok().filter(|value| (0.0..=1e30).contains(value)).ok_or_else(|| {
            invalid(format!(
                "the eigenvalue of frequency {frequency} must be a number of at least 0, not {text:?}"
            ))
        })
    };
    list.split(',').enumerate().map(eigenvalue).collect()
}

/// σ₀ + Σ 2σ_j cos 2πj·gap, by Horner's rule in e^(2πi·gap). Unlike a recurrence in the cosine alone,
/// that keeps its digits near a gap of 0.
fn fourier(eigenvalues: &[f64]) -> Expression {
    let mut it = Expression::default();
    let [gap, turn, zero] = [Variable(GAP), Constant(TAU), Constant(0.0)].map(|node| it.push(node));
    let angle = it.push(Binary(Multiply, turn, gap));
    let [cos, sin] = [Function::Cos, Function::Sin].map(|function| it.push(Unary(function, angle)));
    let mut real = zero;
    let mut imaginary = zero;
    for (frequency, eigenvalue) in eigenvalues.iter().enumerate().rev() {
        let [a, b, c, d] = [(real, cos), (imaginary, sin), (real, sin), (imaginary, cos)]
            .map(|(part, factor)| it.push(Binary(Multiply, part, factor)));
        let turned = it.push(Binary(Subtract, a, b));
        let weight = it.push(Constant(if frequency == 0 { 1.0 } else { 2.0 } * eigenvalue));
        imaginary = it.push(Binary(Add, c, d));
        real = it.push(Binary(Add, turned, weight));
    }
    it
}

fn invalid(problem: String) -> Error {
    Error::setting("kernel", problem)
}
