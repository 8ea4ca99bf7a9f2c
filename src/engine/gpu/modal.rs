//! An ensemble on the device, where its samples are drawn and its errors measured.

use super::{
    Gpu,
    compiler::Program,
    pages::{Pages, split},
    params::counts,
    recorder::{Recorder, Size},
    shaders::{ModalShape, THREADS},
};
use crate::{
    Result,
    engine::{
        modal::{CHUNK, Distribution, Ensemble, ModalEngine, Move, RUN, Visits},
        profiler::{ProfiledStep, Profiler},
    },
    simd::Real,
};

/// A batch is sent at this many numbers, so that a long study needs no more memory than a short one.
const BATCH_VALUES: usize = 1 << 16;
/// Some drivers end an invocation's loops after 65,535 trips in all.
const LOOP_TRIPS: usize = 60_000;
/// About the operations that drawing and learning take for each coordinate.
const COORDINATE_WORK: usize = 128;

pub(in crate::engine) struct GpuModal<T> {
    recorder: Recorder<T>,
    ensemble: Ensemble,
    program: Program,
    /// The numbers in a row on the device, which is whole quads for every thread.
    row: usize,
    /// The steps in a dispatch; a divisor of [`CHUNK`].
    steps: usize,
    distribution: Pages,
    state: Pages,
    unsent: usize,
    untaken: usize,
}

impl<T: Real> GpuModal<T> {
    pub fn new(gpu: &Gpu, profiler: Profiler, ensemble: Ensemble, state: &[f64]) -> Result<Self> {
        let distribution = &ensemble.distribution;
        let dim = ensemble.distribution.target.len();
        let workgroup = (dim / 4).next_power_of_two().min(THREADS);
        let shape = ModalShape {
            workgroup,
            own: (dim / 4).div_ceil(workgroup),
            axes: distribution.waves.as_ref().map_or(0, |waves| waves.dim),
            averages: ensemble.averages,
            is_noise_gaussian: distribution.is_noise_gaussian,
        };
        let row = 4 * workgroup * shape.own;
        let limits = gpu.limits();
        // Shuffling a tiny pool takes up to 64 trips.
        let affordable = (LOOP_TRIPS / (shape.own * (shape.axes + 3) + workgroup / 4 + 100))
            .min(limits.submission_work / (COORDINATE_WORK * row * ensemble.channels()));
        let steps = 1 << affordable.clamp(1, CHUNK as usize).ilog2();
        let parts =
            |row: &[f64]| [0, 1].map(|part| row.iter().map(|&it| split::<T>(it)[part]).collect());
        let state: Vec<Vec<f64>> = state.chunks(dim).flat_map(parts).collect();
        let constants = rows_of(distribution);
        let largest = (row * state.len().max(constants.len())).max(4 * steps * ensemble.lanes);
        limits.check(largest * size_of::<T>())?;
        gpu.guard(|| {
            let mut recorder = Recorder::new(gpu, profiler)?;
            let program = gpu.compile(shape.source(recorder.options))?;
            let mut upload = |rows: &[Vec<f64>]| -> Result<Pages> {
                let mut pages = Pages::flat(&mut recorder);
                let len = rows.len() * row;
                pages.load_each(&mut recorder, len, |at| {
                    [laid_out(&rows[at / row], at % row)].into_iter()
                })?;
                Ok(pages)
            };
            let distribution = upload(&constants)?;
            let state = upload(&state)?;
            Ok(Self {
                recorder,
                ensemble: ensemble.clone(),
                program,
                row,
                steps,
                distribution,
                state,
                unsent: 0,
                untaken: 0,
            })
        })
    }

    fn dispatch(&mut self, time: u64, first_lane: usize, moves: Vec<&[Move]>) -> Result<()> {
        let Ensemble { seed, ref replicates, lanes, visits, .. } = self.ensemble;
        let numbers = |it: &Move| [it.step, it.step * it.reg, it.share, it.course];
        let steps = moves[0].len();
        let groups = replicates.len() * moves.len();
        let (kind, pool, period) = match visits {
            Visits::Fresh => (0, 1, 1),
            Visits::Cyclic(pool) => (1, pool, pool),
            Visits::Shuffled(pool) => (2, pool, pool),
            Visits::Replaced(pool) => (3, pool, 1),
        };
        let pass = time / u64::from(period);
        let params = counts!(Modal {
            moves: self.recorder.send_list(moves.iter().copied().flatten().flat_map(numbers))?,
            steps,
            first_lane,
            lanes,
            first_replicate: replicates.start,
            replicates: replicates.len(),
            seed_low: seed,
            seed_high: seed >> 32,
            pass_low: pass,
            pass_high: pass >> 32,
            place: time % u64::from(period),
            visits: kind,
            pool,
            half_bits: Visits::half_bits(pool),
            one: 1,
        });
        let size = Size { groups, work: groups * steps * self.row * COORDINATE_WORK };
        let buffers = [self.distribution.only(), self.state.only()];
        self.recorder.dispatch(&self.program, params, &buffers, size, ProfiledStep::Evaluate);
        self.unsent += 4 * steps * moves.len();
        if self.unsent >= BATCH_VALUES {
            self.unsent = 0;
            self.recorder.flush()?;
        }
        Ok(())
    }

    fn guarded<R>(&mut self, work: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        self.recorder.gpu.clone().guard(|| work(self))
    }
}

