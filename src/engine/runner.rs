//! A state, and the engine that advances and evaluates it.

use std::sync::{Mutex, OnceLock, PoisonError};

use rayon::prelude::*;

use super::{
    Batch, Compute, Engine, Frame, Iterate, Layout, Precision, State,
    compute::Device,
    cpu,
    encoding::{Encoding, Formula},
    gpu,
    plan::{Blocked, Plan},
    reference,
};
use crate::{
    Error, Result,
    simd::Real,
    space::{Curves, Kind, Space, dot},
};

/// The one interface to all engines. A blocked engine is only a cache of the state: it is started
/// on demand, and dropped whenever the two might differ.
pub(crate) struct Runner {
    pub space: Space,
    pub layout: Layout,
    state: State,
    compute: Compute,
    engine: Mutex<Option<Box<dyn Blocked>>>,
    /// Curves only: each channel's β times the quadrature weights.
    functionals: OnceLock<Vec<Vec<f64>>>,
    /// Why the GPU was given up.
    gpu_failure: OnceLock<String>,
}

impl Runner {
    pub fn new(space: Space, layout: Layout, state: State, compute: Compute) -> Self {
        let (engine, functionals, gpu_failure) = Default::default();
        Self { space, layout, state, compute, engine, functionals, gpu_failure }
    }

