//! Tables whose order, dates or gaps could mislead a default fit.

use std::f64::consts::TAU;

use super::*;
use crate::tune::{assert_below, sample, wave};

fn table(header: &str, rows: impl IntoIterator<Item = String>) -> String {
    std::iter::once(header.into()).chain(rows).map(|row| row + "\n").collect()
}

fn date_of(day: usize) -> jiff::civil::Date {
    jiff::civil::date(2021, 1, 1) + jiff::Span::new().days(day as i64)
}

fn waves(seed: u64, len: usize, is_sorted: bool) -> String {
    let data = wave(seed, len);
    let mut rows: Vec<_> = data.inputs.chunks(3).zip(&data.targets).collect();
    if is_sorted {
        rows.sort_by(|a, b| a.1.total_cmp(b.1));
    }
    table("a,b,c,y", rows.iter().map(|(x, y)| format!("{},{},{},{y}", x[0], x[1], x[2])))
}

/// The RMSE of a model on a file, and how often its 90% intervals hold the target.
fn judged(folder: &Folder, model: &str, data: &str) -> (f64, f64) {
    let answers = folder.run(&format!("predict {model} {data} --interval 0.9")).out;
    let [predictions, lower, upper] =
        ["prediction", "lower", "upper"].map(|it| column(&answers, it));
    let targets = column(&folder.text(data), "y");
    let covered =
        (0..targets.len()).filter(|&row| (lower[row]..=upper[row]).contains(&targets[row]));
    (rmse(&predictions, &targets), covered.count() as f64 / targets.len() as f64)
}

#[test]
fn rows_sorted_by_their_target_are_learned_as_well_from_a_pipe_and_with_from() {
    let folder = Folder::new();
    folder.write("first.csv", waves(1, 300, false));
    folder.write("mixed.csv", waves(2, 1500, false));
    folder.write("sorted.csv", waves(2, 1500, true));
    folder.write("test.csv", waves(3, 1000, false));
    folder.run("fit first.csv --model first");
    for route in ["- <", "--from first", "--from first - <"] {
        let [mixed, sorted] = ["mixed.csv", "sorted.csv"].map(|data| {
            number(&folder.json(&format!("fit --test test.csv {route} {data}")), "test_rmse")
        });
        assert!(sorted < 1.1 * mixed, "{route}: {sorted} against {mixed}");
    }
    assert!(folder.run("fit - < sorted.csv").err.contains("came sorted"));
}

#[test]
fn so_are_rows_that_are_nearly_sorted_or_sorted_by_an_input() {
    let folder = Folder::new();
    let data = sample(1, 2000, 2, 0.1, |x| x[0]);
    let row = |row: usize| {
        let size = (10.0 * data.inputs[2 * row]).round() / 10.0;
        let shop = row % 5;
        (size, shop, data.targets[row] + shop as f64)
    };
    let write = |name: &str, rows: &[(f64, usize, f64)]| {
        folder.write(
            name,
            table("size,shop,y", rows.iter().map(|(x, shop, y)| format!("{x},s{shop},{y}"))),
        );
    };
    write("test.csv", &Vec::from_iter((1500..2000).map(row)));
    let [mut joined, mut by_size, mut by_shop] =
        [(); 3].map(|()| Vec::from_iter((0..1500).map(row)));
    joined.chunks_mut(800).for_each(|part| part.sort_by(|a, b| a.2.total_cmp(&b.2)));
    by_size.sort_by(|a, b| a.0.total_cmp(&b.0));
    by_shop.sort_by_key(|row| row.1);
    for rows in [joined, by_size, by_shop] {
        write("d.csv", &rows);
        assert_below(number(&folder.json("fit - --test test.csv < d.csv"), "test_rmse"), 0.15);
    }
}

