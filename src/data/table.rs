//! A file as named columns, whose first rows can be looked at before they are read.

use std::{
    collections::{HashSet, VecDeque},
    ops::ControlFlow,
    path::PathBuf,
};

use super::{
    Notice, Options, Source,
    field::Field,
    format::{self, Block, Expected, Format, Record, Step},
    invalid, list, quote,
    spelling::Spelling,
};
use crate::{Result, Schema, schema::Names};

/// The most memory that a stream's rows may take while they wait for a survey to end.
const MAX_HELD: usize = 32 << 20;

pub struct Table {
    /// A distinct name for each column.
    pub names: Vec<String>,
    /// The header as it was written.
    pub header: Option<Vec<String>>,
    pub semicolons: bool,
    pub options: Options,
    pub notices: Vec<Notice>,
    rows: Box<dyn Format>,
    /// A stream's rows that have been looked at but not read.
    held: VecDeque<Record>,
    ended: bool,
    /// What it takes to open a file again; `None` for a stream.
    file: Option<(PathBuf, Option<Schema>)>,
}

impl Table {
    pub fn open(source: Source, options: &Options, schema: Option<&Schema>) -> Result<Self> {
        let file = (!source.is_stream()).then(|| (source.name().into(), schema.cloned()));
        let mut opened = format::open(source, Expected { options, schema })?;
        Ok(Self {
            names: distinct_names(opened.header.as_deref(), opened.width),
            header: opened.header,
            semicolons: opened.semicolons,
            options: options.clone(),
            notices: opened.rows.take_notices(),
            rows: opened.rows,
            held: VecDeque::new(),
            ended: false,
            file,
        })
    }

    pub fn is_stream(&self) -> bool {
        self.file.is_none()
    }

    /// Shows `visit` the rows from the first until it has seen enough, and leaves them unread.
    pub fn preview(
        &mut self,
        mut visit: impl FnMut(&Record) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut record = Record::default();
        if let Some((path, schema)) = &self.file {
            let expected = Expected { options: &self.options, schema: schema.as_ref() };
            let mut rows = format::open(Source::path(path), expected)?.rows;
            while next_filled(&mut *rows, &mut record)? && visit(&record)?.is_continue() {}
            return Ok(());
        }
        let mut size = 0;
        for index in 0.. {
            while index == self.held.len() && !self.ended {
                match self.rows.step(&mut record)? {
                    Step::Row => self.held.push_back(record.clone()),
                    Step::Nothing => {}
                    Step::End => self.ended = true,
                }
            }
            let Some(record) = self.held.get(index) else { break };
            size += record.size() + size_of::<Record>();
            if (!record.is_blank() && visit(record)?.is_break()) || size > MAX_HELD {
                break;
            }
        }
        Ok(())
    }

    pub fn step(&mut self, record: &mut Record) -> Result<Step> {
        match self.held.pop_front() {
            Some(held) => *record = held,
            None if self.ended => return Ok(Step::End),
            None => return self.rows.step(record),
        }
        Ok(Step::Row)
    }

    /// Whether `step` would return without waiting for input.
    pub fn is_ready(&mut self) -> bool {
        !self.is_stream() || !self.held.is_empty() || self.ended || self.rows.is_ready()
    }

    pub fn rows_hint(&self) -> Option<u64> {
        self.rows.rows_hint()
    }

    /// Up to `most` of an array's next rows, if any have arrived. They are left unread.
    pub fn block(&self, most: usize) -> Option<Block<'_>> {
        self.rows.block(most).filter(|_| self.held.is_empty())
    }

    /// Passes over the rows of a block.
    pub fn pass(&mut self, rows: usize) {
        self.rows.pass(rows);
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        self.notices.extend(self.rows.take_notices());
        std::mem::take(&mut self.notices)
    }

    pub fn assume(&mut self, text: impl Into<String>) {
        self.notices.push(Notice::Assumed(text.into()));
    }

    pub fn leave_out(&mut self, columns: &[usize], reason: &'static str) {
        if !columns.is_empty() {
            self.notices.push(Notice::LeftOut { columns: self.names_of(columns), reason });
        }
    }

    pub fn names_of(&self, columns: &[usize]) -> Vec<String> {
        columns.iter().map(|&column| self.names[column].clone()).collect()
    }

    pub fn lookup(&self) -> Names {
        Names::new(self.names.iter().map(String::as_str))
    }

    /// A reader of one column, which learns its decimal mark as it goes.
    pub fn field(&self, index: usize) -> Field {
        Field {
            index,
            name: self.names[index].clone(),
            mark: self.options.decimal,
            spelling: Spelling::new(&self.options),
            strict: self.options.strict,
            remedy: "correct it, or mark it as missing with --missing",
        }
    }

    /// The columns that the values of the option `flag` choose, each once.
    pub fn select(&self, flag: &str, choices: &[String]) -> Result<Vec<usize>> {
        let (lookup, width) = (self.lookup(), self.names.len());
        let one = |choice: &str| {
            lookup.find(choice.trim()).or_else(|| match choice.trim().parse::<isize>().ok()? {
                position @ 1.. => Some(position as usize - 1).filter(|&index| index < width),
                0 => None,
                from_end => width.checked_sub(from_end.unsigned_abs()),
            })
        };
        let range = |choice: &str| {
            let (first, last) = choice.split_once("..")?;
            let (first, last) = (one(first)?, one(last)?);
            Some(first.min(last)..=first.max(last))
        };
        let part = |choice: &str| one(choice).map(|index| index..=index).or_else(|| range(choice));
        let mut chosen = Vec::new();
        for choice in choices {
            // A comma parts a list, unless it is within a column's name.
            let parts: Vec<_> = if part(choice).is_some() {
                vec![choice.as_str()]
            } else {
                choice.split(',').collect()
            };
            for choice in parts {
                chosen.extend(part(choice).ok_or_else(|| {
                    let (choice, names) = (quote(choice), list(&self.names));
                    invalid(format!("--{flag}: there is no column {choice} among {names}"))
                })?);
            }
        }
        let mut seen = HashSet::new();
        chosen.retain(|&column| seen.insert(column));
        Ok(chosen)
    }

    /// The one column that the value of the option `flag` chooses.
    pub fn select_one(&self, flag: &str, choice: &String) -> Result<usize> {
        match self.select(flag, std::slice::from_ref(choice))?[..] {
            [column] => Ok(column),
            _ => Err(invalid(format!("--{flag}: {} is more than one column", quote(choice)))),
        }
    }
}

fn next_filled(rows: &mut dyn Format, record: &mut Record) -> Result<bool> {
    loop {
        match rows.step(record)? {
            Step::Row if !record.is_blank() => return Ok(true),
            Step::End => return Ok(false),
            _ => {}
        }
    }
}

/// Calls a nameless column `column3`, and the second `x` "x (2)".
fn distinct_names(header: Option<&[String]>, width: usize) -> Vec<String> {
    let mut uses = std::collections::HashMap::new();
    let name = |index: usize| {
        let written = header.map(|header| header[index].clone()).filter(|name| !name.is_empty());
        let mut name = written.unwrap_or_else(|| format!("column{}", index + 1));
        loop {
            let count = *uses.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
            if count == 1 {
                return name;
            }
            name = format!("{name} ({count})");
        }
    };
    (0..width).map(name).collect()
}
