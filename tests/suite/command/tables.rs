//! Tables as people have them: large categories, dates, gaps, and curves with covariates.

use std::f64::consts::TAU;

use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use rand_distr::StandardNormal;
use serde_json::Value;

use super::{Folder, column, number, rmse};
use crate::tune::assert_below;

fn normal(rng: &mut ChaCha8Rng) -> f64 {
    rng.sample(StandardNormal)
}

/// A standard normal number that belongs to a level.
fn effect(level: u64) -> f64 {
    normal(&mut ChaCha8Rng::seed_from_u64(level))
}

fn table(
    header: &str,
    seed: u64,
    len: usize,
    row: &impl Fn(&mut ChaCha8Rng, usize) -> String,
) -> String {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    (0..len).fold(format!("{header}\n"), |text, index| text + &row(&mut rng, index) + "\n")
}

/// A folder with `len` rows in `train.csv`, and 2,000 in `test.csv`.
fn folder(header: &str, len: usize, row: impl Fn(&mut ChaCha8Rng, usize) -> String) -> Folder {
    let folder = Folder::new();
    folder.write("train.csv", table(header, 1, len, &row));
    folder.write("test.csv", table(header, 2, 2000, &|rng, index| row(rng, len + index)));
    folder
}

fn test_error(folder: &Folder, flags: &str) -> f64 {
    number(
        &folder.json(&format!("fit --test test.csv --engine cpu --model m {flags}")),
        "test_rmse",
    )
}

fn described(folder: &Folder, name: &str) -> Value {
    let mut columns = folder.json("inspect m")["columns"].take();
    columns.as_array_mut().unwrap().drain(..).find(|column| column["name"] == name).unwrap()
}

/// Predicting the mean misses by 3.3, and leaving out the postcode by 3.2.
fn postcodes(len: usize, levels: u64) -> Folder {
    folder("postcode,x,y", len, |rng, _| {
        let level = rng.random_range(0..levels);
        let x = normal(rng);
        format!("N{level},{x},{}", 3.0 * effect(level) + x + normal(rng))
    })
}

