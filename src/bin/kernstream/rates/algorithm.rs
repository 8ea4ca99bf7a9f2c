//! The flags for a problem or an algorithm of the user's own.

use std::fs;

use kernstream::{
    Averaging,
    lab::{Case, Order, Passes, Plan, Sequence},
};

#[derive(clap::Args, Default, PartialEq)]
#[command(
    next_help_heading = "Your own algorithm and problem (SEQ is a formula, a comma list or @FILE)"
)]
pub struct AlgorithmArgs {
    /// The steps, in t and the horizon n, such as '0.5*(1 - t/n)'; may be repeated
    #[arg(long, value_name = "SEQ", value_parser = sequence)]
    steps: Vec<Sequence>,

    /// The regularization that goes with them [default: 0]
    #[arg(long, value_name = "SEQ", value_parser = sequence, requires = "steps")]
    regs: Option<Sequence>,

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

    /// The case with these changes, once for each average.
    pub fn apply(&self, mut case: Case) -> Vec<Case> {
        let before = case.spectrum.clone();
        let spectrum = &mut case.spectrum;
        spectrum.eigenvalues = self.eigenvalues.clone();
        spectrum.coefficients = self.coefficients.clone();
        spectrum.start = self.start.clone();
        spectrum.drift = self.drift.clone();
        spectrum.course = self.course.clone();
        case.passes =
            self.passes.clone().map(|count| Passes::new(count, self.order.unwrap_or_default()));
        if case.spectrum != before {
            case.title += ", own spectrum";
        }
        if self.eigenvalues.is_some() || self.coefficients.is_some() || self.drift.is_some() {
            case.theorem = None;
            case.theory_exponent = None;
        }
        let averaged =
            |&average: &Averaging| {
                let mut case = case.clone();
                case.average = average;
                case.label = [case.label.clone(), average.to_string()]
                    .join(if case.label.is_empty() { "" } else { ", " });
                case
            };
        if self.average.is_empty() {
            vec![case.clone()]
        } else {
            self.average.iter().map(averaged).collect()
        }
    }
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
