//! Runs the commands in the `sh` blocks of README.md and docs/*.md.
//!
//! Each page has a folder of its own, in which Bash runs its lines in order, at a reduced size.
//! A line that starts with one of [`OTHER_TOOLS`] is left out. Any other line must call `kernstream`
//! or write a file with `>`, must succeed, and must report no divergence.

use std::{
    fmt::Write,
    fs::{self, File},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

/// What builds, installs or tests the project, and so is no use of the command.
const OTHER_TOOLS: &[&str] = &["cargo ", "git ", "pip ", "python", "scripts/", ".ci/"];
/// The most rows in a simulated file, or in one of the files that the examples name.
const ROWS: usize = 300;
/// The largest value of a subcommand's flag. It is also given where an example has the default.
const CAPS: &[(&str, &str, usize)] = &[
    ("rates", "--samples", 300),
    ("rates", "--replicates", 2),
    // A step that is a little too large shows only far along the exact curve.
    ("rates", "--exact-samples", 300_000),
    ("bench", "--samples", 300),
];
/// Flags beside which `--samples` is refused.
const OWN_SIZES: &[&str] = &["--sizes", "--report"];
const TIME_LIMIT: Duration = Duration::from_secs(120);
/// These search for a GPU's best settings, which takes minutes at any size. They pass if they have
/// not failed within [`SEARCH_TIME`], and are then stopped.
const SEARCHES: &[&str] = &["--sweep", "--report"];
const SEARCH_TIME: Duration = Duration::from_secs(3);

#[test]
fn every_command_in_the_docs_runs() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut pages: Vec<PathBuf> =
        fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path()).collect();
    pages.retain(|page| page.extension().is_some_and(|it| it == "md"));
    pages.push(root.join("README.md"));

    let run = |page: &PathBuf| {
        let markdown = fs::read_to_string(page).unwrap();
        run_page(&markdown).map_err(|failure| format!("{}: {failure}", page.display()))
    };
    let outcomes: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = pages.iter().map(|page| scope.spawn(move || run(page))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let failures: Vec<_> = outcomes.iter().filter_map(|it| it.clone().err()).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    assert!(outcomes.into_iter().flatten().sum::<usize>() >= 30, "the examples were not found");
}

#[test]
fn an_example_that_fails_or_diverges_or_is_not_understood_is_caught() {
    let cases = [
        ("kernstream fit absent.csv | cat", "absent.csv"),
        (
            "kernstream rates --problem curves \\\n --eigenvalues 'exp(-j/4)' --steps '0.5*(1 - t/n)' # late",
            "diverged",
        ),
        ("make install", "neither"),
    ];
    for (line, words) in cases {
        let failure = run_page(&format!("```sh\npip install it\n{line}\n```")).unwrap_err();
        assert!(failure.contains(words), "{failure}");
    }
}

/// How many lines ran, or the first that failed.
fn run_page(markdown: &str) -> Result<usize, String> {
    let folder = tempfile::tempdir().unwrap();
    write_example_files(folder.path());
    let mut lines = shell_lines(markdown);
    lines.retain(|line| !OTHER_TOOLS.iter().any(|tool| line.starts_with(tool)));
    for line in &lines {
        if !line.contains("kernstream ") && !line.contains('>') {
            return Err(format!("`{line}` neither calls kernstream nor writes a file"));
        }
        let line = reduced(line);
        run_line(&line, folder.path()).map_err(|failure| format!("`{line}` {failure}"))?;
    }
    Ok(lines.len())
}

/// The lines of the `sh` blocks, joined where they continue, and without comments.
fn shell_lines(markdown: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    let mut in_block = false;
    for line in markdown.lines().map(str::trim) {
        if let Some(language) = line.strip_prefix("```") {
            in_block = language == "sh";
        } else if in_block && !line.is_empty() && !line.starts_with('#') {
            let command = line.split_once(" # ").map_or(line, |(command, _)| command);
            let command = command.trim_end().replace("cargo run --release --", "kernstream");
            match lines.last_mut() {
                Some(last) if last.ends_with(['\\', '|']) => {
                    *last = format!("{} {command}", last.trim_end_matches('\\'));
                }
                _ => lines.push(command),
            }
        }
    }
    lines
}

