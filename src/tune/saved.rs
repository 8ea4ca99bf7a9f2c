//! Regressors in model files, and fits and streams in checkpoints. None holds a time or a path.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{
    Fit, Layout, Regressor, Rows, Settings, Stream,
    calibration::{Audit, Calibration, Residual},
    metric::Descent,
    passes::{PassPosition, PassRunner},
    plan::{FitPlan, RowAccess},
    regressor::History,
    rows::{RowBuffer, View},
    spec::ModelSpec,
    stream::{DelayedRows, MAX_DELAY, StreamRecord},
    tuning::{InputMap, Tuner},
    tuning_data::TuningData,
};
use crate::{
    Compute, Error, Learner, Model, Result,
    archive::{Archive, ensure},
};

/// What a file holds.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum FileKind {
    Regressor,
    Fit,
    Stream,
}

impl FileKind {
    fn archive(self, layout: &Layout, settings: Option<&Settings>) -> Result<Archive> {
        let mut archive = Archive::default();
        archive.needs_format_2(!layout.is_simple() || settings.is_some_and(|it| !it.is_simple()));
        archive.put("kind", &self)?;
        Ok(archive)
    }

    fn require(self, archive: &Archive) -> Result<()> {
        let problem = match archive.get("kind")? {
            found if self == found => return Ok(()),
            Self::Regressor => "it is a finished model, and not a checkpoint",
            Self::Fit => "it is the checkpoint of an unfinished fit of a file; resume that fit",
            Self::Stream => "it is the checkpoint of a stream; resume it on that stream",
        };
        Err(Error::ModelFile(problem.into()))
    }
}

impl Regressor {
    /// Writes the model to a file, atomically. The same model always gives the same bytes.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.to_archive()?.save(path)
    }

    /// Reads a model, to predict or go on learning with any engine. A [`Stream`]'s checkpoint gives
    /// the model as it stood then.
    pub fn load(path: impl AsRef<Path>, compute: &Compute) -> Result<Self> {
        Self::from_archive(&Archive::load(path)?, compute)
    }

    /// The bytes that [`Regressor::save`] writes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.to_archive()?.to_bytes()
    }

    /// Like [`Regressor::load`], from a file's bytes.
    pub fn from_bytes(bytes: &[u8], compute: &Compute) -> Result<Self> {
        Self::from_archive(&Archive::from_bytes(bytes)?, compute)
    }

    /// The model stands beside the learner, so that a reader can predict without knowing learners.
    fn to_archive(&self) -> Result<Archive> {
        let mut archive = FileKind::Regressor.archive(self.layout(), Some(self.chosen()))?;
        self.write_state(&mut archive)?;
        archive.nest("model", self.model()?.to_archive()?);
        Ok(archive)
    }

    fn from_archive(archive: &Archive, compute: &Compute) -> Result<Self> {
        if archive.get::<FileKind>("kind")? == FileKind::Stream {
            return Stream::from_archive(archive, compute)?.finish();
        }
        FileKind::Regressor.require(archive)?;
        let mut regressor = Self::read_state(archive, compute)?;
        ensure(regressor.spec.schedules.len() == 1, "schedules")?;
        regressor.model = regressor.read_model(archive.child("model")?)?.into();
        Ok(regressor)
    }

    fn write_state(&self, archive: &mut Archive) -> Result<()> {
        archive.needs_format_2(self.spec.transform.trend.is_some());
        archive.put("recipe", &self.spec)?;
        if let Some(live) = &self.live {
            archive.put("live", live)?;
            archive.put_array("doubted", live.drift.as_ref().map_or(&[], |drift| &drift.rows));
        }
        archive.put_array("matrix", &self.spec.transform.matrix);
        archive.nest("learner", self.learner.to_archive()?);
        archive.put("history", &self.history)?;
        if let Some(encoding) = &self.spec.encoding {
            archive.put_array("levels", &encoding.saved_levels());
        }
        write_errors(archive, &self.errors)?;
        for (index, addend) in self.addends.iter().enumerate() {
            archive.nest(&format!("addend{index}"), addend.to_archive()?);
        }
        archive.put("audit", &self.audit)?;
        if let Some(model) = &self.audit.model {
            archive.nest("audited", model.to_archive()?);
        }
        Ok(())
    }

    fn read_state(archive: &Archive, compute: &Compute) -> Result<Self> {
        let (spec, history): (ModelSpec, History) = (read_spec(archive)?, archive.get("history")?);
        let (schedules, outputs) = (spec.schedules.len(), spec.layout.targets());
        ensure(history.scorer.fits(schedules, outputs), "history")?;
        let learner = read_learner(archive.child("learner")?, &spec, 1, compute)?;
        let mut regressor = Self::new(spec, learner, history, read_errors(archive, outputs)?);
        if let Some(live) = &mut regressor.live {
            *live = archive.get("live")?;
            let rows = archive.array("doubted")?;
            live.drift.iter_mut().for_each(|drift| drift.rows = rows.to_vec());
            ensure(live.fits(&regressor.spec) && schedules == 1, "live")?;
        }
        for addend in (0..).map_while(|index| archive.child(&format!("addend{index}")).ok()) {
            let addend = Self::from_archive(addend, compute)?;
            ensure(addend.layout().takes_rows_of(regressor.layout()) && schedules == 1, "addend")?;
            regressor.addends.push(addend);
        }
        let audit: Audit = archive.get("audit")?;
        let is_under_way = regressor.samples() < audit.end;
        let model = is_under_way.then(|| regressor.read_model(archive.child("audited")?));
        regressor.audit = Audit { model: model.transpose()?, ..audit };
        Ok(regressor)
    }

    fn read_model(&self, archive: &Archive) -> Result<Model> {
        let model = Model::from_archive(archive)?;
        ensure(
            model.space() == self.learner.space() && model.outputs() == self.layout().targets(),
            "model",
        )?;
        Ok(model)
    }
}

