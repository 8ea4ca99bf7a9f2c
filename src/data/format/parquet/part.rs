//! One Parquet file, and what its columns hold.

use std::{fs::File, path::Path, sync::Arc};

use parquet::{
    basic::{ConvertedType, LogicalType},
    column::reader::get_column_reader,
    file::{
        metadata::{ParquetMetaData, ParquetMetaDataReader},
        serialized_reader::SerializedPageReader,
    },
    schema::types::{ColumnDescriptor, Type},
};

use super::{
    cells::Cells,
    guarded,
    hints::{self, Hint},
    meaning::Meaning,
};
use crate::{
    Error, Result, Schema,
    data::{
        format::{Declared, Value},
        invalid, quote,
    },
};

pub struct Part {
    pub fields: Vec<Field>,
    file: Arc<File>,
    metadata: ParquetMetaData,
    /// What starts a message about this part: its name, if it is one of a folder's.
    prefix: String,
    reading: Reading,
}

/// What holds for every part of a source.
#[derive(Clone, Copy)]
pub struct Reading {
    is_folder: bool,
    in_seconds: bool,
}

impl Reading {
    pub fn new(is_folder: bool, schema: Option<&Schema>) -> Self {
        Self { is_folder, in_seconds: schema.is_none_or(|schema| schema.origin.in_seconds) }
    }
}

/// A column at the top of the file's schema.
pub struct Field {
    pub name: String,
    pub declared: Declared,
    /// Where its values are stored and what they mean, or why they are not read.
    leaf: Result<(usize, Meaning), &'static str>,
}

impl Part {
    pub fn open(path: &Path, reading: Reading) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let prefix =
            if reading.is_folder { format!("the part {}: ", quote(&name)) } else { "".into() };
        if !path.is_file() {
            let problem =
                "is no plain file; a data set that is partitioned into folders is not read";
            return Err(invalid(format!("{} {problem}", quote(&name))));
        }
        let file = File::open(path).map_err(|error| invalid(format!("{prefix}{error}")))?;
        let read = || {
            let metadata = ParquetMetaDataReader::new().parse_and_finish(&file)?;
            Ok((fields(&metadata, reading), metadata))
        };
        let (fields, metadata) =
            guarded(read).map_err(|error| invalid(format!("{prefix}{error}")))?;
        Ok(Self { fields, file: Arc::new(file), metadata, prefix, reading })
    }

    /// Another part of the same folder.
    pub fn sibling(&self, path: &Path) -> Result<Self> {
        Self::open(path, self.reading)
    }

    pub fn rows(&self) -> Option<u64> {
        self.metadata.file_metadata().num_rows().try_into().ok()
    }

    /// `None` past the last group.
    pub fn rows_in_group(&self, group: usize) -> Option<u64> {
        Some(self.metadata.row_groups().get(group)?.num_rows().try_into().unwrap_or(0))
    }

    /// One row group of the column `name`, which the first part has at `index`.
    pub fn cells(&self, index: usize, name: &str, group: usize, chunk: usize) -> Result<Cells> {
        let is_named = |field: &&Field| field.name == name;
        let field =
            self.fields.get(index).filter(is_named).or_else(|| self.fields.iter().find(is_named));
        let leaf = field.map_or(Err("is not there"), |field| field.leaf);
        let (leaf, meaning) = leaf.map_err(|why| self.about(name, invalid(format!("it {why}"))))?;
        let open = || {
            let group = self.metadata.row_group(group);
            let (stored, rows) = (group.column(leaf), group.num_rows().try_into()?);
            let pages = SerializedPageReader::new(self.file.clone(), stored, rows, None)?;
            let reader = get_column_reader(stored.column_descr_ptr(), Box::new(pages));
            Ok(Cells::new(reader, stored.column_descr().max_def_level(), meaning, chunk))
        };
        guarded(open).map_err(|error| self.about(name, error))
    }

    /// The lengths of up to `most` of a column's first lists, those that are null or empty aside.
    pub fn list_lengths(&self, index: usize, name: &str, most: usize) -> Result<Vec<usize>> {
        let mut lengths = Vec::new();
        for (group, rows) in (0..).map_while(|group| self.rows_in_group(group)).enumerate() {
            let mut cells = self.cells(index, name, group, 1)?;
            for _ in 0..rows {
                match cells.next_row()? {
                    [Value::Missing] => {}
                    list => lengths.push(list.len()),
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

fn fields(metadata: &ParquetMetaData, reading: Reading) -> Vec<Field> {
    let metadata = metadata.file_metadata();
    let (schema, roots) = (metadata.schema_descr(), metadata.schema().get_fields());
    let mut leaves = vec![Vec::new(); roots.len()];
    (0..schema.num_columns()).for_each(|leaf| leaves[schema.get_column_root_idx(leaf)].push(leaf));
    let (hints, row_names) = (hints::from_arrow(metadata), hints::pandas_index(metadata));
    let field = |(root, leaves): (&Arc<Type>, Vec<usize>)| {
        let hint = hints.get(root.name()).copied().unwrap_or_default();
        let (leaf, is_list) = match leaves[..] {
            [leaf] => {
                let column = schema.column(leaf);
                let meaning = meaning(root, &column, hint)
                    .map(|it| if reading.in_seconds { it } else { it.as_stored(&column) });
                (meaning.map(|it| (leaf, it)), column.max_rep_level() > 0)
            }
            _ => (Err(nested(root)), false),
        };
        let declared = match leaf {
            Err(reason) => Declared::Unreadable(reason),
            _ if is_list => Declared::ListItem,
            _ if row_names.iter().any(|name| name == root.name()) => Declared::RowNames,
            Ok((_, Meaning::Text)) if hint.is_category => Declared::Category,
            _ => Declared::Plain,
        };
        Field { name: root.name().trim().to_owned(), declared, leaf }
    };
    roots.iter().zip(leaves).map(field).collect()
}

/// What the one `leaf` of a column holds, if that is a value a row or a list of numbers.
fn meaning(root: &Type, leaf: &ColumnDescriptor, hint: Hint) -> Result<Meaning, &'static str> {
    let is_list = root.get_basic_info().converted_type() == ConvertedType::LIST;
    let is_flat = root.is_primitive() || (is_list && leaf.path().parts().len() <= 3);
    match (Meaning::of(leaf, hint), leaf.max_rep_level()) {
        (meaning, 0) if is_flat => meaning,
        (Ok(meaning), 1) if is_flat && meaning.is_number() => Ok(meaning),
        _ => Err(nested(root)),
    }
}

fn nested(root: &Type) -> &'static str {
    let info = root.get_basic_info();
    match (info.logical_type_ref(), info.converted_type()) {
        (Some(LogicalType::Variant(_)), _) => "holds variants",
        (Some(LogicalType::File), _) => "holds references to files",
        (_, ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE) => "holds maps",
        (_, kind) if kind == ConvertedType::LIST || root.is_primitive() => {
            "holds lists of something other than numbers"
        }
        _ => "holds structs",
    }
}
