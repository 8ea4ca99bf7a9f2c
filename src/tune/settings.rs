//! What the user fixes. Whatever is left open is chosen from the training rows.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Layout, Rows, rows::View, work::Work};
use crate::{
    Error, Kernel, Preset, Result, Schedule, Space,
    engine::check_budget,
    error::{non_negative, positive},
};

/// The most inputs that may be mixed on request; the matrix is their square.
const MAX_MIXED: usize = 1024;

/// The settings of a fit. Each one is optional, and one that is given is never overridden.
///
/// They print as the command's flags.
///
/// ```
/// let mut settings = kernstream::tune::Settings::default();
/// settings.kernel = Some("laplace".into());
/// settings.step = vec![0.5, 1.0];
/// assert_eq!(settings.to_string(), "--kernel laplace --step 0.5,1");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Settings {
    /// Run the recursion exactly as the papers write it: rows in order, one pass, and no scaling,
    /// centring, whitening, tuning or averaging.
    pub raw: bool,
    /// Treat each curve as a point under the L² distance, for relations that are not linear.
    pub nonlinear: bool,
    /// The kernel's name, as for [`Kernel::named`].
    pub kernel: Option<String>,
    /// The kernel's length scale: in transformed units for points, and in the grid's for curves.
    pub length_scale: Option<f64>,
    /// Points: a factor for each input, once it is standardised. Giving them turns
    /// [`warp`](Self::warp) and [`mix`](Self::mix) off, unless those are given too.
    pub input_scales: Option<Vec<f64>>,
    /// Points: whether each input is reshaped by a learned increasing map.
    pub warp: Option<bool>,
    /// Points: whether the scaled inputs pass through a learned matrix.
    pub mix: Option<bool>,
    /// Curves: directions whose variance is above this share of the largest are whitened.
    pub whitening: Option<f64>,
    /// Values of [`Schedule::step`]. Every combination of the five lists runs as a lane, and the
    /// one with the least progressive error is kept. Once a list is given, an empty one stands for
    /// 0, or here for the largest stable step.
    pub step: Vec<f64>,
    /// Values of [`Schedule::step_decay`].
    pub step_decay: Vec<f64>,
    /// Values of [`Schedule::reg`].
    pub reg: Vec<f64>,
    /// Values of [`Schedule::reg_decay`].
    pub reg_decay: Vec<f64>,
    /// Values of [`Schedule::t0`].
    pub t0: Vec<f64>,
    /// A [`Preset`] such as `B,r=1,a=2`. Any of the five numbers that is given replaces its own.
    pub schedule: Option<String>,
    /// The number of passes over the rows.
    pub epochs: Option<usize>,
    /// Whether the model is the average of the iterates, or the last of them.
    pub average: Option<bool>,
    /// Whether each pass takes the rows in a new order.
    pub shuffle: Option<bool>,
    /// The most support points, which makes the model approximate and its memory constant.
    pub budget: Option<usize>,
    /// Rows of inputs to serve as the only support points.
    pub landmarks: Option<Vec<f64>>,
    /// How many of a stream's first rows it is tuned on.
    pub warm_up: Option<usize>,
    /// The seed of every random choice.
    pub seed: u64,
    /// Lift the cap on the work of a default fit.
    pub uncapped: bool,
}

impl Settings {
    /// Refuses a setting that is out of range or contradicts another. Every fit calls it.
    pub fn validate(&self) -> Result<()> {
        Kernel::named(self.kernel.as_deref().unwrap_or("gaussian"), self.length_scale)?;
        self.preset()?;
        if let Some(whitening) = self.whitening {
            positive("whitening", whitening)?;
        }
        for &scale in self.input_scales.iter().flatten() {
            non_negative("input_scales", scale)?;
        }
        for &step in &self.step {
            positive("step", step)?;
        }
        for (name, list) in self.lists() {
            list.iter().try_for_each(|&value| non_negative(name, value).map(drop))?;
        }
        Schedule::constant(1.0).combinations(self.numbers())?;
        let zeros = [("epochs", self.epochs), ("warm_up", self.warm_up)];
        refuse(&zeros.map(|(name, count)| (name, count == Some(0))), "must be at least 1, not 0")?;
        self.budget.map(check_budget).transpose()?;
        let both = self.budget.is_some() && self.landmarks.is_some();
        refuse(&[("budget", both)], "cannot be given with landmarks, whose number it is")?;
        if self.raw {
            let problem = "cannot be given with raw, which leaves the inputs as they are";
            refuse(&self.metric_settings(), problem)?;
            refuse(&self.curve_settings(), problem)?;
        }
        Ok(())
    }

