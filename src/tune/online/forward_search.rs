//! Where rows depend on their time, chooses the scales again by the error of rows in their own order.

use std::ops::Range;

use crate::{
    Compute, Kernel, Result,
    schema::ColumnKind,
    tune::{
        features::Trend,
        model::{ModelSpec, Regressor, late_mean},
        rows::Rows,
        stats::{quantile, tidy},
    },
};

/// The rows that a length scale of time is tried at.
const SPANS: [f64; 3] = [32.0, 256.0, 2048.0];
const KERNELS: [&str; 3] = ["matern32", "laplace", "gaussian"];
/// The share of the mean absolute error that knowing the time must save, and that any other move must.
const TIME_GAIN: f64 = 0.015;
const GAIN: f64 = 0.0025;
/// The most trials from each start, and the latest rows that they learn.
const TRIALS: usize = 64;
const TRIAL_ROWS: usize = 4096;

/// The best spec so far.
#[derive(Clone)]
struct ForwardSearch<'a> {
    best: ModelSpec,
    error: f64,
    rows: Rows<'a>,
    delay: usize,
    trials: usize,
    /// A trend with a slope of 1 a row.
    clock: Trend,
}

/// Climbs from the `tuned` spec, and from a `plain` one: neighbouring rows have shared its folds,
/// so the tuned distance may be far off. If the time tells nothing, the tuned one stays as it is.
pub(crate) fn refine_in_order(
    tuned: ModelSpec,
    plain: ModelSpec,
    rows: Rows<'_>,
    column: usize,
    delay: usize,
) -> Result<ModelSpec> {
    let rows = rows.slice(rows.len().saturating_sub(TRIAL_ROWS)..rows.len());
    let times = || rows.values(column);
    let slope = 0.9 * rows.len() as f64 / (quantile(times(), 0.95) - quantile(times(), 0.05));
    let clock = Trend { input: tuned.first_input(column), origin: quantile(times(), 0.5), slope };
    let from = |best: &ModelSpec| ForwardSearch {
        best: best.clone(),
        error: f64::INFINITY,
        rows,
        delay,
        trials: 0,
        clock,
    };
    let mut timeless = from(&tuned);
    let mut searches = [from(&tuned), from(&plain)];
    timeless.attempt(|spec| {
        if let Some(adaptation) = &mut spec.adaptation {
            adaptation.clock = None;
        }
    })?;
    searches[0].begin()?;
    if searches[0].error >= (1.0 - TIME_GAIN) * timeless.error {
        return Ok(tuned);
    }
    searches[1].begin()?;
    for search in &mut searches {
        while search.sweep()? {}
    }
    let [tuned, plain] = searches;
    Ok(if plain.error < tuned.error { plain.best } else { tuned.best })
}

impl ForwardSearch<'_> {
    fn begin(&mut self) -> Result<bool> {
        Ok(self.attempt(|_| ())? | self.try_spans()?)
    }

    /// Tries every kind of move, and says whether any helped.
    fn sweep(&mut self) -> Result<bool> {
        let mut has_moved = false;
        let is_free = self.best.adaptation.as_ref().is_some_and(|it| it.request.kernel.is_none());
        for name in KERNELS.into_iter().filter(|_| is_free) {
            if let Some(length) =
                self.length().filter(|_| self.best.chosen.kernel.as_deref() != Some(name))
            {
                let kernel = Some(Kernel::named(name, Some(length))?);
                has_moved |=
                    self.attempt(|it| (it.kernel, it.chosen.kernel) = (kernel, Some(name.into())))?;
            }
        }
        for group in groups(&self.best) {
            has_moved |= self.climb(|spec, factor| stretch(spec, group.clone(), factor))?;
        }
        Ok(has_moved
            | match self.best.transform.trend {
                Some(_) => self.climb(|it, factor| {
                    if let Some(trend) = &mut it.transform.trend {
                        trend.slope *= factor;
                    }
                })?,
                None => self.try_spans()?,
            })
    }

    fn try_spans(&mut self) -> Result<bool> {
        let length = self.length().unwrap_or(f64::NAN);
        let clock = self.clock;
        let mut has_moved = false;
        for slope in
            SPANS.map(|span| clock.slope * length / span).into_iter().filter(|it| it.is_finite())
        {
            has_moved |=
                self.attempt(|spec| spec.transform.trend = Some(Trend { slope, ..clock }))?;
        }
        Ok(has_moved)
    }

    /// Doubles or halves a scale for as long as that helps, and says whether it did.
    fn climb(&mut self, stretch: impl Fn(&mut ModelSpec, f64)) -> Result<bool> {
        let start = self.error;
        for factor in [2.0, 0.5] {
            while self.length().is_some() && self.attempt(|spec| stretch(spec, factor))? {}
            if self.error < start {
                break;
            }
        }
        Ok(self.error < start)
    }

    /// Whether the changed spec lowers the error, and so is now the best.
    fn attempt(&mut self, change: impl FnOnce(&mut ModelSpec)) -> Result<bool> {
        if self.trials >= TRIALS {
            return Ok(false);
        }
        let mut spec = self.best.clone();
        change(&mut spec);
        let mut exact = spec.clone();
        // So few rows cost less than the factorisations of a budget would.
        exact.chosen.budget = None;
        let (_, squares) =
            Regressor::fresh(exact, &Compute::cpu())?.replay(self.rows, self.delay)?;
        // Sizes, and not their squares, so that a few odd days do not decide.
        let error = late_mean(&squares.into_iter().map(f64::sqrt).collect::<Vec<_>>());
        let is_better = error < (1.0 - GAIN) * self.error;
        if is_better {
            self.best = spec;
            self.error = error;
        }
        self.trials += 1;
        Ok(is_better)
    }

    /// `None` for a kernel that is no function of distance, and whose step would not suit other scales.
    fn length(&self) -> Option<f64> {
        self.best.kernel.as_ref().filter(|kernel| kernel.has_unit_diagonal())?.length_scale()
    }
}

/// The inputs that are scaled together: all of them, then each column's, but each cycle by itself.
fn groups(spec: &ModelSpec) -> Vec<Range<usize>> {
    let mut groups = Vec::from_iter(std::iter::once(0..spec.inputs()));
    for (column, kind) in spec.layout.kinds().into_iter().enumerate() {
        let first = spec.first_input(column);
        let end = spec.first_input(column + 1);
        match kind {
            ColumnKind::Time => {
                groups.extend((first + 1..end).step_by(2).map(|it| it..end.min(it + 2)))
            }
            _ => groups.push(first..end),
        }
    }
    groups.retain(|group| group.clone().any(|input| !spec.transform.ignores(input)));
    groups
}

fn stretch(spec: &mut ModelSpec, inputs: Range<usize>, factor: f64) {
    for input in inputs {
        spec.transform.stretch(input, factor);
        if let Some(scales) = &mut spec.chosen.input_scales {
            scales[input] = tidy(scales[input] * factor);
        }
    }
}
