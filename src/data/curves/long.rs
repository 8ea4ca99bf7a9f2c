//! Tables in which each row is one point of a curve.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    ops::ControlFlow,
};

use super::{ascending, even_positions, resample};
use crate::{
    Grid, Result, Schema,
    data::{
        Batch, MAX_GRID, Notice,
        batch::Encoder,
        field::Field,
        format::{Cell, Place, Record},
        invalid, quote,
        roles::{Labels, Outcome, Roles},
        survey::{Aim, Survey},
        table::Table,
    },
    schema::{Column, LongOrigin},
};

/// The most points in one curve.
const MAX_POINTS: usize = 1 << 20;
/// The ids that are remembered, to notice a curve whose rows do not stand together.
const REMEMBERED_IDS: usize = 100_000;
/// The curves of a stream that settle its grid.
const STREAM_CURVES: usize = 100;

pub struct Long {
    schema: Schema,
    grid: Vec<f64>,
    /// The range outside which a position is refused.
    span: [f64; 2],
    rows: Rows,
    labels: Labels,
    strict: bool,
    /// Whether curves are interleaved, so that none is whole before the file ends.
    is_interleaved: bool,
    open: VecDeque<Curve>,
    /// The index in `open` of each interleaved curve; otherwise, the first ids that were read.
    ids: HashMap<String, usize>,
    gaps: u64,
    extended: u64,
}

/// The columns that make up a point.
struct Rows {
    id: usize,
    position: Field,
    value: Field,
}

struct Curve {
    id: String,
    place: Place,
    label: Option<String>,
    points: Vec<(f64, f64)>,
    outcome: Outcome,
}

/// What the first curves show of the positions, and of the order of the rows.
#[derive(Default)]
struct Extent {
    span: Option<[f64; 2]>,
    /// The distinct positions, up to one more than a grid may have.
    positions: HashSet<u64>,
    longest: usize,
    is_interleaved: bool,
}

impl Long {
    pub fn new(table: &mut Table, columns: [usize; 3]) -> Result<Self> {
        let mut roles = Roles::choose(table, &columns)?;
        table.leave_out(&std::mem::take(&mut roles.inputs), "is no part of the curves");
        let (mut rows, labels) = Rows::new(table, columns, &roles)?;
        let extent = Extent::survey(table, &mut rows, table.options.grid.is_none())?;
        let grid = match &table.options.grid {
            Some(grid) => ascending(grid)?.0,
            None => extent.grid(table)?,
        };
        let span =
            resample::span(&[grid.points(), extent.span.as_ref().map_or(&[], |s| s)].concat());
        let names = grid.points().iter().map(|position| Column::number(&position.to_string(), 0.0));
        let mut schema = roles.schema(table, names.collect())?;
        schema.origin.long =
            Some(LongOrigin { columns: columns.map(|c| table.names[c].clone()), span });
        schema.grid = Some(grid.clone());
        Self::with(table, schema, &grid, rows, labels, &extent)
    }

    pub fn matching(
        table: &mut Table,
        columns: [usize; 3],
        schema: &Schema,
        grid: &Grid,
        with_targets: bool,
    ) -> Result<Self> {
        let roles = Roles::matching(table, schema, with_targets)?;
        let (mut rows, labels) = Rows::new(table, columns, &roles)?;
        let extent = Extent::survey(table, &mut rows, false)?;
        Self::with(table, schema.clone(), grid, rows, labels, &extent)
    }

    fn with(
        table: &Table,
        schema: Schema,
        grid: &Grid,
        rows: Rows,
        labels: Labels,
        extent: &Extent,
    ) -> Result<Self> {
        if grid.dim() > 1 {
            return Err(invalid("--long reads curves on a line, but the grid has more dimensions"));
        }
        let long = schema.origin.long.as_ref();
        Ok(Self {
            span: long.map_or_else(|| resample::span(grid.points()), |long| long.span),
            grid: grid.points().to_vec(),
            schema,
            rows,
            labels,
            strict: table.options.strict,
            is_interleaved: extent.is_interleaved,
            open: VecDeque::new(),
            ids: HashMap::new(),
            gaps: 0,
            extended: 0,
        })
    }

    /// The index in `open` of the curve that `record` belongs to. A new curve ends the one before.
    fn curve_of(&mut self, record: &Record, batch: &mut Batch) -> Result<usize> {
        let id = record.text(self.rows.id);
        if self.open.back().is_some_and(|curve| curve.id == id) {
            return Ok(self.open.len() - 1);
        }
        match self.ids.get(&*id) {
            _ if id.is_empty() => return Err(invalid(format!("{} has no curve id", record.place))),
            Some(&index) if self.is_interleaved => return Ok(index),
            Some(_) => {
                let problem = "comes back after other curves: sort the rows by id";
                return Err(invalid(format!(
                    "{}: the curve {} {problem}",
                    record.place,
                    quote(&id)
                )));
            }
            None if self.is_interleaved => {}
            None => _ = self.flush(batch)?,
        }
        if self.is_interleaved || self.ids.len() < REMEMBERED_IDS {
            self.ids.insert(id.to_string(), self.open.len());
        }
        let (place, label) = (record.place, self.labels.id(record));
        self.open.push_back(Curve {
            id: id.into(),
            place,
            label,
            points: Vec::new(),
            outcome: Vec::new(),
        });
        Ok(self.open.len() - 1)
    }
}

