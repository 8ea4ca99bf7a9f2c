//! Opening a GPU, and turning its failures into errors.

use std::{
    collections::HashMap,
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, Mutex, OnceLock, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use super::{
    Adapter, AdapterKind, Shapes,
    adapter::{self, Found},
    compiler::{Compiler, Program},
    geometry::{Allowance, Geometry},
    shaders::Source,
};
use crate::{
    Error, Result,
    engine::{Channels, Precision},
    error::device_failure,
};

/// An open device, with the shaders compiled for it so far. Clones share both.
///
/// Before its first work, a device learns a small problem beside the reference, and is refused if
/// the two disagree.
#[derive(Clone)]
pub struct Gpu {
    shared: Arc<Shared>,
    pub(crate) shapes: Shapes,
}

struct Shared {
    device: wgpu::Device,
    queue: wgpu::Queue,
    adapter: Adapter,
    compiler: Compiler,
    /// The driver's words, once it has said that the device is lost.
    loss: Arc<OnceLock<String>>,
    has_failed: AtomicBool,
    is_verified: AtomicBool,
}

impl Gpu {
    /// The fastest adapter, opened once for the whole process, and again after a failure.
    ///
    /// `KERNSTREAM_ADAPTER` gives a process another adapter, as [`Gpu::select`] would.
    /// `WGPU_ADAPTER_NAME` and `WGPU_BACKEND` are honoured too.
    pub fn shared() -> Result<Self> {
        Self::open_once(None, |_| true)
    }

    /// Like [`Gpu::shared`], for the adapter with this index in [`Adapter::all`], or with this as a
    /// part of its name.
    pub fn select(adapter: &str) -> Result<Self> {
        Self::open_once(Some(adapter), |_| true)
    }

    /// Runs on an application's own device, within its limits. Those on compute workgroups must be
    /// at least wgpu's defaults.
    pub fn from_wgpu(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        Self::new(Adapter::new(None, device.adapter_info(), device.features()), device, queue)
    }

    /// The same device, with its work cut into other shapes.
    pub fn with_shapes(self, shapes: Shapes) -> Self {
        Self { shapes, ..self }
    }

    /// What the device is.
    pub fn adapter(&self) -> &Adapter {
        &self.shared.adapter
    }

    /// How its work is cut up.
    pub fn shapes(&self) -> Shapes {
        self.shapes
    }

    /// [`Gpu::shared`], which is not even opened unless it is wanted.
    pub(crate) fn shared_if(is_wanted: impl Fn(&Adapter) -> bool) -> Option<Self> {
        Self::open_once(None, &is_wanted).ok().filter(|gpu| is_wanted(gpu.adapter()))
    }

    fn open_once(choice: Option<&str>, is_wanted: impl Fn(&Adapter) -> bool) -> Result<Self> {
        // Some drivers crash when devices are created on several threads.
        static OPEN: Mutex<Option<HashMap<Option<String>, Gpu>>> = Mutex::new(None);
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        let open = open.get_or_insert_default();
        let key = choice.map(str::to_owned).or_else(|| std::env::var("KERNSTREAM_ADAPTER").ok());
        open.retain(|_, gpu| !gpu.shared.has_failed.load(Ordering::Relaxed));
        if let Some(gpu) = open.get(&key) {
            return Ok(gpu.clone());
        }
        let found = Some(adapter::find(key.as_deref())?)
            .filter(|(it, _)| is_wanted(it))
            .ok_or(Error::NoAdapter)?;
        let same = open.values().find(|gpu| gpu.adapter().index == found.0.index).cloned();
        let gpu = same.map_or_else(|| Self::open(found), Ok)?;
        Ok(open.entry(key).or_insert(gpu).clone())
    }

    fn open((description, adapter): Found) -> Result<Self> {
        let (useful, own) =
            (wgpu::Features::SHADER_F64 | wgpu::Features::TIMESTAMP_QUERY, adapter.limits());
        let descriptor = wgpu::DeviceDescriptor {
            required_features: adapter.features() & useful,
            required_limits: wgpu::Limits {
                max_buffer_size: own.max_buffer_size,
                max_storage_buffer_binding_size: own.max_storage_buffer_binding_size,
                ..wgpu::Limits::default().or_worse_values_from(&own)
            },
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let (device, queue) =
            pollster::block_on(adapter.request_device(&descriptor)).map_err(device_failure)?;
        let gpu = Self::new(description, device, queue);
        let loss = gpu.shared.loss.clone();
        gpu.device().set_device_lost_callback(move |_, words| drop(loss.set(words)));
        Ok(gpu)
    }

    fn new(adapter: Adapter, device: wgpu::Device, queue: wgpu::Queue) -> Self {
        let (compiler, loss, has_failed, is_verified) = Default::default();
        let shared = Shared { device, queue, adapter, compiler, loss, has_failed, is_verified };
        Self { shared: Arc::new(shared), shapes: Shapes::default() }
    }

    pub(super) fn device(&self) -> &wgpu::Device {
        &self.shared.device
    }

    /// The time that has gone into compiling shaders so far.
    pub(crate) fn compile_time(&self) -> Duration {
        self.shared.compiler.time_spent()
    }

    pub(super) fn compile(&self, source: Source) -> Result<Program> {
        self.shared.compiler.compile(self.device(), source)
    }

    /// Runs a test of the device, until it has passed once.
    pub(in crate::engine) fn verify(&self, test: impl FnOnce() -> Result<()>) -> Result<()> {
        if !self.shared.is_verified.load(Ordering::Relaxed) {
            test()?;
            self.shared.is_verified.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    pub(super) fn allowance(&self) -> Allowance {
        let limits = self.device().limits();
        let bytes = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        let is_slow = matches!(self.adapter().kind, AdapterKind::Integrated | AdapterKind::Other);
        Allowance {
            // Some APIs address a buffer's bytes in 32 bits.
            buffer_bytes: bytes.min(u32::MAX.into()) as usize,
            submission_work: if is_slow { 1 << 31 } else { 1 << 35 },
        }
    }

    /// The block size that it would use, if it can run the job.
    pub(in crate::engine) fn block_size(
        &self,
        channels: Channels,
        depth: usize,
        precision: Precision,
    ) -> Option<usize> {
        Geometry::new(self.shapes, self.allowance(), channels, depth, precision)
            .ok()
            .map(|it| it.block)
    }

    pub(super) fn seconds_per_tick(&self) -> f64 {
        1e-9 * f64::from(self.shared.queue.get_timestamp_period())
    }

    /// Submits commands, and returns what [`Self::wait`] takes. Both go to wgpu's core, where a
    /// device that is lost during the wait is an error and not a panic.
    pub(super) fn submit(&self, commands: &wgpu::CommandBuffer) -> Result<u64> {
        let (queue, commands) =
            self.shared.queue.as_core().zip(commands.as_core()).ok_or_else(|| self.lost())?;
        queue.submit(&[commands]).ok_or_else(|| self.lost())
    }

    pub(super) fn wait(&self, submission: u64) -> Result<()> {
        let wait = wgpu::wgt::PollType::Wait { submission_index: Some(submission), timeout: None };
        let polled = self.device().as_core().and_then(|device| device.poll(wait).ok());
        polled.map(drop).ok_or_else(|| self.lost())
    }

    pub(super) fn lost(&self) -> Error {
        match self.shared.loss.get().filter(|words| !words.is_empty()) {
            Some(words) => device_failure(format_args!("the device was lost ({words})")),
            None => device_failure("the device was lost"),
        }
    }

    /// Runs calls to wgpu, which would otherwise report errors by panicking.
    pub(super) fn guard<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        let scopes =
            [Internal, Validation, OutOfMemory].map(|it| self.device().push_error_scope(it));
        let result = catch_unwind(AssertUnwindSafe(work));
        let errors: Vec<_> =
            scopes.into_iter().rev().filter_map(|it| pollster::block_on(it.pop())).collect();
        let error = match (errors.first(), result) {
            (None, Ok(Err(error @ Error::Device(_)))) if !self.is_lost() => error,
            (None, Ok(result)) if !matches!(result, Err(Error::Device(_))) => return result,
            (Some(wgpu::Error::OutOfMemory { .. }), _) => device_failure("it ran out of memory"),
            // Whatever else follows a loss is only its symptom.
            _ if self.is_lost() => self.lost(),
            (Some(error), _) => device_failure(error),
            (None, _) => device_failure("its driver stopped unexpectedly"),
        };
        self.shared.has_failed.store(true, Ordering::Relaxed);
        Err(error)
    }

    /// An application's own device keeps its callback, so that one is asked to do nothing.
    fn is_lost(&self) -> bool {
        let _ignored = self.device().push_error_scope(wgpu::ErrorFilter::Validation);
        self.shared.loss.get().is_some() || self.shared.queue.submit([]).is_none()
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Gpu({})", self.adapter())
    }
}
