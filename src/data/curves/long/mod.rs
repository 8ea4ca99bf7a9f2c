//! Tables in which each row is one point of a curve.

mod extent;
mod gather;

use self::{
    extent::PositionRange,
    gather::{Gatherer, LongCurve},
};
use super::{ascending, resample};
use crate::{
    Grid, Result, Schema,
    data::{
        Batch, Notice,
        batch::Encoder,
        format::{Place, Record},
        invalid,
        rejects::Rejects,
        roles::Roles,
        table::Table,
    },
    schema::{Column, LongShape},
};

pub struct Long {
    schema: Schema,
    grid: Vec<f64>,
    /// The range outside which a position is refused.
    span: [f64; 2],
    gatherer: Gatherer,
    bad_curves: Rejects,
    gaps: u64,
    extended: u64,
}

impl Long {
    pub fn new(table: &mut Table, columns: [usize; 3]) -> Result<Self> {
        let mut roles = Roles::choose(table, &columns)?;
        table.leave_out(&std::mem::take(&mut roles.inputs), "is no part of the curves");
        let gatherer = Gatherer::new(table, columns, &roles)?;
        let extent = PositionRange::survey(table, &gatherer, table.options.grid.is_none())?;
        let grid = match &table.options.grid {
            Some(grid) => ascending(grid)?.0,
            None => extent.grid(table)?,
        };
        let span =
            resample::span(&[grid.points(), extent.span.as_ref().map_or(&[], |s| s)].concat());
        let names = grid.points().iter().map(|position| Column::number(&position.to_string(), 0.0));
        let mut schema = roles.schema(table, names.collect())?;
        schema.origin.long =
            Some(LongShape { columns: columns.map(|c| table.names[c].clone()), span });
        schema.grid = Some(grid.clone());
        Self::with(table, schema, &grid, gatherer, &extent)
    }

    pub fn matching(
        table: &mut Table,
        columns: [usize; 3],
        schema: &Schema,
        grid: &Grid,
        with_targets: bool,
    ) -> Result<Self> {
        let roles = Roles::matching(table, schema, with_targets)?;
        let gatherer = Gatherer::new(table, columns, &roles)?;
        let extent = PositionRange::survey(table, &gatherer, false)?;
        Self::with(table, schema.clone(), grid, gatherer, &extent)
    }

    fn with(
        table: &Table,
        schema: Schema,
        grid: &Grid,
        mut gatherer: Gatherer,
        extent: &PositionRange,
    ) -> Result<Self> {
        if grid.dim() > 1 {
            return Err(invalid("`long` reads curves on a line, but the grid has more dimensions"));
        }
        gatherer.is_interleaved = extent.is_interleaved;
        let long = schema.origin.long.as_ref();
        Ok(Self {
            span: long.map_or_else(|| resample::span(grid.points()), |long| long.span),
            grid: grid.points().to_vec(),
            schema,
            gatherer,
            bad_curves: Rejects::new(&table.options),
            gaps: 0,
            extended: 0,
        })
    }

    /// Adds the sample of a whole curve, unless it is to be skipped.
    fn finish(&mut self, curve: LongCurve, batch: &mut Batch) -> Result<()> {
        self.sample(curve, batch).or_else(|cause| self.bad_curves.add(cause))
    }

    fn sample(&mut self, mut curve: LongCurve, batch: &mut Batch) -> Result<()> {
        let range = curve.close(self.gatherer.strict)?;
        let (true, Some(range)) = (self.gatherer.labels.admits(&curve.outcome), range) else {
            return Ok(());
        };
        if !resample::lies_within(range, self.span) {
            let [first, last] = range;
            let [low, high] = self.span;
            return Err(curve.error(&format!(
                "runs from {first} to {last}, outside the model's range of {low} to {high}: see `grid`"
            )));
        }
        self.gaps += curve.gaps.len() as u64;
        self.extended += u64::from(!resample::lies_within(resample::span(&self.grid), range));
        resample::interpolate(&curve.points, &self.grid, &mut batch.inputs);
        self.gatherer.labels.finish(&curve.outcome, curve.tags, batch);
        Ok(())
    }
}

impl Encoder for Long {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn push(&mut self, record: &Record, batch: &mut Batch) -> Result<()> {
        if record.is_blank() {
            return Ok(());
        }
        // Even a bad row shows that the curve before it is whole.
        let added = self.gatherer.add(record);
        if let Some(curve) = self.gatherer.take_ended() {
            self.finish(curve, batch)?;
        }
        added
    }

    fn retract(&mut self, place: Place) {
        self.gatherer.retract(place);
    }

    fn flush(&mut self, batch: &mut Batch) -> Result<bool> {
        let Some(curve) = self.gatherer.take_open() else { return Ok(false) };
        self.finish(curve, batch).map(|()| true)
    }

    fn take_notices(&mut self) -> Vec<Notice> {
        let gaps = std::mem::take(&mut self.gaps);
        let extended = std::mem::take(&mut self.extended);
        let notices = [
            self.bad_curves.take().map(|(count, first)| Notice::BadCurves { count, first }),
            self.gatherer.labels.take_notice(),
            (gaps > 0).then_some(Notice::Interpolated { count: gaps }),
            (extended > 0).then_some(Notice::Extended { count: extended }),
        ];
        notices.into_iter().flatten().collect()
    }
}
