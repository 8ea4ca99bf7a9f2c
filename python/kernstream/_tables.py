"""Reads pandas, Polars and PyArrow tables as the named columns that a schema encodes."""

from collections.abc import Sequence
from numbers import Number
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np

from kernstream._types import Array, Column, Data, Kind

Table: TypeAlias = nw.DataFrame[Any]


def as_table(data: Data) -> Table | None:
    """`data` as a table, or None unless its columns have names."""
    if isinstance(data, np.ndarray):
        return None
    table = nw.from_native(data, eager_only=True, pass_through=True)
    if not isinstance(table, nw.DataFrame):
        return None
    labels: Sequence[object] = table.columns
    return None if labels == list(range(len(labels))) else table


def read_columns(table: Table, expected: Sequence[tuple[str, Kind]] = ()) -> list[Column]:
    """The table's columns, each of its `expected` kind where its values allow."""
    labels = {str(label): label for label in table.columns}
    if expected and all(name in labels for name, _ in expected):
        return [_read(name, table.get_column(labels[name]), kind) for name, kind in expected]
    # The schema finds the columns under other spellings, or names the one that is missing.
    kinds = {name.casefold(): kind for name, kind in expected}
    return [
        _read(name, table.get_column(label), kinds.get(name.casefold()))
        for name, label in labels.items()
    ]


def target_names(y: Data, count: int, inputs: Sequence[str]) -> list[str]:
    """The names that `y` carries, or else `y` or `y1`, `y2`, … made to differ from the inputs'."""
    table, name = as_table(y), getattr(y, "name", None)
    if table is not None:
        names = [str(label) for label in table.columns]
    elif count == 1:
        names = [name if name and isinstance(name, str) else "y"]
    else:
        names = [f"y{number}" for number in range(1, count + 1)]
    while not set(names).isdisjoint(inputs):
        names = [f"{name} (target)" for name in names]
    return names


def _read(name: str, series: nw.Series[Any], expected: Kind | None) -> Column:
    if expected in ("number", "time") and series.is_null().all():
        return name, expected, np.full(len(series), np.nan)
    if expected == "time" and series.dtype == nw.String:
        series = series.str.to_datetime()
    if expected != "category":
        if series.dtype in (nw.Datetime, nw.Date):
            return name, "time", _numbers(series.dt.timestamp("us")) / 1e6
        if series.dtype.is_numeric() or (series.dtype == nw.Boolean and expected == "number"):
            return name, "number", _numbers(series)
    cells = zip(series.to_list(), series.is_null().to_list(), strict=True)
    values = [None if is_missing else value for value, is_missing in cells]
    if expected != "category" and series.dtype == nw.Object and _are_numbers(values):
        return name, "number", np.array(values, dtype=np.float64)
    if expected is None and series.dtype == nw.Duration:
        raise ValueError(f"the column {name!r} holds durations: give them as numbers")
    return name, "category", [None if value is None else str(value) for value in values]


def _numbers(series: nw.Series[Any]) -> Array:
    return np.require(series.cast(nw.Float64).to_numpy(), np.float64, ["C", "A"])


def _are_numbers(values: Sequence[object]) -> bool:
    return all(value is None or isinstance(value, Number) for value in values)
