//! `kernstream rates`.

mod cases;
mod tables;

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use clap::ValueEnum;
use indicatif::{ProgressBar, ProgressFinish, ProgressIterator};
use kernstream::{
    Error, count,
    lab::{Case, Figure, Report, Study},
    plot,
};
use rayon::prelude::*;
use serde_json::json;

use self::cases::CaseArgs;
use crate::{
    engine::EngineArgs,
    failure::{Failure, Outcome, tell},
};

/// Measure the theorems' rates of convergence, or run a study of your own
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kernstream rates --plot rates.svg
  kernstream rates --theorem B,5 --samples 1e6 --replicates 16
  kernstream rates --problem unaligned --schedule decaying --schedule unregularized
  kernstream rates bounds --problem spline --step 1 --step-decay 0.6 --reg 1 --reg-decay 0.4")]
pub struct Args {
    /// What to show
    #[arg(value_enum, default_value_t = Topic::Errors)]
    topic: Topic,

    /// The longest stream to simulate; errors are measured at four sizes a decade
    #[arg(long, value_name = "N", value_parser = count::whole::<u64>, default_value = "1e4")]
    samples: u64,

    /// Measure at these increasing sizes instead
    #[arg(long, value_name = "N", value_parser = count::whole::<u64>, value_delimiter = ',', conflicts_with = "samples")]
    sizes: Vec<u64>,

    /// The number of independent streams; 0 gives exact results only
    #[arg(long, value_name = "N", value_parser = count::whole::<u64>, default_value = "64")]
    replicates: u64,

    /// The seed of the streams
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,

    /// Continue the exact curves to this size
    #[arg(long, value_name = "N", value_parser = count::whole::<u64>, default_value = "1e6")]
    exact_samples: u64,

    /// The probability with which the bounds of Theorems B and C may fail
    #[arg(long, default_value_t = 0.05)]
    delta: f64,

    /// Keep a point problem's closed-form kernel past 50,000 samples, at quadratic cost
    #[arg(long)]
    closed_form: bool,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    /// Print CSV, a row for each point of each curve
    #[arg(long, conflicts_with = "json")]
    csv: bool,

    /// Draw log-log plots into this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,

    #[command(flatten)]
    cases: CaseArgs,

    #[command(flatten)]
    engine: EngineArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Topic {
    /// Simulated and exact errors, with their exponents
    Errors,
    /// Single trajectories, and quantiles of the error over its rate
    Quantiles,
    /// The distance from the regularization path, and the batch Tikhonov baseline
    Path,
    /// The initial, drift, sample and approximation errors, in both forms
    Decomposition,
    /// The conditions that a schedule meets, and how loose the bounds are
    Bounds,
    /// Curves with λ = 0 against λ > 0 (numerical evidence)
    Saturation,
    /// Curves with a decaying λ against a fixed one (numerical evidence)
    DecayingReg,
    /// The phase transition in the gain
    Phase,
}

/// A topic's result in each format.
struct Findings {
    text: String,
    json: serde_json::Value,
    rows: tables::Table,
    figures: Vec<Figure>,
}

impl Findings {
    fn of_figures(figures: Vec<Figure>) -> Self {
        let (text, rows) = (tables::curves(&figures), tables::points(&figures));
        Self { text, json: json!({ "figures": figures }), rows, figures }
    }
}

pub fn run(args: &Args) -> Outcome {
    let study = args.study()?;
    args.engine.start_threads()?;
    let findings = args.investigate(&study)?;
    // Neither a bad path nor a closed pipe should cost the other output of a long run.
    let drawn = args.plot.as_deref().map(|path| draw(&findings.figures, path));
    let output = match (args.json, args.csv) {
        (true, _) => format!("{}\n", findings.json),
        (_, true) => findings.rows.csv()?,
        _ => findings.text,
    };
    let printed = io::stdout().write_all(output.as_bytes());
    drawn.transpose()?;
    Ok(printed?)
}

impl Args {
    fn study(&self) -> Outcome<Study> {
        let refuse = |problem: &str| Err(Failure::Usage(problem.into()));
        let cases = match self.topic {
            Topic::Saturation | Topic::DecayingReg | Topic::Phase
                if self.cases != CaseArgs::default() =>
            {
                return refuse(
                    "this topic has its own cases: it takes no theorem, problem, schedule or norm",
                );
            }
            Topic::Bounds if self.plot.is_some() => {
                return refuse("--plot: bounds has nothing to draw");
            }
            Topic::Quantiles | Topic::Path if self.replicates == 0 => {
                return refuse("--replicates: this topic needs at least 1");
            }
            Topic::Saturation => Case::saturation()?,
            Topic::DecayingReg => Case::decaying_reg()?,
            Topic::Phase => Vec::new(),
            _ => self.cases.cases()?,
        };
        let mut study = Study::new(cases).up_to(self.samples);
        (study.replicates, study.seed) = (self.replicates, self.seed);
        (study.exact_samples, study.delta) = (self.exact_samples, self.delta);
        if !self.sizes.is_empty() {
            study.sizes.clone_from(&self.sizes);
        }
        if self.closed_form || self.topic == Topic::Bounds {
            study.closed_form_samples = u64::MAX;
        }
        if self.topic == Topic::Bounds {
            (study.replicates, study.exact_samples) = (0, 0);
        }
        study.validate()?;
        Ok(study)
    }

