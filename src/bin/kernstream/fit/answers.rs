//! A line for each row of the input as it arrives, with the columns of `predict`.

use std::{io::Write, path::Path};

use kernstream::{Result, job::Replies, tune::Layout};

use super::journal::Journal;
use crate::{
    console::Console,
    predict::{AnswerArgs, numbers},
};

pub struct AnswersFile<'a> {
    journal: Journal,
    args: &'a AnswerArgs,
    targets: usize,
}

impl<'a> AnswersFile<'a> {
    pub fn open(
        path: &Path,
        args: &'a AnswerArgs,
        layout: &Layout,
        is_resumed: bool,
        console: &Console,
    ) -> Result<Self> {
        let columns = layout.columns()?;
        let header = |out: &mut dyn Write| args.write_header(out, columns.targets());
        let journal = Journal::open(path, header, |_, before| before + 1, is_resumed, console)?;
        journal.require_own_header()?;
        Ok(Self { journal, args, targets: layout.targets() })
    }

    pub fn write(&mut self, replies: &Replies, console: &Console) -> Result<()> {
        let answers = replies.answers.iter().map(numbers);
        self.journal.write(replies.first, console, |out| {
            self.args.write_rows(out, &replies.ids, answers, self.targets)
        })
    }
}
