//! The parts of a data set, as Spark, pandas and Dask lay them out in folders.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use percent_encoding::percent_decode_str;

use crate::{
    Result,
    data::{format::interface::unreadable, invalid, quote},
};

/// Hive's name for the partition of rows whose key is null.
const NULL_KEY: &str = "__HIVE_DEFAULT_PARTITION__";
/// The logs of table formats, whose folders also hold files that have been deleted from the table.
const TABLE_LOGS: [(&str, &str); 3] =
    [("_delta_log", "a Delta"), (".hoodie", "a Hudi"), ("metadata", "an Iceberg")];

pub struct DataSetPart {
    pub path: PathBuf,
    /// The name and value of each folder such as `year=2024` that it lies in.
    pub keys: Vec<(String, Option<String>)>,
}

/// The parts in natural order, with `part-2` before `part-10`, less `_SUCCESS` and hidden files.
pub fn parts(folder: &Path) -> Result<Vec<DataSetPart>> {
    let mut parts = Vec::new();
    gather(folder, &[], &mut parts)?;
    let names = |part: &DataSetPart| Vec::from_iter(part.keys.iter().map(|(name, _)| name.clone()));
    if let Some(part) = parts.iter().find(|part| names(part) != names(&parts[0])) {
        let path = part.path.strip_prefix(folder).unwrap_or(&part.path).to_string_lossy();
        let problem = "is partitioned by other keys than the first part";
        return Err(invalid(format!("the part {} {problem}", quote(&path))));
    }
    Ok(parts)
}

fn gather(
    folder: &Path,
    keys: &[(String, Option<String>)],
    parts: &mut Vec<DataSetPart>,
) -> Result<()> {
    if let Some((_, table)) = TABLE_LOGS.iter().find(|(log, _)| folder.join(log).is_dir()) {
        let remedy = "export its current rows as Parquet";
        return Err(invalid(format!("this is {table} table, whose log is not read: {remedy}")));
    }
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut paths: Vec<_> = entries.map_err(unreadable)?.iter().map(fs::DirEntry::path).collect();
    alphanumeric_sort::sort_path_slice(&mut paths);
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        match name.split_once('=').filter(|_| path.is_dir()) {
            Some((key, value)) if !name.starts_with('.') => {
                let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
                let key = (decode(key), (value != NULL_KEY).then(|| decode(value)));
                if keys.iter().any(|(name, _)| *name == key.0) {
                    return Err(invalid(format!("the key {} is nested in itself", quote(&key.0))));
                }
                gather(&path, &[keys, &[key]].concat(), parts)?;
            }
            // A lock is that of an output which is to be written here.
            _ if name.starts_with(['_', '.']) || name.ends_with(".lock") => {}
            _ => parts.push(DataSetPart { path, keys: keys.to_vec() }),
        }
    }
    Ok(())
}
