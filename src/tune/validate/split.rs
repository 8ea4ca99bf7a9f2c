//! Seeded orders of rows, and which rows are held out.

use std::collections::{HashMap, HashSet};

use super::near_duplicates::near_duplicates;
use crate::{
    Error, Notice, Result,
    hash::hash,
    tune::{layout::Layout, rows::Rows, settings::Settings, stats::RandomUse},
};

/// A fold is this part of the rows, up to [`MAX_FOLD`] of them.
const PARTS: usize = 6;
const MAX_FOLD: usize = 3000;
/// Further folds are used until about this many rows are held out.
const ENOUGH_HELD_OUT: usize = 1500;
/// With fewer rows than this, none is withheld.
const MIN_TO_WITHHOLD: usize = 120;

/// The order of a pass, counted from 0. One fixed order converges far more slowly than fresh ones.
pub(crate) fn learning_order(settings: &Settings, pass: usize, len: usize) -> Vec<usize> {
    if settings.shuffles() {
        RandomUse::Pass(pass).permutation(settings.seed, len)
    } else {
        (0..len).collect()
    }
}

/// The rows that settings are chosen on, in a random order, so that any prefix is a fair sample.
///
/// In a file that repeats itself, a copy would give away the answer for a row that is held out, so
/// copies and near-duplicates are left out. The user's groups stay, each within one part of the
/// rows.
#[derive(Default)]
pub(crate) struct TuningSample {
    pub rows: Vec<usize>,
    /// Each copy, and the place in `rows` of its original.
    copies: Vec<(usize, usize)>,
    copies_are_near: bool,
    groups: Option<Groups>,
}

struct Groups {
    /// Each row's group, numbered from 0, and each group's part.
    of_row: Vec<usize>,
    parts: Vec<u8>,
}

impl Groups {
    /// Each group in turn joins the part with the fewest rows.
    fn new(labels: &[u64], order: &[usize]) -> Result<Self> {
        let mut numbers = HashMap::new();
        let mut sizes = Vec::new();
        for &row in order {
            let number = *numbers.entry(labels[row]).or_insert(sizes.len());
            sizes.resize(sizes.len().max(number + 1), 0);
            sizes[number] += 1;
        }
        if sizes.len() < 2 {
            return Err(Error::setting("group", "all rows are in one, so none can be held out"));
        }
        let mut filled = [0; PARTS];
        let join = |size: usize| {
            let part = (0..PARTS).min_by_key(|&part| filled[part]).unwrap_or(0);
            filled[part] += size;
            part as u8
        };
        // A group whose rows all weigh nothing may go anywhere.
        let of_row = labels.iter().map(|label| numbers.get(label).copied().unwrap_or(0)).collect();
        Ok(Self { of_row, parts: sizes.into_iter().map(join).collect() })
    }

    fn part(&self, row: usize) -> u8 {
        self.parts[self.of_row[row]]
    }
}

impl TuningSample {
    pub fn new(layout: &Layout, data: Rows<'_>, seed: u64) -> Result<Self> {
        let mut order = RandomUse::TuningSample.permutation(seed, data.len());
        order.retain(|&row| data.weight(row) > 0.0);
        if let Some(labels) = data.groups.filter(|_| !order.is_empty()) {
            let groups = Some(Groups::new(labels, &order)?);
            return Ok(Self { rows: order, groups, ..Self::default() });
        }
        let mut inputs = HashSet::new();
        let mut firsts = HashMap::new();
        let first_alike = |(place, &row): (usize, &usize)| {
            let input = hash(0, data.input(row));
            inputs.insert(input);
            *firsts.entry(hash(input, data.target(row))).or_insert(place)
        };
        let exact: Vec<usize> = order.iter().enumerate().map(first_alike).collect();
        // A few copies are a trait of the source, which new rows will share. So are any number where
        // one input often has several targets: equal rows are then fresh draws that happen to agree.
        let are_few = 3 * (order.len() - firsts.len()) < order.len();
        let is_discrete = 4 * inputs.len() < 3 * firsts.len();
        if !are_few && !is_discrete {
            return Ok(Self::without_copies(&order, &exact));
        }
        Ok(match (!is_discrete).then(|| near_duplicates(layout, data, &order)).flatten() {
            Some(near) => Self { copies_are_near: true, ..Self::without_copies(&order, &near) },
            None => Self { rows: order, ..Self::default() },
        })
    }

    /// `firsts` has, for each row, the place in `order` of the first that is like it.
    fn without_copies(order: &[usize], firsts: &[usize]) -> Self {
        let mut sample = Self::default();
        let mut places = vec![0; order.len()];
        for (index, (&row, &first)) in order.iter().zip(firsts).enumerate() {
            if first == index {
                places[index] = sample.rows.len();
                sample.rows.push(row);
            } else {
                sample.copies.push((row, places[first]));
            }
        }
        sample
    }

    pub fn notice(&self) -> Option<Notice> {
        self.copies_are_near.then_some(Notice::NearDuplicates { count: self.copies.len() })
    }

    /// The first `count` rows, or all of them.
    pub fn first(&self, count: usize) -> &[usize] {
        &self.rows[..count.min(self.rows.len())]
    }

    /// Whether the first fold has no say in the encoding and the distance, for the sake of the
    /// intervals.
    pub fn withholds(&self) -> bool {
        self.rows.len() >= MIN_TO_WITHHOLD
    }

    /// The rows that are not withheld.
    pub fn seen(&self) -> Vec<usize> {
        match &self.groups {
            _ if !self.withholds() => self.rows.clone(),
            Some(groups) => self.rows.iter().copied().filter(|&it| groups.part(it) > 0).collect(),
            None => self.rows[Folds::size(self.rows.len())..].to_vec(),
        }
    }

