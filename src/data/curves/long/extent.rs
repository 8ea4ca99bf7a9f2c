//! Looks at the curves of a long table, to settle their grid.

use std::{
    collections::{HashMap, HashSet},
    ops::ControlFlow,
};

use super::gather::{Gatherer, LongCurve, REMEMBERED_IDS};
use crate::{
    Grid, Result,
    data::{MAX_GRID, curves::even_positions, invalid, table::Table},
};

/// The curves of a stream that settle its grid.
const STREAM_CURVES: usize = 100;

/// What the first curves show of the positions, and of the order of the rows.
#[derive(Default)]
pub struct PositionRange {
    pub span: Option<[f64; 2]>,
    /// The distinct positions, up to one more than a grid may have.
    positions: HashSet<u64>,
    longest: usize,
    pub is_interleaved: bool,
}

impl PositionRange {
    /// Looks at all of a file, and at a stream's first curves only if they must settle the grid.
    pub fn survey(table: &mut Table, gatherer: &Gatherer, needs_grid: bool) -> Result<Self> {
        if table.is_stream() && !needs_grid {
            return Ok(Self::default());
        }
        let extent = Self::of_rows(table, gatherer.clone())?;
        if !gatherer.skips_bad_rows {
            return Ok(extent);
        }
        // Only the whole of a curve shows whether it will be skipped.
        let mut gatherer = gatherer.clone();
        gatherer.is_interleaved = extent.is_interleaved;
        Self::of_sound_curves(table, gatherer)
    }

    fn of_rows(table: &mut Table, mut gatherer: Gatherer) -> Result<Self> {
        let mut extent = Self::default();
        let is_stream = table.is_stream();
        let mut lengths = HashMap::<String, usize>::new();
        let mut current = String::new();
        table.preview(|record| {
            let id = record.text(gatherer.id);
            if gatherer.skips_bad_rows && (id.is_empty() || gatherer.point(record).is_err()) {
                return Ok(ControlFlow::Continue(()));
            }
            let is_new_run = id != current;
            if let Some(length) = lengths.get_mut(&*id) {
                extent.is_interleaved |= is_new_run && !is_stream;
                *length += 1;
                extent.longest = extent.longest.max(*length);
            } else if is_stream && lengths.len() == STREAM_CURVES {
                return Ok(ControlFlow::Break(()));
            } else if lengths.len() < REMEMBERED_IDS {
                lengths.insert(id.to_string(), 1);
            }
            if is_new_run {
                current = id.into();
            }
            extent.add(gatherer.position(record)?);
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(extent)
    }

    fn of_sound_curves(table: &mut Table, mut gatherer: Gatherer) -> Result<Self> {
        let mut extent = Self { is_interleaved: gatherer.is_interleaved, ..Self::default() };
        let strict = gatherer.strict;
        let mut wanted = table.is_stream().then_some(STREAM_CURVES);
        table.preview(|record| {
            if gatherer.add(record).is_err() {
                gatherer.retract(record.place);
            }
            if gatherer.take_ended().is_some_and(|curve| extent.add_if_sound(curve, strict)) {
                wanted = wanted.map(|count| count - 1);
            }
            Ok(if wanted == Some(0) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        while let Some(curve) = gatherer.take_open().filter(|_| wanted != Some(0)) {
            extent.add_if_sound(curve, strict);
        }
        Ok(extent)
    }

    fn add_if_sound(&mut self, mut curve: LongCurve, strict: bool) -> bool {
        let is_sound = curve.close(strict).is_ok();
        if is_sound {
            self.longest = self.longest.max(curve.points.len() + curve.gaps.len());
            curve.points.iter().map(|point| point.0).chain(curve.gaps).for_each(|at| self.add(at));
        }
        is_sound
    }

    fn add(&mut self, position: f64) {
        let [low, high] = self.span.unwrap_or([position; 2]);
        self.span = Some([low.min(position), high.max(position)]);
        if self.positions.len() <= MAX_GRID {
            self.positions.insert(position.to_bits());
        }
    }

    /// The curves' own positions if they share them for the most part, or else an even grid.
    pub fn grid(&self, table: &mut Table) -> Result<Grid> {
        let Some([low, high]) = self.span.filter(|[low, high]| low < high) else {
            return Err(invalid("a curve needs at least 2 points, and none has them"));
        };
        let even_size = (2 * self.longest).clamp(64, 1024);
        if self.positions.len() <= even_size.max(self.longest).min(MAX_GRID) {
            let mut positions: Vec<_> =
                self.positions.iter().copied().map(f64::from_bits).collect();
            positions.sort_by(f64::total_cmp);
            return Grid::trapezoid(&positions);
        }
        table.assume(format!(
            "interpolated the curves onto {even_size} even points from {low} to {high}; `grid` gives others"
        ));
        Grid::trapezoid(&even_positions(low, high, even_size))
    }
}
