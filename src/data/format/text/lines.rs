//! Bytes into lines, and lines into records.

use std::io::{BufRead, BufReader, ErrorKind};

use csv_core::{ReadRecordResult, ReaderBuilder, Terminator};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{
    Error, Result,
    data::{
        MAX_COLUMNS, MAX_LINE,
        format::{
            interface::{Bytes, unreadable},
            record::{Medium, Place, Record},
        },
        invalid,
    },
};

/// The delimiter that stands for any run of spaces and tabs.
pub const BLANKS: u8 = b' ';

/// The lines of a text, whatever ends them.
pub struct Lines {
    bytes: BufReader<Bytes>,
    line: Vec<u8>,
    count: u64,
    /// A line is handed over at its CR, so an LF that belongs to it may be still to come.
    after_cr: bool,
    /// Whether the last line was refused for its length before its end had come.
    is_cut: bool,
    /// The number of the last line, if the text has ended within it.
    pub unterminated: Option<u64>,
}

impl Lines {
    /// Reads `bytes`, which start with `magic`.
    pub fn new(mut bytes: Bytes, magic: &[u8], encoding: Option<&str>) -> Result<Self> {
        let known = |label: &str| {
            let unknown = || Error::setting("encoding", format!("{label:?} is not an encoding"));
            Encoding::for_label(label.as_bytes()).ok_or_else(unknown)
        };
        let encoding = encoding.map(known).transpose()?;
        // The decoder waits for three bytes, which a live first line need not have.
        if encoding.is_some() || !magic.is_ascii() {
            let mut decoder = DecodeReaderBytesBuilder::new();
            // Decoding UTF-8 would hide its bad bytes.
            decoder.encoding(encoding).bom_override(true).utf8_passthru(true).strip_bom(true);
            bytes = Box::new(decoder.build(bytes));
        }
        let bytes = BufReader::with_capacity(1 << 20, bytes);
        Ok(Self {
            bytes,
            line: Vec::new(),
            count: 0,
            after_cr: false,
            is_cut: false,
            unterminated: None,
        })
    }

    /// The number of the last line.
    pub fn number(&self) -> u64 {
        self.count
    }

    /// Whether a whole line has arrived.
    pub fn is_ready(&self) -> bool {
        let buffer = self.bytes.buffer();
        let rest = buffer.strip_prefix(b"\n").filter(|_| self.after_cr).unwrap_or(buffer);
        memchr::memchr2(b'\n', b'\r', rest).is_some()
    }

    /// The next line's number and text. What is left of a line that was too long reads as empty.
    pub fn next(&mut self) -> Result<Option<(u64, &str)>> {
        self.line.clear();
        let is_rest = std::mem::take(&mut self.is_cut);
        self.count += u64::from(!is_rest);
        loop {
            let buffer = match self.bytes.fill_buf() {
                Ok([]) if self.line.is_empty() => return Ok(None),
                Ok([]) => {
                    self.unterminated = Some(self.count);
                    break;
                }
                Ok(buffer) => buffer,
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => return Err(unreadable(error)),
            };
            let start = usize::from(self.after_cr && buffer[0] == b'\n');
            let end = memchr::memchr2(b'\n', b'\r', &buffer[start..]).map(|at| start + at);
            if !is_rest {
                self.line.extend_from_slice(&buffer[start..end.unwrap_or(buffer.len())]);
            }
            self.after_cr = end.is_some_and(|end| buffer[end] == b'\r');
            let used = end.map_or(buffer.len(), |end| end + 1);
            self.bytes.consume(used);
            if self.line.len() > MAX_LINE {
                self.is_cut = end.is_none();
                return Err(too_long(self.count));
            } else if end.is_some() {
                break;
            }
        }
        match str::from_utf8(&self.line) {
            Ok(line) if self.count > 1 || !line.contains('\0') => Ok(Some((self.count, line))),
            _ => Err(not_text(self.count)),
        }
    }
}

/// Splits lines into cells. A quoted cell may run over several lines.
pub struct Splitter {
    csv: csv_core::Reader,
    delimiter: u8,
    text: Vec<u8>,
    ends: Vec<usize>,
    /// How much of `text` and `ends` the record under way has filled.
    filled: (usize, usize),
    first_line: Option<u64>,
}

impl Splitter {
    pub fn new(delimiter: u8) -> Self {
        let csv =
            ReaderBuilder::new().delimiter(delimiter).terminator(Terminator::Any(b'\n')).build();
        let ends = vec![0; MAX_COLUMNS + 1];
        Self { csv, delimiter, text: Vec::new(), ends, filled: (0, 0), first_line: None }
    }

    /// The line on which a quote opened that has not closed.
    pub fn open_quote(&self) -> Option<u64> {
        self.first_line
    }

    /// Drops the record under way.
    pub fn reset(&mut self) {
        self.csv.reset();
        self.filled = (0, 0);
        self.first_line = None;
    }

    /// Takes a line, and says whether it completed `record`.
    pub fn split(&mut self, number: u64, line: &str, record: &mut Record) -> Result<bool> {
        if self.first_line.is_none()
            && line.trim_start_matches([' ', '\u{feff}', '\u{1a}']).is_empty()
        {
            return Ok(false);
        }
        let first_line = *self.first_line.get_or_insert(number);
        let needed = self.filled.0 + line.len() + 1;
        if needed > MAX_LINE + 1 {
            return Err(too_long(first_line));
        }
        self.text.resize(needed.max(self.text.len()), 0);
        if self.delimiter == BLANKS {
            for (index, word) in line.split_ascii_whitespace().enumerate() {
                self.feed(if index == 0 { "" } else { " " })?;
                self.feed(word)?;
            }
        } else {
            self.feed(line)?;
        }
        if !self.feed("\n")? {
            // A line of tabs is blank too, and leaves nothing open.
            self.first_line = self.first_line.filter(|_| self.filled != (0, 0));
            return Ok(false);
        }
        let (bytes, cells) = std::mem::take(&mut self.filled);
        self.first_line = None;
        record.place = Place { number: first_line, medium: Medium::Text };
        record.text.clear();
        record.text += str::from_utf8(&self.text[..bytes]).map_err(|_| not_text(number))?;
        record.ends.clear();
        record.ends.extend_from_slice(&self.ends[..cells]);
        Ok(true)
    }

    fn feed(&mut self, piece: &str) -> Result<bool> {
        // To the parser, empty input is the end of the file.
        if piece.is_empty() {
            return Ok(false);
        }
        let text = &mut self.text[self.filled.0..];
        let ends = &mut self.ends[self.filled.1..];
        let (outcome, _, bytes, cells) = self.csv.read_record(piece.as_bytes(), text, ends);
        self.filled = (self.filled.0 + bytes, self.filled.1 + cells);
        if self.filled.1 > MAX_COLUMNS {
            let line = self.first_line.unwrap_or_default();
            let problem = format!("has more than {MAX_COLUMNS} columns, which is the limit");
            return Err(invalid(format!("line {line} {problem}")));
        }
        Ok(outcome == ReadRecordResult::Record)
    }
}

fn too_long(line: u64) -> Error {
    let limit = MAX_LINE >> 20;
    invalid(format!("line {line} starts a row of more than {limit} MiB, which is the limit"))
}

fn not_text(line: u64) -> Error {
    invalid(format!(
        "line {line} is not UTF-8 text: save the file as UTF-8, or name its encoding, \
         as in `encoding=windows-1252`"
    ))
}