    /// Roughly how many kernel values a fit on this many rows needs, for
    /// [`Compute::auto`](crate::Compute::auto).
    pub fn kernel_pairs(&self, layout: &Layout, rows: u64) -> f64 {
        Work::new(layout, self, rows as usize).total()
    }

    /// Also refuses settings that do not apply to rows of this layout.
    pub(super) fn validate_for(&self, layout: &Layout) -> Result<()> {
        self.validate()?;
        layout.check()?;
        let width = layout.width();
        if layout.grid().is_some() {
            refuse(&self.metric_settings(), "applies to points, not to curves")?;
        } else {
            refuse(&self.curve_settings(), "applies to curves, not to points")?;
        }
        if self.needs_inputs_as_given() {
            refuse(&self.metric_settings(), "this kernel takes its input as it is")?;
            refuse(&[("nonlinear", self.nonlinear)], "this kernel takes one input, not a curve")?;
            self.space_as_given(layout)?;
        }
        if let Some(scales) = self.input_scales.as_ref().filter(|scales| scales.len() != width) {
            let problem = format!("must be {width} numbers, one an input, not {}", scales.len());
            return Err(Error::setting("input_scales", problem));
        }
        if self.mix == Some(true) && width > MAX_MIXED {
            let problem = format!("takes at most {MAX_MIXED} inputs, not {width}");
            return Err(Error::setting("mix", problem));
        }
        if let Some(landmarks) = &self.landmarks {
            layout.count_inputs(landmarks).map_err(|error| Error::setting("landmarks", error))?;
        }
        Ok(())
    }

