//! A learner in a model file: all that it takes to carry on to the same bits.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{
    Averaging, Learner,
    builder::{check_averaging, check_layout},
    watch::Watch,
};
use crate::{
    Compute, Result, Schedule, Space,
    archive::{Archive, ensure},
    compact::{Compactor, check_budget},
    engine::{Frame, Iterate, Layout, Runner, State},
};

#[derive(Serialize, Deserialize)]
struct Header {
    layout: Layout,
    schedules: Vec<Schedule>,
    samples: u64,
    averaging: Option<Averaging>,
    averaged_weight: Option<f64>,
    compactor: Option<Compactor>,
    watch: Watch,
    starts_approximate: bool,
    frame: Frame,
}

impl Learner {
    /// Writes the learner to a file, atomically. The same learner always gives the same bytes.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.to_archive()?.save(path)
    }

    /// Reads a file that [`Learner::save`] wrote, to predict or carry on with any engine. On the
    /// same engine and device, it carries on exactly as if it had never stopped.
    pub fn load(path: impl AsRef<Path>, compute: &Compute) -> Result<Self> {
        Self::from_archive(&Archive::load(path)?, compute)
    }

    pub(crate) fn to_archive(&self) -> Result<Archive> {
        let state = self.runner.state();
        let header = Header {
            layout: self.runner.layout,
            schedules: self.schedules.clone(),
            samples: self.samples,
            averaging: self.averaging,
            averaged_weight: state.averaged_weight,
            compactor: self.compactor.clone(),
            watch: self.watch.clone(),
            starts_approximate: self.starts_approximate,
            frame: state.frame.clone(),
        };
        let mut archive = Archive::default();
        archive.put("learner", &header)?;
        archive.nest("space", self.space().to_archive()?);
        archive.put_array("support", &state.support.concat());
        let mut put = |name, field: fn(&Iterate) -> &[f64]| {
            archive.put_array(name, &state.iterates.iter().map(field).collect::<Vec<_>>().concat());
        };
        put("coefficients", |f| &f.coefficients);
        put("scales", |f| std::slice::from_ref(&f.scale));
        put("sum_offsets", |f| &f.sum_offsets);
        put("sum_multipliers", |f| std::slice::from_ref(&f.sum_multiplier));
        put("slopes", |f| &f.slope);
        put("open", |f| &f.open);
        Ok(archive)
    }

    pub(crate) fn from_archive(archive: &Archive, compute: &Compute) -> Result<Self> {
        let header: Header = archive.get("learner")?;
        let space = Space::from_archive(archive.child("space")?)?;
        header.check(&space)?;
        let state = read_state(archive, &header, &space)?;
        let Header {
            layout,
            schedules,
            samples,
            averaging,
            compactor,
            watch,
            starts_approximate,
            ..
        } = header;
        let mut runner = Runner::new(space, layout, state, compute.clone());
        runner.warm_up()?;
        Ok(Self { runner, schedules, samples, averaging, compactor, watch, starts_approximate })
    }
}

impl Header {
    fn check(&self, space: &Space) -> Result<()> {
        check_layout(self.layout, &self.schedules)?;
        ensure(
            [self.schedules.len(), self.watch.diverged.len()] == [self.layout.schedules; 2],
            "schedules",
        )?;
        ensure(
            self.samples < 1 << 62 && [0, space.width()].contains(&self.frame.origin.len()),
            "learner",
        )?;
        ensure(self.averaging.is_some() == self.averaged_weight.is_some(), "averaging")?;
        if let Some(averaging) = self.averaging {
            check_averaging(averaging.power)?;
            ensure(averaging.since <= self.samples, "averaging")?;
        }
        if let Some(compactor) = &self.compactor {
            compactor.budget.map(check_budget).transpose()?;
            let within_budget = compactor.budget.is_none_or(|budget| compactor.settled <= budget);
            ensure(
                within_budget && self.layout.replicates == 1 && space.grid().is_none(),
                "budget",
            )?;
        }
        Ok(())
    }
}

fn read_state(archive: &Archive, header: &Header, space: &Space) -> Result<State> {
    let (replicates, channels) = (header.layout.replicates, header.layout.channels());
    let rows = space.count_rows(archive.array("support")?, replicates)?;
    let (terms, grid, open) = match space.grid() {
        Some(grid) => (grid.len(), grid.len(), rows),
        None => (rows, 0, 0),
    };
    ensure(header.compactor.as_ref().is_none_or(|it| it.settled <= terms), "budget")?;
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
    fill("slopes", grid, |f, part| f.slope = part)?;
    fill("open", open, |f, part| f.open = part)?;
    Ok(State {
        support: split("support", replicates, rows * space.width())?,
        iterates,
        frame: header.frame.clone(),
        averaged_weight: header.averaged_weight,
    })
}
