//! Gathers dispatches, and the numbers that they read and return, into batches.

use std::collections::HashMap;

use bytemuck::Pod;
use wgpu::{BindGroup, Buffer, BufferUsages as Usage};

use super::{
    Gpu,
    compiler::Program,
    geometry::Geometry,
    params::{CountPass, ShaderParams},
    shaders::{Shader, ShaderOptions, THREADS},
    submitter::{CommandBatch, Dispatch, GpuCommand, PARAMS_STRIDE, Submitter},
};
use crate::{
    Result,
    engine::{
        Precision,
        blocked::EngineSpec,
        profiler::{ProfiledStep, Profiler},
    },
    simd::Real,
};

/// A batch is sent once it has about this many numbers either way, or this many commands.
const BATCH_VALUES: usize = 1 << 21;
const BATCH_COMMANDS: usize = 4096;

/// The batch that is being packed. Every call must be made inside [`Gpu::guard`].
pub(super) struct Recorder<T> {
    pub gpu: Gpu,
    pub options: ShaderOptions,
    submitter: Submitter,
    programs: HashMap<Shader, Program>,
    bind_groups: HashMap<(Shader, Vec<Buffer>), BindGroup>,
    completed: Buffer,
    params: Vec<u8>,
    /// The first `sent` are this batch's. The rest are kept, to spare clearing them again.
    upload: Vec<T>,
    sent: usize,
    results: usize,
    commands: Vec<GpuCommand>,
}

/// How large a dispatch is.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub groups: usize,
    /// About how many operations it takes.
    pub work: usize,
}

impl Size {
    /// Of a step without a tile that has this many threads, and little work in each.
    pub fn threads(threads: usize) -> Self {
        Self { groups: threads.div_ceil(THREADS), work: 64 * threads }
    }
}

impl<T: Real> Recorder<T> {
    pub fn new(gpu: &Gpu, profiler: Profiler) -> Result<Self> {
        Ok(Self::with_options(gpu, gpu.options(Precision::of::<T>())?, profiler))
    }

    pub fn with_options(gpu: &Gpu, options: ShaderOptions, profiler: Profiler) -> Self {
        let submitter = Submitter::new(gpu, profiler);
        Self {
            gpu: gpu.clone(),
            options,
            completed: submitter.allocate(size_of::<u32>(), Usage::STORAGE | Usage::COPY_SRC),
            submitter,
            programs: HashMap::new(),
            bind_groups: HashMap::new(),
            params: Vec::new(),
            upload: Vec::new(),
            sent: 0,
            results: 0,
            commands: Vec::new(),
        }
    }

    /// Compiles a step that computes this job's kernel values.
    pub fn tiled_program(
        &self,
        shader: Shader,
        job: &EngineSpec,
        geometry: &Geometry,
    ) -> Result<Program> {
        self.gpu.compile(shader.tiled_source(self.options, &job.encoding, geometry)?)
    }

    /// The most numbers that a buffer may hold.
    pub fn capacity(&self) -> usize {
        self.gpu.limits().buffer_bytes / size_of::<T>()
    }

    /// How many items of `width` numbers to send or fetch at a time.
    pub fn items_at_once(&self, width: usize) -> usize {
        (self.capacity().min(BATCH_VALUES) / width).max(1)
    }

    /// A zeroed buffer of `len` numbers, for shaders to use.
    pub fn storage(&mut self, len: usize) -> Buffer {
        // A new buffer mostly replaces one, which its bind groups would keep alive.
        self.bind_groups.clear();
        self.submitter
            .allocate(len * size_of::<T>(), Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST)
    }

    /// Whether so many more numbers fit each way, even if many more commands come first.
    pub fn has_room_to_spare(&self, sent: usize, returned: usize) -> bool {
        self.has_room(sent, returned) && self.commands.len() < BATCH_COMMANDS / 2
    }

    fn has_room(&self, sent: usize, returned: usize) -> bool {
        let most = self.items_at_once(1);
        self.sent + sent <= most
            && self.results + returned <= most
            && self.commands.len() < BATCH_COMMANDS
    }

    /// Starts a new batch unless this one has room for so many more numbers each way. Places in the
    /// upload and the results are good until the next call.
    pub fn make_room(&mut self, sent: usize, returned: usize) -> Result<()> {
        if self.has_room(sent, returned) { Ok(()) } else { self.flush() }
    }

    /// The place of `len` more numbers in the upload, and those numbers, all of which must be written.
    pub fn send(&mut self, len: usize) -> (usize, &mut [T]) {
        let place = self.sent;
        self.sent += len;
        self.upload.resize(self.upload.len().max(self.sent), T::zeroed());
        (place, &mut self.upload[place..self.sent])
    }

    /// Makes room for a short list in the upload, and returns its place.
    pub fn send_list(&mut self, values: impl IntoIterator<Item = f64>) -> Result<usize> {
        let values: Vec<T> = values.into_iter().map(T::narrow).collect();
        self.make_room(values.len(), 0)?;
        let (place, room) = self.send(values.len());
        room.copy_from_slice(&values);
        Ok(place)
    }

