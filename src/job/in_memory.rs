//! A job whose rows are all in memory: tuned, shuffled, and in as many passes as help.

use super::{Beginning, Context, Ending, Fitted, Start, Stopped};
use crate::{
    Error, Result,
    tune::{Fit, Layout, Rows, Stream},
};

pub(super) fn learn(layout: Layout, rows: Rows<'_>, context: Context<'_>) -> Result<Ending> {
    let Context { start, compute, mut checkpointer, mut reporter, .. } = context;
    let samples = rows.len() as u64;
    let compute = compute.expecting(start.settings().kernel_pairs(&layout, samples));
    let mut fit = match &start {
        Start::Fresh(settings) => Fit::new(layout.clone(), rows, settings, &compute)?,
        Start::Like(model) | Start::From(model) => Fit::like(model, rows, &compute)?,
    };
    let saved = checkpointer.to_resume(&mut reporter);
    if let Some(path) = &saved {
        fit = fit.resume(path).map_err(|error| error.in_file(path))?;
    }
    let samples = Some(samples);
    let is_resumed = saved.is_some();
    reporter.observer.begin(&Beginning {
        layout: &layout,
        compute: &compute,
        samples,
        is_streamed: false,
        is_resumed,
    })?;
    checkpointer.start_at(fit.progress().samples);

    let cause = loop {
        let progress = fit.progress();
        reporter.notices(fit.take_notices());
        reporter.new_notices(fit.engine_notices());
        reporter.observer.progress(&progress.stage, progress.samples, Some(progress.fraction));
        if !fit.is_done() && reporter.observer.wants_to_stop() {
            break None;
        } else if (fit.is_done() || checkpointer.is_due(progress.samples))
            && let Err(error) =
                checkpointer.save(progress.samples, &mut reporter, || fit.to_archive())
        {
            return stop(fit, Some(error), true);
        }
        if fit.is_done() {
            let seconds = fit.seconds();
            let regressor = fit.finish()?;
            let score = regressor.score();
            let passes = regressor.passes();
            return Ok(Ending::Finished(
                Fitted { regressor, score, forecasts: None, passes, seconds }.into(),
            ));
        }
        fit.limit_step(checkpointer.samples_until_due(progress.samples));
        match fit.advance().and_then(|trace| reporter.answers(&trace)) {
            Ok(()) => {}
            Err(error @ Error::Diverged { .. }) => return Err(error),
            Err(error) => break Some(error),
        }
    };
    let saved = if reporter.is_behind {
        Ok(())
    } else {
        checkpointer.save(fit.progress().samples, &mut reporter, || fit.to_archive())
    };
    let salvages = saved.is_err() || matches!(cause, Some(Error::Device(_)));
    stop(fit, saved.err().or(cause), salvages)
}

/// A fit that can simply be repeated hands back no model: half of a pass is seldom wanted.
fn stop(fit: Fit<'_>, cause: Option<Error>, salvages: bool) -> Result<Ending> {
    let samples = fit.progress().samples;
    let learned =
        if salvages { fit.salvage()?.map(|model| Stream::continuing(model).into()) } else { None };
    Ok(Ending::Stopped(Stopped { cause, samples, learned }))
}
