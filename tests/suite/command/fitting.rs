//! `fit`, `predict`, `check`, `inspect` and `merge` on files.

use approx::assert_relative_eq;
use kernstream::{
    Compute,
    tune::{Layout, Regressor, Rows, Settings},
};

use super::*;
use crate::common::assert_close;

#[test]
fn a_raw_trace_is_the_recursion_on_every_engine() {
    let folder = Folder::new();
    folder.write("d.csv", "x,y\n1,2\n2,3\n3,1\n");
    for engine in ["reference", "cpu", "gpu"] {
        let settings = "--raw --kernel linear --step 0.125 --reg 2";
        let report =
            folder.json(&format!("fit d.csv {settings} --engine {engine} --trace t.csv --model m"));
        // The slope goes 0.25, then 0.75 · 0.25 + 0.125 · 2.5 · 2 = 0.8125, then 0.0703125.
        let trace = folder.text("t.csv");
        assert!(trace.starts_with("t,target,prediction\n1,2,0\n"));
        assert_close(&column(&trace, "prediction"), &[0.0, 0.5, 2.4375], 1e-6, engine);
        assert_eq!((&report["engine"], &report["samples"]), (&engine.into(), &3.into()));
        let expected = rmse(&[2.0, 3.0, 1.0], &[0.0, 0.5, 2.4375]);
        assert_relative_eq!(number(&report, "progressive_rmse"), expected, epsilon = 1e-6);
        let predicted = folder.run(&format!("predict m d.csv --engine {engine}")).out;
        assert_close(
            &column(&predicted, "prediction"),
            &[0.0703125, 0.140625, 0.2109375],
            1e-6,
            engine,
        );
    }
}

#[test]
fn a_default_fit_predicts_explains_itself_and_can_be_repeated() {
    let folder = Folder::new();
    folder.simulate("train.csv", "friedman,samples=400,dim=6");
    folder.simulate("test.csv", "friedman,samples=1000,dim=6,seed=1");
    let report = folder.json("fit train.csv --test test.csv --model m");
    assert!(number(&report, "test_rmse") < 0.4 * number(&report, "mean_rmse"), "{report}");

    let targets = column(&folder.text("test.csv"), "y");
    let out = folder.run("predict m test.csv --interval 0.9").out;
    let [predictions, lower, upper] =
        ["prediction", "lower", "upper"].map(|name| column(&out, name));
    assert_relative_eq!(
        rmse(&predictions, &targets),
        number(&report, "test_rmse"),
        max_relative = 1e-9
    );
    let covered = (0..1000).filter(|&row| (lower[row]..upper[row]).contains(&targets[row])).count();
    assert!((820..970).contains(&covered), "{covered}");

    let relevance = |column: usize| number(&described(&folder)["columns"][column], "relevance");
    assert!(relevance(5) < relevance(0) / 5.0);
    assert!(folder.text("c.svg").contains("progressive"));

    let settings = report["settings"].as_str().unwrap();
    let again = folder.json(&format!("fit train.csv --test test.csv {settings}"));
    assert_eq!(again["test_rmse"], report["test_rmse"]);
}

fn described(folder: &Folder) -> Value {
    folder.json("inspect m --learning-curve c.svg")
}

#[test]
fn the_units_of_the_inputs_do_not_matter() {
    let folder = Folder::new();
    let errors = [1.0, 1e6].map(|unit| {
        let row = |t: u32| {
            let a = (f64::from(t) * 0.618).fract();
            let b = (f64::from(t) * 0.414).fract();
            format!("{},{b},{}\n", a * unit, (5.0 * a).sin() + b + 0.1 * f64::from(t * t).sin())
        };
        folder.write("d.csv", (0..150).map(row).collect::<String>());
        number(&folder.json("fit d.csv --test d.csv"), "test_rmse")
    });
    assert_relative_eq!(errors[0], errors[1], max_relative = 1e-3);
}

#[test]
fn the_slope_and_intercept_give_the_predictions() {
    let folder = Folder::new();
    folder.simulate("d.csv", "curves,samples=120,grid=12");
    folder.run("fit d.csv --curves --model m --precision f64");
    let intercept = folder.json("inspect m --slope-plot s.svg")["intercept"][0].as_f64().unwrap();
    let table = folder.run("inspect m --slope -").out;
    let slope = column(&table, "slope");
    let weights = column(&table, "weight");
    let data = folder.text("d.csv");
    let curve = data.lines().nth(1).unwrap().split(',').map(|cell| cell.parse::<f64>().unwrap());
    let integral: f64 = curve.zip(slope).zip(weights).map(|((x, slope), w)| x * slope * w).sum();
    let predictions = column(&folder.run("predict m d.csv --precision f64").out, "prediction");
    assert_relative_eq!(predictions[0], intercept + integral, epsilon = 1e-9);
    assert!(folder.text("s.svg").contains("Slope function"));
}

