//! The kinds of file that subcommands write, and their claims to them.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use kernstream::{
    Error, Result,
    output::{FilesInUse, OutputFile, OutputKind},
};

use crate::files::{self, is_stdout};

/// Enough of a file to hold its header.
const START_BYTES: u64 = 1 << 16;

pub const TRACE: OutputKind = OutputKind {
    name: "a trace",
    recognizes: |path| has_columns(path, &["t"], &["target", "prediction"]),
};
pub const ANSWERS: OutputKind = OutputKind {
    name: "a file of answers",
    recognizes: |path| {
        let kinds = ["prediction", "lower", "upper"];
        let names = header(path)?;
        let after_id = usize::from(names.len() > 1);
        let has_prediction = names.iter().any(|name| is_of(name, &kinds[..1]));
        Ok(has_prediction && names.iter().skip(after_id).all(|name| is_of(name, &kinds)))
    },
};
pub const SLOPE: OutputKind = OutputKind {
    name: "a slope function",
    recognizes: |path| has_columns(path, &[], &["position", "slope", "weight", "curve"]),
};
pub const TRAJECTORIES: OutputKind = OutputKind {
    name: "a file of trajectories",
    recognizes: |path| {
        has_columns(path, &["case", "name", "horizon", "replicate"], &["steps", "error"])
    },
};
/// A drawing of the user's own is an SVG too, so ours are known by how they lay their background.
pub const PLOT: OutputKind = OutputKind {
    name: "a plot that kernstream drew",
    recognizes: |path| {
        let start = start(path)?;
        let background = start.lines().nth(1).unwrap_or_default();
        Ok(start.starts_with("<svg width=")
            && background.starts_with(r#"<rect x="0" y="0" "#)
            && background.ends_with(r##" opacity="1" fill="#FFFFFF" stroke="none"/>"##))
    },
};
pub const MAN_PAGE: OutputKind = OutputKind {
    name: "a man page of kernstream",
    recognizes: |path| Ok(start(path)?.lines().any(|line| line.starts_with(".TH kernstream"))),
};
pub const REPORT: OutputKind = OutputKind {
    name: "a card's report",
    recognizes: |path| {
        let start = start(path)?;
        Ok(start.starts_with(r#"{"version":"#) && start.contains(r#""system":"#))
    },
};

/// Claims the file that a flag names; `None` for standard output.
pub fn claim(
    in_use: &mut FilesInUse,
    setting: &'static str,
    path: &Path,
    kind: OutputKind,
) -> Result<Option<OutputFile>> {
    if is_stdout(path) {
        return Ok(None);
    }
    in_use.add(setting, path)?;
    OutputFile::claim_for(setting, path, kind).map(Some)
}

/// Claims the file that a model is saved to.
pub fn claim_model(in_use: &mut FilesInUse, path: &Path) -> Result<OutputFile> {
    claim(in_use, "model", path, OutputKind::MODEL)?.ok_or_else(|| needs_a_file("model", path))
}

pub fn needs_a_file(setting: &'static str, path: &Path) -> Error {
    Error::setting(setting, format!("{} is standard output, and this needs a file", path.display()))
}

/// Refuses before any work what [`write`] would refuse after it.
pub fn check(
    in_use: &mut FilesInUse,
    setting: &'static str,
    path: Option<&Path>,
    kind: OutputKind,
) -> Result<()> {
    path.map_or(Ok(()), |path| claim(in_use, setting, path, kind).map(drop))
}

/// The same for a plot, whose name must not promise another format than SVG.
pub fn check_plot(
    in_use: &mut FilesInUse,
    setting: &'static str,
    path: Option<&Path>,
) -> Result<()> {
    const FORMATS: [&str; 11] =
        ["pdf", "png", "jpg", "jpeg", "eps", "ps", "tif", "tiff", "gif", "webp", "pgf"];
    let extension = path.and_then(Path::extension).unwrap_or_default();
    match FORMATS.iter().find(|format| extension.eq_ignore_ascii_case(format)) {
        Some(format) => Err(Error::setting(
            setting,
            format!("plots are SVG, not {format}, so name a .svg file"),
        )),
        None => check(in_use, setting, path, PLOT),
    }
}

/// Writes a whole result to a file, or to standard output.
pub fn write(path: &Path, kind: OutputKind, bytes: &[u8]) -> Result<()> {
    if is_stdout(path) {
        files::stdout().try_write(|out| out.write_all(bytes))
    } else {
        OutputFile::claim(path, kind)?.replace(bytes)
    }
}

fn start(path: &Path) -> io::Result<String> {
    let mut start = Vec::new();
    File::open(path)?.take(START_BYTES).read_to_end(&mut start)?;
    Ok(String::from_utf8_lossy(&start).into_owned())
}

/// The names in a CSV file's first row; none if it is no text.
fn header(path: &Path) -> io::Result<Vec<String>> {
    let mut reader = csv::Reader::from_reader(File::open(path)?.take(16 * START_BYTES));
    Ok(reader.headers().into_iter().flatten().map(String::from).collect())
}

/// Whether a file has the columns `first`, then the first two of `kinds`, and no other kinds.
fn has_columns(path: &Path, first: &[&str], kinds: &[&str]) -> io::Result<bool> {
    let names = header(path)?;
    Ok(names.split_at_checked(first.len()).is_some_and(|(leading, rest)| {
        let has = |kind: &&str| rest.iter().any(|name| is_of(name, &[kind]));
        leading == first && rest.iter().all(|name| is_of(name, kinds)) && kinds[..2].iter().all(has)
    }))
}

/// Whether a column is one that [`files::per_target`] names after one of `kinds`.
fn is_of(name: &str, kinds: &[&str]) -> bool {
    name.split('_').next().is_some_and(|kind| kinds.contains(&kind))
}
