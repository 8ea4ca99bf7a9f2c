//! One Parquet file, which may be a part of a folder.

use std::{fs::File, path::Path, sync::Arc};

use parquet::{
    arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups},
    column::page::{PageIterator, PageReader},
    errors::ParquetError,
    file::{
        metadata::{ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData},
        serialized_reader::SerializedPageReader,
    },
};

use super::{
    columns::{self, FileColumn},
    decoder::{ColumnDecoder, guarded},
};
use crate::{
    Error, Result, Schema,
    data::{Notice, invalid, quote},
};

pub struct ParquetFile {
    pub columns: Vec<FileColumn>,
    /// What the user should know of how the file is read.
    pub notice: Option<Notice>,
    file: Arc<File>,
    metadata: ParquetMetaData,
    /// What starts a message about this file: its name, if it is one of a folder's.
    prefix: String,
    options: FileOptions,
}

/// What holds for every file of a source.
#[derive(Clone, Copy)]
pub struct FileOptions {
    is_folder: bool,
    in_seconds: bool,
}

impl FileOptions {
    pub fn new(is_folder: bool, schema: Option<&Schema>) -> Self {
        Self { is_folder, in_seconds: schema.is_none_or(|schema| schema.origin.in_seconds) }
    }
}

impl ParquetFile {
    pub fn open(path: &Path, options: FileOptions) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let prefix =
            if options.is_folder { format!("the part {}: ", quote(&name)) } else { "".into() };
        if !path.is_file() {
            let problem = "is no plain file, nor a partition such as year=2024";
            return Err(invalid(format!("{} {problem}", quote(&name))));
        }
        let file = File::open(path).map_err(|error| invalid(format!("{prefix}{error}")))?;
        let read = || -> Result<_, ParquetError> {
            let metadata = ParquetMetaDataReader::new().parse_and_finish(&file)?;
            Ok((columns::of_file(metadata.file_metadata(), options.in_seconds), metadata))
        };
        let ((columns, has_unusable_schema), metadata) =
            guarded(read).map_err(|error| invalid(format!("{prefix}{error}")))?;
        let notice = has_unusable_schema.then(|| {
            Notice::Assumed(format!(
                "{prefix}could not read the file's Arrow schema, so any durations are read in the \
                 unit they are stored in, and any categories as text"
            ))
        });
        Ok(Self { columns, notice, file: Arc::new(file), metadata, prefix, options })
    }

    /// Another part of the same folder.
    pub fn sibling(&self, path: &Path) -> Result<Self> {
        Self::open(path, self.options)
    }

    pub fn rows(&self) -> Option<u64> {
        self.metadata.file_metadata().num_rows().try_into().ok()
    }

    /// `None` past the last group.
    pub fn rows_in_group(&self, group: usize) -> Option<u64> {
        Some(self.metadata.row_groups().get(group)?.num_rows().try_into().unwrap_or(0))
    }

    /// One row group of the column `name`, which the first part has at `index`.
    pub fn decoder(
        &self,
        index: usize,
        name: &str,
        group: usize,
        batch_rows: usize,
    ) -> Result<ColumnDecoder> {
        let is_named = |column: &&FileColumn| column.name == name;
        let in_place = self.columns.get(index).filter(is_named);
        let column = in_place.or_else(|| self.columns.iter().find(is_named));
        let leaf = column.map_or(Err("is not there"), |column| column.leaf);
        let (leaf, cell_type) =
            leaf.map_err(|why| self.about(name, invalid(format!("it {why}"))))?;
        let open = || {
            let schema = self.metadata.file_metadata().schema_descr();
            let levels = columns::levels(schema, leaf, cell_type)?;
            let chunk = ColumnChunk { file: self, group: self.metadata.row_group(group), leaf };
            ParquetRecordBatchReader::try_new_with_row_groups(&levels, &chunk, batch_rows, None)
        };
        let batches = guarded(open).map_err(|error| self.about(name, error))?;
        Ok(ColumnDecoder::new(batches, cell_type))
    }

    /// The lengths of up to `most` of a column's first lists, those with no value aside.
    pub fn list_lengths(&self, index: usize, name: &str, most: usize) -> Result<Vec<usize>> {
        let mut lengths = Vec::new();
        for (group, rows) in (0..).map_while(|group| self.rows_in_group(group)).enumerate() {
            let mut decoder = self.decoder(index, name, group, 1)?;
            for _ in 0..rows {
                let list = decoder.next_row()?;
                if !decoder.is_missing(list.clone()) {
                    lengths.push(list.len());
                }
                if lengths.len() == most {
                    return Ok(lengths);
                }
            }
        }
        Ok(lengths)
    }

    /// Names the part and the column that an error is about.
    pub fn about(&self, column: &str, error: Error) -> Error {
        invalid(format!("{}column {}: {error}", self.prefix, quote(column)))
    }
}

/// One column of one row group, shown to Arrow's reader as a whole file. A reader for each column
/// lets an error name its column, and they all share one open file.
struct ColumnChunk<'a> {
    file: &'a ParquetFile,
    group: &'a RowGroupMetaData,
    leaf: usize,
}

impl RowGroups for ColumnChunk<'_> {
    fn num_rows(&self) -> usize {
        self.group.num_rows().try_into().unwrap_or(0)
    }

    fn column_chunks(&self, _: usize) -> Result<Box<dyn PageIterator>, ParquetError> {
        let chunk = self.group.column(self.leaf);
        let pages =
            SerializedPageReader::new(self.file.file.clone(), chunk, self.num_rows(), None)?;
        Ok(Box::new(ChunkPages(Some(Box::new(pages)))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.file.metadata
    }
}

struct ChunkPages(Option<Box<dyn PageReader>>);

impl Iterator for ChunkPages {
    type Item = Result<Box<dyn PageReader>, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for ChunkPages {}
