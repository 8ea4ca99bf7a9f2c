//! A job whose rows are all in memory: tuned, shuffled, and in as many passes as help.

use super::{Beginning, Context, Ending, Fitted, Start, Stopped};
use crate::{
    Error, Result,
    tune::{Fit, Layout, Rows, Stream},
};

/// A finished fit, and the most rows that the cap on work lets its model ever learn.
pub(super) struct FittedSample {
    pub fitted: Fitted,
    pub most_rows: u64,
}

pub(super) fn learn(layout: &Layout, rows: Rows<'_>, mut context: Context<'_>) -> Result<Ending> {
    Ok(match fit(layout, rows, 0, &mut context)? {
        Ok(sample) => Ending::Finished(sample.fitted.into()),
        Err(stopped) => Ending::Stopped(stopped),
    })
}

/// The rows may be a random sample of a file that has `later_rows` more.
pub(super) fn fit(
    layout: &Layout,
    rows: Rows<'_>,
    later_rows: u64,
    context: &mut Context<'_>,
) -> Result<Result<FittedSample, Stopped>> {
    let Context { start, compute, checkpointer, reporter, .. } = context;
    let samples = rows.len() as u64 + later_rows;
    let compute = compute.clone().expecting(start.settings().kernel_pairs(layout, samples));
    let mut fit = match start {
        Start::Fresh(settings) => {
            Fit::start(layout.clone(), rows, settings, None, later_rows, &compute)?
        }
        Start::Like(model) | Start::From(model) => {
            Fit::start_like(model, rows, later_rows, &compute)?
        }
    };
    let saved = checkpointer.to_resume(reporter);
    if let Some(path) = &saved {
        fit = fit.resume(path).map_err(|error| error.in_file(path))?;
    }
    reporter.observer.begin(&Beginning {
        layout,
        compute: &compute,
        samples: Some(samples),
        is_streamed: false,
        is_resumed: saved.is_some(),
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
            && let Err(error) = checkpointer.save(progress.samples, reporter, || fit.to_archive())
        {
            return stop(fit, Some(error), true).map(Err);
        }
        if fit.is_done() {
            return finish(fit).map(Ok);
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
        checkpointer.save(fit.progress().samples, reporter, || fit.to_archive())
    };
    let salvages = saved.is_err() || matches!(cause, Some(Error::Device(_)));
    stop(fit, saved.err().or(cause), salvages).map(Err)
}

fn finish(fit: Fit<'_>) -> Result<FittedSample> {
    let seconds = fit.seconds();
    let most_rows = fit.most_rows();
    let regressor = fit.finish()?;
    let score = regressor.score();
    let passes = regressor.passes();
    Ok(FittedSample {
        fitted: Fitted { regressor, score, forecasts: None, passes, seconds },
        most_rows,
    })
}

/// A fit that can simply be repeated hands back no model: half of a pass is seldom wanted.
fn stop(fit: Fit<'_>, cause: Option<Error>, salvages: bool) -> Result<Stopped> {
    let samples = fit.progress().samples;
    let learned =
        if salvages { fit.salvage()?.map(|model| Stream::continuing(model).into()) } else { None };
    Ok(Stopped { cause, samples, learned })
}
