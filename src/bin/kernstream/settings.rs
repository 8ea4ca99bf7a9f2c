//! The flags that fix a fit's settings.

use std::path::PathBuf;

use kernstream::{
    Error, Result, Schema,
    data::{Options, Reader, Source},
    tune::Settings,
};

use crate::count;

#[derive(clap::Args)]
#[command(next_help_heading = "Learning (whatever is not given is chosen from the data)")]
pub struct SettingsArgs {
    /// The papers' recursion exactly: file order, one pass, no scaling, tuning or averaging
    #[arg(long)]
    raw: bool,

    /// Treat each curve as a point under the L² distance, for relations that are not linear
    #[arg(long)]
    pub nonlinear: bool,

    /// gaussian, laplace, matern32, matern52, linear, brownian, spline1 or spline2
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,

    /// The kernel's length scale
    #[arg(long, value_name = "L", allow_negative_numbers = true)]
    length_scale: Option<f64>,

    /// Passes over a file
    #[arg(long, value_name = "N")]
    epochs: Option<usize>,

    /// Keep at most M support points: constant time and memory, and an approximate model
    #[arg(long, value_name = "M", value_parser = count::whole::<usize>)]
    budget: Option<usize>,

    /// Keep only the inputs in this file as support points
    #[arg(long, value_name = "FILE")]
    landmarks: Option<PathBuf>,

    /// The seed of the shuffling and of every other random choice [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// Lift the cap on the work of a default fit
    #[arg(long)]
    uncapped: bool,

    /// How many of a stream's first rows it is tuned on
    #[arg(long, value_name = "ROWS", value_parser = count::whole::<usize>, hide_short_help = true)]
    warm_up: Option<usize>,

    /// Whether the model is the average of the iterates
    #[arg(long, value_name = "BOOL", hide_short_help = true)]
    average: Option<bool>,

    /// Whether each pass takes the rows in a new order
    #[arg(long, value_name = "BOOL", hide_short_help = true)]
    shuffle: Option<bool>,

    /// Points: a factor for each standardised input
    #[arg(long, value_name = "LIST", value_delimiter = ',', hide_short_help = true)]
    input_scales: Option<Vec<f64>>,

    /// Points: whether each input is reshaped by a learned increasing map
    #[arg(long, value_name = "BOOL", hide_short_help = true)]
    warp: Option<bool>,

    /// Points: whether the inputs pass through a learned matrix
    #[arg(long, value_name = "BOOL", hide_short_help = true)]
    mix: Option<bool>,

    /// Curves: directions whose variance is above this share of the largest are whitened
    #[arg(long, value_name = "SHARE", hide_short_help = true)]
    whitening: Option<f64>,

    /// A theorem's schedule, such as B,r=1,a=2
    #[arg(long, value_name = "PRESET", help_heading = SCHEDULE)]
    schedule: Option<String>,

    /// The step is A·(t + T)^-P
    #[arg(long, value_name = "A", value_delimiter = ',', allow_negative_numbers = true, help_heading = SCHEDULE)]
    step: Vec<f64>,

    /// How fast the step decays
    #[arg(long, value_name = "P", value_delimiter = ',', allow_negative_numbers = true, help_heading = SCHEDULE)]
    step_decay: Vec<f64>,

    /// The regularisation is B·(t + T)^-Q
    #[arg(long, value_name = "B", value_delimiter = ',', allow_negative_numbers = true, help_heading = SCHEDULE)]
    reg: Vec<f64>,

    /// How fast the regularisation decays
    #[arg(long, value_name = "Q", value_delimiter = ',', allow_negative_numbers = true, help_heading = SCHEDULE)]
    reg_decay: Vec<f64>,

    /// The offset of the sample count t
    #[arg(long, value_name = "T", value_delimiter = ',', allow_negative_numbers = true, help_heading = SCHEDULE)]
    t0: Vec<f64>,
}

const SCHEDULE: &str = "Schedule (comma lists run side by side, and the best is kept)";

impl SettingsArgs {
    /// Refuses bad settings before any data is read.
    pub fn validate(&self) -> Result<()> {
        self.without_landmarks().validate()
    }

    /// The flags that were given, as they might be typed.
    pub fn given(&self) -> String {
        // Settings print neither their landmarks nor the default seed.
        let landmarks = if self.landmarks.is_some() { " --landmarks" } else { "" };
        let seed = if self.seed == Some(0) { " --seed 0" } else { "" };
        format!("{}{landmarks}{seed}", self.without_landmarks()).trim().into()
    }

    /// The settings, with any landmarks read as inputs of `schema`.
    pub fn resolve(&self, schema: &Schema) -> Result<Settings> {
        let mut settings = self.without_landmarks();
        if let Some(path) = &self.landmarks {
            let mut strict = Options::default();
            strict.strict = true;
            let landmarks = Reader::inputs(Source::path(path), &strict, schema)?.read_all()?;
            if landmarks.rows == 0 {
                return Err(Error::setting("landmarks", "the file has no rows"));
            }
            settings.landmarks = Some(landmarks.inputs);
        }
        Ok(settings)
    }

    fn without_landmarks(&self) -> Settings {
        let mut settings = Settings::default();
        settings.raw = self.raw;
        settings.nonlinear = self.nonlinear;
        settings.kernel.clone_from(&self.kernel);
        settings.length_scale = self.length_scale;
        settings.epochs = self.epochs;
        settings.budget = self.budget;
        settings.seed = self.seed.unwrap_or_default();
        settings.uncapped = self.uncapped;
        settings.warm_up = self.warm_up;
        settings.average = self.average;
        settings.shuffle = self.shuffle;
        settings.input_scales.clone_from(&self.input_scales);
        settings.warp = self.warp;
        settings.mix = self.mix;
        settings.whitening = self.whitening;
        settings.schedule.clone_from(&self.schedule);
        settings.step.clone_from(&self.step);
        settings.step_decay.clone_from(&self.step_decay);
        settings.reg.clone_from(&self.reg);
        settings.reg_decay.clone_from(&self.reg_decay);
        settings.t0.clone_from(&self.t0);
        settings
    }
}
