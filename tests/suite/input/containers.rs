//! Compressed files, and formats that are not read.

use std::io::Write;

use super::*;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn plain(bytes: impl AsRef<[u8]>) -> Result<Reading> {
    read(bytes, &Options::default())
}

#[cfg(feature = "npy")]
fn npy(descr: &str, shape: &str, values: &[f32]) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}\n");
    let start = [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()];
    start.concat().into_iter().chain(values.iter().flat_map(|it| it.to_le_bytes())).collect()
}

#[test]
fn gzip_may_have_several_members_and_padding() {
    let padded = [gzip(b"a,y\n1,2\n"), gzip(b"3,4\n"), vec![0; 512]].concat();
    assert_eq!(plain(&padded).unwrap().rows.targets, [2.0, 4.0]);
    assert!(plain([&padded[..], b"something else entirely"].concat()).is_err());
}

#[test]
#[cfg(feature = "parquet")]
fn zstandard_is_read() {
    let bytes = zstd::encode_all(&b"a,y\n1,2\n"[..], 0).unwrap();
    assert_eq!(plain(&bytes).unwrap().rows.targets, [2.0]);
    assert!(plain(&bytes[..bytes.len() - 2]).is_err());
}

#[test]
fn other_formats_are_refused_by_name() {
    let starts: [(&[u8], _); 3] =
        [(b"\xfd7zXZ\0\0\x04", "xz"), (b"BZh91AY&SY", "bzip2"), (b"ARROW1\0\0\xff", "Feather")];
    starts.iter().for_each(|(start, name)| assert_refused(plain(start), &[name]));
    assert_eq!(plain("ARROW1,y\n1,2\n").unwrap().rows.inputs, [1.0]);
    assert_refused(plain(b"\xef\xbb\xbfc,y\n\xd6,1\n\xc4,2\n"), &["line 2", "not UTF-8"]);
}

#[test]
#[cfg(feature = "npy")]
fn arrays_are_checked_to_their_end_and_read_by_their_meaning() {
    let array = npy("'<f4'", "(2L, 2L)", &[1.0, -999.9, 3.0, 4.0]);
    let missing = options(|o| o.missing = vec!["-999.9".into()]);
    let mut zipped = gzip(&array);
    assert_eq!(read(&zipped, &missing).unwrap().rows.targets, [4.0]);
    let last_value = zipped.windows(4).rposition(|it| it == 4f32.to_le_bytes()).unwrap();
    zipped[last_value] ^= 1;
    assert_refused(plain(&zipped), &["checksum"]);
    let records = npy("[('a', '<f4'), ('b', '<f4'), ('y', '<f4')]", "(1,)", &[1.0; 3]);
    assert_refused(plain(records), &["records"]);
}
