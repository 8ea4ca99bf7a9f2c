//! Live pipes, limits, and arbitrary bytes.

use std::io::{self, Read};

use kernstream::data::BadRows;
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::*;

pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(7);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

/// Hands over its bytes a few at a time.
struct Trickle(Cursor<Vec<u8>>, usize);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = buffer.len().min(self.1);
        self.0.read(&mut buffer[..size])
    }
}

/// A pipe whose writer has nothing more to say for now.
struct Stalled;

impl Read for Stalled {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        panic!("the reader waited for more input")
    }
}

#[test]
fn a_live_row_is_handed_over_without_waiting_for_the_next() {
    let live = |text: &'static str| Source::stream("pipe", text.as_bytes().chain(Stalled));
    let options = Options::default();
    for text in ["1,2\n", "x,y\r\n1,2\r", "# log\nx;y\n1;2\n\n# wait\n3;", "1 2\n"] {
        let batch = Reader::new(live(text), &options).unwrap().next().unwrap().unwrap();
        assert_eq!((batch.inputs, batch.targets), (vec![1.0], vec![2.0]));
    }
    let single = Schema::numeric(&["x"], &["y"]).unwrap();
    let mixed = read("side,x,y\nn,1,2\nn,2,3\n", &options).unwrap().schema;
    for (text, schema) in [("5\n", &single), ("x\n5\n", &single), ("x,side\n5,n\n", &mixed)] {
        let batch = Reader::inputs(live(text), &options, schema).unwrap().next().unwrap().unwrap();
        assert_eq!(batch.inputs.last(), Some(&5.0));
    }
}

#[test]
fn rows_before_a_bad_one_come_first() {
    let source = Source::stream("pipe", &b"a,b,y\n1,2,3\n4,x,6\n7,8,9\n"[..]);
    let mut reader = Reader::new(source, &Options::default()).unwrap();
    assert_eq!(reader.next().unwrap().unwrap().inputs, [1.0, 2.0]);
    assert_says(&reader.next().unwrap().unwrap_err().to_string(), &["pipe: line 3, column 2"]);
    assert!(reader.next().is_none());
}

#[test]
fn endless_input_past_a_limit_is_refused() {
    let endless = |start: &'static str, byte| {
        let source = Source::stream("pipe", start.as_bytes().chain(io::repeat(byte)));
        Reader::new(source, &Options::default()).and_then(finish)
    };
    assert_refused(endless("", b'7'), &["line 1", "16 MiB"]);
    assert_refused(endless("x,y\n1,2\n\"", b'\n'), &["line 3", "16 MiB"]);
    assert_refused(read("1,".repeat(70_000), &Options::default()), &["65536 columns"]);
    let header: String = (0..9000).map(|position| format!("t{position},")).collect();
    let curves = format!("{header}y\n{}1\n", "1,".repeat(9000));
    assert_refused(read(curves, &options(|o| o.curves = true)), &["8192 points"]);
    let levels: String = (0..300).map(|level| format!("{level},1\n")).collect();
    assert_refused(read(levels, &options(|o| o.categorical = vec!["1".into()])), &["256 levels"]);
}

/// Texts that are nearly tables, which reach further into the reader than noise does.
fn near_table() -> impl Strategy<Value = Vec<u8>> {
    const CELLS: &[&str] = &[
        "0",
        "1",
        "2",
        "3",
        "2.5",
        "-7",
        "1,5",
        "1e400",
        "",
        "NA",
        "x",
        "y",
        "t1",
        "t2",
        "é",
        "\"",
        "\"a\nb\"",
        "#",
        "2024-01-31",
        "1/2/24",
        "Total",
        " ",
        "(",
        "%",
        "\u{feff}",
        "\t",
        "\0",
    ];
    let cell = prop_oneof![select(&CELLS[..6]), select(CELLS)];
    let shape = (1..6_usize, select(&[",", ";", "\t", " "][..]), select(&["\n", "\r\n", "\r"][..]));
    (prop::collection::vec(cell, 0..30), shape).prop_map(|(cells, (width, separator, end))| {
        cells.chunks(width).flat_map(|row| (row.join(separator) + end).into_bytes()).collect()
    })
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn any_bytes_give_finite_rows_or_an_error_whatever_the_chunks(
        bytes in prop_oneof![9 => near_table(), 1 => any::<Vec<u8>>()],
        other in near_table(),
        shape in 0..3,
        header: Option<bool>,
        skip: bool,
        chunk in 1..9_usize,
    ) {
        let options = options(|o| {
            o.curves = shape == 1;
            o.header = header;
            o.bad_rows = if skip { BadRows::Skip } else { BadRows::Stop };
            o.long = (shape == 2).then(|| ["1", "2", "3"].map(String::from));
        });
        let trickle = Source::stream("pipe", Trickle(Cursor::new(bytes.clone()), chunk));
        let slow = Reader::new(trickle, &options).and_then(finish);
        let fast = read_stream(&bytes, &options);
        prop_assert_eq!(format!("{slow:?}"), format!("{fast:?}"));
        for Reading { rows, schema, .. } in [fast, read(&bytes, &options)].into_iter().flatten() {
            let matched = from_file(&other, |source| Reader::inputs(source, &options, &schema));
            for rows in matched.map(|reading| reading.rows).into_iter().chain([rows]) {
                prop_assert_eq!(rows.inputs.len(), rows.rows * schema.width());
                prop_assert!(rows.inputs.iter().chain(&rows.targets).all(|value| value.is_finite()));
            }
        }
    }
}
