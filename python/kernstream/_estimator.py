"""What the estimators of points and of curves share."""

import pickle
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, fields
from os import PathLike
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from kernstream import _rows
from kernstream._core import Compute, Layout, Regressor, check, takes_codes
from kernstream._forms import FORMS, SETTINGS
from kernstream._settings import SharedSettings
from kernstream._tables import as_frame, as_table, order_of, read_columns, row_columns, target_names
from kernstream._types import Array, Batch, Column, Data, Engine, Precision, Record, Row

# A longer list of lanes was more likely meant as a sequence in time.
_LONGEST_LIST = 32
_NOT_A_SEQUENCE = (
    "{name}: its {count} values run side by side, and the best is kept. For a step that changes "
    "from row to row, give raw=True, step=1 and the steps as sample_weight, or use lab.case"
)


class Interval(NamedTuple):
    """Predictions, and bounds on their targets. Each has the shape that `predict` returns."""

    prediction: Array
    lower: Array
    upper: Array


def _names_of(y: Data) -> list[str]:
    table = as_frame(y)
    return [] if table is None else [str(label) for label in table.columns]


class _RiverRegressor:
    """Counts as one of river's regressors, so that this package need not import river."""


@dataclass(kw_only=True, eq=False, repr=False)
class OnlineRegressor(SharedSettings, MultiOutputMixin, RegressorMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """The parameters and methods of both estimators."""

    delay: int = 0
    engine: Engine = "auto"
    precision: Precision = "auto"
    threads: int | None = None
    adapter: int | str | None = None

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data | None = None,
        *,
        groups: Data | None = None,
        like: Self | None = None,
        checkpoint: str | PathLike[str] | None = None,
    ) -> Self:
        """Choose whatever the parameters leave open, and learn the rows afresh.

        A weight multiplies its row's step. An error or Ctrl-C leaves the estimator as it was.

        `groups` labels the rows that belong together, such as one patient's. They are held out
        together, so that the choices and the intervals suit new groups.

        `like` is a fitted estimator whose columns and choices are used, so that the two can be
        merged. `checkpoint` is a file that the fit saves itself to every minute and on Ctrl-C,
        and carries on from if it exists.
        """
        if like is None:
            model, (layout, batch) = None, self._first_batch(X, y, sample_weight)
        else:
            self._require_choices_of(like)
            model, batch = like._fitted(), like._next_batch(X, y, sample_weight)
            layout = model.layout
        if batch[2] is not None and not batch[2].any():
            raise ValueError("sample_weight must hold a weight above zero")
        settings, compute = self._settings(layout), self._compute()
        numbers = _rows.groups(groups, len(batch[0]))
        model, answers = Regressor.fit(layout, batch, settings, compute, model, checkpoint, numbers)
        self._adopt(model, is_flat=_rows.is_vector(y))
        self._target_names = _names_of(y) if like is None else like._names_of_targets()
        self._record(*answers)
        return self

    def cross_check(
        self,
        X: Data,
        y: Data,
        sample_weight: Data | None = None,
        *,
        samples: int | None = None,
        spot: int | None = None,
    ) -> Record:
        """Hold the engines against the papers' formulas, on the first pass that `fit` would make.

        They learn the first `samples` rows beside the reference, by default 20,000. With `spot`
        they learn all rows, and that many steps are recomputed. The engine "auto" stands for both
        the GPU and the CPU. The result is that of `kernstream check --json`.
        """
        for name, count in {"samples": samples, "spot": spot}.items():
            if count is not None and count < 1:
                raise ValueError(f"{name}: must be at least 1, not {count}")
        layout, batch = self._first_batch(X, y, sample_weight)
        return check(layout, batch, self._settings(layout), self._compute(), samples, spot)

    def partial_fit(
        self, X: Data, y: Data, sample_weight: Data | None = None, *, ids: Data | None = None
    ) -> Self:
        """Learn further rows, once and in order. How rows are split into calls changes nothing.

        A fresh estimator is tuned on its first 32 rows, and again whenever they have doubled, until
        it has `warm_up` of them. A default model of points then follows the data as they change,
        and warns if it tunes again. An error or Ctrl-C leaves the estimator as it was.

        A row that was predicted under one of the `ids` is judged by the answer that it had then.
        """
        before = vars(self).copy()
        try:
            if self.__sklearn_is_fitted__():
                model = self._fitted()
                if model.layout.is_unsettled and (table := as_table(X)) is not None:
                    model.settle_columns(_rows.expected_columns(table, model.layout))
                batch = self._next_batch(X, y, sample_weight)
                self._learn(model, batch, _rows.ids(ids, len(batch[0])))
            else:
                layout, batch = self._first_batch(X, y, sample_weight, continues=True)
                self._begin(layout, batch, is_flat=_rows.is_vector(y))
                self._target_names = _names_of(y)
            self._model.give_notices()
            self._model.settle(keeps=True)
        except BaseException:
            self.__dict__ = before
            if self.__sklearn_is_fitted__():
                self._model.settle(keeps=False)
            raise
        return self

    def learn_one(
        self, x: Row, y: float | Sequence[float], w: float = 1.0, *, id: object = None
    ) -> None:
        """Learn one row, as `partial_fit` would. `x` maps names to numbers, text or dates.

        The first row settles the columns. One that a later row lacks is a missing value.
        """
        targets, weights = _rows.one_target(y), np.full((1, 1), float(w))
        if self.__sklearn_is_fitted__():
            model = self._fitted()
            if hasattr(y, "keys") and (order := order_of(y.keys(), self._names_of_targets())):
                targets = np.ascontiguousarray(targets[:, order])
            if model.layout.is_unsettled:
                model.settle_columns(_rows.columns_of_one(x, model.layout))
            ids = None if id is None else [str(id)]
            self._learn(model, (self._one(x, model), targets, weights), ids)
        else:
            layout, notices = self._describe(row_columns(x), None, targets.size, continues=True)
            _rows.tell(notices)
            self._begin(
                layout, (_rows.one(x, layout, []), targets, weights), is_flat=np.ndim(y) == 0
            )
            self._target_names = list(map(str, y.keys())) if hasattr(y, "keys") else []
        self._model.give_notices()

    def predict_one(self, x: Row, *, id: object = None) -> Any:
        """Predict one row: a float, or a list of them if `y` had several. It is 0 until then.

        With an `id`, the answer is remembered until `learn_one` brings that row's target.
        """
        if not self.__sklearn_is_fitted__():
            return 0.0
        model = self._fitted()
        row = self._one(x, model)
        if id is None:
            values = model.predict_next(row)
        else:
            values = model.ask(row, [str(id)], None)[::3].tolist()
        return values[0] if self._is_flat else values

    def predict(self, X: Data, *, ids: Data | None = None) -> Array:
        """Predict each row: a vector if `y` was one, and otherwise a column for each target.

        With `ids`, each answer is remembered until `partial_fit` brings that row's target.
        """
        model = self._fitted()
        inputs = _rows.inputs(X, model.layout, type(self).__name__)
        if (names := _rows.ids(ids, len(inputs))) is not None:
            return self._shaped(model.ask(inputs, names, None)[::3].copy())
        return self._shaped(model.predict(inputs))

    def score(self, X: Data, y: Data, sample_weight: Data | None = None) -> float:
        """The R² of the predictions. A table of targets is matched by name."""
        return float(super().score(X, self._targets(y), sample_weight))

    def predict_interval(self, X: Data, level: float = 0.9, *, ids: Data | None = None) -> Interval:
        """Predict each row, with bounds that hold its target with probability `level`.

        The intervals are conformal, from errors on rows that the model had not learned. With
        `ids`, they are remembered as by `predict`, and are NaN until enough errors are known.
        """
        model = self._fitted()
        inputs = _rows.inputs(X, model.layout, type(self).__name__)
        if (names := _rows.ids(ids, len(inputs))) is not None:
            values = model.ask(inputs, names, level)
        else:
            values = model.predict_interval(inputs, level)
        return Interval(*(self._shaped(part.copy()) for part in values.reshape(-1, 3).T))

    def norm(self) -> Array | float:
        """Each target's norm in the RKHS. For points it costs as much as predicting the support."""
        norm: Array | float = self._by_target(self._fitted().norm())
        return norm

    def unlearned(self) -> Self:
        """A copy with the same scaling and choices that has learned nothing.

        Such copies may learn separate shards with `partial_fit`, and then be merged.
        """
        return self._holding(self._fitted().unlearned())

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model, atomically, as a file that `load` and the command both read."""
        self._fitted().save(path)

    @property
    def chosen_(self) -> Record:
        """The parameters with every choice filled in. On the same rows they reproduce a `fit`."""
        model = self._fitted()
        chosen = model.chosen
        for name, form in SETTINGS.items():
            if form == "lanes":
                (chosen[name],) = chosen[name] or [None]
            elif form == "inputs" and chosen[name] is not None:
                chosen[name] = np.reshape(chosen[name], (-1, model.layout.width))
        chosen["average"] = chosen.get("averaging")
        return {name: chosen[name] for name in self._setting_names()}

    @property
    def samples_(self) -> int:
        """The rows learned, each counted once."""
        return self._fitted().samples

    @property
    def progressive_rmse_(self) -> float:
        """The error of predicting each of those rows before it was first learned."""
        return self._fitted().progressive_rmse

    @property
    def held_out_rmse_(self) -> float | None:
        """The error on rows that `fit` held out, or None if it held out none.

        If the rows came in the order of their dates, it is that on later dates.
        """
        return self._fitted().held_out_rmse

    @property
    def dated_rmse_(self) -> Record | None:
        """With dates: the `interpolation_rmse` among them, and the `forecast_rmse` after them."""
        return self._fitted().dated_rmse

    @property
    def worth_(self) -> Array:
        """How far that error rises without each column. It is NaN where that is not known."""
        model = self._fitted()
        worth = np.array(model.worth, dtype=np.float64)
        return np.bincount(model.layout.input_sources, worth).astype(np.float64)

    @property
    def lanes_(self) -> list[Record]:
        """Each schedule and its progressive error, where lists gave more than one."""
        return self._fitted().lanes

    @property
    def learning_curve_(self) -> list[Record]:
        """Progressive error through the first pass, and held-out error after later ones."""
        return self._fitted().learning_curve

    @property
    def support_size_(self) -> int:
        """The number of support points; 0 for a linear model of curves."""
        return self._fitted().support_size

    @property
    def support_(self) -> Array:
        """The support points, a row each. Unless the fit was raw, they are transformed inputs."""
        return self._expansion()[0]

    @property
    def coefficients_(self) -> Array:
        """That of each support point, with a column for each target if `y` had several.

        A raw model predicts ``K(X, support_) @ coefficients_``.
        """
        return self._shaped(self._expansion()[1])

    @property
    def is_approximate_(self) -> bool:
        """Whether a budget has made the model differ from the exact recursion's."""
        return self._fitted().is_approximate

    @property
    def engine_(self) -> str:
        """The engine in use, such as `cpu, f32`."""
        return self._fitted().engine

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the model reads."""
        check_is_fitted(self)
        layout = self._model.layout
        return layout.width if layout.columns is None else len(layout.columns)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """Their names, if they had any."""
        check_is_fitted(self)
        columns = self._model.layout.columns
        if columns is None:
            raise AttributeError("the model was fitted on columns with no names")
        return np.array([name for name, _ in columns], dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def clone(self, new_params: Record | None = None, include_attributes: bool = False) -> Self:
        """A copy as river makes them: unfitted unless `include_attributes`, with `new_params`."""
        copied: Self = deepcopy(self) if include_attributes else clone(self)
        copied.set_params(**(new_params or {}))
        return copied

    # River asks these of a model. `_last_step` is how it tells what a wrapper amounts to.
    _supervised = True

    def _get_params(self) -> Record:
        params: Record = self.get_params()
        return params

    @property
    def _raw_memory_usage(self) -> int:
        return len(pickle.dumps(self))

    @property
    def _last_step(self) -> object:
        if "river.base" not in sys.modules:
            raise AttributeError("_last_step")
        return sys.modules["river.base"].Regressor.register(_RiverRegressor)()

    def _begin(self, layout: Layout, batch: Batch, *, is_flat: bool) -> None:
        settings, rows = self._settings(layout), len(batch[0])
        model = Regressor.stream(layout, settings, self._compute(), rows, is_for_shards=False)
        answers = model.partial_fit(batch, None, self._delay())
        self._adopt(model, is_flat=is_flat)
        self._record(*answers)

    def _learn(self, model: Regressor, batch: Batch, ids: list[str] | None) -> None:
        self._record(*model.partial_fit(batch, ids, self._delay()))

    def _delay(self) -> int:
        if not isinstance(self.delay, int | np.integer) or self.delay < 0:
            raise ValueError(f"delay: must be a whole number of at least 0, not {self.delay!r}")
        return int(self.delay)

    def _expansion(self) -> tuple[Array, Array]:
        model = self._fitted()
        support, coefficients = model.expansion()
        if len(support) == 0:
            raise AttributeError("the model has no support points")
        return support.reshape(len(coefficients) // model.layout.targets, -1), coefficients

    @abstractmethod
    def _layout(self, width: int, names: list[str] | None, targets: int) -> Layout:
        """What a row of these columns holds."""

    def _candidates(self, columns: list[Column]) -> list[Column]:
        """The columns of a table that may give inputs."""
        return columns

    def _describe(
        self, columns: list[Column], y: Data, targets: int, *, continues: bool
    ) -> tuple[Layout, list[str]]:
        """What a row of this table holds, and the reader's notices."""
        columns = self._candidates(columns)
        names = [name for name, _, _ in columns]
        # Landmarks in an array have an input for each level.
        is_coded = self._takes_codes() and (
            self.landmarks is None or as_table(self.landmarks) is not None
        )
        layout = self._layout(len(names), names, targets)
        return layout.describe(columns, target_names(y, targets, names), is_coded, continues)

    def _takes_codes(self) -> bool:
        return takes_codes({"raw": self.raw, "kernel": self.kernel})

    def _first_batch(
        self, X: Data, y: Data, sample_weight: Data | None, *, continues: bool = False
    ) -> tuple[Layout, Batch]:
        owner, table = type(self).__name__, as_table(X)
        targets = _rows.targets(y, owner)
        if table is None:
            X = _rows.matrix(X, "X")
            layout = self._layout(X.shape[1], None, targets.shape[1])
        else:
            columns = read_columns(table)
            layout, notices = self._describe(columns, y, targets.shape[1], continues=continues)
            _rows.tell(notices)
        inputs = _rows.inputs(X, layout, owner)
        return layout, (inputs, targets, _rows.weights(sample_weight, len(inputs)))

    def _next_batch(self, X: Data, y: Data, sample_weight: Data | None) -> Batch:
        owner, layout = type(self).__name__, self._model.layout
        inputs, targets = _rows.inputs(X, layout, owner, is_learned=True), self._targets(y)
        if targets.shape[1] != layout.targets:
            raise ValueError(f"y has {targets.shape[1]} targets, but {owner} has {layout.targets}")
        return inputs, targets, _rows.weights(sample_weight, len(inputs))

    def _targets(self, y: Data) -> Array:
        """Further targets, in the order of the first."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return _rows.in_order(_rows.targets(y, type(self).__name__), y, self._names_of_targets())

    def _names_of_targets(self) -> list[str]:
        names: list[str] = vars(self).get("_target_names") or self._model.layout.target_names or []
        return names

    def _one(self, x: Row, model: Regressor) -> Array:
        return _rows.one(x, model.layout, self.__dict__.setdefault("_keys", []))

    def _tuned_for_stream(self, X: Data, y: Data, sample_weight: Data | None, rows: int) -> Self:
        """An unlearned copy, tuned on a sample to learn a stream of about `rows` rows."""
        layout, batch = self._first_batch(X, y, sample_weight, continues=True)
        settings = self._settings(layout)
        stream = Regressor.stream(layout, settings, self._compute(), rows, is_for_shards=True)
        stream.partial_fit(batch, None, 0)
        stream.give_notices()
        tuned = copy(self)
        tuned._adopt(stream.unlearned(), is_flat=_rows.is_vector(y))
        return tuned

    def _setting_names(self) -> list[str]:
        return [field.name for field in fields(self) if field.name in SETTINGS]

    def _settings(self, layout: Layout) -> Record:
        given = {name: getattr(self, name) for name in self._setting_names()}
        settings: Record = {}
        for name, value in given.items():
            if value is None:
                continue
            if SETTINGS[name] == "inputs":
                value = _rows.setting(value, layout, name)
            elif name == "average" and isinstance(value, np.bool_):
                value = bool(value)
            elif name == "average" and isinstance(value, str):
                if not value.startswith(("last", "uniform", "power=", "tail=")):
                    words = "True or False, or last, uniform, power=P or tail=SHARE"
                    raise ValueError(f"average: must be {words}, not {value!r}")
                settings["averaging"] = value
                continue
            elif SETTINGS[name] == "lanes" and np.size(value) > _LONGEST_LIST:
                _rows.tell([_NOT_A_SEQUENCE.format(name=name, count=np.size(value))])
            settings[name] = np.ravel(value).tolist() if FORMS[SETTINGS[name]].is_list else value
        return settings

    def _require_choices_of(self, like: Self) -> None:
        if type(like) is not type(self):
            raise ValueError(f"like: must be an {type(self).__name__}, not {type(like).__name__}")
        for name, chosen in like.chosen_.items():
            allowed = (FORMS[SETTINGS[name]].default, getattr(like, name), chosen)
            if not any(np.array_equal(getattr(self, name), value) for value in allowed):  # type: ignore[arg-type]
                raise ValueError(f"like: the model brings its own settings, so leave out {name}")

    def _compute(self) -> Compute:
        return Compute(self.engine, self.precision, self.threads, self.adapter)

    def _fitted(self) -> Regressor:
        """The model, on the engine that the parameters now ask for."""
        # That function alone would be much of the cost of a row.
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        compute = self._compute()
        if self._model.compute != compute:
            self._model.set_compute(compute)
        return self._model

    def _adopt(self, model: Regressor, *, is_flat: bool) -> None:
        self._model, self._is_flat = model, is_flat
        self._keys: list[object] = []
        self._record(np.empty(0), np.empty(0))

    def _holding(self, model: Regressor) -> Self:
        copied = copy(self)
        copied._adopt(model, is_flat=self._is_flat)
        return copied

    def _record(self, targets: Array, predictions: Array) -> None:
        self.progressive_targets_ = self._shaped(targets)
        self.progressive_predictions_ = self._shaped(predictions)

    def _shaped(self, values: Array) -> Array:
        return values.reshape(-1 if self._is_flat else (-1, self._model.layout.targets))

    def _by_target(self, values: Sequence[Any]) -> Any:
        array = np.array(values, dtype=np.float64)
        return array[0] if self._is_flat else array
