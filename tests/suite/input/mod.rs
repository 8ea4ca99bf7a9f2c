//! The readers.

mod arrays;
mod bad_rows;
mod binary;
mod containers;
mod curves;
mod meaning;
mod parquet;
mod robustness;
mod tables;

use std::io::Cursor;

use kernstream::{
    Result, Schema,
    data::{Batch, Options, Reader, Source},
};

/// All that reading gave.
#[derive(Debug)]
struct Reading {
    rows: Batch,
    schema: Schema,
    notices: String,
}

fn options(change: impl FnOnce(&mut Options)) -> Options {
    let mut options = Options::default();
    change(&mut options);
    options
}

fn finish(mut reader: Reader) -> Result<Reading> {
    let rows = reader.read_all()?;
    let notices = reader.take_notices().iter().map(|notice| format!("{notice}\n")).collect();
    Ok(Reading { rows, schema: reader.schema().clone(), notices })
}

fn from_file(bytes: impl AsRef<[u8]>, open: impl Fn(Source) -> Result<Reader>) -> Result<Reading> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    finish(open(Source::path(file.path()))?)
}

fn read(bytes: impl AsRef<[u8]>, options: &Options) -> Result<Reading> {
    from_file(bytes, |source| Reader::new(source, options))
}

fn read_stream(bytes: impl AsRef<[u8]>, options: &Options) -> Result<Reading> {
    finish(Reader::new(Source::stream("pipe", Cursor::new(bytes.as_ref().to_vec())), options)?)
}

fn read_inputs(text: &str, schema: &Schema) -> Result<Reading> {
    from_file(text, |source| Reader::inputs(source, &Options::default(), schema))
}

#[track_caller]
fn assert_says(text: &str, words: &[&str]) {
    assert!(words.iter().all(|word| text.contains(word)), "{text:?} lacks one of {words:?}");
}

#[track_caller]
fn assert_refused(outcome: Result<Reading>, words: &[&str]) {
    let message = outcome.unwrap_err().to_string();
    assert!(!message.contains('\n'), "{message}");
    assert_says(&message, words);
}
