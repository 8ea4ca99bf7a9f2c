//! The flags for a problem or an algorithm of the user's own.

use std::fs;

use kernstream::{
    Averaging,
    lab::{Case, Momentum, Order, Passes, Plan, Sequence, Spectrum, Variation},
};

use crate::failure::{Failure, Outcome};

#[derive(clap::Args, Default, PartialEq)]
#[command(
    next_help_heading = "Your own algorithm and problem (SEQ is a formula, a comma list or @FILE)"
)]
pub struct AlgorithmArgs {
    /// The steps, in t and a run's samples n and steps T, such as '0.5*(1 - t/T)'; with the mode j or its eigenvalue sigma, each mode has its own; may be repeated
    #[arg(long, value_name = "SEQ", value_parser = sequence)]
    steps: Vec<Sequence>,

    /// The regularization that goes with them [default: 0]
    #[arg(long, value_name = "SEQ", value_parser = sequence, requires = "steps")]
    regs: Option<Sequence>,

    /// The samples in each step, in t and n, such as 8 or 'sqrt(n)'; may be repeated [default: 1]
    #[arg(long, value_name = "SEQ", value_parser = sequence)]
    batch: Vec<Sequence>,

    /// Heavy-ball momentum B, or nesterov=B, where B is a number or a formula; may be repeated
    #[arg(long, value_name = "B")]
    momentum: Vec<Momentum>,

    /// Find at each size the best value of a name in those formulas, on a logarithmic grid; may be repeated
    #[arg(long, value_name = "NAME=LOW..HIGH:COUNT")]
    vary: Vec<Variation>,

    /// The Polyak average to measure: last (none), uniform, power=P or tail=SHARE; a list runs each [default: last]
    #[arg(long, value_name = "HOW", value_delimiter = ',')]
    average: Vec<Averaging>,

    /// Passes over each size's samples: a number, or a formula in n
    #[arg(long, value_name = "SEQ", value_parser = sequence)]
    passes: Option<Sequence>,

    /// Their order: shuffled, cyclic or replacement [default: shuffled]
    #[arg(long, requires = "passes")]
    order: Option<Order>,

    /// The eigenvalues, in the mode j, such as 'exp(-j/4)'
    #[arg(long, value_name = "SEQ", value_parser = sequence)]
    eigenvalues: Option<Sequence>,

    /// The target's coefficients in L², in j and its eigenvalue sigma
    #[arg(long, value_name = "SEQ", value_parser = sequence, allow_hyphen_values = true)]
    coefficients: Option<Sequence>,

    /// Those of the first iterate [default: 0]
    #[arg(long, value_name = "SEQ", value_parser = sequence, allow_hyphen_values = true)]
    start: Option<Sequence>,

    /// Those of the direction in which the target moves
    #[arg(long, value_name = "SEQ", value_parser = sequence, allow_hyphen_values = true, requires = "course")]
    drift: Option<Sequence>,

    /// How far it has moved at time t, such as 't/n'
    #[arg(long, value_name = "SEQ", value_parser = sequence, allow_hyphen_values = true, requires = "drift")]
    course: Option<Sequence>,
}

impl AlgorithmArgs {
    pub fn plans(&self) -> impl Iterator<Item = Plan> {
        self.steps
            .iter()
            .map(|steps| Plan::sequences(steps.clone(), self.regs.clone().unwrap_or(0.0.into())))
    }

    /// The cases with these changes, once for each batch, momentum and average.
    pub fn apply(&self, cases: Vec<Case>) -> Outcome<Vec<Case>> {
        let mut spectrum = Spectrum::default();
        spectrum.eigenvalues = self.eigenvalues.clone();
        spectrum.coefficients = self.coefficients.clone();
        spectrum.start = self.start.clone();
        spectrum.drift = self.drift.clone();
        spectrum.course = self.course.clone();
        let cases = cases.into_iter().map(|case| case.with_spectrum(spectrum.clone()));
        let passes = self.passes.clone().map(|it| Passes::new(it, self.order.unwrap_or_default()));

        let mut cases: Vec<Case> = cases.collect::<Result<_, _>>()?;
        cases = product(cases, &self.batch, Case::with_batch);
        cases = product(cases, &self.momentum, Case::with_momentum);
        cases = product(cases, passes.as_slice(), Case::with_passes);
        cases = product(cases, &self.average, Case::with_average);
        for variation in &self.vary {
            if !cases.iter().any(|case| case.uses(variation)) {
                let name = variation.name();
                return Err(Failure::Usage(format!(
                    "--vary: no formula uses {name}; write it into one, as in --steps '{name}/sqrt(t)'"
                )));
            }
            let vary =
                |it: Case| if it.uses(variation) { it.varying(variation.clone()) } else { it };
            cases = cases.into_iter().map(vary).collect();
        }
        Ok(cases)
    }
}

/// Each case with each of the `choices`, if there are any.
fn product<T: Clone>(cases: Vec<Case>, choices: &[T], with: fn(Case, T) -> Case) -> Vec<Case> {
    if choices.is_empty() {
        return cases;
    }
    let each =
        |case: &Case| Vec::from_iter(choices.iter().map(|it| with(case.clone(), it.clone())));
    cases.iter().flat_map(each).collect()
}

/// A file has its numbers on one line, or one on each.
fn sequence(text: &str) -> Result<Sequence, String> {
    let Some(path) = text.strip_prefix('@') else {
        return text.parse().map_err(|error| format!("{error}"));
    };
    let contents = fs::read_to_string(path).map_err(|error| error.to_string())?;
    let lines = (1..).zip(contents.trim_start_matches('\u{feff}').lines().map(str::trim));
    let lines: Vec<_> =
        lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).collect();
    let cells = match lines[..] {
        [(number, line)] => line
            .split([',', ' ', '\t'])
            .filter(|it| !it.is_empty())
            .map(|it| (number, it))
            .collect(),
        _ => lines,
    };
    let number = |(line, cell): (u64, &str)| {
        cell.parse().map_err(|_| format!("line {line}: {cell:?} is not a number"))
    };
    cells.into_iter().map(number).collect::<Result<Vec<f64>, _>>().map(Sequence::from)
}
