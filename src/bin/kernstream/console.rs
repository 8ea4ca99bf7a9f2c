//! What the user sees while a command runs, and the text of its results.

use std::{
    collections::HashSet,
    fmt::Display,
    io::{self, Write},
    time::{Duration, Instant},
};

use indicatif::{HumanCount, HumanDuration, ProgressBar, ProgressDrawTarget, ProgressStyle};

use kernstream::job::Observer;

use crate::{failure::tell, flags::with_flags};

const BAR_STEPS: f64 = 1000.0;
/// A run that is over sooner than this shows no bar.
const BAR_DELAY: Duration = Duration::from_millis(500);

/// Notices and a progress bar on stderr. The bar is drawn only on a terminal.
pub struct Console {
    bar: ProgressBar,
    opened: Instant,
    is_bar_wanted: bool,
    /// When progress was first reported and how far it was, which after resuming is not 0.
    first_report: Option<(Instant, f64)>,
    told: HashSet<String>,
}

impl Console {
    pub fn new() -> Self {
        let bar =
            ProgressBar::with_draw_target(Some(BAR_STEPS as u64), ProgressDrawTarget::hidden());
        Self {
            bar,
            opened: Instant::now(),
            is_bar_wanted: true,
            first_report: None,
            told: HashSet::new(),
        }
    }

    /// Keeps the bar away from results that are being written to the same terminal.
    pub fn hide_bar(&mut self) {
        self.is_bar_wanted = false;
    }

    pub fn note(&self, notice: impl Display) {
        let notice = with_flags(&notice.to_string());
        self.bar.suspend(|| tell(format_args!("note: {notice}")));
    }

    pub fn notes(&self, notices: impl IntoIterator<Item: Display>) {
        for notice in notices {
            self.note(notice);
        }
    }

    /// Passes on those of a standing list of notices that are new.
    pub fn new_notes(&mut self, notices: impl IntoIterator<Item: Display>) {
        for notice in notices {
            if self.told.insert(notice.to_string()) {
                self.note(notice);
            }
        }
    }

    /// Shows the samples so far and, if it is known, the share of the work that is done.
    pub fn progress(&mut self, stage: impl Display, samples: u64, fraction: Option<f64>) {
        if fraction.is_some() && self.first_report.is_none() {
            self.first_report = fraction.map(|fraction| (Instant::now(), fraction));
        }
        if !self.is_bar_wanted || self.opened.elapsed() < BAR_DELAY {
            return;
        }
        let mut message = match samples {
            0 => stage.to_string(),
            _ => format!("{stage}, {} samples", HumanCount(samples)),
        };
        if let Some(left) = fraction.and_then(|fraction| self.time_left(fraction)) {
            message += &format!(", about {} left", HumanDuration(left));
        }
        let template = match fraction {
            Some(_) => "{elapsed:>4} [{bar:30}] {percent:>3}% {wide_msg}",
            None => "{elapsed:>4} {wide_msg}",
        };
        if let Ok(style) = ProgressStyle::with_template(template) {
            self.bar.set_style(style.progress_chars("=> "));
        }
        if self.bar.is_hidden() {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.set_position((fraction.unwrap_or(0.0) * BAR_STEPS) as u64);
        self.bar.set_message(message);
    }

    fn time_left(&self, fraction: f64) -> Option<Duration> {
        let (since, from) = self.first_report?;
        let seconds = since.elapsed().as_secs_f64() * (1.0 - fraction) / (fraction - from);
        Duration::try_from_secs_f64(seconds).ok()
    }
}

impl Observer for Console {
    fn notice(&mut self, notice: &dyn Display) {
        self.note(notice);
    }

    fn progress(&mut self, stage: &dyn Display, samples: u64, fraction: Option<f64>) {
        Console::progress(self, stage, samples, fraction);
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// A number to six significant digits.
pub fn figure(value: f64) -> String {
    match format!("{value:.5e}").parse::<f64>() {
        Ok(rounded) if rounded == 0.0 || (1e-4..1e9).contains(&rounded.abs()) => {
            rounded.to_string()
        }
        _ => format!("{value:.5e}"),
    }
}

/// A user's text, with anything that would steer a terminal spelled out.
pub fn printable(text: &str) -> String {
    let shown = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() };
    text.chars().map(shown).collect()
}

/// Writes one labelled line of a result.
pub fn fact(out: &mut dyn Write, label: &str, value: impl Display) -> io::Result<()> {
    writeln!(out, "{label:<17} {value}")
}

pub fn write_json(out: &mut dyn Write, value: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}