impl Rows {
    fn new(
        table: &mut Table,
        [id, position, value]: [usize; 3],
        roles: &Roles,
    ) -> Result<(Self, Labels)> {
        let survey =
            Survey::take(table, &[roles.columns(), vec![position, value]].concat(), Aim::Marks)?;
        let mut labels = Labels::new(table, roles, &survey)?;
        labels.tolerate_missing();
        let position = Field { strict: false, ..survey.field(table, position) };
        Ok((Self { id, position, value: survey.field(table, value) }, labels))
    }

    fn position(&mut self, record: &Record) -> Result<f64> {
        if let Cell::Text(text) = record.cell(self.position.index)
            && let Some(seconds) = self.position.spelling.time(text)
        {
            return Ok(seconds);
        }
        let position = self.position.number(record)?.map(|position| position + 0.0);
        position.ok_or_else(|| self.position.error(record, "the position is missing"))
    }
}

impl Extent {
    /// Looks at all of a file, and at a stream's first curves only if they must settle the grid.
    fn survey(table: &mut Table, rows: &mut Rows, needs_grid: bool) -> Result<Self> {
        let (mut extent, is_stream) = (Self::default(), table.is_stream());
        if is_stream && !needs_grid {
            return Ok(extent);
        }
        let (mut lengths, mut current) = (HashMap::<String, usize>::new(), String::new());
        table.preview(|record| {
            let id = record.text(rows.id);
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
            let position = rows.position(record)?;
            let [low, high] = extent.span.unwrap_or([position; 2]);
            extent.span = Some([low.min(position), high.max(position)]);
            if extent.positions.len() <= MAX_GRID {
                extent.positions.insert(position.to_bits());
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(extent)
    }

    /// The curves' own positions if they share them for the most part, or else an even grid.
    fn grid(&self, table: &mut Table) -> Result<Grid> {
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
            "interpolated the curves onto {even_size} even points from {low} to {high}; --grid gives others"
        ));
        Grid::trapezoid(&even_positions(low, high, even_size))
    }
}

impl Curve {
    /// Takes the targets that a row gives. They may stand on every row of a curve, or on one.
    fn agree(&mut self, outcome: &Outcome, place: Place) -> Result<()> {
        self.outcome.resize(outcome.len(), None);
        for (known, &given) in self.outcome.iter_mut().zip(outcome) {
            if let (Some(before), Some(now)) = (*known, given)
                && before != now
            {
                let problem =
                    format!("has a target or weight of {before}, but of {now} on {place}");
                return Err(self.error(&problem));
            }
            *known = known.or(given);
        }
        Ok(())
    }

    /// Sorts the points, and returns their range.
    fn order(&mut self) -> Result<[f64; 2]> {
        self.points.sort_by(|a, b| a.0.total_cmp(&b.0));
        if let Some(pair) = self.points.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(self.error(&format!("has two values at position {}", pair[0].0)));
        }
        match self.points[..] {
            [(first, _), .., (last, _)] => Ok([first, last]),
            [_] => Err(self.error(
                "has only one value, and needs two; on a stream its rows must stand together",
            )),
            [] => Err(self.error("has no value, and needs two")),
        }
    }

    fn error(&self, problem: &str) -> crate::Error {
        invalid(format!("the curve {} from {} {problem}", quote(&self.id), self.place))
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
        let index = self.curve_of(record, batch)?;
        let (curve, mut outcome) = (&mut self.open[index], Vec::new());
        self.labels.read(record, &mut outcome)?;
        curve.agree(&outcome, record.place)?;
        match (self.rows.position(record)?, self.rows.value.number(record)?) {
            (position, Some(value)) => curve.points.push((position, value)),
            (_, None) => self.gaps += 1,
        }
        if curve.points.len() > MAX_POINTS {
            return Err(
                curve.error(&format!("has more than {MAX_POINTS} points, which is the limit"))
            );
        }
        Ok(())
    }

    fn flush(&mut self, batch: &mut Batch) -> Result<bool> {
        let Some(mut curve) = self.open.pop_front() else { return Ok(false) };
        if !self.labels.admits(&curve.outcome) {
            return match self.strict {
                true => Err(curve.error("lacks its target or weight, which --strict refuses")),
                false => Ok(true),
            };
        }
        let (range, [low, high]) = (curve.order()?, self.span);
        if !resample::lies_within(range, self.span) {
            let [first, last] = range;
            return Err(curve.error(&format!(
                "runs from {first} to {last}, outside the model's range of {low} to {high}: see --grid"
            )));
        }
        self.extended += u64::from(!resample::lies_within(resample::span(&self.grid), range));
        resample::interpolate(&curve.points, &self.grid, &mut batch.inputs);
        self.labels.finish(&curve.outcome, curve.label, batch);
        Ok(true)
    }

    fn take_notices(&mut self) -> Vec<Notice> {
        let (gaps, extended) = (std::mem::take(&mut self.gaps), std::mem::take(&mut self.extended));
        let notices = [
            self.labels.take_notice(),
            (gaps > 0).then_some(Notice::Interpolated { count: gaps }),
            (extended > 0).then_some(Notice::Extended { count: extended }),
        ];
        notices.into_iter().flatten().collect()
    }
}
