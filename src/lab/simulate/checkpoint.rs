//! A simulation's checkpoint.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Simulation, start};
use crate::{
    Error, Result,
    archive::{Archive, ensure},
    lab::{
        numerics::Generator,
        studies::{Case, Study},
    },
};

#[derive(Serialize, Deserialize)]
struct SavedProgress {
    /// How the work was cut up, which depends on whether the engine is the reference.
    is_modal: Vec<bool>,
    finished: usize,
    time: u64,
    diverged: Vec<Option<u64>>,
    engines: Vec<String>,
}

impl Simulation {
    pub fn checkpoint(&mut self) -> Result<Archive> {
        let mut archive = Archive::default();
        if let Some(task) = self.tasks.get(self.finished).cloned() {
            let written = self.collect(&task).and_then(|()| match &mut self.runner {
                Some(runner) => runner.write(&mut archive),
                None => Ok(()),
            });
            self.recover(written)?;
        }
        let diverged = self.diverged.clone();
        let engines = self.engines.clone();
        archive.put("kind", &"study")?;
        archive.put("study", &(simulated_part(&self.study), &self.replicates))?;
        archive.put(
            "position",
            &SavedProgress {
                is_modal: self.is_modal(),
                finished: self.finished,
                time: self.time,
                diverged,
                engines,
            },
        )?;
        archive.put_array("readings", &self.readings);
        Ok(archive)
    }

    /// Moves a new simulation on to its checkpoint.
    pub fn resume(&mut self, path: &Path) -> Result<()> {
        let archive = Archive::load(path)?;
        let refuse =
            |problem| Err(Error::setting("resume", format!("{} {problem}", path.display())));
        if archive.get::<String>("kind").ok().as_deref() != Some("study") {
            return refuse("is not the checkpoint of a study");
        }
        let (saved, replicates): (Study, _) = archive.get("study")?;
        if (saved.generator, self.study.generator) == (Generator::ChaCha, Generator::default()) {
            let study = Study { generator: saved.generator, ..self.study.clone() };
            *self = Self::new(&study, self.replicates.clone(), &self.compute)?;
            self.notices.push(
                "the checkpoint drew its samples with chacha, and so carries on with it".into(),
            );
        }
        if (simulated_part(&saved), replicates)
            != (simulated_part(&self.study), self.replicates.clone())
        {
            return refuse(
                "is the checkpoint of a study with other cases, sizes, replicates or draws",
            );
        }
        let SavedProgress { is_modal, finished, time, diverged, engines } =
            archive.get("position")?;
        if is_modal != self.is_modal() {
            return refuse("cannot pass between the reference and another engine");
        }
        ensure(finished <= self.tasks.len() && diverged.len() == self.diverged.len(), "position")?;
        let mut expected = self.readings_before(finished);
        if time > 0 {
            let task = self.tasks.get(finished).filter(|task| time < task.end());
            let task =
                task.ok_or_else(|| Error::ModelFile("its position is past its end".into()))?;
            expected += 2
                * task.replicate_count()
                * task.stops().partition_point(|(_, stop)| stop.time <= time);
            self.runner.insert(start(task, &self.compute)?).read(&archive, time)?;
        }
        self.readings = archive.array("readings")?.to_vec();
        self.finished = finished;
        self.time = time;
        self.diverged = diverged;
        self.engines = engines;
        ensure(self.readings.len() == expected, "readings")
    }

    fn is_modal(&self) -> Vec<bool> {
        self.tasks.iter().map(|task| task.prepared.is_modal).collect()
    }
}

/// A study, less what matters only to its report.
fn simulated_part(study: &Study) -> Study {
    let unnamed = |case: &Case| Case {
        title: String::new(),
        label: String::new(),
        theorem: None,
        theory_exponent: None,
        ..case.clone()
    };
    let cases = study.cases.iter().map(unnamed).collect();
    Study { cases, exact_samples: 0, delta: 0.0, ..study.clone() }
}
