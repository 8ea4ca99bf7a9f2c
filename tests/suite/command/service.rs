//! A live service: `--answers`, `--id`, `--interval` and `--delay`.

use super::{streams::Live, *};

/// Rows with an id, of which every `unlabelled`-th has no target.
fn log(rows: usize, unlabelled: usize) -> String {
    let line = |t: usize| {
        let x = (t as f64 * 0.618).fract();
        let y = (6.0 * x + t as f64 / 200.0).sin() + 0.1 * (t as f64 * 12.9898).sin();
        format!(
            "\"row\n{t}\",{x},{}\n",
            if t.is_multiple_of(unlabelled) { String::new() } else { y.to_string() }
        )
    };
    std::iter::once("name,x,y\n".into()).chain((1..=rows).map(line)).collect()
}

#[test]
fn a_row_with_no_target_is_answered_at_once_and_not_learned() {
    let folder = Folder::new();
    let flags = "--raw --kernel linear --step 0.25 --answers - --id name --interval 0.9";
    let mut fit = Live::start(&folder, &format!("fit - {flags}"));
    assert_eq!(fit.ask("name,x,y\n=a,1,2\n", 2), ["name,prediction,lower,upper", "'=a,0,,"]);
    assert_eq!(fit.ask("b,3,\n", 1), ["b,1.5,,"]);
    assert_eq!(fit.ask("c,2,4\n", 1), ["c,1,,"]);
    assert!(fit.close().err.contains("2 points"));

    // These answers wait for the step, and keep their order.
    folder.write("log", "x,y\n1,2\n5,\n1,2\n1,\n");
    let out = folder.run("fit log --raw --kernel linear --warm-up 2 --answers -").out;
    assert_eq!(column(&out, "prediction"), [0.0, 0.0, 2.0, 2.0]);
}

#[test]
fn a_delay_holds_each_row_back() {
    let folder = Folder::new();
    folder.write("log", "x,y\n1,8\n1,8\n1,8\n1,8\n");
    let report =
        folder.json("fit log --raw --kernel linear --step 0.5 --delay 1 --answers out --model m");
    assert_eq!(column(&folder.text("out"), "prediction"), [0.0, 0.0, 4.0, 6.0]);
    assert_eq!(number(&report, "rmse_after_warm_up"), 10f64.sqrt());
    assert_eq!((number(&report, "last_target_rmse"), number(&report, "samples")), (0.0, 4.0));
    assert_eq!(column(&folder.run("predict m log").out, "prediction")[0], 7.5);
    folder.fails("fit log --delay 100001", 2, &["--delay", "at most"]);
    folder.fails("fit log --raw --kernel linear --delay 1", 2, &["--delay", "--step"]);
    folder.fails("fit log --answers - --trace -", 2, &["--answers", "trace"]);
    folder.fails("fit log --answers log", 2, &["--answers"]);
    folder.fails("fit log --interval 0.9", 2, &["required"]);
}

#[test]
fn unlabelled_rows_and_resuming_change_neither_the_answers_nor_the_model() {
    let folder = Folder::new();
    folder.write("all", log(1500, 7));
    folder.write("start", log(1000, 7));
    for delay in [0, 3] {
        let flags =
            format!("fit - --budget 64 --warm-up 200 --id name --interval 0.8 --delay {delay}");
        folder.run(&format!("{flags} --answers whole.csv --model whole < all"));
        assert_eq!(folder.text("whole.csv").matches("\"row\n").count(), 1500);
        let resuming = format!("{flags} --answers parts.csv --model parts --resume check{delay}");
        folder.run(&format!("{resuming} < start"));
        folder.write("parts.csv", folder.text("parts.csv") + "\"row\n1001\",0.5,0,1\n\"row\n10");
        folder.fails(
            &format!("{} < all", resuming.replace("--delay ", "--delay 1")),
            2,
            &["--delay"],
        );
        let other_columns = resuming.replace("--id", "--ignore");
        folder.fails(&format!("{other_columns} < all"), 2, &["parts.csv", "other columns"]);
        folder.run(&format!("{resuming} < all"));
        assert!(folder.text("whole.csv") == folder.text("parts.csv"));
        assert!(folder.bytes("whole") == folder.bytes("parts"));

        let unasked = format!(
            "fit - --budget 64 --warm-up 200 --ignore name --delay {delay} --model unasked < all"
        );
        folder.run(&unasked);
        assert_eq!(folder.run("predict unasked start").out, folder.run("predict whole start").out);
        for name in ["whole.csv", "parts.csv"] {
            fs::remove_file(folder.path(name)).unwrap();
        }
    }
}

