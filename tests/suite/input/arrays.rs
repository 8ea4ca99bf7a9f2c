//! NumPy's arrays: their types, and the blocks in which they are read.
#![cfg(feature = "npy")]

use super::*;

const WIDTH: usize = 6;
/// Enough rows for several blocks and several batches.
const ROWS: usize = 40_000;

fn npy(descr: &str, shape: [usize; 2], values: &[u8]) -> Vec<u8> {
    let [rows, width] = shape;
    let header =
        format!("{{'descr': {descr}, 'fortran_order': False, 'shape': ({rows}, {width})}}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), values].concat()
}

/// Distinct whole numbers, but for `odd` in one column of a few rows.
fn matrix(odd: f64, column: usize) -> Vec<f64> {
    let mut values: Vec<f64> = (0..ROWS * WIDTH).map(|index| index as f64).collect();
    [11_000, 11_001, ROWS - 1].iter().for_each(|row| values[row * WIDTH + column] = odd);
    values
}

/// The samples up to the end or the error, then the notices and that error.
fn drain(mut reader: Reader) -> (Batch, String) {
    let mut all = Batch::default();
    let error = reader.try_for_each(|batch| batch.map(|batch| all.append(batch))).err();
    (all, format!("{:?} {error:?}", reader.take_notices()))
}

#[test]
fn blocks_give_the_samples_notices_and_errors_that_rows_do() {
    let choices: [fn(&mut Options); 4] = [
        |o| o.ignore = vec!["1".into()],
        |o| (o.ignore, o.curves, o.missing) = (vec!["1".into()], true, vec!["-999".into()]),
        |o| (o.inputs, o.target) = (vec!["5,2".into()], vec!["3,4".into()]),
        |o| (o.ignore, o.weight) = (vec!["1".into()], Some("6".into())),
    ];
    let oddities = [(0.5, 1), (f64::NAN, 1), (f64::NAN, 5), (-999.0, 2), (1e200, 4), (-1.0, 5)];
    let file = tempfile::NamedTempFile::new().unwrap();
    for ((odd, column), descr) in oddities.iter().flat_map(|&it| [(it, "'<f4'"), (it, "'<f8'")]) {
        let bytes: Vec<u8> = match descr {
            "'<f4'" => matrix(odd, column).iter().flat_map(|&v| (v as f32).to_le_bytes()).collect(),
            _ => matrix(odd, column).iter().flat_map(|v| v.to_le_bytes()).collect(),
        };
        std::fs::write(&file, npy(descr, [ROWS, WIDTH], &bytes)).unwrap();
        for choice in choices {
            let open = |options: &Options| Reader::new(Source::path(file.path()), options).unwrap();
            let in_blocks = options(choice);
            // A sample's id is text, which only a single row can give.
            let mut by_row = in_blocks.clone();
            by_row.id = Some("1".into());
            let (rows, said) = drain(open(&in_blocks));
            let (mut expected, expected_said) = drain(open(&by_row));
            expected.ids.clear();
            assert!(rows == expected && rows.rows >= 11_000, "{odd} in {column}: {in_blocks:?}");
            assert_eq!(said, expected_said);
            match open(&in_blocks).count_remaining() {
                Ok(count) => assert!(count == rows.rows as u64 && said.ends_with("None")),
                Err(error) => assert_says(&said, &[&format!("{error:?}")]),
            }
        }
    }
}

#[test]
fn a_files_batches_hold_a_power_of_two_of_the_rows_it_promises() {
    let bytes: Vec<u8> = matrix(0.0, 0).iter().flat_map(|value| value.to_le_bytes()).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, npy("'<f8'", [ROWS, WIDTH], &bytes)).unwrap();
    let reader = Reader::new(Source::path(file.path()), &Options::default()).unwrap();
    assert_eq!(reader.rows_hint(), Some(ROWS as u64));
    let sizes: Vec<_> = reader.map(|batch| batch.unwrap().rows).collect();
    assert_eq!(sizes, [16_384, 16_384, ROWS - 32_768]);
}

#[test]
fn every_type_of_number_is_read_in_either_byte_order() {
    let cases: [(&str, &[u8], f64); 12] = [
        ("b1", &[1], 1.0),
        ("i1", &i8::MIN.to_le_bytes(), -128.0),
        ("i2", &(-300_i16).to_le_bytes(), -300.0),
        ("i4", &(-70_000_i32).to_le_bytes(), -7e4),
        ("i8", &(-5_000_000_000_i64).to_le_bytes(), -5e9),
        ("u1", &[200], 200.0),
        ("u2", &60_000_u16.to_le_bytes(), 6e4),
        ("u4", &4_000_000_000_u32.to_le_bytes(), 4e9),
        ("u8", &10_u64.pow(19).to_le_bytes(), 1e19),
        ("f2", &[0x00, 0xbe], -1.5),
        ("f4", &0.25_f32.to_le_bytes(), 0.25),
        ("f8", &0.1_f64.to_le_bytes(), 0.1),
    ];
    for (name, little, value) in cases {
        let big: Vec<u8> = little.iter().rev().copied().collect();
        for (order, bytes) in [('<', little), ('>', &big)] {
            let array = npy(&format!("'{order}{name}'"), [3, 2], &bytes.repeat(6));
            let rows = read(array, &Options::default()).unwrap().rows;
            assert_eq!([rows.inputs, rows.targets], [[value; 3]; 2], "{order}{name}");
        }
    }
}

#[test]
fn any_other_type_is_refused_by_name() {
    for (descr, name) in [
        ("'<c16'", "complex numbers"),
        ("'<f16'", "long doubles"),
        ("'<M8[ns]'", "dates"),
        ("'<m8[s]'", "durations"),
        ("'<U4'", "text"),
        ("'|O'", "objects"),
        ("[('a', '<f8'), ('b', '<f8')]", "records"),
    ] {
        assert_refused(read(npy(descr, [1, 2], &[0; 32]), &Options::default()), &[name]);
    }
}
