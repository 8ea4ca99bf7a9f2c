//! `check --spot`, adapters, and what a report records.

use super::*;

#[test]
fn a_spot_check_covers_the_whole_of_a_file_and_of_a_pipe() {
    let folder = Folder::new();
    folder.simulate("d.csv", "friedman,samples=45000,dim=3");
    for data in ["d.csv", "- < d.csv"] {
        let report = folder.json(&format!("check --raw --budget 60 --spot 8 {data}"));
        assert_eq!((&report["passed"], &report["samples"]), (&true.into(), &45_000.into()));
        assert_eq!(report["version"], kernstream::VERSION);
        let [gpu, cpu] = [0, 1].map(|index| &report["engines"][index]);
        assert!(number(gpu, "spots") >= 8.0 && number(cpu, "gap") > 0.0, "{report}");
        assert!(
            gpu["setup"]["adapter"]["driver"].is_string() && gpu["setup"]["shapes"].is_string()
        );
    }
}

#[test]
fn an_adapter_is_chosen_by_index_by_name_or_by_the_environment() {
    let (folder, fit) = (Folder::new(), "fit sim:friedman,samples=99 --raw");
    let name = folder.json("devices ")["adapters"][0]["name"].as_str().unwrap().to_owned();
    assert!(folder.run(&format!("{fit} --engine gpu --adapter 0")).out.contains(&name));
    assert!(
        folder
            .command(&format!("{fit} --engine gpu --adapter"))
            .arg(name.to_uppercase())
            .status()
            .unwrap()
            .success()
    );
    folder.fails(&format!("{fit} --adapter 63"), 2, &["--adapter", "0 is"]);
    folder.fails(&format!("{fit} --adapter 0 --engine cpu"), 2, &["--adapter"]);
    let output = folder
        .command(&format!("{fit} --engine gpu"))
        .env("KERNSTREAM_ADAPTER", "none such")
        .output();
    Printed::expect(output.unwrap(), 2).assert_error(&["no adapter \"none such\""]);
}

#[test]
fn a_run_says_when_f32_may_not_keep_the_tolerance() {
    let (folder, data) = (Folder::new(), "sim:friedman,dim=3,samples=20000 --raw --engine cpu");
    let warns =
        |flags: &str| folder.run(&format!("fit {data} {flags}")).err.contains("--precision f64");
    for flags in ["--step 1.99", "--step 1.95 --budget 128", "--step 1.9 --length-scale 10"] {
        assert!(warns(flags) && !warns(&format!("{flags} --precision f64")), "{flags}");
    }
    for flags in
        ["--step 1", "--step 1.5 --budget 128", "--step 1.9 --length-scale 0.1", "--step 1,1.99"]
    {
        assert!(!warns(flags), "{flags}");
    }
    folder.run("check sim:friedman,dim=3,samples=8000 --raw --engine cpu --step 1.95");
}
