//! Where data comes from.

use std::{
    fmt,
    io::Read,
    path::{Path, PathBuf},
};

use super::{
    frame::{NamedColumns, Series},
    interface::Bytes,
};

/// Where data comes from. Its format is told by its first bytes, never by its name.
pub struct Source {
    pub(super) name: PathBuf,
    pub(super) content: Content,
}

pub(super) enum Content {
    /// Whatever is at the path that is the source's name.
    Named,
    Stream(Bytes),
    Frame(NamedColumns),
}

impl Source {
    /// A file, or a folder of Parquet parts. A named pipe or a device is read as a stream.
    pub fn path(path: impl Into<PathBuf>) -> Self {
        Self { name: path.into(), content: Content::Named }
    }

    /// Bytes that can be read only once and may arrive slowly. Messages call them `name`.
    pub fn stream(name: &str, bytes: impl Read + Send + 'static) -> Self {
        Self { name: name.into(), content: Content::Stream(Box::new(bytes)) }
    }

    /// Named columns in memory, which are read as those of a typed file are.
    #[doc(hidden)]
    pub fn frame(name: &str, columns: Vec<(String, Series)>) -> Self {
        Self { name: name.into(), content: Content::Frame(columns.into()) }
    }

    /// Whether the data can be read only once.
    pub fn is_stream(&self) -> bool {
        match self.content {
            Content::Named => self.name.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir()),
            Content::Stream(_) => true,
            Content::Frame(_) => false,
        }
    }

    pub(in crate::data) fn name(&self) -> &Path {
        &self.name
    }

    /// The same data, to be read once more; `None` for a stream.
    pub(crate) fn again(&self) -> Option<Self> {
        let content = match &self.content {
            _ if self.is_stream() => return None,
            Content::Frame(frame) => Content::Frame(frame.clone()),
            _ => Content::Named,
        };
        Some(Self { name: self.name.clone(), content })
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("name", &self.name).finish_non_exhaustive()
    }
}
