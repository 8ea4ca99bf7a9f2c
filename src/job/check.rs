//! Holds the engines against the reference, on a job's own data and settings.

use serde::Serialize;

use super::{Job, Observer, Purpose, Samples, Start, data::rows_of, observer::Reporter};
use crate::{
    Agreement, Compute, Engine, Error, Gap, Precision, Result, Setup, SpotCheck, check_studies,
    cross_check, tune::FirstPass,
};

/// The samples that the reference follows, unless a number is given.
const SAMPLES: usize = 20_000;

/// How closely the engines followed the reference.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// The version of this crate.
    pub version: &'static str,
    /// Whether every engine kept the tolerance.
    pub passed: bool,
    /// The samples that each learned.
    pub samples: usize,
    /// The settings, as the command's flags.
    pub settings: String,
    /// A verdict for each engine.
    pub engines: Vec<Verdict>,
    /// Why the GPU was not checked, if it should have been.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_unchecked: Option<String>,
}

/// How closely one engine followed the reference.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The kind of engine.
    pub engine: Engine,
    /// Its precision.
    pub precision: Precision,
    /// The GPU's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adapter: Option<String>,
    /// Whether every gap is within its tolerance.
    pub passed: bool,
    /// The predictions made before each sample.
    #[serde(flatten)]
    pub predictions: Gap,
    /// The sample, counted from 1, at which they were furthest apart.
    pub worst_sample: u64,
    /// How many of them were recomputed, if not all were.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spots: Option<usize>,
    /// The final function, if the reference followed every step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub final_values: Option<Gap>,
    /// Its norm, likewise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub norm: Option<Gap>,
    /// The engine of studies, on [two of its own](crate::check_studies).
    pub studies: Gap,
    /// All that it takes to repeat the run.
    pub setup: Setup,
}

impl Job<'_> {
    /// Settles preprocessing, settings and row order as [`Job::run`] would, and has the job's engine
    /// learn the first `samples` beside the reference: by default 20,000. An automatic engine stands
    /// for both the GPU and the CPU.
    ///
    /// With `spots`, the engines learn all samples by default, and the reference recomputes that many
    /// steps: see [`SpotCheck`].
    pub fn check(
        mut self,
        samples: Option<usize>,
        spots: Option<usize>,
        observer: &mut dyn Observer,
    ) -> Result<Check> {
        if self.compute.engine() == Engine::Reference {
            return Err(Error::setting(
                "engine",
                "the reference is what the others are checked against",
            ));
        } else if !matches!(self.start, Start::Fresh(_)) {
            return Err(Error::Input("only a fresh fit can be checked".into()));
        }
        self.prepare(None)?;
        let (engines, gpu_unchecked) = self.compute.candidates()?;
        let mut reporter = Reporter::new(observer);
        let wanted = samples.unwrap_or(if spots.is_some() { usize::MAX } else { SAMPLES }).max(1);
        let (first, rest) = self.first_pass(wanted, spots.is_some(), &mut reporter)?;
        let settings = first.chosen.to_string();
        let (samples, engines) = match spots {
            Some(steps) => check_spots((first, rest), wanted, steps, &engines, &mut reporter)?,
            None => (first.samples(), check_all(&first, &engines)?),
        };
        let passed = engines.iter().all(|verdict| verdict.passed);
        Ok(Check { version: crate::VERSION, passed, samples, settings, engines, gpu_unchecked })
    }

    /// Tunes on all rows if they fit in memory, and otherwise on the first. If the engines `go_on`
    /// beyond those, it also returns the rest.
    fn first_pass(
        &mut self,
        wanted: usize,
        go_on: bool,
        reporter: &mut Reporter<'_>,
    ) -> Result<(FirstPass, Option<Samples>)> {
        if let Some((layout, rows)) = self.data.held() {
            self.read_settings(|| layout.columns())?;
            return Ok((FirstPass::new(layout, rows, self.start.settings(), wanted)?, None));
        }
        let is_stream = self.data.is_stream();
        let mut samples = self.data.open(Purpose::Training)?;
        let first = if go_on { wanted.min(SAMPLES) } else { wanted };
        let is_long = is_stream || samples.expected_count() > Some(samples.memory_limit());
        let limit = if is_long { 0 } else { samples.memory_limit() }.max(first as u64 - 1);
        let batch = samples.gather(limit)?;
        reporter.notices(samples.take_notices());
        self.read_settings(|| Ok(samples.schema().clone()))?;
        let settings = self.start.settings();
        let layout = samples.layout();
        let rows = rows_of(&batch, &layout);
        // Passes and shuffling say that the rows stand for a file.
        let is_live = is_stream
            && !settings.raw
            && settings.epochs <= Some(1)
            && settings.shuffle != Some(true);
        if is_live && batch.rows > 0 {
            let rows = rows.slice(0..batch.rows.min(wanted));
            return Ok((FirstPass::streamed(layout, rows, settings)?, go_on.then_some(samples)));
        } else if batch.rows as u64 <= limit {
            return Ok((FirstPass::new(layout, rows, settings, wanted)?, None));
        }
        let tuned = FirstPass::new(layout.clone(), rows.slice(0..first), settings, first)?;
        if !go_on {
            return Ok((tuned, None));
        }
        Ok((tuned.then(rows.slice(0..batch.rows.min(wanted)))?, Some(samples)))
    }
}

