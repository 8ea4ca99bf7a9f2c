//! Sends work to the device in short submissions, and brings results back without stalling it.

use std::collections::VecDeque;

use bytemuck::Pod;
use futures_intrusive::channel::shared::{OneshotReceiver, oneshot_channel};
use wgpu::{Buffer, BufferUsages, ComputePipeline};

use super::{
    Gpu,
    device::failure,
    geometry::SUBMISSION_WORK,
    shaders::{self, Params},
};
use crate::{
    Result,
    engine::probe::{Probe, Stage},
};

/// The most dispatches in a submission; each has its own slot for [`Params`].
const MAX_DISPATCHES: usize = 32;
/// The alignment of those slots that every device accepts.
const PARAMS_STRIDE: usize = 256;
/// How many read-backs may be under way before the host waits for the oldest.
const IN_FLIGHT: usize = 3;

/// A compiled shader, and the step of the algorithm that it belongs to.
pub(super) struct Program {
    pub pipeline: ComputePipeline,
    pub stage: Stage,
}

/// A queue of dispatches. Every call must be made inside [`Gpu::guard`].
pub(super) struct Recorder {
    gpu: Gpu,
    probe: Probe,
    pending: Vec<Dispatch>,
    pending_work: usize,
    params: Buffer,
    /// How many submissions have been sent, and how many the device has seen through.
    submitted: u32,
    completed: Buffer,
    tally: (ComputePipeline, wgpu::BindGroup),
    readbacks: VecDeque<Readback>,
    timings: Vec<(Vec<Stage>, Buffer)>,
}

struct Dispatch {
    pipeline: ComputePipeline,
    bindings: wgpu::BindGroup,
    params: Params,
    groups: [u32; 3],
    stage: Stage,
}

struct Readback {
    /// The data, then the count of completed submissions.
    staging: Buffer,
    submitted: u32,
    submission: Option<wgpu::SubmissionIndex>,
    mapped: OneshotReceiver<Result<(), wgpu::BufferAsyncError>>,
}

impl Recorder {
    pub fn new(gpu: &Gpu, probe: Probe) -> Result<Self> {
        let uniform = BufferUsages::UNIFORM | BufferUsages::COPY_DST;
        let completed = storage::<u32>(gpu, 1);
        let pipeline = gpu.pipeline(shaders::TALLY.to_owned(), false)?;
        let bindings = bind(gpu, &pipeline, [completed.as_entire_binding()]);
        Ok(Self {
            gpu: gpu.clone(),
            probe,
            pending: Vec::new(),
            pending_work: 0,
            params: allocate(gpu, MAX_DISPATCHES * PARAMS_STRIDE, uniform),
            submitted: 0,
            completed,
            tally: (pipeline, bindings),
            readbacks: VecDeque::new(),
            timings: Vec::new(),
        })
    }

    /// Queues a dispatch of about `work` operations. `buffers` are its bindings from 1 on.
    pub fn dispatch(
        &mut self,
        program: &Program,
        params: Params,
        buffers: &[&Buffer],
        groups: [usize; 3],
        work: usize,
    ) {
        if self.pending.len() == MAX_DISPATCHES || self.pending_work + work > SUBMISSION_WORK {
            self.flush();
        }
        let slot = wgpu::BindingResource::Buffer(wgpu::BufferBinding {
            buffer: &self.params,
            offset: (self.pending.len() * PARAMS_STRIDE) as u64,
            size: wgpu::BufferSize::new(PARAMS_STRIDE as u64),
        });
        let resources = [slot].into_iter().chain(buffers.iter().map(|it| it.as_entire_binding()));
        let bindings = bind(&self.gpu, &program.pipeline, resources);
        let (pipeline, stage) = (program.pipeline.clone(), program.stage);
        self.pending.push(Dispatch {
            pipeline,
            bindings,
            params,
            groups: groups.map(|n| n as u32),
            stage,
        });
        self.pending_work += work;
    }

    /// Uploads `values` from element `offset` on, after all that has been queued.
    pub fn write<T: Pod>(&mut self, buffer: &Buffer, offset: usize, values: &[T]) {
        // An upload lands before the whole of the next submission.
        self.flush();
        let offset = (offset * size_of::<T>()) as u64;
        self.gpu.queue().write_buffer(buffer, offset, bytemuck::cast_slice(values));
    }