#[test]
fn a_postcode_of_a_thousand_levels_is_used() {
    let folder = postcodes(5000, 1000);
    let report = folder.json("fit train.csv --test test.csv --engine cpu --model m");
    let held_out = number(&report, "held_out_rmse");
    let test = number(&report, "test_rmse");
    assert_below(test, 1.3);
    // A row that saw its own target would flatter the held-out error.
    assert_below((held_out / test - 1.0).abs(), 0.12);
    assert_below(1.0, number(&described(&folder, "postcode"), "worth"));

    folder.write("new.csv", "postcode,x\nN7,0\nn7,0\nnowhere,0\n,0\n");
    let predictions = column(&folder.run("predict m new.csv").out, "prediction");
    assert!(predictions[0] == predictions[1] && predictions[2] == predictions[3]);
    assert_below((predictions[0] - 3.0 * effect(7)).abs().max(predictions[2].abs()), 1.5);
    let format = |name| String::from_utf8_lossy(&folder.bytes(name)).contains(r#"\"format\":3"#);
    folder.run("fit train.csv --raw --engine cpu --model raw");
    assert!(format("m") && format("raw"));
}

#[test]
fn an_outlying_target_cannot_hide_in_a_small_level() {
    let folder = folder("shop,y", 3000, |rng, row| {
        let shop = rng.random_range(0..1000);
        let y = 10.0 + effect(shop) + normal(rng);
        format!("s{shop},{}", if row == 50 { 100.0 * y } else { y })
    });
    let said = folder.run("fit train.csv --engine cpu").err;
    assert!(said.contains("left out sample 51 as an outlier"), "{said}");
}

#[test]
fn identifiers_change_nothing() {
    let folder = folder("batch,name,x,z,y", 1500, |rng, row| {
        let batch = rng.random_range(0..300);
        let x = normal(rng);
        let z = normal(rng);
        format!("b{batch},row{row},{x},{z},{}", x.sin() + z + 0.3 * normal(rng))
    });
    let without = test_error(&folder, "train.csv --ignore batch,name");
    for flags in ["train.csv", "train.csv --categorical name"] {
        assert_below((test_error(&folder, flags) / without - 1.0).abs(), 0.01);
    }
}

#[test]
fn each_level_may_have_a_curve_of_its_own() {
    let folder = folder("city,x,y", 2500, |rng, _| {
        let city = rng.random_range(0..25);
        let x = rng.random::<f64>();
        format!("c{city},{x},{}", (TAU * x + 3.0 * effect(city)).sin() + 0.1 * normal(rng))
    });
    assert_below(test_error(&folder, "train.csv"), 0.14);
}

#[test]
fn a_stream_learns_levels_that_come_after_its_warm_up() {
    let folder = folder("shop,kind,x,y", 4000, |rng, row| {
        let shop = rng.random_range(0..50) + if row < 1500 { 0 } else { 50 };
        let x = normal(rng);
        let (kind, by) = [("a", 0.0), ("b", 2.0), ("c", -2.0)]
            [rng.random_range(0..2 + usize::from(row >= 1500))];
        format!("s{shop},{kind},{x},{}", 2.0 * effect(shop) + by + x + 0.5 * normal(rng))
    });
    let flags = "- --warm-up 1000 --budget 512";
    assert_below(test_error(&folder, &format!("{flags} < train.csv")), 0.8);

    // Neither a checkpoint's cuts nor resuming from it changes a byte.
    let whole = folder.bytes("m");
    let text = folder.text("train.csv");
    folder.write("head.csv", text.split_inclusive('\n').take(2222).collect::<String>());
    test_error(&folder, &format!("{flags} --resume c --checkpoint-every 333 < head.csv"));
    test_error(&folder, &format!("{flags} --resume c < train.csv"));
    assert!(folder.bytes("m") == whole);
}

#[test]
fn shards_pool_what_they_know_of_the_levels() {
    let folder = postcodes(3000, 300);
    let text = folder.text("train.csv");
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    for (name, rows) in ["a", "b"].into_iter().zip(lines[1..].chunks(1500)) {
        folder.write(&format!("{name}.csv"), [&lines[..1], rows].concat().concat());
    }
    let alone = test_error(&folder, "a.csv");
    folder.run("fit b.csv --like m --engine cpu --model other");
    folder.run("merge m other --model both");
    let predictions = column(&folder.run("predict both test.csv").out, "prediction");
    assert_below(rmse(&predictions, &column(&folder.text("test.csv"), "y")), 0.95 * alone);
    assert_below(test_error(&folder, "b.csv --from m"), 0.95 * alone);
}

#[test]
fn a_date_gives_its_weekday_and_its_season() {
    let folder = folder("date,y", 1400, |rng, row| {
        let year = 2019 + row / 365;
        let day = row % 365;
        let leap_days = (2019..year).filter(|year| year % 4 == 0).count();
        let weekday = (365 * (year - 2019) + leap_days + day) % 7;
        let y = 8.0 * effect(weekday as u64) + 5.0 * (TAU * day as f64 / 365.0).sin() + normal(rng);
        format!("{year}-{:03},{y}", day + 1)
    });
    // The test rows are the years that follow.
    assert_below(test_error(&folder, "train.csv --date-format %Y-%j"), 1.5);
}

#[test]
fn a_gap_is_a_fact_about_its_row() {
    let folder = folder("income,y", 1000, |rng, _| match normal(rng) {
        _ if rng.random_bool(0.3) => format!(",{}", 5.0 + 0.3 * normal(rng)),
        income => format!("{income},{}", income + 0.3 * normal(rng)),
    });
    assert_below(test_error(&folder, "train.csv"), 0.33);
}

#[test]
fn a_column_that_halves_the_error_shows_its_worth() {
    let folder = folder("weekday,x,idle,y", 1500, |rng, _| {
        let day = rng.random_range(0..7);
        let x = normal(rng);
        let idle = normal(rng);
        format!(
            "d{day},{x},{idle},{}",
            20.0 * (2.0 * x).sin() + 0.866 * f64::from(day) + normal(rng)
        )
    });
    let rise = test_error(&folder, "train.csv --ignore weekday") - test_error(&folder, "train.csv");
    assert_below((number(&described(&folder, "weekday"), "worth") / rise - 1.0).abs(), 0.25);
    assert_below(number(&described(&folder, "idle"), "worth").abs(), 0.05 * rise);
    let text = folder.run("inspect m").out;
    assert!(text.contains("RMSE without") && text.matches("held-out RMSE").count() == 1, "{text}");
}

#[test]
fn a_group_is_no_input_and_a_loss_is_checked_on_every_engine() {
    let folder = postcodes(600, 60);
    let report = folder.json("fit train.csv --group postcode --engine cpu --model m");
    assert_eq!(number(&report, "inputs"), 1.0);
    folder.write("new.csv", "x\n1\n");
    folder.run("predict m new.csv");
    folder.run("fit train.csv --group postcode --engine cpu --test train.csv");
    folder.fails("fit train.csv --group nobody", 2, &["--group", "nobody"]);
    assert!(
        folder.run("fit - --group postcode --engine cpu < train.csv").err.contains("no effect")
    );
    for flags in ["--loss huber", "--loss quantile=0.8 --raw", "--loss quantile=0.2 --spot 50"] {
        assert_eq!(folder.json(&format!("check train.csv {flags}"))["passed"], true);
    }
    folder.fails("fit train.csv --loss quantile=2", 2, &["--loss", "below 1"]);
}

#[test]
fn curves_keep_their_own_grids_and_their_company() {
    let names = |letter: char, count: usize, gap: usize| {
        (1..=count).map(move |at| format!("{letter}{},", gap * at))
    };
    let header: String =
        names('a', 30, 1).chain(names('b', 20, 10)).chain(["dose,site,y".into()]).collect();
    let folder = folder(&header, 400, |rng, _| {
        let [a, b, level, dose] = [(); 4].map(|()| normal(rng));
        let first = (0..30).map(|at| level + a * (f64::from(at) / 5.0).sin());
        let second = (0..20).map(|at| 1e-4 * b * f64::from(at));
        let site = rng.random_range(0..3);
        let y = a + b + dose + f64::from(site) + 0.1 * normal(rng);
        first
            .chain(second)
            .map(|value| format!("{value},"))
            .chain([format!("{dose},s{site},{y}")])
            .collect()
    });
    assert_below(test_error(&folder, "train.csv --nonlinear"), 0.2);
    assert_below(test_error(&folder, "train.csv --curves"), 0.12);
    assert_below(0.5, number(&described(&folder, "dose"), "worth"));

    folder.run("inspect m --slope slope.csv --slope-plot slope.svg");
    let (positions, curves) =
        ["position", "curve"].map(|name| column(&folder.text("slope.csv"), name)).into();
    assert_eq!([positions[29], positions[30], curves[29], curves[30]], [30.0, 10.0, 1.0, 2.0]);
    let plot = folder.text("slope.svg");
    assert!(plot.contains("on b10 to b200, ± 2 standard errors") && plot.contains("<polygon"));
    folder.write("short.csv", "a1,a2\n1,2\n");
    folder.fails("predict m short.csv", 2, &["a3"]);
}
