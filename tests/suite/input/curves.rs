//! Curves, wide and long.

use approx::assert_abs_diff_eq;
use kernstream::{Kernel, Learner, Schedule, Space, data::read_grid};

use super::*;

fn wide(text: &str) -> Result<Reading> {
    read(text, &options(|o| o.curves = true))
}

fn long_options() -> Options {
    options(|o| o.long = Some(["id", "t", "x"].map(String::from)))
}

fn with_grid(grid: &'static str) -> Options {
    let grid = read_grid(Source::stream("grid", grid.as_bytes())).unwrap();
    options(|o| (o.curves, o.grid) = (true, Some(grid)))
}

fn positions(reading: &Reading) -> &[f64] {
    reading.schema.grid().unwrap().points()
}

#[test]
fn headers_give_the_grid_in_any_spelling_and_order() {
    let texts = [
        "850,850.5,852,fat\n1,2,3,9\n",
        "nm850,nm850.5,nm852,fat\n1,2,3,9\n",
        "X852,X850.5,X850,fat\n3,2,1,9\n",
        "850 nm;850,5 nm;852 nm;fat\n1;2;3;9\n",
        "NIR.850.5.nm,NIR.850.nm,NIR.852.nm,fat\n2,1,3,9\n",
        "sample,wl-850,wl-850.5,wl-852,water,fat\nA,1,2,3,70,9\n",
        "8.5e2cm-1,8.505e+02cm-1,852cm-1,fat\n1,2,3,9\n",
    ];
    for text in texts {
        let reading = wide(text).unwrap();
        assert_eq!(positions(&reading), [850.0, 850.5, 852.0], "{text}");
        assert_eq!((reading.rows.inputs, reading.rows.targets), (vec![1.0, 2.0, 3.0], vec![9.0]));
    }
    assert_eq!(positions(&wide("t-1,t0,t1,y\n1,2,3,9\n").unwrap()), [-1.0, 0.0, 1.0]);
    assert_eq!(positions(&wide("(2),1-,0,1,y\n1,2,3,4,9\n").unwrap()), [-2.0, -1.0, 0.0, 1.0]);
    let unnamed = wide("1,5,2,9\n").unwrap();
    assert_eq!(positions(&unnamed), [0.0, 0.5, 1.0]);
    assert_says(&unnamed.notices, &["`grid`"]);
}

#[test]
fn doubtful_grids_are_refused() {
    assert_refused(wide("1,2,2,y\n1,2,3,9\n"), &["columns 2 and 3", "position 2"]);
    assert_refused(wide("nm1,nm2,nm3\n1,2,3\n"), &["`target`"]);
    assert_refused(wide("850,852,854,856,858\n1,5,2,7,9\n"), &["`header=true` or `header=false`"]);
    assert_refused(read("1,5,2,9\n", &with_grid("0\n1\n")), &["2 points", "3 columns"]);
}

#[test]
fn an_uneven_grid_has_positive_weights() {
    let reading = wide("2270.93,2272.86,2273.16,y\n1,2,3,9\n").unwrap();
    let weights = reading.schema.grid().unwrap().weights();
    assert_abs_diff_eq!(weights[..], [0.965, 1.115, 0.15][..], epsilon = 1e-9);
}

#[test]
fn gaps_are_interpolated_and_counted() {
    let reading = wide("0,1,4,5,y\n2,,10,NA,9\n").unwrap();
    assert_eq!(reading.rows.inputs, [2.0, 4.0, 10.0, 10.0]);
    assert_says(&reading.notices, &["interpolated 2 missing values"]);
    let image = read("1,,5,3,9\n", &with_grid("0 0\n0 1\n1 0\n1 1\n")).unwrap();
    assert_eq!(image.rows.inputs, [1.0, 2.0, 5.0, 3.0]);
}

#[test]
fn a_grid_file_may_be_a_row_a_column_or_weighted() {
    for grid in ["4,2,0\n", "nm\n4\n2\n0\n", "nm,weight\n4,1\n2,2\n0,1\n"] {
        let reading = read("a,b,c,y\n7,8,6,9\n", &with_grid(grid)).unwrap();
        assert_eq!(reading.schema.grid().unwrap().weights(), [1.0, 2.0, 1.0]);
        assert_eq!(reading.rows.inputs, [6.0, 8.0, 7.0]);
    }
    assert_eq!(with_grid("0,1,2\n").grid.unwrap().points(), [0.0, 1.0, 2.0]);
}

#[test]
fn a_short_curve_is_named() {
    assert_refused(wide("0,1,2,y\n1,2,3,9\n,2,,9\n"), &["curve on line 3", "only one"]);
    assert_refused(wide("0,1,2,y\n1,2,3,9\n,,,9\n"), &["curve on line 3", "no value"]);
    for rest in ["b,0,1,8\n", "b,0,,8\n"] {
        assert_refused(
            read(format!("id,t,x,y\na,0,1,9\na,1,2,9\n{rest}"), &long_options()),
            &["\"b\"", "line 4"],
        );
    }
}

