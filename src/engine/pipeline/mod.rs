//! The one way in which rows reach an engine.

mod pace;
pub(super) mod runner;
mod study;

use std::collections::VecDeque;

use super::{Feed, Runner};
use crate::Result;

/// Rows on their way through an engine: a GPU works ahead on all of them, while the host confirms the
/// oldest. A caller [fills](Self::fill) it and has its [`Runner`] confirm the oldest feed, in turn.
#[derive(Clone, Default)]
pub(crate) struct Pipeline<'a> {
    pub(super) queue: VecDeque<Feed<'a>>,
}

/// What the next feed would follow, and how long it should be.
#[derive(Clone, Copy)]
pub(crate) struct Demand {
    /// The rows that are under way.
    pub waiting: usize,
    pub rows: usize,
}

impl<'a> Pipeline<'a> {
    /// One that holds just this feed, however long it is.
    pub fn of(feed: Feed<'a>) -> Self {
        Self { queue: VecDeque::from([feed]) }
    }

    /// Takes feeds from `source` until the engine has enough to do, and tells whether it has.
    /// The source gives `None` when it has no more for now.
    pub fn fill(
        &mut self,
        runner: &Runner,
        mut source: impl FnMut(Demand) -> Result<Option<Feed<'a>>>,
    ) -> Result<bool> {
        while self.queue.len() < runner.queue_len() {
            let Some(feed) = source(self.demand(runner))? else { return Ok(false) };
            self.queue.push_back(feed);
        }
        Ok(true)
    }

    pub fn demand(&self, runner: &Runner) -> Demand {
        let waiting = self.waiting();
        Demand { waiting, rows: runner.feed_len(waiting) }
    }

    /// The rows that are under way.
    pub fn waiting(&self) -> usize {
        self.queue.iter().map(Feed::len).sum()
    }

    /// The feed that will be confirmed next.
    pub fn oldest(&self) -> Option<&Feed<'a>> {
        self.queue.front()
    }
}
