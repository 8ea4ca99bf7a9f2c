//! Parquet: each type of its specification, and what other programs add to it.
#![cfg(feature = "parquet")]

use std::{fs, path::Path, sync::Arc};

use ::parquet::{
    basic::Compression,
    column::writer::ColumnWriter,
    data_type::Int96,
    file::{properties::WriterProperties, writer::SerializedFileWriter},
    schema::parser::parse_message_type,
};
use kernstream::{data::BadRows, schema::ColumnKind};

use super::*;

/// The stored values of one leaf column.
#[derive(Clone, Copy)]
enum Stored<'a> {
    Integers(&'a [i64]),
    Floats(&'a [f64]),
    Bytes(&'a [&'a [u8]]),
    /// Values, with their definition and repetition levels.
    Nested(&'a Stored<'a>, &'a [i16], &'a [i16]),
}
use Stored::{Bytes, Floats, Integers, Nested};

/// A file of the columns that `fields` declares, in Parquet's schema language.
fn file(fields: &str, leaves: &[Stored<'_>]) -> Vec<u8> {
    let schema = Arc::new(parse_message_type(&format!("message table {{ {fields} }}")).unwrap());
    let brotli = WriterProperties::builder().set_compression(Compression::BROTLI(<_>::default()));
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, brotli.build().into()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    for &leaf in leaves {
        let mut column = group.next_column().unwrap().unwrap();
        write(column.untyped(), leaf);
        column.close().unwrap();
    }
    group.close().unwrap();
    writer.into_inner().unwrap()
}

fn write(column: &mut ColumnWriter<'_>, leaf: Stored<'_>) {
    use ColumnWriter::*;
    fn all<S: Copy, T>(stored: &[S], convert: impl Fn(S) -> T) -> Vec<T> {
        stored.iter().copied().map(convert).collect()
    }
    let (values, d, r) = match leaf {
        Nested(values, definitions, repetitions) => (*values, Some(definitions), Some(repetitions)),
        values => (values, None, None),
    };
    let noon_of = |julian_day| Int96::from(vec![0x48a7_8000, 0x274a, julian_day as u32]);
    match (column, values) {
        (BoolColumnWriter(it), Integers(v)) => it.write_batch(&all(v, |v| v != 0), d, r),
        (Int32ColumnWriter(it), Integers(v)) => it.write_batch(&all(v, |v| v as i32), d, r),
        (Int64ColumnWriter(it), Integers(v)) => it.write_batch(v, d, r),
        (Int96ColumnWriter(it), Integers(v)) => it.write_batch(&all(v, noon_of), d, r),
        (FloatColumnWriter(it), Floats(v)) => it.write_batch(&all(v, |v| v as f32), d, r),
        (DoubleColumnWriter(it), Floats(v)) => it.write_batch(v, d, r),
        (ByteArrayColumnWriter(it), Bytes(v)) => it.write_batch(&all(v, Into::into), d, r),
        (FixedLenByteArrayColumnWriter(it), Bytes(v)) => {
            it.write_batch(&all(v, |v| v.to_vec().into()), d, r)
        }
        _ => panic!("the values do not suit the column"),
    }
    .unwrap();
}

fn plain(bytes: impl AsRef<[u8]>) -> Result<Reading> {
    read(bytes, &Options::default())
}

fn fixture(name: &str) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/parquet");
    fs::read(folder.join(name).with_extension("parquet")).unwrap()
}

fn inputs_of(bytes: Vec<u8>, schema: &Schema) -> Result<Reading> {
    from_file(bytes, |source| Reader::inputs(source, &Options::default(), schema))
}

const LIST: &str = "optional group x (LIST) { repeated group list { optional float element; } }";

