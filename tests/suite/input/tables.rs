//! Tables of points, as people save and type them.

use std::io::Write;

use kernstream::{
    Error,
    data::{CsvWriter, DecimalMark, Series},
};

use super::*;

const CLEAN: &str = "a,b,y\n1.5,-2,10\n0.25,4000.5,20\n3,6,30\n";

fn plain(bytes: impl AsRef<[u8]>) -> Result<Reading> {
    read(bytes, &Options::default())
}

#[track_caller]
fn assert_clean(bytes: &[u8], names: [&str; 2]) {
    let shown = String::from_utf8_lossy(bytes);
    for reading in [plain(bytes), read_stream(bytes, &Options::default())] {
        let reading = reading.unwrap_or_else(|error| panic!("{shown:?}: {error}"));
        assert_eq!(reading.rows.inputs, [1.5, -2.0, 0.25, 4000.5, 3.0, 6.0], "{shown:?}");
        assert_eq!(reading.rows.targets, [10.0, 20.0, 30.0], "{shown:?}");
        assert_eq!(reading.schema.input_names(), names, "{shown:?}");
    }
}

#[test]
fn every_saved_form_reads_like_the_clean_one() {
    let body = CLEAN.split_once('\n').unwrap().1;
    let forms = [
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "\t").replace('.', ","),
        CLEAN.replace(',', " ").replace('.', ","),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', " \t "),
        CLEAN.replace(',', " , "),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace('\n', "\n\n  \n,,\n"),
        CLEAN.trim_end().into(),
        format!("\u{feff}{CLEAN}"),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        format!("Sales of 2024, by region\n\n{CLEAN}"),
        format!("Sales,,\nRows,3,\n,,\n{CLEAN}"),
        format!("# made by \"hand, mostly\n{CLEAN}# the end\n"),
        format!("inputs,inputs,output\n{CLEAN}"),
        format!("# a,b,y\n{body}"),
        format!("a,b,y\nm,kg,s\n{body}"),
        format!("a,b,y\n-,-,$\n{body}"),
        format!("a,b,y\n,-,kg\n{body}"),
        format!("a,b,y\n,,%\n{body}"),
        format!("```csv\na,b,y\n{body}```\n"),
        format!("a,b,y\n{}", body.replace("1.5,-2", "１．５,－２")),
        format!("a,b,y\n{}", body.replace('\n', ",\n")),
        "\"a\", \"b\", \"y\"\n\"1.5\",\"-2\",\"10\"\n.25,\"4,000.5\",2e1\n+3,6.,3.0D+01\n".into(),
        "a;b;y\n1,5;−2;10 €\n25%;4.000,5;20 €\n3;6;30 €\n".into(),
        "a;b;y\n1,5;(2);$10\n0,25;4\u{a0}000,5;$20\n3;6;$30\n".into(),
        ",a,b,y\n0,1.5,-2,10\n1,0.25,4000.5,20\n2,3,6,30\n".into(),
        "\"\",a,b,y\n\"Ann\nLee\",1.5,-2,10\n#2,0.25,4000.5,20\nCy,3,6,30\n".into(),
        "\"a\" \"b\" \"y\"\n\"1\" 1.5 -2 10\n\"2\" 0.25 4000.5 20\n\"3\" 3 6 30\n".into(),
    ];
    forms.iter().for_each(|form| assert_clean(form.as_bytes(), ["a", "b"]));
    assert_clean(format!("Jan 2020,2020-02,2020 Q2\n{body}").as_bytes(), ["Jan 2020", "2020-02"]);
    assert_clean(body.as_bytes(), ["column1", "column2"]);
    assert_clean(format!("0,1,2\n{body}").as_bytes(), ["0", "1"]);

    let utf16 =
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    assert_clean(&utf16, ["a", "b"]);
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipped.write_all(CLEAN.as_bytes()).unwrap();
    let zipped = zipped.finish().unwrap();
    assert_clean(&zipped, ["a", "b"]);
    assert!(plain(&zipped[..zipped.len() - 6]).is_err());
}