#[test]
fn a_question_gets_the_answer_of_a_row_with_a_target() {
    let folder = Folder::new();
    let start = log(500, 7);
    let answers = ["", "1"].map(|target| {
        folder.write("log", format!("{start}last,0.5,{target}\n"));
        folder.run("fit - --warm-up 200 --id name --interval 0.8 --answers - < log").out
    });
    let last_bounds = answers.map(|text| {
        let cells = text.lines().last().unwrap().split(',').skip(1);
        cells.map(|cell| cell.parse().unwrap()).collect::<Vec<f64>>()
    });
    crate::common::assert_close(&last_bounds[0], &last_bounds[1], 2e-5, "the last answer");
}

#[test]
fn a_piped_check_follows_the_live_lanes() {
    let folder = Folder::new();
    let line =
        |t: usize| format!("{t},{},{}\n", t % 17, (t as f64 / 40.0 + (t % 17) as f64 / 3.0).sin());
    folder.write("log", format!("t,x,y\n{}", (0..1500).map(line).collect::<String>()));
    for spots in ["", "--spot 20"] {
        assert_eq!(
            folder.json(&format!("check - --budget 64 --warm-up 300 {spots} < log"))["passed"],
            true
        );
    }
}

/// These files are never regenerated. Beside each stands what it predicted when it was written.
fn assert_files_predict_as_they_did_and_learn_on(format: u32, names: [&str; 3]) {
    let folder = Folder::new();
    let fixtures = format!("{}/tests/fixtures/format-{format}", env!("CARGO_MANIFEST_DIR"));
    let fixture = |name: &str| fs::read(format!("{fixtures}/{name}")).unwrap();
    folder.write("rows", fixture("rows.csv"));
    for name in names {
        folder.write("model", fixture(&format!("{name}.safetensors")));
        let recorded = String::from_utf8(fixture(&format!("{name}.csv"))).unwrap();
        let found = folder.run("predict model rows --interval 0.8").out;
        for kind in ["prediction", "lower", "upper"] {
            assert!(rmse(&column(&found, kind), &column(&recorded, kind)) < 1e-4, "{name}");
        }
        let report = folder.json("fit rows --from model");
        assert!(number(&report, "progressive_rmse") < number(&report, "mean_rmse"), "{name}");
    }
}

#[test]
fn files_of_format_2_open() {
    assert_files_predict_as_they_did_and_learn_on(2, ["table", "live", "delayed-checkpoint"]);
}

/// Format 2 took months and weekdays for labels, 20210301 and 0100 for numbers, and LYON for a level.
#[test]
fn a_checkpoint_of_format_2_reads_its_columns_as_it_did() {
    let folder = Folder::new();
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-2");
    let fixture = |name: &str| fs::read(format!("{fixtures}/{name}")).unwrap();
    folder.write("rows", fixture("spellings.csv"));
    for (name, line) in [
        ("raw", "fit rows --raw"),
        ("file", "fit rows --epochs 2"),
        ("pipe", "fit - --warm-up 1000 < rows"),
    ] {
        folder.write(name, fixture(&format!("spellings-{name}-checkpoint.safetensors")));
        // The second run resumes what the first has saved.
        for _ in 0..2 {
            let line = line.replacen("fit", &format!("fit --resume {name}"), 1);
            assert_eq!(folder.json(&line)["samples"], 48);
        }
    }
}

#[test]
fn files_of_format_3_open() {
    let names = ["table", "waiting-checkpoint", "delayed-checkpoint"];
    assert_files_predict_as_they_did_and_learn_on(3, names);
}
