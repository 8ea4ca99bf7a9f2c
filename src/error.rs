//! The crate's one error type.

use std::{fmt::Display, io, path::PathBuf};

/// The result of any fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Every message is one line that names the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is outside its legal range, or conflicts with another.
    #[error("{name}: {problem}")]
    #[non_exhaustive]
    Setting {
        /// The setting in `snake_case`; the command's flag is the same name in `kebab-case`.
        name: &'static str,
        /// What is legal, and what was received.
        problem: String,
    },

    /// One value of a batch cannot be used.
    #[error("row {row}, column {column}: {problem}")]
    #[non_exhaustive]
    Value {
        /// The row within the batch, counted from 1.
        row: usize,
        /// The column, counted from 1. Targets follow the inputs, and the weight comes last.
        column: usize,
        /// What is wrong with the value.
        problem: String,
    },

    /// The data as a whole cannot be used: a wrong shape, or a file that cannot be understood.
    #[error("{0}")]
    Input(String),

    /// The iterates grew without bound.
    #[error("learning diverged at sample {sample}: use a smaller step, or scale the inputs")]
    #[non_exhaustive]
    Diverged {
        /// The first sample whose prediction was out of bounds, counted from 1.
        sample: u64,
    },

    /// No GPU adapter exists, not even a software one.
    #[error(
        "no GPU adapter was found: install your card's Vulkan, Metal or DirectX 12 driver \
         (on Debian, mesa-vulkan-drivers also has a software one), or use the cpu engine"
    )]
    NoAdapter,

    /// The GPU was lost, ran out of memory, or did not finish its work.
    #[error("the GPU failed: {0}")]
    Device(String),

    /// The machine would not give the memory that some work needs.
    #[error("there is not enough memory: {purpose} needs {bytes} bytes")]
    #[non_exhaustive]
    Memory {
        /// What the memory was for.
        purpose: String,
        /// How much was asked for.
        bytes: u64,
    },

    /// A model file is damaged, or comes from a newer release.
    #[error("not a usable model file: {0}")]
    ModelFile(String),

    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// The operating system's reason.
        source: io::Error,
    },
}

impl Error {
    /// An error about the setting `name`.
    #[doc(hidden)]
    pub fn setting(name: &'static str, problem: impl Display) -> Self {
        Self::Setting { name, problem: problem.to_string() }
    }

    /// Counts the row of an error about one batch from the start of the input.
    #[doc(hidden)]
    pub fn after_rows(mut self, rows: u64) -> Self {
        if let Self::Value { row, .. } = &mut self {
            *row += rows as usize;
        }
        self
    }

    /// Whether the reader of some output has gone away.
    #[doc(hidden)]
    pub fn is_broken_pipe(&self) -> bool {
        matches!(self, Self::Io { source, .. } if source.kind() == io::ErrorKind::BrokenPipe)
    }

    /// Names the model file that an error in loading is about.
    #[doc(hidden)]
    pub fn in_file(self, path: &std::path::Path) -> Self {
        match self {
            Self::ModelFile(_) | Self::Input(_) => {
                Self::Input(format!("{}: {self}", path.display()))
            }
            other => other,
        }
    }

    /// An error about reading or writing `path`.
    #[doc(hidden)]
    pub fn io(path: impl Into<PathBuf>, source: io::Error) -> Self {
        Self::Io { path: path.into(), source }
    }
}

pub(crate) fn device_failure(cause: impl Display) -> Error {
    Error::Device(one_line(&cause.to_string()))
}

pub(crate) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Passes on a finite setting above zero.
pub(crate) fn positive(name: &'static str, value: f64) -> Result<f64> {
    if value > 0.0 && value.is_finite() {
        Ok(value)
    } else {
        Err(Error::setting(name, format!("must be a finite number above 0, not {value}")))
    }
}

/// Passes on a finite setting that is zero or more.
pub(crate) fn non_negative(name: &'static str, value: f64) -> Result<f64> {
    if value >= 0.0 && value.is_finite() {
        Ok(value)
    } else {
        Err(Error::setting(name, format!("must be a finite number of at least 0, not {value}")))
    }
}
