"""The two estimators, and the functions that make one from files or from others."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from typing import Any, TypeVar

import numpy as np

from kernstream import _rows
from kernstream._core import Compute, Layout, Regressor, grid_positions
from kernstream._estimator import OnlineRegressor
from kernstream._forms import documenting
from kernstream._settings import CurveSettings, PointSettings
from kernstream._tables import order_of, target_names
from kernstream._types import Array, Column, Data, Engine, Precision

Estimator = TypeVar("Estimator", bound=OnlineRegressor)


@documenting("both", "points")
@dataclass(kw_only=True, eq=False, repr=False)
class OnlineKernelRegressor(PointSettings, OnlineRegressor):
    """Online kernel regression on points.

    Each parameter is the command's flag of the same name. One that is None is chosen from the
    training rows, and one that is given is never overridden. Sequences among the schedule's five
    numbers run every combination in one pass, and keep the one with the least progressive error.
    NaN in X is a missing value, unless the fit is raw. So it is in y, if a row has other targets.

    Parameters
    ----------
    delay : int, default=0
        How many rows after its prediction `partial_fit` gets each row's target. Tuning, errors and
        intervals then rest on predictions from that far ahead.
    engine : {"auto", "gpu", "cpu", "reference"}, default="auto"
        Where to compute. "auto" takes a discrete GPU for a large job or a run that proves long,
        and otherwise the CPU.
    precision : {"auto", "f32", "f64"}, default="auto"
        The type of the engine's arithmetic. "auto" is f32, and f64 from where f32 would miss its
        tolerance. Inputs and results are always float64.
    threads : int, optional
        How many threads the CPU uses, by default all cores or a joblib worker's share of them.
        Results do not depend on it.
    adapter : int or str, optional
        The GPU to use, by its index or a part of its name. By default it is the one that the
        process has as KERNSTREAM_ADAPTER in its environment, or else the fastest.

    Attributes
    ----------
    progressive_predictions_ : ndarray
        The prediction that was made before learning each row of the last `fit` or `partial_fit`,
        in the order in which they were first learned.
    progressive_targets_ : ndarray
        The targets in that order.

    Examples
    --------
    >>> from kernstream import OnlineKernelRegressor, lab
    >>> X, y, _ = lab.simulate("friedman,samples=1500,dim=6")
    >>> model = OnlineKernelRegressor().fit(X[:1000], y[:1000])
    >>> model.score(X[1000:], y[1000:]) > 0.9
    True
    """

    @property
    def relevance_(self) -> Array | None:
        """Each column's share of the learned distance, or None for a raw fit."""
        model = self._fitted()
        shares = model.relevance
        if shares is None:
            return None
        return np.bincount(model.layout.input_sources, shares).astype(np.float64)

    def _layout(self, width: int, names: list[str] | None, targets: int) -> Layout:
        layout = Layout.points(width, targets)
        return layout.with_gaps() if self._takes_codes() else layout

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = not self.raw
        return tags