    fn investigate(&self, study: &Study) -> Outcome<Findings> {
        Ok(match self.topic {
            Topic::Errors | Topic::Saturation | Topic::DecayingReg => {
                let (report, json) = self.report(study)?;
                Findings {
                    text: tables::rates(&report),
                    json,
                    ..Findings::of_figures(report.rate_figures())
                }
            }
            Topic::Bounds => {
                let (report, json) = self.report(study)?;
                Findings {
                    text: tables::bounds(&report),
                    json,
                    rows: tables::bound_rows(&report),
                    figures: Vec::new(),
                }
            }
            Topic::Quantiles => Findings::of_figures(self.report(study)?.0.quantile_figures()),
            Topic::Path => Findings::of_figures(self.report(study)?.0.path_figures()?),
            Topic::Phase => Findings::of_figures(study.phase_transition()?),
            Topic::Decomposition => {
                let parts = study.decompose()?;
                let gap = parts.iter().map(|part| part.identity_gap).fold(0.0, f64::max);
                let figures = parts.into_iter().flat_map(|part| [part.martingale, part.reversed]);
                let mut findings = Findings::of_figures(figures.collect());
                findings.text +=
                    &format!("\nIn both forms the terms sum to the error within {gap:.1e}.\n");
                findings.json["identity_gap"] = gap.into();
                findings
            }
        })
    }

    /// Runs the study a case at a time, so that there is progress to show.
    fn report(&self, study: &Study) -> Outcome<(Report, serde_json::Value)> {
        let compute = self.engine.compute()?.expecting(study.kernel_pairs());
        if study.replicates > 0 {
            tell(format_args!("simulating {} replicates on {compute}", study.replicates));
        }
        let only = |cases: &[Case]| {
            let mut part = study.clone();
            part.cases = cases.to_vec();
            part.simulate(0..study.replicates, &compute)
        };
        let bar = ProgressBar::new(study.cases.len() as u64).with_finish(ProgressFinish::AndClear);
        let runs: Vec<_> =
            study.cases.chunks(1).progress_with(bar).map(only).collect::<Result<_, _>>()?;
        let parts: Vec<_> = runs.par_iter().map(|runs| runs.report()).collect::<Result<_, _>>()?;
        let mut report = only(&[])?.report()?;
        report.cases.extend(parts.into_iter().flat_map(|part| part.cases));
        let mut json = serde_json::to_value(&report)?;
        json["engine"] = compute.engine().to_string().into();
        Ok((report, json))
    }
}

fn draw(figures: &[Figure], path: &Path) -> Result<(), Error> {
    let charts: Vec<_> = figures.iter().map(Figure::chart).collect();
    let columns = if charts.len() % 3 == 0 {
        3
    } else if charts.len() <= 4 {
        2
    } else {
        4
    };
    fs::write(path, plot::panels(&charts, columns)?).map_err(|error| Error::io(path, error))
}
