//! A confirmed state, and the engine that advances and evaluates it.

use std::{
    borrow::Cow,
    collections::VecDeque,
    ops::Range,
    sync::{Mutex, OnceLock, PoisonError},
};

use rayon::prelude::*;

use super::pace;
use crate::{
    Error, Kernel, Notice, Result, Space,
    engine::{
        Basis, Channels, CompactionState, Compute, Engine, Feed, GpuPath, Pipeline, Precision,
        Profiler, Shapes, Slopes, State,
        autotune::Autotuner,
        blocked::EngineSpec,
        gpu::Extent,
        reference::Reference,
        state::{Mark, rounding},
        worker::{Steps, Worker},
    },
    space::dot,
};

/// The one interface to all engines. A blocked engine works ahead of the confirmed state, and any
/// failure drops it: the next one starts from that state, and is given the waiting feeds again.
pub(crate) struct Runner {
    space: Space,
    state: State,
    compute: Compute,
    worker: Mutex<Option<Worker>>,
    reference: Reference,
    /// Curves only: each channel's β times the quadrature weights.
    functionals: OnceLock<Vec<Vec<f64>>>,
    /// Why the GPU was given up.
    gpu_failure: OnceLock<String>,
    /// The path and the shapes of the last GPU engine that it started.
    taken: Mutex<Option<(GpuPath, Shapes)>>,
}

/// What came of the oldest feed.
enum Attempt<V> {
    /// Its predictions, and what the caller made of them.
    Learned(Vec<f64>, V),
    /// Nothing, since it needs `f64` from this row on.
    NeedsF64(usize),
}

impl Runner {
    pub fn new(space: Space, state: State, compute: Compute) -> Self {
        let is_too_wide = state.support().is_some_and(|it| it.frame.is_too_wide(Precision::F32));
        let needs_f64 = state.rounding.needs_f64 || is_too_wide;
        Self {
            compute: if needs_f64 { compute.widened() } else { compute },
            space,
            state,
            worker: Mutex::default(),
            reference: Reference::default(),
            functionals: OnceLock::new(),
            gpu_failure: OnceLock::new(),
            taken: Mutex::default(),
        }
    }

    /// A runner that only evaluates: one function for each list of coefficients.
    pub fn of_functions(
        space: Space,
        support: Vec<f64>,
        functions: Vec<Vec<f64>>,
        compute: Compute,
    ) -> Self {
        let channels = Channels { targets: functions.len(), ..Channels::ONE };
        let energies = support.chunks(space.width()).map(|point| space.energy(point));
        let is_bounded = space.kernel().is_some_and(Kernel::has_unit_diagonal);
        let needs_f64 =
            compute.may_widen() && !is_bounded && !rounding::is_safe(energies.fold(0.0, f64::max));
        let mut state = State::new(&space, channels, support, functions);
        state.rounding.needs_f64 = needs_f64;
        Self::new(space, state, compute)
    }

