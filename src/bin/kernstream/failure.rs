//! How a subcommand fails: one line on stderr, and an exit status.

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use kernstream::Error;

use crate::flags::{self, with_flags};

/// The result of a subcommand.
pub type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    /// Bad usage or input: exit 2.
    Usage(String),
    /// A run that failed: exit 1.
    Run(String),
    /// Whoever read the output has gone, which is no error.
    ClosedPipe,
}

impl Failure {
    /// The same failure, with more to say.
    pub fn and(self, more: &str) -> Self {
        match self {
            Self::Usage(message) => Self::Usage(message + more),
            Self::Run(message) => Self::Run(message + more),
            Self::ClosedPipe => self,
        }
    }

    pub fn report(self) -> ExitCode {
        let (message, status) = match self {
            Self::Usage(message) => (message, 2),
            Self::Run(message) => (message, 1),
            Self::ClosedPipe => return ExitCode::SUCCESS,
        };
        tell(format_args!("error: {}", with_flags(&message)));
        ExitCode::from(status)
    }
}

/// Writes a line to stderr. If that is closed, there is nobody left to tell.
pub fn tell(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use io::ErrorKind::{
            InvalidData, InvalidInput, IsADirectory, NotFound, PermissionDenied, UnexpectedEof,
        };
        match &error {
            _ if error.is_broken_pipe() => Self::ClosedPipe,
            Error::Setting { name, problem, .. } => {
                Self::Usage(format!("{}: {problem}", flags::of_setting(name)))
            }
            Error::Value { .. } | Error::Input(_) | Error::ModelFile(_) => {
                Self::Usage(error.to_string())
            }
            Error::Io { source, .. }
                if matches!(
                    source.kind(),
                    NotFound
                        | PermissionDenied
                        | IsADirectory
                        | InvalidData
                        | InvalidInput
                        | UnexpectedEof
                ) =>
            {
                Self::Usage(error.to_string())
            }
            _ => Self::Run(error.to_string()),
        }
    }
}

/// For writes to stdout; a named file's errors come as [`Error::Io`].
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Run(format!("cannot write the output: {error}")),
        }
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        io::Error::from(error).into()
    }
}
