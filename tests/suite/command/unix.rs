//! What only Unix has: signals, modes, links and limits.

use std::{
    io::Write,
    os::unix::{
        fs::{PermissionsExt, symlink},
        process::{CommandExt, ExitStatusExt},
    },
};

use libc::{SIGHUP, SIGINT, SIGTERM};

use super::{streams::Live, *};

const CURVES: &str = "fit --curves --raw --step 0.1 --engine cpu";

impl Folder {
    /// Runs the command under a shell's `limits`.
    fn limited(&self, limits: &str, line: &str) -> Output {
        let script = format!("trap '' XFSZ; {limits}; exec \"$0\" {line}");
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &script, env!("CARGO_BIN_EXE_kernstream")])
            .current_dir(&self.0)
            .output()
            .unwrap()
    }
}

/// Under `nohup`, a command would inherit the tests' own deafness to SIGHUP.
pub fn hear_hangups(command: &mut Command) {
    // SAFETY: `signal` may be called between a fork and an exec.
    unsafe {
        command.pre_exec(|| {
            libc::signal(SIGHUP, libc::SIG_DFL);
            Ok(())
        });
    }
}

/// Waits for a command to die of this signal, with an error that has these words.
#[track_caller]
fn assert_dies(child: Child, number: i32, words: &[&str]) {
    let Output { status, stderr, .. } = child.wait_with_output().unwrap();
    let printed = Printed { out: String::new(), err: String::from_utf8(stderr).unwrap() };
    assert_eq!(status.signal(), Some(number), "{}", printed.err);
    printed.assert_error(words);
}

fn signal(child: &Child, number: i32) {
    let script = format!("kill -{number} {}", child.id());
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

#[test]
fn a_signal_saves_an_idle_stream_first() {
    let folder = Folder::new();
    folder.write("d.csv", "x,y\n1,2\n2,3\n3,5\n");
    folder.run("fit - --raw --model whole < d.csv");
    for name in [SIGINT, SIGTERM] {
        let mut fit =
            Live::start(&folder, &format!("fit - --raw --trace - --checkpoint {name} --model m"));
        fit.ask("x,y\n1,2\n2,3\n", 3);
        signal(&fit.child, name);
        assert_dies(fit.child, name, &["after 2 samples", "--resume"]);
        assert_eq!(folder.json("inspect m")["samples"], 2);
        let rest =
            folder.run(&format!("fit - --raw --resume {name} --model m --trace - < d.csv")).out;
        assert_eq!(column(&rest, "t"), [3.0]);
        assert!(folder.bytes("m") == folder.bytes("whole"));
    }
}

#[test]
fn a_signal_saves_a_fit_of_a_file_first() {
    let folder = Folder::new();
    let fit = "fit sim:friedman,samples=30000,dim=2 --raw --engine cpu --checkpoint-every 500";
    folder.run(&format!("{fit} --checkpoint unused --model whole"));
    // The trace fills the pipe, which holds the fit up until the signal has been sent.
    let mut live = Live::start(&folder, &format!("{fit} --checkpoint c --trace - --model m"));
    live.ask("", 2);
    signal(&live.child, SIGTERM);
    let learned = 1 + live.output.count();
    assert_dies(live.child, SIGTERM, &[&format!("after {learned} samples")]);
    assert!(!folder.path("m").exists());
    folder.run(&format!("{fit} --resume c --model m"));
    assert!(folder.bytes("m") == folder.bytes("whole"));
}

#[test]
fn a_hangup_saves_the_model_unless_the_run_was_meant_to_outlive_it() {
    let folder = Folder::new();
    let mut fit = Live::start(&folder, "fit - --raw --trace - --model m");
    fit.ask("x,y\n1,2\n2,3\n", 3);
    signal(&fit.child, SIGHUP);
    assert_dies(fit.child, SIGHUP, &["after 2 samples"]);
    assert_eq!(folder.json("inspect m")["samples"], 2);

    let mut nohup = Command::new("nohup");
    nohup.args([
        env!("CARGO_BIN_EXE_kernstream"),
        "fit",
        "-",
        "--raw",
        "--trace",
        "-",
        "--model",
        "m",
    ]);
    let mut fit =
        Live::of(nohup.current_dir(&folder.0).stdout(Stdio::piped()).stderr(Stdio::piped()));
    fit.ask("x,y\n1,2\n2,3\n", 3);
    signal(&fit.child, SIGHUP);
    fit.ask("3,4\n", 1);
    fit.close();
    assert_eq!(folder.json("inspect m")["samples"], 3);
}

#[test]
fn a_signal_ends_the_wait_for_a_reader_that_has_stalled() {
    let folder = Folder::new();
    let mut fit = Live::start(&folder, "fit - --raw --budget 8 --answers - --id id --model m");
    // An answer that no pipe can hold, of which only the first line is read.
    let id = format!("\"first\n{}\"", "x".repeat(1 << 21));
    fit.ask("id,x,y\na,1,2\n", 2);
    writeln!(fit.input, "{id},2,3").unwrap();
    fit.ask("", 1);
    signal(&fit.child, SIGINT);
    assert_eq!(fit.child.wait().unwrap().signal(), Some(SIGINT));
    assert_eq!(folder.json("inspect m")["samples"], 2);
}

#[test]
fn a_link_is_followed_to_a_model_that_does_not_exist_yet() {
    let folder = Folder::new();
    symlink("real", folder.path("latest")).unwrap();
    folder.fails("fit sim:friedman,samples=9 --model latest --trace real", 2, &["overwrite"]);
    folder.run("fit sim:friedman,samples=9 --raw --model latest");
    assert!(folder.path("latest").is_symlink() && folder.path("real").is_file());
}

#[test]
fn the_next_run_removes_what_death_in_a_save_left() {
    let folder = Folder::new();
    let line = "fit sim:friedman,samples=999 --raw --model m";
    let killed = folder.limited("trap - XFSZ; ulimit -c 0; ulimit -f 8", line);
    assert_eq!(killed.status.signal(), Some(libc::SIGXFSZ));
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 2);
    folder.run(line);
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 1);
}