#[test]
fn long_files_read_like_wide_ones() {
    let expected = wide("0,1,3,y\n1,2,3,9\n4,5,7,8\n").unwrap();
    let grouped = "id,t,x,y\na,3,3,9\na,0,1,\na,1,2,\nb,0,4,8\nb,3,7,8\n";
    let melted = "id,t,x,y\na,0,1,9\nb,0,4,8\na,1,2,9\nb,1,5,8\na,3,3,9\nb,3,7,8\n";
    let options = long_options();
    for reading in [read(grouped, &options), read_stream(grouped, &options), read(melted, &options)]
    {
        let reading = reading.unwrap();
        assert_eq!(reading.rows, expected.rows);
        assert_eq!(reading.schema.grid(), expected.schema.grid());
        for new in ["X,T,ID\n0,0,c\n6,3,c\n", "0,1.5,3\n0,3,6\n"] {
            assert_eq!(read_inputs(new, &reading.schema).unwrap().rows.inputs, [0.0, 2.0, 6.0]);
        }
        assert_refused(
            read_inputs("id,t,x\nc,0,0\nc,9,1\n", &reading.schema),
            &["\"c\"", "outside"],
        );
    }
    assert_refused(read_stream(melted, &options), &["stand together"]);
    assert_refused(
        read(grouped.replace("b,3,7,8", "b,3,7,5"), &options),
        &["\"b\"", "of 5 on line 6"],
    );
    assert_refused(read(grouped.replace("b,3", "b,0"), &options), &["two values at position 0"]);
}

#[test]
fn another_grid_is_interpolated_within_the_range() {
    let schema = wide("10,20,30,y\n1,2,3,9\n").unwrap().schema;
    for text in
        ["30,15,10\n5,2,1\n", "id,nm10,nm25,nm30,y\nq,1,4,5,0\n", "10,20,30\n1,3,5\n", "1,3,5,0\n"]
    {
        assert_eq!(read_inputs(text, &schema).unwrap().rows.inputs, [1.0, 3.0, 5.0], "{text}");
    }
    assert_refused(read_inputs("10,25,40\n1,2,1\n", &schema), &["reaches outside", "10 to 30"]);
    assert_refused(read_inputs("10,15,20\n1,2,1\n", &schema), &["does not cover"]);
}

#[test]
fn predictions_converge_as_ragged_curves_get_finer() {
    let curve = |id: usize, count: usize| -> String {
        let point = |index: usize| {
            let t = (index as f64 / (count - 1) as f64).powf(1.3);
            format!("{id},{t},{},{id}\n", (3.0 * t + id as f64).sin())
        };
        (0..count).map(point).collect()
    };
    let training: String = (0..8).map(|id| curve(id, 100 + id)).collect();
    let Reading { rows, schema, .. } =
        read(format!("id,t,x,y\n{training}"), &long_options()).unwrap();
    let grid = schema.grid().unwrap().clone();
    let space = Space::curves(Kernel::gaussian(0.2).unwrap(), grid).unwrap();
    let mut learner = Learner::builder(space).schedule(Schedule::constant(1.0)).build().unwrap();
    learner.learn(&rows.inputs, &rows.targets).unwrap();
    let [coarse, middle, fine, limit] = [17, 50, 200, 5000].map(|count| {
        let reading = read_inputs(&format!("id,t,x,y\n{}", curve(1, count)), &schema).unwrap();
        learner.predict(&reading.rows.inputs).unwrap()[0]
    });
    let errors = [coarse, middle, fine].map(|prediction| (prediction / limit - 1.0).abs());
    assert!(
        errors[0] < 0.02 && errors[1] < errors[0] / 4.0 && errors[2] < errors[1] / 4.0,
        "{errors:?}"
    );
}

#[test]
fn dates_are_positions_and_no_part_of_a_curve_is_dropped() {
    let days = [1_580_428_800.0, 1_580_515_200.0, 1_580_601_600.0];
    assert_eq!(positions(&wide("2020-01-31,2020-02-01,2020-02-02,y\n1,2,3,9\n").unwrap()), days);
    let text = "id,t,x,y\na,2020-01-31,1,9\na,2020-02-01,2,9\na,2020-02-02,3,9\n";
    assert_eq!(positions(&read(text, &long_options()).unwrap()), days);

    let months = wide("2000-12,2001-01,2001-02,2001-03,y\n1,2,3,4,9\n").unwrap();
    assert_eq!(positions(&months), [975_628_800.0, 978_307_200.0, 980_985_600.0, 983_404_800.0]);
    let weeks = wide("2000w52,2001w01,2001w02,2001w03,y\n1,2,3,4,9\n").unwrap();
    assert_eq!(weeks.rows.inputs, [1.0, 2.0, 3.0, 4.0]);
    assert_says(&weeks.notices, &["spaced evenly"]);
}

#[test]
fn names_that_r_has_mangled_give_the_true_grid_or_name_the_doubt() {
    let signed = wide("X.1,X.0.5,X0,X1e.04,X0.5,y\n1,2,3,4,5,9\n").unwrap();
    assert_eq!(positions(&signed), [-1.0, -0.5, 0.0, 1e-4, 0.5]);
    assert_eq!(signed.rows.inputs, [1.0, 2.0, 3.0, 4.0, 5.0]);
    assert_says(&signed.notices, &["\"X.1\" as the position -1", "`grid`"]);
    assert_refused(wide("X0,X.5,X1,y\n1,2,3,9\n"), &["\"X.5\"", "`grid`"]);
    assert_says(&wide("X.3,X.2,X.1,y\n1,2,3,9\n").unwrap().notices, &["\"X.3\"", "`grid`"]);
    let saved_twice = wide("X.1,X,X850,X852,X854,y\n1,1,1,2,3,9\n").unwrap();
    assert_eq!(positions(&saved_twice), [850.0, 852.0, 854.0]);
}
