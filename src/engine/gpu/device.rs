//! Opening a GPU, and turning its failures into errors.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, Mutex, OnceLock, PoisonError,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use super::{
    Adapter, AdapterKind, Shapes,
    adapter::{self, Candidate, MATRIX_FEATURES},
    arithmetic,
    cache::Cache,
    compiler::{Compiler, Program},
    geometry::{DeviceLimits, Extent, Geometry},
    shaders::{ShaderOptions, ShaderSource},
};
use crate::{
    Error, Result,
    engine::{GpuPath, Precision, blocked::EngineSpec},
    error::device_failure,
};

/// A wait looks up this often to see whether the device has failed meanwhile.
const WAIT_SLICE: Duration = Duration::from_secs(1);
/// A card that takes this long over a submission of milliseconds will never finish it.
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// The process that first opened a device. A driver's threads do not survive a fork.
static OWNER: OnceLock<u32> = OnceLock::new();

/// An open device, with the shaders compiled for it so far. Clones share both.
///
/// Before its first work, a device has its arithmetic measured and learns a small problem beside the
/// reference, and is refused if they disagree. It then chooses its [path](GpuPath) and its [`Shapes`],
/// and remembers what it timed in the user's cache folder, or in `KERNSTREAM_CACHE`.
#[derive(Clone)]
pub struct Gpu {
    shared: Arc<Shared>,
    /// `None` where the device is to choose.
    pub(in crate::engine) path: Option<GpuPath>,
    pub(in crate::engine) shapes: Option<Shapes>,
}

struct Shared {
    device: wgpu::Device,
    queue: wgpu::Queue,
    adapter: Adapter,
    compiler: Compiler,
    cache: Cache,
    /// The driver's words, once it has said that the device is lost.
    loss: Arc<OnceLock<String>>,
    has_failed: AtomicBool,
    /// By precision, once its arithmetic has been measured.
    options: [OnceLock<ShaderOptions>; 2],
    /// By name, the self-tests that have run, each with any fault that it found.
    self_tests: Mutex<HashMap<String, Option<String>>>,
    /// The time that has gone into choosing, apart from compiling.
    choosing_nanos: AtomicU64,
}

impl Gpu {
    /// The fastest adapter, opened once for the whole process, and again after a failure.
    ///
    /// `KERNSTREAM_ADAPTER` gives a process another adapter, as [`Gpu::select`] would.
    /// `CUDA_VISIBLE_DEVICES`, `WGPU_ADAPTER_NAME` and `WGPU_BACKEND` are honoured too, and
    /// `KERNSTREAM_GPU_PATH` forces a path as [`Gpu::with_path`] would.
    pub fn shared() -> Result<Self> {
        Self::open_once(None, |_| true)
    }

    /// Like [`Gpu::shared`], for the adapter with this index in [`Adapter::all`], or with this as a
    /// part of its name.
    pub fn select(adapter: &str) -> Result<Self> {
        Self::open_once(Some(adapter), |_| true)
    }

    /// Runs on an application's own device, within its limits. Those on compute workgroups must be
    /// at least wgpu's defaults. It may take any path but the matrix one.
    pub fn from_wgpu(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        Self::new(Adapter::new(None, device.adapter_info(), device.features(), None), device, queue)
    }

    /// The same device, with its work cut into these shapes and no others.
    pub fn with_shapes(self, shapes: Shapes) -> Self {
        Self { shapes: Some(shapes), ..self }
    }

    /// The same device on this path, or on the subgroup path for a job that matrix units do not suit.
    /// Its first work is refused if it lacks the path, or fails its self-test there.
    pub fn with_path(self, path: GpuPath) -> Self {
        Self { path: Some(path), ..self }
    }

    /// What the device is.
    pub fn adapter(&self) -> &Adapter {
        &self.shared.adapter
    }

    /// How its work is cut up, unless it has timed better shapes for a job.
    pub fn shapes(&self) -> Shapes {
        self.shapes.unwrap_or_default()
    }

    /// Each kind of job that it has timed, in this run or an earlier one, with the winner.
    pub(crate) fn timed_choices(&self) -> BTreeMap<String, String> {
        self.shared.cache.choices()
    }

    /// [`Gpu::shared`], which is not even opened unless it is wanted.
    pub(crate) fn shared_if(is_wanted: impl Fn(&Adapter) -> bool) -> Option<Self> {
        Self::open_once(None, &is_wanted).ok().filter(|gpu| is_wanted(gpu.adapter()))
    }

