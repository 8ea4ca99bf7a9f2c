//! A learner in a model file: all that it takes to carry on to the same bits.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Learner, builder::check_channels, divergence::DivergenceMonitor};
use crate::{
    Compute, Loss, Result, Schedule, Space,
    archive::{Archive, ensure},
    engine::{
        Average, Basis, Channels, CompactionState, Frame, GpuPath, Iterate, Means, Rounding,
        Runner, Slopes, State, Support, check_budget,
    },
    output,
    space::Kind,
};

#[derive(Serialize, Deserialize)]
struct Header {
    #[serde(rename = "layout")]
    channels: Channels,
    schedules: Vec<Schedule>,
    #[serde(default, skip_serializing_if = "Loss::is_squared")]
    loss: Loss,
    samples: u64,
    averaging: Option<StoredAverage>,
    averaged_weight: Option<f64>,
    #[serde(rename = "compactor")]
    compacting: Option<CompactionState>,
    #[serde(rename = "watch")] // Its name in saved files.
    monitor: DivergenceMonitor,
    starts_approximate: bool,
    frame: Frame,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    gpu_path: Option<GpuPath>,
    #[serde(default, skip_serializing_if = "Rounding::is_blank")]
    rounding: Rounding,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct StoredAverage {
    power: f64,
    since: u64,
}

impl Learner {
    /// Writes the learner to a file, atomically. The same learner always gives the same bytes.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        output::save(&self.to_archive()?, path)
    }

    /// Reads a file that [`Learner::save`] wrote, to predict or carry on with any engine. On the
    /// same engine and device, it carries on exactly as if it had never stopped.
    pub fn load(path: impl AsRef<Path>, compute: &Compute) -> Result<Self> {
        Self::from_archive(&Archive::load(path)?, compute)
    }

    pub(crate) fn to_archive(&self) -> Result<Archive> {
        let state = self.runner.state();
        let header = Header {
            channels: state.channels,
            schedules: self.schedules.clone(),
            loss: self.loss,
            samples: state.samples,
            averaging: state
                .average
                .map(|Average { power, since, .. }| StoredAverage { power, since }),
            averaged_weight: state.average.map(|average| average.total_weight),
            compacting: state.compacting().cloned(),
            monitor: self.monitor.clone(),
            starts_approximate: self.starts_approximate,
            frame: state.support().map(|support| support.frame.clone()).unwrap_or_default(),
            gpu_path: state.gpu_path,
            rounding: state.rounding,
        };
        let mut archive = Archive::default();
        archive.put("learner", &header)?;
        archive.nest("space", self.space().to_archive()?);
        let lists: [&[Vec<f64>]; 3] = match &state.basis {
            Basis::Points(support) => [&support.points, &[], &[]],
            Basis::Curves(slopes) => {
                [&slopes.open_curves, &slopes.values, &slopes.open_coefficients]
            }
        };
        for (name, lists) in ["support", "slopes", "open"].into_iter().zip(lists) {
            archive.put_array(name, &lists.concat());
        }
        let mut put = |name, field: fn(&Iterate) -> &[f64]| {
            archive.put_array(name, &state.iterates.iter().map(field).collect::<Vec<_>>().concat());
        };
        put("coefficients", |f| &f.coefficients);
        put("scales", |f| std::slice::from_ref(&f.scale));
        put("sum_offsets", |f| &f.sum_offsets);
        put("sum_multipliers", |f| std::slice::from_ref(&f.sum_multiplier));
        Ok(archive)
    }

    pub(crate) fn from_archive(archive: &Archive, compute: &Compute) -> Result<Self> {
        let header: Header = archive.get("learner")?;
        let space = Space::from_archive(archive.child("space")?)?;
        header.check(&space)?;
        let state = read_state(archive, &header, &space)?;
        let Header { schedules, loss, monitor, starts_approximate, .. } = header;
        let mut runner = Runner::new(space, state, compute.clone());
        runner.warm_up()?;
        Ok(Self { runner, loss, schedules, monitor, starts_approximate })
    }
}

impl Header {
    fn check(&self, space: &Space) -> Result<()> {
        check_channels(self.channels, &self.schedules)?;
        self.loss.check()?;
        ensure(
            [self.schedules.len(), self.monitor.diverged.len()] == [self.channels.schedules; 2],
            "schedules",
        )?;
        ensure(
            self.samples < 1 << 62 && [0, space.width()].contains(&self.frame.origin.len()),
            "learner",
        )?;
        ensure(self.averaging.is_some() == self.averaged_weight.is_some(), "averaging")?;
        if let Some(averaging) = self.averaging {
            crate::Averaging::Power(averaging.power).check()?;
        }
        if let Some(compacting) = &self.compacting {
            compacting.budget.map(check_budget).transpose()?;
            let is_sound = |it: &Means| {
                it.horizons.len() < self.schedules.len()
                    && it.age < 1 << 62
                    && self.averaging.is_none()
            };
            ensure(compacting.means.as_ref().is_none_or(is_sound), "means")?;
            let within_budget =
                compacting.budget.is_none_or(|budget| compacting.compacted <= budget);
            ensure(
                within_budget && self.channels.replicates == 1 && space.grid().is_none(),
                "budget",
            )?;
        }
        Ok(())
    }
}

fn read_state(archive: &Archive, header: &Header, space: &Space) -> Result<State> {
    let replicates = header.channels.replicates;
    let channels = header.channels.count();
    let rows = space.count_rows(archive.array("support")?, replicates)?;
    let terms = space.grid().map_or(rows, |grid| grid.len());
    ensure(header.compacting.as_ref().is_none_or(|it| it.compacted <= terms), "budget")?;
    let split = |name, parts: usize, len: usize| -> Result<Vec<Vec<f64>>> {
        let values = archive.array(name)?;
        ensure(values.len() == parts * len && values.iter().all(|value| value.is_finite()), name)?;
        Ok((0..parts).map(|part| values[part * len..][..len].to_vec()).collect())
    };
    let mut iterates = vec![Iterate::default(); channels];
    let mut fill = |name, len, set: fn(&mut Iterate, Vec<f64>)| {
        split(name, channels, len)
            .map(|parts| iterates.iter_mut().zip(parts).for_each(|(f, part)| set(f, part)))
    };
    fill("coefficients", terms, |f, part| f.coefficients = part)?;
    fill("scales", 1, |f, part| f.scale = part[0])?;
    fill("sum_offsets", if header.averaging.is_some() { terms } else { 0 }, |f, part| {
        f.sum_offsets = part
    })?;
    fill("sum_multipliers", 1, |f, part| f.sum_multiplier = part[0])?;
    let points = split("support", replicates, rows * space.width())?;
    let basis = match space.0.clone() {
        Kind::Points { kernel, dim } => {
            let frame = header.frame.clone();
            let compacting = header.compacting.clone();
            Basis::Points(Support { kernel, dim, points, frame, compacting })
        }
        Kind::Curves(curves) => Basis::Curves(Slopes {
            curves,
            values: split("slopes", channels, terms)?,
            open_curves: points,
            open_coefficients: split("open", channels, rows)?,
        }),
    };
    let average = header.averaging.zip(header.averaged_weight);
    let average = average.map(|(StoredAverage { power, since }, total_weight)| Average {
        power,
        since,
        total_weight,
    });
    Ok(State {
        channels: header.channels,
        samples: header.samples,
        iterates,
        average,
        basis,
        gpu_path: header.gpu_path,
        rounding: header.rounding,
    })
}
