//! Nothing that was learned, or given, is lost.

use super::{streams::Live, *};

#[test]
fn no_output_replaces_an_input_under_any_name() {
    let folder = Folder::new();
    let text = "x,z,y\n1,2,3\n2,3,5\n";
    folder.write("d.csv", text);
    folder.write("marks.csv", text);
    folder.write("grid.csv", "0\n1\n");
    fs::hard_link(folder.path("d.csv"), folder.path("hard")).unwrap();
    folder.run("fit d.csv --raw --checkpoint c --model m");
    for line in [
        "fit - --model d.csv < d.csv",
        "fit sim:friedman --test - --trace d.csv < d.csv",
        "fit d.csv --landmarks marks.csv --model marks.csv",
        "fit d.csv --grid grid.csv --checkpoint grid.csv",
        "fit d.csv --model hard",
        "fit hard --trace d.csv",
        "fit d.csv --raw --resume c --checkpoint new --model c",
        "fit d.csv --from m --trace ./m",
    ] {
        folder.fails(line, 2, &["overwrite"]);
    }
    assert_eq!(
        [folder.text("d.csv"), folder.text("marks.csv"), folder.text("grid.csv")],
        [text, text, "0\n1\n"]
    );
    folder.run("fit d.csv --from ./m --model m");
}

#[test]
fn paths_may_have_spaces_accents_and_folders_and_lines_may_end_in_crlf() {
    let folder = Folder::new();
    folder.write("lf.csv", "x,y\n1,2\n2,3\n");
    folder.run("fit lf.csv --raw --model plain");
    let inner = PathBuf::from("my données");
    fs::create_dir(folder.0.path().join(&inner)).unwrap();
    let data = folder.0.path().join(&inner).join("測定 1.csv");
    let model = inner.join("é.model");
    fs::write(&data, "x,y\r\n1,2\r\n2,3\r\n").unwrap();
    for source in [data.as_os_str(), "-".as_ref()] {
        let mut fit = folder.command("fit --raw --model");
        fit.arg(&model).arg(source).stdin(fs::File::open(&data).unwrap());
        Printed::expect(fit.output().unwrap(), 0);
        let predicted = folder.command("predict").args([&model, &data]).output().unwrap();
        assert_eq!(Printed::expect(predicted, 0).out, folder.run("predict plain lf.csv").out);
    }
}

#[test]
fn a_model_that_is_being_read_is_replaced_whole_or_saved_beside_it() {
    let folder = Folder::new();
    folder.run("fit sim:friedman,samples=5 --raw --model m");
    let old = folder.bytes("m");
    let mut reader = fs::File::open(folder.path("m")).unwrap();
    let output = folder.command("fit sim:friedman,samples=9 --raw --model m").output().unwrap();
    let mut read = Vec::new();
    std::io::Read::read_to_end(&mut reader, &mut read).unwrap();
    assert!(read == old);
    // Whether Windows replaces an open file depends on its version and its file system.
    let new = if cfg!(windows) && !output.status.success() {
        let names = fs::read_dir(&folder.0).unwrap().map(|it| it.unwrap().file_name());
        let beside = names.map(|it| it.into_string().unwrap()).find(|it| it != "m").unwrap();
        Printed::expect(output, 1).assert_error(&["has it open", &beside]);
        assert!(folder.bytes("m") == old);
        beside
    } else {
        Printed::expect(output, 0);
        "m".into()
    };
    assert_eq!(folder.json(&format!("inspect {new}"))["samples"], 9);
}

#[test]
fn a_trace_that_closes_during_the_warm_up_leaves_a_model() {
    let folder = Folder::new();
    for (flags, lines_read) in [("", 0), ("", 1), ("--raw --kernel linear", 1)] {
        let _ = fs::remove_file(folder.path("m"));
        let mut fit = Live::start(&folder, &format!("fit - {flags} --trace - --model m"));
        if lines_read > 0 {
            fit.ask("x,y\n1,2\n", lines_read);
        }
        drop(fit.output);
        // The command may have left already, with the first row.
        let _ = std::io::Write::write_all(&mut fit.input, b"2,4\n3,6\n");
        drop(fit.input);
        let said = Printed::expect(fit.child.wait_with_output().unwrap(), 0).err;
        assert!(
            said.contains("the output closed")
                && number(&folder.json("inspect m"), "samples") > 0.0,
            "{said}"
        );
    }
}

