//! A request for a fit, checked and sized. Nothing learns without one.

use super::{
    layout::Layout,
    rows::Rows,
    settings::{Settings, refuse},
    work::Work,
};
use crate::{Averaging, Error, Kernel, Loss, Notice, Result, Space, engine::factor_values, memory};

/// The rows of a stream's first tuning, and of the last in its warm-up, unless the settings say otherwise.
const FIRST_TUNING: usize = 32;
const WARM_UP: usize = 4000;
/// In a live model each target has its own lanes, so more than these
/// would cost more than the kernel values.
const MOST_TARGETS: usize = 8;
/// The first rows, whose largest ⟨sample, direction⟩ sets a raw fit's step.
pub(crate) const RAW_FIRST_ROWS: usize = 1000;
/// The most points of a grid whose Gram matrix is a setting, and so is saved as text.
const MAX_TABULATED: usize = 1024;
/// What a row in memory costs beyond its values: its places in orders, folds and the search for copies.
const VALUES_TO_INDEX_A_ROW: usize = 12;

/// How the rows come.
#[derive(Clone, Copy)]
pub(crate) enum RowAccess {
    /// So many, all in memory.
    Held(usize),
    /// One after another, and perhaps it is known how many.
    Streamed(Option<u64>),
}

#[derive(Clone)]
pub(crate) struct FitPlan {
    layout: Layout,
    request: Settings,
    /// The request, with whatever the extent and the cap on work force.
    settings: Settings,
    access: RowAccess,
    later_rows: u64,
    work: Work,
    has_fast_gpu: bool,
    /// Whether its model may go on choosing as it learns.
    pub may_adapt: bool,
}

impl FitPlan {
    /// Refuses settings that are out of range, contradict each other, or do not suit these rows.
    pub fn resolve(layout: Layout, request: &Settings, access: RowAccess) -> Result<Self> {
        request.validate()?;
        layout.check()?;
        check_against(request, &layout)?;
        if let RowAccess::Streamed(_) = access {
            let rereads =
                [("epochs", request.epochs > Some(1)), ("shuffle", request.shuffle == Some(true))];
            refuse(&rereads, "a stream is learned once, in order")?;
        }
        let plan = Self {
            work: Work::new(&layout, request, 0, false),
            layout,
            request: request.clone(),
            settings: request.clone(),
            access,
            later_rows: 0,
            has_fast_gpu: false,
            may_adapt: true,
        };
        Ok(plan.sized())
    }

    /// The plan of a stream whose length has become known.
    pub fn expecting(self, rows: u64) -> Self {
        Self { access: RowAccess::Streamed(Some(rows)), ..self }.sized()
    }

    /// The plan with the caps on work of a fast GPU, or with those of the CPU.
    pub fn with_fast_gpu(self, has_fast_gpu: bool) -> Self {
        Self { has_fast_gpu, ..self }.sized()
    }

    /// The plan of a sample, whose model goes on to learn this many further rows.
    pub fn followed_by(self, later_rows: u64) -> Self {
        Self { later_rows, ..self }.sized()
    }

    /// The plan with the budget that an earlier one had.
    pub fn with_budget(mut self, budget: Option<usize>) -> Self {
        self.settings.budget = budget;
        self
    }

    /// Takes a layout of the same shape.
    pub fn set_layout(&mut self, layout: Layout) {
        self.layout = layout;
    }

    /// Whether a trial may decide against the budget that the cap on work forces.
    pub fn may_drop_budget(&self) -> bool {
        self.work.forced_budget.is_some() && !self.is_streamed() && self.request.epochs <= Some(1)
    }

    pub fn drop_budget(&mut self) {
        self.settings.budget = None;
        self.work = self.work.exact();
    }

    fn sized(self) -> Self {
        let mut settings = self.request.clone();
        if self.is_streamed() && !settings.raw {
            settings.epochs = Some(1);
            settings.shuffle = Some(false);
        }
        let rows = self.horizon().unwrap_or(0) as usize;
        let work = Work::new(&self.layout, &settings, rows, self.has_fast_gpu);
        let work = work.bounded_for(rows.saturating_add(self.later_rows as usize));
        settings.budget = settings.budget.or(work.forced_budget);
        Self { settings, work, ..self }
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The settings as the user gave them.
    pub fn request(&self) -> &Settings {
        &self.request
    }

    /// The settings that tuning must keep to.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn work(&self) -> Work {
        self.work
    }

    pub fn has_fast_gpu(&self) -> bool {
        self.has_fast_gpu
    }

    pub fn is_streamed(&self) -> bool {
        matches!(self.access, RowAccess::Streamed(_))
    }

    /// The rows that will be learned, if that is known.
    pub fn horizon(&self) -> Option<u64> {
        match self.access {
            RowAccess::Held(rows) => Some(rows as u64),
            RowAccess::Streamed(rows) => rows,
        }
    }

    /// The rows of a stream that must be seen before learning starts.
    pub fn first_rows(&self) -> usize {
        if self.tunes_again() { self.warm_up().min(FIRST_TUNING) } else { self.warm_up() }
    }

    pub fn tunes_again(&self) -> bool {
        self.may_adapt && !self.settings.raw
    }

    /// The rows of a stream that its choices rest on, unless the data change.
    pub fn warm_up(&self) -> usize {
        let usual = if self.settings.raw { RAW_FIRST_ROWS } else { WARM_UP };
        let is_needed = needs_first_rows(&self.layout, &self.settings);
        if is_needed { self.settings.warm_up.unwrap_or(usual) } else { 0 }
    }

