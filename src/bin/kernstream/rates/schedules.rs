//! The tables that only some cases have: of critical steps, of sweeps, and of the error during runs.

use kernstream::lab::{CaseReport, Reading, Report, RunReport};

use super::tables::{TextTable, cell, decimal, plus_minus, scientific};

/// Each begins with an empty line.
pub fn sections(report: &Report) -> String {
    let sweeps = report.cases.iter().filter_map(sweep);
    let runs = report.cases.iter().flat_map(|found| [last_run(found), best_stops(found)]).flatten();
    critical_steps(report)
        .into_iter()
        .chain(sweeps)
        .chain(runs)
        .map(|it| format!("\n{it}"))
        .collect()
}

fn critical_steps(report: &Report) -> Option<String> {
    let row = |found: &CaseReport| {
        let verdict = match found.critical_step? {
            _ if found.unstable => "unstable",
            0.0 => "unstable in the long run",
            _ if found.case.passes.is_some() => "stable on fresh samples",
            _ => "stable",
        };
        Some([
            found.case.name(),
            short(found.schedule.step),
            short(found.critical_step?),
            verdict.into(),
        ])
    };
    let rows: Vec<_> = report.cases.iter().filter_map(row).collect();
    rows.first()?;
    let table = TextTable::new(["case", "step", "critical step", ""], rows.into_iter());
    Some(format!("Constant steps at n = {}\n{}", report.samples, table.text()))
}

fn sweep(found: &CaseReport) -> Option<String> {
    let sweep = found.sweep.as_ref()?;
    let rows = sweep.best.iter().enumerate().map(|(size, best)| {
        let simulated = found.simulated.get(size);
        [
            best.samples.to_string(),
            Vec::from_iter(best.values.iter().map(|&value| short(value))).join(", "),
            cell(found.exact.get(size).map(|at| at.total()), scientific),
            plus_minus(
                simulated.map(|at| at.error),
                simulated.and_then(|at| at.standard_error),
                scientific,
            ),
        ]
    });
    let exponents = [
        "exponent".into(),
        Vec::from_iter(sweep.value_exponents.iter().map(|&e| cell(e, decimal))).join(", "),
        cell(found.exact_exponent, decimal),
        plus_minus(found.simulated_exponent, found.simulated_exponent_error, decimal),
    ];
    let header = ["n", &format!("best {}", sweep.names.join(", ")), "exact", "simulated"];
    let table = TextTable::new(header, rows.chain([exponents]));
    Some(format!("The best values of {}\n{}", found.case.name(), table.text()))
}

/// That of the largest size. `--csv` and `--json` have more.
fn last_run(found: &CaseReport) -> Option<String> {
    let run = found.along.iter().max_by_key(|run| run.horizon)?;
    let row = |at: &Reading| {
        [
            at.steps.to_string(),
            at.samples.to_string(),
            cell(at.exact, scientific),
            plus_minus(at.simulated, at.standard_error, scientific),
            cell(at.training_error, scientific),
        ]
    };
    let header = ["steps", "samples", "exact", "simulated", "training error"];
    let table = TextTable::new(header, run.readings.iter().map(row));
    Some(format!(
        "During the run at n = {} of {}\n{}",
        run.horizon,
        found.case.name(),
        table.text()
    ))
}

fn best_stops(found: &CaseReport) -> Option<String> {
    let row = |run: &RunReport| {
        let stop = run.best_stop?;
        let is_last = run.readings.last() == Some(&stop);
        Some([
            run.horizon.to_string(),
            stop.steps.to_string(),
            short(stop.samples as f64 / run.horizon as f64),
            plus_minus(stop.simulated, stop.standard_error, scientific),
            if is_last { "the run's end: more passes may do better" } else { "" }.into(),
        ])
    };
    let rows: Vec<_> = found.along.iter().filter_map(row).collect();
    rows.first()?;
    let table = TextTable::new(["n", "steps", "passes", "simulated", ""], rows.into_iter());
    Some(format!("The best time to stop {}\n{}", found.case.name(), table.text()))
}

/// To three digits.
fn short(value: f64) -> String {
    let rounded: f64 = scientific(value).parse().unwrap_or(value);
    if rounded == 0.0 || (1e-4..1e6).contains(&rounded) {
        rounded.to_string()
    } else {
        scientific(value)
    }
}
