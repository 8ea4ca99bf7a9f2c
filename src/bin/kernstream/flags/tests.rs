//! Every flag that a message names is one that the command has.

use std::{
    fs,
    path::{Path, PathBuf},
};

use kernstream::Error;

use super::*;
use crate::failure::Failure;

/// The names that messages put in backticks, besides settings and subcommands.
const FEATURES: [&str; 2] = ["npy", "parquet"];

/// The lines of code under `folder`, less comments and tests.
fn code(folder: &Path) -> Vec<(PathBuf, String)> {
    let lines = |path: PathBuf| match fs::read_to_string(&path) {
        _ if path.is_dir() => code(&path),
        Ok(text) if !path.ends_with("tests.rs") => {
            let lines = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            lines.map(|line| (path.clone(), line.to_owned())).collect()
        }
        _ => Vec::new(),
    };
    fs::read_dir(folder).unwrap().flat_map(|entry| lines(entry.unwrap().path())).collect()
}

#[test]
fn every_flag_in_a_message_is_in_the_help() {
    let mut command = Cli::command();
    let help: String =
        command.get_subcommands_mut().map(|it| it.render_long_help().to_string()).collect();
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    // A flag's own entry starts a line, unlike a mention in another's description.
    let entries = help.lines().map(str::trim_start).filter(|line| line.starts_with('-'));
    let flags: Vec<_> = entries.flat_map(|line| line.split(|c| !is_in_name(c))).collect();
    let mut checked = 0;
    for (path, line) in code(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")) {
        let is_setting = |text: &&str| {
            text.chars().all(|c| is_in_name(c) || c == '=')
                && !FEATURES.contains(text)
                && command.find_subcommand(text).is_none()
        };
        for setting in line.split('`').skip(1).step_by(2).filter(is_setting) {
            assert!(setting.is_empty() || flag(setting).is_some(), "`{setting}` in {path:?}");
        }
        for word in with_flags(&line.replace('"', " ")).split(|c| !is_in_name(c)) {
            if word.strip_prefix("--").is_some_and(|name| name.starts_with(char::is_lowercase)) {
                assert!(flags.contains(&word), "{word} in {path:?}");
                checked += 1;
            }
        }
    }
    assert!(checked > 50, "only {checked} flags were found in the source");
}

#[test]
fn only_real_flags_outside_the_users_text_are_spelled() {
    for (message, spelled) in [
        ("see `date_format` or `decimal=comma`", "see --date-format or --decimal comma"),
        ("`header=true` or `header=false`", "--header or --no-header"),
        (r#""a \"`skip`" needs `skip`"#, r#""a \"`skip`" needs --skip"#),
        (r#"5".csv: see `skip`, é`"#, r#"5".csv: see --skip, é`"#),
        ("the `parquet` feature", "the `parquet` feature"),
    ] {
        assert_eq!(with_flags(message), spelled);
    }
    let Failure::Usage(message) = Error::setting("targets", "differ").into() else { panic!() };
    assert_eq!(with_flags(&message), "`targets`: differ");
    let Failure::Usage(message) = Error::setting("warm_up", "is 0").into() else { panic!() };
    assert_eq!(message, "--warm-up: is 0");
}
