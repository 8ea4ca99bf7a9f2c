//! The list of papers, and the cases of those whose problems are built in.

use std::{fmt, str::FromStr};

use super::{lin, lin_rosasco, yuan_cai};
use crate::{
    Averaging, Error, Result, Schedule,
    lab::{
        algorithms::{Order, Passes, Plan},
        figures::Figure,
        numerics::Sequence,
        problems::{Norm, Problem},
        report::Report,
        studies::{Case, Study},
        theorems::balanced_decay,
    },
};

/// A paper whose result can be set beside ours. It is written as its first author's name or,
/// for the second Lin, as `lin-rosasco`.
///
/// ```no_run
/// use kernstream::{Compute, lab::Paper};
///
/// let paper: Paper = "berthier".parse()?;
/// let figures = paper.figures(&paper.study()?.run(&Compute::cpu())?)?;
/// # Ok::<(), kernstream::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Paper {
    /// Dieuleveut and Bach (2016): averaging with large steps is optimal.
    Dieuleveut,
    /// Berthier, Bach and Gaillard (2020): the last iterate's rate without noise.
    Berthier,
    /// Pillaud-Vivien, Rudi and Bach (2018): hard problems need several passes.
    PillaudVivien,
    /// Yuan and Cai (2010): the batch estimator for curves.
    Yuan,
    /// Lin, Wu, Kakade, Bartlett and Lee (2024): the scaling law in samples and in a model's size.
    Lin,
    /// Lin and Rosasco (2017): early stopping, with and without batches.
    LinRosasco,
}

impl Paper {
    /// All of them.
    pub const ALL: &[Self] = &[
        Self::Dieuleveut,
        Self::Berthier,
        Self::PillaudVivien,
        Self::Yuan,
        Self::Lin,
        Self::LinRosasco,
    ];

    /// Its study, at a scale that takes seconds.
    pub fn study(self) -> Result<Study> {
        let mut study = match self {
            Self::Dieuleveut => Study::new(large_steps()?),
            Self::Berthier => Study::new(noiseless()?),
            Self::PillaudVivien => Study::new(several_passes()?).up_to(1000),
            Self::Yuan => Study { sizes: vec![50, 100, 200, 500], ..Study::new(yuan_cai::cases()) },
            Self::Lin => Study::new(lin::cases()?),
            Self::LinRosasco => lin_rosasco::study()?,
        };
        study.replicates = 32;
        Ok(study)
    }

    /// The figures of its study's report. Only a curve of [theory](crate::lab::Evidence::Theory) is the
    /// paper's: all others are computed here, with the constants in each figure's notes.
    pub fn figures(self, report: &Report) -> Result<Vec<Figure>> {
        let mut figures = report.rate_figures();
        for figure in &mut figures {
            let is_shown = |case: &&Case| [&case.title, &case.name()].contains(&&figure.title);
            let cases = report.cases.iter().map(|found| &found.case).filter(is_shown);
            let note = |case: &Case| match case.label.as_str() {
                "" => case.describe(),
                label => format!("{label}: {}", case.describe()),
            };
            let draws = format!("{} replicates, seed {}", report.replicates, report.seed);
            figure.notes = cases.map(note).chain([draws]).collect();
        }
        match self {
            Self::Yuan => yuan_cai::add_batch_estimators(report, &mut figures)?,
            Self::Lin => figures.extend(lin::against_size(report, &figures)),
            Self::LinRosasco => lin_rosasco::compare_best_stops(report, &mut figures),
            _ => {}
        }
        Ok(figures)
    }

    fn name(self) -> &'static str {
        ["dieuleveut", "berthier", "pillaud-vivien", "yuan", "lin", "lin-rosasco"][self as usize]
    }
}

/// The periodic spline of order m, whose eigenvalues are j^−α, with a target that decays as the
/// Bernoulli polynomial of degree k does. It also returns α.
fn bernoulli(m: u32, k: u32, modes: usize) -> Result<(Problem, f64)> {
    let regularity = f64::from(2 * k - 1) / f64::from(4 * m);
    let settings =
        format!("order={m},regularity={regularity},modes={modes},noise=0.1,noise_law=gaussian");
    Ok((format!("spline,truncated=true,{settings}").parse()?, f64::from(2 * m)))
}

fn case(
    title: &str,
    label: &str,
    problem: Problem,
    plan: impl Into<Plan>,
    exponent: Option<f64>,
) -> Case {
    let title = title.into();
    let label = label.into();
    Case { title, label, theory_exponent: exponent, ..Case::new(problem, plan, Norm::L2) }
}

/// Half of the largest step that never overshoots.
fn half_step(problem: &Problem) -> f64 {
    0.5 / problem.nominal_kappa_sq()
}

fn large_steps() -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for (m, k) in [(1, 2), (2, 2), (1, 3), (2, 1)] {
        let (problem, alpha) = bernoulli(m, k, 1024)?;
        let title = format!("After Dieuleveut and Bach, m = {m}, k = {k}");
        let r = problem.regularity.min(1.0);
        let (decay, exponent) = match 2.0 * alpha * r + 1.0 {
            smoothness if smoothness > alpha => (1.0 - alpha / smoothness, 1.0 - 1.0 / smoothness),
            _ => (0.0, 2.0 * r),
        };
        let steps = Sequence::Formula(format!("{} * n^-{decay}", 2.0 * half_step(&problem)));
        let averaged =
            case(&title, "averaged", problem, Plan::sequences(steps, 0.0), Some(exponent));
        cases.push(Case { average: Averaging::Uniform, ..averaged });
        let tau = balanced_decay(2.0 * r);
        let t0 = (problem.nominal_kappa_sq() + 1.0).powf(1.0 / tau).ceil();
        let path = Schedule { step: 1.0, step_decay: tau, reg: 1.0, reg_decay: 1.0 - tau, t0 };
        cases.push(case(&title, "Tarrès and Yao's schedule", problem, path, None));
    }
    Ok(cases)
}

fn noiseless() -> Result<Vec<Case>> {
    let of = |r: f64| {
        let problem: Problem =
            format!("spline,truncated=true,regularity={r},modes=2048,noise=0").parse()?;
        let title = format!("After Berthier, Bach and Gaillard, r = {r}");
        Ok(case(
            &title,
            "",
            problem,
            Schedule::constant(half_step(&problem)),
            Some((2.0 * r).min(1.5)),
        ))
    };
    [0.5, 0.75, 1.25].into_iter().map(of).collect()
}

fn several_passes() -> Result<Vec<Case>> {
    let (problem, alpha) = bernoulli(2, 1, 512)?;
    let title = "After Pillaud-Vivien, Rudi and Bach, m = 2, k = 1";
    let smoothness = 2.0 * problem.regularity * alpha;
    let averaged = |label, exponent| Case {
        average: Averaging::Uniform,
        ..case(title, label, problem, Schedule::constant(half_step(&problem)), Some(exponent))
    };
    let count = Sequence::Formula(format!("n^{}", alpha / (smoothness + 1.0) - 1.0));
    let passes = Some(Passes::new(count, Order::Replacement));
    Ok(vec![
        averaged("one pass", 2.0 * problem.regularity),
        Case { passes, ..averaged("n passes", balanced_decay(smoothness)) },
    ])
}

impl fmt::Display for Paper {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Paper {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|paper| paper.name().eq_ignore_ascii_case(text)).ok_or_else(
            || {
                let names = Vec::from_iter(Self::ALL.iter().map(|paper| paper.name())).join(", ");
                Error::setting("paper", format!("must be one of {names}, not {text:?}"))
            },
        )
    }
}
