//! A fit of rows that are all in memory: tuned, shuffled, and in as many passes as help.

use kernstream::{
    data::Batch,
    tune::{Fit, Layout, Settings},
};

use super::{Args, Fitted, checkpoint::Checkpoints, trace::TraceFile};
use crate::{console::Console, failure::Outcome, files, input::rows_of};

pub(super) fn learn(
    args: &Args,
    layout: Layout,
    batch: &Batch,
    settings: &Settings,
    console: &mut Console,
) -> Outcome<Fitted> {
    let compute = args.compute(settings.kernel_pairs(&layout, batch.rows as u64), console)?;
    let (rows, saved) = (rows_of(batch, 0..batch.rows), args.checkpoint.to_resume(console));
    let mut fit = match saved {
        Some(path) => Fit::resume(path, layout.clone(), rows, settings, &compute)
            .map_err(|error| files::about(path, error))?,
        None => Fit::new(layout.clone(), rows, settings, &compute)?,
    };
    let mut trace = TraceFile::open(args.trace.as_deref(), &layout, saved.is_some())?;
    let mut checkpoints = Checkpoints::start(&args.checkpoint, fit.progress().samples, false)?;
    loop {
        let progress = fit.progress();
        console.notes(fit.take_notices());
        console.new_notes(fit.engine_notices());
        console.progress(progress.stage, progress.samples, Some(progress.fraction));
        let is_interrupted = checkpoints.is_interrupted();
        if fit.is_done() || is_interrupted || checkpoints.is_due(progress.samples) {
            checkpoints.save(progress.samples, |path| fit.save(path))?;
        }
        if fit.is_done() {
            break;
        } else if is_interrupted {
            return Err(checkpoints.interruption(progress.samples, None));
        }
        fit.limit_step(checkpoints.samples_until_due(progress.samples));
        trace.write(&fit.advance()?)?;
    }
    let (seconds, regressor) = (fit.seconds(), fit.finish()?);
    Ok(Fitted { score: regressor.score(), regressor, seconds })
}
