//! Carries batches of work to the device, and their results back, through buffers that it reuses.
//!
//! The host waits only for a batch that it needs, or for the oldest when too many are under way.
//! The device always has the later ones to work on.

use std::collections::VecDeque;

use futures_intrusive::channel::shared::{OneshotReceiver, oneshot_channel};
use wgpu::{BindGroup, Buffer, BufferUsages as Usage, MapMode};

use super::{
    Gpu,
    compiler::{Program, shared_layout},
};
use crate::{
    Result,
    engine::profiler::{ProfiledStep, Profiler},
    error::device_failure,
};

/// The alignment of a dispatch's parameters that every device accepts.
pub(super) const PARAMS_STRIDE: usize = 256;
const MAX_UNDER_WAY: usize = 4;
/// The most dispatches in a submission, each of which may take two timestamps.
const MAX_DISPATCHES: usize = 1024;
/// A download begins with the count of completed passes.
const HEADER: usize = 8;

/// Work, with all that it reads from the host.
pub(super) struct CommandBatch<'a> {
    pub params: &'a [u8],
    pub upload: &'a [u8],
    pub result_bytes: usize,
    pub commands: &'a [GpuCommand],
    /// What ends each compute pass, and the count that it keeps.
    pub count_pass: &'a Dispatch,
    pub completed: &'a Buffer,
}

pub(super) enum GpuCommand {
    Dispatch(Dispatch),
    /// Copies all of one buffer to the start of another.
    Copy {
        from: Buffer,
        to: Buffer,
    },
    /// Copies bytes of the upload to a buffer.
    Write {
        from: usize,
        to: Buffer,
        offset: usize,
        len: usize,
    },
}

pub(super) struct Dispatch {
    pub program: Program,
    pub buffers: BindGroup,
    /// Its offset among the batch's parameters.
    pub params: u32,
    pub groups: usize,
    /// About how many operations it takes.
    pub work: usize,
    pub stage: ProfiledStep,
}

/// Every call must be made inside [`Gpu::guard`].
pub(super) struct Submitter {
    gpu: Gpu,
    profiler: Profiler,
    /// Group 0 on the device: the parameters, the upload and the results.
    shared: Option<([Buffer; 3], BindGroup)>,
    /// One set of timestamps, since Metal allows few, and the buffer that it is resolved to.
    stamps: Option<(wgpu::QuerySet, Buffer)>,
    /// The compute passes that have been submitted.
    passes: u32,
    under_way: VecDeque<InFlight>,
    spare: Vec<Staging>,
    /// Results that have come back and not been taken.
    arrived: VecDeque<u8>,
}

/// The host's ends of a batch. While they are spare, `up` is mapped.
struct Staging {
    up: Buffer,
    down: Buffer,
}

struct InFlight {
    staging: Staging,
    submission: u64,
    passes: u32,
    result_bytes: usize,
    /// Of the dispatches whose timestamps follow the results.
    timed: Vec<ProfiledStep>,
    /// Whether each of its buffers has been mapped.
    mapped: [OneshotReceiver<bool>; 2],
}

impl Submitter {
    pub fn new(gpu: &Gpu, profiler: Profiler) -> Self {
        let gpu = gpu.clone();
        let mut submitter = Self {
            gpu,
            profiler,
            shared: None,
            stamps: None,
            passes: 0,
            under_way: VecDeque::new(),
            spare: Vec::new(),
            arrived: VecDeque::new(),
        };
        if submitter.profiler.is_timing() && submitter.gpu.adapter().has_timestamps {
            let ty = wgpu::QueryType::Timestamp;
            let count = 2 * MAX_DISPATCHES as u32;
            let set = submitter.gpu.device().create_query_set(&wgpu::QuerySetDescriptor {
                label: None,
                ty,
                count,
            });
            let resolved =
                submitter.allocate(8 * count as usize, Usage::QUERY_RESOLVE | Usage::COPY_SRC);
            submitter.stamps = Some((set, resolved));
        }
        submitter
    }

