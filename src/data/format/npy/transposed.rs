//! Reads a matrix that is stored column after column, as if it were stored row after row.

use std::{
    fs::File,
    io::{self, Cursor, Read, Seek, SeekFrom},
};

/// The values that are fetched at a time.
const BAND_VALUES: usize = 1 << 20;

pub struct Transposed {
    pub file: File,
    /// Where the values start in the file.
    pub start: u64,
    pub rows: u64,
    pub width: usize,
    pub item_size: usize,
    /// The rows that have been fetched, and the last band of them.
    pub fetched: u64,
    pub band: Cursor<Vec<u8>>,
}

impl Transposed {
    fn fetch(&mut self) -> io::Result<()> {
        let size = self.item_size;
        let row_size = self.width * self.item_size;
        let height = (self.rows - self.fetched).min((BAND_VALUES / self.width) as u64) as usize;
        let mut band = vec![0; height * row_size];
        let mut piece = vec![0; height * size];
        for column in 0..self.width {
            let index = (column as u64).saturating_mul(self.rows).saturating_add(self.fetched);
            let offset = index.saturating_mul(size as u64).saturating_add(self.start);
            self.file.seek(SeekFrom::Start(offset))?;
            self.file.read_exact(&mut piece)?;
            for (row, item) in band.chunks_mut(row_size).zip(piece.chunks(size)) {
                row[column * size..][..size].copy_from_slice(item);
            }
        }
        self.fetched += height as u64;
        self.band = Cursor::new(band);
        Ok(())
    }
}

impl Read for Transposed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.band.position() == self.band.get_ref().len() as u64 {
            self.fetch()?;
        }
        self.band.read(buffer)
    }
}
