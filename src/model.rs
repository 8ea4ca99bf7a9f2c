//! A learned function, apart from how it was learned.

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use crate::{
    Compute, Error, Notice, Precision, Result, Space,
    engine::{CompactionState, Iterate, Runner, check_budget},
    error::non_negative,
    space::{Curves, Kind, dot},
};

/// One or more functions Σ c_j K(z_j, ·) over the same points z_j.
///
/// For points, the z_j are the support and the sum is the prediction. For curves, they are the grid
/// and the sum is the slope function β.
///
/// ```
/// use kernstream::{Kernel, Model, Space};
///
/// let model = Model::new(Space::points(Kernel::linear(), 2)?, &[3.0, 4.0], &[2.0])?;
/// assert_eq!(model.predict(&[1.0, 0.0, 0.0, 1.0])?, [6.0, 8.0]);
/// assert_eq!(model.norm()?, [10.0]);
/// # Ok::<(), kernstream::Error>(())
/// ```
#[derive(Clone)]
pub struct Model {
    space: Space,
    support: Vec<f64>,
    /// By term, then output.
    coefficients: Vec<f64>,
    outputs: usize,
    is_approximate: bool,
    exact_predictor: Arc<OnceLock<Predictor>>,
}

impl Model {
    /// The functions with these coefficients, given by term, then output. For curves, `support` is
    /// empty and there is a term for each point of the grid. No terms at all make the function 0.
    pub fn new(space: Space, support: &[f64], coefficients: &[f64]) -> Result<Self> {
        let terms = match space.grid() {
            None => space.count_rows(support, 1)?,
            Some(grid) if support.is_empty() => grid.len(),
            Some(_) => return Err(Error::Input("a model of curves takes no support".into())),
        };
        let outputs = coefficients.len().checked_div(terms).unwrap_or(1).max(1);
        if terms * outputs != coefficients.len() {
            let given = coefficients.len();
            return Err(Error::Input(format!("{given} coefficients do not fit {terms} terms")));
        }
        if let Some(bad) = coefficients.iter().position(|c| !c.is_finite()) {
            return Err(Error::Input(format!("coefficient {} is {}", bad + 1, coefficients[bad])));
        }
        Ok(Self::from_columns(space, support.to_vec(), &columns_of(coefficients, outputs), false))
    }

    /// Takes one list of coefficients for each output.
    pub(crate) fn from_columns(
        space: Space,
        support: Vec<f64>,
        columns: &[Vec<f64>],
        is_approximate: bool,
    ) -> Self {
        let by_term = (0..columns[0].len()).flat_map(|term| columns.iter().map(move |it| it[term]));
        let coefficients = by_term.collect();
        let outputs = columns.len();
        Self {
            space,
            support,
            coefficients,
            outputs,
            is_approximate,
            exact_predictor: Arc::default(),
        }
    }

    /// The weighted average of models of the same space, such as those learned on separate shards.
    /// With a budget, a model of points is projected onto that many of the shards' points.
    pub fn merge(weighted_models: &[(Self, f64)], budget: Option<usize>) -> Result<Self> {
        let budget = budget.map(check_budget).transpose()?;
        let weights = weighted_models.iter().map(|&(_, weight)| non_negative("weight", weight));
        let total = weights.sum::<Result<f64>>()?;
        let Some((first, _)) = weighted_models.first().filter(|_| total.is_normal()) else {
            return Err(Error::Input("there is no model with a weight above 0 to merge".into()));
        };
        let differs = |(model, _): &(Self, f64)| {
            (&model.space, model.outputs) != (&first.space, first.outputs)
        };
        if let Some(index) = weighted_models.iter().position(differs) {
            let number = index + 1;
            return Err(Error::Input(format!(
                "model {number} has another kernel, grid or shape than the first"
            )));
        }

        // Taking terms in turn spreads the landmarks over all shards.
        let mut support = Vec::new();
        let mut columns = vec![Vec::<f64>::new(); first.outputs];
        let longest = weighted_models.iter().map(|(model, _)| model.terms()).max().unwrap_or(0);
        let width = first.space.width();
        let is_curves = first.space.grid().is_some();
        for term in 0..longest {
            for (index, (model, weight)) in weighted_models.iter().enumerate() {
                let Some(row) = model.coefficients.chunks(model.outputs).nth(term) else {
                    continue;
                };
                support.extend(model.support.chunks(width).nth(term).unwrap_or_default());
                for (column, coefficient) in columns.iter_mut().zip(row) {
                    match column.last_mut() {
                        Some(sum) if is_curves && index > 0 => *sum += weight / total * coefficient,
                        _ => column.push(weight / total * coefficient),
                    }
                }
            }
        }
        let is_approximate = weighted_models.iter().any(|(it, _)| it.is_approximate);
        Self::from_columns(first.space.clone(), support, &columns, is_approximate).compacted(budget)
    }

    /// The same with no point repeated and, with a budget, projected onto that many of its points.
    pub(crate) fn compacted(self, budget: Option<usize>) -> Result<Self> {
        let mut runner = self.runner(Compute::cpu());
        runner.start_compacting(CompactionState::within(budget))?;
        let state = runner.state();
        let support = state.support().map(|it| it.points[0].clone()).unwrap_or_default();
        let columns: Vec<_> = state.iterates.iter().map(Iterate::current).collect();
        let is_approximate =
            self.is_approximate || state.compacting().is_some_and(|it| it.has_projected);
        Ok(Self::from_columns(self.space, support, &columns, is_approximate))
    }