#[test]
fn doubt_is_an_error_that_names_the_place_and_the_setting() {
    let cases: [(&[u8], &[&str]); 13] = [
        (b"a,y\n1,2\nabout 3,4\n5,6\n", &["line 3, column 1", "about 3", "`missing`"]),
        (b"a,y\r1,2\r\r3,inf\r", &["line 4, column 2", "infinite"]),
        (b"a;y\n1,234;2\n5,678;3\n", &["line 2", "1234 or 1.234", "`decimal=comma`"]),
        (b"a;y\n1,5;2\n2,5;3\n0.5;4\n", &["line 4", "`decimal`"]),
        (b"when,y\n01/02/2024,1\n03/04/2024,2\n", &["\"when\"", "`date_format`"]),
        (b"when,y\n31 Jan 2024,1\n31 Feb 2024,2\n", &["\"when\"", "`date_format`"]),
        (b"a,b,y\n1,2,3\n4,5\n6,7,8\n", &["line 3 has 2 cells"]),
        (b"a,y\n1,5,2,5\n3,5,4,5\n", &["line 1 has 2 cells"]),
        (b"a,y\n1,2\n\"3,4\n5,6\n", &["line 3", "quote"]),
        (b"a,y\n1,north\n2,south\n", &["line 2", "`target`"]),
        (b"gr\xf6\xdfe,y\n1,2\n", &["line 1", "`encoding="]),
        (b"a,y\n", &["no rows"]),
        (b"", &["no data"]),
    ];
    cases.iter().for_each(|(bytes, words)| assert_refused(plain(bytes), words));
}

#[test]
fn options_settle_the_doubts() {
    let inputs =
        |text: &[u8], change: fn(&mut Options)| read(text, &options(change)).unwrap().rows.inputs;
    assert_eq!(inputs(b"a;y\n1,234;2\n", |o| o.decimal = Some(DecimalMark::Comma)), [1.234]);
    assert_eq!(inputs(b"a;y\n1,234;2\n", |o| o.decimal = Some(DecimalMark::Point)), [1234.0]);
    assert_eq!(
        inputs(b"t,y\n02/01/1970,1\n", |o| o.date_format = Some("%d/%m/%Y".into())),
        [86400.0]
    );
    assert_eq!(inputs(b"gr\xf6\xdfe,y\n1,2\n", |o| o.encoding = Some("latin1".into())), [1.0]);
    assert_eq!(
        inputs(b"a,y\n1,1\n-999.0,2\n3,3\n", |o| o.missing = vec!["-999".into()]),
        [1.0, 2.0, 3.0]
    );
    assert_eq!(
        inputs(b"a,y\n7,1\n9,2\n", |o| o.categorical = vec!["a".into()]),
        [1.0, 0.0, 0.0, 1.0]
    );
    assert_eq!(inputs(b"5,6\n7,8\n", |o| o.header = Some(true)), [7.0]);
    assert_eq!(inputs(b"0,1,2\n7,8,9\n", |o| o.header = Some(false)), [0.0, 1.0, 7.0, 8.0]);
    assert_eq!(inputs(b"1,2,3\n7,8\n", |o| o.skip = 1), [7.0]);
}

#[test]
fn what_is_assumed_is_said() {
    let totals = plain("shop,a,y\nx,1,2\nx,3,4\nTotal,4,6\n,,\n").unwrap();
    assert_eq!(totals.rows.targets, [2.0, 4.0]);
    assert_says(&totals.notices, &["totals on line 4"]);
    let level = plain("shop,y\nTotal,2\nx,4\nx,5\nTotal,6\n").unwrap();
    assert_eq!(level.rows.targets, [2.0, 4.0, 5.0, 6.0]);
    assert_says(&plain("2019,2020\n1.5,2.5\n3.5,4.5\n").unwrap().notices, &["`header=true`"]);
    let one_input = plain("a,y\n1,2\n").unwrap().schema;
    assert_says(&read_inputs("a\n5\n7\n\n", &one_input).unwrap().notices, &["empty lines", ": 1"]);
    assert_says(&plain("a;y\n1.234;2\n").unwrap().notices, &["`decimal=comma`"]);
    assert_says(&plain("1,x,3\n4,5,6\n7,8,9\n").unwrap().notices, &["`header=false`"]);
    assert_says(&plain("s,y\nup,1\nUp,2\nup,3\n").unwrap().notices, &["\"Up\" and \"up\" apart"]);
}

#[test]
fn columns_are_chosen_by_name_or_position() {
    let text = "id,a,b,c,w,y,z\nk,1,2,3,0.5,4,5\n";
    let chosen = options(|o| {
        o.target = vec!["Y,-1".into()];
        o.ignore = vec!["3".into()];
        o.weight = Some("w".into());
        o.id = Some("id".into());
    });
    let Batch { inputs, targets, weights, ids, .. } = read(text, &chosen).unwrap().rows;
    assert_eq!((inputs, targets, weights), (vec![1.0, 3.0], vec![4.0, 5.0], vec![0.5]));
    assert_eq!(ids, ["k"]);
    let range = read(text, &options(|o| o.inputs = vec!["a..c".into()])).unwrap();
    assert_eq!(range.rows.inputs, [1.0, 2.0, 3.0]);
    let absent = read(text, &options(|o| o.target = vec!["q".into()]));
    assert!(matches!(absent, Err(Error::Setting { name: "target", .. })));
    assert_refused(absent, &["target: ", "\"q\"", "\"a\""]);
    assert_refused(read(text.replace("0.5", "-1"), &chosen), &["line 2", "negative"]);
    assert_eq!(plain("a,a,y\n1,2,3\n").unwrap().schema.input_names(), ["a", "a (2)"]);
}

