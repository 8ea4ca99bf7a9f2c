//! Compressed bytes.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;

use super::interface::Bytes;
use crate::{Result, data::invalid};

/// Whether bytes that start with `magic` are to be [decompressed](decompress).
pub fn is_compressed(magic: &[u8]) -> bool {
    matches!(magic, [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..])
}

pub fn decompress(magic: &[u8], bytes: Bytes) -> Result<Bytes> {
    if magic.starts_with(b"\x1f\x8b") {
        return Ok(Box::new(Gzip(Some(GzDecoder::new(BufReader::new(bytes))))));
    }
    #[cfg(feature = "parquet")]
    return Ok(Box::new(zstd::Decoder::new(bytes).map_err(|error| invalid(error.to_string()))?));
    #[cfg(not(feature = "parquet"))]
    Err(invalid("reading Zstandard needs the crate's `parquet` feature"))
}

/// Reads gzip's members one after another, and passes over the zeros that pad one to a block.
struct Gzip(Option<GzDecoder<BufReader<Bytes>>>);

impl Read for Gzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = self.0.as_mut().filter(|_| !buffer.is_empty()) {
            if let count @ 1.. = member.read(buffer)? {
                return Ok(count);
            }
            let rest = member.get_mut();
            while rest.fill_buf()?.first() == Some(&0) {
                rest.consume(1);
            }
            let has_more = !rest.fill_buf()?.is_empty();
            let ended = self.0.take().filter(|_| has_more);
            self.0 = ended.map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}