    /// Checks rows against the layout and the kernel's domain, while they are in the user's order.
    pub(super) fn admit<'a>(&self, layout: &Layout, rows: Rows<'a>) -> Result<View<'a>> {
        let rows = View::new(layout, rows)?;
        self.space_as_given(layout)?.map(|space| space.count_rows(rows.inputs, 1)).transpose()?;
        Ok(rows)
    }

    /// The space of points of a kernel that [takes its inputs as given](Self::needs_inputs_as_given).
    fn space_as_given(&self, layout: &Layout) -> Result<Option<Space>> {
        let applies = self.needs_inputs_as_given() && layout.grid().is_none();
        let name = self.kernel.as_deref().filter(|_| applies);
        name.map(|name| Space::points(Kernel::named(name, None)?, layout.width())).transpose()
    }

    /// Refuses to carry on a run that was started with other settings.
    #[cfg(feature = "model-file")]
    pub(super) fn require_same(&self, saved: &Self) -> Result<()> {
        if self == saved {
            return Ok(());
        }
        let [theirs, ours] = [saved, self]
            .map(|it| if *it == Self::default() { "none".into() } else { it.to_string() });
        let problem = if theirs == ours {
            "the checkpoint has other landmarks".into()
        } else {
            format!("the checkpoint has other settings: {theirs}, where this run has {ours}")
        };
        Err(Error::setting("resume", problem))
    }

    /// Whether the kernel is defined on a fixed domain, which scaling or centring would leave.
    pub(super) fn needs_inputs_as_given(&self) -> bool {
        ["brownian", "spline1", "spline2"].into_iter().any(|name| self.kernel_is(name))
    }

    pub(super) fn kernel_is(&self, name: &str) -> bool {
        self.kernel.as_ref().is_some_and(|kernel| kernel.eq_ignore_ascii_case(name))
    }

    /// Whether the state is a slope of fixed size, and not a growing sum over support points.
    pub(super) fn learns_slope(&self, layout: &Layout) -> bool {
        layout.grid().is_some() && !self.nonlinear
    }

    /// The most support points, if a budget or landmarks limit them.
    pub(super) fn bound(&self, layout: &Layout) -> Option<usize> {
        self.budget.or(self.landmarks.as_ref().map(|rows| rows.len() / layout.width().max(1)))
    }

    pub(super) fn averages(&self) -> bool {
        self.average.unwrap_or(!self.raw)
    }

    pub(super) fn shuffles(&self) -> bool {
        self.shuffle.unwrap_or(!self.raw)
    }

    pub(super) fn has_schedule(&self) -> bool {
        self.schedule.is_some() || self.lists().iter().any(|(_, list)| !list.is_empty())
    }

    /// How many schedules the lists multiply out to.
    pub(super) fn lanes(&self) -> usize {
        Schedule::count_combinations(self.numbers())
    }

    /// Every combination of the lists, where κ² is the largest ⟨sample, direction⟩.
    pub(super) fn schedules(&self, kappa_sq: f64, rows: Option<u64>) -> Result<Vec<Schedule>> {
        let samples = rows.map(|rows| rows.saturating_mul(self.epochs.unwrap_or(1) as u64));
        let base = match self.preset()? {
            Some(preset) => preset.schedule(kappa_sq, samples)?,
            None => Schedule::constant(1.0 / kappa_sq),
        };
        base.combinations(self.numbers())
    }

    /// Replaces the lists and the preset by one schedule's numbers.
    pub(super) fn fix_schedule(&mut self, schedule: Schedule) {
        let unless_zero = |value: f64| if value == 0.0 { Vec::new() } else { vec![value] };
        self.schedule = None;
        self.step = vec![schedule.step];
        self.step_decay = unless_zero(schedule.step_decay);
        self.reg = unless_zero(schedule.reg);
        self.reg_decay = unless_zero(schedule.reg_decay);
        self.t0 = unless_zero(schedule.t0);
    }

    fn preset(&self) -> Result<Option<Preset>> {
        self.schedule.as_deref().map(str::parse).transpose()
    }

    fn lists(&self) -> [(&'static str, &[f64]); 5] {
        [
            ("step", &self.step),
            ("step_decay", &self.step_decay),
            ("reg", &self.reg),
            ("reg_decay", &self.reg_decay),
            ("t0", &self.t0),
        ]
    }

    fn numbers(&self) -> [&[f64]; 5] {
        self.lists().map(|(_, list)| list)
    }

    fn metric_settings(&self) -> [(&'static str, bool); 3] {
        [
            ("input_scales", self.input_scales.is_some()),
            ("warp", self.warp == Some(true)),
            ("mix", self.mix == Some(true)),
        ]
    }

    fn curve_settings(&self) -> [(&'static str, bool); 2] {
        [("nonlinear", self.nonlinear), ("whitening", self.whitening.is_some())]
    }
}

/// Fails on the first of these settings that is at fault.
pub(super) fn refuse(settings: &[(&'static str, bool)], problem: &str) -> Result<()> {
    match settings.iter().find(|(_, at_fault)| *at_fault) {
        Some((name, _)) => Err(Error::setting(name, problem)),
        None => Ok(()),
    }
}

/// The flags that are set, apart from the landmarks, which the command reads from a file.
impl fmt::Display for Settings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn flag(name: &str, value: Option<impl fmt::Display>) -> Option<String> {
            value.map(|value| format!("--{} {value}", name.replace('_', "-")))
        }
        fn list(name: &str, values: &[f64]) -> Option<String> {
            let numbers: Vec<String> = values.iter().map(f64::to_string).collect();
            flag(name, (!numbers.is_empty()).then(|| numbers.join(",")))
        }
        let switch = |name: &str, on: bool| on.then(|| format!("--{name}"));

        let mut flags = vec![
            switch("raw", self.raw),
            switch("nonlinear", self.nonlinear),
            flag("kernel", self.kernel.as_ref()),
            flag("length_scale", self.length_scale),
            flag("whitening", self.whitening),
            flag("schedule", self.schedule.as_ref()),
        ];
        flags.extend(self.lists().map(|(name, values)| list(name, values)));
        flags.extend([
            flag("epochs", self.epochs),
            flag("average", self.average),
            flag("shuffle", self.shuffle),
            flag("budget", self.budget),
            flag("warm_up", self.warm_up),
            flag("seed", (self.seed != 0).then_some(self.seed)),
            switch("uncapped", self.uncapped),
            flag("warp", self.warp),
            flag("mix", self.mix),
            list("input_scales", self.input_scales.as_deref().unwrap_or_default()),
        ]);
        formatter.write_str(&flags.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }
}
