//! Skipping the rows that cannot be used.

use std::io::{self, Read};

use kernstream::data::BadRows;

use super::*;

fn skipping(options: &Options) -> Options {
    let mut options = options.clone();
    options.bad_rows = BadRows::Skip;
    options
}

/// With `bad` put in before each line numbered in `places`, `clean` reads as it does without.
#[track_caller]
fn assert_skipped(clean: &str, bad: &[u8], places: &[usize], options: &Options, words: &[&str]) {
    for place in places {
        let mut lines: Vec<_> = clean.lines().map(str::as_bytes).collect();
        lines.insert(place - 1, bad);
        let dirty = lines.join(&b'\n');
        let shown = String::from_utf8_lossy(bad);
        type Read = fn(&[u8], &Options) -> Result<Reading>;
        let readers: [Read; 2] =
            [|bytes, options| read(bytes, options), |bytes, options| read_stream(bytes, options)];
        for read in readers {
            let expected = read(clean.as_bytes(), options).unwrap();
            let found = read(&dirty, &skipping(options));
            let found = found.unwrap_or_else(|error| panic!("{shown} at {place}: {error}"));
            assert!(found.rows == expected.rows, "{shown} at {place}: {}", found.notices);
            assert_eq!(found.schema, expected.schema, "{shown} at {place}");
            let (notices, others): (Vec<_>, Vec<_>) =
                found.notices.lines().partition(|line| line.starts_with("skipped 1 bad"));
            assert_says(&notices.concat(), &[words, &[&format!("line {place}")]].concat());
            assert_eq!(others, Vec::from_iter(expected.notices.lines()));
            assert!(read(&dirty, options).is_err());
        }
    }
}

#[test]
fn no_value_depends_on_a_skipped_row() {
    let row = |i: usize| {
        format!(
            "{},{},1970-01-0{},{i},1,{i}\n",
            ["", "3", "8"][i % 3],
            ["n", "s"][i % 2],
            1 + i % 9
        )
    };
    let clean = format!("a,side,day,b,w,y\n{}", (1..1200).map(row).collect::<String>());
    let weighted = options(|o| o.weight = Some("w".into()));
    let cases: [(&[u8], &str); 9] = [
        (b"900,east,1999-01-01,oops,1,5", "not a number"),
        (b",east,soon,7,1,5", "not a date"),
        (b"900,east,1999-01-01,1e300,1,5", "beyond"),
        (b"900,east,1999-01-01,7,-1,5", "negative"),
        (b"900,east,1999-01-01,7,1,inf", "infinite"),
        (b"900,east", "2 cells"),
        (b"900,east,1999-01-01,7,1,5,5", "7 cells"),
        (b"900,\xe9ast,1999-01-01,7,1,5", "UTF-8"),
        (b"900,\"east,1999-01-01,7,1,5", "quote"),
    ];
    for (bad, cause) in cases {
        assert_skipped(&clean, bad, &[2, 3, 700, 1201], &weighted, &[cause]);
    }
}

#[test]
fn a_skipped_row_does_not_settle_the_decimal_mark() {
    let clean = "a;b;y\n1;2;3\n4;5;6\n7;8;9\n1.5;2;3\n";
    assert_skipped(clean, b"1,5;oops;3", &[4], &Options::default(), &["1 bad row"]);
}

#[test]
fn bad_curves_and_their_bad_rows_are_skipped() {
    let wide = options(|o| o.curves = true);
    assert_skipped("0,1,3,y\n1,2,3,9\n4,,7,8\n", b",2,,9", &[3, 4], &wide, &["only one"]);

    let clean = "id,t,x,y\na,0,1,9\na,1,2,9\na,3,3,9\nb,0,4,8\nb,1,,8\nb,3,7,8\n";
    let long = options(|o| o.long = Some(["id", "t", "x"].map(String::from)));
    assert_skipped(clean, b"a,50,oops,9", &[3, 5], &long, &["bad row", "not a number"]);
    assert_skipped(clean, b"z,soon,1,9", &[3, 8], &long, &["bad row", "not a number"]);
    assert_skipped(clean, b"z,50,1,9", &[2, 5, 8], &long, &["bad curve", "only one"]);
    assert_skipped(clean, b"z,50,1,9\nz,60,1,7\nz,70,1,9", &[5], &long, &["bad curve", "of 7"]);
}

#[test]
fn an_overlong_line_is_dropped_and_every_bad_row_is_counted() {
    let text =
        (&b"x,y\n1,2\n"[..]).chain(io::repeat(b'7').take(40 << 20)).chain(&b"\n3,4\nz,5\n6\n"[..]);
    let reader = Reader::new(Source::stream("pipe", text), &skipping(&Options::default()));
    let reading = finish(reader.unwrap()).unwrap();
    assert_eq!(reading.rows.targets, [2.0, 4.0]);
    assert_says(&reading.notices, &["skipped 3 bad rows", "line 3", "16 MiB"]);
}

#[test]
fn a_row_cut_short_may_come_first() {
    let reading = read("5,6\n1,2,3\n4,5,6\n7,8,9\n", &skipping(&Options::default())).unwrap();
    assert_eq!(reading.rows.targets, [3.0, 6.0, 9.0]);
    assert_says(&reading.notices, &["skipped 1 bad row", "line 1"]);
}

#[test]
fn a_header_a_whole_file_and_rows_to_predict_are_never_skipped() {
    let skip = skipping(&Options::default());
    assert_refused(read(b"gr\xf6\xdfe,y\n1,2\n3,4\n", &skip), &["line 1", "UTF-8"]);
    assert_refused(read("when,y\n01/02/2024,1\n03/04/2024,2\n", &skip), &["`date_format`"]);
    let schema = read("a,b,y\n1,2,3\n", &skip).unwrap().schema;
    let inputs = from_file("a,b\n1,2\n3,x\n4,5\n", |source| Reader::inputs(source, &skip, &schema));
    assert_refused(inputs, &["line 3"]);
}
