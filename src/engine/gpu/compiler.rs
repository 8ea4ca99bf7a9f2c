//! Turns WGSL into pipelines, once for each device.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use wgpu::{BindGroupLayout, BufferBindingType, Device};

use super::{
    cache::Cache,
    shaders::{Shader, ShaderSource},
};
use crate::{Result, error::device_failure};

/// A compiled shader.
pub(super) type Program = Arc<Compiled>;

pub(super) struct Compiled {
    pub shader: Shader,
    pub pipeline: wgpu::ComputePipeline,
    /// Of its own buffers, which are group 1.
    pub layout: BindGroupLayout,
}

pub(super) struct Compiler {
    programs: Mutex<HashMap<String, Program>>,
    nanos: AtomicU64,
    /// The driver's own compiled forms, where it gives them out, and whether they have grown.
    pipelines: Option<wgpu::PipelineCache>,
    has_news: AtomicBool,
}

impl Compiler {
    pub fn new(device: &Device, cache: &Cache) -> Self {
        let pipelines = device.features().contains(wgpu::Features::PIPELINE_CACHE).then(|| {
            let data = cache.pipelines();
            let descriptor = wgpu::PipelineCacheDescriptor {
                label: None,
                data: data.as_deref(),
                fallback: true,
            };
            // SAFETY: the data must have come from `get_data`. The cache holds nothing else under this
            // name, and checks it against a hash. wgpu discards that of another driver.
            #[allow(unsafe_code)]
            unsafe {
                device.create_pipeline_cache(&descriptor)
            }
        });
        Self {
            programs: Mutex::default(),
            nanos: AtomicU64::default(),
            pipelines,
            has_news: AtomicBool::default(),
        }
    }

    /// Stores any pipelines that have been compiled since the last call.
    pub fn keep_in(&self, cache: &Cache) {
        if self.has_news.swap(false, Ordering::Relaxed)
            && let Some(data) = self.pipelines.as_ref().and_then(wgpu::PipelineCache::get_data)
        {
            cache.keep_pipelines(&data);
        }
    }

    pub fn time_spent(&self) -> Duration {
        Duration::from_nanos(self.nanos.load(Ordering::Relaxed))
    }

    pub fn compile(&self, device: &Device, source: ShaderSource) -> Result<Program> {
        let mut programs = self.programs.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(program) = programs.get(&source.wgsl) {
            return Ok(program.clone());
        }
        let started = Instant::now();
        let scope = device.push_error_scope(wgpu::ErrorFilter::Validation);
        let own = source
            .shader
            .writes()
            .iter()
            .map(|&writes| BufferBindingType::Storage { read_only: !writes });
        let layout = layout_of(device, own);
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                label: None,
                bind_group_layouts: &[Some(&shared_layout(device)), Some(&layout)],
                immediate_size: 0,
            })),
            module: &module(device, &source),
            entry_point: Some("main"),
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                // Every shader writes its workgroup memory before reading it.
                zero_initialize_workgroup_memory: false,
            },
            cache: self.pipelines.as_ref(),
        });
        self.has_news.store(true, Ordering::Relaxed);
        self.nanos.fetch_add(started.elapsed().as_nanos() as u64, Ordering::Relaxed);
        if let Some(error) = pollster::block_on(scope.pop()) {
            return Err(device_failure(error));
        }
        let program = Arc::new(Compiled { shader: source.shader, pipeline, layout });
        Ok(programs.entry(source.wgsl).or_insert(program).clone())
    }
}

/// Of group 0, which `shaders/common.wgsl` declares.
pub(super) fn shared_layout(device: &Device) -> BindGroupLayout {
    let [upload, results] = [true, false].map(|read_only| BufferBindingType::Storage { read_only });
    layout_of(device, [BufferBindingType::Uniform, upload, results])
}

fn layout_of(
    device: &Device,
    buffers: impl IntoIterator<Item = BufferBindingType>,
) -> BindGroupLayout {
    let entry = |(binding, ty)| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer {
            ty,
            has_dynamic_offset: ty == BufferBindingType::Uniform,
            min_binding_size: None,
        },
        count: None,
    };
    let entries: Vec<_> = (0..).zip(buffers).map(entry).collect();
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
        label: None,
        entries: &entries,
    })
}

fn module(device: &Device, source: &ShaderSource) -> wgpu::ShaderModule {
    let checks = wgpu::ShaderRuntimeChecks {
        bounds_checks: source.needs.bounds_checks,
        force_loop_bounding: source.needs.loop_bounding,
        int_div_checks: source.needs.division_checks,
        ..wgpu::ShaderRuntimeChecks::checked()
    };
    let source = wgpu::ShaderSource::Wgsl(source.wgsl.as_str().into());
    // SAFETY: the checks would stand in the inner loops, and without them a shader must keep within
    // its buffers, end its loops and never divide by 0. Ours count up to bounds from the host, which
    // sizes the buffers by the same numbers and dispatches no empty step. A user's code keeps each
    // check that `snippet` finds it to need.
    #[allow(unsafe_code)]
    unsafe {
        device.create_shader_module_trusted(
            wgpu::ShaderModuleDescriptor { label: None, source },
            checks,
        )
    }
}
