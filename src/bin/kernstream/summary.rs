//! The facts about a model that `fit`, `inspect` and `merge` all report.

use std::io::{self, Write};

use kernstream::{
    Schedule, Schema,
    tune::{DatedErrors, Regressor, Score},
};
use serde::Serialize;

use crate::console::{fact, figure, printable};

#[derive(Serialize)]
pub struct Summary {
    samples: u64,
    /// `points` or `curves`.
    regression: &'static str,
    inputs: usize,
    targets: Vec<String>,
    pub passes: usize,
    support: usize,
    approximate: bool,
    progressive_rmse: f64,
    mean_rmse: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_out_rmse: Option<f64>,
    #[serde(flatten)]
    pub dated: Option<DatedErrors>,
    /// The flags that reproduce the fit.
    settings: String,
    /// For a live model, what its latest tuning chose.
    #[serde(skip_serializing_if = "Option::is_none")]
    tuned: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    lanes: Vec<LaneSummary>,
}

#[derive(Serialize)]
struct LaneSummary {
    #[serde(flatten)]
    schedule: Schedule,
    /// `None` if it diverged.
    progressive_rmse: Option<f64>,
}

impl Summary {
    pub fn new(regressor: &Regressor, schema: &Schema, score: &Score) -> Self {
        let lanes = score.lanes.iter();
        Self {
            samples: score.samples,
            regression: if regressor.layout().grid().is_some() { "curves" } else { "points" },
            inputs: schema.width(),
            targets: schema.targets().into(),
            passes: regressor.passes(),
            support: regressor.support_size(),
            approximate: regressor.is_approximate(),
            progressive_rmse: score.progressive_rmse,
            mean_rmse: score.mean_rmse,
            held_out_rmse: regressor.held_out_rmse(),
            dated: regressor.dated_rmse(),
            settings: regressor.reproducing().to_string(),
            tuned: regressor.is_live().then(|| regressor.tuned().to_string()),
            lanes: lanes
                .map(|lane| LaneSummary {
                    schedule: lane.schedule,
                    progressive_rmse: lane.progressive_rmse,
                })
                .collect(),
        }
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let Self { samples, regression, inputs, passes, support, .. } = self;
        let values = if *inputs == 1 { "value" } else { "values" };
        let passes = if *passes == 1 { "1 pass".into() } else { format!("{passes} passes") };
        fact(
            out,
            "samples",
            format_args!("{samples} {regression} of {inputs} {values}, in {passes}"),
        )?;
        fact(out, "target", printable(&self.targets.join(", ")))?;
        let exactness = if self.approximate { "approximate" } else { "exact" };
        match support {
            0 => fact(out, "model", format_args!("{exactness}, linear in the curve"))?,
            _ => fact(out, "model", format_args!("{exactness}, with {support} support points"))?,
        }
        fact(
            out,
            "settings",
            if self.settings.is_empty() { "the defaults" } else { &self.settings },
        )?;
        if let Some(tuned) = &self.tuned {
            fact(out, "last tuned to", tuned)?;
        }
        for LaneSummary { schedule, progressive_rmse } in &self.lanes {
            let Schedule { step, step_decay, reg, reg_decay, t0 } = schedule;
            let error = progressive_rmse.map_or("diverged".into(), figure);
            let numbers = format!(
                "--step {step} --step-decay {step_decay} --reg {reg} --reg-decay {reg_decay} --t0 {t0}"
            );
            fact(out, "lane", format_args!("{error:<11} {numbers}"))?;
        }
        let ours = figure(self.progressive_rmse);
        let mean = figure(self.mean_rmse);
        fact(out, "progressive RMSE", format_args!("{ours} (predicting the mean: {mean})"))?;
        let held_out = match self.dated {
            Some(DatedErrors { interpolation_rmse, forecast_rmse, .. }) => Some(format!(
                "{} after the last date, and {} among the dates",
                figure(forecast_rmse),
                figure(interpolation_rmse)
            )),
            None => self.held_out_rmse.map(figure),
        };
        held_out.map_or(Ok(()), |errors| fact(out, "held-out RMSE", errors))
    }
}
