//! A study as a job: with checkpoints, and an observer.

use std::ops::Range;

use super::{Checkpoints, Observer, checkpoints::Checkpointer, observer::Reporter};
use crate::{
    Compute, Result,
    lab::{Runs, Simulation, Study},
};

/// [`Study::simulate`] for a long study. It returns `None` if the observer stops it.
///
/// On the same engine and device, a study that is resumed gives the bits of an unbroken one. Its
/// samples, for [`Checkpoints::every`] and for progress, are steps over all cases and replicates.
pub fn simulate(
    study: &Study,
    replicates: Range<u64>,
    compute: &Compute,
    checkpoints: &Checkpoints,
    observer: &mut dyn Observer,
) -> Result<Option<Runs>> {
    let mut checkpointer = Checkpointer::claim(checkpoints)?;
    let mut reporter = Reporter::new(observer);
    let mut simulation = Simulation::new(study, replicates, compute)?;
    if let Some(path) = checkpointer.to_resume(&mut reporter) {
        simulation.resume(&path).map_err(|error| error.in_file(&path))?;
    }
    reporter.notices(study.instabilities()?);
    checkpointer.start_at(simulation.progress().0);
    loop {
        let (samples, fraction) = simulation.progress();
        reporter.notices(simulation.take_notices());
        reporter.observer.progress(&"simulating", samples, Some(fraction));
        let ends = simulation.is_done() || reporter.observer.wants_to_stop();
        if ends || checkpointer.is_due(samples) {
            checkpointer.save(samples, &mut reporter, || simulation.checkpoint())?;
        }
        if ends {
            return simulation.is_done().then(|| simulation.finish()).transpose();
        }
        simulation.advance()?;
    }
}