#[test]
fn lanes_match_separate_runs_and_the_best_is_kept() {
    let folder = Folder::new();
    let fit = |steps: &str| {
        let report = folder
            .json(&format!("fit sim:friedman,samples=500 --raw --step {steps} --trace t.csv"));
        (report, column(&folder.text("t.csv"), "prediction"))
    };
    let (slow, _) = fit("0.01");
    let (best, best_trace) = fit("0.9");
    let (lanes, trace) = fit("0.01,0.9,80");
    for (ours, theirs) in
        [(&lanes["lanes"][0], &slow), (&lanes["lanes"][1], &best), (&lanes, &best)]
    {
        assert_relative_eq!(
            number(ours, "progressive_rmse"),
            number(theirs, "progressive_rmse"),
            max_relative = 1e-5
        );
    }
    assert_eq!(lanes["lanes"][2]["progressive_rmse"], Value::Null);
    assert_close(&trace, &best_trace, 1e-3, "the trace");
}

#[test]
fn several_targets_and_ids_come_out_as_text() {
    let folder = Folder::new();
    folder.write("d.csv", "who,x,=a,b\n=cmd(),1,2,4\n@me,2,4,8\n");
    folder
        .run("fit d.csv --target -2,-1 --raw --kernel linear --step 0.25 --model m --trace t.csv");
    assert!(folder.text("t.csv").starts_with("t,target_=a,prediction_=a,target_b,prediction_b\n"));
    let out = folder.run("predict m d.csv --id who").out;
    assert_eq!(out, "who,prediction_=a,prediction_b\n'=cmd(),2,4\n'@me,4,8\n");
}

#[test]
fn continuing_a_model_equals_one_run() {
    let folder = Folder::new();
    folder.simulate("all.csv", "friedman,samples=700,dim=3");
    let all = folder.text("all.csv");
    let lines: Vec<_> = all.lines().collect();
    let settings = "--raw --step 1 --step-decay 0.3 --reg 0.01";
    folder.run(&format!("fit all.csv {settings} --model whole"));
    for cut in [1, 63, 500] {
        folder.write("a.csv", lines[..=cut].join("\n"));
        folder.write("b.csv", [&lines[..1], &lines[cut + 1..]].concat().join("\n"));
        folder.run(&format!("fit a.csv {settings} --model m"));
        assert_eq!(folder.json("fit b.csv --from m --model m")["samples"], 700 - cut);
        assert_eq!(folder.run("predict m all.csv").out, folder.run("predict whole all.csv").out);
    }
    folder.fails("fit b.csv --from m --step 2", 2, &["--from"]);
    folder.fails("fit b.csv --from m --target x1", 2, &["--target", "\"y\""]);
}

#[test]
fn merged_shards_predict_their_weighted_average() {
    let folder = Folder::new();
    folder.run("fit sim:friedman,samples=100,dim=3 --model a");
    folder.run("fit sim:friedman,samples=300,dim=3,seed=1 --like a --model b");
    assert_eq!(folder.json("merge a b --model m")["samples"], 400);
    let [a, b, merged] = ["a", "b", "m"].map(|model| {
        column(
            &folder.run(&format!("predict {model} sim:friedman,samples=20,dim=3,seed=2")).out,
            "prediction",
        )
    });
    let average: Vec<_> = a.iter().zip(b).map(|(a, b)| 0.25 * a + 0.75 * b).collect();
    assert_close(&merged, &average, 1e-3, "the merged model");
    let small = folder.json("merge a b -o m --budget 50");
    assert_eq!((&small["support"], &small["approximate"]), (&50.into(), &true.into()));
    folder.run("fit sim:friedman,samples=50,dim=3 --raw --model raw");
    folder.fails("merge a raw -o m", 2, &["model 2"]);
}

#[test]
fn a_budget_is_approximate_unless_the_inputs_are_its_landmarks() {
    let folder = Folder::new();
    let rows: String = (0..600).map(|t| format!("{},{}\n", t * 7 % 5, t % 3)).collect();
    folder.write("d.csv", format!("x,y\n{rows}"));
    folder.write("grid.csv", "x\n0\n1\n2\n3\n4\n");
    let fit = |flags: &str| {
        let report =
            folder.json(&format!("fit d.csv --raw --step 0.2 --trace t.csv --model m {flags}"));
        (report, column(&folder.text("t.csv"), "prediction"))
    };
    let (_, exact) = fit("");
    let (report, on_grid) = fit("--landmarks grid.csv");
    assert_close(&on_grid, &exact, 1e-4, "the grid form");
    assert_eq!((&report["support"], &report["approximate"]), (&5.into(), &false.into()));
    assert_eq!(fit("--budget 3").0["approximate"], true);
    assert!(folder.run("predict m d.csv").err.contains("approximate"));
    assert!(folder.run("inspect m").out.contains("approximate"));
}

