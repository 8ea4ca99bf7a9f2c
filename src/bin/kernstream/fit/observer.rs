//! Follows a job for the terminal: notices, the bar, the trace, and signals.

use std::{
    fmt::Display,
    io::{self, IsTerminal},
};

use kernstream::{
    Error, Result,
    data::Options,
    job::{Beginning, Observer, Purpose, Replies},
    tune::Trace,
};

use super::{Args, Claims, answers::AnswersFile, journal::EarlierRows, trace::TraceFile};
use crate::{
    console::Console,
    engine::EngineChoice,
    signals::{self, Signals},
};

pub(super) struct FitObserver<'a> {
    pub console: Console,
    /// Whether the data is a stream, which has no other way to end with a model than a signal.
    pub is_endless: bool,
    pub args: &'a Args,
    pub claims: &'a Claims,
    options: &'a Options,
    trace: Option<TraceFile<'a>>,
    answers: Option<AnswersFile<'a>>,
    /// Whether learning goes on for the model's sake when nobody reads the trace any more.
    outlives_trace: bool,
    signals: Option<Signals>,
}

impl<'a> FitObserver<'a> {
    pub fn new(args: &'a Args, claims: &'a Claims, options: &'a Options, is_endless: bool) -> Self {
        let mut console = Console::new();
        if args.traces_to_stdout() && io::stdout().is_terminal() {
            console.hide_bar();
        }
        Self {
            console,
            is_endless,
            args,
            claims,
            options,
            trace: None,
            answers: None,
            outlives_trace: false,
            signals: None,
        }
    }
}

impl Observer for FitObserver<'_> {
    fn begin(&mut self, beginning: &Beginning<'_>) -> Result<()> {
        let args = self.args;
        let &Beginning { layout, compute, is_resumed, is_streamed, .. } = beginning;
        // A file is tried now, so that a wrong name costs no learning.
        if let Some(mut test) =
            args.test.as_ref().map(|it| it.data(self.options)).filter(|it| !it.is_stream())
        {
            test.open(Purpose::Matching(&layout.columns()?))?;
        }
        if args.engine.engine == EngineChoice::Auto {
            self.console.note(format_args!("using the engine {compute}"));
        }
        let Claims { model, trace, answers, checkpoints } = self.claims;
        let saves = checkpoints.destination().is_some();
        for file in trace.iter().chain(answers).filter(|it| is_resumed && !it.has_contents()) {
            let path = file.path().display();
            self.console.note(format_args!("{path} is new, so it starts at the checkpoint"));
        }
        let earlier = if is_resumed { EarlierRows::Resumed } else { EarlierRows::Dropped };
        if args.trace.is_some() {
            self.trace = Some(TraceFile::open(trace.as_ref(), layout, earlier)?);
        }
        if args.answers.is_some() {
            // Neither a pipe's rows nor a model that has learned on can be had again.
            let keeps = !is_resumed && (self.is_endless || args.from.is_some());
            let earlier = if keeps { EarlierRows::Kept } else { earlier };
            let file =
                AnswersFile::open(answers.as_ref(), &args.beside, layout, earlier, checkpoints)?;
            self.answers = Some(file);
        }
        self.outlives_trace = args.model.is_some() && !is_streamed;
        if saves || [model, trace, answers].into_iter().any(Option::is_some) {
            self.signals =
                Some(Signals::catch().map_err(|error| Error::io("the signal handlers", error))?);
        }
        Ok(())
    }

    fn notice(&mut self, notice: &dyn Display) {
        self.console.note(notice);
    }

    fn progress(&mut self, stage: &dyn Display, samples: u64, fraction: Option<f64>) {
        self.console.progress(stage, samples, fraction);
    }

    fn answers(&mut self, trace: &Trace) -> Result<()> {
        match self.trace.as_mut().map(|file| file.write(trace, &self.console)) {
            Some(Err(error)) if error.is_broken_pipe() && self.outlives_trace => self.trace = None,
            Some(written) => written?,
            None => {}
        }
        Ok(())
    }

    fn replies(&mut self, replies: &Replies) -> Result<()> {
        self.answers.as_mut().map_or(Ok(()), |file| file.write(replies, &self.console))
    }

    fn sync(&mut self) -> Result<()> {
        self.trace.iter().try_for_each(|file| file.journal.sync())?;
        self.answers.iter().try_for_each(|file| file.journal.sync())
    }

    fn wants_to_stop(&mut self) -> bool {
        signals::any_came()
    }
}
