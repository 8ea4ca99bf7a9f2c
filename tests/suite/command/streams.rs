//! Pipes and checkpoints.

use std::{
    io::{BufRead, BufReader, Lines, Write},
    process::{ChildStdin, ChildStdout},
    thread::sleep,
};

use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

use super::*;

/// A running command that is written to and read from line by line.
pub struct Live {
    pub child: Child,
    pub input: ChildStdin,
    pub output: Lines<BufReader<ChildStdout>>,
    _deadline: Deadline,
}

impl Live {
    pub fn start(folder: &Folder, line: &str) -> Self {
        Self::of(&mut folder.command(line))
    }

    pub fn of(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        let input = child.stdin.take().unwrap();
        let output = child.stdout.take().unwrap();
        Self {
            _deadline: Deadline::of(&child),
            child,
            input,
            output: BufReader::new(output).lines(),
        }
    }

    /// Writes `text`, and waits for this many lines in answer.
    pub fn ask(&mut self, text: &str, lines: usize) -> Vec<String> {
        self.input.write_all(text.as_bytes()).unwrap();
        self.output.by_ref().take(lines).map(Result::unwrap).collect()
    }

    pub fn close(self) -> Printed {
        drop(self.input);
        Printed::expect(self.child.wait_with_output().unwrap(), 0)
    }
}

#[test]
fn each_live_row_is_answered_before_the_next_is_sent() {
    let folder = Folder::new();
    for engine in ["cpu", "gpu"] {
        let flags =
            format!("--raw --kernel linear --step 0.25 --engine {engine} --trace - --model m");
        let mut fit = Live::start(&folder, &format!("fit - {flags}"));
        assert_eq!(fit.ask("x,y\n1,2\n", 2), ["t,target,prediction", "1,2,0"]);
        assert_eq!(fit.ask("2,4\n", 1), ["2,4,1"]);
        fit.close();
        let mut predict = Live::start(&folder, &format!("predict m - --engine {engine}"));
        assert_eq!(predict.ask("3\n", 2), ["prediction", "6"]);
        assert_eq!(predict.ask("NA\n", 1), ["3"], "the mean of the stream is imputed");
        predict.close();
    }
    let mut continued = Live::start(&folder, "fit - --from m --trace -");
    assert_eq!(continued.ask("y,x\n0,5\n", 2)[1], "1,0,10");
    continued.close();

    let mut fresh = Live::start(&folder, "fit - --trace -");
    assert_eq!(fresh.ask("1,2\n2,4\n3,9\n", 4)[2..], ["2,4,2", "3,9,3"]);
    fresh.close();
}

#[test]
fn a_raw_pipe_whose_step_is_left_open_gives_the_trace_of_a_file() {
    let folder = Folder::new();
    for samples in [300, 1300] {
        folder.simulate("d.csv", &format!("curves,samples={samples},grid=12"));
        let [file, pipe] = ["d.csv", "- < d.csv"]
            .map(|data| folder.run(&format!("fit --curves --raw --trace - {data}")));
        assert!(pipe.out == file.out && pipe.out.lines().count() == samples + 1);
        assert!(pipe.err.contains("--step has each answered at once"), "{}", pipe.err);
    }
}

