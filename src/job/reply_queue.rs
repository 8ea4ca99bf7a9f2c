//! Puts the answers to a stream's rows back in the order of its input.

use std::collections::VecDeque;

use super::Replies;
use crate::tune::{Interval, Trace};

/// Rows without a target are answered at once, and those with one when the engine has got to them.
pub(super) struct ReplyQueue {
    outputs: usize,
    /// After resuming: the samples that have been answered, and are yet to be read again.
    pub answered: u64,
    /// The rows of the input before those that wait.
    done: u64,
    /// Each waiting row's id, and its answers if it has no target.
    rows: VecDeque<(Option<String>, Option<Vec<Interval>>)>,
}

impl ReplyQueue {
    pub fn new(outputs: usize, answered: u64) -> Self {
        Self { outputs, answered, done: 0, rows: VecDeque::new() }
    }

    /// Takes the next rows, which have targets.
    pub fn expect(&mut self, rows: usize, ids: &[String]) {
        let known = self.answered.min(rows as u64);
        self.answered -= known;
        self.done += known;
        self.rows.extend((known as usize..rows).map(|row| (ids.get(row).cloned(), None)));
    }

    /// Passes over rows without targets that were answered before resuming.
    pub fn pass(&mut self, rows: usize) {
        self.done += rows as u64;
    }

    /// Takes the next rows, which have no targets.
    pub fn add(&mut self, answers: &[Interval], ids: &[String]) {
        let rows = answers.chunks(self.outputs).enumerate();
        self.rows
            .extend(rows.map(|(row, answers)| (ids.get(row).cloned(), Some(answers.to_vec()))));
    }

    /// The rows that are ready, now that these samples are.
    pub fn replies(&mut self, trace: &Trace) -> Replies {
        let samples = Interval::all(&trace.predictions, &trace.half_widths);
        let mut samples = samples.chunks(self.outputs);
        let mut replies = Replies { first: self.done + 1, ids: Vec::new(), answers: Vec::new() };
        while let Some((id, own)) = self.rows.front_mut()
            && let Some(answers) = own.as_deref().or_else(|| samples.next())
        {
            replies.ids.extend(id.take());
            replies.answers.extend_from_slice(answers);
            self.rows.pop_front();
            self.done += 1;
        }
        replies
    }
}
