//! A fit of rows that are all in memory: tuned, shuffled, and in as many passes as help.

use kernstream::{
    data::Batch,
    tune::{Fit, Layout, Regressor, Settings},
};

use super::{Args, Fitted, checkpoint::Checkpoints, trace::TraceFile};
use crate::{
    console::Console,
    failure::{Failure, Outcome},
    files,
    input::rows_of,
};

pub(super) fn learn(
    args: &Args,
    layout: Layout,
    batch: &Batch,
    settings: &Settings,
    like: Option<&Regressor>,
    console: &mut Console,
) -> Outcome<Fitted> {
    let settings = like.map_or(settings, Regressor::chosen);
    let compute = args.compute(settings.kernel_pairs(&layout, batch.rows as u64), console)?;
    let (rows, saved) = (rows_of(batch, 0..batch.rows), args.checkpoint.to_resume(console));
    let mut fit = match like {
        Some(model) => Fit::like(model, rows, &compute)?,
        None => Fit::new(layout.clone(), rows, settings, &compute)?,
    };
    if let Some(path) = saved {
        fit = fit.resume(path).map_err(|error| files::about(path, error))?;
    }
    let mut trace = TraceFile::open(args.trace.as_deref(), &layout, saved.is_some(), console)?;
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
            return Err(checkpoints.early_end("interrupted", progress.samples, None));
        }
        fit.limit_step(checkpoints.samples_until_due(progress.samples));
        let answers = match fit.advance().map_err(Failure::from) {
            Err(Failure::Gpu(cause)) => {
                checkpoints.save(progress.samples, |path| fit.save(path))?;
                let model = fit.salvage()?.zip(args.model.as_deref());
                model.iter().try_for_each(|(model, path)| model.save(path))?;
                return Err(checkpoints.early_end(&cause, progress.samples, model.map(|it| it.1)));
            }
            answers => answers?,
        };
        match trace.write(&answers) {
            // The model is still wanted.
            Err(Failure::ClosedPipe) if args.model.is_some() => trace.close(),
            written => written?,
        }
    }
    let (seconds, regressor) = (fit.seconds(), fit.finish()?);
    Ok(Fitted { score: regressor.score(), passes: regressor.passes(), regressor, seconds })
}
