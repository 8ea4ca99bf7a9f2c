//! Gathers rows, a point each, into curves.

use std::collections::{HashMap, VecDeque};

use crate::{
    Error, Result,
    data::{
        field::Field,
        format::{Cell, Place, Record},
        invalid, quote,
        roles::{LabelValues, Labels, Roles, Tags},
        spelling::Sense,
        survey::{Aim, Survey},
        table::Table,
    },
};

/// The most points in one curve.
const MAX_POINTS: usize = 1 << 20;
/// The ids that are remembered, to notice a curve whose rows do not stand together.
pub const REMEMBERED_IDS: usize = 100_000;

#[derive(Clone)]
pub struct Gatherer {
    pub id: usize,
    position: Field,
    value: Field,
    pub labels: Labels,
    pub strict: bool,
    pub skips_bad_rows: bool,
    /// Whether curves are interleaved, so that none is whole before the file ends.
    pub is_interleaved: bool,
    open: VecDeque<LongCurve>,
    /// The index in `open` of each interleaved curve; otherwise, the first ids that were read.
    ids: HashMap<String, usize>,
}

/// What one row says.
pub struct CurveSample {
    position: f64,
    value: Option<f64>,
    outcome: LabelValues,
}

#[derive(Clone, Default)]
pub struct LongCurve {
    id: String,
    place: Place,
    pub tags: Tags,
    pub points: Vec<(f64, f64)>,
    /// The positions whose value is missing.
    pub gaps: Vec<f64>,
    pub outcome: LabelValues,
    /// What is wrong with a curve that is read to its end only to be skipped.
    fault: Option<String>,
}

impl Gatherer {
    pub fn new(table: &mut Table, columns: [usize; 3], roles: &Roles) -> Result<Self> {
        let [id, position, value] = columns;
        let roles = Roles { inputs: vec![position, value], ..roles.clone() };
        let survey = Survey::take(table, &roles, Aim::Marks)?;
        table.use_only(&[roles.columns(), vec![id]].concat())?;
        let mut labels = survey.labels(table, &roles)?;
        labels.tolerate_missing();
        Ok(Self {
            id,
            position: Field { strict: false, ..survey.field(table, position) },
            value: survey.field(table, value),
            labels,
            strict: table.options.strict,
            skips_bad_rows: table.options.skips_bad_rows(),
            is_interleaved: false,
            open: VecDeque::new(),
            ids: HashMap::new(),
        })
    }

    pub fn position(&mut self, record: &Record) -> Result<f64> {
        if let Cell::Text(text) = record.cell(self.position.index)
            && let Sense::Time(_) | Sense::Period(_) | Sense::OtherDate =
                self.position.spelling.sense(text)
            && let Some(seconds) = self.position.time(record)?
        {
            return Ok(seconds);
        }
        let position = match record.cell(self.position.index) {
            Cell::Time(_) => self.position.time(record)?,
            _ => self.position.number(record)?.map(|position| position + 0.0),
        };
        position.ok_or_else(|| self.position.error(record, "the position is missing"))
    }

    pub fn point(&mut self, record: &Record) -> Result<CurveSample> {
        let mut outcome = Vec::new();
        self.labels.read(record, &mut outcome)?;
        Ok(CurveSample {
            position: self.position(record)?,
            value: self.value.number(record)?,
            outcome,
        })
    }

    /// Adds a row to its curve. A bad row that is skipped neither starts a curve nor ends one.
    pub fn add(&mut self, record: &Record) -> Result<()> {
        let point = match self.point(record) {
            Err(error) if self.skips_bad_rows => return Err(error),
            point => point,
        };
        let index = self.curve_of(record)?;
        let curve = &mut self.open[index];
        if curve.fault.is_none() {
            curve.fault = curve.add(point?, record.place).err();
        }
        match &curve.fault {
            Some(fault) if !self.skips_bad_rows => Err(curve.error(fault)),
            _ => Ok(()),
        }
    }

    pub fn retract(&mut self, place: Place) {
        self.position.retract(place);
        self.value.retract(place);
        self.labels.retract(place);
    }

    /// The curve that the last row ended by starting another.
    pub fn take_ended(&mut self) -> Option<LongCurve> {
        if self.is_interleaved || self.open.len() < 2 { None } else { self.take_open() }
    }

    /// The first curve that is still open, for when there are no more rows.
    pub fn take_open(&mut self) -> Option<LongCurve> {
        self.open.pop_front()
    }

    /// The index in `open` of the curve that `record` belongs to.
    fn curve_of(&mut self, record: &Record) -> Result<usize> {
        let id = record.text(self.id);
        let place = record.place;
        if self.open.back().is_some_and(|curve| curve.id == id) {
            return Ok(self.open.len() - 1);
        }
        match self.ids.get(&*id) {
            _ if id.is_empty() => return Err(invalid(format!("{place} has no curve id"))),
            Some(&index) if self.is_interleaved => return Ok(index),
            Some(_) => {
                let problem = "comes back after other curves: sort the rows by id";
                return Err(invalid(format!("{place}: the curve {} {problem}", quote(&id))));
            }
            None => {}
        }
        if self.is_interleaved || self.ids.len() < REMEMBERED_IDS {
            self.ids.insert(id.to_string(), self.open.len());
        }
        let tags = self.labels.tags(record);
        self.open.push_back(LongCurve { id: id.into(), place, tags, ..LongCurve::default() });
        Ok(self.open.len() - 1)
    }
}

impl LongCurve {
    /// The targets may stand on every row of a curve, or on one.
    fn add(&mut self, point: CurveSample, place: Place) -> Result<(), String> {
        self.outcome.resize(point.outcome.len(), None);
        for (known, given) in self.outcome.iter_mut().zip(point.outcome) {
            if let (Some(before), Some(now)) = (*known, given)
                && before != now
            {
                return Err(format!("has a target or weight of {before}, but of {now} on {place}"));
            }
            *known = known.or(given);
        }
        match point.value {
            Some(value) => self.points.push((point.position, value)),
            None => self.gaps.push(point.position),
        }
        if self.points.len() + self.gaps.len() > MAX_POINTS {
            return Err(format!("has more than {MAX_POINTS} points, which is the limit"));
        }
        Ok(())
    }

    /// Sorts the points of a whole curve, and returns their range; `None` if it lacks its target.
    pub fn close(&mut self, strict: bool) -> Result<Option<[f64; 2]>> {
        match &self.fault {
            Some(fault) => return Err(self.error(fault)),
            None if !self.outcome.contains(&None) => {}
            None if strict => {
                return Err(self.error("lacks its target or weight, which `strict` refuses"));
            }
            None => return Ok(None),
        }
        self.points.sort_by(|a, b| a.0.total_cmp(&b.0));
        if let Some(pair) = self.points.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(self.error(&format!("has two values at position {}", pair[0].0)));
        }
        match self.points[..] {
            [(first, _), .., (last, _)] => Ok(Some([first, last])),
            [_] => Err(self.error(
                "has only one value, and needs two; on a stream its rows must stand together",
            )),
            [] => Err(self.error("has no value, and needs two")),
        }
    }

    pub fn error(&self, problem: &str) -> Error {
        invalid(format!("the curve {} from {} {problem}", quote(&self.id), self.place))
    }
}
