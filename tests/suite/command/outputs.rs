//! No run loses a file, or the work that it holds.

use super::{streams::Live, *};

const FIT: &str = "fit sim:friedman,samples=30,dim=2 --raw";

/// The rows from `first` on, each with its number as an id.
fn rows(first: usize, count: usize) -> String {
    let row = |t: usize| format!("{t},{},{}\n", (t as f64 * 0.618).fract(), 1000 + t % 7);
    std::iter::once("id,x,y\n".into()).chain((first..first + count).map(row)).collect()
}

fn ids(answers: &str) -> Vec<usize> {
    column(answers, "id").into_iter().map(|id| id as usize).collect()
}

#[test]
fn an_output_replaces_only_an_empty_file_or_one_of_its_own_kind() {
    let folder = Folder::new();
    folder.run("fit sim:curves,samples=30,grid=5 --raw --model curves");
    let study = "rates --theorem 5 --samples 40 --replicates 2 --engine cpu";
    let writers = [
        ("model", format!("{FIT} --model")),
        ("model", "merge curves -o".into()),
        ("checkpoint", format!("{FIT} --resume")),
        ("trace", format!("{FIT} --trace")),
        ("answers", format!("{FIT} --answers")),
        ("slope", "inspect curves --slope".into()),
        ("plot", "inspect curves --slope-plot".into()),
        ("plot", format!("{study} --plot")),
        ("trajectories", format!("{study} --trajectories")),
    ];
    folder.write("data", "x,y,prediction\n1,2,3\n");
    for (kind, line) in &writers {
        folder.write(kind, "");
        folder.run(&format!("{line} {kind}"));
        folder.run(&format!("{line} {kind}"));
    }
    for (kind, line) in &writers {
        let others = writers.iter().map(|(other, _)| *other).filter(|other| other != kind);
        for other in others.chain(["data"]) {
            let before = folder.bytes(other);
            folder.fails(&format!("{line} {other}"), 2, &[other, "not overwritten"]);
            assert!(folder.bytes(other) == before, "{line} {other}");
        }
    }
    folder.write("data", "city,upper_bound\nLyon,3\n");
    folder.fails(&format!("{FIT} --answers data"), 2, &["not overwritten"]);
    folder.write("data", r#"<svg width="9" height="9"><circle r="4"/></svg>"#);
    folder.fails("inspect curves --slope-plot data", 2, &["not overwritten"]);
    folder.fails("bench --report data", 2, &["--report", "not overwritten"]);
    folder.fails(&format!("{FIT} --checkpoint data"), 2, &["--checkpoint", "not overwritten"]);
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 9, "no lock is left");
}

#[test]
fn man_pages_replace_only_man_pages() {
    let folder = Folder::new();
    folder.run("man pages");
    folder.run("man pages");
    assert!(folder.text("pages/kernstream-fit.1").contains("checkpoint"));
    folder.write("pages/kernstream.1", "my notes");
    folder.fails("man pages", 2, &["kernstream.1", "not overwritten"]);
    assert_eq!(folder.text("pages/kernstream.1"), "my notes");
}

#[test]
fn a_failed_run_saves_beside_a_model_that_it_did_not_start_from() {
    let folder = Folder::new();
    folder.write("good", rows(0, 20));
    folder.write("bad", rows(0, 3) + "3,oops,1\n");
    folder.run("fit good --raw --model m");
    for spare in ["m.partial", "m.partial-2"] {
        folder.fails("fit - --raw --model m < bad", 2, &["line 5", spare]);
        assert_eq!(folder.json(&format!("inspect {spare}"))["samples"], 3);
    }
    assert_eq!(folder.json("inspect m")["samples"], 20);
    folder.fails("fit - --from m --model m < bad", 2, &["so far is in m"]);
    assert_eq!(folder.json("inspect m")["samples"], 23);
}

#[test]
fn a_restarted_service_adds_to_its_answers_and_gives_each_once() {
    let folder = Folder::new();
    for (name, first, count) in [("a", 0, 10), ("b", 10, 10), ("c-start", 20, 5), ("c", 20, 10)] {
        folder.write(name, rows(first, count));
    }
    let serve = "fit - --id id --answers log --model m";
    folder.run(&format!("{serve} --raw < a"));
    folder.run(&format!("{serve} --from m < b"));
    folder.run(&format!("{serve} --from m --resume check < c-start"));
    let [checkpoint, model] = ["check", "m"].map(|name| folder.bytes(name));
    // Putting the files back stands for a crash before the next checkpoint.
    for _ in 0..2 {
        folder.write("check", &checkpoint);
        folder.write("m", &model);
        folder.run(&format!("{serve} --from m --resume check < c"));
        assert_eq!(ids(&folder.text("log")), Vec::from_iter(0..30));
        assert_eq!(folder.json("inspect m")["samples"], 30);
    }
    folder.fails("fit - --ignore id --raw --answers log < a", 2, &["log", "other columns"]);
}