    fn open_once(choice: Option<&str>, is_wanted: impl Fn(&Adapter) -> bool) -> Result<Self> {
        // Some drivers crash when devices are created on several threads.
        static OPEN: Mutex<Option<HashMap<Option<String>, Gpu>>> = Mutex::new(None);
        check_process()?;
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        let open = open.get_or_insert_default();
        let key = choice.map(str::to_owned).or_else(|| std::env::var("KERNSTREAM_ADAPTER").ok());
        open.retain(|_, gpu| !gpu.shared.has_failed.load(Ordering::Relaxed));
        if let Some(gpu) = open.get(&key) {
            return Ok(gpu.clone());
        }
        OWNER.get_or_init(std::process::id);
        let found = Some(adapter::find(key.as_deref())?)
            .filter(|(it, _)| is_wanted(it))
            .ok_or(Error::NoAdapter)?;
        let same = open.values().find(|gpu| gpu.adapter().index == found.0.index).cloned();
        let gpu = same.map_or_else(|| Self::open(found), Ok)?;
        Ok(open.entry(key).or_insert(gpu).clone())
    }

    fn open((description, adapter): Candidate) -> Result<Self> {
        use wgpu::Features;
        let path =
            std::env::var("KERNSTREAM_GPU_PATH").ok().map(|name| name.parse()).transpose()?;
        let mut useful = Features::SHADER_F64
            | Features::TIMESTAMP_QUERY
            | Features::SUBGROUP
            | Features::PIPELINE_CACHE;
        useful.set(MATRIX_FEATURES, description.matrix_side.is_some());
        let own = adapter.limits();
        let descriptor = wgpu::DeviceDescriptor {
            required_features: adapter.features() & useful,
            required_limits: wgpu::Limits {
                max_buffer_size: own.max_buffer_size,
                max_storage_buffer_binding_size: own.max_storage_buffer_binding_size,
                max_compute_workgroup_storage_size: own.max_compute_workgroup_storage_size,
                ..wgpu::Limits::default().or_worse_values_from(&own)
            },
            // SAFETY: wgpu does not yet check every use of cooperative matrices. Only
            // `shaders/tile/matrix.wgsl` has any, of a kind that the adapter lists, within its own
            // arrays, and in whole subgroups.
            #[allow(unsafe_code)]
            experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        // wgpu panics if a driver lists matrices, and then refuses to enable them.
        let request = || pollster::block_on(adapter.request_device(&descriptor));
        let (device, queue) = match catch_unwind(AssertUnwindSafe(request)) {
            Ok(opened) => opened.map_err(device_failure)?,
            Err(_) if description.matrix_side.is_some() => {
                let plainer =
                    Adapter::new(description.index, adapter.get_info(), adapter.features(), None);
                return Self::open((plainer, adapter));
            }
            Err(_) => return Err(device_failure("its driver refused a feature that it lists")),
        };
        let gpu = Self { path, ..Self::new(description, device, queue) };
        let loss = gpu.shared.loss.clone();
        gpu.device().set_device_lost_callback(move |_, words| drop(loss.set(words)));
        Ok(gpu)
    }

    fn new(adapter: Adapter, device: wgpu::Device, queue: wgpu::Queue) -> Self {
        OWNER.get_or_init(std::process::id);
        let cache = Cache::of(&adapter);
        let shared = Shared {
            compiler: Compiler::new(&device, &cache),
            cache,
            device,
            queue,
            adapter,
            loss: Arc::default(),
            has_failed: AtomicBool::default(),
            options: Default::default(),
            self_tests: Mutex::default(),
            choosing_nanos: AtomicU64::default(),
        };
        Self { shared: Arc::new(shared), path: None, shapes: None }
    }

    pub(super) fn device(&self) -> &wgpu::Device {
        &self.shared.device
    }

    /// The time that has gone into compiling shaders and choosing among them so far.
    pub(crate) fn preparation_time(&self) -> Duration {
        let choosing = self.shared.choosing_nanos.load(Ordering::Relaxed);
        self.shared.compiler.time_spent() + Duration::from_nanos(choosing)
    }

    pub(super) fn compile(&self, source: ShaderSource) -> Result<Program> {
        self.shared.compiler.compile(self.device(), source)
    }

    pub(super) fn keep_pipelines(&self) {
        self.shared.compiler.keep_in(&self.shared.cache);
    }

    /// How to write shaders for it in this precision, if it computes rightly in that.
    pub(super) fn options(&self, precision: Precision) -> Result<ShaderOptions> {
        let known = &self.shared.options[precision as usize];
        let options = match (known.get(), precision) {
            (Some(&options), _) => options,
            (None, Precision::F32) => arithmetic::measure::<f32>(self, precision)?,
            (None, Precision::F64) if self.adapter().has_f64 => {
                arithmetic::measure::<f64>(self, precision)?
            }
            (None, Precision::F64) => {
                let problem = format!("{} has no f64: use f32, or the cpu engine", self.adapter());
                return Err(Error::setting("precision", problem));
            }
        };
        let has_subgroups = self.path >= Some(GpuPath::Subgroup);
        Ok(ShaderOptions { has_subgroups, ..*known.get_or_init(|| options) })
    }

    /// Whether it computes rightly in this precision.
    pub(in crate::engine) fn has_precision(&self, precision: Precision) -> bool {
        self.options(precision).is_ok()
    }

    /// Whether its shaders take the driver's own `exp2` in `f32`, and not a polynomial.
    pub(in crate::engine) fn has_builtin_exp2(&self) -> Result<bool> {
        Ok(self.options(Precision::F32)?.has_fast_exp)
    }

    /// Any fault that a self-test finds. The test runs once under each name.
    pub(in crate::engine) fn self_test(
        &self,
        name: String,
        test: impl FnOnce() -> Result<Option<String>>,
    ) -> Result<Option<String>> {
        let known = || self.shared.self_tests.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(fault) = known().get(&name) {
            return Ok(fault.clone());
        }
        let fault = test()?;
        Ok(known().entry(name).or_insert(fault).clone())
    }

    /// Sets apart the driver's refusal of something optional, with its words, from a failure of the device.
    pub(in crate::engine) fn unless_refused<R>(
        &self,
        result: Result<R>,
    ) -> Result<Result<R, String>> {
        match result {
            Err(Error::Device(words)) if check_process().is_ok() && !self.is_lost() => {
                Ok(Err(words))
            }
            result => result.map(Ok),
        }
    }

    /// What it has chosen for a kind of job, in this run or an earlier one.
    pub(in crate::engine) fn choice(&self, job: &str) -> Option<String> {
        self.shared.cache.choice(job)
    }

    /// Makes a choice, and remembers it.
    pub(in crate::engine) fn choose(
        &self,
        job: String,
        choose: impl FnOnce() -> Result<String>,
    ) -> Result<String> {
        let started = Instant::now();
        let prepared = self.preparation_time();
        let choice = choose()?;
        let spent = started.elapsed().saturating_sub(self.preparation_time() - prepared);
        self.shared.choosing_nanos.fetch_add(spent.as_nanos() as u64, Ordering::Relaxed);
        self.shared.cache.remember(job, choice.clone());
        Ok(choice)
    }

    pub(super) fn limits(&self) -> DeviceLimits {
        let limits = self.device().limits();
        let bytes = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        let is_slow = matches!(self.adapter().kind, AdapterKind::Integrated | AdapterKind::Other);
        DeviceLimits {
            // Some APIs address a buffer's bytes in 32 bits.
            buffer_bytes: bytes.min(u32::MAX.into()) as usize,
            submission_work: if is_slow { 1 << 31 } else { 1 << 35 },
        }
    }

    /// The block size that it would use, if it can run the job.
    pub(in crate::engine) fn block_size(&self, extent: Extent) -> Option<usize> {
        extent.block(self.limits()).ok()
    }

    pub(super) fn geometry(&self, job: &EngineSpec) -> Result<Geometry> {
        let mut limits = self.limits();
        limits.submission_work /= job.encoding.kernel.cost();
        let takes_matrices = self.path == Some(GpuPath::Matrix) && job.suits_matrix_units();
        let matrix_side = self.adapter().matrix_side.filter(|_| takes_matrices);
        let mut shapes = self.shapes();
        // An emulation of matrix units takes seconds to compile each further tile.
        if matrix_side.is_some() && self.adapter().is_software && self.shapes.is_none() {
            shapes.queries = 1;
            shapes.span = 1;
        }
        Geometry::new(shapes, limits, job.extent(), matrix_side)
    }

    /// Whether the two would do a job with the very same dispatches.
    pub(in crate::engine) fn works_as(&self, other: &Self, job: &EngineSpec) -> bool {
        self.path == other.path && self.geometry(job).ok() == other.geometry(job).ok()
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
        let device = self.device().as_core().ok_or_else(|| self.lost())?;
        let started = Instant::now();
        loop {
            let timeout = Some(WAIT_SLICE);
            let wait = wgpu::wgt::PollType::Wait { submission_index: Some(submission), timeout };
            match device.poll(wait).map_err(|error| error.to_poll_error()) {
                Ok(_) => return Ok(()),
                Err(Some(wgpu::PollError::Timeout)) if self.shared.loss.get().is_none() => {}
                Err(_) => return Err(self.lost()),
            }
            if started.elapsed() > LONGEST_WAIT && !self.adapter().is_software {
                return Err(device_failure("it stopped answering"));
            }
        }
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
        check_process()?;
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

/// Refuses the GPU to a forked child, whose first wait would never end.
fn check_process() -> Result<()> {
    if OWNER.get().is_none_or(|&owner| owner == std::process::id()) {
        return Ok(());
    }
    Err(device_failure(
        "it was opened before this process was forked: spawn the process instead, or use the cpu engine",
    ))
}

impl fmt::Debug for Gpu {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Gpu({})", self.adapter())
    }
}
