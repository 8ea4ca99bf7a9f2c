//! The commands `rates` and `simulate`.

use std::process::{Command, Output};

use kernstream::lab::Source;

const SMALL: &str = "--samples 300 --replicates 4 --exact-samples 1e3 --engine cpu";

fn run(arguments: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_kernstream")).args(arguments.split(' ')).output().unwrap()
}

fn stdout(arguments: &str) -> String {
    let output = run(arguments);
    assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn json(arguments: &str) -> serde_json::Value {
    serde_json::from_str(&stdout(&format!("{arguments} --json"))).unwrap()
}

#[test]
fn the_report_covers_all_seven_theorems() {
    let report = json(&format!("rates {SMALL}"));
    let cases = report["cases"].as_array().unwrap();
    let mut theorems: Vec<_> = cases.iter().map(|case| case["theorem"].as_str().unwrap()).collect();
    theorems.dedup();
    assert_eq!(theorems, ["B", "C", "1", "2", "3", "4", "5"]);
    for key in
        ["theory_exponent", "exact_exponent", "simulated_error", "standard_error", "exact_error"]
    {
        assert!(cases.iter().all(|case| case[key].is_f64()), "{key}");
    }
}

#[test]
fn every_topic_prints_a_table_and_csv_and_draws() {
    let folder = tempfile::tempdir().unwrap();
    for (topic, expected) in [
        ("errors --theorem 3", "simulated"),
        ("quantiles --theorem B", "95%"),
        ("path --theorem C,5", "batch"),
        ("decomposition --theorem 1", "reversed"),
        ("saturation", "numerical evidence"),
        ("decaying-reg", "numerical evidence"),
        ("phase", "ab = 0.25"),
        ("gain", "least at a = "),
        ("drift --problem spline,regularity=1.5", "bound E"),
        ("grid --problem curves,grid=12", "due to the grid"),
        ("published --paper yuan", "our batch fit, best λ"),
        ("errors --problem linear --steps c --vary c=0.01..1:3", "best c"),
        ("errors --problem linear,modes=9 --step 0.1 --passes 3 --along", "training error"),
    ] {
        let plot = folder.path().join("plot.svg");
        let output = Command::new(env!("CARGO_BIN_EXE_kernstream"))
            .args(format!("rates {topic} {SMALL} --plot").split(' '))
            .arg(&plot)
            .output()
            .unwrap();
        assert!(String::from_utf8(output.stdout).unwrap().contains(expected), "{topic}");
        assert!(std::fs::read_to_string(plot).unwrap().contains(expected), "{topic}");
        assert!(stdout(&format!("rates {topic} {SMALL} --csv")).contains(expected), "{topic}");
    }
}

#[test]
fn lists_in_a_study_of_your_own_run_their_product() {
    let report = json(&format!(
        "rates --problem min --step 0.1,0.2 --reg 0,0.01 --schedule C --norm l2,rkhs {SMALL}"
    ));
    let cases = report["cases"].as_array().unwrap();
    assert_eq!(cases.len(), 10);
    assert_eq!((&cases[9]["schedule"]["step"], &cases[9]["norm"]), (&0.2.into(), &"rkhs".into()));
}

#[test]
fn unmet_conditions_are_reported_and_not_enforced() {
    let rows = stdout("rates bounds --problem spline --step 0.1 --csv");
    assert!(rows.contains(",A,condition,γ_t → 0,false,"));
}

#[test]
fn bad_usage_exits_with_2_and_divergence_with_1() {
    for (arguments, status, cause) in [
        ("rates --theorem 1 --problem spline", 2, "1 needs curves"),
        ("rates --problem min,regularity=0.3", 2, "none of the theorems covers min"),
        ("rates --step 0.5", 2, "needs --problem"),
        ("rates --samples 0", 2, "--samples: must be from 1"),
        ("rates --samples 1e300", 2, "--samples: must be from 1"),
        ("rates --sizes 100,10", 2, "increasing"),
        ("rates --replicates 1e9", 2, "--replicates: must be at most"),
        ("rates --delta 1", 2, "--delta"),
        ("rates phase --theorem B", 2, "its own cases"),
        ("rates --problem curves --step 50 --engine cpu", 1, "diverged at sample"),
        ("rates --plot rates.pdf", 2, "plots are SVG, not pdf"),
        (
            "rates --problem curves --steps 1/(t-1)",
            2,
            "--steps: must be a finite number of at least 0, but is inf at t = 1",
        ),
        (
            "rates --problem curves --steps 0.1,0.1",
            2,
            "--steps: has 2 values, and the run needs 100",
        ),
        (
            "rates --problem curves --step 1 --eigenvalues 3-j",
            2,
            "--eigenvalues: must be above 0, but is 0 at j = 3",
        ),
        (
            "rates --problem curves --step 1 --coefficients j^",
            2,
            "--coefficients: in \"j^\" at character 3",
        ),
        ("rates decomposition --theorem 3 --average uniform", 2, "no average"),
        ("rates bounds --problem spline --coefficients j^-1.25", 2, "their own spectrum"),
        ("rates --problem linear", 2, "give it --step"),
        ("rates --problem linear --step 0.1 --eigenvalues 1/j", 2, "must have a finite sum"),
        ("rates --problem linear --step 0.1 --coefficients 1", 2, "must have a finite sum"),
        ("rates --problem linear --step 0.1 --norm rkhs", 2, "outside the RKHS"),
        ("rates --problem linear --step 0.1 --start 1/j", 2, "--start: must be a list"),
        ("rates --problem linear --steps 0.01/sigma^0.76", 2, "endlessly many modes"),
        ("rates --problem linear --steps 0.1*j^0.5 --regs 0.01", 2, "endlessly many modes"),
        ("rates --problem linear --step 0.1 --batch 8 --generator chacha", 2, "needs counter"),
        ("rates --problem linear --step 0.1 --batch 1,8", 2, "give each a case"),
        ("rates --problem linear --step 0.1 --batch 0", 2, "--batch: must be from 1"),
        ("rates --problem linear --step 0.1 --momentum 1", 2, "below 1"),
        ("rates --problem linear --step 0.1 --vary c=1..2:2", 2, "no formula uses c"),
        ("rates --problem linear --steps t --vary t=1..2:2", 2, "means nothing else"),
        ("rates --problem linear --steps c --vary c=0..2:2", 2, "0 < LOW"),
        ("rates --problem linear --step 0.1,0.2 --label a", 2, "each of the 2 cases"),
        ("simulate linear", 2, "give it modes"),
        ("simulate fridman", 2, "use friedman"),
    ] {
        let output = run(arguments);
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.code() == Some(status) && message.contains(cause),
            "{arguments}: {message}"
        );
    }
}

