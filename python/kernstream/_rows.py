"""Turns what the user passes into the C-ordered `float64` matrices that the extension borrows."""

import inspect
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_array

from kernstream._core import Layout, Notice, grid_positions
from kernstream._tables import (
    Table,
    as_frame,
    as_table,
    is_null,
    order_of,
    read_columns,
    row_columns,
)
from kernstream._types import Array, Column, Data, Row


def matrix(data: Data, name: str, *, ensure_2d: bool = True) -> Array:
    """An array that already has this form is not copied. The extension checks its values."""
    array: Array = check_array(
        _plain(data, name),
        dtype=np.float64,
        ensure_all_finite=False,
        ensure_2d=ensure_2d,
        input_name=name,
    )
    return np.require(array.reshape(len(array), -1), requirements=["C", "A"])


def inputs(X: Data, layout: Layout, owner: str, *, is_learned: bool = False) -> Array:
    """A table is matched to the layout's columns by name, and anything else by position."""
    table, columns = as_frame(X), layout.columns
    if table is not None and columns is not None:
        labels = {str(label) for label in table.columns}
        if as_table(X) is not None or labels.issuperset(name for name, _ in columns):
            return _encode(table, layout, "X", is_learned=is_learned)
    for kind, plural in (("category", "categories"), ("time", "dates")):
        if columns is not None and any(found == kind for _, found in columns):
            names = ", ".join(repr(name) for name, _ in columns)
            raise ValueError(f"{owner} reads {plural}, so X must be a DataFrame with {names}")
    if layout.grid is not None and len(layout.grid["weights"]) < layout.width:
        raise ValueError(f"{owner} reads more than one curve's columns, so X must be a DataFrame")
    array = in_order(matrix(X, "X"), X, range(layout.width))
    if array.shape[1] != layout.width:
        raise ValueError(
            f"X has {array.shape[1]} features, but {owner} is expecting {layout.width} features"
            " as input"
        )
    if columns is not None:
        problem = f"X has no column names, but {owner} has: it is read in the order of"
        warnings.warn(f"{problem} feature_names_in_", UserWarning, stacklevel=3)
    if layout.grid is not None and np.isnan(array).any():
        filled, notices = layout.fill_gaps(_with_lone_values_spread(array))
        tell(notices)
        return filled.reshape(array.shape)
    return array


def in_order(array: Array, data: Data, names: Sequence[object]) -> Array:
    """The matrix of `data`, with its columns in the order of `names` if it has those very ones."""
    table = as_frame(data)
    order = None if table is None else order_of(table.columns, names)
    if order is None or order == list(range(array.shape[1])):
        return array
    return np.ascontiguousarray(array[:, order])


def one(x: Row, layout: Layout, keys: list[object]) -> Array:
    """One row of a stream.

    Where the model's columns have no names, keys that count from 0 are positions. Any others stand
    as they did in the first such row, whose keys are left in `keys`.
    """
    if layout.columns is None:
        return inputs([_by_position(x, keys, layout.width)], layout, "the model")
    row, notices = layout.encode("x", columns_of_one(x, layout), is_learned=True)
    tell(notices)
    return row.reshape(1, -1)


def columns_of_one(x: Row, layout: Layout) -> list[Column]:
    """The layout's columns in one row. Those that it lacks are missing values."""
    given, expected = {column[0]: column for column in row_columns(x)}, layout.columns or []
    count, gaps = len(given), row_columns({name: None for name, _ in expected if name not in given})
    columns = [given.pop(name) for name, _ in expected if name in given] + gaps
    if len(given) == count > 0:
        raise ValueError(f"x has none of the model's columns, such as {expected[0][0]!r}")
    tell(f'left out "{name}": the model has no such column' for name in given)
    return columns


def expected_columns(table: Table, layout: Layout) -> list[Column]:
    return read_columns(table, [column for column, _ in layout.columns or []])


