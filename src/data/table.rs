//! A file as named columns, whose first rows can be looked at before they are read.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    ops::ControlFlow,
};

use super::{
    DecimalMark, Notice, Options, Source,
    field::Field,
    format::{self, Declared, Expectations, Format, Medium, NumericBlock, ReadStep, Record},
    invalid, list, quote,
    spelling::Spelling,
};
use crate::{
    Error, Result, Schema,
    schema::{DateOrder, Names, fold},
};

/// The most memory that a stream's rows may take while they wait for a survey to end.
const MAX_HELD: usize = 32 << 20;

/// What reading has found out about how a table is written, for a model to remember.
#[derive(Default)]
pub struct Conventions {
    pub has_units: bool,
    pub has_decimal_comma: bool,
    pub date_orders: BTreeMap<String, Vec<DateOrder>>,
}

pub struct Table {
    /// A distinct name for each column.
    pub names: Vec<String>,
    /// The header as it was written.
    pub header: Option<Vec<String>>,
    pub semicolons: bool,
    pub medium: Medium,
    pub declared: Vec<Declared>,
    /// The mark that the model was trained with, for numbers that leave it in doubt.
    pub remembered_mark: Option<DecimalMark>,
    /// The orders of its dates, by folded name. They hold whatever this table shows.
    remembered_orders: BTreeMap<String, Vec<DateOrder>>,
    pub found: Conventions,
    pub options: Options,
    pub notices: Vec<Notice>,
    rows: Box<dyn Format>,
    is_used: Vec<bool>,
    /// A stream's rows that have been looked at but not read, or what is wrong with them.
    held: VecDeque<Result<Record, String>>,
    ended: bool,
    /// What it takes to open a file again; `None` for a stream.
    file: Option<(Source, Option<Schema>)>,
}