    pub fn allocate(&self, bytes: usize, usage: Usage) -> Buffer {
        self.profiler.count(|counts| counts.buffers += 1);
        let size = bytes as u64;
        let mapped_at_creation = usage.contains(Usage::MAP_WRITE);
        self.gpu.device().create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation,
        })
    }

    pub fn bind<'a>(
        &self,
        layout: &wgpu::BindGroupLayout,
        buffers: impl IntoIterator<Item = wgpu::BufferBinding<'a>>,
    ) -> BindGroup {
        self.profiler.count(|counts| counts.bind_groups += 1);
        let entry = |(binding, buffer)| wgpu::BindGroupEntry {
            binding,
            resource: wgpu::BindingResource::Buffer(buffer),
        };
        let entries: Vec<_> = (0..).zip(buffers).map(entry).collect();
        self.gpu.device().create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries: &entries,
        })
    }

    /// Sends a batch, in submissions that are short enough for any driver's watchdog.
    pub fn send(&mut self, batch: &CommandBatch<'_>) -> Result<()> {
        let CommandBatch { params, upload, result_bytes, commands, .. } = *batch;
        let stamp_bytes = if self.stamps.is_some() { 16 * commands.len() } else { 0 };
        let staging =
            self.staging(params.len() + upload.len(), HEADER + result_bytes + stamp_bytes)?;
        let mut view = staging.up.get_mapped_range_mut(..).map_err(device_failure)?;
        view.slice(..params.len()).copy_from_slice(params);
        view.slice(params.len()..params.len() + upload.len()).copy_from_slice(upload);
        drop(view);
        staging.up.unmap();

        let ([to_params, to_feed, results], shared) =
            self.shared([params.len(), upload.len(), result_bytes]);
        let mut rest = commands;
        let mut timed = Vec::new();
        let mut submission = 0;
        while !rest.is_empty() {
            let mut encoder = self.gpu.device().create_command_encoder(&Default::default());
            if rest.len() == commands.len() {
                copy(&mut encoder, (&staging.up, 0), (&to_params, 0), params.len());
                copy(&mut encoder, (&staging.up, params.len()), (&to_feed, 0), upload.len());
            }
            let next = rest.split_off(..self.affordable(rest)).unwrap_or_default();
            let (passes, stages) = self.encode(&mut encoder, next, batch, &shared, &staging.up);
            if let Some((set, resolved)) = self.stamps.as_ref().filter(|_| passes > 0) {
                encoder.resolve_query_set(set, 0..2 * stages.len() as u32, resolved, 0);
                let place = HEADER + result_bytes + 16 * timed.len();
                copy(&mut encoder, (resolved, 0), (&staging.down, place), 16 * stages.len());
                timed.extend(stages);
            }
            if rest.is_empty() {
                copy(&mut encoder, (batch.completed, 0), (&staging.down, 0), size_of::<u32>());
                copy(&mut encoder, (&results, 0), (&staging.down, HEADER), result_bytes);
            }
            self.profiler.count(|counts| counts.submissions += 1);
            submission = self.gpu.submit(&encoder.finish())?;
            self.passes = self.passes.wrapping_add(passes);
        }

        let mapped = [map(&staging.up, MapMode::Write), map(&staging.down, MapMode::Read)];
        self.profiler.count(|counts| counts.readbacks += 1);
        let passes = self.passes;
        self.under_way.push_back(InFlight {
            staging,
            submission,
            passes,
            result_bytes,
            timed,
            mapped,
        });
        Ok(())
    }

    /// Whether this many bytes of results have been sent for.
    pub fn expects(&self, bytes: usize) -> bool {
        self.arrived.len() + self.under_way.iter().map(|sent| sent.result_bytes).sum::<usize>()
            >= bytes
    }

    /// Fills `bytes` with the next results, and waits for no later ones.
    pub fn take(&mut self, bytes: &mut [u8]) -> Result<()> {
        while self.arrived.len() < bytes.len() && !self.under_way.is_empty() {
            self.receive()?;
        }
        std::io::Read::read_exact(&mut self.arrived, bytes).map_err(device_failure)
    }

    fn receive(&mut self) -> Result<()> {
        let Some(sent) = self.under_way.pop_front() else { return Ok(()) };
        self.profiler.count(|counts| counts.drains += u64::from(self.under_way.is_empty()));
        self.gpu.wait(sent.submission)?;
        // On a shared device another thread's wait may be the one that runs the callbacks.
        if sent.mapped.iter().any(|channel| pollster::block_on(channel.receive()) != Some(true)) {
            return Err(self.gpu.lost());
        }
        let view = sent.staging.down.get_mapped_range(..).map_err(device_failure)?;
        if bytemuck::pod_read_unaligned::<u32>(&view[..size_of::<u32>()]) != sent.passes {
            return Err(device_failure("some of its work never completed"));
        }
        let (results, stamps) = view[HEADER..].split_at(sent.result_bytes);
        self.arrived.extend(results);
        for (&stage, stamps) in sent.timed.iter().zip(stamps.chunks(16)) {
            let [start, end]: [u64; 2] = bytemuck::pod_read_unaligned(stamps);
            self.profiler
                .add_time(stage, end.saturating_sub(start) as f64 * self.gpu.seconds_per_tick());
        }
        drop(view);
        sent.staging.down.unmap();
        self.spare.push(sent.staging);
        Ok(())
    }

    fn staging(&mut self, up_bytes: usize, down_bytes: usize) -> Result<Staging> {
        if self.under_way.len() == MAX_UNDER_WAY {
            self.receive()?;
        }
        let (up, down) = self.spare.pop().map(|staging| (staging.up, staging.down)).unzip();
        Ok(Staging {
            up: self.at_least(up, up_bytes, usize::MAX, Usage::MAP_WRITE | Usage::COPY_SRC),
            down: self.at_least(down, down_bytes, usize::MAX, Usage::MAP_READ | Usage::COPY_DST),
        })
    }

    /// Group 0, with buffers of at least these sizes.
    fn shared(&mut self, bytes: [usize; 3]) -> ([Buffer; 3], BindGroup) {
        let (old, group) = self.shared.take().unzip();
        let limit = self.gpu.limits().buffer_bytes;
        let kinds = [
            (usize::MAX, Usage::UNIFORM | Usage::COPY_DST),
            (limit, Usage::STORAGE | Usage::COPY_DST),
            (limit, Usage::STORAGE | Usage::COPY_SRC),
        ];
        let buffers: [Buffer; 3] = std::array::from_fn(|it| {
            self.at_least(
                old.as_ref().map(|old| old[it].clone()),
                bytes[it],
                kinds[it].0,
                kinds[it].1,
            )
        });
        let group = group.filter(|_| old.as_ref() == Some(&buffers)).unwrap_or_else(|| {
            let mut bindings = buffers.each_ref().map(Buffer::as_entire_buffer_binding);
            bindings[0].size = wgpu::BufferSize::new(PARAMS_STRIDE as u64);
            self.bind(&shared_layout(self.gpu.device()), bindings)
        });
        self.shared.insert((buffers, group)).clone()
    }

    /// The same buffer if it is large enough, and else one with room to spare.
    fn at_least(&self, old: Option<Buffer>, bytes: usize, most: usize, usage: Usage) -> Buffer {
        let roomy = (bytes + bytes / 4).max(1 << 14).next_power_of_two().min(most);
        old.filter(|old| old.size() >= bytes as u64).unwrap_or_else(|| self.allocate(roomy, usage))
    }

    /// How many of these commands make one submission.
    fn affordable(&self, commands: &[GpuCommand]) -> usize {
        let mut left = self.gpu.limits().submission_work;
        let fits = |command: &&GpuCommand| {
            let work = command.as_dispatch().map_or(0, |dispatch| dispatch.work);
            left.checked_sub(work).inspect(|&rest| left = rest).is_some()
        };
        commands.iter().take(MAX_DISPATCHES).take_while(fits).count().max(1)
    }

    /// Records the commands. It returns how many compute passes they took, and the stages of the
    /// dispatches that it timed, each of which has a pass to itself.
    fn encode(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        commands: &[GpuCommand],
        batch: &CommandBatch<'_>,
        shared: &BindGroup,
        up: &Buffer,
    ) -> (u32, Vec<ProfiledStep>) {
        let mut passes = 0;
        let mut stages = Vec::new();
        let share_a_pass = |a: &GpuCommand, b: &GpuCommand| {
            self.stamps.is_none() && a.as_dispatch().and(b.as_dispatch()).is_some()
        };
        for run in commands.chunk_by(share_a_pass) {
            match &run[0] {
                GpuCommand::Copy { from, to } => {
                    copy(encoder, (from, 0), (to, 0), from.size() as usize)
                }
                GpuCommand::Write { from, to, offset, len } => {
                    copy(encoder, (up, batch.params.len() + from), (to, *offset), *len);
                }
                GpuCommand::Dispatch(first) => {
                    let timed =
                        self.stamps.as_ref().map(|(set, _)| wgpu::ComputePassTimestampWrites {
                            query_set: set,
                            beginning_of_pass_write_index: Some(2 * passes),
                            end_of_pass_write_index: Some(2 * passes + 1),
                        });
                    stages.extend(timed.as_ref().map(|_| first.stage));
                    let descriptor =
                        wgpu::ComputePassDescriptor { label: None, timestamp_writes: timed };
                    let mut pass = encoder.begin_compute_pass(&descriptor);
                    // On Metal each pass is a command buffer of its own, which may fail alone.
                    for dispatch in
                        run.iter().filter_map(GpuCommand::as_dispatch).chain([batch.count_pass])
                    {
                        dispatch.encode(&mut pass, shared);
                    }
                    self.profiler.count(|counts| counts.dispatches += run.len() as u64 + 1);
                    passes += 1;
                }
            }
        }
        (passes, stages)
    }
}

