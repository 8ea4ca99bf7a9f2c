//! The columns of a file: what each holds, and how Arrow is asked to read it.

use std::{collections::HashMap, sync::Arc};

use arrow_schema::{DataType, Field, Fields, TimeUnit};
use parquet::{
    arrow::{
        ARROW_SCHEMA_META_KEY, FieldLevels, ProjectionMask, parquet_to_arrow_field_levels,
        parquet_to_arrow_schema, parquet_to_arrow_schema_by_columns,
    },
    basic::{ConvertedType, Type as PhysicalType},
    errors::Result,
    file::metadata::FileMetaData,
    schema::types::{ColumnDescriptor, SchemaDescriptor, Type, TypePtr},
};

use super::types::{CellType, UNKNOWN, nested};
use crate::data::format::interface::Declared;

/// A column at the top of a file's schema.
pub struct FileColumn {
    pub name: String,
    pub declared: Declared,
    /// The index of the leaf that stores its values and their type, or why they are not read.
    pub leaf: Result<(usize, CellType), &'static str>,
}

/// The columns, and whether the file has an Arrow schema that could not be used. Without
/// `in_seconds`, durations and times of day are read as they are stored.
pub fn of_file(metadata: &FileMetaData, in_seconds: bool) -> (Vec<FileColumn>, bool) {
    let schema = metadata.schema_descr();
    let roots = metadata.schema().get_fields();
    let mut leaves = vec![Vec::new(); roots.len()];
    for leaf in 0..schema.num_columns() {
        leaves[schema.get_column_root_idx(leaf)].push(leaf);
    }
    let typed_leaf = |(root, leaves): (&TypePtr, Vec<usize>)| match leaves[..] {
        [leaf] => Ok((leaf, cell_type(root, &schema.column(leaf))?)),
        _ => Err(nested(root)),
    };
    let leaves: Vec<_> = roots.iter().zip(leaves).map(typed_leaf).collect();
    let written = written_types(metadata, leaves.iter().flatten().map(|&(leaf, _)| leaf));
    let has_unusable_schema =
        written.is_err() && key_value(metadata, ARROW_SCHEMA_META_KEY).is_some();
    let written = written.unwrap_or_default();
    let row_names = pandas_index(metadata);

    let column = |(root, leaf): (&TypePtr, Result<(usize, CellType), _>)| {
        let written = written.get(root.name());
        let leaf = leaf.and_then(|(leaf, stored)| {
            // Parquet has no durations, and stores them and some times as plain integers.
            let cell_type = match (stored, written) {
                (CellType::Integer, Some(written)) => CellType::from_arrow(written)?,
                _ => stored,
            };
            let column = schema.column(leaf);
            if column.max_rep_level() > 0 && !cell_type.is_number() {
                return Err(nested(root));
            }
            Ok((leaf, if in_seconds { cell_type } else { cell_type.as_stored(&column) }))
        });
        let declared = match (leaf, written) {
            (Err(reason), _) => Declared::Unreadable(reason),
            (Ok((leaf, _)), _) if schema.column(leaf).max_rep_level() > 0 => Declared::ListItem,
            _ if row_names.iter().any(|name| name == root.name()) => Declared::RowNames,
            (Ok(_), Some(DataType::Dictionary(..))) => Declared::Category,
            _ => Declared::Plain,
        };
        FileColumn { name: root.name().trim().to_owned(), declared, leaf }
    };
    (roots.iter().zip(leaves).map(column).collect(), has_unusable_schema)
}

/// How to read the column of this leaf, as if it were the only one in its file.
pub fn levels(schema: &SchemaDescriptor, leaf: usize, cell_type: CellType) -> Result<FieldLevels> {
    let mut root = schema.get_column_root_ptr(leaf);
    let column = schema.column(leaf);
    // Arrow refuses a whole page for one string that is not UTF-8, where only its row is bad.
    if let CellType::Text | CellType::LongDecimal { .. } = cell_type {
        let bytes = Type::primitive_type_builder(root.name(), column.physical_type())
            .with_length(column.type_length())
            .with_repetition(root.get_basic_info().repetition());
        root = Arc::new(bytes.build()?);
    }
    // Arrow's default for these is nanoseconds, which end in the year 2262.
    let microseconds = (column.physical_type() == PhysicalType::INT96).then(|| {
        let data_type = DataType::Timestamp(TimeUnit::Microsecond, None);
        Fields::from(vec![Field::new(root.name(), data_type, true)])
    });
    parquet_to_arrow_field_levels(&alone(root)?, ProjectionMask::all(), microseconds.as_ref())
}

/// What the one `leaf` of a column holds, if that is a value a row or a flat list.
fn cell_type(root: &TypePtr, leaf: &ColumnDescriptor) -> Result<CellType, &'static str> {
    let is_list = root.get_basic_info().converted_type() == ConvertedType::LIST;
    let is_flat = root.is_primitive() || (is_list && leaf.path().parts().len() <= 3);
    let found = CellType::from_annotation(leaf).transpose().unwrap_or_else(|| {
        let arrow = alone(root.clone()).and_then(|it| parquet_to_arrow_schema(&it, None));
        let arrow = arrow.map_err(|_| UNKNOWN)?;
        CellType::from_arrow(arrow.fields().first().ok_or(UNKNOWN)?.data_type())
    });
    match (found, leaf.max_rep_level()) {
        (found, 0) if is_flat => found,
        (Ok(found), 1) if is_flat => Ok(found),
        _ => Err(nested(root)),
    }
}

fn alone(root: TypePtr) -> Result<SchemaDescriptor> {
    let table = Type::group_type_builder("table").with_fields(vec![root]).build()?;
    Ok(SchemaDescriptor::new(Arc::new(table)))
}

/// The Arrow types that these leaves' columns had when they were written, by name. Where the file
/// does not record them, they are those that its Parquet types imply.
fn written_types(
    metadata: &FileMetaData,
    leaves: impl Iterator<Item = usize>,
) -> Result<HashMap<String, DataType>> {
    let schema = metadata.schema_descr();
    let mask = ProjectionMask::leaves(schema, leaves);
    let arrow = parquet_to_arrow_schema_by_columns(schema, mask, metadata.key_value_metadata())?;
    Ok(arrow.fields().iter().map(|it| (it.name().clone(), it.data_type().clone())).collect())
}

/// The columns in which pandas saved a frame's index.
fn pandas_index(metadata: &FileMetaData) -> Vec<String> {
    let read = || {
        let noted: serde_json::Value = serde_json::from_str(key_value(metadata, "pandas")?).ok()?;
        let columns = noted["index_columns"].as_array()?;
        Some(columns.iter().filter_map(|name| name.as_str().map(String::from)).collect())
    };
    read().unwrap_or_default()
}

fn key_value<'a>(metadata: &'a FileMetaData, key: &str) -> Option<&'a str> {
    metadata.key_value_metadata()?.iter().find(|pair| pair.key == key)?.value.as_deref()
}