#[test]
fn a_bad_row_of_a_pipe_is_named_and_the_rows_before_it_are_saved() {
    let folder = Folder::new();
    let good: String =
        (0..5000).map(|t| format!("{},{}\n", f64::from(t % 97) / 97.0, t % 7)).collect();
    folder.write("good.csv", format!("x,y\n{good}"));
    folder.write("more.csv", format!("x,y\n{good}0.5,1\n"));
    for engine in ["cpu", "gpu"] {
        let fit = format!("fit - --raw --kernel brownian --step 0.5 --budget 50 --engine {engine}");
        folder.run(&format!("{fit} --model good < good.csv"));
        folder.run(&format!("{fit} --model more < more.csv"));
        let answers = |model: &str| folder.run(&format!("predict {model} good.csv")).out;
        for (row, place) in [
            ("1,2,3", "line 5002"),
            ("1e300,1", "line 5002"),
            ("x,1", "line 5002"),
            ("-1,1", "row 5001"),
        ] {
            folder.write("d.csv", format!("x,y\n{good}{row}\n0.5,1\n"));
            folder.fails(
                &format!("{fit} --model m < d.csv"),
                2,
                &[place, "after 5000 samples", "is in m"],
            );
            assert!(answers("m") == answers("good"), "{row}");
            let said = folder.run(&format!("{fit} --bad-rows skip --model m < d.csv")).err;
            assert!(said.contains("skipped 1 bad row") && said.contains(place), "{said}");
            assert!(answers("m") == answers("more"), "{row}");
            fs::remove_file(folder.path("m")).unwrap();
        }
    }
}

#[test]
fn an_outlying_target_never_ruins_a_model_in_silence() {
    let folder = Folder::new();
    let good: String = (0..200).map(|t| format!("{t},{}\n", t % 7)).collect();
    folder.write("good.csv", format!("x,y\n{good}"));
    folder.write("outlier.csv", "x,y\n1,2\n2,1e30\n3,1\n");
    let is_sound = || {
        column(&folder.run("predict m good.csv").out, "prediction").iter().all(|it| it.abs() < 20.0)
    };
    for data in ["outlier.csv", "- < outlier.csv"] {
        let go_on = |flags: &str| format!("fit --from m --model m {flags} {data}");
        folder.run("fit good.csv --raw --model m");
        folder.fails(&go_on(""), 2, &["row 2", "1e30", "after 1 samples"]);
        folder.run(&go_on("--bad-rows skip"));
        assert!(is_sound());

        folder.run("fit good.csv --epochs 1 --model m");
        assert!(folder.run(&go_on("")).err.contains("its 1e30 lies far beyond") && is_sound());
    }
    folder.write("both.csv", format!("x,y\n{good}2,1e30\n"));
    assert!(folder.run("fit both.csv --raw").err.contains("row 201, column 2: the target 1e30"));
}

#[test]
fn a_second_run_on_one_checkpoint_is_refused() {
    let folder = Folder::new();
    folder.write("d.csv", "x,y\n1,2\n2,3\n");
    let mut first = Live::start(&folder, "fit - --raw --trace - --resume c --checkpoint-every 1");
    first.ask("x,y\n1,2\n", 2);
    for flag in ["--resume c", "--checkpoint ./c"] {
        folder.fails(&format!("fit - --raw {flag} < d.csv"), 2, &["another run"]);
    }
    first.child.kill().and_then(|()| first.child.wait()).unwrap();
    folder.run("fit - --raw --resume c < d.csv");
    assert!(!folder.path("c.lock").exists());
}

#[test]
#[cfg(target_os = "linux")]
fn a_budgeted_stream_stays_the_same_size() {
    let folder = Folder::new();
    for flags in ["--raw --engine cpu", "--warm-up 200 --engine cpu", "--raw --engine gpu"] {
        let mut fit = Live::start(
            &folder,
            &format!("fit sim:friedman,samples=1e12,dim=4 --budget 32 --trace - {flags}"),
        );
        let mut peak_after = |rows: usize| {
            fit.output.nth(rows).unwrap().unwrap();
            let status = fs::read_to_string(format!("/proc/{}/status", fit.child.id())).unwrap();
            let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
            line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() << 10
        };
        let early = peak_after(500_000);
        let late = peak_after(2_000_000);
        // Keeping one number for each row would add 16 MB.
        assert!(late - early < 12 << 20, "{flags}: {early} bytes, then {late}");
        fit.child.kill().and_then(|()| fit.child.wait()).unwrap();
    }
}