#[test]
fn a_trend_carries_on_past_the_last_date_and_its_error_is_told() {
    let folder = Folder::new();
    let noise = sample(1, 1200, 1, 1.0, |_| 0.0).targets;
    let row = |day: usize| {
        let date = date_of(day);
        let season = 8.0 * (TAU * day as f64 / 365.25).cos() + 3.0 * f64::from(day % 7 == 2);
        format!("{date},{}", 0.1 * day as f64 + season + noise[day])
    };
    folder.write("past.csv", table("day,y", (0..1000).map(row)));
    folder.write("future.csv", table("day,y", (1000..1200).map(row)));
    let report = folder.json("fit past.csv --model m");
    let (error, coverage) = judged(&folder, "m", "future.csv");
    assert_below(error, 1.5);
    assert_below(0.8, coverage);
    assert_eq!(report["held_out_rmse"], report["forecast_rmse"]);
    assert_below((number(&report, "forecast_rmse") / error).ln().abs(), 0.3);
    assert_below((number(&report, "interpolation_rmse") - 1.0).abs(), 0.15);

    folder.write("older.csv", table("day,y", (0..970).map(row)));
    folder.write("latest.csv", table("day,y", (970..1000).map(row)));
    folder.run("fit - --model piped < past.csv");
    folder.run("fit older.csv --model updated");
    folder.run("fit latest.csv --from updated --model updated");
    for model in ["piped", "updated"] {
        assert_below(judged(&folder, model, "future.csv").0, 2.0);
    }
}

#[test]
fn inputs_that_move_on_with_the_date_carry_on_too() {
    let folder = Folder::new();
    let noise = sample(2, 1200, 1, 1.0, |_| 0.0).targets;
    let row = |day: usize, unit: f64| {
        let date = date_of(day);
        let users = 100.0 * (day as f64 / 600.0).exp() + 10.0 * noise[1199 - day];
        let sales = 0.2 * users + 5.0 * f64::from(day % 7 == 2) + noise[day];
        format!("{day},{date},{},{},{sales}", date.year(), unit * users)
    };
    let write = |name, days: std::ops::Range<usize>, unit| {
        folder.write(name, table("serial,day,year,users,y", days.map(|day| row(day, unit))));
    };
    write("past.csv", 0..1000, 1.0);
    write("future.csv", 1000..1200, 1.0);
    let report = folder.json("fit past.csv --model m");
    let (error, coverage) = judged(&folder, "m", "future.csv");
    assert_below(error, 1.6);
    assert_below(0.8, coverage);
    assert_below((number(&report, "held_out_rmse") / error).ln().abs(), 0.3);

    write("rescaled.csv", 1000..1200, 100.0);
    assert_below(0.8, judged(&folder, "m", "rescaled.csv").1);
}

#[test]
fn a_drifting_input_that_is_missing_is_expected_to_move_on() {
    let folder = Folder::new();
    let noise = sample(2, 1200, 1, 1.0, |_| 0.0).targets;
    let write = |name, days: std::ops::Range<usize>, is_missing: &dyn Fn(usize) -> bool| {
        let row = |day: usize| {
            let users = 100.0 + 0.3 * day as f64 + 10.0 * noise[1199 - day];
            let cell = if is_missing(day) { String::new() } else { users.to_string() };
            format!("{},{cell},{}", date_of(day), 0.2 * users + noise[day])
        };
        folder.write(name, table("day,users,y", days.map(row)));
    };
    write("whole.csv", 0..1000, &|_| false);
    write("gappy.csv", 0..1000, &|day| day % 9 == 0);
    write("known.csv", 1000..1200, &|_| false);
    write("unknown.csv", 1000..1200, &|_| true);
    for past in ["whole.csv", "gappy.csv"] {
        folder.run(&format!("fit {past} --model m"));
        assert_below(judged(&folder, "m", "known.csv").0, 1.4);
        // Without the input, no forecast has an error under √5.
        let (error, coverage) = judged(&folder, "m", "unknown.csv");
        assert_below(error, 3.0);
        assert_below(0.85, coverage);
    }
}

#[test]
fn a_target_that_is_linear_in_skewed_inputs_is_not_bent() {
    let folder = Folder::new();
    let noise = sample(5, 6 * 1100, 1, 1.0, |_| 0.0).targets;
    let row = |draws: &[f64]| {
        let parts: Vec<f64> = draws[1..].iter().map(|it| it.exp()).collect();
        let total = parts.iter().sum::<f64>() + 0.1 * draws[0];
        parts.iter().map(|part| format!("{part},")).collect::<String>() + &total.to_string()
    };
    folder.write("train.csv", table("a,b,c,d,e,y", noise.chunks(6).take(100).map(row)));
    folder.write("test.csv", table("a,b,c,d,e,y", noise.chunks(6).skip(100).map(row)));
    assert_below(number(&folder.json("fit train.csv --test test.csv"), "test_rmse"), 0.13);
}

