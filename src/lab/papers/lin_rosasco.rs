//! The early stopping of Lin and Rosasco: over many passes the error falls and then rises, and at its
//! least it has the optimal rate, also with batches of √n.

use crate::{
    Result,
    lab::{
        algorithms::{Order, Passes, Plan},
        figures::{Curve, Figure},
        numerics::Sequence,
        problems::{Norm, Problem},
        report::Report,
        studies::{Case, Study},
    },
};

const PROBLEM: &str = "spline,truncated=true,modes=128,regularity=0.5,noise=0.4,noise_law=gaussian";
const PASSES: f64 = 100.0;

/// In both cases the steps of a pass add up to √n/4.
pub(super) fn study() -> Result<Study> {
    let problem: Problem = PROBLEM.parse()?;
    let formula = |text: &str| Sequence::Formula(text.into());
    let case = |label: &str, steps: Sequence, batch| Case {
        title: "After Lin and Rosasco".into(),
        label: label.into(),
        passes: Some(Passes::new(PASSES, Order::Replacement)),
        batch,
        ..Case::new(problem, Plan::sequences(steps, 0.0), Norm::L2)
    };
    let cases = [
        case("B = 1", formula("0.25 / sqrt(n)"), None),
        case("B = √n", 0.25.into(), Some(formula("sqrt(n)"))),
    ];
    Ok(Study { sizes: vec![100, 225, 400, 900, 1600], along: true, ..Study::new(cases) })
}

/// Has the first figure compare the cases at their best times to stop, and not after their last pass.
pub(super) fn compare_best_stops(report: &Report, figures: &mut Vec<Figure>) {
    let stopped = report.cases.iter().filter_map(|found| {
        Some(Curve { label: found.case.label.clone(), ..found.stopped_curve()? })
    });
    let mut curves: Vec<Curve> = stopped.collect();
    let (Some(first), Some(found)) = (curves.first(), report.cases.first()) else { return };
    let smoothness = 2.0 * found.case.problem.regularity();
    let guide = first.slope_guide(smoothness / (smoothness + found.case.problem.capacity()));
    curves.push(Curve { label: String::new(), ..guide });
    let mut first = figures.remove(0);
    first.title += ": stopped at the best time";
    first.curves = curves;
    figures.retain(|figure| figure.abscissa.is_some());
    figures.insert(0, first);
}
