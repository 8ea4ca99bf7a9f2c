//! A simulation's checkpoint.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Simulation, start};
use crate::{
    Error, Result,
    archive::{Archive, ensure},
    lab::studies::Study,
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
        archive.put("study", &(self.simulated_part(), &self.replicates))?;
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
        } else if archive.get::<(Study, _)>("study")?
            != (self.simulated_part(), self.replicates.clone())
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

    /// The study, less what matters only to its report.
    fn simulated_part(&self) -> Study {
        Study { exact_samples: 0, delta: 0.0, ..self.study.clone() }
    }

    fn is_modal(&self) -> Vec<bool> {
        self.tasks.iter().map(|task| task.prepared.is_modal).collect()
    }
}
