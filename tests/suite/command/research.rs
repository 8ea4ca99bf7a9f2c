//! A researcher's own kernel and average in `fit`, and long studies in `rates`.

use super::{Folder, column, number};
use crate::common::assert_close;

fn predictions(folder: &Folder, data: &str, flags: &str) -> Vec<f64> {
    folder.run(&format!("fit {data} --model m --precision f64 {flags}"));
    column(&folder.run(&format!("predict m {data} --precision f64")).out, "prediction")
}

#[test]
fn a_formula_is_saved_with_its_model() {
    let folder = Folder::new();
    folder.simulate("d.csv", "friedman,samples=300,dim=5");
    let [ours, theirs] = ["exp(-r)", "laplace"]
        .map(|kernel| predictions(&folder, "d.csv", &format!("--raw --kernel {kernel}")));
    assert_close(&ours, &theirs, 1e-10, "laplace");
    let report =
        folder.json("fit d.csv --kernel 1/(1+r^2) --epochs 8 --test sim:friedman,dim=5,seed=1");
    assert!(report["settings"].as_str().unwrap().contains("--kernel '1/(1+r^2)' --length-scale"));
    assert!(number(&report, "test_rmse") < 0.5 * number(&report, "mean_rmse"));
    folder.fails("fit d.csv --kernel 1/(1+r^)", 2, &["--kernel", "character 8"]);
}

#[test]
fn a_gram_matrix_stands_for_the_kernel_of_curves() {
    let folder = Folder::new();
    folder.simulate("c.csv", "curves,samples=200,grid=5");
    let matrix = |entry: fn(f64) -> f64| {
        let row = |i: i32| {
            (0..5)
                .map(|j| entry(f64::from(i - j).abs() / 4.0).to_string())
                .collect::<Vec<_>>()
                .join(",")
        };
        (0..5).map(|i| row(i) + "\n").collect::<String>()
    };
    folder.write("k.csv", matrix(|r| (-r).exp()));
    for fit in ["--curves --raw", "--curves --whitening 0.01 --step 0.5 --epochs 2"] {
        let [ours, theirs] = ["--gram k.csv", "--kernel laplace --length-scale 1"]
            .map(|kernel| predictions(&folder, "c.csv", &format!("{fit} {kernel}")));
        assert_close(&ours, &theirs, 1e-9, fit);
    }
    folder.write("k.csv", matrix(|r| r));
    folder.fails("fit c.csv --curves --gram k.csv", 2, &["--gram", "semi-definite", "column 2"]);
}

#[test]
fn each_kind_of_average_weighs_the_iterates_as_it_says() {
    let folder = Folder::new();
    // With one input that is always the same and a step of 1, the iterate is the last target.
    folder.write("d.csv", "x,y\n0,1\n0,2\n0,4\n0,8\n");
    for (how, expected) in [
        ("last", 8.0),
        ("false", 8.0),
        ("uniform", 3.75),
        ("power=1", 4.9),
        ("true", 173.0 / 30.0),
        ("tail=0.4", 6.0),
    ] {
        for engine in ["cpu", "gpu", "reference"] {
            folder.run(&format!("fit d.csv --model m --raw --average {how} --engine {engine}"));
            let found = column(&folder.run("predict m d.csv").out, "prediction");
            assert_close(&found[..1], &[expected], 1e-5, how);
        }
    }
    let report = folder.json("fit d.csv --raw --average tail=0.4");
    assert!(report["settings"].as_str().unwrap().contains("--average tail=0.4"));
    folder.fails("fit - --raw --average tail=0.4 < d.csv", 2, &["--average", "number of steps"]);
    folder.fails("fit d.csv --average tail=2", 2, &["--average", "at most 1"]);
}

