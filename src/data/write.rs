//! Writes CSV in which text stays text and numbers keep every digit.

use std::io::{self, Write};

use csv_core::{QuoteStyle, WriterBuilder};

/// Writes rows of CSV a cell at a time. Give it a buffered writer.
///
/// ```
/// let mut csv = kernstream::data::CsvWriter::new(Vec::new());
/// csv.text("=1+1")?.text("a, b")?.number(0.1)?.number(1e-300)?.end_row()?;
/// assert_eq!(csv.get_mut(), b"'=1+1,\"a, b\",0.1,1e-300\n");
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct CsvWriter<W> {
    out: W,
    in_row: bool,
}

impl<W: Write> CsvWriter<W> {
    /// A writer at the start of a row.
    pub fn new(out: W) -> Self {
        Self { out, in_row: false }
    }

    /// Writes text, after an apostrophe if a spreadsheet would otherwise run it as a formula.
    pub fn text(&mut self, text: &str) -> io::Result<&mut Self> {
        let is_number = text.parse().is_ok_and(f64::is_finite);
        let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) && !is_number;
        let guard = if is_formula || text.starts_with(['\t', '\r']) { "'" } else { "" };
        // Spreadsheets in some countries split at semicolons, and # may start a comment.
        let is_ambiguous = text.is_empty() || text.starts_with('#') || text.contains([';', '\t']);
        let style = if is_ambiguous { QuoteStyle::Always } else { QuoteStyle::Necessary };
        let quoted = quoted(&format!("{guard}{text}"), style);
        self.cell(format_args!("{}", String::from_utf8_lossy(&quoted)))
    }

    /// Writes a number in the fewest digits that read back as the same number.
    pub fn number(&mut self, number: f64) -> io::Result<&mut Self> {
        if number == 0.0 || (1e-5..1e16).contains(&number.abs()) {
            self.cell(format_args!("{number}"))
        } else {
            self.cell(format_args!("{number:e}"))
        }
    }

    /// Leaves a cell empty.
    pub fn gap(&mut self) -> io::Result<&mut Self> {
        self.cell(format_args!(""))
    }

    /// Ends the row.
    pub fn end_row(&mut self) -> io::Result<()> {
        self.in_row = false;
        self.out.write_all(b"\n")
    }

    /// The writer underneath, to flush it.
    pub fn get_mut(&mut self) -> &mut W {
        &mut self.out
    }

    fn cell(&mut self, cell: std::fmt::Arguments<'_>) -> io::Result<&mut Self> {
        if std::mem::replace(&mut self.in_row, true) {
            self.out.write_all(b",")?;
        }
        self.out.write_fmt(cell)?;
        Ok(self)
    }
}

/// One cell, quoted by the `csv` crate's core, whose style can differ from cell to cell.
fn quoted(text: &str, style: QuoteStyle) -> Vec<u8> {
    let mut writer = WriterBuilder::new().quote_style(style).build();
    let mut cell = vec![0; 2 * text.len() + 2];
    let (_, _, written) = writer.field(text.as_bytes(), &mut cell);
    let (_, closing) = writer.finish(&mut cell[written..]);
    cell.truncate(written + closing);
    cell
}
