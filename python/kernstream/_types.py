"""Names for the types that several modules share."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[np.float64]
#: Anything that NumPy can make an array of, or a pandas, Polars or PyArrow table or column.
Data: TypeAlias = ArrayLike | Any
Record: TypeAlias = dict[str, Any]
#: One row, by the names of its columns.
Row: TypeAlias = Mapping[Any, Any]

Engine: TypeAlias = Literal["auto", "gpu", "cpu", "reference"]
Precision: TypeAlias = Literal["auto", "f32", "f64"]

Kind: TypeAlias = Literal["number", "time", "category"]
#: How a table stores a column. The crate's reader decides what `Kind` of input that gives.
Stored: TypeAlias = Literal["numbers", "times", "flags", "text", "categories", "other"]
#: A column's name, type and values.
Column: TypeAlias = tuple[str, Stored, Array | list[str | None]]
#: Inputs, targets and weights, each a matrix with a row for every sample.
Batch: TypeAlias = tuple[Array, Array, Array | None]