    /// The space that the functions lie in.
    pub fn space(&self) -> &Space {
        &self.space
    }

    /// The support points, row after row; empty for curves.
    pub fn support(&self) -> &[f64] {
        &self.support
    }

    /// The coefficients, by term, then output.
    pub fn coefficients(&self) -> &[f64] {
        &self.coefficients
    }

    /// How many functions there are: one for each lane of the learner.
    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// Whether a budget has made this differ from the exact recursion's result.
    pub fn is_approximate(&self) -> bool {
        self.is_approximate
    }

    /// One of the functions on its own.
    pub fn output(&self, index: usize) -> Result<Self> {
        let column = self.columns().into_iter().nth(index).ok_or_else(|| {
            Error::setting("output", format!("must be below {}, not {index}", self.outputs))
        })?;
        Ok(Self::from_columns(
            self.space.clone(),
            self.support.clone(),
            &[column],
            self.is_approximate,
        ))
    }

    /// The predictions by row, then output, on the CPU in `f64`. For more speed, see [`Model::predictor`].
    pub fn predict(&self, inputs: &[f64]) -> Result<Vec<f64>> {
        let exact = || Predictor(self.runner(Compute::cpu().with_precision(Precision::F64)));
        self.exact_predictor.get_or_init(exact).predict(inputs)
    }

    /// Loads the model into an engine, for any number of predictions there.
    pub fn predictor(&self, compute: &Compute) -> Result<Predictor> {
        let mut runner = self.runner(compute.clone());
        if self.space.grid().is_none() {
            runner.warm_up()?;
        }
        Ok(Predictor(runner))
    }

    /// Each function's norm in the RKHS. For points this costs as much as predicting the support.
    pub fn norm(&self) -> Result<Vec<f64>> {
        let values = match &self.space.0 {
            Kind::Points { .. } => self.predict(&self.support)?,
            Kind::Curves(_) => self.slope()?,
        };
        let pairs = self.columns().into_iter().zip(columns_of(&values, self.outputs));
        Ok(pairs
            .map(|(coefficients, values)| dot(&coefficients, &values).max(0.0).sqrt())
            .collect())
    }

    /// For curves: β on the grid, by point, then output.
    pub fn slope(&self) -> Result<Vec<f64>> {
        let curves = self.curves()?;
        let slopes: Vec<_> = self.columns().iter().map(|column| curves.combine(column)).collect();
        Ok((0..curves.grid.len()).flat_map(|i| slopes.iter().map(move |slope| slope[i])).collect())
    }

    /// For curves with a kernel: β at any points of the grid's domain, by point, then output.
    pub fn slope_at(&self, points: &[f64]) -> Result<Vec<f64>> {
        let grid = &self.curves()?.grid;
        let Some(kernel) = self.space.kernel() else {
            return Err(Error::Input("a tabulated kernel is not known off its grid".into()));
        };
        Self::new(Space::points(kernel.clone(), grid.dim())?, grid.points(), &self.coefficients)?
            .predict(points)
    }

    /// Each output's coefficients.
    pub(crate) fn columns(&self) -> Vec<Vec<f64>> {
        columns_of(&self.coefficients, self.outputs)
    }

    fn terms(&self) -> usize {
        self.coefficients.len() / self.outputs
    }

    fn curves(&self) -> Result<&Curves> {
        match &self.space.0 {
            Kind::Curves(curves) => Ok(curves),
            Kind::Points { .. } => {
                Err(Error::Input("only a model of curves has a slope function".into()))
            }
        }
    }

    fn runner(&self, compute: Compute) -> Runner {
        Runner::of_functions(self.space.clone(), self.support.clone(), self.columns(), compute)
    }
}

pub(crate) fn columns_of(rows: &[f64], width: usize) -> Vec<Vec<f64>> {
    (0..width).map(|column| rows.iter().skip(column).step_by(width).copied().collect()).collect()
}

impl PartialEq for Model {
    fn eq(&self, other: &Self) -> bool {
        (&self.space, self.outputs, self.is_approximate)
            == (&other.space, other.outputs, other.is_approximate)
            && (&self.support, &self.coefficients) == (&other.support, &other.coefficients)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Model");
        fields
            .field("space", &self.space)
            .field("terms", &self.terms())
            .field("outputs", &self.outputs);
        fields.finish_non_exhaustive()
    }
}

/// A [`Model`] loaded into an engine.
#[derive(Clone)]
pub struct Predictor(Runner);

impl Predictor {
    /// The predictions by row, then output. A row's result does not depend on the other rows.
    pub fn predict(&self, inputs: &[f64]) -> Result<Vec<f64>> {
        self.0.predict(inputs)
    }

    /// What the engine has to say, as for [`Learner::engine_notices`](crate::Learner::engine_notices).
    pub fn engine_notices(&self) -> Vec<Notice> {
        self.0.notices()
    }
}

impl fmt::Debug for Predictor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Predictor({})", self.0.compute())
    }
}