    /// A runner that only evaluates: one function for each list of coefficients.
    pub fn of_functions(
        space: Space,
        support: Vec<f64>,
        functions: Vec<Vec<f64>>,
        compute: Compute,
    ) -> Self {
        let layout = Layout { replicates: 1, schedules: 1, targets: functions.len() };
        let state =
            State::new(&space, vec![support], functions.into_iter().map(Iterate::new).collect());
        Self::new(space, layout, state, compute)
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn state_mut(&mut self) -> &mut State {
        (self.engine, self.functionals) = Default::default();
        &mut self.state
    }

    /// Lends the state to an edit that reports whether it changed anything that an engine holds.
    pub fn revise(&mut self, edit: impl FnOnce(&mut State) -> Result<bool>) -> Result<()> {
        let changed = edit(&mut self.state);
        if !matches!(changed, Ok(false)) {
            self.state_mut();
        }
        changed.map(drop)
    }

    /// The engine now in use.
    pub fn compute(&self) -> Compute {
        let mut compute = self.compute.clone();
        if self.gpu_failure.get().is_some() {
            compute.device = Device::Cpu;
        }
        compute
    }

    /// That the GPU was given up, or that the precision may not hold the tolerance, a line each.
    pub fn notices(&self) -> Vec<String> {
        let precision = self.compute.precision();
        let fell_back =
            self.gpu_failure.get().map(|cause| format!("{cause}; carrying on with the cpu engine"));
        let too_wide = self.state.frame.is_too_wide(precision).then(|| {
            format!(
                "the inputs span too many length scales for {precision} to be sure of its \
                 tolerance: use a longer length scale, or the reference engine"
            )
        });
        fell_back.into_iter().chain(too_wide).collect()
    }

    /// Starts the engine now, so that its cost and its refusals do not wait for the first sample.
    pub fn warm_up(&mut self) -> Result<()> {
        self.retrying(|runner| {
            runner.adopt_open_block();
            if runner.compute.engine() != Engine::Reference {
                runner.park(runner.unpark()?);
            }
            Ok(())
        })
    }

    /// Makes room in the frame for the first rows of `inputs`, and counts those that can form a batch.
    pub fn admit(&mut self, inputs: &[f64]) -> usize {
        let rows = inputs.chunks(self.space.width() * self.layout.replicates);
        let Kind::Points { kernel, dim } = &self.space.0 else { return rows.len() };
        let precision = self.compute.precision();
        let key = |frame: &Frame| {
            (frame.origin.is_empty(), Formula::choose(kernel, precision, *dim, frame.radius_sq))
        };
        let before = key(&self.state.frame);
        let admitted = self.state.frame.admit(kernel, precision, *dim, rows);
        if key(&self.state.frame) != before {
            self.state_mut();
        }
        admitted
    }

    /// Learns an admitted batch, and returns the predictions by sample, then channel, with what
    /// `judge` made of them. The state changes only if it has no objection.
    pub fn learn<V>(
        &mut self,
        batch: &Batch<'_>,
        judge: impl Fn(&[f64]) -> Result<V>,
    ) -> Result<(Vec<f64>, V)> {
        let judged = self.retrying(|runner| runner.learn_once(batch, &judge))?;
        self.functionals = OnceLock::new();
        if let Some(total) = &mut self.state.averaged_weight {
            *total = batch.average_weights.iter().fold(*total, |total, weight| total + weight);
        }
        Ok(judged)
    }

    fn learn_once<V>(
        &mut self,
        batch: &Batch<'_>,
        judge: &dyn Fn(&[f64]) -> Result<V>,
    ) -> Result<(Vec<f64>, V)> {
        self.adopt_open_block();
        if self.compute.engine() == Engine::Reference {
            let mut next = self.state.clone();
            let predictions = reference::learn(&self.space, &mut next, batch);
            let verdict = judge(&predictions)?;
            self.state = next;
            return Ok((predictions, verdict));
        }
        let mut engine = self.unpark()?;
        let plan = Plan::new(&self.space, &self.state, batch);
        let outcome = engine.run(&plan)?;
        let predictions = plan.predictions(&outcome);
        let verdict = judge(&predictions)?;
        plan.commit(&self.space, self.compute.precision(), outcome, &mut self.state);
        self.park(engine);
        Ok((predictions, verdict))
    }

    /// Every channel's prediction for each input, by input, then channel.
    pub fn predict(&self, inputs: &[f64]) -> Result<Vec<f64>> {
        if self.space.count_rows(inputs, 1)? == 0 {
            return Ok(Vec::new());
        }
        let predictions = match &self.space.0 {
            Kind::Curves(curves) => self.integrate(curves, inputs),
            Kind::Points { kernel, dim } if self.compute.engine() == Engine::Reference => {
                reference::predict(kernel, self.layout, &self.state, inputs.chunks(*dim))
            }
            Kind::Points { .. } => match self.evaluate(inputs) {
                Err(error) if self.gives_up_gpu(&error) => self.evaluate(inputs)?,
                result => result?,
            },
        };
        let Some(index) = predictions.iter().position(|value| !value.is_finite()) else {
            return Ok(predictions);
        };
        let row = index / self.layout.channels() + 1;
        Err(Error::Input(format!("the prediction for row {row} overflows: scale the inputs")))
    }

    fn evaluate(&self, queries: &[f64]) -> Result<Vec<f64>> {
        let mut engine = self.unpark()?;
        let mut values = engine.evaluate(queries)?;
        self.park(engine);
        let amplitude = self.space.pending_amplitude();
        for (value, iterate) in values.iter_mut().zip(self.state.iterates.iter().cycle()) {
            *value *= amplitude * iterate.scale;
        }
        Ok(values)
    }

    /// ⟨β, X⟩ is too little work to send anywhere, so every engine does it here in `f64`.
    fn integrate(&self, curves: &Curves, inputs: &[f64]) -> Vec<f64> {
        let functionals = self.functionals.get_or_init(|| {
            let slopes = self.state.iterates.iter().map(|f| curves.combine(&f.current()));
            slopes.map(|slope| curves.weighted(&slope)).collect()
        });
        let rows = inputs.par_chunks(curves.grid.len()).with_min_len(256);
        rows.flat_map_iter(|curve| functionals.iter().map(|beta| dot(beta, curve))).collect()
    }

    /// Only the GPU leaves curves in an open block, and only one that fits its own blocks can go on.
    fn adopt_open_block(&mut self) {
        let Kind::Curves(curves) = &self.space.0 else { return };
        let open = self.state.iterates[0].open.len();
        let compute = self.compute();
        let block = compute.device().and_then(|gpu| {
            gpu::block_size(gpu, self.layout, curves.grid.len(), compute.precision())
        });
        if open > 0 && block.is_none_or(|block| open >= block) {
            self.state.close_block(curves);
        }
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
        blames_gpu && may_fall_back && self.gpu_failure.set(error.to_string()).is_ok()
    }

    /// Takes the engine out, so that no lock is held while it works; a concurrent caller starts its own.
    fn unpark(&self) -> Result<Box<dyn Blocked>> {
        let parked = self.engine.lock().unwrap_or_else(PoisonError::into_inner).take();
        match (parked, self.compute.precision()) {
            (Some(engine), _) => Ok(engine),
            (None, Precision::F32) => self.start::<f32>(),
            (None, Precision::F64) => self.start::<f64>(),
        }
    }

    fn park(&self, engine: Box<dyn Blocked>) {
        *self.engine.lock().unwrap_or_else(PoisonError::into_inner) = Some(engine);
    }

    fn start<T: Real>(&self) -> Result<Box<dyn Blocked>> {
        let Self { layout, state, .. } = self;
        let compute = self.compute();
        let encoding = match &self.space.0 {
            Kind::Points { kernel, dim } => {
                Encoding::of_points(kernel, compute.precision(), *dim, &state.frame)
            }
            Kind::Curves(curves) => Encoding::weighted(curves.grid.weights()),
        };
        compute.probe.record(|tally| tally.formula = Some(encoding.formula.name()));
        let job = compute.job(encoding, *layout);
        Ok(match (&self.space.0, compute.device()) {
            (Kind::Points { .. }, None) => Box::new(cpu::Points::<T>::new(job, state)),
            (Kind::Points { .. }, Some(gpu)) => Box::new(gpu::Points::<T>::new(gpu, job, state)?),
            (Kind::Curves(curves), None) => {
                Box::new(cpu::Curves::<T>::new(job, curves.matrix(), state))
            }
            (Kind::Curves(curves), Some(gpu)) => {
                Box::new(gpu::Curves::<T>::new(gpu, job, curves.matrix(), state)?)
            }
        })
    }
}

impl Clone for Runner {
    fn clone(&self) -> Self {
        let copy =
            Self::new(self.space.clone(), self.layout, self.state.clone(), self.compute.clone());
        Self { gpu_failure: self.gpu_failure.clone(), ..copy }
    }
}
