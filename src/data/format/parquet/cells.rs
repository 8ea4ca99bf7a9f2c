//! Decodes one column of a row group, a chunk of rows at a time.

use parquet::{
    column::reader::{ColumnReader, ColumnReaderImpl},
    data_type::DataType,
    errors,
};

use super::{guarded, meaning::Meaning};
use crate::{
    Result,
    data::{format::Value, invalid},
};

pub struct Cells {
    reader: ColumnReader,
    meaning: Meaning,
    chunk: Chunk,
    /// The chunk's values that have been handed over.
    taken: usize,
}

struct Chunk {
    rows: usize,
    /// The definition level of a value that is not null.
    defined: i16,
    values: Vec<Value>,
    /// In a column of lists, 0 for each value that starts a row. Otherwise empty.
    repetitions: Vec<i16>,
}

impl Cells {
    pub fn new(reader: ColumnReader, defined: i16, meaning: Meaning, rows: usize) -> Self {
        let chunk = Chunk { rows, defined, values: Vec::new(), repetitions: Vec::new() };
        Self { reader, meaning, chunk, taken: 0 }
    }

    /// The next row's value, or the values of its list.
    pub fn next_row(&mut self) -> Result<&mut [Value]> {
        if self.taken == self.chunk.values.len() {
            guarded(|| self.decode())?;
            self.taken = 0;
        }
        let start = self.taken;
        let further = self.chunk.repetitions.get(start + 1..).unwrap_or_default();
        self.taken += 1 + further.iter().take_while(|&&level| level > 0).count();
        let row = self.chunk.values.get_mut(start..self.taken);
        row.ok_or_else(|| invalid("it ends before the last row"))
    }

    fn decode(&mut self) -> errors::Result<()> {
        use ColumnReader::*;
        let (meaning, chunk) = (self.meaning, &mut self.chunk);
        match &mut self.reader {
            BoolColumnReader(reader) => chunk.read(reader, Value::Flag),
            Int32ColumnReader(reader) => chunk.read(reader, |it| meaning.of_i32(it)),
            Int64ColumnReader(reader) => chunk.read(reader, |it| meaning.of_i64(it)),
            Int96ColumnReader(reader) => chunk.read(reader, |it| meaning.of_i64(it.to_micros())),
            FloatColumnReader(reader) => chunk.read(reader, |it| Value::Number(it.into())),
            DoubleColumnReader(reader) => chunk.read(reader, Value::Number),
            ByteArrayColumnReader(reader) => chunk.read(reader, |it| meaning.of_bytes(it)),
            FixedLenByteArrayColumnReader(reader) => {
                chunk.read(reader, |it| meaning.of_bytes(it.into()))
            }
        }
    }
}

impl Chunk {
    fn read<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        convert: impl Fn(T::T) -> Value,
    ) -> errors::Result<()> {
        let (mut definitions, mut stored) = (Vec::new(), Vec::new());
        self.repetitions.clear();
        let repetitions = Some(&mut self.repetitions);
        let (.., count) =
            reader.read_records(self.rows, Some(&mut definitions), repetitions, &mut stored)?;
        // A column that cannot be null has no levels.
        definitions.resize(count, self.defined);
        let mut stored = stored.into_iter();
        let value = |level| (level == self.defined).then(|| stored.next()).flatten();
        self.values.clear();
        self.values.extend(
            definitions.into_iter().map(value).map(|it| it.map_or(Value::Missing, &convert)),
        );
        Ok(())
    }
}
