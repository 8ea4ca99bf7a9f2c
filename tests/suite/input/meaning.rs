//! What a column means: dates, codes and labels, in training and in predicting.

use kernstream::{data::BadRows, schema::ColumnKind};

use super::*;

/// 31 March and 1 February 2021.
const DAYS: [f64; 2] = [1_617_148_800.0, 1_612_137_600.0];

fn table(cells: &[&str]) -> String {
    cells.iter().fold("x,y\n".into(), |text: String, cell| text + &format!("\"{cell}\",1\n"))
}

fn column(cells: &[&str]) -> Result<Reading> {
    read(table(cells), &Options::default())
}

#[test]
fn dates_with_one_reading_are_read_in_any_spelling() {
    let spellings = [
        ["2021/03/31", "2021/2/1"],
        ["31.03.2021", "01.02.2021"],
        ["31.03.21", "1.2.21"],
        ["31/03/2021", "1/2/2021"],
        ["3/31/2021", "2/1/2021"],
        ["3/31/21", "2/1/21"],
        ["31 Mar 2021", "1 February 2021"],
        ["31-MAR-21", "01-FEB-21"],
        ["March 31, 2021", "Feb 1, 2021"],
        ["20210331", "20210201"],
        ["20210331 00:00", "20210201T000000Z"],
        ["31MAR2021", "01feb2021:00:00:00"],
        ["31st March 2021", "February 1st, 2021"],
        ["Wednesday, March 31, 2021", "Mon, 01 Feb 2021 00:00:00 GMT"],
        ["Wed 31/03/2021", "Mon 01/02/2021"],
        ["Wed Mar 31 00:00:00 2021", "Mon Feb  1 00:00:00 UTC 2021"],
        ["2021年3月31日", "2021년 2월 1일"],
        ["3/31/2021 12:00 AM", "2/1/2021 0:00"],
        ["31/03/2021 01:00:00 +0100", "01/02/2021 00:00:00.000"],
    ];
    for [telling, doubtful] in spellings {
        let text = table(&[doubtful, telling]);
        let one_row = options(|o| o.survey = Some(1));
        let readings = [read(&text, &one_row), read_stream(&text, &Options::default())];
        for reading in readings {
            let Reading { rows, schema, .. } = reading.unwrap();
            assert_eq!(rows.inputs, [DAYS[1], DAYS[0]], "{telling}");
            let saved = serde_json::from_str(&serde_json::to_string(&schema).unwrap()).unwrap();
            assert_eq!(read_inputs(&table(&[doubtful]), &saved).unwrap().rows.inputs, [DAYS[1]]);
        }
    }
    for never in ["9999-12-31", "99991231", "9999/12/31", "31 Dec 9999"] {
        assert_eq!(column(&[never]).unwrap().rows.inputs, [253_402_214_400.0]);
    }
    assert_eq!(column(&["20210331", "20210399"]).unwrap().rows.inputs, [20_210_331., 20_210_399.]);
}

#[test]
fn a_month_or_a_quarter_is_its_first_day_unless_other_words_make_it_a_label() {
    let days = column(&["2011-10-01", "2012-01-01"]).unwrap().rows.inputs;
    for cells in [
        ["2011-10", "2012-01"],
        ["10/2011", "01/2012"],
        ["2011M10", "2012m1"],
        ["Oct 2011", "January 2012"],
        ["2011 Oct", "2012-Jan"],
        ["2011Q4", "2012-Q1"],
        ["Q4 2011", "2012 Q1"],
    ] {
        assert_eq!(column(&cells).unwrap().rows.inputs, days, "{cells:?}");
    }
    let kinds = |cells: [&str; 3]| {
        let (text, options) = (table(&cells.repeat(4)), Options::default());
        let readings = [read(&text, &options), read_stream(&text, &options)];
        readings.map(|reading| reading.unwrap().schema.columns()[0].kind())
    };
    assert_eq!(kinds(["Aug 2021", "Sept 2021", "Oct 2021"]), [ColumnKind::Time; 2]);
    for labels in [
        ["2010-11", "2011-12", "2012-13"],
        ["Q1 2020", "Q2 2020", "baseline"],
        ["2019-1", "2019-2", "2020-1"],
        ["Q1", "May", "Sunday"],
    ] {
        assert_eq!(kinds(labels), [ColumnKind::Category; 2], "{labels:?}");
    }
}

