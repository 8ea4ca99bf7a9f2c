//! The library's settings, spelled as this command's flags.

use clap::CommandFactory;

use crate::Cli;

/// The flag of the setting that an error is about.
pub fn of_setting(name: &str) -> String {
    flag(name).unwrap_or_else(|| format!("`{name}`"))
}

/// Spells the settings that a message suggests as flags:
/// `` `date_format` `` becomes `--date-format`, and
/// `` `decimal=comma` `` becomes `--decimal comma`. What is in double quotes is the user's text.
pub fn with_flags(message: &str) -> String {
    let mut spelled = String::new();
    let mut rest = message;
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

#[cfg(test)]
mod tests;
