//! A blocked engine at work, with the entries that it has been given and the host has not confirmed.

mod confirm;
mod planner;
mod units;

use std::collections::VecDeque;

use self::{
    confirm::{Arithmetic, add_predictions},
    planner::{Entry, Planner, sum_unit},
    units::Units,
};
use super::{
    Basis, Channels, Compute, Feed, Precision, State, Step, Support,
    blocked::{Blocked, Edit, EngineSpec, Readback},
    cpu, gpu,
    state::encoding::{Encoding, is_too_wide},
};
use crate::{Result, simd::Real};

/// Gives the steps of `len` samples from t = `first` on, by sample, then schedule.
pub(crate) type Steps<'a> = &'a dyn Fn(u64, usize) -> Vec<Step>;

/// After an error it must be dropped; the confirmed state can start another.
pub(super) struct Worker {
    engine: Box<dyn Blocked>,
    precision: Precision,
    units: Units,
    /// Made for the first feed, since an engine that only evaluates needs none.
    planner: Option<Planner>,
    /// The entries of each feed that has been submitted: those at the front of the queue.
    tickets: VecDeque<Vec<Entry>>,
}

/// A feed's results, which the state has not taken on yet.
pub(super) struct Collected {
    /// By sample, then channel.
    pub predictions: Vec<f64>,
    entries: Vec<(Entry, Readback)>,
    precision: Precision,
    units: Units,
}

impl Worker {
    /// An engine in this state, which is to learn any `next` rows first.
    pub fn start(state: &State, compute: &Compute, next: Option<&Feed<'_>>) -> Result<Self> {
        let precision = compute.precision();
        let units = Units::of(state, precision, next);
        let state = &units.state(state);
        let engine = match precision {
            Precision::F32 => engine::<f32>(state, compute)?,
            Precision::F64 => engine::<f64>(state, compute)?,
        };
        Ok(Self { engine, precision, units, planner: None, tickets: VecDeque::new() })
    }

    /// Whether the engine's state is the confirmed one.
    pub fn is_idle(&self) -> bool {
        self.tickets.is_empty()
    }

    /// Submits those of the first `count` feeds that the engine does not have yet. It stops at any
    /// that needs other units, and so another engine.
    pub fn submit(
        &mut self,
        state: &State,
        queue: &VecDeque<Feed<'_>>,
        count: usize,
        steps: Steps<'_>,
    ) -> Result<()> {
        let Self { engine, precision, units, planner, tickets } = self;
        let planner = planner.get_or_insert_with(|| Planner::new(state, *precision));
        for feed in queue.iter().take(count).skip(tickets.len()) {
            if !units.admit(feed) {
                break;
            }
            let scaled = units.rows(feed);
            let steps = steps(planner.samples() + 1, feed.len());
            let mut entries = Vec::new();
            let mut first = 0;
            while first < feed.len() {
                let points =
                    || points_after(state, queue.iter().zip(tickets.iter().chain([&entries])));
                let entry = planner.next(feed, first, &steps, points)?;
                match (&entry, state.support()) {
                    (Entry::Learn { rows, plan, .. }, _) => {
                        engine.submit(plan, &scaled.slice(rows.start..feed.len()))?;
                        first = rows.end;
                    }
                    (Entry::Compact(compaction), _) => engine.apply(Edit::Compact(compaction))?,
                    (Entry::Reframe(frame), Some(Support { kernel, dim, .. })) => {
                        let encoding = Encoding::of_points(kernel, *precision, *dim, frame);
                        engine.apply(Edit::Reframe { encoding, points: &points() })?;
                    }
                    (Entry::Reframe(_), None) => {}
                }
                entries.push(entry);
            }
            engine.flush()?;
            tickets.push_back(entries);
        }
        Ok(())
    }

    /// Waits for the oldest feed alone.
    pub fn collect(&mut self) -> Result<Collected> {
        let ticket = self.tickets.pop_front().unwrap_or_default();
        let rows = ticket
            .iter()
            .map(|entry| if let Entry::Learn { rows, .. } = entry { rows.len() } else { 0 });
        let mut predictions = Vec::with_capacity(rows.sum());
        let mut entries = Vec::with_capacity(ticket.len());
        for entry in ticket {
            let readback = match &entry {
                Entry::Learn { .. } | Entry::Compact(_) => {
                    self.units.restore(self.engine.collect()?)
                }
                Entry::Reframe(_) => Readback::default(),
            };
            if let Entry::Learn { plan, .. } = &entry {
                add_predictions(plan, &readback.found, &mut predictions);
            }
            entries.push((entry, readback));
        }
        Ok(Collected { predictions, entries, precision: self.precision, units: self.units.clone() })
    }