impl Fit<'_> {
    /// Writes a checkpoint, atomically. It does not hold the rows.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut archive = FileKind::Fit.archive(self.plan.layout(), Some(self.plan.request()))?;
        archive.put("settings", self.plan.request())?;
        archive.put("data", &(self.plan.layout(), self.fingerprint()))?;
        if let Some(tuner) = &self.tuner {
            archive.nest("tuning", tuner.to_archive()?);
        }
        if let Some(passes) = &self.passes {
            archive.nest("passes", passes.to_archive()?);
        }
        archive.save(path)
    }

    /// Moves a new fit on to its checkpoint, and refuses one that had other rows or settings.
    /// On the same engine and device, the model is the one that an unbroken fit gives.
    pub fn resume(mut self, path: impl AsRef<Path>) -> Result<Self> {
        let archive = Archive::load(path)?;
        FileKind::Fit.require(&archive)?;
        self.plan.request().require_same(&archive.get("settings")?)?;
        let (layout, fingerprint): (Layout, u64) = archive.get("data")?;
        if !layout.takes_rows_of(self.plan.layout()) || fingerprint != self.fingerprint() {
            return Err(Error::Input("the rows differ from those of the checkpoint".into()));
        }
        if let Some(tuner) = &mut self.tuner {
            tuner.restore(archive.child("tuning")?, &self.tuning_data)?;
        }
        if let Ok(saved) = archive.child("passes") {
            self.begin_passes()?;
            self.passes.iter_mut().try_for_each(|passes| passes.restore(saved, &self.compute))?;
        }
        Ok(self)
    }

    fn fingerprint(&self) -> u64 {
        let rows = self.tuning_data.given;
        rows.groups.into_iter().flatten().copied().fold(rows.fingerprint(0), crate::hash::mix)
    }
}

/// What the rows of a fit's or a stream's checkpoint hold, if it can be read.
#[cfg(feature = "data")]
pub(crate) fn layout_of_checkpoint(path: &Path) -> Option<Layout> {
    let archive = Archive::load(path).ok()?;
    let of_fit = archive.get::<(Layout, u64)>("data").map(|(layout, _)| layout);
    of_fit.or_else(|_| archive.get::<StreamRecord>("log").map(|log| log.layout)).ok()
}

impl Tuner {
    fn to_archive(&self) -> Result<Archive> {
        let mut archive = Archive::default();
        archive.put("trials", &self.search.trials)?;
        archive.put("is_plain", &self.is_plain)?;
        if let InputMap::Distance(distance) = &self.input_map {
            archive.put("descent", &distance.1)?;
        }
        Ok(archive)
    }

    fn restore(&mut self, archive: &Archive, tuning_data: &TuningData<'_>) -> Result<()> {
        if archive.get("is_plain")? {
            ensure(matches!(self.input_map, InputMap::Distance(_)), "is_plain")?;
            self.make_plain(tuning_data);
        }
        if let InputMap::Distance(distance) = &mut self.input_map {
            distance.1 = archive.get::<Descent>("descent")?;
            ensure(distance.1.fits(&distance.0), "descent")?;
        }
        self.search.trials = archive.get("trials")?;
        ensure(self.search.is_sound(), "trials")
    }
}

