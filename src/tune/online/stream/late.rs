//! Targets that become known only some rows after their own were answered: by a fixed delay, or
//! whenever a row comes again under its id.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::Stream;
use crate::{
    Error, Result,
    hash::{hash, mix},
    tune::{
        online::answers::EarlierAnswer,
        report::{Interval, Trace},
        rows::{RowBuffer, Rows},
    },
};

/// The most targets that may be waiting in either way, as the header of a checkpoint holds the answer
/// to each, and the most inputs of rows that wait for their id.
const MAX_WAITING: usize = 100_000;
const MAX_INPUTS: usize = 1 << 23;
/// The rows under one id that a label with gaps is compared with.
const MOST_COMPARED: usize = 64;
/// The rows that the usual lateness is taken over.
const LATENESS_ROWS: f64 = 64.0;

/// A row that has been answered, and is not yet learned.
#[derive(Clone)]
pub(crate) struct LateRow {
    pub row: RowBuffer,
    pub answer: EarlierAnswer,
    /// The latest targets that were known by then.
    pub last_targets: Vec<Option<f64>>,
}

/// The hashes of a row's id and of its inputs. An id such as a shop's may name many rows.
type Key = (u64, u64);

#[derive(Clone, Default)]
pub(crate) struct LateRows {
    /// Those that the delay holds back, the oldest first.
    pub delayed: VecDeque<LateRow>,
    /// Those that came without their targets, and the same by when they did.
    asked: BTreeMap<Key, LateRow>,
    by_age: BTreeSet<(u64, Key)>,
}

impl LateRows {
    /// Each that came without its targets, with the hash of its id.
    pub fn asked(&self) -> impl Iterator<Item = (u64, &LateRow)> {
        self.asked.iter().map(|(key, row)| (key.0, row))
    }

    /// Beyond the limit, the oldest are forgotten.
    pub fn remember(&mut self, id: u64, late: LateRow) {
        let RowBuffer { inputs, width, outputs, .. } = &late.row;
        let most = (MAX_WAITING / outputs).min(MAX_INPUTS / width);
        let key = (id, hash(0, inputs));
        self.forget(key);
        self.by_age.insert((late.answer.samples, key));
        self.asked.insert(key, late);
        if let Some(&(_, oldest)) = self.by_age.first().filter(|_| self.asked.len() > most) {
            self.forget(oldest);
        }
    }

    /// The row of this id that had these inputs, of which any may be left out.
    fn find(&self, id: u64, inputs: &[f64]) -> Option<(&Key, &LateRow)> {
        let agrees = |(_, late): &(&Key, &LateRow)| {
            inputs.iter().zip(&late.row.inputs).all(|(now, then)| now.is_nan() || now == then)
        };
        let of_id = || self.asked.range((id, 0)..=(id, u64::MAX)).take(MOST_COMPARED);
        self.asked
            .get_key_value(&(id, hash(0, inputs)))
            .or_else(|| of_id().filter(agrees).min_by_key(|(_, late)| late.answer.samples))
    }

    fn forget(&mut self, key: Key) {
        if let Some(late) = self.asked.remove(&key) {
            self.by_age.remove(&(late.answer.samples, key));
        }
    }
}

impl Stream {
    /// Has each row learned only once this many further rows have been answered, as when a target
    /// takes time to become known. Tuning, scores and intervals then rest on those harder answers.
    /// It must be set before the first row, and a resumed stream must be given the same.
    pub fn set_delay(&mut self, rows: usize) -> Result<()> {
        let most = MAX_WAITING / self.layout().targets();
        let refuse = |problem| Err(Error::setting("delay", problem));
        if rows > most {
            return refuse(format!("must be at most {most}, not {rows}"));
        } else if rows == self.log.delay {
            return Ok(());
        } else if self.samples() > 0 {
            return refuse(format!("must stay {}, as the stream began", self.log.delay));
        } else if self.warm_up > 0 && self.is_raw() {
            return refuse("needs `step` here, since the first answers cannot wait for it".into());
        }
        self.log.delay = rows;
        Ok(())
    }