    /// Copies all of one buffer to the start of another.
    pub fn copy(&mut self, from: &Buffer, to: &Buffer) {
        self.submit(|encoder, _| encoder.copy_buffer_to_buffer(from, 0, to, 0, from.size()));
    }

    /// Starts to bring back the first `len` elements of a buffer.
    pub fn request<T>(&mut self, buffer: &Buffer, len: usize) {
        let bytes = len * size_of::<T>();
        let staging = staging(&self.gpu, bytes + size_of::<u32>());
        let submission = self.submit(|encoder, completed| {
            encoder.copy_buffer_to_buffer(buffer, 0, &staging, 0, bytes as u64);
            encoder.copy_buffer_to_buffer(completed, 0, &staging, bytes as u64, completed.size());
        });
        let (sender, mapped) = oneshot_channel();
        staging.map_async(wgpu::MapMode::Read, .., move |result| drop(sender.send(result)));
        self.readbacks.push_back(Readback {
            staging,
            submitted: self.submitted,
            submission,
            mapped,
        });
        self.probe.record(|tally| tally.readbacks += 1);
    }

    /// Whether the oldest request should be received before more work is queued.
    pub fn is_far_ahead(&self) -> bool {
        self.readbacks.len() > IN_FLIGHT
    }

    /// Waits for the oldest request, if there is one.
    pub fn receive<T: Pod>(&mut self) -> Result<Option<Vec<T>>> {
        let Some(readback) = self.readbacks.pop_front() else { return Ok(None) };
        let lost = || failure("the device was lost");
        let submission_index = Some(readback.submission.ok_or_else(lost)?);
        let wait = wgpu::PollType::Wait { submission_index, timeout: None };
        self.gpu.device().poll(wait).map_err(failure)?;
        // On a shared device another thread's poll may be the one that runs the callback.
        pollster::block_on(readback.mapped.receive()).and_then(Result::ok).ok_or_else(lost)?;
        let bytes = readback.staging.get_mapped_range(..).map_err(failure)?;
        let (values, completed) = bytes.split_at(bytes.len() - size_of::<u32>());
        if bytemuck::pod_read_unaligned::<u32>(completed) != readback.submitted {
            return Err(failure("some of its work never completed"));
        }
        Ok(Some(bytemuck::pod_collect_to_vec(values)))
    }

    /// Brings back the first `len` elements of a buffer, when nothing else is under way.
    pub fn read<T: Pod>(&mut self, buffer: &Buffer, len: usize) -> Result<Vec<T>> {
        self.request::<T>(buffer, len);
        Ok(self.receive()?.unwrap_or_default())
    }

    /// Hands the device's own timings to the probe.
    pub fn report_timings(&mut self) -> Result<()> {
        let seconds_per_tick = 1e-9 * f64::from(self.gpu.queue().get_timestamp_period());
        for (stages, stamps) in std::mem::take(&mut self.timings) {
            let ticks: Vec<u64> = self.read(&stamps, 2 * stages.len())?;
            self.probe.record(|tally| {
                tally.readbacks -= 1;
                for (stage, ticks) in stages.iter().zip(ticks.chunks(2)) {
                    let elapsed = ticks[1].saturating_sub(ticks[0]) as f64;
                    tally.seconds[*stage as usize] += elapsed * seconds_per_tick;
                }
            });
        }
        Ok(())
    }

    fn flush(&mut self) {
        if !self.pending.is_empty() {
            self.submit(|_, _| {});
        }
    }

