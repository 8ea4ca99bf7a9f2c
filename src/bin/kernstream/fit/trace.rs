//! The prediction made before each sample, as CSV.

use std::{io::Write, path::Path};

use kernstream::{
    Result,
    data::CsvWriter,
    tune::{Layout, Trace},
};

use super::journal::Journal;
use crate::{console::Console, files};

pub struct TraceFile {
    journal: Journal,
    targets: usize,
}

impl TraceFile {
    pub fn open(path: &Path, layout: &Layout, is_resumed: bool, console: &Console) -> Result<Self> {
        let columns = files::per_target(&["target", "prediction"], layout.columns()?.targets());
        let header = |out: &mut dyn Write| {
            let mut csv = CsvWriter::new(out);
            csv.text("t")?;
            columns.iter().try_for_each(|name| csv.text(name).map(drop))?;
            csv.end_row()
        };
        let journal = Journal::open(path, header, sample_of, is_resumed, console)?;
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

fn sample_of(record: &[u8], before: u64) -> u64 {
    let text = String::from_utf8_lossy(record);
    text.split(',').next().and_then(|t| t.parse().ok()).unwrap_or(before)
}