#[test]
fn a_killed_study_resumes_to_the_same_bytes() {
    let study = "rates --json --problem curves,grid=12 --problem min,modes=16 --steps 0.2/n^0.1 \
                 --average power=1 --exact-samples 0 --replicates 3";
    for flags in [
        "--samples 9000 --engine cpu --generator chacha",
        "--samples 9000 --engine cpu",
        "--sizes 500 --passes 20 --engine cpu --generator chacha --along",
        "--sizes 9000 --engine gpu",
        "--engine cpu --problem linear ALL",
        "--engine gpu --problem linear,sketch=9 ALL",
    ] {
        let folder = Folder::new();
        let all = "--sizes 900 --passes 9 --along --steps c/j^0.2 --vary c=0.01..100:3 \
                   --batch 2+t/99 --momentum nesterov=0.5";
        let line = format!("{study} {}", flags.replace("ALL", all));
        let resumable = format!("{line} --resume c --checkpoint-every 10000");
        // Each run is killed once it has saved a checkpoint, or has got to its end.
        let mut kills = 0;
        let mut saved = None;
        while kills < 6 {
            let mut run =
                folder.command(&resumable).stdout(std::process::Stdio::null()).spawn().unwrap();
            while std::fs::read(folder.path("c")).ok() == saved && run.try_wait().unwrap().is_none()
            {
                std::thread::yield_now();
            }
            run.kill().and_then(|()| run.wait()).unwrap();
            kills += 1;
            saved = std::fs::read(folder.path("c")).ok();
        }
        assert!(folder.run(&resumable).out == folder.run(&line).out, "{flags}");
        folder.fails(&format!("{resumable} --seed 1"), 2, &["--resume", "other cases"]);
    }
}

/// The first checkpoint was saved by release 0.2.0 amid a run with its default generator, and the
/// second with `counter`. Beside each stands the result of the unbroken run.
#[test]
fn older_studies_run_and_resume_with_their_own_generator() {
    let folder = Folder::new();
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-2");
    let study = "rates --problem curves,grid=8 --steps 0.2/n^0.1 --average power=1 --start 1,-1 \
                 --sizes 100,200000 --exact-samples 0 --replicates 2 --engine cpu --resume c";
    for generator in ["chacha", "counter"] {
        let fixture = |kind| std::fs::read(format!("{fixtures}/study-{generator}.{kind}")).unwrap();
        folder.write("c", fixture("safetensors"));
        folder.write("old.json", fixture("json"));
        let old: serde_json::Value = serde_json::from_str(&folder.text("old.json")).unwrap();
        for new in [folder.json(study), folder.json("rates --study old.json --engine cpu")] {
            assert_eq!(new["study"]["generator"], generator);
            let [ours, theirs] = [&new, &old].map(|it| number(&it["cases"][0], "simulated_error"));
            assert_close(&[ours / theirs], &[1.0], 1e-4, generator);
        }
    }
}

#[test]
fn a_result_repeats_its_study_and_every_lane_is_written() {
    let folder = Folder::new();
    folder.write("steps.txt", "\u{feff}# halving\r\n".to_owned() + &"0.2\r\n0.1\r\n".repeat(150));
    let flags = "--problem curves,dim=2 --steps @steps.txt --average tail=0.5 --start 1,-1 --sizes 100,200,300";
    let first =
        folder.run(&format!("rates {flags} --replicates 20 --json --trajectories all.csv")).out;
    folder.write("result.json", &first);
    assert_eq!(folder.run("rates --study result.json --json").out, first);

    let rows: Vec<_> = csv::Reader::from_path(folder.path("all.csv"))
        .unwrap()
        .into_records()
        .map(Result::unwrap)
        .collect();
    assert_eq!(rows.len(), 20 * (1 + 2 + 3));
    let report: serde_json::Value = serde_json::from_str(&first).unwrap();
    let last = &rows[rows.len() - 1];
    assert_eq!([&last[2], &last[3], &last[4]], ["300", "19", "300"]);
    assert_eq!(last[5].parse::<f64>().ok(), report["cases"][0]["trajectories"][19][2].as_f64());
}