    /// Submits the queued dispatches, the tally, and then whatever `copies` records.
    fn submit(
        &mut self,
        copies: impl FnOnce(&mut wgpu::CommandEncoder, &Buffer),
    ) -> Option<wgpu::SubmissionIndex> {
        let pending = std::mem::take(&mut self.pending);
        let mut params = vec![0; pending.len() * PARAMS_STRIDE];
        for (slot, dispatch) in params.chunks_mut(PARAMS_STRIDE).zip(&pending) {
            slot[..size_of::<Params>()].copy_from_slice(bytemuck::bytes_of(&dispatch.params));
        }
        self.gpu.queue().write_buffer(&self.params, 0, &params);

        let mut encoder = self.gpu.device().create_command_encoder(&Default::default());
        let is_timed =
            self.probe.is_on() && self.gpu.adapter().has_timestamps && !pending.is_empty();
        if is_timed {
            self.encode_timed(&mut encoder, &pending);
        }
        let mut pass = encoder.begin_compute_pass(&Default::default());
        if !is_timed {
            pending.iter().for_each(|dispatch| dispatch.encode(&mut pass));
        }
        pass.set_pipeline(&self.tally.0);
        pass.set_bind_group(0, &self.tally.1, &[]);
        pass.dispatch_workgroups(1, 1, 1);
        drop(pass);
        copies(&mut encoder, &self.completed);

        self.probe.record(|tally| tally.dispatches += pending.len() as u64 + 1);
        (self.pending_work, self.submitted) = (0, self.submitted.wrapping_add(1));
        self.gpu.queue().submit([encoder.finish()])
    }

    /// Gives each dispatch a pass of its own, between two timestamps.
    fn encode_timed(&mut self, encoder: &mut wgpu::CommandEncoder, dispatches: &[Dispatch]) {
        let (ty, count) = (wgpu::QueryType::Timestamp, 2 * dispatches.len() as u32);
        let set = self.gpu.device().create_query_set(&wgpu::QuerySetDescriptor {
            label: None,
            ty,
            count,
        });
        for (index, dispatch) in (0..).zip(dispatches) {
            let timestamp_writes = Some(wgpu::ComputePassTimestampWrites {
                query_set: &set,
                beginning_of_pass_write_index: Some(2 * index),
                end_of_pass_write_index: Some(2 * index + 1),
            });
            let descriptor = wgpu::ComputePassDescriptor { label: None, timestamp_writes };
            dispatch.encode(&mut encoder.begin_compute_pass(&descriptor));
        }
        let usage = BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC;
        let stamps = allocate(&self.gpu, count as usize * size_of::<u64>(), usage);
        encoder.resolve_query_set(&set, 0..count, &stamps, 0);
        self.timings.push((dispatches.iter().map(|dispatch| dispatch.stage).collect(), stamps));
    }
}

impl Dispatch {
    fn encode(&self, pass: &mut wgpu::ComputePass<'_>) {
        let [x, y, z] = self.groups;
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
        pass.dispatch_workgroups(x, y, z);
    }
}

/// A zeroed buffer of `len` elements, for shaders to use.
pub(super) fn storage<T>(gpu: &Gpu, len: usize) -> Buffer {
    let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
    allocate(gpu, len * size_of::<T>(), usage)
}

fn staging(gpu: &Gpu, bytes: usize) -> Buffer {
    allocate(gpu, bytes, BufferUsages::MAP_READ | BufferUsages::COPY_DST)
}

fn allocate(gpu: &Gpu, bytes: usize, usage: BufferUsages) -> Buffer {
    let size = bytes as u64;
    gpu.device().create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size,
        usage,
        mapped_at_creation: false,
    })
}

fn bind<'a>(
    gpu: &Gpu,
    pipeline: &ComputePipeline,
    resources: impl IntoIterator<Item = wgpu::BindingResource<'a>>,
) -> wgpu::BindGroup {
    let entry = |(binding, resource)| wgpu::BindGroupEntry { binding, resource };
    let entries: Vec<_> = (0..).zip(resources).map(entry).collect();
    let layout = pipeline.get_bind_group_layout(0);
    gpu.device().create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &layout,
        entries: &entries,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_never_completed_is_an_error() {
        let gpu = Gpu::shared().unwrap();
        let mut recorder = Recorder::new(&gpu, Probe::default()).unwrap();
        let buffer = storage::<f32>(&gpu, 4);
        assert_eq!(recorder.read::<f32>(&buffer, 4).unwrap(), [0.0; 4]);
        // As if a watchdog had dropped one submission and reported success.
        recorder.submitted += 1;
        let error = recorder.read::<f32>(&buffer, 4).unwrap_err();
        assert_eq!(error.to_string(), "the GPU failed: some of its work never completed");
    }
}
