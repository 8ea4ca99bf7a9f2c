//! The flags that fix a fit's settings: one for each that the library declares.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, error::ErrorKind, parser::ValueSource};
use kernstream::{
    Result,
    data::Source,
    job::{Data, Job, Start},
    tune::{Declaration, Form, Section, Settings},
};

const LEARNING: &str = "Learning (whatever is not given is chosen from the data)";
const SCHEDULE: &str = "Schedule (comma lists run side by side, and the best is kept)";

#[derive(Default)]
pub struct SettingsArgs {
    settings: Settings,
    landmarks: Option<PathBuf>,
    gram: Option<PathBuf>,
    /// The flags that were given, as they might be typed.
    given: Vec<String>,
}

impl SettingsArgs {
    /// A fresh fit of this data. Bad settings are refused before any of it is read.
    pub fn job<'a>(&self, data: Data<'a>) -> Result<Job<'a>> {
        self.settings.validate()?;
        let mut job = Job::new(data);
        job.start = Start::Fresh(self.settings.clone().into());
        job.landmarks = self.landmarks.as_ref().map(Source::path);
        job.gram = self.gram.as_ref().map(Source::path);
        Ok(job)
    }

    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.landmarks.iter().chain(&self.gram)
    }

    pub fn given(&self) -> String {
        self.given.join(" ")
    }
}

impl clap::Args for SettingsArgs {
    fn augment_args(command: Command) -> Command {
        let (schedule, others): (Vec<_>, Vec<_>) =
            Settings::DECLARED.iter().partition(|it| it.section == Section::Schedule);
        command.args(others.into_iter().chain(schedule).map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for SettingsArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut args = Self::default();
        args.update_from_arg_matches(matches).map(|()| args)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        let is_given =
            |it: &&Declaration| matches.value_source(it.name) == Some(ValueSource::CommandLine);
        for &Declaration { name, form, .. } in Settings::DECLARED.iter().filter(is_given) {
            let values = matches.get_raw(name).into_iter().flatten().map(|it| it.to_string_lossy());
            let text = values.collect::<Vec<_>>().join(",");
            let long = name.replace('_', "-");
            self.given.push(if form == Form::Switch {
                format!("--{long}")
            } else {
                format!("--{long} {text}")
            });
            if form == Form::Inputs {
                let file = if name == "gram" { &mut self.gram } else { &mut self.landmarks };
                *file = matches.get_one(name).cloned();
            } else {
                self.settings
                    .set(name, &text)
                    .map_err(|why| clap::Error::raw(ErrorKind::InvalidValue, why))?;
            }
        }
        Ok(())
    }
}

fn flag(&Declaration { name, help, form, placeholder, section, .. }: &Declaration) -> Arg {
    let flag = Arg::new(name)
        .long(name.replace('_', "-"))
        .help(help.trim_end_matches('.'))
        .help_heading(if section == Section::Schedule { SCHEDULE } else { LEARNING })
        .hide_short_help(section == Section::Rare);
    if form == Form::Switch {
        return flag.action(ArgAction::SetTrue);
    }
    let parses = move |text: &str| Settings::default().set(name, text);
    let flag = flag.value_name(placeholder).allow_negative_numbers(true);
    match form {
        Form::YesOrNo => flag.value_parser(clap::value_parser!(bool)),
        Form::Inputs => flag.value_parser(clap::value_parser!(PathBuf)),
        Form::Lanes | Form::PerInput => flag.action(ArgAction::Append).value_parser(parses),
        _ => flag.value_parser(parses),
    }
}