#[test]
fn answers_that_begin_at_a_checkpoint_are_given_once() {
    let folder = Folder::new();
    folder.write("start", rows(0, 20));
    folder.write("all", rows(0, 30));
    let fit = "fit - --raw --id id --resume check";
    folder.run(&format!("{fit} --answers earlier < start"));
    let checkpoint = folder.bytes("check");
    for _ in 0..2 {
        folder.write("check", &checkpoint);
        folder.run(&format!("{fit} --answers log < all"));
        assert_eq!(ids(&folder.text("log")), Vec::from_iter(20..30));
    }
}

#[test]
fn a_resumed_run_drops_no_answer_that_another_gave() {
    let folder = Folder::new();
    for (name, first, count) in [("start", 0, 3), ("other", 100, 2), ("all", 0, 5)] {
        folder.write(name, rows(first, count));
    }
    for (log, other_flags) in [("one", ""), ("two", "--resume other.check")] {
        let fit = format!("fit - --raw --id id --answers {log}");
        folder.run(&format!("{fit} --resume {log}.check < start"));
        folder.run(&format!("{fit} {other_flags} < other"));
        folder.run(&format!("{fit} --resume {log}.check < all"));
        assert_eq!(ids(&folder.text(log)), [0, 1, 2, 100, 101, 3, 4]);
    }
}

#[test]
fn a_service_killed_before_its_first_checkpoint_answers_each_row_once() {
    let folder = Folder::new();
    let line = "fit - --raw --id id --resume check --answers log";
    let mut fit = Live::start(&folder, &format!("{line} --trace -"));
    fit.ask(&rows(0, 3), 4);
    fit.child.kill().unwrap();
    fit.child.wait().unwrap();
    folder.write("all", rows(0, 5));
    folder.run(&format!("{line} < all"));
    assert_eq!(ids(&folder.text("log")), [0, 1, 2, 3, 4]);
}

#[test]
fn a_checkpoint_is_neither_started_over_nor_resumed_from_another_model() {
    let folder = Folder::new();
    folder.run(&format!("{FIT} --checkpoint fresh --model one"));
    folder.fails(&format!("{FIT} --checkpoint fresh"), 2, &["fresh", "--resume"]);
    folder.run(&format!("{FIT} --step 0.1 --model two"));
    let more = "fit sim:friedman,samples=9,dim=2,seed=1 --resume check --from";
    folder.run(&format!("{more} one"));
    folder.fails(&format!("{more} two"), 2, &["--from", "did not start"]);
    folder.run(&format!("{more} one"));
}

#[test]
fn a_second_run_on_the_same_model_is_refused() {
    let folder = Folder::new();
    folder.write("d", rows(0, 5));
    folder.run("fit d --raw --model m");
    let mut first = Live::start(&folder, "fit - --from m --model m --trace -");
    first.ask(&rows(5, 2), 3);
    folder.fails("fit d --from m --model m", 2, &["--model", "another run"]);
    folder.fails("merge m -o m", 2, &["another run"]);
    first.close();
    assert_eq!(folder.json("inspect m")["samples"], 7);
}

#[test]
fn models_of_different_targets_are_not_merged() {
    let folder = Folder::new();
    for target in ["price", "weight"] {
        folder.write("d", format!("x,{target}\n1,2\n2,3\n"));
        folder.run(&format!("fit d --raw --model {target}"));
    }
    folder.fails("merge price weight -o both", 2, &["\"price\"", "\"weight\""]);
}

#[test]
fn a_checkpoint_stops_before_a_row_with_no_line_end() {
    let folder = Folder::new();
    let start = rows(0, 10);
    folder.write("cut", &start[..start.len() - 3]);
    folder.write("all", rows(0, 20));
    folder.run("fit - --raw --id id --answers whole.csv --model whole < all");
    let fit = "fit - --raw --id id --answers log --resume check --model m";
    assert_eq!(folder.json(&format!("{fit} < cut"))["samples"], 10);
    assert_eq!(folder.json("inspect check")["samples"], 9);
    folder.run(&format!("{fit} < all"));
    assert!(folder.bytes("m") == folder.bytes("whole"));
    assert_eq!(folder.text("log"), folder.text("whole.csv"));

    let more = "fit - --from m --model m --resume more";
    folder.run(&format!("{more} < cut"));
    folder.run(&format!("{more} < all"));
    assert_eq!(folder.json("inspect m")["samples"], 40);
}