#[test]
fn a_model_of_bare_arrays_reads_columns_by_position() {
    let folder = Folder::new();
    let mut settings = Settings::default();
    settings.raw = true;
    let rows = Rows::new(&[1.0, 2.0], &[3.0]);
    Regressor::fit(Layout::points(2), rows, &settings, &Compute::cpu())
        .unwrap()
        .save(folder.path("m"))
        .unwrap();
    folder.write("d.csv", "p,q\n1,2\n");
    assert_eq!(folder.run("predict m d.csv").out, "prediction\n3\n");
}

#[test]
fn check_passes_on_both_regressions_and_fails_where_error_is_amplified() {
    let folder = Folder::new();
    for problem in ["friedman,samples=900 --raw", "curves,samples=300,grid=16"] {
        let report = folder.json(&format!("check sim:{problem} --samples 250"));
        assert_eq!((&report["passed"], &report["samples"]), (&true.into(), &250.into()));
        let gpu = &report["engines"][0];
        assert!(gpu["adapter"].is_string() && report["engines"][1]["engine"] == "cpu", "{report}");
        assert!(0.0 < number(gpu, "gap") && number(gpu, "gap") < number(gpu, "tolerance"));
    }
    // f32 cannot tell these neighbours apart, a million million length scales from the origin.
    folder.write(
        "d.csv",
        "x,y\n0,1\n1e9,1\n1000000000.001,2\n1000000000.002,1\n-1e9,1\n-1000000000.001,2\n",
    );
    let check = "check d.csv --raw --length-scale 0.001 --engine cpu";
    folder.run(check);
    folder.fails(&format!("{check} --precision f32"), 1, &["cpu engine strays", "--precision f64"]);
}

#[test]
fn completions_and_man_pages_know_the_flags() {
    let folder = Folder::new();
    assert!(folder.run("completions bash").out.contains("--length-scale"));
    assert!(folder.run("man").out.contains(".TH kernstream 1"));
    folder.run("man pages");
    assert!(folder.text("pages/kernstream-predict.1").contains("interval"));
}

#[test]
fn the_same_command_gives_the_same_bytes_on_any_threads() {
    let folder = Folder::new();
    for engine in ["cpu", "gpu"] {
        let models = [1, 2, 5].map(|threads| {
            folder.run(&format!(
                "fit sim:friedman,samples=200,dim=3 --engine {engine} --threads {threads} --model m"
            ));
            folder.bytes("m")
        });
        assert!(models.iter().all(|model| *model == models[0]), "{engine}");
    }
}

#[test]
fn a_sorted_shard_like_another_model_is_learned_as_well_as_alone() {
    let folder = Folder::new();
    folder.run("fit sim:friedman,samples=500,dim=5 --model a");
    let text = folder.run("simulate friedman,samples=500,dim=5,seed=1").out;
    let mut lines: Vec<_> = text.lines().collect();
    let target = |line: &str| line.rsplit(',').next().unwrap().parse::<f64>().unwrap();
    lines[1..].sort_by(|a, b| target(a).total_cmp(&target(b)));
    folder.write("b.csv", lines.join("\n"));

    let fit = "fit b.csv --test sim:friedman,samples=1e3,dim=5,seed=2";
    let alone = number(&folder.json(fit), "test_rmse");
    let like = number(&folder.json(&format!("{fit} --like a --model b --resume c")), "test_rmse");
    assert!(like < 1.2 * alone, "{like} against {alone}");
    let resumed = folder.run("fit b.csv --like a --model again --resume c --trace t.csv");
    assert!(folder.bytes("again") == folder.bytes("b") && resumed.err.contains("t.csv is new"));
    assert_eq!(folder.json("fit b.csv --from a")["passes"], 1);
}

#[test]
fn a_merge_of_bounded_shards_stays_bounded() {
    let folder = Folder::new();
    let shard = |seed| format!("sim:friedman,samples=600,dim=3,seed={seed}");
    folder.run(&format!("fit {} --raw --budget 5e1 --model a", shard(0)));
    folder.run(&format!("fit {} --like a --model b", shard(1)));
    assert_eq!(folder.json("merge a b --model m")["support"], 100);
    assert_eq!(folder.json(&format!("fit {} --from m", shard(2)))["support"], 100);
}

#[test]
fn shards_with_other_levels_are_refused_by_name() {
    let folder = Folder::new();
    for (name, city) in [("a", "Oslo"), ("b", "Lima")] {
        folder.write("d.csv", format!("city,y\nRome,1\nRome,2\n{city},3\n{city},4\n"));
        folder.run(&format!("fit d.csv --raw --model {name}"));
    }
    folder.fails("merge a b --model m", 2, &["city=Lima", "--like"]);
}
