//! `kernstream rates`.

mod algorithm;
mod cases;
mod scale;
mod schedules;
mod tables;

use std::{
    fmt::Display,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use clap::ValueEnum;
use kernstream::{
    Compute, Error,
    job::{self, Observer},
    lab::{Case, Figure, Paper, Report, Study, Theorem},
    output::FilesInUse,
    plot,
};
use serde_json::json;

use self::{cases::CaseArgs, scale::ScaleArgs};
use crate::{
    checkpoint,
    console::Console,
    engine::{EngineArgs, EngineChoice},
    failure::{Failure, Outcome, tell},
    outputs,
    signals::{self, Signals},
};

/// Measure the theorems' rates of convergence, or run a study of your own
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kernstream rates --plot rates.svg
  kernstream rates --theorem B,5 --samples 1e6 --replicates 16
  kernstream rates --problem unaligned --schedule decaying --schedule unregularized
  kernstream rates bounds --problem spline --step 1 --step-decay 0.6 --reg 1 --reg-decay 0.4
  kernstream rates --problem curves --steps '0.5*(1 - t/n)' --average last,tail=0.5
  kernstream rates --problem linear --batch 8 --momentum 0.9 --steps 'c*(1 - t/T)' --vary c=0.001..1:13
  kernstream rates --theorem 5 --samples 1e7 --resume study.checkpoint
  kernstream rates published --paper berthier --plot berthier.svg")]
pub struct Args {
    /// What to show
    #[arg(value_enum, default_value_t = Topic::Errors)]
    topic: Topic,

    #[command(flatten)]
    scale: ScaleArgs,

    /// For the topic published: dieuleveut, berthier, pillaud-vivien, yuan, lin or lin-rosasco [default: all]
    #[arg(long, value_name = "NAME")]
    paper: Option<Paper>,

    /// Repeat the study in this result of --json
    #[arg(long, value_name = "FILE")]
    study: Option<PathBuf>,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    /// Print CSV, a row for each point of each curve
    #[arg(long, conflicts_with = "json")]
    csv: bool,

    /// Draw log-log plots into this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,

    /// Write every lane of every replicate to this CSV file
    #[arg(long, value_name = "FILE")]
    trajectories: Option<PathBuf>,

    #[command(flatten)]
    cases: CaseArgs,

    #[command(flatten)]
    checkpoint: checkpoint::Args,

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
    /// Theorem B's error against its gain a, and the a that its bound prefers
    Gain,
    /// The path's drift against each bound of Theorem 4.1
    Drift,
    /// The error due to the grid, as the grid is refined
    Grid,
    /// Results of other papers, beside ours
    Published,
}

/// A topic's result in each format.
struct TopicOutput {
    text: String,
    json: serde_json::Value,
    rows: tables::TextTable,
    figures: Vec<Figure>,
}

impl TopicOutput {
    fn of_figures(figures: Vec<Figure>) -> Self {
        let text = tables::curves(&figures);
        let rows = tables::points(&figures);
        Self { text, json: json!({ "figures": figures }), rows, figures }
    }
}

/// Shows a simulation's progress, and stops it on a signal.
struct StudyObserver {
    console: Console,
}

impl Observer for StudyObserver {
    fn notice(&mut self, notice: &dyn Display) {
        self.console.note(notice);
    }

    fn progress(&mut self, stage: &dyn Display, samples: u64, fraction: Option<f64>) {
        self.console.progress(stage, samples, fraction);
    }

    fn wants_to_stop(&mut self) -> bool {
        signals::any_came()
    }
}

pub fn run(args: &Args) -> Outcome {
    args.check()?;
    args.engine.start_threads()?;
    let mut trajectories = Vec::new();
    let mut output = if args.topic == Topic::Published {
        args.published(&mut trajectories)?
    } else {
        args.run_topic(&args.study()?, &mut trajectories)?
    };
    output.json["version"] = kernstream::VERSION.into();
    // Neither a full disk nor a closed pipe should cost the other outputs of a long run.
    let drawn = args.plot.as_deref().map(|path| draw(&output.figures, path));
    let write = |path| outputs::write(path, outputs::TRAJECTORIES, &trajectories);
    let written = args.trajectories.as_deref().map(write);
    let text = match (args.json, args.csv) {
        (true, _) => format!("{}\n", output.json),
        (_, true) => output.rows.csv()?,
        _ => output.text,
    };
    let printed = io::stdout().write_all(text.as_bytes());
    drawn.transpose()?;
    written.transpose()?;
    Ok(printed?)
}

impl Args {
    fn check(&self) -> Outcome {
        use Topic::*;
        let topic = self.topic;
        let checkpoints = self.checkpoint.checkpoints();
        let has_own_cases = matches!(topic, Saturation | DecayingReg | Phase | Published);
        let is_one_simulation =
            matches!(topic, Errors | Quantiles | Path | Saturation | DecayingReg)
                || self.paper.is_some();
        let faults = [
            (
                (has_own_cases || self.study.is_some()) && self.cases != CaseArgs::default(),
                "this topic or study has its own cases: it takes no theorem, problem, schedule or norm",
            ),
            (topic == Bounds && self.plot.is_some(), "--plot: bounds has nothing to draw"),
            (
                topic != Published && self.paper.is_some(),
                "--paper: it goes with the topic published",
            ),
            (topic == Published && self.study.is_some(), "--study: a paper has its own"),
            (
                !is_one_simulation
                    && (self.trajectories.is_some() || checkpoints.destination().is_some()),
                "--trajectories and checkpoints need a topic that runs one simulation, or one --paper",
            ),
        ];
        if let Some((_, problem)) = faults.into_iter().find(|(is_at_fault, _)| *is_at_fault) {
            return Err(Failure::Usage(problem.into()));
        }
        let in_use = &mut FilesInUse::of_inputs(self.study.as_deref());
        outputs::check_plot(in_use, "plot", self.plot.as_deref())?;
        outputs::check(
            in_use,
            "trajectories",
            self.trajectories.as_deref(),
            outputs::TRAJECTORIES,
        )?;
        Ok(self.checkpoint.add_to(in_use)?)
    }

    fn study(&self) -> Outcome<Study> {
        let mut study = self.scaled(match (&self.study, self.topic) {
            (Some(path), _) => read_study(path)?,
            (_, Topic::Saturation) => Study::new(Case::saturation()?),
            (_, Topic::DecayingReg) => Study::new(Case::decaying_reg()?),
            (_, Topic::Phase) => Study::new([]),
            (_, Topic::Gain) => Study::new(self.cases.cases(&[Theorem::B])?),
            (_, Topic::Drift) => Study::new(self.cases.cases(&[Theorem::B, Theorem::C])?),
            (_, Topic::Grid) => Study::new(self.cases.cases(&[Theorem::Three])?),
            _ => Study::new(self.cases.cases(Theorem::ALL)?),
        });
        match self.topic {
            Topic::Bounds => {
                study.cases.iter().try_for_each(|case| case.require_standard("a bound"))?;
                study.replicates = 0;
                study.exact_samples = 0;
                study.closed_form_samples = u64::MAX;
            }
            Topic::Quantiles | Topic::Path if study.replicates == 0 => {
                return Err(Failure::Usage("--replicates: this topic needs at least 1".into()));
            }
            _ => {}
        }
        study.validate()?;
        Ok(study)
    }

    fn scaled(&self, mut study: Study) -> Study {
        study.keeps_all |= self.trajectories.is_some();
        self.scale.apply(study)
    }

    fn run_topic(&self, study: &Study, trajectories: &mut Vec<u8>) -> Outcome<TopicOutput> {
        let needs_no_engine =
            matches!(self.topic, Topic::Phase | Topic::Decomposition | Topic::Gain | Topic::Drift);
        if needs_no_engine && self.engine.engine == EngineChoice::Gpu {
            Console::new()
                .note("this topic is computed on the CPU in f64, so --engine has no effect");
        }
        let mut output = match self.topic {
            Topic::Errors | Topic::Saturation | Topic::DecayingReg | Topic::Published => {
                let (report, json) = self.report(study, trajectories)?;
                TopicOutput {
                    text: tables::rates(&report) + &schedules::sections(&report),
                    json,
                    ..TopicOutput::of_figures(report.rate_figures())
                }
            }
            Topic::Bounds => {
                let (report, json) = self.report(study, trajectories)?;
                TopicOutput {
                    text: tables::bounds(&report),
                    json,
                    rows: tables::bound_rows(&report),
                    figures: Vec::new(),
                }
            }
            Topic::Quantiles => {
                TopicOutput::of_figures(self.report(study, trajectories)?.0.quantile_figures())
            }
            Topic::Path => {
                TopicOutput::of_figures(self.report(study, trajectories)?.0.path_figures()?)
            }
            Topic::Phase => TopicOutput::of_figures(study.phase_transition()?),
            Topic::Gain => TopicOutput::of_figures(study.gain_figures()?),
            Topic::Drift => TopicOutput::of_figures(study.drift_figures()?),
            Topic::Grid => TopicOutput::of_figures(study.grid_figures(&self.compute(study)?)?),
            Topic::Decomposition => {
                let parts = study.decompose()?;
                let gap = parts.iter().map(|part| part.identity_gap).fold(0.0, f64::max);
                let figures = parts.into_iter().flat_map(|part| [part.martingale, part.reversed]);
                let mut output = TopicOutput::of_figures(figures.collect());
                output.text +=
                    &format!("\nIn both forms the terms sum to the error within {gap:.1e}.\n");
                output.json["identity_gap"] = gap.into();
                output
            }
        };
        // A report has the study as it was run, which a checkpoint may have changed.
        if output.json["study"].is_null() {
            output.json["study"] = serde_json::to_value(study)?;
        }
        Ok(output)
    }

    fn published(&self, trajectories: &mut Vec<u8>) -> Outcome<TopicOutput> {
        let mut figures = Vec::new();
        let mut reports = serde_json::Map::new();
        for &paper in self.paper.as_ref().map_or(Paper::ALL, std::slice::from_ref) {
            let (report, json) = self.report(&self.scaled(paper.study()?), trajectories)?;
            figures.extend(paper.figures(&report)?);
            reports.insert(paper.to_string(), json);
        }
        let mut output = TopicOutput::of_figures(figures);
        output.text.insert_str(
            0,
            "Only the exponents of theory are the papers'. All else is computed here.\n\n",
        );
        output.json["reports"] = reports.into();
        Ok(output)
    }

    fn compute(&self, study: &Study) -> Result<Compute, Error> {
        Ok(self.engine.compute()?.expecting(study.kernel_pairs()))
    }

    /// Also leaves the CSV of `--trajectories`, if that is given.
    fn report(
        &self,
        study: &Study,
        trajectories: &mut Vec<u8>,
    ) -> Outcome<(Report, serde_json::Value)> {
        let compute = self.compute(study)?;
        let checkpoints = self.checkpoint.checkpoints();
        if study.replicates > 0 {
            // On the CPU the precision differs from case to case.
            let engine =
                compute.device().map_or(compute.engine().to_string(), |_| compute.to_string());
            tell(format_args!("simulating {} replicates on {engine}", study.replicates));
        }
        let caught = checkpoints.destination().map(|_| Signals::catch()).transpose()?;
        let runs = job::simulate(
            study,
            0..study.replicates,
            &compute,
            &checkpoints,
            &mut StudyObserver { console: Console::new() },
        )?;
        drop(caught);
        let Some(runs) = runs else {
            let path = checkpoints.destination().unwrap_or(Path::new("FILE")).display();
            return Err(Failure::Run(format!(
                "interrupted; repeat the command with --resume {path} to carry on"
            )));
        };
        let report = runs.report()?;
        for found in &report.cases {
            Console::new().notes(
                found.notices.iter().map(|notice| format!("{}: {notice}", found.case.name())),
            );
        }
        if self.trajectories.is_some() {
            tables::write_trajectories(trajectories, &report)?;
        }
        let mut json = serde_json::to_value(&report)?;
        json["engine"] = compute.engine().to_string().into();
        Ok((report, json))
    }
}

fn read_study(path: &Path) -> Outcome<Study> {
    #[derive(serde::Deserialize)]
    struct SavedResult {
        study: Study,
    }
    let text = fs::read(path).map_err(|error| Error::io(path, error))?;
    let refuse = |error| {
        Failure::Usage(format!("--study: {} is no result of --json: {error}", path.display()))
    };
    Ok(serde_json::from_slice::<SavedResult>(&text).map_err(refuse)?.study)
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
    outputs::write(path, outputs::PLOT, plot::panels(&charts, columns)?.as_bytes())
}