    /// How many of the held-out rows, from the first, are withheld.
    pub fn unseen(&self) -> usize {
        match &self.groups {
            Some(_) => (self.rows.len() - self.seen().len()).min(MAX_FOLD),
            None => Folds::size(self.rows.len()),
        }
    }

    /// Each row's group, if the user gave them.
    pub fn groups(&self) -> Option<&[usize]> {
        self.groups.as_ref().map(|groups| &groups.of_row[..])
    }

    /// One row of each group, or else all rows.
    pub fn representatives(&self) -> impl Iterator<Item = usize> {
        let mut met = HashSet::new();
        let is_first =
            move |&row: &usize| self.groups().is_none_or(|groups| met.insert(groups[row]));
        self.rows.iter().copied().filter(is_first)
    }

    /// All `len` rows, in sets that must not see each other's targets. Those that are held out come
    /// last, so that they tell the others nothing and see about as much as a new row will.
    pub fn families(&self, len: usize) -> Vec<Vec<usize>> {
        let mut families: Vec<Vec<usize>> = self.rows.iter().map(|&row| vec![row]).collect();
        self.copies.iter().for_each(|&(row, place)| families[place].push(row));
        if let Some(groups) = &self.groups {
            families = vec![Vec::new(); groups.parts.len()];
            self.rows.iter().for_each(|&row| families[groups.of_row[row]].push(row));
            families.sort_by_key(|family| groups.part(family[0]));
        }
        families.reverse();
        let mut is_left = vec![true; len];
        families.iter().flatten().for_each(|&row| is_left[row] = false);
        families.extend((0..len).filter(|&row| is_left[row]).map(|row| vec![row]));
        families
    }

    /// Whether held-out error means anything. A lone row that was centred with the others is minus
    /// their sum, so a line through all of them would predict it exactly.
    pub fn can_hold_out(&self, width: usize) -> bool {
        self.rows.len() > PARTS.min(width + 1)
    }

    /// Folds of the first `count` rows, by their places among those.
    pub fn folds_of_first(&self, count: usize) -> Folds {
        let rows = self.first(count);
        match &self.groups {
            Some(groups) => Folds::of_parts(rows.iter().map(|&row| groups.part(row)).collect()),
            None => Folds::leading(rows.len()),
        }
    }

    /// Folds of the whole data set. A copy goes with its original.
    pub fn folds(&self, data: Rows<'_>) -> Folds {
        if !self.can_hold_out(data.width) {
            return Folds::none();
        }
        let by_place = self.folds_of_first(self.rows.len());
        let mut of_row = vec![None; data.len()];
        for (row, place) in self.rows.iter().copied().zip(0..).chain(self.copies.iter().copied()) {
            of_row[row] = by_place.of_row[place];
        }
        let rows_at = |places: &Vec<usize>| places.iter().map(|&place| self.rows[place]).collect();
        Folds { held_out: by_place.held_out.iter().map(rows_at).collect(), of_row }
    }
}

/// Disjoint sets of rows, each of which one lane never learns.
pub(crate) struct Folds {
    /// The rows that each fold is scored on.
    pub held_out: Vec<Vec<usize>>,
    of_row: Vec<Option<u8>>,
}

impl Folds {
    pub fn none() -> Self {
        Self { held_out: Vec::new(), of_row: Vec::new() }
    }

    /// Folds at the start of `len` rows that are already in a random order.
    fn leading(len: usize) -> Self {
        let size = Self::size(len);
        let count = Self::count(len);
        let held_out = (0..count).map(|fold| (fold * size..len.min((fold + 1) * size)).collect());
        let of_row = (0..len).map(|row| (row / size < count).then_some((row / size) as u8));
        Self { held_out: held_out.collect(), of_row: of_row.collect() }
    }

    /// Folds of rows that belong to these parts. A large part is scored on its first rows.
    fn of_parts(parts: Vec<u8>) -> Self {
        let rows_of =
            |part| (0..parts.len()).filter(|&row| parts[row] == part).take(MAX_FOLD).collect();
        let mut folds = Self { held_out: Vec::new(), of_row: vec![None; parts.len()] };
        let filled = (0..PARTS as u8).filter(|part| parts.contains(part));
        for (fold, part) in (0..).zip(filled.take(Self::count(parts.len()))) {
            folds.held_out.push(rows_of(part));
            let members = folds.of_row.iter_mut().zip(&parts).filter(|(_, own)| **own == part);
            members.for_each(|(of_row, _)| *of_row = Some(fold));
        }
        folds
    }

    /// The rows in one fold of `len`.
    pub fn size(len: usize) -> usize {
        len.div_ceil(PARTS).clamp(1, MAX_FOLD)
    }

    /// The folds that `len` rows are given.
    pub fn count(len: usize) -> usize {
        if len < 2 { 0 } else { len.min(ENOUGH_HELD_OUT).div_ceil(Self::size(len)) }
    }

    /// The fold of each held-out row, fold after fold.
    pub fn of_held_out(&self) -> Vec<usize> {
        let sizes = self.held_out.iter().map(Vec::len).enumerate();
        sizes.flat_map(|(fold, size)| std::iter::repeat_n(fold, size)).collect()
    }

    /// The share of the rows that a fold hides.
    pub fn share(&self, fold: usize) -> f64 {
        let hidden = (0..self.of_row.len()).filter(|&row| self.holds_out(fold, row));
        hidden.count() as f64 / self.of_row.len() as f64
    }

    pub fn holds_out(&self, fold: usize, row: usize) -> bool {
        self.of_row.get(row).is_some_and(|&own| own == Some(fold as u8))
    }
}
