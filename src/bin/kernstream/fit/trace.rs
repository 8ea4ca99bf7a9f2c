//! The prediction made before each sample, as CSV.

use std::io::Write;

use kernstream::{
    Result,
    data::CsvWriter,
    output::OutputFile,
    tune::{Layout, Trace},
};

use super::journal::{EarlierRows, Journal, Numbering};
use crate::{console::Console, files};

pub struct TraceFile<'a> {
    pub journal: Journal<'a>,
    targets: usize,
}

impl<'a> TraceFile<'a> {
    pub fn open(
        file: Option<&'a OutputFile>,
        layout: &Layout,
        earlier: EarlierRows,
    ) -> Result<Self> {
        let columns = files::per_target(&["target", "prediction"], layout.columns()?.targets());
        let header = |out: &mut dyn Write| {
            let mut csv = CsvWriter::new(out);
            csv.text("t")?;
            columns.iter().try_for_each(|name| csv.text(name).map(drop))?;
            csv.end_row()
        };
        let journal = Journal::open(file, header, Numbering::FirstCell, earlier)?;
        Ok(Self { journal, targets: layout.targets() })
    }

    pub fn write(&mut self, trace: &Trace, console: &Console) -> Result<()> {
        let rows = trace.targets.chunks(self.targets).zip(trace.predictions.chunks(self.targets));
        self.journal.write(trace.first, console, |out| {
            let mut csv = CsvWriter::new(out);
            for (t, (targets, predictions)) in (trace.first..).zip(rows) {
                csv.number(t as f64)?;
                for (&target, &prediction) in targets.iter().zip(predictions) {
                    csv.number(target)?.number(prediction)?;
                }
                csv.end_row()?;
            }
            Ok(())
        })
    }
}