#[test]
fn every_number_and_time_is_read_by_its_meaning() {
    use ColumnKind::{Number, Time};
    let cases = [
        ("int32 x", Integers(&[-7]), Number, -7.0),
        ("int64 x", Integers(&[-5_000_000_000]), Number, -5e9),
        ("int32 x (INT_8)", Integers(&[-128]), Number, -128.0),
        ("int32 x (INTEGER(16,false))", Integers(&[65_535]), Number, 65_535.0),
        ("int32 x (UINT_32)", Integers(&[-1]), Number, 4_294_967_295.0),
        ("int64 x (INTEGER(64,false))", Integers(&[-1]), Number, 2_f64.powi(64)),
        ("float x", Floats(&[0.25]), Number, 0.25),
        ("double x", Floats(&[0.1]), Number, 0.1),
        ("fixed_len_byte_array(2) x (FLOAT16)", Bytes(&[&[0, 0xbe]]), Number, -1.5),
        ("int32 x (DECIMAL(5,3))", Integers(&[-5]), Number, -0.005),
        ("int64 x (DECIMAL(18,0))", Integers(&[120]), Number, 120.0),
        ("binary x (DECIMAL(50,2))", Bytes(&[&[0xff, 0x83]]), Number, -1.25),
        ("binary x (DECIMAL(90,2))", Bytes(&[&[0xff, 0x83]]), Number, -1.25),
        ("fixed_len_byte_array(2) x (DECIMAL(4,1))", Bytes(&[&[1, 0]]), Number, 25.6),
        ("int32 x (TIME_MILLIS)", Integers(&[1500]), Number, 1.5),
        ("int64 x (TIME_MICROS)", Integers(&[1_500_000]), Number, 1.5),
        ("int32 x (TIME(MILLIS,false))", Integers(&[1500]), Number, 1.5),
        ("int64 x (TIME(NANOS,true))", Integers(&[1_500_000_000]), Number, 1.5),
        ("int32 x (DATE)", Integers(&[-1]), Time, -86_400.0),
        ("int64 x (TIMESTAMP_MILLIS)", Integers(&[1500]), Time, 1.5),
        ("int64 x (TIMESTAMP_MICROS)", Integers(&[1_500_000]), Time, 1.5),
        ("int64 x (TIMESTAMP(MICROS,false))", Integers(&[-1_500_000]), Time, -1.5),
        ("int64 x (TIMESTAMP(NANOS,true))", Integers(&[1_500_000_000]), Time, 1.5),
        // The last day of 9999, which a count of nanoseconds cannot reach.
        ("int96 x", Integers(&[5_373_484]), Time, 253_402_257_600.0),
        ("binary x (STRING)", Bytes(&[b"1970-01-02"]), Time, 86_400.0),
    ];
    for (field, stored, kind, value) in cases {
        let bytes =
            file(&format!("required {field}; required boolean y;"), &[stored, Integers(&[1])]);
        let Reading { rows, schema, .. } = plain(bytes).unwrap();
        assert_eq!((schema.columns()[0].kind(), rows.inputs[0]), (kind, value), "{field}");
        assert_eq!(rows.targets, [1.0]);
    }
}

#[test]
fn labels_and_ids_keep_their_spelling() {
    let cases = [
        ("boolean x", Integers(&[1]), "true"),
        ("binary x (UTF8)", Bytes(&[b"north"]), "north"),
        ("binary x (ENUM)", Bytes(&[b"NORTH"]), "NORTH"),
        ("binary x (JSON)", Bytes(&[b"[1]"]), "[1]"),
        ("int64 x", Integers(&[9_007_199_254_740_993]), "9007199254740993"),
        ("int32 x (DATE)", Integers(&[1]), "1970-01-02T00:00:00Z"),
        (
            "fixed_len_byte_array(16) x (UUID)",
            Bytes(&[&[0xab; 16]]),
            "abababab-abab-abab-abab-abababababab",
        ),
    ];
    for (field, stored, label) in cases {
        let fields = format!("required {field}; required float a; required float y;");
        let bytes = file(&fields, &[stored, Floats(&[1.0]), Floats(&[2.0])]);
        let as_id = read(&bytes, &options(|o| o.id = Some("x".into()))).unwrap();
        assert_eq!(as_id.rows.ids, [label]);
        let as_level = read(&bytes, &options(|o| o.categorical = vec!["x".into()])).unwrap();
        assert_eq!(as_level.schema.columns()[0].levels(), [label]);
    }
}