#[test]
fn text_dates_and_gaps_become_numbers() {
    let text = "name,side,when,size,y\nAnn,south,1970-01-02,1,1\nBo,north,1970-01-01T01:00+01:00,?,2\n\
                Cy,south,1970-01-01 00:00:30,5,3\nDi,south,NA,3,NA\n";
    let reading = plain(text).unwrap();
    assert_eq!(reading.schema.input_names(), ["side=north", "side=south", "when", "size"]);
    assert_eq!(reading.schema.input_sources(), [0, 0, 1, 2]);
    assert_eq!(reading.rows.inputs, [0., 1., 86400., 1., 1., 0., 0., 3., 0., 1., 30., 5.]);
    assert_says(
        &reading.notices,
        &["left out \"name\"", "skipped 1 sample", "imputed 1 missing value in \"size\""],
    );
    assert_refused(read(text, &options(|o| o.strict = true)), &["line 3, column 4", "`strict`"]);

    let new =
        read_inputs("SIZE,When,Side\n2,1970-01-01,NORTH\n,,\n4,1970-01-01,east\n", &reading.schema)
            .unwrap();
    assert_eq!(new.rows.inputs, [1., 0., 0., 2., 0.25, 0.75, 28810., 3., 0.25, 0.75, 0., 4.]);
    assert_says(&new.notices, &["1 value of an unseen category"]);
}

#[test]
fn a_frequent_stray_word_makes_no_categories() {
    let rows: String = (0..30)
        .map(|i| if i % 3 == 0 { format!("{i},1\n") } else { "none given,1\n".into() })
        .collect();
    assert_refused(plain(format!("a,y\n{rows}")), &["line 3", "not a number"]);
}

#[test]
fn a_level_late_in_a_sorted_file_is_found() {
    let text = format!("side,y\n{}south,2\n", "north,1\n".repeat(50));
    let reading = read(text, &options(|o| o.survey = Some(10))).unwrap();
    assert_eq!(reading.schema.columns()[0].levels(), ["north", "south"]);
}

#[test]
fn new_files_match_a_schema_with_or_without_header_and_target() {
    let named = plain(CLEAN).unwrap().schema;
    for text in ["B,extra,A\n2,x,1\n", "y,b,a\nNA,2,1\n", "1,2\n", "1,2,9\n"] {
        assert_eq!(read_inputs(text, &named).unwrap().rows.inputs, [1.0, 2.0], "{text}");
    }
    assert_refused(read_inputs("a,c\n1,2\n", &named), &["input \"b\""]);
    assert_refused(read_inputs("1,2,3,4\n", &named), &["4 columns"]);
    let test = |source| Reader::matching(source, &Options::default(), &named);
    assert_eq!(from_file("Y,b,a\n3,2,1\n", test).unwrap().rows.targets, [3.0]);
    assert_refused(from_file("a,b\n1,2\n", test), &["target \"y\""]);

    let target_first = read("9 1 2\n", &options(|o| o.target = vec!["1".into()])).unwrap().schema;
    for text in ["7 3 4\n", "3 4\n", "p,q\n3,4\n"] {
        assert_eq!(read_inputs(text, &target_first).unwrap().rows.inputs, [3.0, 4.0], "{text}");
    }
    let single = plain("x,y\n1,2\n").unwrap().schema;
    assert_eq!(read_inputs("x\n1,5\n2,5\n", &single).unwrap().rows.inputs, [1.5, 2.5]);
}

#[test]
fn columns_in_memory_encode_as_a_file_does() {
    let size = || ("size".to_owned(), Series::Numbers(vec![1.0, f64::NAN, 5.0]));
    let side = |name: &str| {
        (name.to_owned(), Series::Text(vec![Some("s".into()), Some("s".into()), None]))
    };
    let target = ("y".to_owned(), Series::Numbers(vec![0.0; 3]));
    let frame = Source::frame("frame", vec![size(), side("side"), target]);
    let schema = Reader::new(frame, &Options::default()).unwrap().schema().clone();
    let reading = plain("size,side,y\n1,s,0\n,s,0\n5,,0\n").unwrap();
    assert_eq!(schema, reading.schema);
    let encode = |columns| {
        Reader::inputs(Source::frame("frame", columns), &Options::default(), &schema)?.read_all()
    };
    assert_eq!(encode(vec![size(), side("side")]).unwrap().inputs, reading.rows.inputs);
    assert!(encode(vec![size()]).is_err());
    assert!(encode(vec![side("size"), side("side")]).is_err());
}