impl<T: Real> ModalEngine for GpuModal<T> {
    fn advance(&mut self, time: u64, first_lane: usize, moves: &[Move]) -> Result<()> {
        let len = moves.len() / (self.ensemble.lanes - first_lane);
        let mut done = 0;
        self.guarded(|engine| {
            while done < len {
                let now = time + done as u64;
                let end = len.min(done + engine.steps - (now % engine.steps as u64) as usize);
                engine.dispatch(
                    now,
                    first_lane,
                    moves.chunks(len).map(|lane| &lane[done..end]).collect(),
                )?;
                done = end;
            }
            Ok(())
        })
    }

    fn measure(
        &mut self,
        lane: usize,
        weights: &[f64],
        [first, second]: [&[f64]; 2],
    ) -> Result<()> {
        self.guarded(|Self { recorder, ensemble, row, state, untaken, .. }| {
            let replicates = ensemble.replicates.len();
            let quads = *row / 4;
            let lists = [weights, first, second].map(|list| (0..*row).map(|at| laid_out(list, at)));
            recorder.make_room(3 * *row, 2 * replicates)?;
            let params = counts!(Distances {
                sent: recorder.send_list(lists.into_iter().flatten())?,
                returned: recorder.expect(2 * replicates),
                quads,
                first: (4 * lane + 2 * usize::from(ensemble.averages)) * quads,
                stride: 4 * ensemble.lanes * quads,
                replicates,
            });
            *untaken += 2 * replicates;
            recorder.run(params, &[state.only()], Size::threads(replicates * THREADS))
        })
    }

    fn readings(&mut self) -> Result<Vec<f64>> {
        let len = std::mem::take(&mut self.untaken);
        Ok(self.guarded(|it| it.recorder.receive(len))?.into_iter().map(Into::into).collect())
    }

    fn state(&mut self) -> Result<Vec<f64>> {
        let row = self.row;
        let dim = self.ensemble.distribution.target.len();
        let len = 4 * row * self.ensemble.channels();
        let parts = self.guarded(|Self { recorder, state, .. }| {
            state.store(recorder, 0..len, 0..1).and_then(|()| recorder.receive(len))
        })?;
        let mut state = vec![0.0; 2 * dim * self.ensemble.channels()];
        for (values, parts) in state.chunks_mut(dim).zip(parts.chunks(2 * row)) {
            (0..dim)
                .for_each(|at| values[coordinate(at)] = parts[at].into() + parts[row + at].into());
        }
        Ok(state)
    }
}

/// The coordinate at a place in a row of the device, where a quad is the four scores of one block.
fn coordinate(place: usize) -> usize {
    place / RUN * RUN + place % 4 * (RUN / 4) + place % RUN / 4
}

fn laid_out(values: &[f64], place: usize) -> f64 {
    values.get(coordinate(place)).copied().unwrap_or(0.0)
}

/// The rows of `distribution` in `shaders/modal.wgsl`.
fn rows_of(
    Distribution { amplitudes, waves, target, drift, noise, .. }: &Distribution,
) -> Vec<Vec<f64>> {
    let mut rows =
        vec![amplitudes.clone(), target.clone(), drift.clone().unwrap_or_default(), vec![*noise]];
    if let Some(waves) = waves {
        let cosines = if waves.has_cosines { &waves.frequencies[..] } else { &[] };
        let along = |axis: usize| {
            cosines.iter().chain(&waves.frequencies).map(|k| k[axis].into()).collect()
        };
        rows.push(vec![1.0; cosines.len()]);
        rows.extend((0..waves.dim).map(along));
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{gpu::shaders::Shader, modal::Counter};

    #[test]
    fn the_device_draws_the_same_words_and_visits() {
        let main = "@compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {
            let key = vec2(7u, 0x80000001u);
            let words = philox(vec4(params.trips, i, 1u, 3u), key);
            let order = philox(vec4(ORDER_BLOCK, 0u, 0u, 3u), key);
            let pick = picked(philox(vec4(ORDER_BLOCK, i, 0u, 3u), key).xy, 1000003u);
            for (var k = 0u; k < 4u; k++) {
                results[10u * i + k] = uniform_of(words)[k];
                results[10u * i + 4u + k] = real(words[k] & 511u);
            }
            results[10u * i + 8u] = real(shuffled(i, 300u, 5u, order));
            results[10u * i + 9u] = real(pick);
        }";
        let gpu = Gpu::shared().unwrap();
        let mut recorder = Recorder::<f32>::new(&gpu, Profiler::default()).unwrap();
        let mut source = Shader::Ceiling.source(recorder.options);
        source.wgsl = source.wgsl.replace("fn main(", "fn other(")
            + include_str!("../../../shaders/elementary.wgsl")
            + include_str!("../../../shaders/counter.wgsl")
            + main;
        let program = gpu.compile(source).unwrap();
        let _ = recorder.expect(640);
        recorder.dispatch(
            &program,
            counts!(Ceiling { trips: 9 }),
            &[],
            Size::threads(1),
            ProfiledStep::Update,
        );

        let counter = Counter { seed: 0x8000_0001_0000_0007, replicate: 3 };
        for (i, found) in (0..).zip(recorder.receive(640).unwrap().chunks(10)) {
            let words = counter.block(9, (1 << 32) + i);
            assert_eq!(found[..4], words.map(|it| ((it >> 9) as f32 + 0.5) / 8_388_608.0));
            assert_eq!(found[4..8], words.map(|it| (it & 511) as f32));
            let visits = [Visits::Shuffled(300), Visits::Replaced(1_000_003)];
            assert_eq!(found[8..], visits.map(|it| counter.visit(it, i) as f32));
        }
    }
}
