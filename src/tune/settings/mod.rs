//! What the user fixes. Whatever is left open is chosen from the training rows.

mod declaration;
mod stored_average;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::declaration::{Declaration, Form, Scope, Section};
use self::{
    declaration::{Spelled, settings},
    stored_average::usual_average,
};
use super::layout::Layout;
use crate::{
    Averaging, Error, Kernel, Loss, Preset, Result, Schedule, Space,
    engine::check_budget,
    error::{non_negative, positive},
    kernel::Measure,
};

/// The most inputs that may be mixed on request; the matrix is their square.
const MAX_MIXED: usize = 1024;

// A line here is all that the command, Python, the model file and the printed settings need.
// `scripts/python-settings.py` then writes the estimators' typed parameters.
settings! {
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
        /// The papers' recursion exactly: rows in order, one pass, no scaling, tuning or averaging.
        raw: bool = Switch(""), Common, Both;
        /// Treat each curve as a point under the L² distance, for relations that are not linear.
        nonlinear: bool = Switch(""), Common, Curves;
        /// The kernel: gaussian, laplace, matern32, matern52, linear, brownian, spline1, spline2 or a formula.
        ///
        /// See [`Kernel::named`].
        kernel: Option<String> = Text("NAME"), Common, Both;
        /// Curves: the kernel as its matrix on the grid, with a row for each point.
        gram: Option<Vec<f64>> = Inputs("FILE"), Rare, Curves;
        /// The kernel's length scale: in transformed units for points, in the grid's for curves.
        length_scale: Option<f64> = Number("L"), Common, Both;
        /// Curves: directions whose variance is above this share of the largest are whitened.
        whitening: Option<f64> = Number("SHARE"), Rare, Curves;
        /// What a residual costs: squared, huber, or quantile=Q to predict that quantile.
        ///
        /// See [`Loss`]. Left open, it is squared, but a lone target far beyond all others is left out.
        loss: Option<String> = Text("LOSS"), Common, Both;
        /// The residual beyond which huber and quantile pull no harder, in standardised units.
        ///
        /// In a raw fit it is in the targets' own, and by default 1 for huber and 0.5 for a quantile.
        loss_width: Option<f64> = Number("W"), Rare, Both;
        /// A theorem's schedule, such as B,r=1,a=2.
        ///
        /// See [`Preset`]. Any of the five numbers that is given replaces its own.
        schedule: Option<String> = Text("PRESET"), Schedule, Both;
        /// A in the step A·(t + T)^-P.
        ///
        /// Every combination of the five lists runs as a lane, and the one with the least
        /// progressive error is kept. Once a list is given, an empty one stands for 0, or here for
        /// the largest stable step.
        step: Vec<f64> = Lanes("A"), Schedule, Both;
        /// P, how fast the step decays.
        step_decay: Vec<f64> = Lanes("P"), Schedule, Both;
        /// B in the regularisation B·(t + T)^-Q.
        reg: Vec<f64> = Lanes("B"), Schedule, Both;
        /// Q, how fast the regularisation decays.
        reg_decay: Vec<f64> = Lanes("Q"), Schedule, Both;
        /// T, the offset of the sample count t.
        t0: Vec<f64> = Lanes("T"), Schedule, Both;
        /// The number of passes over rows that are all at hand.
        epochs: Option<usize> = Count("N"), Common, Both;
        /// Which iterates the model averages: last, uniform, power=P or tail=SHARE.
        ///
        /// Left open, it is `power=2`, or in a raw fit `last`.
        #[serde(flatten, with = "stored_average")]
        average: Option<Averaging> = Average("HOW"), Rare, Both;
        /// Whether each pass takes the rows in a new order.
        shuffle: Option<bool> = YesOrNo("BOOL"), Rare, Both;
        /// The most support points: constant time and memory, and an approximate model.
        budget: Option<usize> = Count("M"), Common, Both;
        /// Rows of inputs to serve as the only support points.
        landmarks: Option<Vec<f64>> = Inputs("FILE"), Common, Both;
        /// The first rows of a stream, in which it is tuned again whenever they have doubled.
        warm_up: Option<usize> = Count("ROWS"), Rare, Both;
        /// The seed of the shuffling and of every other random choice, by default 0.
        seed: u64 = Seed("N"), Common, Both;
        /// Lift the cap on the work of a default fit.
        uncapped: bool = Switch(""), Common, Both;
        /// Points: whether each input is reshaped by a learned increasing map.
        warp: Option<bool> = YesOrNo("BOOL"), Rare, Points;
        /// Points: whether the scaled inputs pass through a learned matrix.
        mix: Option<bool> = YesOrNo("BOOL"), Rare, Points;
        /// Points: a factor for each input once it is standardised, or one for all.
        ///
        /// Giving them turns [`warp`](Self::warp) and [`mix`](Self::mix) off, unless those are
        /// given too.
        input_scales: Option<Vec<f64>> = PerInput("LIST"), Rare, Points;
    }
}

