//! A researcher's own kernel and average, in `fit`.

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
    let report = folder.json("fit d.csv --kernel 1/(1+r^2)");
    assert!(report["settings"].as_str().unwrap().contains("--kernel '1/(1+r^2)' --length-scale"));
    assert!(number(&report, "progressive_rmse") < 0.9 * number(&report, "mean_rmse"));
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