    /// Whether the user has left the memory and the loss to the fit.
    pub fn is_adaptable(&self) -> bool {
        let layout = self.layout();
        let settings = self.request();
        let Settings { raw, landmarks, average, step, .. } = settings;
        let but_for_step = Settings { step: Vec::new(), ..settings.clone() };
        self.may_adapt
            && !(*raw || landmarks.is_some() || average.is_some())
            && !(step.len() > 1 || but_for_step.has_schedule() || settings.needs_inputs_as_given())
            && settings.given_loss().is_ok_and(|loss| loss.is_none_or(|it| it == Loss::Squared))
            && layout.grid().is_none()
            && layout.targets() <= MOST_TARGETS
    }

    /// What the user should know before the passes start.
    pub fn notice(&self) -> Option<Notice> {
        let learned = self.work.rows() as u64;
        let rows = self.horizon().unwrap_or(0);
        let is_cut = learned < rows && self.later_rows == 0;
        is_cut.then_some(Notice::RowsCapped { learned, rows }).or(self.work.notice())
    }

    /// Checks rows against the layout and the kernel's domain, while they are in the user's order.
    pub fn admit<'a>(&self, rows: Rows<'a>) -> Result<Rows<'a>> {
        self.settings.admit(&self.layout, rows)
    }

    /// Refuses, before any work, a fit that the machine has no room for.
    pub fn require_memory(&self) -> Result<()> {
        let Self { layout, settings, .. } = self;
        let bound = settings.bound(layout).filter(|_| !settings.learns_slope(layout));
        if let Some(budget) = bound.filter(|&budget| self.horizon() > Some(budget as u64)) {
            memory::require(&format!("a budget of {budget}"), factor_values(budget))?;
        }
        let RowAccess::Held(rows) = self.access else { return Ok(()) };
        let own = if settings.raw {
            2
        } else {
            layout.likely_inputs() + layout.targets() + VALUES_TO_INDEX_A_ROW
        };
        memory::require(&format!("a fit of {rows} rows in memory"), rows.saturating_mul(own))
    }

    /// The samples before the average begins. A tail needs to know how many there will be.
    pub fn unaveraged(&self) -> Result<u64> {
        let averaging @ Averaging::Tail(_) = self.settings.averaging() else { return Ok(0) };
        let passes = self.settings.epochs.or(self.settings.raw.then_some(1));
        let (Some(rows), Some(passes)) = (self.horizon(), passes) else {
            let problem = "a tail needs the number of steps, so give a file and `epochs`, and no `answers` or `delay`";
            return Err(Error::setting("average", problem));
        };
        Ok(averaging.skipped(rows.saturating_mul(passes as u64)))
    }
}

fn check_against(settings: &Settings, layout: &Layout) -> Result<()> {
    if layout.grid().is_some() {
        refuse(&settings.for_points(), "applies to points, not to curves")?;
    } else {
        refuse(&settings.for_curves(), "applies to curves, not to points")?;
    }
    if settings.needs_inputs_as_given() {
        refuse(&settings.for_points(), "this kernel takes its input as it is")?;
        refuse(&[("nonlinear", settings.nonlinear)], "this kernel takes one input, not a curve")?;
        settings.domain(layout)?;
    }
    // What coded columns give is known only from the rows.
    if !layout.is_coded() {
        settings.check_inputs(layout.width())?;
    }
    let problem = "takes one curve a row, and no other input";
    let has_covariates = layout.grid().is_some() && !layout.is_simple();
    refuse(
        &[
            ("raw", settings.raw && has_covariates),
            ("gram", settings.gram.is_some() && has_covariates),
        ],
        problem,
    )?;
    if let Some(gram) = &settings.gram {
        let problem = format!("applies to curves on up to {MAX_TABULATED} points");
        let grid = layout.grid().filter(|grid| grid.len() <= MAX_TABULATED);
        Space::tabulated(gram, grid.ok_or_else(|| Error::setting("gram", problem))?.clone())?;
    }
    if let Some(landmarks) = &settings.landmarks {
        layout.count_inputs(landmarks).map_err(|error| Error::setting("landmarks", error))?;
    }
    Ok(())
}

/// Whether rows must be seen before learning can start.
pub(crate) fn needs_first_rows(layout: &Layout, settings: &Settings) -> bool {
    let kernel = Kernel::named(settings.kernel.as_deref().unwrap_or("gaussian"), None);
    let bounded_by_one =
        layout.grid().is_none() && kernel.is_ok_and(|kernel| kernel.has_unit_diagonal());
    let has_step = !settings.step.is_empty() && settings.schedule.is_none();
    !(settings.raw && (bounded_by_one || has_step))
}

impl Settings {
    pub(crate) fn admit<'a>(&self, layout: &Layout, rows: Rows<'a>) -> Result<Rows<'a>> {
        let rows = layout.admit(rows)?;
        if let Some(space) = self.domain(layout)? {
            space.count_rows(rows.inputs, 1)?;
        }
        Ok(rows)
    }

    /// Roughly how many kernel values a fit on this many rows needs, for
    /// [`Compute::auto`](crate::Compute::auto).
    pub fn kernel_pairs(&self, layout: &Layout, rows: u64) -> f64 {
        Work::new(layout, self, rows as usize, false).total()
    }
}
