"""Hands pandas, Polars and PyArrow tables to the crate's reader, as typed columns."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from numbers import Number
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np

from kernstream._types import Array, Column, Data, Row

Table: TypeAlias = nw.DataFrame[Any]


def as_frame(data: Data) -> Table | None:
    """`data` as a table, or None if it is none."""
    if isinstance(data, np.ndarray):
        return None
    table = nw.from_native(data, eager_only=True, pass_through=True)
    return table if isinstance(table, nw.DataFrame) else None


def as_table(data: Data) -> Table | None:
    """`data` as a table, or None unless its columns have names."""
    table = as_frame(data)
    labels: Sequence[object] = [] if table is None else table.columns
    return None if labels == list(range(len(labels))) else table


def order_of(labels: Iterable[object], names: Sequence[object]) -> list[int] | None:
    """Where each of `names` stands among `labels`, or None unless those are the same names."""
    places = {str(label).strip().lower(): place for place, label in enumerate(labels)}
    order = [places.pop(str(name).strip().lower(), None) for name in names]
    return None if places or None in order else [place for place in order if place is not None]


def read_columns(table: Table, expected: Sequence[str] = ()) -> list[Column]:
    """The `expected` columns or, unless all are there under those very names, every column."""
    labels = {str(label): label for label in table.columns}
    names = expected if expected and all(name in labels for name in expected) else labels
    return [column for name in names for column in _typed(name, table.get_column(labels[name]))]


def row_columns(row: Row) -> list[Column]:
    """A table of one row, typed by its values' classes."""
    if not isinstance(row, Mapping):
        raise TypeError(f"x must map the columns' names to values, not be a {type(row).__name__}")
    return [column for name, value in row.items() for column in _cell(str(name), value)]


def target_names(y: Data, count: int, inputs: Sequence[str]) -> list[str]:
    """The names that `y` carries, or else `y` or `y1`, `y2`, … made to differ from the inputs'."""
    table, name = as_table(y), getattr(y, "name", None)
    if table is not None:
        names = [str(label).strip() for label in table.columns]
    elif count == 1:
        names = [(isinstance(name, str) and name.strip()) or "y"]
    else:
        names = [f"y{number}" for number in range(1, count + 1)]
    while not set(names).isdisjoint(inputs):
        names = [f"{name} (target)" for name in names]
    return names


def _typed(name: str, series: nw.Series[Any]) -> list[Column]:
    """One column or, if it holds lists, one for each place in them."""
    dtype = series.dtype
    if dtype.is_numeric():
        return [(name, "numbers", _numbers(series))]
    if dtype == nw.Boolean:
        return [(name, "flags", _numbers(series))]
    if dtype in (nw.Datetime, nw.Date):
        return [(name, "times", _numbers(series.dt.timestamp("us")) / 1e6)]
    if dtype == nw.Duration:
        return [(name, "numbers", series.to_numpy() / np.timedelta64(1, "s"))]
    cells = zip(series.to_list(), series.is_null().to_list(), strict=True)
    values = [None if is_missing else value for value, is_missing in cells]
    if dtype in (nw.Categorical, nw.Enum):
        return [(name, "categories", _text(values))]
    return _objects(name, values)


def _cell(name: str, value: Any) -> list[Column]:
    if is_null(value):
        value = None
    if isinstance(value, float) or value is None:
        return [(name, "numbers", np.array([value], dtype=np.float64))]
    if isinstance(value, datetime) and value.tzinfo is not None:
        value = value.astimezone(UTC).replace(tzinfo=None)
    if isinstance(value, date | np.datetime64):
        # Only a missing time differs from itself.
        instant = np.array([value if value == value else None], dtype="datetime64[us]")
        return [(name, "times", (instant - np.datetime64(0, "s")) / np.timedelta64(1, "s"))]
    return _objects(name, [value])


def is_null(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return value is np.ma.masked or (pandas is not None and value is pandas.NA)


def _objects(name: str, values: Sequence[Any]) -> list[Column]:
    """Goes by the values' classes, as pandas has no type of its own for most of these."""
    classes = {type(value) for value in values if value is not None}

    def are(*bases: type) -> bool:
        return bool(classes) and all(issubclass(found, bases) for found in classes)

    if are(bool, np.bool_):
        return [(name, "flags", np.array(values, dtype=np.float64))]
    # NumPy's durations count as numbers too, each in a unit of its own.
    if are(time, timedelta, np.timedelta64):
        return [(name, "numbers", np.array([_seconds(value) for value in values]))]
    if are(Number):
        return [(name, "numbers", np.array(values, dtype=np.float64))]
    if are(list, tuple, np.ndarray) and (items := _list_items(values)) is not None:
        return [(f"{name}[{place}]", "numbers", item) for place, item in enumerate(items.T)]
    if are(list, tuple, np.ndarray, dict, bytes):
        return [(name, "other", [None] * len(values))]
    return [(name, "text", _text(values))]


def _list_items(lists: Sequence[Any]) -> Array | None:
    """A row for each list, unless their lengths differ or they hold anything but numbers."""
    filled = [row for row, items in enumerate(lists) if items is not None and len(items)]
    try:
        known = np.array([_item_numbers(lists[row]) for row in filled], dtype=np.float64)
    except (TypeError, ValueError):
        return None
    if known.ndim != 2:
        return None
    rows = np.full((len(lists), known.shape[1]), np.nan)
    rows[filled] = known
    return rows


def _item_numbers(items: Any) -> Any:
    if isinstance(items, np.ndarray) and items.dtype.kind == "m":
        items = items / np.timedelta64(1, "s")
    elif isinstance(items, np.ndarray) and items.dtype.kind == "M":
        raise TypeError("a list of dates is no list of numbers")
    is_masked = isinstance(items, np.ma.MaskedArray)
    return items.astype(np.float64).filled(np.nan) if is_masked else items


def _seconds(value: time | timedelta | np.timedelta64 | None) -> float:
    if isinstance(value, np.timedelta64):
        return float(value / np.timedelta64(1, "s"))
    if isinstance(value, time):
        return 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
    return np.nan if value is None else value.total_seconds()


def _numbers(series: nw.Series[Any]) -> Array:
    return np.require(series.cast(nw.Float64).to_numpy(), np.float64, ["A"])


def _text(values: Sequence[object]) -> list[str | None]:
    return [None if value is None else str(value) for value in values]