    /// Like [`Stream::answer`], but it remembers each answer under its row's id. When the row comes
    /// again [with its targets](Stream::learn_by_id), it is judged by that answer.
    ///
    /// The latest 100,000 targets may be waiting.
    pub fn ask(&mut self, inputs: &[f64], ids: &[String]) -> Result<Vec<Interval>> {
        let width = self.layout().width();
        require_ids(ids, self.layout().count_inputs(inputs)?)?;
        let answers = self.answer_rows(inputs)?;
        let intervals = answers.iter().flat_map(|it| &it.answers).map(Interval::of).collect();
        if self.regressor().is_some() {
            for ((id, inputs), answer) in ids.iter().zip(inputs.chunks(width)).zip(answers) {
                // Its targets come later.
                let targets = vec![0.0; answer.answers.len()];
                let row = self.layout().shape(Rows::new(inputs, &targets));
                let late = self.late_row(row, answer);
                self.late.remember(hash_of(id), late);
            }
        }
        Ok(intervals)
    }

    /// Whether any of these rows must be taken singly.
    pub(super) fn has_late_rows(&self, ids: &[String]) -> bool {
        self.log.delay > 0 || !(ids.is_empty() || self.late.asked.is_empty())
    }

    /// Answers one row unless it has been, and learns the one whose time has come.
    pub(super) fn learn_late(&mut self, row: Rows<'_>, id: Option<&String>) -> Result<Trace> {
        let asked = id.and_then(|id| self.late.find(hash_of(id), row.inputs));
        let (key, late) = match asked {
            Some((&key, asked)) => {
                let row = Rows { inputs: &asked.row.inputs, ..row }.to_buffer();
                (Some(key), LateRow { row, ..asked.clone() })
            }
            None if self.log.delay == 0 => return self.learn_now(row, None),
            None => {
                self.go_live()?;
                let answer = self.answer_rows(row.inputs)?.swap_remove(0);
                (None, self.late_row(row, answer))
            }
        };
        let mut trace =
            Trace::of(self.samples() + 1, row.targets.to_vec(), late.answer.predictions());
        if self.log.level.is_some() {
            trace
                .half_widths
                .extend(late.answer.answers.iter().map(|it| it.half_width.unwrap_or(f64::NAN)));
        }
        self.late.delayed.push_back(late);
        if self.late.delayed.len() > self.log.delay {
            self.learn_oldest().inspect_err(|_| drop(self.late.delayed.pop_back()))?;
        }
        if let Some(key) = key {
            self.late.forget(key);
        }
        Ok(trace)
    }

    /// Says whether any row was waiting.
    pub(super) fn learn_oldest(&mut self) -> Result<bool> {
        let Some(oldest) = self.late.delayed.pop_front() else { return Ok(false) };
        let samples = self.regressor().map_or(0, |regressor| regressor.samples());
        if let Err(error) = self.learn_now(oldest.row.rows(), Some(&oldest)) {
            self.late.delayed.push_front(oldest);
            return Err(error);
        }
        if self.log.delay == 0 {
            let lateness = samples.saturating_sub(oldest.answer.samples) as f64;
            self.log.lateness += (lateness - self.log.lateness) / LATENESS_ROWS;
        }
        Ok(true)
    }

    /// How many rows after its answer a row is usually learned.
    pub(super) fn lateness(&self) -> usize {
        self.log.delay.max(self.log.lateness.round() as usize).min(MAX_WAITING)
    }

    fn late_row(&self, row: Rows<'_>, answer: EarlierAnswer) -> LateRow {
        LateRow {
            row: row.to_buffer(),
            answer,
            last_targets: self.log.metrics.last_targets.clone(),
        }
    }
}

pub(super) fn require_ids(ids: &[String], rows: usize) -> Result<()> {
    let problem = || Error::Input(format!("{rows} rows need {rows} ids, not {}", ids.len()));
    (ids.len() == rows).then_some(()).ok_or_else(problem)
}

fn hash_of(id: &str) -> u64 {
    id.trim().bytes().fold(0, |state, byte| mix(state, byte.into()))
}
