//! What Arrow and pandas note in a file, because Parquet's own types cannot say it.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::SignedDuration;
use parquet::file::metadata::FileMetaData;
use polars_arrow_format::ipc::{
    DateUnit, FieldRef, MessageHeaderRef, MessageRef, TimeUnit, TypeRef,
    planus::{self, ReadAsRoot},
};

use super::meaning::{Meaning, Unit};

#[derive(Clone, Copy, Default)]
pub struct Hint {
    /// What plain integers stand for, such as durations.
    pub integers: Option<Meaning>,
    pub is_category: bool,
}

/// The columns in which pandas saved a frame's index.
pub fn pandas_index(metadata: &FileMetaData) -> Vec<String> {
    let noted = note(metadata, "pandas").and_then(|text| serde_json::from_str(text).ok());
    let noted: serde_json::Value = noted.unwrap_or_default();
    let columns = noted["index_columns"].as_array().into_iter().flatten();
    columns.filter_map(|name| name.as_str().map(String::from)).collect()
}

/// The hint for each column, by name.
pub fn from_arrow(metadata: &FileMetaData) -> HashMap<String, Hint> {
    let read = || {
        let bytes = BASE64_STANDARD.decode(note(metadata, "ARROW:schema")?).ok()?;
        // The message follows its length, which newer writers put a marker before.
        let message = bytes.strip_prefix(&[0xff; 4]).unwrap_or(&bytes).get(4..)?;
        let header = MessageRef::read_as_root(message).ok()?.header().ok()??;
        let MessageHeaderRef::Schema(schema) = header else { return None };
        let named = |field: FieldRef<'_>| Some((field.name().ok()??.into(), hint(field).ok()?));
        Some(schema.fields().ok()??.iter().flatten().filter_map(named).collect())
    };
    read().unwrap_or_default()
}

fn note<'a>(metadata: &'a FileMetaData, key: &str) -> Option<&'a str> {
    metadata.key_value_metadata()?.iter().find(|pair| pair.key == key)?.value.as_deref()
}

fn hint(field: FieldRef<'_>) -> planus::Result<Hint> {
    let item = field.children()?.and_then(|children| children.get(0)).transpose()?;
    let integers = match item.unwrap_or(field).type_()? {
        Some(TypeRef::Duration(duration)) => Some(Meaning::Span(unit(duration.unit()?))),
        Some(TypeRef::Time(time)) => Some(Meaning::Span(unit(time.unit()?))),
        Some(TypeRef::Timestamp(stamp)) => Some(Meaning::Instant(unit(stamp.unit()?))),
        Some(TypeRef::Date(date)) if date.unit()? == DateUnit::Millisecond => {
            Some(Meaning::Instant(SignedDuration::from_millis))
        }
        _ => None,
    };
    Ok(Hint { integers, is_category: field.dictionary()?.is_some() })
}

fn unit(unit: TimeUnit) -> Unit {
    match unit {
        TimeUnit::Second => SignedDuration::from_secs,
        TimeUnit::Millisecond => SignedDuration::from_millis,
        TimeUnit::Microsecond => SignedDuration::from_micros,
        TimeUnit::Nanosecond => SignedDuration::from_nanos,
    }
}