    pub fn space(&self) -> &Space {
        &self.space
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// The engine now in use.
    pub fn compute(&self) -> Compute {
        if self.gpu_failure.get().is_some() {
            return self.compute.on_cpu();
        }
        let mut compute = self.compute.clone();
        compute.taken = *self.taken.lock().unwrap_or_else(PoisonError::into_inner);
        // Points that have spread out take a formula that is no matrix product.
        if let Some((path @ GpuPath::Matrix, _)) = &mut compute.taken
            && !EngineSpec::of(&self.state, self.compute.precision(), Profiler::default())
                .suits_matrix_units()
        {
            *path = GpuPath::Subgroup;
        }
        compute
    }

    /// That the GPU was given up, if it was.
    pub fn notices(&self) -> Vec<Notice> {
        Vec::from_iter(self.gpu_failure.get().cloned().map(|cause| Notice::GpuFailed { cause }))
    }

    /// Starts the engine now, so that its cost and its refusals do not wait for the first sample.
    pub fn warm_up(&mut self) -> Result<()> {
        self.retrying(|runner| {
            runner.make_ready()?;
            if !runner.is_reference() {
                runner.park(runner.unpark(None)?);
            }
            Ok(())
        })
    }

    /// The best length for a feed that follows `waiting` rows.
    pub(crate) fn feed_len(&self, waiting: usize) -> usize {
        pace::feed_len(&self.state, &self.compute(), waiting)
    }

    /// How many feeds should wait before the oldest is confirmed.
    pub(crate) fn queue_len(&self) -> usize {
        pace::queue_len(&self.compute())
    }

    /// Learns the oldest feed of a pipeline, and returns it with its predictions by sample, then channel,
    /// and what `judge` made of them. The state changes only if it has no objection.
    pub fn confirm<'a, V>(
        &mut self,
        Pipeline { queue }: &mut Pipeline<'a>,
        steps: Steps<'_>,
        judge: impl Fn(&Feed<'_>, &[f64]) -> Result<V>,
    ) -> Result<(Feed<'a>, Vec<f64>, V)> {
        let no_rows = || Error::Input("there are no rows to learn".into());
        let feed = queue.front().ok_or_else(no_rows)?;
        self.functionals.take();
        let (predictions, verdict) = match self.retrying(|it| it.attempt(queue, steps, &judge))? {
            Attempt::Learned(predictions, verdict) => (predictions, verdict),
            Attempt::NeedsF64(row) => {
                let mut next = self.clone();
                let predictions = next.learn_widening(feed, row, steps)?;
                let verdict = judge(feed, &predictions)?;
                *self = next;
                (predictions, verdict)
            }
        };
        Ok((queue.pop_front().ok_or_else(no_rows)?, predictions, verdict))
    }

    /// Learns the oldest feed of a queue that has one.
    fn attempt<V>(
        &mut self,
        queue: &VecDeque<Feed<'_>>,
        steps: Steps<'_>,
        judge: impl Fn(&Feed<'_>, &[f64]) -> Result<V>,
    ) -> Result<Attempt<V>> {
        self.make_ready()?;
        let feed = &queue[0];
        let first = self.state.samples + 1;
        if self.is_reference() {
            let mut next = self.state.clone();
            let predictions = self.reference.learn(&mut next, feed, &steps(first, feed.len()))?;
            let verdict = judge(feed, &predictions)?;
            self.state = next;
            return Ok(Attempt::Learned(predictions, verdict));
        }
        let mut rounding = self.state.rounding;
        let may_widen = self.compute.may_widen();
        if may_widen && let Some(row) = rounding.follow(&self.space, feed, first, |t| steps(t, 1)) {
            return Ok(Attempt::NeedsF64(row));
        }
        let mut worker = self.unpark(Some(feed))?;
        worker.submit(&self.state, queue, self.queue_len(), steps)?;
        if worker.is_idle() {
            // Its units do not suit these rows.
            drop(worker);
            worker = self.start(Some(feed))?;
            worker.submit(&self.state, queue, self.queue_len(), steps)?;
        }
        let collected = worker.collect()?;
        if may_widen && let Some(row) = collected.first_row_too_far() {
            return Ok(Attempt::NeedsF64(row));
        }
        let verdict = judge(feed, &collected.predictions)?;
        self.park(worker);
        self.state.rounding = rounding;
        Ok(Attempt::Learned(collected.confirm(feed, &mut self.state), verdict))
    }

    /// Learns the rows before `row` in `f32`, and the rest in `f64`.
    fn learn_widening(
        &mut self,
        rows: &Feed<'_>,
        row: usize,
        steps: Steps<'_>,
    ) -> Result<Vec<f64>> {
        let learn = |runner: &mut Self, part: Range<usize>| match part.is_empty() {
            true => Ok(Vec::new()),
            false => runner.confirm_unjudged(rows.slice(part), steps),
        };
        let mut predictions = learn(self, 0..row)?;
        self.abandon();
        self.state.rounding.needs_f64 = true;
        self.compute = self.compute.clone().widened();
        predictions.extend(learn(self, row..rows.len())?);
        Ok(predictions)
    }

    fn confirm_unjudged(&mut self, rows: Feed<'_>, steps: Steps<'_>) -> Result<Vec<f64>> {
        Ok(self.confirm(&mut Pipeline::of(rows), steps, |_, _| Ok(()))?.1)
    }

    /// Forgets whatever the engine has done beyond the confirmed state.
    pub fn abandon(&mut self) {
        self.lock().take();
        self.functionals.take();
    }

    pub fn mark(&mut self) -> Mark {
        self.state.mark()
    }

    pub fn return_to(&mut self, mark: Mark) {
        self.abandon();
        self.state.return_to(mark);
    }

    /// Makes the functions of a schedule that has diverged 0. The engine's later work on them is void.
    pub fn retire(&mut self, schedule: usize) {
        self.abandon();
        let channels = self.state.channels;
        let retired = (0..channels.count()).filter(|&it| channels.schedule_of(it) == schedule);
        retired.for_each(|channel| self.state.clear(channel));
    }

    pub fn restart_average(&mut self, power: f64, since: u64) {
        self.abandon();
        self.state.begin_average(power, since);
    }

    pub fn keep_lanes(&mut self, schedules: Range<usize>, targets: Range<usize>) {
        let all = self.state.channels;
        let stays = |&channel: &usize| {
            schedules.contains(&all.schedule_of(channel))
                && targets.contains(&(channel % all.targets))
        };
        let kept: Vec<usize> = (0..all.count()).filter(stays).collect();
        let channels = Channels { schedules: schedules.len(), targets: targets.len(), ..all };
        let worker = self.lock().take().filter(Worker::is_idle);
        self.abandon();
        // An engine that fails here is only started afresh, which reports any lasting fault.
        if let Some(mut worker) = worker
            && worker.keep(channels, &kept, &Vec::from_iter(schedules)).is_ok()
        {
            self.park(worker);
        }
        self.state.keep(channels, &kept);
    }

    /// The state with every recent term compacted, in `f64`.
    pub fn fully_compacted(&self) -> Result<Cow<'_, State>> {
        if self
            .state
            .compacting()
            .is_none_or(|compacting| compacting.compacted == self.state.terms())
        {
            return Ok(Cow::Borrowed(&self.state));
        }
        let mut state = self.state.clone();
        if self.is_reference() {
            self.reference.compact(&mut state)?;
        } else {
            Worker::start(&state, &Compute::cpu().with_precision(Precision::F64), None)?
                .compact(&mut state)?;
        }
        Ok(Cow::Owned(state))
    }

    /// Compacts a support of points now, and keeps it compacted from here on.
    pub fn start_compacting(&mut self, compacting: CompactionState) -> Result<()> {
        let Basis::Points(support) = &mut self.state.basis else { return Ok(()) };
        // These points are not an interval of samples, so they move no landmarks and join no means.
        support.compacting = Some(CompactionState::within(compacting.budget));
        self.abandon();
        if let Cow::Owned(state) = self.fully_compacted()? {
            self.state = state;
        }
        if let Basis::Points(support) = &mut self.state.basis {
            support.recentre();
            support.compacting = support.compacting.take().map(|it| CompactionState {
                follows: compacting.follows,
                means: compacting.means,
                ..it
            });
        }
        Ok(())
    }

    /// A copy on the reference, which takes nothing from an engine but the coefficients.
    pub fn literal_copy(&self) -> Self {
        let mut state = self.state.clone();
        if let Basis::Curves(slopes) = &mut state.basis {
            *slopes = Slopes::of(&slopes.curves, state.channels, &state.iterates);
        }
        Self {
            reference: self.reference.clone(),
            ..Self::new(self.space.clone(), state, Compute::reference())
        }
    }

    /// Has the reference take another engine's `predictions` for these rows as its own.
    pub fn follow(&mut self, rows: &Feed<'_>, steps: Steps<'_>, predictions: &[f64]) -> Result<()> {
        let steps = steps(self.state.samples + 1, rows.len());
        self.abandon();
        self.reference.follow(&mut self.state, rows, &steps, predictions)
    }

    /// Every channel's prediction for each input, by input, then channel.
    pub fn predict(&self, inputs: &[f64]) -> Result<Vec<f64>> {
        if self.space.count_rows(inputs, 1)? == 0 {
            return Ok(Vec::new());
        }
        let predictions = match &self.state.basis {
            Basis::Curves(slopes) => self.integrate(slopes, inputs),
            Basis::Points(support) if self.is_reference() => {
                Reference::predict(&self.state, support, inputs)
            }
            Basis::Points(_) => match self.evaluate(inputs) {
                Err(error) if self.gives_up_gpu(&error) => self.evaluate(inputs)?,
                result => result?,
            },
        };
        let Some(index) = predictions.iter().position(|value| !value.is_finite()) else {
            return Ok(predictions);
        };
        let row = index / self.state.channels.count() + 1;
        Err(Error::Input(format!("the prediction for row {row} overflows: scale the inputs")))
    }

    fn evaluate(&self, queries: &[f64]) -> Result<Vec<f64>> {
        let idle = self.lock().take_if(|worker| worker.is_idle());
        let mut worker = idle.map_or_else(|| self.start(None), Ok)?;
        let mut values = worker.evaluate(queries)?;
        self.park(worker);
        let amplitude = self.state.pending_amplitude();
        for (value, iterate) in values.iter_mut().zip(self.state.iterates.iter().cycle()) {
            *value *= amplitude * iterate.scale;
        }
        Ok(values)
    }

    /// ⟨β, X⟩ is too little work to send anywhere, so every engine does it here in `f64`.
    fn integrate(&self, Slopes { curves, .. }: &Slopes, inputs: &[f64]) -> Vec<f64> {
        let functionals = self.functionals.get_or_init(|| {
            let slopes = self.state.iterates.iter().map(|f| curves.combine(&f.current()));
            slopes.map(|slope| curves.weighted(&slope)).collect()
        });
        let rows = inputs.par_chunks(curves.grid.len()).with_min_len(256);
        rows.flat_map_iter(|curve| functionals.iter().map(|beta| dot(beta, curve))).collect()
    }

    fn is_reference(&self) -> bool {
        self.compute.engine() == Engine::Reference
    }

    /// Moves to the standby GPU once it is due, chooses its path, and closes a block that the
    /// engine cannot carry on.
    fn make_ready(&mut self) -> Result<()> {
        let has_proved_long = !self.compute.is_long && pace::rows_until_gpu(&self.state) == 0;
        self.compute.is_long |= has_proved_long;
        if has_proved_long && self.compute.call_standby() {
            self.abandon();
        }
        let compute = self.compute();
        let is_starting = self.lock().is_none();
        if let Some(tuner) = self.autotuner(&compute).filter(|_| is_starting || has_proved_long) {
            let path = tuner.path()?;
            if has_proved_long && tuner.has_shapes_to_find(path) {
                self.abandon();
            }
            self.state.gpu_path = Some(path);
        }
        let State { channels, iterates, basis, .. } = &mut self.state;
        let Basis::Curves(slopes) = basis else { return Ok(()) };
        let depth = slopes.curves.grid.len();
        let extent =
            Extent { channels: *channels, depth, precision: compute.precision(), budget: 0 };
        let block = compute.device().and_then(|gpu| gpu.block_size(extent));
        if slopes.open_len() >= block.unwrap_or(1) {
            *slopes = Slopes::of(&slopes.curves, *channels, iterates);
        }
        Ok(())
    }

    fn autotuner<'a>(&'a self, compute: &'a Compute) -> Option<Autotuner<'a>> {
        let Self { space, state, .. } = self;
        Some(Autotuner { gpu: compute.device()?, space, state, precision: compute.precision() })
    }

    fn retrying<R>(&mut self, mut attempt: impl FnMut(&mut Self) -> Result<R>) -> Result<R> {
        match attempt(self) {
            Err(error) if self.gives_up_gpu(&error) => attempt(self),
            result => result,
        }
    }

    fn gives_up_gpu(&self, error: &Error) -> bool {
        let blames_gpu = matches!(error, Error::Device(_) | Error::Setting { .. });
        let may_fall_back = self.compute.falls_back && self.compute.engine() == Engine::Gpu;
        let gives_up = blames_gpu && may_fall_back;
        if gives_up {
            self.gpu_failure.get_or_init(|| error.to_string());
            self.lock().take();
        }
        gives_up
    }

    /// Takes the engine out, so that no lock is held while it works and an error drops it.
    fn unpark(&self, next: Option<&Feed<'_>>) -> Result<Worker> {
        let parked = self.lock().take();
        parked.map_or_else(|| self.start(next), Ok)
    }

    fn start(&self, next: Option<&Feed<'_>>) -> Result<Worker> {
        let compute = self.compute();
        let Some(tuner) = self.autotuner(&compute) else {
            return Worker::start(&self.state, &compute, next);
        };
        let gpu = tuner.configured(tuner.path()?, compute.is_long)?;
        *self.taken.lock().unwrap_or_else(PoisonError::into_inner) =
            gpu.path.zip(Some(gpu.shapes()));
        Worker::start(&self.state, &compute.on_configured(gpu), next)
    }

    /// Of concurrent callers' engines the first stays, as does one that is working ahead.
    fn park(&self, worker: Worker) {
        self.lock().get_or_insert(worker);
    }

    fn lock(&self) -> std::sync::MutexGuard<'_, Option<Worker>> {
        self.worker.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Clone for Runner {
    fn clone(&self) -> Self {
        let copy = Self::new(self.space.clone(), self.state.clone(), self.compute.clone());
        Self {
            gpu_failure: self.gpu_failure.clone(),
            reference: self.reference.clone(),
            taken: Mutex::new(self.compute().taken),
            ..copy
        }
    }
}
