//! The real command, run as a user runs it.

mod checking;
mod failures;
mod fitting;
mod losses;
mod outputs;
mod research;
mod service;
mod streams;
mod tables;
mod trust;
#[cfg(unix)]
mod unix;

use std::{
    fs,
    path::PathBuf,
    process::{Child, Command, Output, Stdio},
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread,
    time::Duration,
};

use serde_json::Value;
use tempfile::TempDir;

/// A folder to run commands in.
struct Folder(TempDir);

/// What a command printed.
struct Printed {
    out: String,
    err: String,
}

/// Kills a command that is still running after five minutes, so that no test waits for ever.
struct Deadline {
    _is_waiting: Sender<()>,
}

impl Deadline {
    fn of(child: &Child) -> Self {
        let id = child.id().to_string();
        let (_is_waiting, receiver) = mpsc::channel();
        thread::spawn(move || {
            if receiver.recv_timeout(Duration::from_secs(300)) == Err(RecvTimeoutError::Timeout) {
                let (program, flags): (_, &[_]) = if cfg!(windows) {
                    ("taskkill", &["/F", "/PID"])
                } else {
                    ("sh", &["-c", "kill -KILL $0"])
                };
                Command::new(program).args(flags).arg(id).status().unwrap();
            }
        });
        Self { _is_waiting }
    }
}

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn simulate(&self, name: &str, problem: &str) {
        self.write(name, self.run(&format!("simulate {problem}")).out);
    }

    /// The command with the words of `line`, which may end in `< FILE`.
    fn command(&self, line: &str) -> Command {
        let (words, input) = match line.split_once(" < ") {
            Some((words, name)) => (words, fs::File::open(self.path(name)).unwrap().into()),
            None => (line, Stdio::null()),
        };
        let mut command = Command::new(env!("CARGO_BIN_EXE_kernstream"));
        command.args(words.split_whitespace()).current_dir(&self.0);
        command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
        #[cfg(unix)]
        unix::hear_hangups(&mut command);
        command
    }

    fn output(&self, line: &str) -> Output {
        let child = self.command(line).spawn().unwrap();
        let _deadline = Deadline::of(&child);
        child.wait_with_output().unwrap()
    }

    #[track_caller]
    fn run(&self, line: &str) -> Printed {
        Printed::expect(self.output(line), 0)
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&line.replacen(' ', " --json ", 1)).out).unwrap()
    }

    #[track_caller]
    fn fails(&self, line: &str, status: i32, words: &[&str]) {
        Printed::expect(self.output(line), status).assert_error(words);
    }
}

impl Printed {
    #[track_caller]
    fn expect(output: Output, status: i32) -> Self {
        let [out, err] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert_eq!(output.status.code(), Some(status), "{err}");
        Self { out, err }
    }

    /// There is one error, and it has these words.
    #[track_caller]
    fn assert_error(&self, words: &[&str]) {
        let errors: Vec<_> = self.err.lines().filter(|line| line.starts_with("error: ")).collect();
        let has_words = |error: &str| words.iter().all(|word| error.contains(word));
        assert!(matches!(errors[..], [error] if has_words(error)), "{words:?} in {}", self.err);
    }
}

/// The numbers in a column of CSV.
#[track_caller]
fn column(csv: &str, name: &str) -> Vec<f64> {
    let mut rows = csv.lines().map(|line| line.split(','));
    let index = rows.next().unwrap().position(|found| found == name).unwrap();
    rows.map(|mut cells| cells.nth(index).unwrap().parse().unwrap()).collect()
}

fn rmse(ours: &[f64], theirs: &[f64]) -> f64 {
    assert_eq!(ours.len(), theirs.len());
    crate::common::rms(&ours.iter().zip(theirs).map(|(a, b)| a - b).collect::<Vec<_>>())
}

#[track_caller]
fn number(report: &Value, key: &str) -> f64 {
    report[key].as_f64().unwrap_or_else(|| panic!("no {key} in {report}"))
}