#[test]
fn a_seasonal_input_keeps_its_curved_effect_and_every_forecast_tells_its_error() {
    let folder = Folder::new();
    let noise = sample(4, 500, 1, 1.0, |_| 0.0).targets;
    let row = |day: usize| {
        let date = date_of(day);
        let heat = 10.0 * (TAU * day as f64 / 365.0).cos() + 3.0 * noise[499 - day];
        let stopped = if day < 200 { (0.1 * day as f64).to_string() } else { String::new() };
        format!("{date},{heat},{stopped},{}", 0.1 * heat * heat + noise[day])
    };
    folder.write("past.csv", table("day,heat,stopped,y", (0..420).map(row)));
    folder.write("future.csv", table("day,heat,stopped,y", (420..500).map(row)));
    let fit = |flags: &str| {
        let report = folder.json(&format!("fit past.csv --inputs day,heat {flags}"));
        (number(&report, "forecast_rmse"), report)
    };
    let (reported, report) = fit("--test future.csv");
    assert_below(reported.max(number(&report, "test_rmse")), 2.0);
    let (reported, report) = fit("--loss quantile=0.9");
    assert_below(0.85 * number(&report, "interpolation_rmse"), reported);
    assert_below(3.0, fit("--target stopped,y").0);
}

#[test]
fn a_live_models_intervals_widen_far_past_its_last_row() {
    let folder = Folder::new();
    let noise = sample(3, 1200, 1, 0.1, |_| 0.0).targets;
    let row = |t: usize| format!("{t},{},{}", t % 5, (t as f64 / 20.0).sin() + noise[t]);
    folder.write("past.csv", table("t,x,y", (0..700).map(row)));
    folder.write("next.csv", table("t,x,y", [row(700)]));
    folder.write("future.csv", table("t,x,y", (800..1200).map(row)));
    folder.run("fit - --model m < past.csv");
    let next = folder.run("predict m next.csv --interval 0.9").out;
    assert_below(column(&next, "upper")[0] - column(&next, "lower")[0], 0.7);
    assert_below(0.8, judged(&folder, "m", "future.csv").1);
}

#[test]
fn intervals_widen_for_a_new_level() {
    let folder = Folder::new();
    let effects = sample(1, 400, 1, 3.0, |_| 0.0).targets;
    let visits = sample(2, 4000, 1, 0.3, |x| x[0]);
    let row = |row: usize| {
        let y = visits.targets[row] + effects[row / 10];
        format!("p{},{},{y}", row / 10, visits.inputs[row])
    };
    folder.write("known.csv", table("patient,dose,y", (0..1000).map(row)));
    folder.write("new.csv", table("patient,dose,y", (1000..4000).map(row)));
    assert_below(number(&folder.json("fit known.csv --model m"), "held_out_rmse"), 0.6);
    assert_below((judged(&folder, "m", "new.csv").1 - 0.9).abs(), 0.07);
}

#[test]
fn a_pipe_learns_an_input_that_is_empty_at_first() {
    let folder = Folder::new();
    let data = sample(1, 5000, 2, 0.1, |x| x[0]);
    let row = |row: usize| match (data.rows(row..row + 1).inputs, data.targets[row]) {
        (x, y) if row < 1500 => format!("{},,{y}", x[0]),
        (x, y) => format!("{},{},{}", x[0], x[1], y + 2.0 * x[1]),
    };
    folder.write("d.csv", table("a,b,y", (0..4500).map(row)));
    folder.write("test.csv", table("a,b,y", (4500..5000).map(row)));
    folder.run("fit - --warm-up 300 --budget 128 --model m < d.csv");
    assert_below(judged(&folder, "m", "test.csv").0, 0.3);
    folder.write("short.csv", table("a,b,y", (400..2300).map(row)));
    folder.run("fit - --model m < short.csv");
    assert_below(judged(&folder, "m", "test.csv").0, 0.6);
}