impl Table {
    pub fn open(source: Source, options: &Options, schema: Option<&Schema>) -> Result<Self> {
        let file = source.again().map(|source| (source, schema.cloned()));
        let mut opened = format::open(source, Expectations { options, schema })?;
        let comma = schema.and_then(|schema| schema.origin.decimal_comma);
        let mark = |comma| if comma { DecimalMark::Comma } else { DecimalMark::Point };
        let orders = schema.iter().flat_map(|schema| &schema.origin.date_orders);
        Ok(Self {
            remembered_orders: orders.map(|(name, orders)| (fold(name), orders.clone())).collect(),
            found: Conventions { has_units: opened.has_units, ..Conventions::default() },
            names: distinct_names(opened.header.as_deref(), opened.width),
            header: opened.header,
            semicolons: opened.semicolons,
            medium: opened.medium,
            declared: opened.declared,
            remembered_mark: comma.map(mark).filter(|_| opened.medium == Medium::Text),
            is_used: vec![true; opened.width],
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

    /// Says, before any row is read, which columns will be looked at besides ids and groups.
    pub fn use_only(&mut self, columns: &[usize]) -> Result<()> {
        self.is_used.fill(false);
        for column in columns.iter().copied().chain(self.id_column()?).chain(self.group_column()?) {
            if let Declared::Unreadable(reason) = self.declared[column] {
                let name = quote(&self.names[column]);
                return Err(invalid(format!("the column {name} cannot be used: it {reason}")));
            }
            self.is_used[column] = true;
        }
        self.rows.use_only(&self.is_used);
        Ok(())
    }

    pub fn id_column(&self) -> Result<Option<usize>> {
        self.options.id.as_ref().map(|id| self.select_one("id", id)).transpose()
    }

    pub fn group_column(&self) -> Result<Option<usize>> {
        self.options.group.as_ref().map(|group| self.select_one("group", group)).transpose()
    }

    /// Whether rows may follow that nobody has seen yet.
    pub fn may_grow(&self) -> bool {
        self.is_stream() || self.options.continues
    }

    /// Whether a column that has had no value is kept, in case it starts late.
    pub fn awaits_columns(&self) -> bool {
        self.may_grow() && self.options.coded && self.options.keeps_gaps
    }

    /// Shows `visit` the rows from the first until it has seen enough, and leaves them unread.
    pub fn preview(&mut self, visit: impl FnMut(&Record) -> Result<ControlFlow<()>>) -> Result<()> {
        let Some((Some(source), schema)) =
            self.file.as_ref().map(|(it, schema)| (it.again(), schema))
        else {
            return self.preview_stream(visit);
        };
        let opened =
            format::open(source, Expectations { options: &self.options, schema: schema.as_ref() })?;
        if opened.width != self.names.len() {
            return Err(invalid("the file changed while it was being read"));
        }
        self.preview_file(opened.rows, visit)
    }

    fn preview_file(
        &self,
        mut rows: Box<dyn Format>,
        mut visit: impl FnMut(&Record) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        rows.use_only(&self.is_used);
        let mut record = Record::default();
        loop {
            match rows.step(&mut record)? {
                ReadStep::Row if !record.is_blank() && visit(&record)?.is_break() => return Ok(()),
                ReadStep::Bad(problem) if !self.options.skips_bad_rows() => {
                    return Err(invalid(problem));
                }
                ReadStep::End => return Ok(()),
                _ => {}
            }
        }
    }

    fn preview_stream(
        &mut self,
        mut visit: impl FnMut(&Record) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut record = Record::default();
        let mut size = 0;
        for index in 0.. {
            while index == self.held.len() && !self.ended {
                match self.rows.step(&mut record)? {
                    ReadStep::Row => self.held.push_back(Ok(record.clone())),
                    ReadStep::Bad(problem) if self.options.skips_bad_rows() => {
                        self.held.push_back(Err(problem))
                    }
                    ReadStep::Bad(problem) => return Err(invalid(problem)),
                    ReadStep::Nothing => {}
                    ReadStep::End => self.ended = true,
                }
            }
            let Some(row) = self.held.get(index) else { break };
            size += row.as_ref().map_or_else(String::len, Record::size) + size_of::<Record>();
            match row {
                Ok(record) if !record.is_blank() && visit(record)?.is_break() => break,
                _ if size > MAX_HELD => break,
                _ => {}
            }
        }
        Ok(())
    }

    pub fn step(&mut self, record: &mut Record) -> Result<ReadStep> {
        match self.held.pop_front() {
            Some(Ok(held)) => *record = held,
            Some(Err(problem)) => return Ok(ReadStep::Bad(problem)),
            None if self.ended => return Ok(ReadStep::End),
            None => return self.rows.step(record),
        }
        Ok(ReadStep::Row)
    }

    /// Whether `step` would return without waiting for input.
    pub fn is_ready(&mut self) -> bool {
        !self.is_stream() || !self.held.is_empty() || self.ended || self.rows.is_ready()
    }

    /// Whether this record is a stream's last, and has no line end.
    pub fn is_cut(&self, record: &Record) -> bool {
        record.is_unterminated && self.is_stream()
    }

    pub fn rows_hint(&self) -> Option<u64> {
        self.rows.rows_hint()
    }

    /// Up to `most` of the next rows of an array or a frame, if any have arrived. They stay unread.
    pub fn block(&self, most: usize) -> Option<NumericBlock<'_>> {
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

    pub fn spelling(&self) -> Spelling {
        Spelling::of(&self.options, self.medium)
    }

    /// A reader of one column, which learns its decimal mark as it goes.
    pub fn field(&self, index: usize) -> Field {
        let name = &self.names[index];
        let mut spelling = self.spelling();
        let orders = self.remembered_orders.get(&fold(name)).or(self.found.date_orders.get(name));
        if let Some(orders) = orders.filter(|_| self.options.date_format.is_none()) {
            spelling.date_orders.clone_from(orders);
        }
        Field {
            index,
            name: name.clone(),
            mark: self.options.decimal,
            mark_shown_at: None,
            spelling,
            strict: self.options.strict,
            remedy: "correct it, or mark it as missing with `missing`",
        }
    }

    /// The columns that the values of `setting` choose, each once.
    pub fn select(&self, setting: &'static str, choices: &[String]) -> Result<Vec<usize>> {
        let lookup = self.lookup();
        let width = self.names.len();
        let one = |choice: &str| {
            lookup.find(choice.trim()).or_else(|| match choice.trim().parse::<isize>().ok()? {
                position @ 1.. => Some(position as usize - 1).filter(|&index| index < width),
                0 => None,
                from_end => width.checked_sub(from_end.unsigned_abs()),
            })
        };
        let range = |choice: &str| {
            let (first, last) = choice.split_once("..")?;
            let first = one(first)?;
            let last = one(last)?;
            Some(first.min(last)..=first.max(last))
        };
        let items = |choice: &str| {
            let first = lookup.find(&format::list_item(choice.trim(), 0))?;
            let list = format::list_of(&self.names[first]);
            let items = self.names[first..].iter().take_while(|it| format::list_of(it) == list);
            Some(first..=first + items.count().checked_sub(1)?)
        };
        let part = |choice: &str| {
            one(choice)
                .map(|index| index..=index)
                .or_else(|| range(choice))
                .or_else(|| items(choice))
        };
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
                    let choice = quote(choice);
                    let names = list(&self.names);
                    Error::setting(setting, format!("there is no column {choice} among {names}"))
                })?);
            }
        }
        let mut seen = HashSet::new();
        chosen.retain(|&column| seen.insert(column));
        Ok(chosen)
    }

    /// The one column that the value of `setting` chooses.
    pub fn select_one(&self, setting: &'static str, choice: &String) -> Result<usize> {
        match self.select(setting, std::slice::from_ref(choice))?[..] {
            [column] => Ok(column),
            _ => Err(Error::setting(setting, format!("{} is more than one column", quote(choice)))),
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