impl PassRunner {
    fn to_archive(&self) -> Result<Archive> {
        let mut archive = Archive::default();
        archive.put("position", &self.position)?;
        archive.nest("learner", self.learner.to_archive()?);
        if let Some(best) = &self.best {
            archive.nest("best", best.to_archive()?);
        }
        write_errors(&mut archive, &self.errors)?;
        archive.put_array("undecided", &self.undecided);
        Ok(archive)
    }

    fn restore(&mut self, archive: &Archive, compute: &Compute) -> Result<()> {
        let (position, training): (PassPosition, _) =
            (archive.get("position")?, &mut self.training);
        if let Some(winner) = position.winner {
            ensure(winner < training.spec.schedules.len(), "position")?;
            training.spec.keep_schedule(winner);
        }
        let (spec, outputs) = (&training.spec, training.spec.layout.targets());
        ensure(
            position.samples <= training.len()
                && position.scorer.fits(spec.schedules.len(), outputs),
            "position",
        )?;
        self.learner = read_learner(archive.child("learner")?, spec, training.copies(), compute)?;
        self.best = archive
            .child("best")
            .ok()
            .map(|best| read_learner(best, spec, 1, compute))
            .transpose()?;
        self.undecided = archive.array("undecided")?.to_vec();
        (self.position, self.errors) = (position, read_errors(archive, outputs)?);
        Ok(())
    }
}

impl Stream {
    /// Writes a checkpoint, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.to_archive()?.save(path)
    }

    /// The bytes that [`Stream::save`] writes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.to_archive()?.to_bytes()
    }

    /// The stream as it stood. Unlike a [resumed](Self::resume) one, it is fed only new rows.
    pub fn from_bytes(bytes: &[u8], compute: &Compute) -> Result<Self> {
        Self::from_archive(&Archive::from_bytes(bytes)?, compute)
    }

    fn to_archive(&self) -> Result<Archive> {
        let mut archive = FileKind::Stream.archive(self.layout(), self.log.settings.as_ref())?;
        archive.put("log", &self.log)?;
        if let Some(interval) = &self.log.metrics.interval {
            let mut own = Archive::default();
            write_errors(&mut own, &interval.errors)?;
            archive.nest("gauge", own);
        }
        if let Some(DelayedRows { rows, scorer }) = &self.waiting {
            let (mut own, mut table) = (Archive::default(), RowBuffer::new(0, 0));
            rows.iter().for_each(|row| table.extend(row.view()));
            write_rows(&mut own, &table);
            own.put("tally", scorer)?;
            own.needs_format_2(true);
            archive.nest("waiting", own);
        }
        match &self.regressor {
            Some(regressor) => regressor.write_state(&mut archive)?,
            None => write_rows(&mut archive, &self.first_rows),
        }
        Ok(archive)
    }

    /// Carries on from a checkpoint, and refuses settings other than those it was made with. Feed it
    /// from the first row again: see [`Stream::learn`].
    pub fn resume(path: impl AsRef<Path>, settings: &Settings, compute: &Compute) -> Result<Self> {
        let mut stream = Self::from_archive(&Archive::load(path)?, compute)?;
        settings.require_same(&stream.log.settings.clone().unwrap_or_default())?;
        stream.replay = (stream.samples() > 0).then_some((0, 0));
        Ok(stream)
    }

    fn from_archive(archive: &Archive, compute: &Compute) -> Result<Self> {
        FileKind::Stream.require(archive)?;
        let mut log: StreamRecord = archive.get("log")?;
        log.layout.check()?;
        let (plan, outputs) = (log.plan()?, log.layout.targets());
        ensure(log.scorer.fits(1, outputs), "log")?;
        if let Some(interval) = &mut log.metrics.interval {
            interval.errors = read_errors(archive.child("gauge")?, outputs)?;
        }
        let mut stream = Self::with(log, plan, None, compute.clone());
        if archive.child("learner").is_ok() {
            let regressor = Regressor::read_state(archive, compute)?;
            ensure(regressor.layout() == stream.layout(), "log")?;
            stream.regressor = Some(regressor);
        } else {
            stream.first_rows = read_rows(archive, stream.layout())?.to_buffer();
            ensure(stream.first_rows.len() < stream.warm_up().max(1), "warm-up")?;
        }
        if stream.log.delay > 0 {
            let own = archive.child("waiting")?;
            let (rows, scorer) = (
                read_rows(own, stream.layout())?,
                own.get::<super::scorer::PrequentialScorer>("tally")?,
            );
            ensure(scorer.fits(1, outputs) && stream.log.delay <= MAX_DELAY, "waiting")?;
            let rows = (0..rows.len()).map(|row| rows.slice(row..row + 1).to_buffer()).collect();
            stream.waiting = Some(DelayedRows { rows, scorer });
        }
        Ok(stream)
    }
}