/// The line with `samples=` at most [`ROWS`], and with the [`CAPS`].
fn reduced(line: &str) -> String {
    let capped = |value: &str, cap: usize| match value.parse::<f64>() {
        Ok(number) if number <= cap as f64 => value.to_owned(),
        _ => cap.to_string(),
    };
    let setting = |setting: &str| match setting.strip_prefix("samples=") {
        Some(value) => format!("samples={}", capped(value, ROWS)),
        None => setting.to_owned(),
    };
    let word = |word: &str| word.split(',').map(setting).collect::<Vec<_>>().join(",");
    let mut words: Vec<String> = line.split(' ').map(word).collect();
    let has_own_sizes = OWN_SIZES.iter().any(|flag| line.contains(flag));
    for &(subcommand, flag, cap) in CAPS {
        let Some(start) = words.windows(2).position(|it| it == ["kernstream", subcommand]) else {
            continue;
        };
        match words.iter().position(|word| word == flag) {
            Some(at) => words[at + 1] = capped(&words[at + 1], cap),
            None if flag == "--samples" && has_own_sizes => {}
            None => words.insert(start + 2, format!("{flag} {cap}")),
        }
    }
    words.join(" ")
}

fn run_line(line: &str, folder: &Path) -> Result<(), String> {
    let prelude = r#"set -eo pipefail; kernstream() { "$0" "$@"; }; sensor() { cat sensor.csv; }"#;
    let log_path = folder.join("printed.log");
    let log = File::create(&log_path).unwrap();
    let mut shell = Command::new("bash")
        .args(["-c", &format!("{prelude}; {line}"), env!("CARGO_BIN_EXE_kernstream")])
        .current_dir(folder)
        .stdin(Stdio::null())
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .process_group(0)
        .spawn()
        .unwrap();

    let is_search = SEARCHES.iter().any(|flag| line.contains(flag));
    let deadline = Instant::now() + if is_search { SEARCH_TIME } else { TIME_LIMIT };
    while shell.try_wait().unwrap().is_none() && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(5));
    }
    let status = shell.try_wait().unwrap();
    if status.is_none() {
        let kill_group = format!("kill -KILL -- -{}", shell.id());
        Command::new("bash").args(["-c", &kill_group]).status().unwrap();
    }
    shell.wait().unwrap();

    let printed = String::from_utf8_lossy(&fs::read(log_path).unwrap()).into_owned();
    // In JSON, `"diverged":null` says that a case did not.
    let has_diverged = printed.replace("\"diverged\":null", "").contains("diverged");
    match status {
        None if !is_search => Err(format!("did not end within {TIME_LIMIT:?}:\n{printed}")),
        Some(status) if !status.success() => Err(format!("ended with {status}:\n{printed}")),
        _ if has_diverged => Err(format!("diverged:\n{printed}")),
        _ => Ok(()),
    }
}

/// The files that examples name without making them. `sensor` prints `sensor.csv`.
fn write_example_files(folder: &Path) {
    let write = |name: &str, bytes: &[u8]| fs::write(folder.join(name), bytes).unwrap();
    let samples = |seed| {
        let data = crate::common::Data::new(seed, ROWS, 2);
        let rows = data.inputs.chunks(2).zip(data.targets);
        rows.map(|(x, y)| [x[0], x[1], y]).collect::<Vec<_>>()
    };
    let table = |header: &str, seed, cells: &dyn Fn(usize, [f64; 3]) -> String| {
        let mut text = format!("{header}\n");
        for (row, sample) in samples(seed).into_iter().enumerate() {
            writeln!(text, "{}", cells(row, sample)).unwrap();
        }
        text.into_bytes()
    };

    let house = |row, [area, age, price]: [f64; 3]| format!("{row} Elm Road,{area},{age},{price}");
    for (name, seed) in ["houses", "new", "train", "test", "a", "b"].into_iter().zip(0..) {
        write(&format!("{name}.csv"), &table("address,area,age,price", seed, &house));
    }
    let reading = |row, [a, b, y]: [f64; 3]| format!("{row},{a},{b},{y}");
    write("sensor.csv", &table("time_sent,a,b,y", 0, &reading));
    let spectrum = |_, [a, b, fat]: [f64; 3]| {
        let heights = (0..8).map(|at| format!("{},", a + b * f64::from(at).cos()));
        format!("{}{fat}", heights.collect::<String>())
    };
    write("spectra.csv", &table("850,860,870,880,890,900,910,920,fat", 0, &spectrum));

    let header = format!("{{'descr': '<f8', 'fortran_order': False, 'shape': ({ROWS}, 3), }}");
    let mut array = b"\x93NUMPY\x01\x00\x76\x00".to_vec();
    array.extend(format!("{header:117}\n").bytes());
    array.extend(samples(0).iter().flatten().flat_map(|value| value.to_le_bytes()));
    write("big.npy", &array);
}
