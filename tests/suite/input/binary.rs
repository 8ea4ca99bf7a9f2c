//! Files that NumPy and PyArrow wrote.
#![cfg(all(feature = "npy", feature = "parquet"))]

use proptest::{prelude::*, sample::Index};

use super::{robustness::seeded, *};

const ROWS: &[u8] = include_bytes!("../../fixtures/rows_f64.npy");
/// The same matrix, big-endian and in Fortran order.
const COLUMNS: &[u8] = include_bytes!("../../fixtures/columns_f32.npy");
const PARQUET: &[u8] = include_bytes!("../../fixtures/table.parquet");
const HINTED: &[u8] = include_bytes!("../../fixtures/parquet/times-polars.parquet");

#[test]
fn arrays_read_in_either_order_and_precision() {
    let options = Options::default();
    for bytes in [ROWS, COLUMNS] {
        let rows = read(bytes, &options).unwrap().rows;
        assert_eq!(rows.inputs, [1.5, -2.0, 0.25, 4.0, 3.0, 1.0, 8.0, 1.0]);
        assert_eq!(rows.targets, [10.0, 20.0, 30.0, 40.0]);
        assert_refused(read(&bytes[..bytes.len() - 1], &options), &["ends before"]);
    }
    assert_eq!(read_stream(ROWS, &options).unwrap().rows.rows, 4);
}

#[test]
fn parquet_keeps_its_types() {
    let reading = read(PARQUET, &Options::default()).unwrap();
    assert_eq!(reading.schema.input_names(), ["size", "side=n", "side=s", "day", "stamp", "cost"]);
    assert_eq!(reading.rows.inputs[6..12], [3.0, 0.0, 1.0, 86400.0, 1.0, -1.25]);
    assert_eq!(reading.rows.targets, [1.0, 2.0, 3.0, 4.0]);
    assert_refused(read_stream(PARQUET, &Options::default()), &["plain file"]);
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn damaged_files_never_panic(file in 0..4_usize, at: Index, byte: u8) {
        let mut bytes = [ROWS, COLUMNS, PARQUET, HINTED][file].to_vec();
        *at.get_mut(&mut bytes) = byte;
        if let Ok(reading) = read(bytes, &Options::default()) {
            prop_assert!(reading.rows.inputs.iter().all(|value| value.is_finite()));
        }
    }
}