impl GpuCommand {
    fn as_dispatch(&self) -> Option<&Dispatch> {
        if let Self::Dispatch(dispatch) = self { Some(dispatch) } else { None }
    }
}

impl Dispatch {
    /// `GRID_WIDTH` of `shaders/common.wgsl`.
    const GRID_WIDTH: usize = 1 << 15;

    fn encode(&self, pass: &mut wgpu::ComputePass<'_>, shared: &BindGroup) {
        pass.set_pipeline(&self.program.pipeline);
        pass.set_bind_group(0, shared, &[self.params]);
        pass.set_bind_group(1, &self.buffers, &[]);
        let x = self.groups.min(Self::GRID_WIDTH);
        let y = self.groups.div_ceil(Self::GRID_WIDTH);
        pass.dispatch_workgroups(x as u32, y as u32, 1);
    }
}

/// Asks for a buffer to be mapped. The channel tells whether it was.
fn map(buffer: &Buffer, mode: MapMode) -> OneshotReceiver<bool> {
    let (sender, receiver) = oneshot_channel();
    buffer.map_async(mode, .., move |result| sender.send(result.is_ok()).unwrap_or_default());
    receiver
}

fn copy(
    encoder: &mut wgpu::CommandEncoder,
    from: (&Buffer, usize),
    to: (&Buffer, usize),
    bytes: usize,
) {
    if bytes > 0 {
        encoder.copy_buffer_to_buffer(from.0, from.1 as u64, to.0, to.1 as u64, bytes as u64);
    }
}

#[cfg(test)]
impl Submitter {
    /// As if a watchdog had dropped one pass and reported success.
    pub fn lose_a_pass(&mut self) {
        self.passes += 1;
    }
}
