//! An ensemble on the device, where its samples are drawn and its errors measured.

use std::ops::Range;

use super::{
    Gpu,
    compiler::Program,
    pages::{Pages, split},
    params::{self, counts},
    recorder::{Recorder, Size},
    shaders::{ModalShape, Shader, THREADS},
};
use crate::{
    Result,
    engine::{
        modal::{
            CHUNK, Distribution, Ensemble, LaneSteps, ModalEngine, Move, RUN, Steps, Update, Visits,
        },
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
    shape: ModalShape,
    program: Program,
    /// That of the residuals, once it has been needed.
    residuals: Option<Program>,
    /// The numbers in a row on the device, which is whole quads for every thread.
    row: usize,
    /// The samples in a dispatch; a divisor of [`CHUNK`].
    samples: u64,
    distribution: Pages,
    state: Pages,
    unsent: usize,
    untaken: Vec<Reading>,
}

/// Some numbers that have been asked for: each is the sum of so many parts, over a divisor.
struct Reading {
    len: usize,
    parts: usize,
    divisor: f64,
}

/// The part of a step that one dispatch takes.
struct Piece {
    step: usize,
    samples: u64,
    ends_its_step: bool,
}

impl<T: Real> GpuModal<T> {
    pub fn new(gpu: &Gpu, profiler: Profiler, ensemble: Ensemble, state: &[f64]) -> Result<Self> {
        let distribution = &ensemble.distribution;
        let dim = ensemble.dim();
        let is_plain = ensemble.update == Update::Plain;
        let workgroup = (dim / 4).next_power_of_two().min(THREADS);
        let shape = ModalShape {
            workgroup,
            own: (dim / 4).div_ceil(workgroup),
            axes: distribution.waves.as_ref().map_or(0, |waves| waves.dim),
            rows: 2 * ensemble.rows() + usize::from(!is_plain),
            averages: ensemble.averages,
            is_noise_gaussian: distribution.is_noise_gaussian,
            is_nesterov: ensemble.update == Update::Nesterov,
        };
        let row = 4 * workgroup * shape.own;
        let limits = gpu.limits();
        // Shuffling a tiny pool takes up to 64 trips.
        let loops = shape.axes + if is_plain { 3 } else { 6 };
        let affordable = (LOOP_TRIPS / (shape.own * loops + workgroup / 4 + 100))
            .min(limits.submission_work / (COORDINATE_WORK * row * ensemble.channels()));
        let samples = 1 << affordable.clamp(1, CHUNK as usize).ilog2();
        let parts =
            |row: &[f64]| [0, 1].map(|part| row.iter().map(|&it| split::<T>(it)[part]).collect());
        let of_channel = |channel: &[f64]| {
            let mut rows: Vec<Vec<f64>> = channel.chunks(dim).flat_map(parts).collect();
            rows.resize(shape.rows, Vec::new());
            rows
        };
        let state: Vec<_> = state.chunks(ensemble.rows() * dim).flat_map(of_channel).collect();
        let constants = rows_of(distribution);
        let largest = (row * state.len().max(constants.len())).max(8 * samples * ensemble.lanes);
        limits.check(largest * size_of::<T>())?;
        gpu.guard(|| {
            let mut recorder = Recorder::new(gpu, profiler)?;
            let shader = if is_plain { Shader::Sgd } else { Shader::Momentum };
            let program = gpu.compile(shape.source(shader, recorder.options))?;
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
                shape,
                program,
                residuals: None,
                row,
                samples: samples as u64,
                distribution,
                state,
                unsent: 0,
                untaken: Vec::new(),
            })
        })
    }

    /// Queues these pieces of each lane's steps, which take these samples.
    fn dispatch(&mut self, times: Range<u64>, lanes: &[LaneSteps], pieces: &[Piece]) -> Result<()> {
        let mut sent = Vec::new();
        for lane in lanes {
            for piece in pieces {
                let Move { step, reg, momentum, batch, share, course } = lane.moves[piece.step];
                if self.ensemble.update == Update::Plain {
                    sent.extend([step, step * reg, share, course]);
                } else {
                    let batch = if piece.ends_its_step { batch as f64 } else { 0.0 };
                    sent.extend([step, reg, share, course, momentum, batch, piece.samples as f64]);
                }
            }
        }
        let moves = sent.len();
        let factor_kind = lanes[0].factor_rows().min(2);
        let factor_rows = [0, 1, pieces.len()][factor_kind];
        for lane in lanes {
            for factors in pieces[..factor_rows].iter().filter_map(|it| lane.factors(it.step)) {
                sent.extend((0..self.row).map(|at| laid_out(factors, at)));
            }
        }
        self.unsent += sent.len();
        let place = self.recorder.send_list(sent)?;
        let params = params::Modal {
            moves: place as u32,
            steps: pieces.len() as u32,
            factors: (place + moves) as u32,
            factor_kind: factor_kind as u32,
            ..self.params(self.ensemble.visits, times, self.ensemble.lanes - lanes.len())
        };
        self.run(&self.program.clone(), params, lanes.len());
        if self.unsent >= BATCH_VALUES {
            self.unsent = 0;
            self.recorder.flush()?;
        }
        Ok(())
    }

    /// Those of a dispatch that takes these samples.
    fn params(&self, visits: Visits, times: Range<u64>, first_lane: usize) -> params::Modal {
        let drawn = times.start;
        let Ensemble { seed, ref replicates, lanes, .. } = self.ensemble;
        let (kind, pool, period) = match visits {
            Visits::Fresh => (0, 1, 1),
            Visits::Cyclic(pool) => (1, pool, pool),
            Visits::Shuffled(pool) => (2, pool, pool),
            Visits::Replaced(pool) => (3, pool, 1),
        };
        let pass = drawn / u64::from(period);
        counts!(Modal {
            moves: 0,
            steps: 0,
            samples: times.end - drawn,
            factors: 0,
            factor_kind: 0,
            returned: 0,
            first_lane,
            lanes,
            first_replicate: replicates.start,
            replicates: replicates.len(),
            seed_low: seed,
            seed_high: seed >> 32,
            pass_low: pass,
            pass_high: pass >> 32,
            place: drawn % u64::from(period),
            visits: kind,
            pool,
            half_bits: Visits::half_bits(pool),
            one: 1,
        })
    }

    fn run(&mut self, program: &Program, params: params::Modal, lanes: usize) {
        let groups = self.ensemble.replicates.len() * lanes;
        let size =
            Size { groups, work: groups * params.samples as usize * self.row * COORDINATE_WORK };
        let buffers = [self.distribution.only(), self.state.only()];
        self.recorder.dispatch(program, params, &buffers, size, ProfiledStep::Evaluate);
    }

    fn guarded<R>(&mut self, work: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        self.recorder.gpu.clone().guard(|| work(self))
    }
}