#[test]
fn any_other_type_is_left_out_or_refused_by_name() {
    let bytes = Bytes(&[&[1; 12]]);
    let one = Integers(&[1]);
    let listed = Nested(&bytes, &[1], &[0]);
    let mapped = Nested(&one, &[1], &[0]);
    let cases: [(&str, &[Stored<'_>], &str); 12] = [
        ("required fixed_len_byte_array(12) x (INTERVAL);", &[bytes], "intervals"),
        ("required fixed_len_byte_array(12) x;", &[bytes], "raw bytes"),
        ("required binary x;", &[bytes], "raw bytes"),
        ("required binary x (BSON);", &[bytes], "BSON"),
        ("required binary x (GEOMETRY);", &[bytes], "geometries"),
        ("required binary x (GEOGRAPHY);", &[bytes], "geometries"),
        ("required group x { required int32 a; }", &[one], "structs"),
        ("required group x { required int32 a; required int32 b; }", &[one, one], "structs"),
        (
            "required group x (MAP) { repeated group key_value { required int32 key; required int32 value; } }",
            &[mapped, mapped],
            "maps",
        ),
        (
            "required group x (VARIANT) { required binary metadata; required binary value; }",
            &[bytes, bytes],
            "variants",
        ),
        ("repeated binary x (STRING);", &[listed], "lists of something other"),
        (
            "required group x (LIST) { repeated group list { repeated int32 element; } }",
            &[Nested(&one, &[2], &[0])],
            "lists of something other",
        ),
    ];
    for (field, leaves, name) in cases {
        let leaves = [&[Floats(&[3.0]), Floats(&[4.0])], leaves].concat();
        let bytes = file(&format!("required float a; required float y; {field}"), &leaves);
        let reading = plain(&bytes).unwrap();
        assert_eq!((reading.rows.inputs, reading.rows.targets), (vec![3.0], vec![4.0]));
        assert_says(&reading.notices, &["left out \"x\"", name, "took \"y\" as the target"]);
        assert_eq!(read(&bytes, &options(|o| o.ignore = vec!["x".into()])).unwrap().notices, "");
        assert_refused(read(&bytes, &options(|o| o.inputs = vec!["x".into()])), &["\"x\"", name]);
    }
}

#[test]
fn only_a_null_is_missing() {
    let text = Bytes(&[b"NA", b"null", b"NA", b"null", b"", b""]);
    let fields = "optional binary x (STRING); optional int32 none (UNKNOWN); required float y;";
    let leaves = [
        Nested(&text, &[1, 1, 1, 1, 1, 1, 0], &[0; 7]),
        Nested(&Integers(&[]), &[0; 7], &[0; 7]),
        Floats(&[1.0; 7]),
    ];
    let reading = plain(file(fields, &leaves)).unwrap();
    assert_eq!(reading.schema.input_names(), ["x=", "x=NA", "x=null"]);
    assert_says(&reading.notices, &["imputed 1 missing value", "\"none\": it has no values"]);
    let marked = read(file(fields, &leaves), &options(|o| o.missing = vec!["NA".into()])).unwrap();
    assert_eq!(marked.schema.input_names(), ["x=", "x=null"]);

    let codes = Bytes(&[b"1", b"2", b"1", b"NaN"]);
    let bytes = file("required binary x (STRING); required float y;", &[codes, Floats(&[1.0; 4])]);
    assert_eq!(plain(bytes).unwrap().schema.input_names(), ["x=1", "x=2", "x=NaN"]);
}

#[test]
fn text_that_is_not_utf8_spoils_only_its_row() {
    let text = Bytes(&[b"north", b"\xff", b"north"]);
    let bytes =
        file("required binary x (STRING); required float y;", &[text, Floats(&[1., 2., 3.])]);
    assert_refused(plain(&bytes), &["row 2", "\"x\"", "not UTF-8"]);
    let skipping = options(|o| (o.bad_rows, o.categorical) = (BadRows::Skip, vec!["x".into()]));
    assert_eq!(read(&bytes, &skipping).unwrap().rows.targets, [1., 3.]);
}

#[test]
fn lists_are_read_in_the_layouts_of_old_writers() {
    let layouts = [
        "repeated float x;",
        "required group x (LIST) { repeated float element; }",
        "required group x (LIST) { repeated group array { required float item; } }",
    ];
    for layout in layouts {
        let lists = Nested(&Floats(&[1., 2., 3., 4.]), &[1; 4], &[0, 1, 0, 1]);
        let bytes = file(&format!("{layout} required float y;"), &[lists, Floats(&[8., 9.])]);
        assert_eq!(plain(bytes).unwrap().rows.inputs, [1., 2., 3., 4.], "{layout}");
    }
}

#[test]
fn durations_and_times_of_day_are_seconds_in_any_unit() {
    let schema = plain(fixture("times-ns")).unwrap().schema;
    for name in ["times-ns", "times-us", "times-polars"] {
        assert_eq!(inputs_of(fixture(name), &schema).unwrap().rows.inputs, [90., 90., 0.5, 0.5]);
    }
}

#[test]
fn an_arrow_schema_that_cannot_be_read_is_pointed_out() {
    let mut bytes = fixture("times-ns");
    let key = bytes.windows(12).position(|it| it == b"ARROW:schema").unwrap();
    bytes[key + 20] = b'!';
    let reading = plain(bytes).unwrap();
    assert_eq!(reading.rows.inputs, [9e10, 90., 5e8, 0.5]);
    assert_says(&reading.notices, &["Arrow schema", "durations"]);
}

#[test]
fn a_model_that_learned_durations_as_stored_goes_on_reading_them_so() {
    let mut saved = serde_json::to_value(plain(fixture("times-ns")).unwrap().schema).unwrap();
    saved["origin"].as_object_mut().unwrap().remove("in_seconds").unwrap();
    let schema = serde_json::from_value(saved).unwrap();
    assert_eq!(
        inputs_of(fixture("times-ns"), &schema).unwrap().rows.inputs,
        [9e10, 9e10, 5e8, 5e8]
    );
}

#[test]
fn pandas_index_and_categories_are_honoured() {
    let reading = plain(fixture("indexed")).unwrap();
    assert_eq!(reading.schema.input_names(), ["floor=7", "floor=9"]);
    assert_eq!(reading.rows.targets, [1.0, 2.0, 3.0]);
    assert_says(&reading.notices, &["\"flat\": it holds row names"]);
    let chosen = read(fixture("indexed"), &options(|o| o.inputs = vec!["flat".into()])).unwrap();
    assert_eq!(chosen.rows.inputs, [10.0, 30.0, 20.0]);
}

#[test]
fn a_failed_checksum_is_refused_unless_its_column_is_unused() {
    let mut bytes = fixture("checked");
    assert_eq!(plain(&bytes).unwrap().rows.inputs, [1.25, 3.75, 2.5, 5.0]);
    let value = bytes.windows(8).position(|it| it == 3.75_f64.to_le_bytes()).unwrap();
    bytes[value] ^= 1;
    assert_refused(plain(&bytes), &["column \"b\"", "checksum"]);
    assert_refused(read(&bytes, &options(|o| o.bad_rows = BadRows::Skip)), &["checksum"]);
    let others = read(&bytes, &options(|o| o.ignore = vec!["b".into()])).unwrap();
    assert_eq!(others.rows.inputs, [1.25, 2.5]);
}

#[test]
fn lists_of_numbers_are_inputs_or_a_curve() {
    let with_lists = |values: &[f64], definitions: &[i16], repetitions: &[i16]| {
        let targets = vec![9.0; repetitions.iter().filter(|&&level| level == 0).count()];
        let leaves = [Floats(&targets), Nested(&Floats(values), definitions, repetitions)];
        file(&format!("required float y; {LIST}"), &leaves)
    };
    let bytes = with_lists(&[1., 2., 3., 5., 9.], &[3, 3, 3, 3, 2, 3], &[0, 1, 1, 0, 1, 1]);
    let points = plain(&bytes).unwrap();
    assert_eq!(points.schema.input_names(), ["x[0]", "x[1]", "x[2]"]);
    assert_eq!(points.rows.inputs, [1., 2., 3., 5., 2., 9.]);
    let curves = options(|o| (o.curves, o.inputs) = (true, vec!["x".into()]));
    assert_eq!(read(&bytes, &curves).unwrap().rows.inputs, [1., 2., 3., 5., 7., 9.]);

    let null_first = with_lists(&[4.; 3], &[0, 3, 3, 3], &[0, 0, 1, 1]);
    assert_eq!(
        inputs_of(null_first, &points.schema).unwrap().rows.inputs,
        [3., 2., 6., 4., 4., 4.]
    );
    let longer = with_lists(&[4.; 4], &[3; 4], &[0, 1, 1, 1]);
    assert_refused(inputs_of(longer, &points.schema), &["\"x\" are longer"]);
    assert_refused(plain(with_lists(&[4.; 3], &[3; 3], &[0, 1, 0])), &["differing lengths"]);

    let late = with_lists(&[4.; 601], &[3; 601], &[[0, 1].repeat(300), vec![0]].concat());
    assert_refused(plain(&late), &["row 301", "has 1 values, not 2"]);
    assert_eq!(read(&late, &options(|o| o.bad_rows = BadRows::Skip)).unwrap().rows.rows, 300);
}

#[test]
fn a_folder_is_read_in_the_order_of_its_parts_names() {
    let folder = tempfile::tempdir().unwrap();
    let put = |name: &str, bytes: &[u8]| fs::write(folder.path().join(name), bytes).unwrap();
    let open = || Reader::new(Source::path(folder.path()), &Options::default());
    put("_SUCCESS", b"");
    put(".part-0.crc", b"crc");
    assert_refused(open().and_then(finish), &["no Parquet files"]);

    let millis = "required int32 x (TIME_MILLIS);";
    let micros = "required int64 x (TIME_MICROS);";
    let y = "required float y;";
    put("part-2", &file(&format!("{y} {micros}"), &[Floats(&[8.]), Integers(&[2_000_000])]));
    put("part-0", &file(&format!("{millis} {y}"), &[Integers(&[1000]), Floats(&[7.])]));
    put("part-1", &file(&format!("{millis} {y}"), &[Integers(&[]), Floats(&[])]));
    assert_eq!(open().unwrap().rows_hint(), Some(2));
    let rows = open().and_then(finish).unwrap().rows;
    assert_eq!((rows.inputs, rows.targets), (vec![1., 2.], vec![7., 8.]));

    put("part-3", &file(y, &[Floats(&[9.])]));
    assert_refused(open().and_then(finish), &["\"part-3\"", "\"x\"", "not there"]);
    fs::create_dir(folder.path().join("_delta_log")).unwrap();
    assert_refused(open().and_then(finish), &["Delta"]);
}

#[test]
fn a_partitioned_folder_is_read_in_natural_order_with_its_keys_as_columns() {
    let folder = tempfile::tempdir().unwrap();
    let put = |name: &str, y: f64| {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, file("required float y;", &[Floats(&[y])])).unwrap();
    };
    let open = || Reader::new(Source::path(folder.path()), &Options::default()).and_then(finish);
    put("month=9/town=Le%20Mans/part-2", 1.0);
    put("month=9/town=Le%20Mans/part-10", 2.0);
    put("month=10/town=__HIVE_DEFAULT_PARTITION__/part-0", 3.0);
    let Reading { rows, schema, .. } = open().unwrap();
    assert_eq!(schema.input_names(), ["month", "town=Le Mans"]);
    assert_eq!((rows.inputs, rows.targets), (vec![9., 1., 9., 1., 10., 1.], vec![1., 2., 3.]));
    put("month=11/part-0", 4.0);
    assert_refused(open(), &["month=11", "other keys"]);
}
