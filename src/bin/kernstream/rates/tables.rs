//! Results as aligned text and as CSV.

use std::io::{self, Write};

use kernstream::lab::{Bound, CaseReport, Evidence, Figure, Report};

/// Rows of cells under a header.
pub struct TextTable(Vec<Vec<String>>);

impl TextTable {
    pub fn new<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Self {
        Self(std::iter::once(header.map(String::from)).chain(rows).map(Vec::from).collect())
    }

    pub fn text(&self) -> String {
        let width = |column: usize| self.0.iter().map(|row| row[column].chars().count()).max();
        let widths: Vec<_> = (0..self.0[0].len()).filter_map(width).collect();
        let line = |row: &Vec<String>| {
            let cells: Vec<_> =
                row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
            format!("{}\n", cells.join("  ").trim_end())
        };
        self.0.iter().map(line).collect()
    }

    pub fn csv(&self) -> io::Result<String> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        self.0.iter().try_for_each(|row| writer.write_record(row))?;
        writer.flush()?;
        Ok(String::from_utf8_lossy(writer.get_ref()).into_owned())
    }
}

/// Each case's exponents, and its errors at the largest simulated size.
pub fn rates(report: &Report) -> String {
    let exponents = report.cases.iter().map(|found| {
        let simulated =
            plus_minus(found.simulated_exponent, found.simulated_exponent_error, decimal);
        let [theory, exact, shared] = [
            found.case.theory_exponent,
            found.exact_exponent,
            found.exact_exponent_at_simulated_sizes,
        ]
        .map(|e| cell(e, decimal));
        [found.case.name(), found.case.norm.to_string(), theory, exact, simulated, shared]
    });
    let errors = report.cases.iter().map(|found| {
        let simulated = plus_minus(found.simulated_error, found.standard_error, scientific);
        let deviation = cell(found.deviation(), |gap| format!("{gap:+.1}"));
        let simulated = if found.diverged.is_some() && found.simulated.is_empty() {
            "diverged".into()
        } else {
            simulated
        };
        [
            found.case.name(),
            simulated,
            cell(found.exact_error, scientific) + if found.unstable { " (unstable)" } else { "" },
            deviation,
            met(found),
            looseness(found),
        ]
    });
    format!(
        "Exponents e, where the squared error falls as (n + t₀)^−e\n{}\nSquared errors at n = {}, over {} replicates\n{}",
        TextTable::new(
            ["case", "norm", "theory", "exact", "simulated", "exact at the simulated sizes"],
            exponents
        )
        .text(),
        report.samples,
        report.replicates,
        TextTable::new(
            ["case", "simulated", "exact", "deviation", "conditions met", "bound/exact"],
            errors
        )
        .text(),
    )
}

/// How many of its own theorem's conditions a case meets.
fn met(found: &CaseReport) -> String {
    let theorem = found.case.theorem.filter(|_| !found.conditions.is_empty());
    let Some(theorem) = theorem.map(|theorem| theorem.to_string()) else {
        return "-".into();
    };
    let own = || found.conditions.iter().filter(|condition| condition.theorem == theorem);
    format!("{} of {}", own().filter(|condition| condition.holds).count(), own().count())
}

/// The looseness of a case's own theorem's bound or, failing that, of the tightest, with its source.
fn looseness(found: &CaseReport) -> String {
    let own = found.case.theorem.map(|theorem| theorem.to_string());
    let is_whole = |it: &&Bound| it.norm == found.case.norm && it.quantity.starts_with("error");
    let ratios =
        found.bounds.iter().filter(is_whole).filter_map(|it| Some((&it.theorem, it.looseness?)));
    let rank = |(theorem, ratio): &(&String, f64)| {
        if Some(*theorem) == own.as_ref() { 0.0 } else { *ratio }
    };
    match ratios.min_by(|a, b| rank(a).total_cmp(&rank(b))) {
        Some((theorem, ratio)) => format!("{} ({theorem})", scientific(ratio)),
        None => "-".into(),
    }
}

/// A row for each reading of each lane in each replicate.
pub fn write_trajectories(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(["case", "name", "horizon", "replicate", "steps", "error"])?;
    for (index, found) in report.cases.iter().enumerate() {
        for lane in &found.lanes {
            let values = found.case.vary.iter().zip(&lane.values);
            let values = values.map(|(constant, value)| format!(", {} = {value}", constant.name()));
            let name = found.case.name() + &values.collect::<String>();
            for (replicate, errors) in lane.trajectories.iter().enumerate() {
                for (steps, error) in lane.steps.iter().zip(errors) {
                    writer.serialize((index, &name, lane.horizon, replicate, steps, error))?;
                }
            }
        }
    }
    writer.flush()
}

