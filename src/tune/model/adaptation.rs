//! What a model keeps in order to follow drift, and the lanes that it then runs.

use serde::{Deserialize, Serialize};

use crate::tune::{settings::Settings, stats::Scaler};

/// The steps that run beside the tuned one, as multiples of the stable step. The nearest is left out.
pub(super) const LANE_STEPS: [f64; 4] = [TOP_STEP, 0.5, 0.12, 0.03];
pub(crate) const TOP_STEP: f64 = 1.5;
/// The iterates that the means of the tuned step's lane remember. The last forgets only the start.
pub(super) const MEAN_HORIZONS: [f64; 2] = [4096.0, f64::MAX];

/// What a spec keeps in order to adapt, if its settings leave it free to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Adaptation {
    /// What the user fixed, which no second tuning overrides.
    pub request: Settings,
    pub(crate) linear: Vec<(usize, Scaler)>,
    /// The input that tells the time.
    pub(crate) clock: Option<usize>,
}

/// How a spec's learner keeps its past.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Retention {
    /// As the settings say, on the first landmarks.
    #[default]
    Fixed,
    /// The same, on landmarks that follow the data.
    Following,
    /// In the lanes of a [live](super::live) model, whose starting function stands for so many
    /// rows.
    Weighed { age: u64 },
}

impl Adaptation {
    /// Whether a deserialised one suits rows that are encoded as this many inputs.
    pub fn fits(&self, inputs: usize) -> bool {
        self.linear.iter().map(|it| it.0).chain(self.clock).all(|input| input < inputs)
    }
}