impl Settings {
    /// Refuses a setting that is out of range or contradicts another. Every fit calls it.
    pub fn validate(&self) -> Result<()> {
        Kernel::named(self.kernel.as_deref().unwrap_or("gaussian"), self.length_scale)?;
        self.preset()?;
        let has_width = self.given_loss()?.is_some_and(|loss| !loss.is_squared());
        let is_idle = self.loss_width.is_some() && !has_width;
        refuse(&[("loss_width", is_idle)], "needs `loss=huber` or a quantile")?;
        self.averaging().check()?;

        let others = [self.kernel.is_some(), self.length_scale.is_some(), self.nonlinear];
        let is_twice = self.gram.is_some() && others.contains(&true);
        refuse(
            &[("gram", is_twice)],
            "is the kernel, so leave out `kernel`, `length_scale` and `nonlinear`",
        )?;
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
        if let Some(budget) = self.budget {
            check_budget(budget)?;
        }
        let both = self.budget.is_some() && self.landmarks.is_some();
        refuse(&[("budget", both)], "cannot be given with landmarks, whose number it is")?;
        if self.raw {
            let problem = "cannot be given with raw, which leaves the inputs as they are";
            refuse(&self.for_points(), problem)?;
            refuse(&self.for_curves(), problem)?;
        }
        Ok(())
    }

    /// Whether a table is best read with a [coded](crate::Schema) schema, for the fit to encode.
    #[doc(hidden)]
    pub fn takes_codes(&self) -> bool {
        !self.raw && !self.needs_inputs_as_given() && self.gram.is_none()
    }

    /// The space of points of a kernel that [takes its inputs as given](Self::needs_inputs_as_given).
    pub(crate) fn domain(&self, layout: &Layout) -> Result<Option<Space>> {
        let applies = self.needs_inputs_as_given() && layout.grid().is_none();
        let name = self.kernel.as_deref().filter(|_| applies);
        name.map(|name| Space::points(Kernel::named(name, None)?, layout.width())).transpose()
    }

    /// Refuses to carry on a run that was started with other settings.
    pub(crate) fn require_same(&self, saved: &Self) -> Result<()> {
        if self == saved {
            return Ok(());
        }
        let [theirs, ours] = [saved, self].map(|settings| {
            let named: Vec<_> =
                settings.given().map(|(it, value)| format!("`{}={value}`", it.name)).collect();
            if named.is_empty() { "none".into() } else { named.join(" ") }
        });
        let problem = if theirs == ours {
            "the checkpoint has other landmarks, or another Gram matrix".into()
        } else {
            format!("the checkpoint has other settings: {theirs}, where this run has {ours}")
        };
        Err(Error::setting("resume", problem))
    }

    /// The loss, if one is given.
    pub(crate) fn given_loss(&self) -> Result<Option<Loss>> {
        self.loss.as_deref().map(|it| Loss::named(it, self.loss_width)).transpose()
    }