#[test]
fn the_pace_of_a_pipe_changes_no_byte() {
    let folder = Folder::new();
    folder.simulate("d.csv", "friedman,samples=1000,dim=3");
    let text = folder.text("d.csv");
    let flags = "--warm-up 100 --budget 80 --trace - --model m";
    let trace = folder.run(&format!("fit - {flags} < d.csv")).out;
    let model = folder.bytes("m");
    let lines = text.lines().collect::<Vec<_>>();
    for chunk in [2, 7, 65] {
        let mut fit = Live::start(&folder, &format!("fit - {flags}"));
        let answers: Vec<_> = lines
            .chunks(chunk)
            .flat_map(|rows| fit.ask(&(rows.join("\n") + "\n"), rows.len()))
            .collect();
        fit.close();
        assert!(
            answers == trace.lines().collect::<Vec<_>>() && folder.bytes("m") == model,
            "{chunk}"
        );
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let folder = Folder::new();
    folder.run("fit sim:friedman,samples=9 --raw --model m");
    let endless = "sim:friedman,samples=1e12 --engine cpu";
    for line in
        [format!("predict m {endless}"), format!("fit {endless} --raw --budget 9 --trace -")]
    {
        let mut live = Live::start(&folder, &line);
        live.ask("", 3);
        drop(live.output);
        assert_eq!(Printed::expect(live.child.wait_with_output().unwrap(), 0).err, "");
    }
}

#[test]
fn a_closed_pipe_loses_no_model() {
    let folder = Folder::new();
    for (name, samples) in [("endless", "1e12"), ("whole", "20000")] {
        let line =
            format!("fit sim:friedman,samples={samples} --raw --budget 9 --trace - --model {name}");
        let mut live = Live::start(&folder, &line);
        live.ask("", 3);
        drop(live.output);
        Printed::expect(live.child.wait_with_output().unwrap(), 0);
    }
    assert_eq!(folder.json("inspect endless")["support"], 9);
    assert_eq!(folder.json("inspect whole")["samples"], 20_000);
}

#[test]
fn a_very_long_run_is_announced_at_its_start() {
    let line = "fit sim:friedman,samples=1e8 --raw --kernel linear --step 50 --engine cpu";
    let printed = Printed::expect(Folder::new().command(line).output().unwrap(), 1);
    assert!(printed.err.lines().next().unwrap().contains("--budget"), "{}", printed.err);
}

/// Kills a fit at random moments, resuming it each time, and compares it with an unbroken one.
fn assert_survives_kills(folder: &Folder, line: &str, seed: u64) {
    let with = |flags: &str| line.replacen("fit", &format!("fit {flags}"), 1);
    folder.run(&with("--model whole --trace whole.csv"));
    let resumable =
        with("--model m --trace t.csv --resume c --checkpoint-every 97 --checkpoint-seconds 0");
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut kills = 0;
    let checkpoint = || fs::read(folder.path("c")).ok();
    let _ = fs::remove_file(folder.path("c"));
    for _attempt in 0..30 {
        let before = checkpoint();
        let mut child = folder.command(&resumable).spawn().unwrap();
        while checkpoint() == before && child.try_wait().unwrap().is_none() {
            sleep(Duration::from_millis(1));
        }
        sleep(Duration::from_micros(rng.random_range(0..20_000)));
        child.kill().unwrap();
        let ended = child.wait_with_output().unwrap();
        assert!(!String::from_utf8_lossy(&ended.stderr).contains("error: "), "{line}: {ended:?}");
        match ended.status.success() {
            false => kills += 1,
            // It ended before the kill, so start over.
            true => fs::remove_file(folder.path("c")).unwrap(),
        }
        if kills == 3 {
            break;
        }
    }
    assert!(kills == 3 && folder.run(&resumable).err.contains("resuming"), "{line}");
    assert!(folder.bytes("m") == folder.bytes("whole"), "{line}: the models differ");
    assert!(folder.bytes("t.csv") == folder.bytes("whole.csv"), "{line}: the traces differ");
}

fn assert_engine_survives_kills(engine: &str) {
    let folder = Folder::new();
    folder.simulate("points.csv", "friedman,samples=2000,dim=3");
    folder.simulate("curves.csv", "curves,samples=2000,grid=12");
    let fits = [
        "points.csv --raw --step 0.5,1 --reg 0.001",
        "sim:friedman,samples=300,dim=3 --epochs 4",
        "- --warm-up 150 --budget 64 < points.csv",
        "curves.csv --curves --raw --step-decay 0.3",
        "sim:curves,samples=300,grid=12 --epochs 4",
        "- --curves --warm-up 150 < curves.csv",
    ];
    for (seed, fit) in (0..).zip(fits) {
        assert_survives_kills(&folder, &format!("fit --engine {engine} {fit}"), seed);
    }
}

#[test]
fn killed_cpu_fits_resume_to_the_same_bytes() {
    assert_engine_survives_kills("cpu");
}

#[test]
fn killed_gpu_fits_resume_to_the_same_bytes() {
    assert_engine_survives_kills("gpu");
}

#[test]
fn resuming_refuses_other_data_and_settings() {
    let folder = Folder::new();
    folder.write("a.csv", "x,y\n1,2\n2,3\n3,5\n");
    folder.write("b.csv", "x,y\n1,2\n2,4\n3,5\n");
    folder.write("renamed.csv", "z,y\n1,2\n2,3\n3,5\n");
    folder.write("short.csv", "x,y\n1,2\n");
    for (checkpoint, data) in [("file", ""), ("stream", "- < ")] {
        let fit = |flags: &str, name: &str| {
            format!("fit --raw --resume {checkpoint} {flags} {data}{name}")
        };
        assert!(folder.run(&fit("", "a.csv")).err.contains("starts afresh"));
        let saved = folder.bytes(checkpoint);
        for name in ["b.csv", "renamed.csv", "short.csv"] {
            folder.fails(&fit("", name), 2, &["checkpoint"]);
        }
        folder.fails(&fit("--step 0.5", "a.csv"), 2, &["--step"]);
        assert!(folder.bytes(checkpoint) == saved);
    }
}

#[test]
fn a_bad_row_costs_none_of_the_learning_before_it() {
    let folder = Folder::new();
    folder.write("d.csv", "x,y\n1,2\n2,3\noops,5\n");
    folder.fails("fit - --raw --checkpoint c < d.csv", 2, &["line 4"]);
    assert_eq!(folder.json("inspect c")["samples"], 2);
}