impl<T: Real> ModalEngine for GpuModal<T> {
    /// Dispatches end where the samples are a multiple of their own, even amid a batch.
    fn advance(&mut self, steps: &Steps) -> Result<()> {
        let lanes = self.ensemble.by_lane(steps);
        let mut times = steps.drawn..steps.drawn;
        let mut pieces = Vec::new();
        self.guarded(|engine| {
            for (step, next) in lanes[0].moves.iter().enumerate() {
                let end = times.end + next.batch;
                while times.end < end {
                    let cut = (times.end + 1).next_multiple_of(engine.samples);
                    let samples = end.min(cut) - times.end;
                    times.end += samples;
                    pieces.push(Piece { step, samples, ends_its_step: times.end == end });
                    if times.end == cut {
                        engine.dispatch(times.clone(), &lanes, &std::mem::take(&mut pieces))?;
                        times.start = cut;
                    }
                }
            }
            if pieces.is_empty() { Ok(()) } else { engine.dispatch(times, &lanes, &pieces) }
        })
    }

    fn measure(
        &mut self,
        lane: usize,
        weights: &[f64],
        [first, second]: [&[f64]; 2],
    ) -> Result<()> {
        self.guarded(|Self { recorder, ensemble, shape, row, state, untaken, .. }| {
            let replicates = ensemble.replicates.len();
            let quads = *row / 4;
            let lists = [weights, first, second].map(|list| (0..*row).map(|at| laid_out(list, at)));
            recorder.make_room(3 * *row, 2 * replicates)?;
            let params = counts!(Distances {
                sent: recorder.send_list(lists.into_iter().flatten())?,
                returned: recorder.expect(2 * replicates),
                quads,
                first: (shape.rows * lane + 2 * usize::from(ensemble.averages)) * quads,
                stride: shape.rows * ensemble.lanes * quads,
                replicates,
            });
            untaken.push(Reading { len: 2 * replicates, parts: 1, divisor: 1.0 });
            recorder.run(params, &[state.only()], Size::threads(replicates * THREADS))
        })
    }

    fn measure_residuals(&mut self, lane: usize, samples: u32) -> Result<()> {
        let len = self.ensemble.replicates.len();
        let firsts = (0..u64::from(samples)).step_by(self.samples as usize);
        self.untaken.push(Reading { len, parts: firsts.clone().count(), divisor: samples.into() });
        self.guarded(|engine| {
            let Recorder { gpu, options, .. } = &engine.recorder;
            let program = match engine.residuals.clone() {
                Some(program) => program,
                None => gpu.compile(engine.shape.source(Shader::Residuals, *options))?,
            };
            for first in firsts {
                let times = first..(first + engine.samples).min(samples.into());
                engine.recorder.make_room(0, len)?;
                let params = params::Modal {
                    returned: engine.recorder.expect(len) as u32,
                    ..engine.params(Visits::Fresh, times, lane)
                };
                engine.run(&program, params, 1);
            }
            engine.residuals = Some(program);
            Ok(())
        })
    }

    fn readings(&mut self) -> Result<Vec<f64>> {
        let untaken = std::mem::take(&mut self.untaken);
        let len = untaken.iter().map(|reading| reading.len * reading.parts).sum();
        let received = self.guarded(|it| it.recorder.receive(len))?;
        let mut rest = &received[..];
        let mut readings = Vec::new();
        for Reading { len, parts, divisor } in untaken {
            let own = rest.split_off(..len * parts).unwrap_or_default();
            let sum = |index| own.iter().skip(index).step_by(len).map(|&it| it.into()).sum::<f64>();
            readings.extend((0..len).map(|index| sum(index) / divisor));
        }
        Ok(readings)
    }

    fn state(&mut self) -> Result<Vec<f64>> {
        let row = self.row;
        let dim = self.ensemble.dim();
        let channel = self.shape.rows * row;
        let len = channel * self.ensemble.channels();
        let stored = self.guarded(|Self { recorder, state, .. }| {
            state.store(recorder, 0..len, 0..1).and_then(|()| recorder.receive(len))
        })?;
        // Between steps there is no gradient, whose row this leaves out.
        let pairs = stored.chunks(channel).flat_map(|rows| rows.chunks_exact(2 * row));
        let mut state = vec![0.0; self.ensemble.rows() * dim * self.ensemble.channels()];
        for (values, parts) in state.chunks_mut(dim).zip(pairs) {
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

/// The rows of `distribution` in `shaders/modal/samples.wgsl`.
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
    use crate::engine::modal::Counter;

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
            + include_str!("../../../shaders/modal/counter.wgsl")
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
