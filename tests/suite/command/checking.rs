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
    let folder = Folder::new();
    let fit = "fit sim:friedman,samples=99 --raw";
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
fn the_default_precision_is_f64_only_where_f32_would_miss_the_tolerance() {
    let folder = Folder::new();
    let data = "sim:friedman,dim=3,samples=8000 --raw --engine cpu";
    let precision = |flags: &str| folder.json(&format!("fit {data} {flags}"))["precision"].clone();
    assert_eq!(precision("--step 1.5 --budget 128"), "f32");
    assert_eq!(precision("--step 1.95 --budget 128"), "f64");
    assert_eq!(precision("--step 1.95 --precision f32"), "f32");
    folder.run(&format!("check {data} --step 1.999"));
    folder.fails(&format!("check {data} --step 1.999 --precision f32"), 1, &["strays"]);
}

#[test]
fn devices_check_and_bench_name_the_path_and_a_user_can_force_one() {
    let folder = Folder::new();
    let devices = folder.json("devices ");
    let chosen = &devices["chosen"]["short_inputs"];
    assert!(devices["adapters"][0]["paths"].as_array().unwrap().contains(chosen), "{devices}");
    let check = folder.json("check sim:friedman,samples=99 --raw --engine gpu");
    assert_eq!(&check["engines"][0]["setup"]["gpu_path"], chosen);
    assert!(number(&check["engines"][0]["studies"], "gap") > 0.0, "{check}");
    let bench = "bench --engine gpu --dim 3 --kernel gaussian --samples 200 --gpu-path";
    assert_eq!(folder.json(&format!("{bench} portable"))["cases"][0]["gpu_path"], "portable");
    folder.fails(&format!("{bench} quick"), 2, &["portable, subgroup or matrix"]);
}