fn write_rows(archive: &mut Archive, rows: &RowBuffer) {
    archive.put_array("inputs", &rows.inputs);
    archive.put_array("targets", &rows.targets);
    archive.put_array("weights", &rows.weights);
}

fn read_rows<'a>(archive: &'a Archive, layout: &Layout) -> Result<View<'a>> {
    let rows = Rows::new(archive.array("inputs")?, archive.array("targets")?);
    View::new(layout, rows.with_weights(archive.array("weights")?))
}

fn read_spec(archive: &Archive) -> Result<ModelSpec> {
    let mut spec: ModelSpec = archive.get("recipe")?;
    spec.transform.matrix = archive.array("matrix")?.to_vec();
    ensure(spec.encoding.is_some() == spec.layout.is_coded(), "recipe")?;
    if let Some(encoding) = &mut spec.encoding {
        let (width, outputs) = (spec.layout.width(), spec.layout.targets());
        ensure(encoding.restore(archive.array("levels")?, width, outputs).is_some(), "levels")?;
    }
    let ModelSpec { layout, chosen, transform, targets, relevance, .. } = &spec;
    FitPlan::resolve(layout.clone(), chosen, RowAccess::Held(0))
        .map_err(|error| Error::ModelFile(error.to_string()))?;
    let has_relevance_for_each =
        relevance.as_ref().is_none_or(|shares| shares.len() == layout.width());
    ensure(
        spec.inputs() > 0
            && transform.fits(spec.inputs())
            && targets.len() == layout.targets()
            && has_relevance_for_each
            && spec.adaptation.as_ref().is_none_or(|it| it.fits(spec.inputs()))
            && (spec.means().is_none() || spec.can_be_live())
            && spec
                .guard
                .as_ref()
                .is_none_or(|it| it.ranges.len() == layout.width() + targets.len()),
        "recipe",
    )?;
    Ok(spec)
}

fn read_learner(
    archive: &Archive,
    spec: &ModelSpec,
    copies: usize,
    compute: &Compute,
) -> Result<Learner> {
    let learner = Learner::from_archive(archive, compute)?;
    let lanes = learner.channels();
    let shape = (1, spec.lanes().len(), copies * spec.layout.targets());
    ensure(
        (lanes.replicates, lanes.schedules, lanes.targets) == shape
            && *learner.space() == spec.space()?,
        "learner",
    )?;
    Ok(learner)
}

fn write_errors(archive: &mut Archive, errors: &Calibration) -> Result<()> {
    let details = errors.residuals.iter().flat_map(|it| [it.prediction, it.weight, it.spread]);
    archive.put_array("errors", &errors.residuals.iter().map(|it| it.size).collect::<Vec<_>>());
    archive.put_array("error_details", &details.collect::<Vec<_>>());
    archive.put_array("recent_errors", &Vec::from(errors.recent.clone()));
    archive.put("spreads", &errors.spreads)
}

/// Version 0.1 wrote only the sizes.
fn read_errors(archive: &Archive, outputs: usize) -> Result<Calibration> {
    let (sizes, details) = (archive.array("errors")?, archive.array("error_details").ok());
    let spreads: Vec<_> = details.map_or(Ok(Vec::new()), |_| archive.get("spreads"))?;
    let is_whole = details.is_none_or(|details| details.len() == 3 * sizes.len());
    ensure(
        is_whole && sizes.len() % outputs == 0 && [0, outputs].contains(&spreads.len()),
        "errors",
    )?;
    let details = details.unwrap_or_default().as_chunks().0.iter().copied();
    let details = details.chain(std::iter::repeat([f64::NAN, 1.0, 1.0]));
    let residual = |(&size, [prediction, weight, spread]): (&f64, [f64; 3])| Residual {
        size,
        prediction,
        weight,
        spread,
    };
    let recent = archive.array("recent_errors").unwrap_or_default();
    ensure(recent.len().is_multiple_of(outputs), "errors")?;
    Ok(Calibration {
        residuals: sizes.iter().zip(details).map(residual).collect(),
        spreads,
        recent: recent.to_vec().into(),
    })
}
