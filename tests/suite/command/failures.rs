//! Bad usage, bad input and failing surroundings.

use super::*;

#[test]
fn bad_usage_and_input_exit_2_and_name_the_cause() {
    let folder = Folder::new();
    folder.write("d.csv", "x,y\n1,2\n2,3\n");
    folder.write("word.csv", "x,y\n1,2\nabc,3\n4,5\n");
    folder.write("other.csv", "z,y\n1,2\n");
    folder.write("notes.csv", "x,y,notes\n1,2,\n2,3,\n");
    folder.write("cut.gz", b"\x1f\x8b\x08\0\0\0\0\0\0\x03\xab\xd0");
    folder.run("fit d.csv --raw --model m");
    folder.write("cut", &folder.bytes("m")[..200]);
    let cases: [(&str, &[&str]); 22] = [
        ("fit none.csv", &["none.csv"]),
        ("fit word.csv", &["word.csv", "line 3", "\"abc\""]),
        ("fit - --raw < word.csv", &["stdin", "line 3"]),
        ("fit d.csv --target z", &["--target", "\"z\""]),
        ("fit d.csv --step -1", &["--step"]),
        ("fit d.csv --kernel cubic", &["--kernel", "cubic"]),
        ("fit d.csv --test other.csv", &["other.csv", "\"x\""]),
        ("fit d.csv --checkpoint-every 5", &["required"]),
        ("fit d.csv --model none/m", &["--model", "folder"]),
        ("fit d.csv --trace ./d.csv", &["--trace", "overwrite"]),
        ("fit d.csv --model new --checkpoint new", &["--checkpoint", "overwrite"]),
        ("fit d.csv --model new --resume new", &["--resume", "overwrite"]),
        ("fit d.csv --model -", &["--model", "needs a file"]),
        ("fit d.csv --like m --step 2", &["--like", "leave out --step 2"]),
        ("fit d.csv --from m --seed 0", &["--from", "leave out --seed 0"]),
        ("fit notes.csv", &["\"notes\"", "--target"]),
        ("fit cut.gz", &["cut.gz"]),
        ("fit - --epochs 3 < d.csv", &["--epochs", "once"]),
        ("predict cut d.csv", &["cut", "model file"]),
        ("predict d.csv m", &["d.csv", "model file"]),
        ("predict m d.csv --interval 90", &["--interval"]),
        ("inspect m --slope s.csv", &["curves"]),
    ];
    cases.iter().for_each(|(line, words)| folder.fails(line, 2, words));
    assert_eq!(folder.text("d.csv"), "x,y\n1,2\n2,3\n");
}

#[test]
fn bad_rows_are_skipped_only_in_learning_and_only_when_asked() {
    let folder = Folder::new();
    folder.write("clean.csv", "x,y\n1,2\n2,3\n");
    folder.write("dirty.csv", "x,y\n1,2\nabc,9\n2,3\n");
    folder.run("fit clean.csv --raw --model clean");
    let said = folder.run("fit dirty.csv --raw --bad-rows skip --model dirty").err;
    assert!(said.contains("skipped 1 bad row; the first: line 3") && said.contains("--missing"));
    assert_eq!(folder.bytes("dirty"), folder.bytes("clean"));
    folder.fails("fit dirty.csv --raw --bad-rows stop", 2, &["line 3"]);
    folder.fails("predict clean dirty.csv --bad-rows skip", 2, &["--bad-rows"]);
}

#[test]
fn divergence_exits_1_and_writes_no_model() {
    let folder = Folder::new();
    folder.simulate("d.csv", "friedman,samples=500");
    for engine in ["cpu", "gpu", "reference"] {
        let flags = format!("--raw --kernel linear --step 50 --engine {engine} --model m");
        for line in [format!("fit d.csv {flags}"), format!("fit - {flags} < d.csv")] {
            folder.fails(&line, 1, &["diverged at sample", "smaller step"]);
            assert!(!folder.path("m").exists());
        }
    }
}

#[test]
fn shrinking_to_zero_is_exact_and_beyond_it_is_refused() {
    let folder = Folder::new();
    assert_eq!(
        folder.json("check sim:friedman,samples=300 --raw --step 0.5 --reg 2")["passed"],
        true
    );
    let output = folder
        .command("fit sim:friedman,samples=300 --raw --step 0.5 --reg 5 --model m")
        .output()
        .unwrap();
    assert!(matches!(output.status.code(), Some(1 | 2)) && !folder.path("m").exists());
}

#[test]
#[cfg(target_os = "linux")]
fn without_a_driver_auto_uses_the_cpu_and_gpu_says_what_to_install() {
    let folder = Folder::new();
    let run = |line: &str, status| {
        let mut command = folder.command(line);
        command.env("VK_ICD_FILENAMES", "none.json").env("VK_DRIVER_FILES", "none.json");
        Printed::expect(command.output().unwrap(), status)
    };
    // Large enough that `auto` looks for a GPU.
    assert!(
        run("fit sim:friedman,samples=150000,dim=1 --raw --step 50 --kernel linear", 1)
            .err
            .contains("engine cpu")
    );
    assert!(run("fit sim:friedman,samples=99 --raw", 0).err.contains("engine cpu"));
    run("fit sim:friedman,samples=99 --raw --engine gpu", 1).assert_error(&["install", "Vulkan"]);
    assert!(run("check sim:friedman,samples=99 --raw", 0).out.contains("unchecked"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_machine_with_no_desktop_prints_no_error() {
    let folder = Folder::new();
    let mut command = folder.command("devices");
    command.env_remove("XDG_RUNTIME_DIR").env_remove("NODEVICE_SELECT");
    let printed = Printed::expect(command.output().unwrap(), 0);
    assert!(!printed.err.contains("XDG_RUNTIME_DIR"), "{}", printed.err);
}