#[test]
fn written_text_stays_text() {
    let mut csv = CsvWriter::new(Vec::new());
    for text in ["=A1", " +x", "@x", "-2.5", "a;b", "say \"hi\"", "\tx"] {
        csv.text(text).unwrap();
    }
    let written = String::from_utf8(csv.get_mut().clone()).unwrap();
    assert_eq!(written, "'=A1,' +x,'@x,-2.5,\"a;b\",\"say \"\"hi\"\"\",\"'\tx\"");
}

#[test]
fn a_cell_too_many_is_a_row_name_only_where_r_would_write_one() {
    let schema = plain("a,b,y\n1,2,3\n").unwrap().schema;
    for text in ["a,b\n1,50,2\n2,60,3\n", "a,b\n\"7\",50,2\n\"3\",60,3\n", "a b\n7 50 2\n3 60 3\n"]
    {
        let reading = read_inputs(text, &schema).unwrap();
        assert_eq!(reading.rows.inputs, [50.0, 2.0, 60.0, 3.0], "{text}");
        assert_says(&reading.notices, &["first cell as its name"]);
    }
    assert_refused(read_inputs("a,b\n50,2,100\n", &schema), &["line 1", "2 cells"]);
    assert_refused(plain("area,price\n50,1200,5\n60,1300,25\n"), &["line 1", "2 cells"]);
}

#[test]
fn a_schema_remembers_its_spellings_of_missing_values_and_dates() {
    let given =
        options(|o| (o.missing, o.date_format) = (vec!["-999".into()], Some("%d/%m/%Y".into())));
    let schema = read("a,day,y\n1,02/01/1970,0\n3,03/01/1970,0\n", &given).unwrap().schema;
    let reading = read_inputs("a,day\n-999,02/01/1970\n", &schema).unwrap();
    assert_eq!(reading.rows.inputs, [2.0, 86_400.0]);
    assert_refused(read_inputs("a,day\n1,02/01/70\n", &schema), &["line 2", "%y"]);
}

#[test]
fn a_schema_remembers_its_decimal_mark_for_numbers_in_doubt() {
    let comma = options(|o| o.decimal = Some(DecimalMark::Comma));
    let schema = read("a;b;y\n1,234;2;3\n", &comma).unwrap().schema;
    let saved = serde_json::to_string(&schema).unwrap();
    let schema = serde_json::from_str(&saved).unwrap();
    assert_eq!(read_inputs("a;b\n1,234;5.678\n", &schema).unwrap().rows.inputs, [1.234, 5678.0]);
    assert_eq!(read_inputs("a,b\n1.234,0.5\n", &schema).unwrap().rows.inputs, [1.234, 0.5]);
    assert!(!serde_json::to_string(&plain(CLEAN).unwrap().schema).unwrap().contains("decimal"));
}

#[test]
fn composed_and_decomposed_text_is_one_level() {
    let reading = plain("caf\u{e9},y\nZ\u{fc}rich,1\nZu\u{308}rich,2\nBern,3\n").unwrap();
    assert_eq!(reading.schema.columns()[0].levels(), ["Bern", "Z\u{fc}rich"]);
    assert_eq!(reading.rows.inputs, [0., 1., 0., 1., 1., 0.]);
    let new = read_inputs("cafe\u{301},y\nZU\u{308}RICH,0\n", &reading.schema).unwrap();
    assert_eq!(new.rows.inputs, [0., 1.]);
}

#[test]
fn a_frame_reads_as_its_file_does() {
    let text =
        |labels: [&str; 3]| labels.map(|it| Some(it.into()).filter(|_| !it.is_empty())).into();
    let columns = [
        ("name", Series::Text(text(["Ann", "Bo", "Cy"]))),
        ("size", Series::Numbers(vec![1.0, f64::NAN, 5.0])),
        ("side", Series::Text(text(["s", "s", ""]))),
        ("new", Series::Flags(vec![1.0, 0.0, 1.0])),
        ("day", Series::Text(text(["1970-01-02", "", "1970-01-04"]))),
        ("seen", Series::Times(vec![f64::NAN, 60.0, 0.0])),
        ("y", Series::Numbers(vec![1.0, 2.0, f64::NAN])),
    ];
    let frame = Source::frame("frame", columns.map(|(name, it)| (name.into(), it)).into());
    let found = finish(Reader::new(frame, &Options::default()).unwrap()).unwrap();
    let file = "name,size,side,new,day,seen,y\nAnn,1,s,true,1970-01-02,,1\n\
                Bo,,s,false,,1970-01-01 00:01,2\nCy,5,,true,1970-01-04,1970-01-01,\n";
    assert_eq!(format!("{found:?}"), format!("{:?}", plain(file).unwrap()));
}