#[test]
fn a_full_disk_costs_a_study_neither_its_report_nor_its_old_files() {
    let folder = Folder::new();
    let study = "rates --theorem 5 --samples 200 --replicates 8 --engine cpu";
    let report = folder.run(&format!("{study} --plot p --trajectories t")).out;
    for (flag, name) in [("plot", "p"), ("trajectories", "t")] {
        let before = folder.bytes(name);
        let output = folder.limited("ulimit -f 1", &format!("{study} --{flag} {name}"));
        assert!(Printed::expect(output, 1).out == report && folder.bytes(name) == before);
    }
}

/// A pipe has no `fsync`, as some network mounts have none.
#[test]
fn a_file_that_cannot_be_synced_is_not_given_up() {
    let (_reader, writer) = std::io::pipe().unwrap();
    let file = fs::File::from(std::os::fd::OwnedFd::from(writer));
    assert!(file.sync_all().is_err() && kernstream::output::sync(&file).is_ok());
}

#[test]
fn a_replaced_file_keeps_its_mode() {
    let folder = Folder::new();
    for mode in [0o600, 0o664] {
        for name in ["m", "c"] {
            folder.write(name, "");
            fs::set_permissions(folder.path(name), fs::Permissions::from_mode(mode)).unwrap();
        }
        folder.run("fit sim:friedman,samples=9 --raw --model m --checkpoint c");
        assert_eq!(
            ["m", "c"].map(|it| folder.path(it).metadata().unwrap().permissions().mode() & 0o777),
            [mode; 2]
        );
    }
}

#[test]
fn a_trace_that_filled_the_disk_ends_as_an_unbroken_one() {
    let folder = Folder::new();
    folder.simulate("d.csv", "curves,samples=4000,grid=3");
    for data in ["d.csv", "- < d.csv"] {
        folder.run(&format!("{CURVES} --trace whole.csv {data}"));
        for blocks in [20, 37, 100] {
            let line = format!("{CURVES} --trace t.csv --resume c --checkpoint-every 150 {data}");
            Printed::expect(folder.limited(&format!("ulimit -f {blocks}"), &line), 1)
                .assert_error(&["t.csv"]);
            assert!(folder.run(&line).err.contains("resuming"));
            assert!(folder.text("t.csv") == folder.text("whole.csv"), "{data}, {blocks}");
            fs::remove_file(folder.path("c")).unwrap();
        }
    }
}

#[test]
fn a_full_disk_is_an_error_that_spares_the_previous_files() {
    let folder = Folder::new();
    folder.simulate("long", "friedman,samples=999");
    folder.simulate("short", "friedman,samples=10");
    folder.run("fit - --raw --model m --checkpoint c < short");
    let before = ["m", "c"].map(|name| folder.bytes(name));
    for flags in ["--model m", "--resume c", "--trace t.csv"] {
        // A limit on the size of files makes writes fail part of the way, as a full disk does.
        let line = format!("fit - --raw {flags} < long");
        Printed::expect(folder.limited("ulimit -f 8", &line), 1).assert_error(&["too large"]);
    }
    assert!(before == ["m", "c"].map(|name| folder.bytes(name)));
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 5, "no temporary file is left");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_standard_output_is_an_error() {
    let folder = Folder::new();
    folder.run("fit sim:friedman,samples=10 --raw --model m");
    let full = fs::File::options().write(true).open("/dev/full").unwrap();
    let output = folder.command("predict m sim:friedman").stdout(full).output().unwrap();
    Printed::expect(output, 1).assert_error(&["No space"]);
}

#[test]
#[cfg(target_os = "linux")]
fn memory_that_cannot_be_had_is_an_error_with_the_bytes_needed() {
    let folder = Folder::new();
    for (line, words) in [
        (
            "sim:friedman,samples=99999 --raw --budget 16384",
            "a budget of 16384 needs 2164260864 bytes",
        ),
        (
            "sim:friedman,samples=1e9,dim=99 --shuffle true",
            "1000000000 samples needs 800000000000 bytes",
        ),
        ("sim:friedman,samples=9e6,dim=1 --shuffle true", "9000000 rows in memory needs"),
    ] {
        let output =
            folder.limited("ulimit -v 700000", &format!("fit --engine cpu --threads 1 {line}"));
        Printed::expect(output, 1).assert_error(&["not enough memory", words]);
    }
}

#[test]
fn a_symbolic_link_does_not_hide_an_input() {
    let folder = Folder::new();
    folder.write("d.csv", "x,y\n1,2\n");
    symlink("d.csv", folder.path("soft")).unwrap();
    folder.fails("fit d.csv --trace soft", 2, &["overwrite"]);
}