    /// Learns some rows under one step, and returns their predictions.
    pub fn learn(&mut self, state: &mut State, rows: &Feed<'_>, step: Step) -> Result<Vec<f64>> {
        let steps = |_, len: usize| vec![step; len * rows.channels.schedules];
        self.submit(state, &VecDeque::from([rows.slice(0..rows.len())]), 1, &steps)?;
        Ok(self.collect()?.confirm(rows, state))
    }

    /// Compacts every recent term of the state that the engine started from.
    pub fn compact(mut self, state: &mut State) -> Result<()> {
        let Some(compaction) = Planner::new(state, self.precision).compact()? else {
            return Ok(());
        };
        self.engine.apply(Edit::Compact(&compaction))?;
        let readback = self.engine.collect()?;
        if let Basis::Points(support) = &mut state.basis {
            compaction.move_points(&mut support.points[0]);
        }
        compaction.confirm(readback, state);
        Ok(())
    }

    /// Keeps the channels `kept`, which make up `channels` and have these `schedules`.
    pub fn keep(&mut self, channels: Channels, kept: &[usize], schedules: &[usize]) -> Result<()> {
        if let Some(planner) = &mut self.planner {
            planner.keep(channels, schedules);
        }
        self.units.keep(channels, kept);
        self.engine.apply(Edit::KeepLanes { channels, kept })
    }

    pub fn evaluate(&mut self, queries: &[f64]) -> Result<Vec<f64>> {
        let sums = self.engine.evaluate(queries)?;
        Ok(self.units.restore_sums(sums))
    }
}

impl Collected {
    /// The first row that lies too far from the others for the precision, if any does.
    pub fn first_row_too_far(&self) -> Option<usize> {
        self.entries.iter().find_map(|(entry, _)| match entry {
            Entry::Learn { rows, radius_sq, .. } if is_too_wide(*radius_sq, self.precision) => {
                Some(rows.start)
            }
            _ => None,
        })
    }

    /// Brings the state to the end of the feed, and returns the predictions.
    pub fn confirm(self, feed: &Feed<'_>, state: &mut State) -> Vec<f64> {
        let arithmetic = Arithmetic { precision: self.precision, units: &self.units };
        let mut entries = self.entries.into_iter().peekable();
        while let Some((entry, readback)) = entries.next() {
            match entries.peek() {
                Some((Entry::Compact(_), _)) => {
                    entry.confirm_before_compaction(feed, readback, arithmetic, state)
                }
                _ => entry.confirm(feed, readback, arithmetic, state),
            }
        }
        self.predictions
    }
}

/// Each replicate's points once these feeds' entries are confirmed. Only a new frame needs them.
fn points_after<'a>(
    state: &State,
    feeds: impl Iterator<Item = (&'a Feed<'a>, &'a Vec<Entry>)>,
) -> Vec<Vec<f64>> {
    let mut points = state.support().map(|support| support.points.clone()).unwrap_or_default();
    for (feed, entries) in feeds {
        entries.iter().for_each(|entry| entry.move_points(feed, &mut points));
    }
    points
}

fn engine<T: Real>(state: &State, compute: &Compute) -> Result<Box<dyn Blocked>> {
    let job = EngineSpec::of(state, compute.precision(), compute.profiler.clone());
    job.profiler.note_formula(&job.encoding);
    Ok(match (&state.basis, compute.device()) {
        (Basis::Points(support), None) => {
            Box::new(cpu::CpuPoints::<T>::new(job, state, support, sum_unit(state)))
        }
        (Basis::Points(support), Some(gpu)) => {
            Box::new(gpu::GpuPoints::<T>::new(gpu, job, state, support, sum_unit(state))?)
        }
        (Basis::Curves(slopes), None) => Box::new(cpu::CpuCurves::<T>::new(job, slopes)),
        (Basis::Curves(slopes), Some(gpu)) => Box::new(gpu::GpuCurves::<T>::new(gpu, job, slopes)?),
    })
}
