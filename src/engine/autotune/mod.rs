//! A device's choice of path and shapes for a kind of job.
//!
//! Every candidate is checked before it is timed, and the winner is remembered. Only the matrix path
//! changes bits, so it alone is timed before a job of any length, must win clearly, and is recorded in
//! the state. The rest waits for a job that is long enough to repay it. A software adapter is there
//! for checking: it times nothing, and takes the last path that it has.

pub(super) mod choices;
mod self_test;

use std::time::{Duration, Instant};

use self::self_test::TestProblem;
use super::{
    Basis, Channels, Compute, Gpu, GpuPath, Precision, Profiler, Shapes, State, Step,
    blocked::EngineSpec, worker::Worker,
};
use crate::{Error, Grid, Kernel, Result, Space, error::device_failure};

/// No trial of shapes begins later than this.
const TIME_ALLOWED: Duration = Duration::from_secs(2);
/// The share of the time that the matrix path may take at most, and that other winners may.
const CLEAR_WIN: f64 = 0.8;
const WIN: f64 = 0.97;
/// A trial grows until the device takes this many seconds over it, or it holds this many numbers.
const TRIAL_SECONDS: f64 = 0.004;
const TRIAL_VALUES: usize = 1 << 22;
const TRIAL_ROWS: usize = 2048;
/// So small that no kernel diverges.
const TRIAL_STEP: Step = Step { size: 1e-9, shrink: 1.0 };

/// A device, and the job that it is to choose for.
pub(super) struct Autotuner<'a> {
    pub gpu: &'a Gpu,
    pub space: &'a Space,
    pub state: &'a State,
    pub precision: Precision,
}

/// Rows like the job's, learned from a support of this many terms.
#[derive(Clone, Copy)]
struct Trial {
    rows: usize,
    terms: usize,
}

/// The path for a fresh job of one channel in this space.
pub(super) fn path_for(gpu: &Gpu, space: &Space, precision: Precision) -> Result<GpuPath> {
    Autotuner { gpu, space, state: &State::zero(space), precision }.path()
}

/// The path for work that has no use for matrix units.
pub(super) fn plain_path(gpu: &Gpu, precision: Precision) -> Result<GpuPath> {
    path_for(gpu, &Space::points(Kernel::gaussian(1.0)?, 1)?, precision)
}

