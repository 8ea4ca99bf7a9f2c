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

use super::{Args, answers::AnswersFile, trace::TraceFile};
use crate::{console::Console, engine::EngineChoice, signals::Signals};

pub struct FitObserver<'a> {
    pub console: Console,
    /// Whether the data is a stream, which has no other way to end with a model than a signal.
    pub is_endless: bool,
    args: &'a Args,
    options: &'a Options,
    trace: Option<TraceFile>,
    answers: Option<AnswersFile<'a>>,
    /// Whether learning goes on for the model's sake when nobody reads the trace any more.
    outlives_trace: bool,
    signals: Option<Signals>,
}

impl<'a> FitObserver<'a> {
    pub fn new(args: &'a Args, options: &'a Options, is_endless: bool) -> Self {
        let mut console = Console::new();
        if args.traces_to_stdout() && io::stdout().is_terminal() {
            console.hide_bar();
        }
        Self {
            console,
            is_endless,
            args,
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
        let open = |path| TraceFile::open(path, layout, is_resumed, &self.console);
        self.trace = args.trace.as_deref().map(open).transpose()?;
        let open = |path| AnswersFile::open(path, &args.beside, layout, is_resumed, &self.console);
        self.answers = args.answers.as_deref().map(open).transpose()?;
        self.outlives_trace = args.model.is_some() && !is_streamed;
        if args.checkpoint.checkpoints().destination().is_some()
            || (args.model.is_some() && self.is_endless)
        {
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

    fn wants_to_stop(&mut self) -> bool {
        self.signals.as_ref().is_some_and(Signals::any_came)
    }
}