#[test]
fn a_row_that_lacks_one_of_several_targets_is_kept() {
    let folder = Folder::new();
    let row = |t: usize| {
        format!("{t},{},{}", t % 7, if t.is_multiple_of(4) { t.to_string() } else { "".into() })
    };
    folder.write("d.csv", table("x,u,v", (0..200).map(row)));
    for data in ["d.csv", "- < d.csv"] {
        assert_eq!(folder.json(&format!("fit --target u,v {data}"))["samples"], 200);
    }
}

#[test]
fn a_label_that_follows_its_question_is_scored_by_that_answer() {
    let folder = Folder::new();
    let data = sample(1, 600, 1, 0.1, |x| x[0]);
    let question = |row: usize| format!("r{row},{},", data.inputs[row]);
    let label = |row: usize| format!("{}{}", question(row), data.targets[row]);
    let events =
        (0..600).flat_map(|row: usize| [Some(question(row)), row.checked_sub(9).map(label)]);
    folder.write("d.csv", table("id,x,y", events.flatten()));
    let out = folder.run("fit - --id id --answers - < d.csv").out;
    let answers = |row: usize| out.lines().filter(move |it| it.starts_with(&format!("r{row},")));
    assert!((50..590).all(|row| matches!(answers(row).collect::<Vec<_>>()[..], [a, b] if a == b)));
}

#[test]
fn messages_say_what_was_done() {
    let folder = Folder::new();
    let row = |t: usize| {
        let city = if t == 77 { "" } else { ["Oslo", "Lima", "Pune"][t % 3] };
        format!("{city},{},{}", t % 11, (t % 3) * (t % 11))
    };
    folder.write("d.csv", table("city,x,y", (0..200).map(row)));
    let piped = folder.run("fit - --answers a.csv < d.csv").err;
    assert!(piped.contains("such as \"Oslo\"") && !piped.contains("imputed"), "{piped}");
    let report = folder.json("fit d.csv --model m");
    assert!(!report["settings"].to_string().contains("--input-scales"), "{report}");
    assert!(!folder.run("inspect m").out.contains("relevance"));

    let days = ["jan30", "jan31", "feb01", "feb02", "mar01"];
    let row = |t: usize| format!("{},{},{},{},{},{t}", t % 2, t % 3, t % 5, t % 7, t % 4);
    folder.write("c.csv", table(&format!("{},y", days.join(",")), (0..40).map(row)));
    folder.run("fit c.csv --curves --model curves");
    let slope = folder.run("inspect curves --slope -").out;
    assert_eq!(column(&slope, "position"), [30.0, 31.0, 32.0, 33.0, 60.0]);
}

/// Its 2²⁴ values are more than a job holds in memory.
#[test]
fn a_sorted_file_that_is_too_large_to_hold_is_learned_in_a_random_order() {
    let folder = Folder::new();
    let write = |name: &str, len: u32| {
        let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({len}, 64), }}");
        let mut bytes =
            [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes()].concat();
        for row in 0..len {
            let y = row as f32 / len as f32;
            let other = (f64::from(row) * 0.618_033_988_75).fract() as f32;
            let mut values = [0.0; 64];
            (values[0], values[1], values[63]) = (y - other, other, y);
            bytes.extend(values.iter().flat_map(|it: &f32| it.to_le_bytes()));
        }
        folder.write(name, bytes);
    };
    write("large.npy", 280_000);
    write("test.npy", 1000);
    let fit =
        "fit large.npy --budget 64 --kernel gaussian --input-scales 1 --test test.npy --engine cpu";
    let whole = folder.run(&format!("{fit} --json --model whole --checkpoint c"));
    let report: Value = serde_json::from_str(&whole.out).unwrap();
    assert!(whole.err.contains("a block at a time"), "{}", whole.err);
    assert_eq!(report["samples"], 280_000);
    assert_below(number(&report, "test_rmse"), 0.02);
    folder.run(&format!("{fit} --model resumed --resume c"));
    assert!(folder.bytes("resumed") == folder.bytes("whole"));
}