    /// Refuses settings that do not suit rows of this many inputs.
    pub(crate) fn check_inputs(&self, width: usize) -> Result<()> {
        if let Some(scales) =
            self.input_scales.as_ref().filter(|it| ![1, width].contains(&it.len()))
        {
            let problem = format!("must be {width} numbers, one an input, not {}", scales.len());
            return Err(Error::setting("input_scales", problem));
        }
        let problem = format!("takes at most {MAX_MIXED} inputs, not {width}");
        refuse(&[("mix", self.mix == Some(true) && width > MAX_MIXED)], &problem)
    }

    /// Whether the kernel is defined on a fixed domain, which scaling or centring would leave.
    pub(crate) fn needs_inputs_as_given(&self) -> bool {
        matches!(self.measure(), Some(Measure::Minimum | Measure::Gap))
    }

    /// What the kernel is a function of, if one is given.
    pub(crate) fn measure(&self) -> Option<Measure> {
        Some(Kernel::named(self.kernel.as_deref()?, None).ok()?.measure())
    }

    /// Whether the state is a slope of fixed size, and not a growing sum over support points.
    pub(crate) fn learns_slope(&self, layout: &Layout) -> bool {
        layout.grid().is_some() && !self.nonlinear
    }

    /// The most support points, if a budget or landmarks limit them.
    pub(crate) fn bound(&self, layout: &Layout) -> Option<usize> {
        self.budget.or(self.landmarks.as_ref().map(|rows| rows.len() / layout.width().max(1)))
    }

    pub(crate) fn averaging(&self) -> Averaging {
        self.average.unwrap_or(usual_average(!self.raw))
    }

    pub(crate) fn averages(&self) -> bool {
        self.averaging() != Averaging::Last
    }

    pub(crate) fn shuffles(&self) -> bool {
        self.shuffle.unwrap_or(!self.raw)
    }

    pub(crate) fn has_schedule(&self) -> bool {
        self.schedule.is_some() || self.lists().iter().any(|(_, list)| !list.is_empty())
    }

    /// How many schedules the lists multiply out to.
    pub(crate) fn lanes(&self) -> usize {
        Schedule::count_combinations(self.numbers())
    }

    /// Every combination of the lists, where κ² is the largest ⟨sample, direction⟩.
    pub(crate) fn schedules(&self, kappa_sq: f64, rows: Option<u64>) -> Result<Vec<Schedule>> {
        let samples = rows.map(|rows| rows.saturating_mul(self.epochs.unwrap_or(1) as u64));
        let base = match self.preset()? {
            Some(preset) => preset.schedule(kappa_sq, samples)?,
            None => Schedule::constant(1.0 / kappa_sq),
        };
        base.combinations(self.numbers())
    }

    /// Replaces the lists and the preset by one schedule's numbers.
    pub(crate) fn fix_schedule(&mut self, schedule: Schedule) {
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

    /// The settings in use that need points.
    pub(crate) fn for_points(&self) -> Vec<(&'static str, bool)> {
        self.within(Scope::Points)
    }

    /// The settings in use that need curves.
    pub(crate) fn for_curves(&self) -> Vec<(&'static str, bool)> {
        self.within(Scope::Curves)
    }

    fn within(&self, scope: Scope) -> Vec<(&'static str, bool)> {
        self.given().map(|(it, value)| (it.name, it.scope == scope && value != "false")).collect()
    }
}

/// Fails on the first of these settings that is at fault.
pub(crate) fn refuse(settings: &[(&'static str, bool)], problem: &str) -> Result<()> {
    match settings.iter().find(|(_, at_fault)| *at_fault) {
        Some((name, _)) => Err(Error::setting(name, problem)),
        None => Ok(()),
    }
}

/// The flags that are set, apart from those whose values the command reads from a file.
impl fmt::Display for Settings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flags = self.given().map(|(it, value)| match (it.form, it.name.replace('_', "-")) {
            (Form::Switch, name) => format!("--{name}"),
            // A formula has no quotes of its own, and much else that a shell would take.
            (_, name) if value.contains([' ', '(', '*', '^']) => format!("--{name} '{value}'"),
            (_, name) => format!("--{name} {value}"),
        });
        formatter.write_str(&flags.collect::<Vec<_>>().join(" "))
    }
}