#[test]
fn dates_with_two_readings_or_none_are_refused() {
    let doubtful = table(&["01/01/2021", "01/02/2021"]);
    for options in [Options::default(), options(|o| o.bad_rows = BadRows::Skip)] {
        assert_refused(read(&doubtful, &options), &["line 3", "'%d/%m/%Y' or '%m/%d/%Y'"]);
    }
    assert_refused(column(&["31/03/2021", "03/31/2021"]), &["line 3", "`date_format`"]);
    // Training left the order open, so predicting must not settle it by chance.
    let yearly = column(&["01/01/2020", "01/01/2021"]).unwrap().schema;
    assert_refused(read_inputs(&table(&["01/02/2021"]), &yearly), &["line 2", " or "]);
}

#[test]
fn capitals_make_no_level_of_their_own_except_in_short_codes() {
    let cases: [(&[&str], &[&str]); 4] = [
        (&["Lyon", "LYON", "Lyon", "Nice", "Nice", "lyon"], &["Lyon", "Nice"]),
        (&["yes", "YES", "yes"], &["yes"]),
        (&["Aa", "AA", "Aa"], &["AA", "Aa"]),
        (&["AaBb", "AABB", "AABB"], &["AABB", "AaBb"]),
    ];
    for (cells, levels) in cases {
        for coded in [false, true] {
            let reading = read(table(cells), &options(|o| o.coded = coded)).unwrap();
            assert_eq!(reading.schema.columns()[0].levels(), levels);
            let rows: Vec<_> = reading.rows.inputs.chunks(reading.schema.width()).collect();
            assert_eq!(rows[0] == rows[1], cells[0].len() == 3 || cells[0] == "Lyon", "{cells:?}");
        }
    }
}

#[test]
fn numbers_padded_with_zeros_to_one_width_are_codes() {
    let kind = |cells: &[&str]| column(cells).unwrap().schema.columns()[0].kind();
    assert_eq!(kind(&["75001", "01234", "75001"]), ColumnKind::Category);
    for numbers in [
        ["75001", "11234", "75001"],
        ["01", "12", "01"],
        ["008", "009", "010"],
        ["012", "1.5", "012"],
    ] {
        assert_eq!(kind(&numbers), ColumnKind::Number, "{numbers:?}");
    }
}

#[test]
fn a_column_that_starts_late_is_used() {
    let text = format!("a,late,y\n{}1,4,2\n1,6,2\n", "1,,2\n".repeat(20));
    let reading = read(text, &options(|o| o.survey = Some(10))).unwrap();
    assert_eq!(reading.schema.columns()[1].imputed(), [5.0]);
}

#[test]
fn predicting_answers_every_row_or_refuses() {
    let one = column(&["1"]).unwrap().schema;
    for text in ["id,x\na,1\n# 5,2\n# a note\nc,3\n", "id,x\nShell,1\nBP,2\nTotal,3\n"] {
        assert_eq!(read_inputs(text, &one).unwrap().rows.inputs, [1.0, 2.0, 3.0], "{text}");
    }
    assert_refused(read_inputs("x\n1\n\n3\n", &one), &["empty line", "line 4", "NA"]);
    assert_refused(read_inputs("x\n1\n#DIV/0!\n3\n", &one), &["line 3", "#DIV/0!"]);
    assert_refused(read_inputs("x,x\n1,2\n", &one), &["two columns", "\"x\""]);

    let trained = |text: &str| read(text, &Options::default()).unwrap().schema;
    let new = "a,b\nm,kg\n1,2\n";
    assert_refused(read_inputs(new, &trained("a,b,y\n1,2,3\n")), &["line 2", "not a number"]);
    assert_eq!(read_inputs(new, &trained("a,b,y\nm,kg,s\n1,2,3\n")).unwrap().rows.inputs, [1., 2.]);
    assert_eq!(
        read_inputs("a,a\n1,2\n", &trained("a,a,y\n1,2,3\n")).unwrap().rows.inputs,
        [1., 2.]
    );
}

#[test]
fn predicting_reads_values_as_training_did() {
    let flags = column(&["True", "False", "True"]).unwrap().schema;
    assert_eq!(read_inputs("x\n1\n0.0\n", &flags).unwrap().rows.inputs, [0., 1., 1., 0.]);
    let commas = read("a;b;y\n1.500;0,5;3\n", &Options::default()).unwrap().schema;
    assert_eq!(read_inputs("a;b\n2.250;1\n", &commas).unwrap().rows.inputs, [2250.0, 1.0]);
}