#[test]
fn a_case_that_diverges_is_reported_and_the_others_carry_on() {
    for generator in ["chacha", "counter"] {
        let report =
            json(&format!("rates --problem curves --step 50,0.1 --generator {generator} {SMALL}"));
        let [wild, tame] = [0, 1].map(|case| &report["cases"][case]);
        assert!(wild["diverged"].is_u64() && wild["simulated_error"].is_null());
        assert!(tame["diverged"].is_null() && tame["simulated_error"].is_f64());
    }
}

#[test]
fn too_few_modes_and_a_truncated_kernel_are_pointed_out() {
    let notices = |flags: &str| {
        json(&format!("rates --theorem B --replicates 0 {flags}"))["cases"][0]["notices"]
            .to_string()
    };
    assert_eq!(notices("--exact-samples 1e5"), "[]");
    assert!(notices("--problem spline,regularity=0.75,modes=64").contains("64 modes are too few"));
    assert!(notices("--samples 6e4 --exact-samples 0").contains("truncated to 1024 modes"));
}

#[test]
fn an_unstable_step_is_called_so_even_if_nothing_is_left_to_report() {
    let study = "rates --problem curves --eigenvalues exp(-j/4) --step 0.46 --replicates 0";
    for (flags, status) in [("--samples 1000 --exact-samples 0", 0), ("--samples 1e6", 1)] {
        let output = run(&format!("{study} {flags}"));
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(said.contains("0.46 is unstable; the critical step is 0.448"), "{said}");
        assert_eq!(output.status.code(), Some(status));
    }
}

#[test]
fn a_target_of_ones_own_is_no_theorems() {
    let report = json(&format!("rates --problem spline --coefficients j^-1.25 {SMALL}"));
    for case in report["cases"].as_array().unwrap() {
        assert!(
            !case["title"].as_str().unwrap().contains("Theorem") && case["norm"] == "l2",
            "{case}"
        );
    }
}

#[test]
fn a_published_case_shows_its_constants() {
    let text = stdout(&format!("rates published --paper pillaud-vivien {SMALL}"));
    for constant in
        ["modes=512", "noise=0.1", "γ = 0.23", "n^1 passes", "average uniform", "seed 0"]
    {
        assert!(text.contains(constant), "{constant} in {text}");
    }
}

#[test]
fn a_plot_has_one_axis_of_time_distinct_styles_and_whole_legends() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("plot.svg");
    let plot = |flags: &str| {
        let line =
            format!("rates --problem curves --replicates 0 --exact-samples 0 {flags} --plot");
        let mut command = Command::new(env!("CARGO_BIN_EXE_kernstream"));
        assert!(command.args(line.split(' ')).arg(&path).output().unwrap().status.success());
        std::fs::read_to_string(&path).unwrap()
    };
    assert!(plot("--step 1 --step-decay 0.5 --t0 9").contains("samples + t₀"));
    let mixed = plot("--step 1 --step-decay 0.5 --t0 9,999 --label early --label late");
    assert!(!mixed.contains("t₀") && mixed.contains("late: exact"));
    let long = plot(&format!("--steps 0.1/sqrt(t){}", "*(1+0*t)".repeat(12)));
    assert!(long.contains("e = 0.") && !long.contains('…'));
    // Six colours come twice, and the second time as dashes, each of which is a line of its own.
    let lines =
        |steps: &str| plot(&format!("--step {steps} --reg 0,0.1")).matches("<polyline").count();
    assert!(lines("0.1,0.2,0.3,0.4,0.5,0.6") > lines("0.1,0.2,0.3") + 300);
}

#[test]
fn simulate_writes_the_sources_exact_values() {
    let text = stdout("simulate curves,grid=5,samples=3,seed=7");
    let (header, rows) = text.split_once('\n').unwrap();
    assert_eq!(header, "0,0.25,0.5,0.75,1,y");
    let mut inputs = Vec::new();
    let mut targets = Vec::new();
    "curves,grid=5,seed=7".parse::<Source>().unwrap().read(3, &mut inputs, &mut targets);
    let expected =
        inputs.chunks(5).zip(&targets).flat_map(|(input, target)| input.iter().chain([target]));
    assert!(
        rows.trim_end()
            .split([',', '\n'])
            .map(|cell| cell.parse::<f64>().unwrap())
            .eq(expected.copied())
    );
}
