//! How a subcommand fails: one line on stderr, and an exit status.

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use clap::CommandFactory;
use kernstream::Error;

use crate::Cli;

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

/// Spells the settings in a message as flags: `` `date_format` `` becomes `--date-format`, and
/// `` `decimal=comma` `` becomes `--decimal comma`. What is in double quotes is the user's text.
pub fn with_flags(message: &str) -> String {
    let (mut spelled, mut rest) = (String::new(), message);
    while let Some(start) = rest.find(['"', '`']) {
        let length = enclosed_length(&rest[start..]).unwrap_or(1);
        let enclosed = &rest[start..start + length];
        let setting = enclosed.strip_prefix('`').and_then(|inner| inner.strip_suffix('`'));
        spelled += &rest[..start];
        spelled += setting.and_then(flag).as_deref().unwrap_or(enclosed);
        rest = &rest[start + length..];
    }
    spelled + rest
}

/// The bytes of `text` up to the mark that closes its first, which a backslash may escape.
fn enclosed_length(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate();
    let (_, mark) = bytes.next()?;
    loop {
        match bytes.next()? {
            (_, b'\\') => _ = bytes.next(),
            (index, byte) if byte == mark => return Some(index + 1),
            _ => {}
        }
    }
}

/// The flag that gives `name` or `name=value`, if the command has one.
fn flag(setting: &str) -> Option<String> {
    let (name, value) =
        setting.split_once('=').map_or((setting, None), |(name, value)| (name, Some(value)));
    let command = Cli::command();
    let find = |long: &str| {
        let mut arguments = command.get_subcommands().flat_map(clap::Command::get_arguments);
        arguments.find(|argument| argument.get_long() == Some(long))
    };
    let name = name.replace('_', "-");
    match (find(&name)?.get_action().takes_values(), value) {
        (true, Some(value)) => Some(format!("--{name} {value}")),
        (false, Some("false")) => {
            find(&format!("no-{name}"))?.get_long().map(|it| format!("--{it}"))
        }
        _ => Some(format!("--{name}")),
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use io::ErrorKind::{
            InvalidData, InvalidInput, IsADirectory, NotFound, PermissionDenied, UnexpectedEof,
        };
        match &error {
            _ if error.is_broken_pipe() => Self::ClosedPipe,
            Error::Setting { name, problem, .. } => Self::Usage(format!("`{name}`: {problem}")),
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

#[cfg(test)]
mod tests;
