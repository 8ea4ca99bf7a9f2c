//! A line for each row of the input as it arrives, with the columns of `predict`.

use std::io::Write;

use kernstream::{
    Result,
    job::{Checkpoints, Replies},
    output::OutputFile,
    tune::Layout,
};

use super::journal::{EarlierRows, Journal, Numbering};
use crate::{
    console::Console,
    predict::{AnswerArgs, numbers},
};

pub struct AnswersFile<'a> {
    pub journal: Journal<'a>,
    args: &'a AnswerArgs,
    targets: usize,
}

impl<'a> AnswersFile<'a> {
    pub fn open(
        file: Option<&'a OutputFile>,
        args: &'a AnswerArgs,
        layout: &Layout,
        earlier: EarlierRows,
        checkpoints: &'a Checkpoints,
    ) -> Result<Self> {
        let columns = layout.columns()?;
        let header = |out: &mut dyn Write| args.write_header(out, columns.targets());
        let journal = Journal::open(file, header, Numbering::Counted(checkpoints), earlier)?;
        Ok(Self { journal, args, targets: layout.targets() })
    }

    pub fn write(&mut self, replies: &Replies, console: &Console) -> Result<()> {
        let answers = replies.answers.iter().map(numbers);
        self.journal.write(replies.first, console, |out| {
            self.args.write_rows(out, &replies.ids, answers, self.targets)
        })
    }
}