    /// Fills `len` numbers of a buffer from `offset` on.
    pub fn write(
        &mut self,
        buffer: &Buffer,
        offset: usize,
        len: usize,
        fill: impl FnOnce(&mut [T]),
    ) -> Result<()> {
        self.make_room(len, 0)?;
        let (place, values) = self.send(len);
        fill(values);
        let [from, offset, len] = [place, offset, len].map(|it| it * size_of::<T>());
        match self.commands.last_mut() {
            Some(GpuCommand::Write { from: start, to, offset: at, len: written })
                if to == buffer && (*start + *written, *at + *written) == (from, offset) =>
            {
                *written += len;
            }
            _ => self.commands.push(GpuCommand::Write { from, to: buffer.clone(), offset, len }),
        }
        Ok(())
    }

    /// The place of `len` more results, which [`Self::receive`] gives in order.
    pub fn expect(&mut self, len: usize) -> usize {
        self.results += len;
        self.results - len
    }

    /// Copies all of one buffer to the start of another.
    pub fn copy(&mut self, from: &Buffer, to: &Buffer) {
        self.commands.push(GpuCommand::Copy { from: from.clone(), to: to.clone() });
    }

    /// Queues a step that has no tile.
    pub fn run<P: ShaderParams>(
        &mut self,
        params: P,
        buffers: &[&Buffer],
        size: Size,
    ) -> Result<()> {
        let program = self.program(P::SHADER)?;
        self.dispatch(&program, params, buffers, size, P::SHADER.stage());
        Ok(())
    }

    pub fn dispatch(
        &mut self,
        program: &Program,
        params: impl Pod,
        buffers: &[&Buffer],
        size: Size,
        stage: ProfiledStep,
    ) {
        if size.groups > 0 {
            let dispatch = self.prepare(program, params, buffers, size, stage);
            self.commands.push(GpuCommand::Dispatch(dispatch));
        }
    }

    /// Sends the batch.
    pub fn flush(&mut self) -> Result<()> {
        if self.commands.is_empty() {
            return Ok(());
        }
        let program = self.program(Shader::CountPass)?;
        let completed = self.completed.clone();
        let count_pass = self.prepare(
            &program,
            CountPass { passes: 1 },
            &[&completed],
            Size::threads(1),
            ProfiledStep::Update,
        );
        self.submitter.send(&CommandBatch {
            params: &self.params,
            upload: bytemuck::cast_slice(&self.upload[..self.sent]),
            result_bytes: self.results * size_of::<T>(),
            commands: &self.commands,
            count_pass: &count_pass,
            completed: &completed,
        })?;
        self.gpu.keep_pipelines();
        self.params.clear();
        self.commands.clear();
        self.sent = 0;
        self.results = 0;
        Ok(())
    }

    /// Waits for the next `len` results.
    pub fn receive(&mut self, len: usize) -> Result<Vec<T>> {
        if !self.submitter.expects(len * size_of::<T>()) {
            self.flush()?;
        }
        let mut values = vec![T::zeroed(); len];
        self.submitter.take(bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    fn program(&mut self, shader: Shader) -> Result<Program> {
        if let Some(program) = self.programs.get(&shader) {
            return Ok(program.clone());
        }
        let program = self.gpu.compile(shader.source(self.options))?;
        Ok(self.programs.entry(shader).or_insert(program).clone())
    }

    fn prepare(
        &mut self,
        program: &Program,
        params: impl Pod,
        buffers: &[&Buffer],
        size: Size,
        stage: ProfiledStep,
    ) -> Dispatch {
        let place = self.params.len();
        self.params.extend_from_slice(bytemuck::bytes_of(&params));
        self.params.resize(place + PARAMS_STRIDE, 0);
        let key = (program.shader, buffers.iter().copied().cloned().collect());
        let buffers = self.bind_groups.entry(key).or_insert_with(|| {
            self.submitter
                .bind(&program.layout, buffers.iter().map(|it| it.as_entire_buffer_binding()))
        });
        let Size { groups, work } = size;
        Dispatch {
            program: program.clone(),
            buffers: buffers.clone(),
            params: place as u32,
            groups,
            work,
            stage,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::gpu::pages::Pages;

    #[test]
    fn work_that_never_completed_is_an_error() {
        let mut recorder =
            Recorder::<f32>::new(&Gpu::shared().unwrap(), Profiler::default()).unwrap();
        let mut pages = Pages::new(1, 64);
        pages.load(&mut recorder, 0..4, |_, values| values.fill(7.0)).unwrap();
        let read = |recorder: &mut Recorder<f32>| {
            pages.store(recorder, 0..4, 0..1).and_then(|()| recorder.receive(4))
        };
        assert_eq!(read(&mut recorder).unwrap(), [7.0; 4]);
        recorder.submitter.lose_a_pass();
        let error = read(&mut recorder).unwrap_err();
        assert_eq!(error.to_string(), "the GPU failed: some of its work never completed");
    }
}