impl Autotuner<'_> {
    /// The path that was forced, or else the one that the state was learned on, or else the best.
    pub fn path(&self) -> Result<GpuPath> {
        let most = if self.may_use_matrix_units() { GpuPath::Matrix } else { GpuPath::Subgroup };
        if let Some(forced) = self.gpu.path {
            return self.require(forced, most);
        }
        let recorded = self.state.gpu_path;
        let mut paths = self.gpu.adapter().paths.iter().rev().copied();
        let mut next_sound = || -> Result<GpuPath> {
            for path in paths.by_ref().filter(|&it| it <= most.min(recorded.unwrap_or(most))) {
                if path > GpuPath::Portable && self.fault(path)?.is_none() {
                    return Ok(path);
                }
            }
            self.require(GpuPath::Portable, most)
        };
        let best = next_sound()?;
        if best < GpuPath::Matrix || recorded.is_some() || self.gpu.adapter().is_software {
            return Ok(best);
        }
        let rival = next_sound()?;
        let job = format!("path for {}", self.kind_of_job());
        let winner = match self.gpu.choice(&job) {
            Some(winner) => winner,
            None => self.gpu.choose(job, || Ok(self.race(best, rival)?.to_string()))?,
        };
        Ok(if winner == best.to_string() { best } else { rival })
    }

    /// The device on that path, with the best shapes that it knows. For a job that `is_long`, it
    /// first finds any that it does not know.
    pub fn configured(&self, path: GpuPath, is_long: bool) -> Result<Gpu> {
        let start = self.gpu.clone().with_path(path);
        let job = self.shapes_for(path);
        let choice = match self.gpu.choice(&job).filter(|_| self.is_free_to_time()) {
            Some(choice) => choice,
            None if is_long && self.is_free_to_time() => {
                self.gpu.choose(job, || self.search(start.clone()))?
            }
            None => return Ok(start),
        };
        let (name, shapes) = choice.split_once(' ').unwrap_or_default();
        let may_be_portable = name == GpuPath::Portable.to_string() && self.gpu.path.is_none();
        let path = if may_be_portable { self.require(GpuPath::Portable, path)? } else { path };
        Ok(start.with_path(path).with_shapes(shapes.parse().unwrap_or_default()))
    }

    /// Whether [`Self::configured`] would search for a long job.
    pub fn has_shapes_to_find(&self, path: GpuPath) -> bool {
        self.is_free_to_time() && self.gpu.choice(&self.shapes_for(path)).is_none()
    }

    fn is_free_to_time(&self) -> bool {
        self.gpu.shapes.is_none() && !self.gpu.adapter().is_software
    }

    /// Whether the job suits them now, or would if its inputs lay close enough together.
    fn may_use_matrix_units(&self) -> bool {
        EngineSpec::of_nearby_inputs(self.state, self.precision).suits_matrix_units()
    }

    /// This path, or as much of it as the job has use for, if the device is sound there.
    fn require(&self, path: GpuPath, most: GpuPath) -> Result<GpuPath> {
        let adapter = self.gpu.adapter();
        if !adapter.paths.contains(&path) {
            return Err(Error::setting("gpu_path", format!("{adapter} has no {path} path")));
        }
        let path = path.min(most);
        match self.fault(path)? {
            None => Ok(path),
            Some(fault) => Err(device_failure(format_args!(
                "on the {path} path {fault}: update the driver, or use the cpu engine"
            ))),
        }
    }

    fn fault(&self, path: GpuPath) -> Result<Option<String>> {
        self_test::fault(self.gpu, path, self.precision, TestProblem::like(self.space))
    }

    /// Jobs that are this much alike share their choices.
    fn kind_of_job(&self) -> String {
        let samples = if self.space.grid().is_some() { "curves" } else { "points" };
        let width = self.space.width().next_power_of_two();
        let channels = self.state.channels.count().next_power_of_two();
        format!("{} {samples}, width up to {width}, channels up to {channels}", self.precision)
    }

    fn shapes_for(&self, path: GpuPath) -> String {
        let formula = self.job().encoding.formula.name();
        format!("shapes for {}, {formula} formula, {path} path", self.kind_of_job())
    }

    fn job(&self) -> EngineSpec {
        EngineSpec::of(self.state, self.precision, Profiler::default())
    }

    /// The first path, if it is clearly faster than the second.
    fn race(&self, first: GpuPath, second: GpuPath) -> Result<GpuPath> {
        let [ours, theirs] = [first, second].map(|path| self.gpu.clone().with_path(path));
        // Some drivers emulate matrix units a thousand times slower, so those set the trial's size.
        let Ok((trial, _, seconds)) = self.gpu.unless_refused(self.size_trial(&ours, 0.0))? else {
            return Ok(second);
        };
        let (_, rival_seconds) = self.time(&theirs, trial, 0.0)?;
        Ok(if seconds < CLEAR_WIN * rival_seconds { first } else { second })
    }

    /// Tries one change after another, and keeps each that is faster and gives the very same bits.
    fn search(&self, start: Gpu) -> Result<String> {
        let deadline = Instant::now() + TIME_ALLOWED;
        let job = self.job();
        let radius_sq = self.state.support().map_or(0.0, |support| support.frame.radius_sq);
        let (trial, expected, mut least) = self.size_trial(&start, radius_sq)?;
        let mut best = start.clone();
        let mut tried = vec![start];
        while Instant::now() < deadline {
            let is_new = |gpu: &Gpu| !tried.iter().any(|old| old.works_as(gpu, &job));
            let Some(candidate) = self.neighbours(&best).find(is_new) else { break };
            if let Ok((predictions, seconds)) =
                self.gpu.unless_refused(self.time(&candidate, trial, radius_sq))?
                && predictions == expected
                && seconds < WIN * least
            {
                best = candidate.clone();
                least = seconds;
            }
            tried.push(candidate);
        }
        Ok(format!("{} {}", best.path.unwrap_or(GpuPath::Portable), best.shapes()))
    }

    fn neighbours(&self, gpu: &Gpu) -> impl Iterator<Item = Gpu> {
        let has_twin = gpu.path == Some(GpuPath::Subgroup) && self.gpu.path.is_none();
        let portable = has_twin.then(|| gpu.clone().with_path(GpuPath::Portable));
        let Shapes { block, slices, .. } = gpu.shapes();
        // Fewer rows or slices in a dispatch can only shorten it, and never the job.
        let tiles =
            gpu.shapes().neighbours().filter(move |it| (it.block, it.slices) == (block, slices));
        tiles.map(|shapes| gpu.clone().with_shapes(shapes)).chain(portable)
    }

    /// A trial that is long enough to time, with its predictions and its seconds.
    fn size_trial(&self, gpu: &Gpu, radius_sq: f64) -> Result<(Trial, Vec<f64>, f64)> {
        let channels = self.state.channels;
        let most = TRIAL_VALUES / (channels.replicates * self.space.width() + channels.count());
        let mut trial = Trial { rows: TRIAL_ROWS.min(most).max(1), terms: 0 };
        loop {
            let (predictions, seconds) = self.time(gpu, trial, radius_sq)?;
            let larger = match self.space.grid() {
                Some(_) => Trial { rows: 4 * trial.rows, ..trial },
                None => Trial { terms: 4 * trial.terms.max(trial.rows), ..trial },
            };
            if seconds >= TRIAL_SECONDS || larger.rows.max(larger.terms) > most {
                return Ok((trial, predictions, seconds));
            }
            trial = larger;
        }
    }

    /// The trial's predictions, and the least of a few times for it. The frame has this radius, and so
    /// the job's formula.
    fn time(&self, gpu: &Gpu, trial: Trial, radius_sq: f64) -> Result<(Vec<f64>, f64)> {
        let channels = self.state.channels;
        let width = self.space.width();
        let length_scale = self.state.support().and_then(|support| support.kernel.length_scale());
        let side = length_scale.unwrap_or(1.0) / width as f64;
        let rows = self_test::rows(trial.rows, width, channels, side);
        let support = self_test::rows(trial.terms, width, Channels::ONE, side).inputs;
        let function = vec![TRIAL_STEP.size; self.space.grid().map_or(trial.terms, Grid::len)];
        let functions = vec![function; channels.count()];
        let mut state = State::new(self.space, channels, support.into_owned(), functions);
        if let Basis::Points(support) = &mut state.basis {
            support.frame.origin = vec![0.0; width];
            support.frame.radius_sq = radius_sq;
        }
        // Past the samples at which the frame is centred anew.
        state.samples = 1 << 20;

        let mut compute = Compute::on(gpu.clone()).with_precision(self.precision);
        compute.profiler = Profiler::timing();
        let device_seconds = || compute.profiler.readings().seconds.iter().sum::<f64>();
        let mut worker = Worker::start(&state, &compute, Some(&rows))?;
        let predictions = worker.learn(&mut state, &rows, TRIAL_STEP)?;
        let mut least = f64::MAX;
        for _ in 0..2 {
            let before = device_seconds();
            let started = Instant::now();
            worker.learn(&mut state, &rows, TRIAL_STEP)?;
            least = least.min(match gpu.adapter().has_timestamps {
                true => device_seconds() - before,
                false => started.elapsed().as_secs_f64(),
            });
        }
        Ok((predictions, least))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_tuner<R>(space: Space, work: impl FnOnce(&Autotuner<'_>) -> R) -> R {
        let state = State::zero(&space);
        let gpu = Gpu::shared().unwrap();
        work(&Autotuner { gpu: &gpu, space: &space, state: &state, precision: Precision::F32 })
    }

    #[test]
    fn a_search_ends_with_a_path_and_shapes_that_read_back() {
        with_tuner(Space::points(Kernel::laplace(1.0).unwrap(), 2).unwrap(), |tuner| {
            let start = tuner.gpu.clone().with_path(tuner.path().unwrap());
            let choice = tuner.search(start).unwrap();
            let (path, shapes) = choice.split_once(' ').unwrap();
            assert!(path.parse::<GpuPath>().unwrap() < GpuPath::Matrix);
            assert_eq!(shapes.parse::<Shapes>().unwrap().to_string(), shapes);
        });
    }

    #[test]
    fn a_trial_learns_and_takes_time_on_every_path() {
        with_tuner(Space::euclidean(32).unwrap(), |tuner| {
            for &path in &tuner.gpu.adapter().paths {
                let gpu = tuner.gpu.clone().with_path(path);
                let (predictions, seconds) =
                    tuner.time(&gpu, Trial { rows: 100, terms: 0 }, 0.0).unwrap();
                assert!(predictions[0] > 0.0 && predictions[99] != predictions[0] && seconds > 0.0);
            }
        });
    }
}
