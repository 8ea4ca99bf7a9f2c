//! Opening a GPU, compiling for it, and turning its failures into errors.

use std::{
    collections::HashMap,
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use serde::Serialize;

use super::Shapes;
use crate::{Error, Result};

/// A GPU that wgpu can see.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Adapter {
    /// The card's name.
    pub name: String,
    /// `vulkan`, `metal` or `dx12`.
    pub backend: String,
    /// The driver's name and version.
    pub driver: String,
    /// Whether it is an emulation on the CPU: right for checking, and far slower than the CPU engine.
    pub is_software: bool,
    /// Whether it can run [`Precision::F64`](crate::Precision::F64).
    pub has_f64: bool,
    /// Whether it can time its own work.
    pub has_timestamps: bool,
}

impl Adapter {
    /// Every adapter on this machine.
    pub fn all() -> Vec<Self> {
        let adapters = pollster::block_on(instance().enumerate_adapters(wgpu::Backends::PRIMARY));
        adapters.iter().map(|adapter| Self::new(adapter.get_info(), adapter.features())).collect()
    }

    fn new(info: wgpu::AdapterInfo, features: wgpu::Features) -> Self {
        Self {
            name: info.name,
            backend: info.backend.to_string(),
            driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
            is_software: info.device_type == wgpu::DeviceType::Cpu,
            has_f64: features.contains(wgpu::Features::SHADER_F64),
            has_timestamps: features.contains(wgpu::Features::TIMESTAMP_QUERY),
        }
    }
}

impl fmt::Display for Adapter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let software = if self.is_software { ", software" } else { "" };
        write!(formatter, "{} ({}{software})", self.name, self.backend)
    }
}

/// An open device, with the shaders compiled for it so far. Clones share both.
#[derive(Clone)]
pub struct Gpu {
    shared: Arc<Shared>,
    pub(crate) shapes: Shapes,
}

struct Shared {
    device: wgpu::Device,
    queue: wgpu::Queue,
    adapter: Adapter,
    pipelines: Mutex<HashMap<String, wgpu::ComputePipeline>>,
    compile_nanos: AtomicU64,
    has_failed: AtomicBool,
}

impl Gpu {
    /// The fastest adapter, opened once for the whole process, and again after a failure.
    ///
    /// `WGPU_ADAPTER_NAME`, a part of a name, chooses another adapter, and `WGPU_BACKEND` a backend.
    pub fn shared() -> Result<Self> {
        // Some drivers crash when devices are created on several threads.
        static OPEN: Mutex<Option<Gpu>> = Mutex::new(None);
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        match &*open {
            Some(gpu) if !gpu.shared.has_failed.load(Ordering::Relaxed) => Ok(gpu.clone()),
            _ => Ok(open.insert(Self::open()?).clone()),
        }
    }

    /// Runs on an application's own device, within its limits. Those on compute workgroups must be
    /// at least wgpu's defaults.
    pub fn from_wgpu(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        let adapter = Adapter::new(device.adapter_info(), device.features());
        let (pipelines, compile_nanos, has_failed) = Default::default();
        let shared =
            Arc::new(Shared { device, queue, adapter, pipelines, compile_nanos, has_failed });
        Self { shared, shapes: Shapes::default() }
    }

    /// The same device, with its work cut into other shapes.
    pub fn with_shapes(self, shapes: Shapes) -> Self {
        Self { shapes, ..self }
    }

    /// What the device is.
    pub fn adapter(&self) -> &Adapter {
        &self.shared.adapter
    }

