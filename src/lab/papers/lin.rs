//! The scaling law of Lin, Wu, Kakade, Bartlett and Lee: with σ_j = j^−a, the excess risk of a model of
//! size M goes as M^−(a−1) + n^−(a−1)/a, up to logarithms.

use crate::{
    Result,
    lab::{
        algorithms::Plan,
        figures::{Curve, Evidence, Figure},
        numerics::Sequence,
        problems::{Norm, Spectrum},
        report::Report,
        studies::Case,
    },
};

const DECAY: f64 = 1.5;
const SIZES: [usize; 5] = [16, 32, 64, 128, 256];
/// The step is halved log n times, at even intervals.
const STEPS: &str = "0.1 / 2^floor((t - 1) * log(n) / n)";

/// The model with every mode, and then each sketch.
pub(super) fn cases() -> Result<Vec<Case>> {
    let case = |problem: &str, title: &str, label: String| {
        let formula = |text: &str| Sequence::Formula(text.into());
        let spectrum = Spectrum {
            eigenvalues: Some(formula(&format!("j^-{DECAY}"))),
            coefficients: Some(formula("sqrt(sigma)")),
            ..Spectrum::default()
        };
        let plain = Case::new(problem.parse()?, Plan::sequences(formula(STEPS), 0.0), Norm::L2);
        Ok(Case {
            title: format!("After Lin and others, a = {DECAY}: {title}"),
            label,
            spectrum,
            ..plain
        })
    };
    let endless: Result<Case> = case("linear,noise=1", "no limit on M", String::new());
    let endless = Case { theory_exponent: Some((DECAY - 1.0) / DECAY), ..endless? };
    let sketch =
        |size| case(&format!("linear,noise=1,sketch={size}"), "sketches", format!("M = {size}"));
    [Ok(endless)].into_iter().chain(SIZES.map(sketch)).collect()
}

/// The sketches' last exact errors against their sizes.
pub(super) fn against_size(report: &Report, figures: &[Figure]) -> Option<Figure> {
    let sketches = report.cases.get(1..)?;
    let samples = sketches.first()?.exact.last()?.samples;
    let errors = sketches.iter().filter_map(|found| Some(found.exact.last()?.total()));
    let exact =
        Curve::new("", Evidence::Exact, 0.0, SIZES.map(|it| it as u64).into_iter().zip(errors));
    let curves = [exact.slope_guide(DECAY - 1.0), exact].map(|curve| curve.at_size(samples));
    let title = format!("After Lin and others, a = {DECAY}: n = {samples}");
    let figure =
        Figure::new(&title, "excess risk", curves.into_iter().rev()).against("model size M");
    Some(Figure { notes: figures.last()?.notes.clone(), ..figure })
}