def setting(rows: Data, layout: Layout, name: str) -> Array:
    """A table of the source columns, or an array of the inputs that they are encoded as."""
    table = as_table(rows)
    if table is not None and layout.columns is not None:
        return _encode(table, layout, name)
    array = matrix(rows, name)
    if array.shape[1] != layout.width:
        raise ValueError(f"{name}: must have {layout.width} columns, not {array.shape[1]}")
    return array


def targets(y: Data, owner: str) -> Array:
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None")
    return matrix(y, "y", ensure_2d=False)


def one_target(y: Data) -> Array:
    return np.array(_plain(y, "y"), dtype=np.float64).reshape(1, -1)


def is_vector(y: Data) -> bool:
    return as_table(y) is None and np.asarray(y).ndim == 1


def weights(sample_weight: Data | None, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    array = matrix(sample_weight, "sample_weight", ensure_2d=False)
    if array.shape[1] != 1:
        raise ValueError(f"sample_weight must hold one number a row, not {array.shape[1]}")
    return array


def groups(labels: Data | None, rows: int) -> list[int] | None:
    """A number for each row's label."""
    if labels is None:
        return None
    array, numbers = np.asarray(labels, dtype=object), dict[object, int]()
    if array.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"groups must hold one label for each of {rows} rows, not {array.shape}")
    return [numbers.setdefault(label, len(numbers)) for label in array.ravel()]


def ids(labels: Data | None, rows: int) -> list[str] | None:
    if labels is None:
        return None
    array = np.asarray(labels, dtype=object)
    if array.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"ids must hold one label for each of {rows} rows, not {array.shape}")
    return [str(label) for label in array.ravel()]


def curve_points(columns: Sequence[Column]) -> list[Column]:
    """Leaves out the text and dates, such as a sample's name, that stand beside a curve."""
    positions = grid_positions([name for name, _, _ in columns])
    points = []
    for column, position in zip(columns, positions, strict=True):
        if column[1] == "numbers" or position is not None:
            points.append(column)
        else:
            tell([f'left out "{column[0]}": it does not hold numbers'])
    return points


def tell(notices: Iterable[str]) -> None:
    """Warns of each at the line that called into the package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    for notice in notices:
        warnings.warn(notice, Notice, stacklevel=level)


def _by_position(x: Row, keys: list[object], width: int) -> list[object]:
    if len(x) == width and not keys:
        keys[:] = x
    order = order_of(x, range(width)) or order_of(x, keys)
    if order is None and len(x) == width:
        raise ValueError(f"x has the keys {list(x)}, but an earlier row had {keys}")
    values = [np.nan if is_null(value) else value for value in x.values()]
    return [values[place] for place in order or range(len(values))]


def _plain(data: Data, name: str) -> Data:
    """Turns masked values into missing ones, and refuses times, whose unit would be lost."""
    parts = data if isinstance(data, list | tuple) else [data]
    if any(isinstance(part, np.ma.MaskedArray) for part in parts):
        masked: np.ma.MaskedArray[Any, Any] = np.ma.asarray(data)
        return np.where(np.ma.getmaskarray(masked), np.nan, _plain(masked.data, name))
    array = np.asarray(data)
    times = (np.datetime64, np.timedelta64)
    if array.dtype.kind in "mM" or (
        array.dtype == object and any(isinstance(value, times) for value in array.flat)
    ):
        raise ValueError(
            f"{name} holds dates or durations: give them as named columns of a DataFrame X,"
            " or convert them to numbers"
        )
    return data


def _with_lone_values_spread(curves: Array) -> Array:
    """A curve needs two values, unless it has just three points, as in scikit-learn's checks."""
    is_lone = (np.count_nonzero(~np.isnan(curves), axis=1) == 1) & (curves.shape[1] <= 3)
    return np.where(is_lone[:, None], np.nansum(curves, axis=1, keepdims=True), curves)


def _encode(table: Table, layout: Layout, name: str, *, is_learned: bool = False) -> Array:
    inputs, notices = layout.encode(name, expected_columns(table, layout), is_learned)
    tell(notices)
    return matrix(inputs.reshape(-1, layout.width), name)
