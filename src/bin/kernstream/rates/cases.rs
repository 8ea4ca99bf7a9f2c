//! The flags that say what to measure.

use kernstream::{
    Preset, Schedule,
    lab::{Case, Norm, Plan, Problem, Theorem},
};

use super::algorithm::AlgorithmArgs;
use crate::failure::{Failure, Outcome};

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Cases")]
pub struct CaseArgs {
    /// Only these theorems, from B, C, 1, 2, 3, 4, 5 and 2b
    #[arg(long, value_delimiter = ',')]
    theorem: Vec<Theorem>,

    /// A problem such as linear, min or curves,regularity=0.75 (see `simulate --help`); may be repeated
    #[arg(long)]
    problem: Vec<Problem>,

    /// A preset such as B,r=1,a=2 in place of the theorems' own; may be repeated
    #[arg(long, value_name = "PRESET")]
    schedule: Vec<Preset>,

    /// A schedule of your own: the step is A·(t + T)^−P and the regularization B·(t + T)^−Q
    #[arg(long, value_name = "A", value_delimiter = ',')]
    step: Vec<f64>,

    /// The step's decay [default: 0]
    #[arg(long, value_name = "P", value_delimiter = ',', requires = "step")]
    step_decay: Vec<f64>,

    /// The regularization's scale [default: 0]
    #[arg(long, value_name = "B", value_delimiter = ',', requires = "step")]
    reg: Vec<f64>,

    /// The regularization's decay [default: 0]
    #[arg(long, value_name = "Q", value_delimiter = ',', requires = "step")]
    reg_decay: Vec<f64>,

    /// The offset of time [default: 0]. Comma lists in these five flags run their product
    #[arg(long, value_name = "T", value_delimiter = ',', requires = "step")]
    t0: Vec<f64>,

    /// The norms for a schedule of your own: l2, rkhs or l2,rkhs [default: l2]
    #[arg(long, value_delimiter = ',', conflicts_with = "theorem")]
    norm: Vec<Norm>,

    /// The name of a case in tables and legends; give one for each case, in order
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    label: Vec<String>,

    #[command(flatten)]
    algorithm: AlgorithmArgs,
}

impl CaseArgs {
    /// The cases asked for. With no theorem and no schedule, they are those of the `default` theorems.
    pub fn cases(&self, default: &[Theorem]) -> Outcome<Vec<Case>> {
        let mut cases = self.algorithm.apply(self.plain_cases(default)?)?;
        if !self.label.is_empty() && self.label.len() != cases.len() {
            let names: Vec<String> = cases.iter().map(Case::name).collect();
            return Err(usage(&format!(
                "--label: give one for each of the {} cases, which are {names:?}",
                cases.len()
            )));
        }
        cases.iter_mut().zip(&self.label).for_each(|(case, label)| case.label.clone_from(label));
        Ok(cases)
    }

    fn plain_cases(&self, default: &[Theorem]) -> Outcome<Vec<Case>> {
        let plans = self.plans()?;
        if plans.is_empty() {
            if !self.norm.is_empty() {
                return Err(usage("--norm needs --schedule or --step: a theorem has its own norm"));
            }
            return self.theorem_cases(default);
        }
        if self.theorem.is_empty() {
            return self.own_cases(&plans);
        }
        let under = |case: &Case, plan: &Plan| {
            let mut case = case.clone();
            case.label = plan.to_string();
            case.plan = plan.clone();
            case
        };
        Ok(self
            .theorem_cases(default)?
            .iter()
            .flat_map(|case| plans.iter().map(|plan| under(case, plan)))
            .collect())
    }

    fn theorem_cases(&self, default: &[Theorem]) -> Outcome<Vec<Case>> {
        let theorems = if self.theorem.is_empty() { default } else { &self.theorem };
        if self.problem.is_empty() {
            let all = Theorem::ALL.iter().chain(&[Theorem::TwoPastTheCap]);
            let cases = all.filter(|it| theorems.contains(it)).map(|&it| Case::of_theorem(it));
            return Ok(cases.collect::<Result<Vec<_>, _>>()?.concat());
        }
        let mut cases = Vec::new();
        for &theorem in theorems {
            let covered: Vec<_> = self.problem.iter().filter(|it| theorem.covers(it)).collect();
            if covered.is_empty() && !self.theorem.is_empty() {
                // This fails, and says what the theorem needs.
                Case::theorem(theorem, self.problem[0])?;
            }
            for &problem in covered {
                cases.push(Case::theorem(theorem, problem)?);
            }
        }
        match self.problem.iter().find(|&&it| cases.iter().all(|case| case.problem != it)) {
            Some(unused) => Err(usage(&format!(
                "none of the theorems covers {unused}: give it --step or --steps"
            ))),
            None => Ok(cases),
        }
    }

    fn own_cases(&self, plans: &[Plan]) -> Outcome<Vec<Case>> {
        if self.problem.is_empty() {
            return Err(usage("a schedule of your own needs --problem or --theorem"));
        }
        let norms = if self.norm.is_empty() { &[Norm::L2] } else { &self.norm[..] };
        let problems_and_norms =
            self.problem.iter().flat_map(|&problem| norms.iter().map(move |&norm| (problem, norm)));
        Ok(problems_and_norms
            .flat_map(|(problem, norm)| {
                plans.iter().map(move |plan| Case::new(problem, plan.clone(), norm))
            })
            .collect())
    }

    fn plans(&self) -> Outcome<Vec<Plan>> {
        let mut plans: Vec<Plan> = self.schedule.iter().cloned().map(Plan::from).collect();
        if let Some(&step) = self.step.first() {
            let lists = [&self.step, &self.step_decay, &self.reg, &self.reg_decay, &self.t0];
            let schedules = Schedule::constant(step).combinations(lists.map(Vec::as_slice))?;
            plans.extend(schedules.into_iter().map(Plan::from));
        }
        plans.extend(self.algorithm.plans());
        Ok(plans)
    }
}

fn usage(message: &str) -> Failure {
    Failure::Usage(message.into())
}