fn check_all(rows: &FirstPass, engines: &[Compute]) -> Result<Vec<Verdict>> {
    let learner = rows.learner(&Compute::reference())?;
    let found =
        cross_check(&learner, &rows.inputs, &rows.targets, rows.weights.as_deref(), engines)?;
    let verdict = |it: &Agreement| {
        let verdict = Verdict::new(&it.compute, it.passes(), it.predictions, it.worst_sample)?;
        Ok(Verdict { final_values: Some(it.final_values), norm: Some(it.norm), ..verdict })
    };
    found.iter().map(verdict).collect()
}

/// Also counts the samples.
fn check_spots(
    (mut rows, mut rest): (FirstPass, Option<Samples>),
    wanted: usize,
    steps: usize,
    engines: &[Compute],
    reporter: &mut Reporter<'_>,
) -> Result<(usize, Vec<Verdict>)> {
    let length = rest.as_ref().map_or(Some(rows.samples() as u64), Samples::expected_count);
    let length = length.map(|length| length.min(wanted as u64));
    let learner = rows.learner(&Compute::reference())?;
    let checks = engines.iter().map(|compute| SpotCheck::new(&learner, compute, steps, length));
    let mut checks = checks.collect::<Result<Vec<_>>>()?;
    let mut samples = 0;
    while rows.samples() > 0 {
        for check in &mut checks {
            check
                .learn(&rows.inputs, &rows.targets, rows.weights.as_deref())
                .map_err(|it| it.after_rows(samples as u64))?;
        }
        samples += rows.samples();
        reporter.observer.progress(
            &"checking",
            samples as u64,
            length.map(|all| samples as f64 / all as f64),
        );
        let Some(rest) =
            rest.as_mut().filter(|_| samples < wanted && !reporter.observer.wants_to_stop())
        else {
            break;
        };
        let batch = rest.gather(rest.memory_limit() / 16)?;
        rows =
            rows.then(rows_of(&batch, &rest.layout()).slice(0..batch.rows.min(wanted - samples)))?;
    }
    let verdict = |check: &SpotCheck| {
        let it = check.spots();
        let verdict = Verdict::new(&check.compute(), it.passes(), it.predictions, it.worst_sample)?;
        Ok(Verdict { spots: Some(it.steps), ..verdict })
    };
    Ok((samples, checks.iter().map(verdict).collect::<Result<_>>()?))
}

impl Verdict {
    fn new(compute: &Compute, passed: bool, predictions: Gap, worst_sample: u64) -> Result<Self> {
        let studies = check_studies(compute)?;
        Ok(Self {
            engine: compute.engine(),
            precision: compute.precision(),
            adapter: compute.device().map(|gpu| gpu.adapter().to_string()),
            passed: passed && studies.share() <= 1.0,
            studies,
            predictions,
            worst_sample,
            spots: None,
            final_values: None,
            norm: None,
            setup: Setup::of(compute),
        })
    }
}
