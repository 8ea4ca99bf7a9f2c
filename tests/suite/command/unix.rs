//! What only Unix has: signals, modes, links and limits.

use std::{os::unix::fs::PermissionsExt, process::Child};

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

fn signal(child: &Child, name: &str) {
    let script = format!("kill -{name} {}", child.id());
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

#[test]
fn a_signal_saves_an_idle_stream_first() {
    let folder = Folder::new();
    folder.write("d.csv", "x,y\n1,2\n2,3\n3,5\n");
    folder.run("fit - --raw --model whole < d.csv");
    for name in ["INT", "TERM"] {
        let mut fit =
            Live::start(&folder, &format!("fit - --raw --trace - --checkpoint {name} --model m"));
        fit.ask("x,y\n1,2\n2,3\n", 3);
        signal(&fit.child, name);
        Printed::expect(fit.child.wait_with_output().unwrap(), 1)
            .assert_error(&["after 2 samples", "--resume"]);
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
    signal(&live.child, "TERM");
    let learned = 1 + live.output.count();
    let printed = Printed::expect(live.child.wait_with_output().unwrap(), 1);
    printed.assert_error(&[&format!("after {learned} samples")]);
    assert!(!folder.path("m").exists());
    folder.run(&format!("{fit} --resume c --model m"));
    assert!(folder.bytes("m") == folder.bytes("whole"));
}

#[test]
fn a_hangup_saves_the_model_unless_the_run_was_meant_to_outlive_it() {
    let folder = Folder::new();
    let mut fit = Live::start(&folder, "fit - --raw --trace - --model m");
    fit.ask("x,y\n1,2\n2,3\n", 3);
    signal(&fit.child, "HUP");
    Printed::expect(fit.child.wait_with_output().unwrap(), 1).assert_error(&["after 2 samples"]);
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
    signal(&fit.child, "HUP");
    fit.ask("3,4\n", 1);
    fit.close();
    assert_eq!(folder.json("inspect m")["samples"], 3);
}

#[test]
fn a_replaced_file_keeps_its_mode() {
    let folder = Folder::new();
    for mode in [0o600, 0o664] {
        for name in ["m", "c"] {
            folder.write(name, "old");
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
    folder.run("fit sim:friedman,samples=10 --raw --model m --checkpoint c");
    let before = ["m", "c"].map(|name| folder.bytes(name));
    for flags in ["--model m", "--checkpoint c", "--trace t.csv"] {
        // A limit on the size of files makes writes fail part of the way, as a full disk does.
        let line = format!("fit sim:friedman,samples=999 --raw {flags}");
        Printed::expect(folder.limited("ulimit -f 8", &line), 1).assert_error(&["too large"]);
    }
    assert!(before == ["m", "c"].map(|name| folder.bytes(name)));
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 3, "no temporary file is left");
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
    std::os::unix::fs::symlink("d.csv", folder.path("soft")).unwrap();
    folder.fails("fit d.csv --trace soft", 2, &["overwrite"]);
}