@documenting("curves")
@dataclass(kw_only=True, eq=False, repr=False)
class OnlineFunctionalRegressor(CurveSettings, OnlineRegressor):
    """Online functional linear regression: each row of X is a curve, sampled on one grid.

    It has the parameters and attributes of `OnlineKernelRegressor`, with these in place of
    `input_scales`, `warp` and `mix`. NaN in a curve is a gap, which is interpolated. Where the
    names of a table's columns give the grid, it may hold several curves, and other inputs.

    Parameters
    ----------
    grid : array-like, optional
        The position of each column, or a row of coordinates for each. By default the positions
        are read from the columns' names, as in "nm850", or else spaced evenly from 0 to 1.
    grid_weights : array-like, optional
        The quadrature weights, by default the trapezoid rule's.

    Examples
    --------
    >>> from kernstream import OnlineFunctionalRegressor, lab
    >>> X, y, grid = lab.simulate("curves,samples=500,grid=80")
    >>> OnlineFunctionalRegressor(grid=grid).fit(X, y).slope_.shape
    (80,)
    """

    grid: Data | None = None
    grid_weights: Data | None = None

    @property
    def grid_(self) -> Array:
        """The position of each of the curves' columns, or a row of coordinates for each."""
        points, dim = self._of_grids("points"), self._fitted().layout.grids[0]["dim"]
        return points if dim == 1 else points.reshape(-1, dim)

    @property
    def grid_weights_(self) -> Array:
        """The quadrature weight of each column."""
        return self._of_grids("weights")

    @property
    def slope_(self) -> Array:
        """β on the grid: ``predict(X)`` is ``intercept_ + (X * grid_weights_) @ slope_.T``."""
        slope: Array = self._by_target([values for _, values in self._slopes()])
        return slope

    @property
    def intercept_(self) -> Array | float:
        """The prediction for the curve that is 0 everywhere."""
        intercept: Array | float = self._by_target([intercept for intercept, _ in self._slopes()])
        return intercept

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _slopes(self) -> list[tuple[float, list[float]]]:
        model = self._fitted()
        if model.chosen["nonlinear"]:
            raise AttributeError("only a linear model of curves has a slope function")
        return model.slope()

    def _of_grids(self, part: str) -> Array:
        return np.concatenate(
            [grid[part] for grid in self._fitted().layout.grids], dtype=np.float64
        )

    def _describe(
        self, columns: list[Column], y: Data, targets: int, *, continues: bool
    ) -> tuple[Layout, list[str]]:
        is_open = all(it is None for it in (self.grid, self.grid_weights, self.gram))
        if is_open and self._takes_codes():
            names = target_names(y, targets, [name for name, _, _ in columns])
            if found := Layout.with_covariates(columns, names, continues):
                return found
        return super()._describe(columns, y, targets, continues=continues)

    def _candidates(self, columns: list[Column]) -> list[Column]:
        return _rows.curve_points(columns)

    def _layout(self, width: int, names: list[str] | None, targets: int) -> Layout:
        if width < 2:
            raise ValueError(f"X has {width} feature(s), but a curve needs at least 2 points")
        grid = _default_grid(width, names) if self.grid is None else self.grid
        points = _rows.matrix(grid, "grid", ensure_2d=False)
        if len(points) != width:
            raise ValueError(f"grid: has {len(points)} points, but X has {width} columns")
        weights = None if self.grid_weights is None else np.ravel(self.grid_weights).tolist()
        return Layout.curves(points, weights, targets)


def _default_grid(width: int, names: list[str] | None) -> Array:
    positions = grid_positions(names or [])
    if names is None or 2 * positions.count(None) >= width:
        return np.linspace(0, 1, width)
    if None in positions:
        name = names[positions.index(None)]
        raise ValueError(f"the column {name!r} is not named for a position: drop it, or give grid")
    return np.array(positions, dtype=np.float64)


def load(
    path: str | PathLike[str],
    *,
    engine: Engine = "auto",
    precision: Precision = "auto",
    threads: int | None = None,
    adapter: int | str | None = None,
) -> OnlineKernelRegressor | OnlineFunctionalRegressor:
    """Read a model that `save` or the command wrote, to predict or go on learning.

    The estimator's parameters are the choices of the fit that made it.
    """
    model = Regressor.load(path, Compute(engine, precision, threads, adapter))
    kind = OnlineKernelRegressor if model.layout.grid is None else OnlineFunctionalRegressor
    estimator = kind(engine=engine, precision=precision, threads=threads, adapter=adapter)
    estimator._adopt(model, is_flat=model.layout.targets == 1)
    estimator.set_params(**estimator.chosen_)
    # Only the names of the columns can describe more than a lone curve.
    if isinstance(estimator, OnlineFunctionalRegressor) and (
        len(model.layout.grids[0]["weights"]) == model.layout.width
    ):
        estimator.set_params(grid=estimator.grid_, grid_weights=estimator.grid_weights_)
    return estimator


def merge(shards: Iterable[Estimator], budget: int | None = None) -> Estimator:
    """Average estimators of the same columns, each weighted by the rows that it learned.

    With a budget, the result has at most that many support points. `unlearned` copies of one
    estimator share it best; shards that were tuned apart each get an equal part of it.
    """
    shards = list(shards)
    if not shards:
        raise ValueError("there is no model to merge")
    models = [shard._fitted() for shard in shards]
    named = [names for shard in shards if (names := shard._names_of_targets())]
    if any(order_of(names, named[0]) != list(range(len(names))) for names in named):
        raise ValueError(f"the models must all predict the targets {named[0]}, in that order")
    return shards[0]._holding(Regressor.merge(models, budget, models[0].compute))