    fn open() -> Result<Self> {
        let adapter = choose_adapter()?;
        let useful = wgpu::Features::SHADER_F64 | wgpu::Features::TIMESTAMP_QUERY;
        let descriptor = wgpu::DeviceDescriptor {
            required_features: adapter.features() & useful,
            required_limits: wgpu::Limits::default().or_worse_values_from(&adapter.limits()),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let (device, queue) =
            pollster::block_on(adapter.request_device(&descriptor)).map_err(failure)?;
        Ok(Self::from_wgpu(device, queue))
    }

    pub(super) fn device(&self) -> &wgpu::Device {
        &self.shared.device
    }

    pub(super) fn queue(&self) -> &wgpu::Queue {
        &self.shared.queue
    }

    /// The time that has gone into compiling shaders so far.
    pub(crate) fn compile_time(&self) -> Duration {
        Duration::from_nanos(self.shared.compile_nanos.load(Ordering::Relaxed))
    }

    /// The most bytes that a shader can see in one buffer.
    pub(super) fn buffer_limit(&self) -> usize {
        let limits = self.device().limits();
        limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(1 << 30) as usize
    }

    /// Runs calls to wgpu, which would otherwise report errors, and a lost device, by panicking.
    pub(super) fn guard<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        let scopes =
            [Internal, Validation, OutOfMemory].map(|it| self.device().push_error_scope(it));
        let result = catch_unwind(AssertUnwindSafe(work));
        let errors: Vec<_> =
            scopes.into_iter().rev().filter_map(|it| pollster::block_on(it.pop())).collect();
        let result = match (errors.first(), result) {
            (Some(error), _) => Err(failure(error)),
            (None, Err(_)) => Err(failure("the device was lost")),
            (None, Ok(result)) => result,
        };
        if matches!(result, Err(Error::Device(_))) {
            self.shared.has_failed.store(true, Ordering::Relaxed);
        }
        result
    }

    /// Compiles a shader, once. `has_foreign_code` is for one that includes a user's WGSL.
    pub(super) fn pipeline(
        &self,
        source: String,
        has_foreign_code: bool,
    ) -> Result<wgpu::ComputePipeline> {
        let mut pipelines = self.shared.pipelines.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pipeline) = pipelines.get(&source) {
            return Ok(pipeline.clone());
        }
        let started = Instant::now();
        let scope = self.device().push_error_scope(wgpu::ErrorFilter::Validation);
        let module = self.compile(&source, has_foreign_code);
        let pipeline = self.device().create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &module,
            entry_point: Some("main"),
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                // Every shader writes its workgroup memory before reading it.
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        });
        self.shared.compile_nanos.fetch_add(started.elapsed().as_nanos() as u64, Ordering::Relaxed);
        let Some(error) = pollster::block_on(scope.pop()) else {
            return Ok(pipelines.entry(source).or_insert(pipeline).clone());
        };
        match pollster::block_on(module.get_compilation_info()).messages.first() {
            Some(report) if has_foreign_code => {
                let problem = format!("its WGSL does not compile: {}", one_line(&report.message));
                Err(Error::setting("kernel", problem))
            }
            _ => Err(failure(error)),
        }
    }

    fn compile(&self, source: &str, has_foreign_code: bool) -> wgpu::ShaderModule {
        let source = wgpu::ShaderSource::Wgsl(source.into());
        let checks = wgpu::ShaderRuntimeChecks {
            force_loop_bounding: has_foreign_code,
            ..wgpu::ShaderRuntimeChecks::checked()
        };
        let descriptor = wgpu::ShaderModuleDescriptor { label: None, source };
        // SAFETY: only loop bounding is dropped, as it prevents unrolling, and that asks only that
        // loops end. Ours all count up to a fixed bound; a user's code keeps the check.
        #[allow(unsafe_code)]
        unsafe {
            self.device().create_shader_module_trusted(descriptor, checks)
        }
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Gpu({})", self.adapter())
    }
}

fn instance() -> wgpu::Instance {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.backends = wgpu::Backends::PRIMARY;
    wgpu::Instance::new(descriptor.with_env())
}

fn choose_adapter() -> Result<wgpu::Adapter> {
    let instance = instance();
    if let Ok(wanted) = std::env::var("WGPU_ADAPTER_NAME") {
        let adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
        let matches =
            |it: &wgpu::Adapter| it.get_info().name.to_lowercase().contains(&wanted.to_lowercase());
        let unknown = || failure(format!("no adapter matches WGPU_ADAPTER_NAME={wanted}"));
        return adapters.into_iter().find(matches).ok_or_else(unknown);
    }
    let power_preference = wgpu::PowerPreference::HighPerformance;
    let options = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
    pollster::block_on(instance.request_adapter(&options)).map_err(|_| Error::NoAdapter)
}

pub(super) fn failure(cause: impl fmt::Display) -> Error {
    Error::Device(one_line(&cause.to_string()))
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