/// Each case's conditions and bounds.
pub fn bounds(report: &Report) -> String {
    let section = |found: &CaseReport| {
        let conditions = found.conditions.iter().map(|condition| {
            [
                condition.theorem.clone(),
                yes_no(condition.holds),
                cell(condition.excess, scientific),
                condition.statement.clone(),
            ]
        });
        let bounds = found.bounds.iter().map(|bound| {
            let quantity = format!("squared {} {}", bound.norm, bound.quantity);
            [
                bound.theorem.clone(),
                yes_no(bound.guaranteed),
                scientific(bound.value),
                cell(bound.looseness, scientific),
                quantity,
            ]
        });
        format!(
            "{}, at n = {}\n{}\n{}",
            found.case.name(),
            report.samples,
            TextTable::new(["theorem", "met", "value/limit", "condition"], conditions).text(),
            TextTable::new(["theorem", "guaranteed", "bound", "bound/exact", "quantity"], bounds)
                .text(),
        )
    };
    report.cases.iter().map(section).collect::<Vec<_>>().join("\n")
}

/// A row for each condition and each bound. `ratio` is value/limit, or bound/exact.
pub fn bound_rows(report: &Report) -> TextTable {
    let rows = report.cases.iter().flat_map(|found| {
        let conditions = found.conditions.iter().map(|it| {
            [
                found.case.name(),
                it.theorem.clone(),
                "condition".into(),
                it.statement.clone(),
                it.holds.to_string(),
                String::new(),
                digits(it.excess),
            ]
        });
        let bounds = found.bounds.iter().map(|it| {
            let quantity = format!("squared {} {}", it.norm, it.quantity);
            [
                found.case.name(),
                it.theorem.clone(),
                "bound".into(),
                quantity,
                it.guaranteed.to_string(),
                digits(Some(it.value)),
                digits(it.looseness),
            ]
        });
        conditions.chain(bounds)
    });
    TextTable::new(["case", "theorem", "kind", "statement", "holds", "value", "ratio"], rows)
}

/// Each curve's exponent and last value, leaving out single trajectories.
pub fn curves(figures: &[Figure]) -> String {
    let section = |figure: &Figure| {
        let rows = figure.curves.iter().filter(|curve| curve.evidence != Evidence::Trajectory).map(
            |curve| {
                let last = curve
                    .samples
                    .last()
                    .zip(curve.values.last())
                    .filter(|_| curve.evidence != Evidence::Theory);
                let last =
                    last.map_or("-".into(), |(samples, &value)| match curve.positions.last() {
                        Some(position) => format!("{} at {position}", scientific(value)),
                        None => format!("{} at n = {samples}", scientific(value)),
                    });
                [
                    curve.label.clone(),
                    curve.evidence.to_string(),
                    cell(curve.exponent, decimal),
                    last,
                ]
            },
        );
        let table = TextTable::new(["curve", "source", "exponent", "last value"], rows);
        let notes: String = figure.notes.iter().map(|note| format!("  {note}\n")).collect();
        format!("{} ({})\n{}{notes}", figure.title, figure.quantity, table.text())
    };
    figures.iter().map(section).collect::<Vec<_>>().join("\n")
}

/// A row for each point of each curve.
pub fn points(figures: &[Figure]) -> TextTable {
    let curves =
        figures.iter().flat_map(|figure| figure.curves.iter().map(move |curve| (figure, curve)));
    let rows = curves.enumerate().flat_map(|(index, (figure, curve))| {
        curve.samples.iter().zip(&curve.values).enumerate().map(move |(k, (samples, &value))| {
            let [lower, upper] =
                [0, 1].map(|edge| digits(curve.band.get(k).map(|band| band[edge])));
            let title = figure.title.clone();
            let quantity = figure.quantity.clone();
            let label = curve.label.clone();
            let source = curve.evidence.to_string();
            let exponent = digits(curve.exponent);
            [
                title,
                quantity,
                index.to_string(),
                label,
                source,
                exponent,
                curve.t0.to_string(),
                samples.to_string(),
                digits(Some(value)),
                lower,
                upper,
                digits(curve.positions.get(k).copied()),
            ]
        })
    });
    let mut table = TextTable::new(
        [
            "figure", "quantity", "curve", "label", "source", "exponent", "t0", "samples", "value",
            "lower", "upper", "position",
        ],
        rows,
    );
    if figures.iter().all(|figure| figure.abscissa.is_none()) {
        table.0.iter_mut().for_each(|row| drop(row.pop()));
    }
    table
}

pub fn cell(value: Option<f64>, format: fn(f64) -> String) -> String {
    value.map_or("-".into(), format)
}

pub fn plus_minus(value: Option<f64>, error: Option<f64>, format: fn(f64) -> String) -> String {
    cell(value, format) + &error.map(|error| format!(" ± {}", format(error))).unwrap_or_default()
}

pub fn decimal(value: f64) -> String {
    format!("{value:.3}").replace("-0.000", "0.000")
}

pub fn scientific(value: f64) -> String {
    format!("{value:.2e}")
}

/// Digits that read back as the same number.
fn digits(value: Option<f64>) -> String {
    value.map(|value| format!("{value:?}")).unwrap_or_default()
}

fn yes_no(holds: bool) -> String {
    if holds { "yes" } else { "no" }.into()
}
